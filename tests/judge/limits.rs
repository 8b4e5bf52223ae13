//! A small file cannot ask for much work, and below the limit overlapping windows take no memory of their own.

use opdiff::{Arithmetic, Backend, CaseFile, Judge, Verdict};

/// A case of one value, expanded to `shape`, and then `node` on it as `a`.
fn expanded(shape: &str, node: &str) -> Result<CaseFile, String> {
    format!(
        r#"{{"opdiff": 1, "inputs": [{{"name": "x", "dtype": "f32", "shape": [], "data": [1.5]}}],
            "nodes": [{{"name": "a", "op": "expand", "args": ["x"], "attrs": {{"shape": {shape}}}}}, {{"name": "y", {node}}}]}}"#
    )
    .parse()
}

#[test]
fn too_much_work_is_refused() {
    let costly = [
        ("[1, 1, 40000]", r#""op": "avg_pool", "args": ["a"], "attrs": {"kernel_shape": [20000]}"#),
        ("[0, 1, 200000]", r#""op": "max_pool", "args": ["a"], "attrs": {"kernel_shape": [100000]}"#),
        ("[1025, 1025]", r#""op": "matmul", "args": ["a", "a"]"#),
        ("[1, 1, 50000]", r#""op": "conv_transpose", "args": ["a", "a"]"#),
    ];
    for (shape, node) in costly {
        assert!(expanded(shape, node).unwrap_err().contains("over the limit of 2^30"), "{node}");
    }
    assert!(expanded("[1024, 1024]", r#""op": "matmul", "args": ["a", "a"]"#).is_ok());
}

#[test]
fn the_values_inside_a_formula_count_as_elements() {
    assert!(expanded("[20000000]", r#""op": "gelu", "args": ["a"]"#).unwrap_err().contains("over the limit of 2^26"));
}

#[test]
fn wide_windows_that_all_tie_are_judged() {
    let mut case =
        expanded("[1, 1, 4000]", r#""op": "max_pool", "args": ["a"], "attrs": {"kernel_shape": [2000]}"#).unwrap().case;
    (case.inputs[0].grad, case.upstream) = (true, Some(opdiff::Tensor::new(&[1, 1, 2001], vec![1f32; 2001])));
    let verdict = Judge::new(&case, &Arithmetic::default()).verdict(&opdiff_scalar::Scalar.run(&case));
    assert!(matches!(verdict, Verdict::Pass(_)), "{verdict:?}");
}

#[test]
fn a_wrong_integer_past_53_bits_is_shown_with_all_its_digits() {
    let case = crate::parsed(
        r#"{"opdiff": 1, "inputs": [{"name": "x", "dtype": "i64", "shape": [2], "data": [21425215281715040, 1]}],
            "nodes": [{"name": "y", "op": "sum", "args": ["x"]}]}"#,
    );
    let rounded = opdiff::Answer::new(opdiff::Tensor::new(&[1], vec![21425215281715040i64]), vec![]);
    let fault = Judge::new(&case, &Arithmetic::default()).verdict(&Ok(rounded)).fault().unwrap();
    assert_eq!(fault.to_string(), "output[0] should be 21425215281715041 exactly, got 21425215281715040");
}
