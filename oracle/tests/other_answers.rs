//! Answers that differ from the reference: a sound one passes, and another reading is named only where it explains one.

use opdiff_oracle::{Answer, Arithmetic, CaseFile, Failure, Judge, Tensor, json};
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
    let cases: [(Value, Value, &[f32], &[f32]); 2] = [
        (json!([1, 2]), one("resize", json!({"mode": "linear", "scales": [1.25]})), &[1.0, 2.0], &[1.0, 1.0]),
        (json!([0, 10]), one("resize", corners), &[0.0, 4.0, 8.0], &[0.0, 3.0, 10.0]),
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

#[test]
fn a_softmax_may_send_its_gradient_in_parts() {
    let case = json!({"opdiff": 1, "inputs": [{"name": "x", "dtype": "f32", "data": [2, 6, 10, 14, 18], "grad": true}],
        "nodes": [{"name": "t", "op": "flip", "args": ["x"], "attrs": {"axes": [0]}}, {"name": "y", "op": "softmax", "args": ["t"]}],
        "outputs": ["t"], "upstream": {"data": [5, 4, 3, 2, 1]}, "upstreams": {"t": {"data": [1, 1, 1, 1, 1]}}});
    let case = case.to_string().parse::<CaseFile>().unwrap().case;
    let judge = Judge::new(&case, &Arithmetic::default());
    let passes = |error: f64| {
        let mut answer = judge.answer().unwrap();
        let mut grad = answer.grads[0].as_ref().unwrap().to_vec::<f64>();
        grad[0] += error;
        answer.grads[0] = Some(Tensor::new(&[5], grad));
        judge.verdict(&Ok(answer)).fault().is_none()
    };
    assert_eq!((passes(1.2e-7), passes(1e-6)), (true, false));
}

#[test]
fn a_narrow_value_inside_a_graph_may_be_held_in_f32() {
    let cast = |name, arg, to| json!({"name": name, "op": "cast", "args": [arg], "attrs": {"to": to}});
    let case = json!({"opdiff": 1, "inputs": [{"name": "x", "dtype": "f64", "data": [1.2274]}],
        "nodes": [cast("t", "x", "f16"), cast("y", "t", "f64")]});
    let case = case.to_string().parse::<CaseFile>().unwrap().case;
    let passes = |value: f64| {
        let answer = Answer::new(Tensor::new(&[1], vec![value]), Vec::new());
        Judge::new(&case, &Arithmetic::default()).verdict(&Ok(answer)).fault().is_none()
    };
    assert!(f64::from(1.2274_f32) < 1.2274, "f32 rounds it away from its f16, which is 1.2275");
    assert_eq!((passes(1.2274_f32.into()), passes(1.2273)), (true, false));
}

#[test]
fn only_a_division_of_integers_by_zero_may_fail() {
    let is_fault = |op: &str, dtype: &str, divisor: i32| {
        let case = json!({"opdiff": 1, "inputs": [{"name": "x", "dtype": dtype, "data": [1, divisor]}],
            "nodes": [{"name": "y", "op": op, "args": ["x", "x"]}]});
        let case = case.to_string().parse::<CaseFile>().unwrap().case;
        Judge::new(&case, &Arithmetic::default()).verdict(&Err(Failure::Crash("SIGFPE".into()))).fault().is_some()
    };
    for op in ["div", "remainder"] {
        assert_eq!([is_fault(op, "i32", 0), is_fault(op, "i32", 2), is_fault(op, "f32", 0)], [false, true, true]);
    }
}

#[test]
fn gemm_may_scale_an_operand_although_its_terms_are_whole() {
    let inputs = [json!([[5, -2, -3]]), json!([[1], [1], [1]])];
    let gemm = json!([{"name": "y", "op": "gemm", "args": ["a", "b"], "attrs": {"alpha": 0.3}}]);
    let scaled_first: f32 = 5.0 * 0.3 - 2.0 * 0.3 - 3.0 * 0.3;
    assert_ne!(scaled_first, 0.0);
    let passes = |value| message(&inputs, gemm.clone(), &[value]).is_none();
    assert_eq!([0.0, scaled_first, 1e-4].map(passes), [true, true, false]);
}
