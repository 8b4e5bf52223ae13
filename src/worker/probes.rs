//! Small cases of each kind that a worker says it takes.

use crate::generate::{Generator, Options};
use crate::{Case, Info, Judge, Spec, Tensor};

/// The cases of each kind: enough that one fault of a kernel does not fail them all.
const EACH: usize = 12;
const DRAWS: u64 = 4000;

#[derive(Default)]
pub(super) struct Probes {
    /// Never empty.
    pub plain: Vec<Case>,
    pub backward: Vec<Case>,
    pub nonfinite: Vec<Case>,
    pub scalar: Vec<Case>,
    pub empty: Vec<Case>,
    pub invalid: Vec<Case>,
}

impl Probes {
    pub fn new(info: &Info) -> Result<Self, String> {
        let advice = |cause: &str| format!("{cause}\nfix: list an op and a dtype, and check what narrows them");
        let small = Options { max_len: Some(8), invalid: true, ..Options::default() };
        let generator = Generator::new(&info.support, &small).map_err(|cause| advice(&cause))?;
        let mut probes = Self::default();
        (0..DRAWS).flat_map(|number| generator.cases(0, number)).for_each(|case| probes.file(case, info));
        if probes.plain.is_empty() {
            probes.plain = [&probes.backward, &probes.scalar].into_iter().flatten().cloned().collect();
        }
        if probes.plain.is_empty() { Err(advice("no ordinary case is supported")) } else { Ok(probes) }
    }

    /// Keeps a case that has at most one thing to trip over, so that one mistake fails one check.
    fn file(&mut self, mut case: Case, info: &Info) {
        let judge = Judge::new(&case, &info.arithmetic);
        let (Ok(specs), Ok(answer)) = (case.specs(), judge.answer()) else {
            drop(judge);
            return keep(&mut self.invalid, case);
        };
        drop(judge);
        let mut tensors = case.inputs.iter().map(|input| &input.tensor).chain(&case.upstream);
        let nonfinite = !tensors.all(Tensor::is_finite);
        let scalar = specs.iter().any(|spec| spec.rank() == 0);
        let empty = specs.iter().map(Spec::elements).any(|count| count == 0);
        let kind = match (nonfinite, scalar, empty) {
            _ if !nonfinite && !answer.output.is_finite() => return,
            (false, false, false) if case.upstream.is_some() && self.backward.len() < EACH => {
                return self.backward.push(case);
            }
            (false, false, false) => &mut self.plain,
            (true, false, false) if !answer.output.is_finite() => &mut self.nonfinite,
            (false, true, false) => &mut self.scalar,
            (false, false, true) => &mut self.empty,
            _ => return,
        };
        case.upstream = None;
        case.inputs.iter_mut().for_each(|input| input.grad = false);
        if info.support.check(&case).is_ok() {
            keep(kind, case);
        }
    }
}

fn keep(kind: &mut Vec<Case>, case: Case) {
    if kind.len() < EACH {
        kind.push(case);
    }
}
