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

/// Every output is a tie among the same few elements, so their shares are all linked.
#[test]
fn a_long_run_of_linked_ties_is_judged() {
    let text = format!(
        r#"{{"opdiff": 1, "inputs": [{{"name": "x", "dtype": "f32", "shape": [2], "data": [1, 1], "grad": true}}],
        "nodes": [{{"name": "t", "op": "expand", "args": ["x"], "attrs": {{"shape": [60000, 2]}}}},
                  {{"name": "y", "op": "max", "args": ["t"], "attrs": {{"axes": [1], "keepdims": 0}}}}],
        "upstream": {{"dtype": "f32", "shape": [60000], "data": {:?}}}}}"#,
        vec![1; 60000]
    );
    let case = text.parse::<CaseFile>().unwrap().case;
    let judge = Judge::new(&case, &Arithmetic::default());
    let is_right = |grad: [f32; 2]| {
        let (output, grad) = (judge.answer().unwrap().output, Tensor::new(&[2], grad.to_vec()));
        judge.verdict(&Ok(Answer::new(output, vec![Some(grad)]))).fault().is_none()
    };
    assert!(is_right([60000.0, 0.0]) && is_right([20000.0, 40000.0]));
    assert!(!is_right([60000.0, 60000.0]));
}

#[test]
fn a_grids_gradient_may_overflow_before_it_meets_a_small_weight() {
    let case = r#"{"opdiff": 1,
        "inputs": [{"name": "x", "dtype": "f64", "shape": [1, 1, 1, 1], "data": [1e307]},
                   {"name": "grid", "dtype": "f64", "shape": [1, 1, 1, 2], "data": [1, 2], "grad": true}],
        "nodes": [{"name": "y", "op": "grid_sample", "args": ["x", "grid"], "attrs": {"mode": "cubic"}}],
        "upstream": {"dtype": "f64", "shape": [1, 1, 1, 1], "data": [82]}}"#;
    let grads = vec![None, Some(Tensor::new(&[1, 1, 1, 2], vec![f64::NAN; 2]))];
    assert_accepts(case, Answer::new(Tensor::new(&[1, 1, 1, 1], vec![0.0f64]), grads));
}

/// Growing the first axis before shrinking the second would take 2^32 elements.
#[test]
fn a_resize_that_trades_one_long_axis_for_another_stays_small() {
    let (mut op, len) = (opdiff_oracle::Op::named("resize").unwrap(), 65536);
    op.set_attr("sizes", &opdiff_oracle::json!([len, 1])).unwrap();
    let x = opdiff_oracle::Input::new("x", Tensor::new(&[1, len], vec![1f32; len]), true);
    let upstream = Tensor::new(&[len, 1], vec![1f32; len]);
    let case = opdiff_oracle::Case::new(vec![x], vec![opdiff_oracle::Node::new("y", op, &[0])], Some(upstream));
    let answer = Judge::new(&case, &Arithmetic::default()).answer().unwrap();
    assert_eq!(answer.grads[0].as_ref().unwrap().to_vec::<f64>().iter().sum::<f64>(), 65536.0);
}
