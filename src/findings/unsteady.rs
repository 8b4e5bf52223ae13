//! Faults that one run of one case does not always show.

use super::cause::Symptom;
use super::examiner::{Examiner, Failing};
use super::{Cause, History};
use crate::{Case, CaseFile, Class, Fault};

/// A case is steady if it fails this often in a row.
const STEADY: usize = 5;
/// The runs over which a rate is measured.
const REPEATS: usize = 200;
/// How often to run a case that failed once, and never again.
pub(super) const FAILED_ONCE: usize = 1000;

/// A cause, the case that shows it, and what is wrong there.
type Diagnosis = (Cause, CaseFile, Fault);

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
    pub fn repeats(&mut self, (case, fault): &Failing) -> bool {
        let needed = if matches!(fault.class, Class::Crash | Class::Timeout) { 1 } else { STEADY };
        (0..needed).all(|_| self.shows(case, &Symptom::of(fault)))
    }

    /// Runs the case again on fresh instances. `history` gives the cases that ran before it.
    pub fn recurrence(&mut self, failing: &Failing, history: History) -> Recurrence {
        let (case, symptom) = (&failing.0, Symptom::of(&failing.1));
        self.renew_budget();
        self.restart();
        if self.repeats(failing) {
            return Recurrence::Always;
        }
        let (mut runs, mut failures) = (0, 0);
        while runs < REPEATS && !self.is_spent() {
            (runs, failures) = (runs + 1, failures + usize::from(self.shows(case, &symptom)));
        }
        match failures {
            _ if self.was_cut_short() => Recurrence::Never,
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
        let recent = lengths
            .map(|len| earlier.len().saturating_sub(len))
            .find(|&start| !self.is_out_of_time() && still(self, &earlier[start..]))?;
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

    /// Shrinks a case that fails at this rate.
    pub fn by_chance(&mut self, failing: &Failing, rate: f64) -> Diagnosis {
        let tries = (4.0 / rate).ceil() as usize;
        let fails = |this: &mut Self, case: &Case| {
            (0..tries).find_map(|_| if this.is_out_of_time() { None } else { this.check(case).fault() })
        };
        let (case, fault) = self.minimize(failing, fails, |_, _| false);
        let runs = if matches!(fault.class, Class::Crash | Class::Timeout) { tries } else { REPEATS };
        let failures = (0..runs).filter(|_| !self.is_out_of_time() && self.check(&case).fault().is_some()).count();
        coming_and_going((case, fault), &format!("it failed in {failures} of {runs} runs"), 5 * tries)
    }

    /// Shrinks a case that fails after `earlier`. One earlier case shrinks along with it, as its twin.
    pub fn by_state(&mut self, failing: &Failing, mut earlier: Vec<Case>) -> Diagnosis {
        let (case, fault) = failing;
        let difference = if let [twin] = &earlier[..] { difference(case, twin) } else { None };
        let fails = |this: &mut Self, candidate: &Case| {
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
        };
        let (case, fault) = self.minimize(failing, fails, |_, _| false);
        let (cause, mut file) = (Cause { stateful: true, ..Cause::bare(&case, &fault) }, CaseFile::new(case));
        file.before = earlier;
        (cause, file, fault)
    }
}

/// The diagnosis of a failure that never came back.
pub(super) fn once(failing: Failing) -> Diagnosis {
    coming_and_going(failing, "it failed once, and not again on a fresh instance", FAILED_ONCE)
}

fn coming_and_going((case, mut fault): Failing, how_often: &str, repeat: usize) -> Diagnosis {
    let cause = Cause { symptom: Symptom::of(&fault).by_chance(), ..Cause::bare(&case, &fault) };
    (fault.class, fault.tie) = (cause.symptom.class, None);
    fault.message = format!("{how_often}\n{}", fault.message).trim().to_owned();
    let mut file = CaseFile::new(case);
    file.repeat = repeat;
    (cause, file, fault)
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
