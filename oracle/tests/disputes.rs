//! Another reading of the standard is named where it explains an answer, and only there.

use opdiff_oracle::{Answer, Arithmetic, CaseFile, Judge, Tensor, json};
use serde_json::Value;

/// The message of the fault in an answer, or `None` if it passes.
fn message(inputs: &[Value], nodes: Value, output: &[f32]) -> Option<String> {
    let input = |(name, data): (&str, &Value)| json!({"name": name, "dtype": "f32", "data": data});
    let inputs: Vec<Value> = ["a", "b", "c"].into_iter().zip(inputs).map(input).collect();
    let case = json!({"opdiff": 1, "inputs": inputs, "nodes": nodes}).to_string().parse::<CaseFile>().unwrap().case;
    let answer = Answer::new(Tensor::new(&case.specs().unwrap().pop().unwrap().shape, output.to_vec()), Vec::new());
    Judge::new(&case, &Arithmetic::default()).verdict(&Ok(answer)).fault().map(|fault| fault.message)
}

fn one(op: &str, attrs: Value) -> Value {
    json!([{"name": "y", "op": op, "args": ["a"], "attrs": attrs}])
}

#[test]
fn only_the_other_reading_is_disputed() {
    let corners = json!({"mode": "linear", "scales": [1.75], "coordinate_transformation_mode": "align_corners"});
    let through_f16 = json!([{"name": "t", "op": "cast", "args": ["a"], "attrs": {"to": "f16"}},
                             {"name": "y", "op": "cast", "args": ["t"], "attrs": {"to": "f32"}}]);
    let cases: [(Value, Value, &[f32], &[f32]); 3] = [
        (json!([1, 2]), one("resize", json!({"mode": "linear", "scales": [1.25]})), &[1.0, 2.0], &[1.0, 1.0]),
        (json!([0, 10]), one("resize", corners), &[0.0, 4.0, 8.0], &[0.0, 3.0, 10.0]),
        (json!([2049.5]), through_f16, &[2049.5], &[2040.0]),
    ];
    for (data, nodes, other_reading, wrong) in cases {
        let is_disputed =
            |output| message(std::slice::from_ref(&data), nodes.clone(), output).unwrap().contains("ambiguous");
        assert_eq!((is_disputed(other_reading), is_disputed(wrong)), (true, false), "{nodes}");
    }
}

#[test]
fn same_padding_is_disputed_only_where_its_formula_goes_below_zero() {
    let pool =
        |kernel: usize| one("max_pool", json!({"kernel_shape": [kernel], "strides": [3], "auto_pad": "same_upper"}));
    let is_disputed = |kernel| message(&[json!([[[1, 2, 3]]])], pool(kernel), &[2.0]).unwrap().contains("ambiguous");
    assert_eq!((is_disputed(1), is_disputed(3)), (true, false));
}

#[test]
fn both_usual_answers_pass_where_a_formula_has_no_value() {
    for (op, data, either, wrong) in
        [("softsign", "inf", 1.0, None), ("thresholded_relu", "nan", 0.0, None), ("relu", "nan", f32::NAN, Some(0.0))]
    {
        let fault = |value: f32| message(&[json!([data])], one(op, json!({})), &[value]);
        assert_eq!((fault(either), fault(f32::NAN)), (None, None), "{op}");
        assert!(wrong.is_none_or(|wrong| fault(wrong).is_some()), "{op}");
    }
}

#[test]
fn a_sum_may_start_from_its_bias_although_its_terms_cancel() {
    let inputs = [json!([[1, 1]]), json!([[4], [-4]]), json!([0.1])];
    let fault = |value: f32| message(&inputs, json!([{"name": "y", "op": "gemm", "args": ["a", "b", "c"]}]), &[value]);
    assert_eq!(fault(0.1 + 4.0 - 4.0), None);
    assert!(fault(0.10001).is_some());
}
