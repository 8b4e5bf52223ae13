//! The reference, checked against itself on generated cases of every op.

use opdiff::generate::{Generator, Options};
use opdiff::{
    Answer, Arithmetic, Case, DType, Facts, Feature, Input, Judge, Node, Op, Support, Tensor, Verdict, Width,
};

use crate::{cases_of, drawn_ops};

/// The fewest cases of each op that a check must have judged.
const LEAST: usize = 25;

fn answer(case: &Case) -> Answer {
    Judge::new(case, &Arithmetic::ieee(Width::F64, Width::F64)).answer().unwrap()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn magnitude(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a * b).abs()).sum()
}

/// Small f64 cases of one op with a backward pass, whose values are zero or of a moderate size.
fn cases(op: &Op) -> impl Iterator<Item = Case> {
    let moderate = |tensor: &Tensor| tensor.to_vec::<f64>().iter().all(|v| *v == 0.0 || (1e-4..1e4).contains(&v.abs()));
    let usable = move |case: &Case| {
        case.upstream.as_ref().is_some_and(|upstream| !upstream.is_empty() && moderate(upstream))
            && case.inputs.iter().all(|input| moderate(&input.tensor))
            && case.input_elements() <= 300
            && case.nodes.len() <= 4
            && !case.nodes.iter().any(|node| has_one_kink_twice(&node.op))
            && !overwrites_twice(case)
    };
    // Only the last node's upstream gradient is differentiated here.
    let last_alone = |mut case: Case| {
        case.nodes.iter_mut().for_each(|node| node.upstream = None);
        case
    };
    cases_of(op, DType::F64, 3, 800).filter(usable).take(120).map(last_alone)
}

/// With both kinks in one place, differences cannot see that it is one.
fn has_one_kink_twice(op: &Op) -> bool {
    matches!(op, Op::Clip(clip) if clip.min == clip.max)
}

/// A scatter that may hit a place twice has no one derivative: its backward pass may credit each update.
fn overwrites_twice(case: &Case) -> bool {
    let specs = case.specs().unwrap();
    case.nodes.iter().enumerate().any(|(at, node)| {
        node.op.attr("reduction").is_some_and(|how| how == "none")
            && Facts::of(case, &specs, at).has(Feature::RepeatedIndex)
    })
}

/// A random direction for each input that takes a gradient.
fn direction(case: &Case, rng: &mut fastrand::Rng) -> Vec<Vec<f64>> {
    let along =
        |input: &opdiff::Input| (0..input.tensor.len() * usize::from(input.grad)).map(|_| rng.f64() - 0.5).collect();
    case.inputs.iter().map(along).collect()
}

/// The output at `step` times the direction away from the case's inputs.
fn output_at(case: &Case, direction: &[Vec<f64>], step: f64) -> Vec<f64> {
    let mut moved = case.clone();
    moved.upstream = None;
    for (input, along) in moved.inputs.iter_mut().zip(direction).filter(|(input, _)| input.grad) {
        let values: Vec<f64> = input.tensor.to_vec::<f64>().iter().zip(along).map(|(v, d)| v + step * d).collect();
        input.tensor = Tensor::new(input.tensor.shape(), values);
    }
    answer(&moved).output.to_vec()
}

/// The derivative along the direction that the gradients give, and the sum of its terms' sizes.
fn slope(case: &Case, direction: &[Vec<f64>]) -> (f64, f64) {
    let grads = answer(case).grads.into_iter().zip(direction).filter_map(|(grad, along)| Some((grad?.to_vec(), along)));
    grads.fold((0.0, 0.0), |(sum, size), (grad, along)| (sum + dot(&grad, along), size + magnitude(&grad, along)))
}

/// A case is skipped where some output's differences to the left, to the right and over half a step disagree:
/// there it has a kink, a jump or a bend that is sharper than the step.
#[test]
fn gradients_match_finite_differences() {
    const STEP: f64 = 1e-7;
    let (mut rng, mut wrong) = (fastrand::Rng::with_seed(1), Vec::new());
    // The two values of `one_hot` are settings, and take no gradient.
    let has_gradient =
        |op: &Op| op.name() != "one_hot" && cases_of(op, DType::F64, 3, 50).any(|case| case.upstream.is_some());
    for op in drawn_ops().filter(has_gradient) {
        let (name, mut checked) = (op.name(), 0);
        for case in cases(&op) {
            let (direction, upstream) = (direction(&case, &mut rng), case.upstream.as_ref().unwrap().to_vec::<f64>());
            let [before, here, halfway, after] =
                [-STEP, 0.0, STEP / 2.0, STEP].map(|step| output_at(&case, &direction, step));
            // Rounding the moved inputs and the outputs to f64 blurs a difference by about this much.
            let largest =
                case.inputs.iter().flat_map(|x| x.tensor.to_vec::<f64>()).fold(1.0, |most, v| v.abs().max(most));
            let noise = |at: usize| 64.0 * f64::EPSILON * (here[at].abs() + largest) / STEP;
            let smooth = |at: usize| {
                let (left, right) = ((here[at] - before[at]) / STEP, (after[at] - here[at]) / STEP);
                // At a jump through its own middle, as that of `sign`, the two sides agree.
                let jumps = (after[at] - before[at]).abs() > 0.01 * (1.0 + here[at].abs());
                let agrees = |other: f64| (other - right).abs() <= 1e-5 * other.abs().min(right.abs()) + noise(at);
                here[at].is_finite() && !jumps && agrees(left) && agrees((halfway[at] - here[at]) / (STEP / 2.0))
            };
            if !(0..here.len()).all(smooth) {
                continue;
            }
            let central: Vec<f64> = after.iter().zip(&before).map(|(a, b)| (a - b) / (2.0 * STEP)).collect();
            let (claimed, size) = slope(&case, &direction);
            let noise = magnitude(&(0..here.len()).map(noise).collect::<Vec<_>>(), &upstream);
            let measured = dot(&central, &upstream);
            if (claimed - measured).abs() > 1e-5 * size + noise || claimed.is_nan() {
                wrong.push(format!("{claimed} against {measured} in {case:?}"));
                break;
            }
            checked += 1;
        }
        wrong.extend((checked < LEAST).then(|| format!("only {checked} cases of {name} were smooth")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_slope_in_f64_outlives_an_underflow_on_the_way_to_it() {
    let passes = |op: &str, operands: &[f64], value: f64, slope: f64| {
        let scalar = |value: f64| Tensor::new(&[], vec![value]);
        let input = |(at, &value): (usize, &f64)| Input::new(["x", "p"][at], scalar(value), at == 0);
        let node = Node::new("y", Op::named(op).unwrap(), &[0, 1][..operands.len()]);
        let case = Case::new(operands.iter().enumerate().map(input).collect(), vec![node], Some(scalar(1.0)));
        let answer = Answer::new(scalar(value), vec![Some(scalar(slope))]);
        Judge::new(&case, &Arithmetic::default()).verdict(&Ok(answer)).fault().is_none()
    };
    assert!(passes("pow", &[1e-200, 2.0], 0.0, 2e-200) && !passes("pow", &[1e-200, 2.0], 0.0, 0.0));
    // This is how `p·pow(x, p − 1)` comes out, with its exponent rounded.
    assert!(passes("pow", &[1e170, 0.001], 1e170f64.powf(0.001), 0.001 * 1e170f64.powf(0.001 - 1.0)));
    let atan = |slope| passes("atan", &[1e155], std::f64::consts::FRAC_PI_2, slope);
    assert!(atan(1e-310) && atan(0.0) && !atan(1e-300));
}

#[test]
fn the_gradient_of_a_grid_may_flush_a_difference_before_it_is_scaled() {
    let case = crate::parsed(
        r#"{"opdiff": 1, "inputs": [
            {"name": "x", "dtype": "f32", "shape": [1, 1, 1, 2], "data": [3.2714355e-37, 3.1806886e-37]},
            {"name": "grid", "dtype": "f32", "shape": [1, 1, 1, 2], "data": [0, 0.5], "grad": true}],
            "nodes": [{"name": "y", "op": "grid_sample", "args": ["x", "grid"]}],
            "upstream": {"shape": [1, 1, 1, 1], "data": [1e18]}}"#,
    );
    let takes_zero = |flushes| {
        let mut arithmetic = Arithmetic::default();
        arithmetic.flushes_subnormals = flushes;
        let judge = Judge::new(&case, &arithmetic);
        let [right, bound] =
            [judge.answer(), judge.bounds()].map(|each| each.unwrap().grads[1].clone().unwrap().get(0));
        right.abs() <= bound
    };
    assert!(takes_zero(true) && !takes_zero(false));
}

#[test]
fn only_a_constant_power_may_drop_an_infinite_gradient() {
    let takes_zero = |exponent: f32| {
        let scalar = |value: f32| Tensor::new(&[], vec![value]);
        let inputs = vec![Input::new("x", scalar(2.0), true), Input::new("p", scalar(exponent), false)];
        let node = Node::new("y", Op::named("pow").unwrap(), &[0, 1]);
        let case = Case::new(inputs, vec![node], Some(scalar(f32::INFINITY)));
        let answer = Answer::new(scalar(exponent.exp2()), vec![Some(scalar(0.0))]);
        Judge::new(&case, &Arithmetic::default()).verdict(&Ok(answer)).fault().is_none()
    };
    assert!(takes_zero(0.0) && !takes_zero(2.0));
}

/// For an op that is affine in the moved input, `<f(x + d) − f(x), g> = <d, backward(g)>` at any size of `d`.
#[test]
fn backward_passes_are_adjoint() {
    let curved =
        ["max_pool", "prod", "max", "min", "cumprod", "softmax", "log_softmax", "maximum", "minimum", "remainder"];
    let mut rng = fastrand::Rng::with_seed(2);
    for op in drawn_ops().filter(|op| Support::everything().ops.contains_key(op.name()) && !curved.contains(&op.name()))
    {
        let (name, mut checked) = (op.name(), 0);
        for mut case in cases(&op) {
            // A product is affine in each operand alone, and a quotient in its dividend.
            let Some(moved) = case.inputs.iter().position(|input| input.tensor.dtype().is_float()) else { continue };
            case.inputs.iter_mut().enumerate().for_each(|(at, input)| input.grad = at == moved);
            let tracked = case.tracked();
            let is_affine = |node: &opdiff::Node| {
                node.op.attr("reduction").is_none_or(|how| how == "none" || how == "add")
                    && node.args.iter().filter(|&&arg| tracked[arg]).count() <= 1
                    && !(matches!(node.op, Op::Div(_)) && tracked[node.args[1]])
            };
            let (direction, upstream) = (direction(&case, &mut rng), case.upstream.as_ref().unwrap().to_vec::<f64>());
            let [here, after] = [0.0, 1.0].map(|step| output_at(&case, &direction, step));
            if !case.nodes.iter().all(is_affine) || !here.iter().all(|value| value.is_finite()) {
                continue;
            }
            let (claimed, size) = slope(&case, &direction);
            let measured = dot(&after, &upstream) - dot(&here, &upstream);
            let size = size + magnitude(&here, &upstream) + magnitude(&after, &upstream);
            assert!((claimed - measured).abs() <= 1e-11 * size, "{claimed} against {measured} in {case:?}");
            checked += 1;
        }
        assert!(checked >= LEAST, "only {checked} cases of {name} were affine");
    }
}

#[test]
fn the_rounded_reference_passes_and_nearly_all_is_judged() {
    let generator = Generator::new(&Support::latest(), &Options::default()).unwrap();
    let (mut elements, mut not_judged) = (0, 0);
    for case in (0..20_000).flat_map(|number| generator.cases(4, number)) {
        let judge = Judge::new(&case, &Arithmetic::default());
        let exact = judge.answer().unwrap();
        let output = exact.output.cast(case.specs().unwrap().last().unwrap().dtype);
        let grads =
            exact.grads.iter().zip(&case.inputs).map(|(grad, input)| Some(grad.as_ref()?.cast(input.tensor.dtype())));
        match judge.verdict(&Ok(Answer::new(output, grads.collect()).with_more_outputs(exact.more_outputs.clone()))) {
            Verdict::Pass(tally) => (elements, not_judged) = (elements + tally.elements, not_judged + tally.not_judged),
            other => panic!("{other:?} on {case:?}"),
        }
    }
    assert!(not_judged * 100 < elements, "{not_judged} of {elements} elements were not judged");
}
