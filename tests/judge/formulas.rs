//! Ops that carry their own formula, several outputs, and decisions on values that are not exact.

use opdiff::{Answer, Arithmetic, Backend, Campaign, Case, CaseFile, Class, Failure, Implementation, Info, Judge};
use opdiff::{Support, Tensor, Verdict, Width};
use opdiff_scalar::Scalar;

use crate::parsed;
use crate::tightness::off;

const RMS_NORM: &str = r#"{"opdiff": 1,
    "inputs": [{"name": "x", "dtype": "f32", "shape": [2, 3], "data": [3, 4, 0, 1, -2, 2], "grad": true},
               {"name": "w", "dtype": "f32", "shape": [3], "data": [1, 2, 0.5], "grad": true}],
    "nodes": [{"name": ["y", "inverse"], "op": "custom", "args": ["x", "w"], "attrs": {"name": "rms_norm"},
        "formula": {"operands": ["x", "w"], "results": ["y", "r"], "nodes": [
            {"name": "q", "op": "mul", "args": ["x", "x"]},
            {"name": "m", "op": "mean", "args": ["q"], "attrs": {"axes": [-1]}},
            {"name": "e", "op": "constant", "attrs": {"data": [1e-7], "dtype": "f32"}},
            {"name": "s", "op": "add", "args": ["m", "e"]},
            {"name": "r", "op": "rsqrt", "args": ["s"]},
            {"name": "n", "op": "mul", "args": ["x", "r"]},
            {"name": "y", "op": "mul", "args": ["n", "w"]}]}}],
    "upstream": {"shape": [2, 3], "data": [1, 0, 0, 0, 1, 0]},
    "upstreams": {"inverse": {"shape": [2, 1], "data": [0, 3]}}}"#;

fn verdict(case: &Case, answer: Answer) -> Verdict {
    Judge::new(case, &Arithmetic::default()).verdict(&Ok(answer))
}

fn accepts(case: &Case, output: Tensor, grads: Vec<Option<Tensor>>) -> bool {
    verdict(case, Answer::new(output, grads)).fault().is_none()
}

#[test]
fn a_formula_gives_values_and_gradients_for_each_output() {
    let case = parsed(RMS_NORM);
    let judge = Judge::new(&case, &Arithmetic::default());
    let (right, root) = (judge.answer().unwrap(), 3f64.sqrt());
    let close = |got: f64, by_hand: f64| assert!((got - by_hand).abs() < 1e-6, "{got} is not {by_hand}");
    close(right.output.get(1), 2.0 * 4.0 * root / 5.0);
    close(right.more_outputs[0].get(1), 1.0 / root);
    // With r = 1/√3, the first element of the second row gets 2·(−2)·∂r + 3·∂r, where ∂r = −r³/3.
    close(right.grads[0].as_ref().unwrap().get(3), 1.0 / 3.0 / root.powi(3));
    assert!(matches!(judge.verdict(&Scalar.run(&case)), Verdict::Pass(tally) if tally.elements == 17));

    assert_eq!(parsed(&CaseFile::new(case.clone()).to_string()), case);
    assert!(case.to_string().contains("y, inverse = rms_norm(x, w)"), "{case}");
    let evaluated: serde_json::Value = serde_json::from_str(&judge.to_json()).unwrap();
    assert_eq!(evaluated["outputs"]["inverse"]["shape"], opdiff::json!([2, 1]));
    assert!(judge.explain_node("inverse", &[1, 0]).unwrap().join("\n").contains("× x[1, 2] (2)"));
    assert!(judge.explain(Some("x"), &[1, 0]).unwrap().join("\n").contains("× upstream of inverse[1, 0] (3)"));
}

#[test]
fn each_output_is_checked() {
    let case = parsed(RMS_NORM);
    let right = Scalar.run(&case).unwrap();
    let wrong = right.clone().with_more_outputs(vec![off(&right.more_outputs[0], 1.001).unwrap()]);
    assert!(verdict(&case, wrong).fault().unwrap().to_string().starts_with("output inverse[1, 0] should be 0.577"));
    let missing = verdict(&case, right.with_more_outputs(Vec::new())).fault().unwrap();
    assert_eq!((missing.class, missing.message.as_str()), (Class::Shape, "the output inverse is missing"));
}

#[test]
fn a_bad_formula_is_named() {
    let error = |from: &str, to: &str| match RMS_NORM.replace(from, to).parse::<CaseFile>() {
        Ok(file) => file.case.specs().unwrap_err().message,
        Err(cause) => cause,
    };
    assert!(error(r#"["y", "r"]"#, r#"["y", "z"]"#).contains(r#"its result "z" is no input"#));
    assert!(error(r#"["y", "r"]"#, r#"["y"]"#).contains("it has 1 results, not 2"));
    assert!(error("[-1]", "[2]").contains(r#"node "m" (mean): axis 2 is out of range"#));
    assert!(error(r#""op": "rsqrt""#, r#""op": "custom", "attrs": {"name": "f"}"#).contains("cannot hold another"));
    assert!(error(r#"{"inverse": {"#, r#"{"x": {"#).contains("none of the further outputs"));
}

#[test]
fn wide_sums_tighten_a_formula_in_a_narrow_dtype() {
    let case = parsed(&RMS_NORM.replace("f32", "bf16"));
    let bound = |sums| Judge::new(&case, &Arithmetic::ieee(sums, Width::F32)).bounds().unwrap().output.get(0);
    // The value is 1.04. With wide sums only the two results are rounded to bf16, and one is a factor of the other.
    assert!((0.0080..0.0083).contains(&bound(Width::F32)) && bound(Width::Tensor) > 0.04);
}

/// Doubles the second result of a formula in each row after the first.
struct Doubling;

impl Backend for Doubling {
    fn info(&self) -> Info {
        Info::new("doubling", "1", Support::latest())
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        let mut answer = Scalar.run(case)?;
        for output in &mut answer.more_outputs {
            let values: Vec<f64> =
                (0..output.len()).map(|at| output.get(at) * if at > 0 { 2.0 } else { 1.0 }).collect();
            *output = Tensor::from_f64(output.dtype(), output.shape(), &values);
        }
        Ok(answer)
    }
}

#[test]
fn a_fault_in_a_second_output_of_a_formula_is_shrunk_and_the_formula_stays() {
    let (folder, before) = (tempfile::tempdir().unwrap(), parsed(RMS_NORM));
    let path = folder.path().join("case.json");
    std::fs::write(&path, RMS_NORM).unwrap();
    let report = Campaign::new().implementation(Implementation::new(|| Doubling)).replay(&[path]).unwrap();
    let [finding] = &report.findings[..] else { panic!("{:?}", report.findings) };
    let case = &finding.case.case;
    assert_eq!(
        (case.input_elements(), case.outputs().count(), &case.nodes[0].op),
        (3, 2, &before.nodes[0].op),
        "{case}"
    );
}

/// `x/3·3` is `x` but for rounding, and so ties with it.
fn near_tie(len: usize, nodes: &str) -> Case {
    parsed(&format!(
        r#"{{"opdiff": 1, "inputs": [{{"name": "x", "dtype": "f32", "shape": [{len}], "data": {:?}}},
                                    {{"name": "k", "dtype": "f32", "shape": [], "data": [3]}}],
            "nodes": [{{"name": "q", "op": "div", "args": ["x", "k"]}}, {{"name": "p", "op": "mul", "args": ["q", "k"]}}, {nodes}]}}"#,
        vec![5; len]
    ))
}

#[test]
fn either_side_of_a_decision_is_right_and_nothing_between() {
    let passes = |nodes: &str, output: Tensor| accepts(&near_tie(2, nodes), output, Vec::new());
    let floor =
        |values: [f32; 2]| passes(r#"{"name": "y", "op": "floor", "args": ["p"]}"#, Tensor::new(&[2], values.to_vec()));
    assert!(floor([5.0, 4.0]) && floor([4.0, 5.0]) && !floor([4.5, 5.0]) && !floor([5.0, 6.0]));
    let choice =
        r#"{"name": "c", "op": "less", "args": ["p", "x"]}, {"name": "y", "op": "where", "args": ["c", "x", "k"]}"#;
    let chosen = |values: [f32; 2]| passes(choice, Tensor::new(&[2], values.to_vec()));
    assert!(chosen([5.0, 3.0]) && chosen([3.0, 3.0]) && !chosen([4.0, 3.0]));
    let order = |indices: [i64; 2]| {
        passes(r#"{"name": "y", "op": "argsort", "args": ["p"]}"#, Tensor::new(&[2], indices.to_vec()))
    };
    assert!(order([0, 1]) && order([1, 0]) && !order([1, 1]));
}

#[test]
fn the_first_of_exactly_equal_maxima_is_due() {
    let case = near_tie(2, r#"{"name": "y", "op": "argmax", "args": ["x"]}"#);
    let class = |index: i64| {
        verdict(&case, Answer::new(Tensor::new(&[1], vec![index]), Vec::new())).fault().map(|fault| fault.class)
    };
    assert_eq!([0, 1, 2].map(class), [None, Some(Class::Tie), Some(Class::Value)]);
}

#[test]
fn a_kink_may_take_any_side_so_long_as_it_is_the_same_everywhere() {
    let case = parsed(
        r#"{"opdiff": 1, "inputs": [{"name": "x", "dtype": "f32", "shape": [2], "data": [0, 0], "grad": true}],
            "nodes": [{"name": "y", "op": "relu", "args": ["x"]}], "upstream": {"shape": [2], "data": [2, 2]}}"#,
    );
    let pair = |values: [f32; 2]| Tensor::new(&[2], values.to_vec());
    let passes = |grad| accepts(&case, pair([0.0; 2]), vec![Some(pair(grad))]);
    assert!(passes([0.0; 2]) && passes([1.0; 2]) && passes([2.0; 2]) && !passes([0.0, 2.0]) && !passes([1.5; 2]));
}

#[test]
fn a_gradient_may_be_added_between_integers_that_cancel() {
    let beside_a_lookup = r#"{"name": "t", "op": "gather", "args": ["x", "i"]},
        {"name": "y", "op": "concat", "args": ["t", "x"], "attrs": {"axis": 0}}"#;
    let shared_by_maxima = r#"{"name": "u", "op": "expand", "args": ["x"], "attrs": {"shape": [2]}},
        {"name": "t", "op": "gather", "args": ["u", "i"]}, {"name": "m", "op": "max", "args": ["t"]},
        {"name": "y", "op": "concat", "args": ["t", "m"], "attrs": {"axis": 0}}"#;
    for nodes in [beside_a_lookup, shared_by_maxima] {
        let case = parsed(&format!(
            r#"{{"opdiff": 1, "nodes": [{nodes}], "upstream": {{"shape": [3], "data": [-300, 300, 0.1]}},
                "inputs": [{{"name": "x", "dtype": "f32", "shape": [1], "data": [7], "grad": true}},
                           {{"name": "i", "dtype": "i64", "shape": [2], "data": [0, 0]}}]}}"#
        ));
        let passes = |grad: f32| {
            accepts(&case, Tensor::new(&[3], vec![7f32; 3]), vec![Some(Tensor::new(&[1], vec![grad])), None])
        };
        assert!(passes(0.1) && passes(0.1 - 300.0 + 300.0) && !passes(0.101), "{case}");
    }
}

#[test]
fn a_computed_zero_may_lie_on_either_side_of_a_branch_cut() {
    for (op, y, x) in [("gelu", "-2e152", "-1"), ("sin", "0", "-0.0")] {
        let case = parsed(&format!(
            r#"{{"opdiff": 1, "inputs": [{{"name": "y", "dtype": "f64", "shape": [], "data": [{y}]}},
                                         {{"name": "x", "dtype": "f64", "shape": [], "data": [{x}]}}],
                "nodes": [{{"name": "t", "op": "{op}", "args": ["y"]}}, {{"name": "a", "op": "atan2", "args": ["t", "x"]}}]}}"#
        ));
        let passes = |angle| accepts(&case, Tensor::new(&[], vec![angle]), Vec::new());
        assert!(passes(std::f64::consts::PI) && passes(-std::f64::consts::PI) && !passes(10.0), "{case}");
    }
}

#[test]
fn a_slope_may_peak_between_the_ends_of_the_other_operand() {
    // The sum of `terms` cancels, and `first` is a value that it may have within its bound.
    let passes = |op: &str, terms: &str, second: f32, first: f32| {
        let case = parsed(&format!(
            r#"{{"opdiff": 1, "upstream": {{"shape": [], "data": [1]}},
                "inputs": [{{"name": "terms", "dtype": "f32", "shape": [3], "data": {terms}}},
                           {{"name": "x", "dtype": "f32", "shape": [], "data": [{second}], "grad": true}}],
                "nodes": [{{"name": "t", "op": "sum", "args": ["terms"], "attrs": {{"keepdims": 0}}}},
                          {{"name": "y", "op": "{op}", "args": ["t", "x"]}}]}}"#
        ));
        let (y, grad) = match op {
            "pow" => (first.powf(second), first.powf(second) * first.ln()),
            _ => (first.atan2(second), -first / (first * first + second * second)),
        };
        accepts(&case, Tensor::new(&[], vec![y]), vec![None, Some(Tensor::new(&[], vec![grad]))])
    };
    assert!(passes("atan2", "[8388608, 0.46875, -8388608]", 0.015625, 0.015625));
    assert!(!passes("atan2", "[1, 0.46875, -1]", 0.015625, 0.015625));
    // x⁸·ln x is above −0.006 at 0.5625 and at both ends of its bound of 0.44, and −0.046 at 0.875.
    assert!(passes("pow", "[1840000.25, 0.5625, -1840000.25]", 8.0, 0.875));
    assert!(!passes("pow", "[1, 0.5625, -1]", 8.0, 0.875));
}

#[test]
fn a_tiny_minimum_does_not_hide_the_other_side_of_a_rounding() {
    let case = parsed(
        r#"{"opdiff": 1, "inputs": [{"name": "x", "dtype": "f32", "shape": [3], "data": [1e-8, 1e-8, 1e-8]},
                                    {"name": "tiny", "dtype": "f32", "shape": [], "data": [1e-37]}],
            "nodes": [{"name": "s", "op": "hard_sigmoid", "args": ["x"], "attrs": {"alpha": 0.5}},
                      {"name": "r", "op": "round", "args": ["s"]}, {"name": "y", "op": "minimum", "args": ["r", "tiny"]}]}"#,
    );
    let passes = |values: [f32; 3]| accepts(&case, Tensor::new(&[3], values.to_vec()), Vec::new());
    assert!(passes([1e-37, 0.0, 1e-37]) && !passes([1e-37, 0.0, 5e-38]));
}

#[test]
fn a_search_that_gives_up_counts_as_not_judged() {
    let case = near_tie(4000, r#"{"name": "y", "op": "floor", "args": ["p"]}"#);
    let mixed = Tensor::new(&[4000], (0..4000).map(|at| 4.0 + (at % 2) as f32).collect());
    assert!(matches!(verdict(&case, Answer::new(mixed, Vec::new())), Verdict::Pass(tally) if tally.not_judged == 4000));
}

#[test]
fn a_mask_that_is_added_to_scores_leaves_them_judged() {
    let case = parsed(
        r#"{"opdiff": 1, "inputs": [{"name": "x", "dtype": "f32", "shape": [3], "data": [1, 1, 7]},
                                    {"name": "mask", "dtype": "f32", "shape": [3], "data": [0, 0, "-inf"]}],
            "nodes": [{"name": "s", "op": "add", "args": ["x", "mask"]}, {"name": "y", "op": "softmax", "args": ["s"]}]}"#,
    );
    let passes = |values: [f32; 3]| accepts(&case, Tensor::new(&[3], values.to_vec()), Vec::new());
    assert!(passes([0.5, 0.5, 0.0]) && !passes([0.49, 0.49, 0.02]));
}

#[test]
fn fmod_is_judged_however_large_the_quotient() {
    let case = parsed(
        r#"{"opdiff": 1, "inputs": [{"name": "a", "dtype": "f32", "shape": [], "data": [8.507059173023462e37]},
                                    {"name": "b", "dtype": "f32", "shape": [], "data": [0.1875]}],
            "nodes": [{"name": "y", "op": "remainder", "args": ["a", "b"], "attrs": {"fmod": 1}}]}"#,
    );
    let passes = |value: f32| accepts(&case, Tensor::new(&[], vec![value]), Vec::new());
    // 2^126 is 2^130 sixteenths, and 2^130 leaves 1 when divided by 3.
    assert!(passes(0.0625) && !passes(0.0) && !passes(f32::NAN));
}
