//! The steps from a failure that no finding stands for to the finding that it belongs to.

use super::cause::{Symptom, profile};
use super::examiner::{Examiner, Failing};
use super::identity::Sighting;
use super::misreading::Misreading;
use super::queue::Progress;
use super::triage::{Owner, Triage};
use super::unsteady::Recurrence;
use super::{Cause, History};
use crate::{Case, CaseFile, Class, Fault};

pub(super) enum Conclusion {
    Same(Owner),
    /// A minimal case that no finding stands for.
    New(Box<(Cause, CaseFile, Fault)>),
    /// The time ran out.
    CutShort,
}

/// The examination of one failure.
pub(super) struct Inquiry<'a, 'b> {
    pub triage: &'a Triage,
    pub examiner: &'a mut Examiner<'b>,
    /// How far it has come, for a later turn to go on from.
    pub progress: &'a mut Option<Progress>,
}

impl Inquiry<'_, '_> {
    fn owner(&self, (case, fault): &Failing) -> Option<Conclusion> {
        self.triage.owner(&Sighting::of(case, fault)).map(Conclusion::Same)
    }

    fn reach(&mut self, (case, fault): &Failing, is_minimal: bool) {
        *self.progress = Some(Progress { case: CaseFile::new(case.clone()), fault: fault.clone(), is_minimal });
    }

    fn new_unless_cut_short(&self, cause: Cause, case: CaseFile, fault: Fault) -> Conclusion {
        if self.examiner.was_cut_short() { Conclusion::CutShort } else { Conclusion::New((cause, case, fault).into()) }
    }

    pub fn conclude(mut self, original: &Failing, history: History) -> Conclusion {
        let resumed =
            self.progress.as_ref().map(|best| ((best.case.case.clone(), best.fault.clone()), best.is_minimal));
        let (mut failing, is_minimal) = resumed.clone().unwrap_or_else(|| (original.clone(), false));
        if resumed.is_none() {
            failing = self.examiner.first_wrong_node(&failing.0).unwrap_or(failing);
            if self.owner(&failing).is_none() {
                failing = self.examiner.in_first_variant(failing);
                failing = self.examiner.direct_symptom(&failing.0, &failing.1).unwrap_or(failing);
            }
            if let Some(same) = self.owner(&failing) {
                return same;
            }
            if let Some(owner) = self.unsteady_owner(original) {
                return Conclusion::Same(owner);
            }
        }
        // Restarting a worker is dear, so a failure that repeats here is taken for steady until its minimal case says otherwise.
        if (resumed.is_some() || self.examiner.repeats(&failing))
            && let Some(conclusion) = self.steady(failing.clone(), is_minimal, false)
        {
            return conclusion;
        }
        *self.progress = None;
        self.by_recurrence(original, failing, history)
    }

    /// A fault of state or chance that stands for a failure, if its case does not always fail.
    ///
    /// An instance with another past tells that without a restart.
    fn unsteady_owner(&mut self, (case, fault): &Failing) -> Option<Owner> {
        let owner = Sighting::of(case, fault).unsteady().iter().find_map(|unsteady| self.triage.owner(unsteady))?;
        (0..3).any(|_| self.examiner.check(case).fault().is_none()).then_some(owner)
    }

    /// Shrinks a failure, keeping its symptom and the way in which its answer is wrong, until a finding stands for it.
    fn shrink(&mut self, failing: &Failing, fresh: bool) -> Failing {
        let arithmetic = self.examiner.instance.info.arithmetic;
        let is_output = matches!(failing.1.class, Class::Value | Class::Shape) && failing.0.nodes.len() == 1;
        let answer = is_output.then(|| self.examiner.recall(&failing.0).1).flatten();
        let misreadings = answer.map_or(Vec::new(), |answer| Misreading::all_of(&failing.0, &answer, &arithmetic));
        let fails = |examiner: &mut Examiner, case: &Case| {
            if fresh {
                examiner.restart();
                return examiner.check(case).fault();
            }
            let (verdict, answer) = examiner.recall(case);
            let is_misread = |answer| misreadings.iter().any(|misreading| misreading.gives(case, answer, &arithmetic));
            verdict.fault().filter(|_| misreadings.is_empty() || answer.as_ref().is_some_and(is_misread))
        };
        let triage = self.triage;
        let shrunk =
            self.examiner.minimize(failing, fails, |case, fault| triage.owner(&Sighting::of(case, fault)).is_some());
        if fresh || self.owner(&shrunk).is_some() { shrunk } else { self.examiner.in_first_variant(shrunk) }
    }

    /// Shrinks and describes a failure. Unless each candidate gets a `fresh` instance, earlier ones may leave
    /// state behind; `None` says that the minimal case leans on that.
    fn steady(&mut self, mut failing: Failing, mut is_minimal: bool, fresh: bool) -> Option<Conclusion> {
        loop {
            if let Some(same) = self.owner(&failing) {
                return Some(same);
            }
            self.reach(&failing, is_minimal);
            if self.examiner.was_cut_short() {
                return Some(Conclusion::CutShort);
            }
            (failing, is_minimal) = match is_minimal {
                false => (self.shrink(&failing, fresh), !self.examiner.was_cut_short()),
                true => match self.examiner.direct_symptom(&failing.0, &failing.1) {
                    Some(direct) => (direct, false),
                    None => break,
                },
            };
        }
        let (symptom, facts) = (Symptom::of(&failing.1), profile(&failing.0));
        let is_other = |cause: &&Cause| !cause.stateful && cause.symptom == symptom && !cause.covers(&facts);
        let others: Vec<&Cause> = self.triage.causes().filter(is_other).collect();
        let cause = self.examiner.describe(&failing.0, &failing.1, &others);
        if !fresh && !matches!(symptom.class, Class::Crash | Class::Timeout) && !self.examiner.is_out_of_time() {
            self.examiner.restart();
            self.examiner.repeats(&failing).then_some(())?;
        }
        Some(self.new_unless_cut_short(cause, CaseFile::new(failing.0), failing.1))
    }

    /// Concludes by how a failure comes back on fresh instances. `failing` is the original, perhaps narrowed.
    fn by_recurrence(&mut self, original: &Failing, mut failing: Failing, history: History) -> Conclusion {
        let mut recurrence = self.examiner.recurrence(&failing, history);
        if !matches!(recurrence, Recurrence::Always) && failing.0 != original.0 && !self.examiner.was_cut_short() {
            failing = original.clone();
            recurrence = self.examiner.recurrence(&failing, history);
        }
        let (cause, case, fault) = match recurrence {
            _ if self.examiner.was_cut_short() => return Conclusion::CutShort,
            Recurrence::Always => return self.steady(failing, false, true).unwrap_or(Conclusion::CutShort),
            Recurrence::Sometimes(rate) => self.examiner.by_chance(&failing, rate),
            Recurrence::After(earlier) => self.examiner.by_state(&failing, earlier),
            Recurrence::Never => super::unsteady::once(failing),
        };
        self.new_unless_cut_short(cause, case, fault)
    }
}
