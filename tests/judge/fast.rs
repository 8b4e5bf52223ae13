//! The fast reference changes no verdict: what it passes, the exact one passes too.

use opdiff::generate::{Generator, Options};
use opdiff::{Answer, Arithmetic, Backend, Case, DType, Judge, Support, Tensor, Verdict, Width};

/// The right answer, with each element moved by `reach` times its bound in some direction.
fn moved(judge: &Judge, reach: f64, rng: &mut fastrand::Rng) -> Answer {
    let (mut answer, bounds) = (judge.answer().unwrap(), judge.bounds().unwrap());
    let tensors =
        [&mut answer.output].into_iter().chain(&mut answer.more_outputs).chain(answer.grads.iter_mut().flatten());
    let bounds = [&bounds.output].into_iter().chain(&bounds.more_outputs).chain(bounds.grads.iter().flatten());
    for (tensor, bounds) in tensors.zip(bounds).filter(|(tensor, _)| tensor.dtype().is_float()) {
        // One element decides, or else hardly any answer near the edge would pass.
        let (mut values, at) = (tensor.to_vec::<f64>(), rng.usize(..tensor.len().max(1)));
        if let Some(value) = values.get_mut(at).filter(|_| bounds.get(at).is_finite()) {
            *value += reach * bounds.get(at) * if rng.bool() { 1.0 } else { -1.0 };
        }
        *tensor = Tensor::new(tensor.shape(), values);
    }
    answer
}

/// How many answers near the edge of the bound the fast reference passed, and how many it left to the exact one.
fn check(cases: impl Iterator<Item = Case>) -> [usize; 2] {
    let arithmetics = [Arithmetic::default(), Arithmetic::ieee(Width::F32, Width::F64), Arithmetic::wgsl()];
    let (mut rng, mut counts) = (fastrand::Rng::with_seed(7), [0; 2]);
    for (case, arithmetic) in cases.zip(arithmetics.iter().cycle()) {
        let judge = Judge::new(&case, arithmetic);
        let edges = [0.9, 1.0, 1.02, 1.5].map(|reach| moved(&judge, reach, &mut rng));
        for answer in edges.into_iter().chain(opdiff_scalar::Scalar.run(&case)) {
            let fast = judge.fast_pass(&answer);
            counts[usize::from(fast.is_none())] += 1;
            if let Some(fast) = fast {
                let exact = judge.exact_verdict(&answer);
                assert!(
                    matches!(exact, Verdict::Pass(exact) if exact.elements == fast.elements),
                    "{exact:?} on {case}"
                );
            }
        }
    }
    counts
}

fn cases(ops: &[&str], count: u64) -> impl Iterator<Item = Case> + use<> {
    let (mut support, mut options) = (Support::latest(), Options::default());
    support.dtypes.retain(|&dtype| dtype != DType::F64);
    options.ops = ops.iter().map(|&op| op.to_owned()).collect();
    let generator = Generator::new(&support, &options).unwrap();
    (0..count).flat_map(move |number| generator.cases(8, number))
}

#[test]
fn what_the_fast_reference_passes_the_exact_one_passes() {
    let counts = check(cases(&[], 8000).filter(|case| case.input_elements() < 2000));
    assert!(counts.iter().all(|&count| count > 5000), "{counts:?}");
}

#[test]
fn so_it_is_where_contractions_are_large_enough_for_a_gemm() {
    let large =
        || cases(&["matmul", "conv", "mul"], 12_000).filter(|case| (600..12_000).contains(&case.input_elements()));
    let counts = check(large().take(150));
    assert!(counts.iter().all(|&count| count > 100), "{counts:?}");
    // The fast reference is of use only if it passes right answers by itself.
    for case in large().take(150).filter(|case| case.nodes.len() == 1) {
        let judge = Judge::new(&case, &opdiff_scalar::Scalar.info().arithmetic);
        assert!(judge.fast_pass(&opdiff_scalar::Scalar.run(&case).unwrap()).is_some(), "{case}");
    }
}
