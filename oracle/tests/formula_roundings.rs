//! What a 16-bit kernel may and may not lose inside a formula.

use opdiff_oracle::{Answer, Arithmetic, CaseFile, DType, Judge, Tensor, Width, json};

fn passes(file: &CaseFile, answer: Answer) -> bool {
    Judge::new(&file.case, &Arithmetic::ieee(Width::F32, Width::F32)).verdict(&Ok(answer)).fault().is_none()
}

#[test]
fn may_round_excuses_an_overflow_only_if_it_says_so() {
    // sqrt(300²) is 300, but the square is beyond the range of f16.
    let root_of_square = |overflows: u8| -> CaseFile {
        let nodes = json!([
            {"name": "square", "op": "mul", "args": ["x", "x"]},
            {"name": "held", "op": "may_round", "args": ["square"], "attrs": {"overflows": overflows}},
            {"name": "root", "op": "sqrt", "args": ["held"]},
        ]);
        let formula = json!({"operands": ["x"], "nodes": nodes, "results": ["root"]});
        let inputs = json!([{"name": "x", "dtype": "f16", "shape": [], "data": [300]}]);
        let node = json!({"name": "y", "op": "custom", "args": ["x"], "attrs": {"name": "root"}, "formula": formula});
        json!({"opdiff": 1, "inputs": inputs, "nodes": [node]}).to_string().parse().unwrap()
    };
    let answer = |value: f64| Answer::new(Tensor::from_f64(DType::F16, &[], &[value]), Vec::new());
    assert!(passes(&root_of_square(1), answer(f64::INFINITY)));
    assert!(!passes(&root_of_square(0), answer(f64::INFINITY)));
    assert!(passes(&root_of_square(0), answer(300.0)));
}

#[test]
fn a_backward_pass_may_use_the_stored_product() {
    // Each row of `v` is orthogonal to the upstream gradient, so the gradient of the scores is exactly 0.
    let nodes = json!([
        {"name": "weights", "op": "softmax", "args": ["scores"]},
        {"name": "mixed", "op": "matmul", "args": ["weights", "v"]},
    ]);
    let formula = json!({"operands": ["scores", "v"], "nodes": nodes, "results": ["mixed"]});
    let file: CaseFile = json!({
        "opdiff": 1,
        "inputs": [
            {"name": "scores", "dtype": "bf16", "shape": [2], "data": [0, 1], "grad": true},
            {"name": "v", "dtype": "bf16", "shape": [2, 2], "data": [1, 3, 2, 6]},
        ],
        "nodes": [{"name": "y", "op": "custom", "args": ["scores", "v"], "attrs": {"name": "mix"}, "formula": formula}],
        "upstream": {"dtype": "bf16", "shape": [2], "data": [3, -1]},
    })
    .to_string()
    .parse()
    .unwrap();
    let last = 1.0 / (1.0 + (-1f64).exp());
    let output = Tensor::from_f64(DType::BF16, &[2], &[1.0 + last, 3.0 + 3.0 * last]);
    // Flash attention takes the weighted mean of the weights' gradient from the stored output.
    let along = 3.0 * output.get(0) - output.get(1);
    let answer = |along: f64| {
        let grad = Tensor::from_f64(DType::BF16, &[2], &[-(1.0 - last) * along, -last * along]);
        Answer::new(output.clone(), vec![Some(grad), None])
    };
    assert!(along != 0.0 && passes(&file, answer(along)));
    assert!(!passes(&file, answer(0.25)));
}
