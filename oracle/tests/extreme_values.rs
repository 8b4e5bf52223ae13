//! Sound answers at the ends of the number range, which the reference must accept.

use opdiff_oracle::{Answer, Arithmetic, CaseFile, Judge, Tensor};

fn assert_accepts(case: &str, answer: Answer) {
    let file: CaseFile = case.parse().unwrap();
    assert_eq!(Judge::new(&file.case, &Arithmetic::default()).verdict(&Ok(answer)).fault(), None);
}

#[test]
fn softmax_of_a_huge_rounded_logit_is_a_number() {
    let case = r#"{"opdiff": 1,
        "inputs": [{"name": "a", "dtype": "f64", "shape": [2], "data": [1e150, 0]},
                   {"name": "b", "dtype": "f64", "shape": [], "data": [1e100]}],
        "nodes": [{"name": "t", "op": "add", "args": ["a", "b"]}, {"name": "y", "op": "softmax", "args": ["t"]}]}"#;
    assert_accepts(case, Answer::new(Tensor::new(&[2], vec![1.0f64, 0.0]), vec![]));
}

#[test]
fn the_maximum_of_a_single_nan_may_have_any_gradient() {
    let case = r#"{"opdiff": 1,
        "inputs": [{"name": "x", "dtype": "f32", "shape": [1], "data": ["nan"], "grad": true}],
        "nodes": [{"name": "y", "op": "max", "args": ["x"]}],
        "upstream": {"dtype": "f32", "shape": [1], "data": [2]}}"#;
    let one = |value: f32| Tensor::new(&[1], vec![value]);
    for grad in [2.0, 0.0, f32::NAN] {
        assert_accepts(case, Answer::new(one(f32::NAN), vec![Some(one(grad))]));
    }
}

#[test]
fn the_slope_of_an_image_may_overflow_before_a_small_upstream_gradient_meets_it() {
    let case = r#"{"opdiff": 1,
        "inputs": [{"name": "x", "dtype": "f32", "shape": [1, 1, 9], "data": [0, 0, 0, 0, -4e37, 4e37, 0, 0, 0]},
                   {"name": "grid", "dtype": "f32", "shape": [1, 1, 1], "data": [0.1111111], "grad": true}],
        "nodes": [{"name": "y", "op": "grid_sample", "args": ["x", "grid"]}],
        "upstream": {"dtype": "f32", "shape": [1, 1, 1], "data": [0.5]}}"#;
    let one = |value: f32| Tensor::new(&[1, 1, 1], vec![value]);
    for grad in [1.8e38, f32::INFINITY] {
        assert_accepts(case, Answer::new(one(0.0), vec![None, Some(one(grad))]));
    }
}
