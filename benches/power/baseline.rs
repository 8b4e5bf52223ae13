//! What users do today: fixed cases, or uniform random ones, under a fixed tolerance.

use fastrand::Rng;
use opdiff::{Answer, Arithmetic, Backend, Case, CaseFile, Expect, Failure, Family, Judge, Tensor};
use opdiff_planted::Planted;
use opdiff_scalar::Scalar;

use crate::uniform;

/// An element passes within `absolute + relative · |expected|`.
#[derive(Clone, Copy)]
pub struct Tolerance {
    relative: f64,
    absolute: f64,
}

/// That of ONNX's backend tests.
const ONNX: Tolerance = Tolerance { relative: 1e-3, absolute: 1e-7 };
/// PyTorch's default for f32, and burn's.
pub const TOLERANCES: [Tolerance; 2] =
    [Tolerance { relative: 1.3e-6, absolute: 1e-5 }, Tolerance { relative: 5e-3, absolute: 1e-5 }];

impl Tolerance {
    fn accepts(self, expected: &Answer, outcome: &Result<Answer, Failure>) -> bool {
        let close = |expected: &Tensor, actual: &Tensor| {
            let within = |(expected, actual): (f64, f64)| {
                (actual - expected).abs() <= self.absolute + self.relative * expected.abs()
                    || actual.total_cmp(&expected).is_eq()
            };
            expected.shape() == actual.shape() && expected.to_vec().into_iter().zip(actual.to_vec()).all(within)
        };
        let Ok(actual) = outcome else { return false };
        let grad_is_close = |(at, expected): (usize, &Option<Tensor>)| match (expected, actual.grads.get(at)) {
            (Some(expected), Some(Some(actual))) => close(expected, actual),
            (expected, _) => expected.is_none(),
        };
        close(&expected.output, &actual.output) && expected.grads.iter().enumerate().all(grad_is_close)
    }
}

/// Cases with their expected answers.
pub struct Suite(Vec<(Case, Answer)>);

impl Suite {
    /// ONNX's node tests, if `OPDIFF_NODE_TESTS` names a folder of them as case files.
    pub fn onnx() -> Option<Self> {
        let folder = std::env::var_os("OPDIFF_NODE_TESTS")?;
        let mut paths: Vec<_> = std::fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path()).collect();
        paths.sort();
        let cases = paths.iter().flat_map(CaseFile::read).filter_map(|file| match file.expect {
            Some(Expect::Answer(answer)) => Some((file.case, answer)),
            _ => None,
        });
        Some(Self(cases.collect()))
    }

    /// Uniform random cases of a family, with the reference's f64 values. Only the ten basic families have such cases.
    pub fn uniform(family: Family, count: u64) -> Option<Self> {
        let (mut rng, ops) = (Rng::with_seed(0), family.ops().collect::<Vec<_>>());
        let draw = |_| {
            let case = uniform::case(&mut rng, &ops);
            let answer = Judge::new(&case, &Arithmetic::default()).answer().expect("the case is valid");
            (case, answer)
        };
        (family <= Family::Select).then(|| Self((0..count).map(draw).collect()))
    }

    /// Whether a case fails that a right kernel passes, so that no false alarm counts as a find.
    pub fn finds(&self, fault: &Planted, tolerance: Tolerance) -> bool {
        let mut backend = fault.backend();
        self.0.iter().any(|(case, expected)| {
            !tolerance.accepts(expected, &backend.run(case)) && tolerance.accepts(expected, &Scalar.run(case))
        })
    }

    /// The same under ONNX's tolerance; `None` if the suite has no case of the fault's family.
    pub fn finds_as_onnx(&self, fault: &Planted) -> Option<bool> {
        let covers = |(case, _): &(Case, Answer)| case.nodes.iter().any(|node| node.op.family() == fault.family);
        self.0.iter().any(covers).then(|| self.finds(fault, ONNX))
    }

    /// For each of [`TOLERANCES`], the cases on which a sound variant fails.
    pub fn false_alarms(&self, variant: &Planted) -> [usize; 2] {
        let mut backend = variant.backend();
        self.0.iter().fold([0, 0], |alarms, (case, expected)| {
            let outcome = backend.run(case);
            [0, 1].map(|at| alarms[at] + usize::from(!TOLERANCES[at].accepts(expected, &outcome)))
        })
    }
}
