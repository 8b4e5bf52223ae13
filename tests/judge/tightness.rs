//! Each op's bound is near what sound kernels lose, so that a small fault shows on the campaign's own data.

use opdiff::{Answer, Arithmetic, DType, Judge, Tensor, Verdict};
use opdiff_planted::sound_variants;

use crate::{cases_of, drawn_ops};

/// Some sound kernel errs by this share of an op's bound, unless the op is exact.
const NEAREST: f64 = 1.0 / 32.0;
/// In f32, results that are off by this factor are caught in half of an op's cases, and so are gradients.
const OFF: f64 = 1.0 + 1.0 / 16384.0;
const CASES: u64 = 150;

/// Floats scaled, and whole numbers changed in their last bit. `None` if that changes nothing.
pub fn off(tensor: &Tensor, factor: f64) -> Option<Tensor> {
    let change = |value: f64| if tensor.dtype().is_float() { value * factor } else { (value as i64 ^ 1) as f64 };
    let values: Vec<f64> = tensor.to_vec().into_iter().map(change).collect();
    Some(Tensor::from_f64(tensor.dtype(), tensor.shape(), &values)).filter(|changed| changed != tensor)
}

/// The right answer with its output off, and with one gradient off.
pub fn faulty(right: &Answer, factor: f64) -> [Option<Answer>; 2] {
    let (mut output, mut gradient) = (right.clone(), right.clone());
    let mut grads = gradient.grads.iter_mut().flatten();
    let has_gradient = grads.any(|grad| off(grad, factor).map(|changed| *grad = changed).is_some());
    [
        off(&right.output, factor).map(|changed| output.output = changed).map(|()| output),
        has_gradient.then_some(gradient),
    ]
}

#[test]
fn a_sound_variant_comes_near_each_bound() {
    let variants = sound_variants().iter().filter(|variant| ["narrow-sums", "reciprocals"].contains(&variant.name));
    let mut backends: Vec<_> = variants.map(|variant| variant.backend()).collect();
    let mut loose = Vec::new();
    for op in drawn_ops() {
        let (mut worst, mut is_exact) = (0.0, true);
        for backend in &mut backends {
            let arithmetic = backend.info().arithmetic;
            for case in cases_of(&op, DType::F32, 5, CASES).filter(|case| case.nodes.len() == case.outputs().count()) {
                let (judge, answer) = (Judge::new(&case, &arithmetic), backend.run(&case));
                let Verdict::Pass(tally) = judge.verdict(&answer) else { panic!("a false alarm on {case}") };
                worst = tally.worst.max(worst);
                is_exact &= judge
                    .bounds()
                    .unwrap()
                    .output
                    .to_vec::<f64>()
                    .iter()
                    .all(|&bound| bound == 0.0 || bound.is_infinite());
            }
        }
        loose.extend((!is_exact && worst < NEAREST).then_some((op.name(), worst)));
    }
    assert_eq!(loose, []);
}

#[test]
fn an_answer_that_is_slightly_off_is_caught() {
    let mut missed = Vec::new();
    for op in drawn_ops() {
        let mut counts = [(0, 0); 2];
        for case in cases_of(&op, DType::F32, 6, CASES) {
            let judge = Judge::new(&case, &Arithmetic::default());
            for (wrong, (caught, all)) in faulty(&judge.answer().unwrap(), OFF).into_iter().zip(&mut counts) {
                *all += usize::from(wrong.is_some());
                *caught += usize::from(wrong.is_some_and(|wrong| judge.verdict(&Ok(wrong)).fault().is_some()));
            }
        }
        missed.extend(
            (counts[0].1 < 50 || counts.iter().any(|(caught, all)| 2 * caught < *all)).then_some((op.name(), counts)),
        );
    }
    assert_eq!(missed, []);
}
