//! Bounds stay tight through graphs that subtract a large mean, and that multiply what is left.

use opdiff::{Arithmetic, Case, DType, Input, Judge, Node, Op, Tensor, Verdict, json};
use opdiff_planted::sound_variants;
use serde_json::Value;

use crate::parsed;
use crate::tightness::faulty;

/// Some sound kernel errs by this share of a graph's bound.
const NEAREST: f64 = 1.0 / 256.0;
/// Results that are off by this factor are caught.
const OFF: f64 = 1.02;

/// Each node's op, operands and attributes.
type Nodes = [(&'static str, &'static [usize], Value)];

/// A graph in f32 with a backward pass. Each input is its shape and its mean, and has a spread of about 1.
fn graph(seed: u64, inputs: &[(&[usize], f64)], nodes: &Nodes) -> Case {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut random = |shape: &[usize], mean: f64| {
        let values: Vec<f64> = (0..shape.iter().product()).map(|_: usize| mean + 3.0 * (rng.f64() - 0.5)).collect();
        Tensor::from_f64(DType::F32, shape, &values)
    };
    let inputs =
        inputs.iter().enumerate().map(|(at, &(shape, mean))| Input::new(format!("x{at}"), random(shape, mean), true));
    let node = |(at, (name, args, attrs)): (usize, &(&str, &[usize], Value))| {
        let mut op = Op::named(name).unwrap();
        attrs.as_object().unwrap().iter().for_each(|(name, value)| op.set_attr(name, value).unwrap());
        Node::new(format!("t{at}"), op, args)
    };
    let mut case = Case::new(inputs.collect(), nodes.iter().enumerate().map(node).collect(), None);
    case.upstream = Some(random(&case.specs().unwrap().pop().unwrap().shape, 0.0));
    case
}

/// `regrouped` computes the same with a product distributed over a difference, as an optimizer or a running sum may.
/// Gradients that are off by the factor `gradient_off` must be caught.
fn assert_tight(inputs: &[(&[usize], f64)], nodes: &Nodes, regrouped: &Nodes, gradient_off: f64) {
    let mut worst = 0.0;
    for (seed, variant) in (0..40).zip(sound_variants().iter().filter(|variant| variant.ops().is_empty()).cycle()) {
        let (case, mut backend) = (graph(seed, inputs, nodes), variant.backend());
        let forward = |nodes| Case::new(case.inputs.clone(), graph(seed, inputs, nodes).nodes, None);
        for (judged, run) in [(case.clone(), case.clone()), (forward(nodes), forward(regrouped))] {
            let verdict = Judge::new(&judged, &backend.info().arithmetic).verdict(&backend.run(&run));
            let Verdict::Pass(tally) = verdict else { panic!("{}: {verdict:?} on {run}", variant.name) };
            worst = tally.worst.max(worst);
        }
        let judge = Judge::new(&case, &Arithmetic::default());
        let right = judge.answer().unwrap();
        assert!(matches!(judge.verdict(&Ok(right.clone())), Verdict::Pass(tally) if tally.not_judged == 0), "{case}");
        let ([output, _], [_, gradient]) = (faulty(&right, OFF), faulty(&right, gradient_off));
        assert!(judge.verdict(&Ok(output.unwrap())).fault().is_some(), "the output of {case}");
        assert!(judge.verdict(&Ok(gradient.unwrap())).fault().is_some(), "a gradient of {case}");
    }
    assert!(worst >= NEAREST, "{worst}");
}

fn last_axis() -> Value {
    json!({"axes": [-1]})
}

#[test]
fn a_variance() {
    let nodes: [(_, &[usize], _); 4] = [
        ("mean", &[0], last_axis()),
        ("sub", &[0, 1], json!({})),
        ("mul", &[2, 2], json!({})),
        ("mean", &[3], last_axis()),
    ];
    let products: [(_, &[usize], _); 4] = [
        ("mul", &[2, 0], json!({})),
        ("mul", &[2, 1], json!({})),
        ("sub", &[3, 4], json!({})),
        ("mean", &[5], last_axis()),
    ];
    assert_tight(&[(&[3, 8], 1000.0)], &nodes, &[&nodes[..2], &products].concat(), OFF);
}

#[test]
fn a_covariance() {
    let nodes: [(_, &[usize], _); 4] = [
        ("mean", &[0], last_axis()),
        ("sub", &[0, 1], json!({})),
        ("permute", &[2], json!({})),
        ("matmul", &[2, 3], json!({})),
    ];
    let products: [(_, &[usize], _); 4] = [
        ("expand", &[1], json!({"shape": [4, 8]})),
        ("matmul", &[0, 3], json!({})),
        ("matmul", &[4, 3], json!({})),
        ("sub", &[5, 6], json!({})),
    ];
    assert_tight(&[(&[4, 8], 1000.0)], &nodes, &[&nodes[..3], &products].concat(), OFF);
}

#[test]
fn a_norm_written_out() {
    let nodes: [(_, &[usize], _); 9] = [
        ("mean", &[0], last_axis()),
        ("sub", &[0, 2], json!({})),
        ("mul", &[3, 3], json!({})),
        ("mean", &[4], last_axis()),
        ("constant", &[], json!({"data": [1e-5]})),
        ("add", &[5, 6], json!({})),
        ("sqrt", &[7], json!({})),
        ("div", &[3, 8], json!({})),
        ("mul", &[9, 1], json!({})),
    ];
    assert_tight(&[(&[3, 8], 300.0), (&[8], 0.0)], &nodes, &nodes, OFF);
}

#[test]
fn attention_written_out() {
    let nodes: [(_, &[usize], _); 10] = [
        ("permute", &[1], json!({})),
        ("matmul", &[0, 3], json!({})),
        ("constant", &[], json!({"data": [0.5]})),
        ("mul", &[4, 5], json!({})),
        ("max", &[6], last_axis()),
        ("sub", &[6, 7], json!({})),
        ("exp", &[8], json!({})),
        ("sum", &[9], last_axis()),
        ("div", &[9, 10], json!({})),
        ("matmul", &[11, 2], json!({})),
    ];
    assert_tight(&[(&[3, 4], 0.0), (&[6, 4], 5.0), (&[6, 4], 10.0)], &nodes, &nodes, 1.1);
}

const VARIANCE: &str = r#"{"opdiff": 1,
    "inputs": [{"name": "x", "dtype": "f32", "shape": [8],
                "data": [1000.3, 998.9, 1001.2, 999.6, 1000.9, 998.7, 1000.8, 999.6]}],
    "nodes": [{"name": "m", "op": "mean", "args": ["x"]}, {"name": "d", "op": "sub", "args": ["x", "m"]},
              {"name": "q", "op": "mul", "args": ["d", "d"]}, {"name": "y", "op": "mean", "args": ["q"]}]}"#;

#[test]
fn a_variance_near_1000_is_bound_to_a_hundredth() {
    let case = parsed(VARIANCE);
    let judge = Judge::new(&case, &Arithmetic::default());
    let (value, bound) = (judge.answer().unwrap().output.get(0), judge.bounds().unwrap().output.get(0));
    assert!((value - 0.775).abs() < 1e-3 && bound < value / 100.0, "{value} ± {bound}");
}

#[test]
fn a_bound_that_is_wide_against_the_values_is_not_judged() {
    let case = parsed(&VARIANCE.replace("f32", "f16").replace("100", "20").replace("99", "19"));
    let judge = Judge::new(&case, &Arithmetic::default());
    assert!(matches!(judge.verdict(&Ok(judge.answer().unwrap())), Verdict::Pass(tally) if tally.not_judged == 1));
}
