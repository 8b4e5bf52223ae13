//! Faults that one run of one case does not always show.

use super::cause::Symptom;
use super::examine::{Diagnosis, Examiner};
use crate::{Case, Class, Fault};

/// A case is steady if it fails this often in a row.
const STEADY: usize = 5;
/// The runs over which a rate is measured.
const REPEATS: usize = 200;

/// How a failure comes back.
pub(super) enum Recurrence {
    Always,
    /// In this share of its runs.
    Sometimes(f64),
    /// Only after these cases.
    After(Vec<Case>),
    Never,
}

impl Examiner<'_> {
    fn shows(&mut self, case: &Case, symptom: &Symptom) -> bool {
        self.check(case).fault().is_some_and(|fault| Symptom::of(&fault) == *symptom)
    }

    fn fails_after(&mut self, earlier: &[Case], case: &Case) -> Option<Fault> {
        self.restart();
        self.instance.run_batch(&earlier.iter().collect::<Vec<_>>());
        self.check(case).fault()
    }

    /// Whether the case goes on failing on this instance. After a crash or a hang that is a fresh one.
    pub fn repeats(&mut self, case: &Case, fault: &Fault) -> bool {
        let needed = if matches!(fault.class, Class::Crash | Class::Timeout) { 1 } else { STEADY };
        (0..needed).all(|_| self.shows(case, &Symptom::of(fault)))
    }

    /// Runs the case again on fresh instances. `history` gives the cases that ran before it.
    pub fn recurrence(&mut self, case: &Case, fault: &Fault, history: &dyn Fn() -> Vec<Case>) -> Recurrence {
        let symptom = Symptom::of(fault);
        self.renew_budget();
        self.restart();
        if self.repeats(case, fault) {
            return Recurrence::Always;
        }
        let (mut runs, mut failures) = (0, 0);
        while runs < REPEATS && !self.is_spent() {
            (runs, failures) = (runs + 1, failures + usize::from(self.shows(case, &symptom)));
        }
        match failures {
            0 => self.shortest_history(history(), case, &symptom).map_or(Recurrence::Never, Recurrence::After),
            // Its own first run is the earlier case.
            _ if failures == runs => Recurrence::After(vec![case.clone()]),
            _ => Recurrence::Sometimes(failures as f64 / runs as f64),
        }
    }

    /// Drops runs of earlier cases, long ones first, while the fault stays.
    fn shortest_history(&mut self, mut earlier: Vec<Case>, case: &Case, symptom: &Symptom) -> Option<Vec<Case>> {
        self.renew_budget();
        let still = |this: &mut Self, earlier: &[Case]| {
            this.fails_after(earlier, case).is_some_and(|fault| Symptom::of(&fault) == *symptom)
        };
        let lengths = std::iter::successors(Some(1), |&len| (len < earlier.len()).then_some(len * 8));
        let recent =
            lengths.map(|len| earlier.len().saturating_sub(len)).find(|&start| still(self, &earlier[start..]))?;
        earlier.drain(..recent);
        let mut width = earlier.len().div_ceil(2);
        while earlier.len() > 1 && !self.is_spent() {
            let without = |start: usize| [&earlier[..start], &earlier[(start + width).min(earlier.len())..]].concat();
            match (0..earlier.len())
                .step_by(width)
                .map(without)
                .find(|shorter| !self.is_spent() && still(self, shorter))
            {
                Some(shorter) => earlier = shorter,
                None if width == 1 => break,
                None => width = width.div_ceil(2),
            }
        }
        Some(earlier)
    }

    /// Shrinks a case that fails at this rate, and gives how often to run it to see the fault.
    pub fn diagnose_flaky(&mut self, case: &Case, fault: &Fault, rate: f64) -> (Diagnosis, usize) {
        let tries = (4.0 / rate).ceil() as usize;
        let (case, mut fault) =
            self.minimize(case, fault, &[], |this, candidate| (0..tries).find_map(|_| this.check(candidate).fault()));
        let runs = if matches!(fault.class, Class::Crash | Class::Timeout) { tries } else { REPEATS };
        let failures = (0..runs).filter(|_| self.check(&case).fault().is_some()).count();
        fault.message = format!("it failed in {failures} of {runs} runs\n{}", fault.message).trim().to_owned();
        (Diagnosis::unsteady(case, fault), 5 * tries)
    }

    /// Shrinks a case that fails after `earlier`. One earlier case shrinks along with it, as its twin.
    pub fn diagnose_stateful(&mut self, case: &Case, fault: &Fault, mut earlier: Vec<Case>) -> (Diagnosis, Vec<Case>) {
        let difference = if let [twin] = &earlier[..] { difference(case, twin) } else { None };
        let (case, fault) = self.minimize(case, fault, &[], |this, candidate| {
            let before = match &difference {
                Some((position, attrs)) => {
                    let mut twin = candidate.clone();
                    attrs
                        .iter()
                        .try_for_each(|(name, value)| twin.nodes.get_mut(*position)?.op.set_attr(name, value).ok())?;
                    vec![crate::shrink::edit::refit(twin)?]
                }
                None => earlier.clone(),
            };
            let found =
                this.fails_after(&before, candidate).filter(|found| Symptom::of(found) == Symptom::of(fault))?;
            this.fails_after(&[], candidate).is_none().then(|| {
                earlier = before;
                found
            })
        });
        let mut diagnosis = Diagnosis::by_structure(case, fault);
        diagnosis.cause.stateful = true;
        diagnosis.cause.conditions.clear();
        (diagnosis, earlier)
    }
}

impl Diagnosis {
    /// The diagnosis of a fault that comes and goes. A crash or a hang keeps its class.
    pub fn unsteady(case: Case, mut fault: Fault) -> Self {
        if !matches!(fault.class, Class::Crash | Class::Timeout) {
            (fault.class, fault.tie) = (Class::Flaky, None);
        }
        let mut diagnosis = Self::by_structure(case, fault);
        diagnosis.cause.symptom = Symptom::of_class(diagnosis.fault.class);
        diagnosis.cause.conditions.clear();
        diagnosis
    }
}

/// The node in which `twin` differs from `case`, and its attributes there, if the two are otherwise alike.
fn difference(case: &Case, twin: &Case) -> Option<(usize, Vec<(&'static str, serde_json::Value)>)> {
    let alike =
        case.inputs.iter().map(|input| input.tensor.spec()).eq(twin.inputs.iter().map(|input| input.tensor.spec()));
    let position = case.nodes.iter().zip(&twin.nodes).position(|(own, other)| own.op != other.op).filter(|_| alike)?;
    let (own, other) = (&case.nodes[position].op, &twin.nodes[position].op);
    let differing = other.attr_names().iter().filter(|name| own.attr(name) != other.attr(name));
    Some((position, differing.filter_map(|&name| Some((name, other.attr(name)?))).collect()))
}
