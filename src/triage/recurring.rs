//! Filing a failure that does not simply come back on the instance that has just run other cases.

use super::cause::{Cause, Symptom, profile};
use super::examine::{Diagnosis, Examiner};
use super::joining::are_siblings;
use super::unsteady::Recurrence;
use super::{Sighting, Triage};
use crate::{Case, Class, Fault};

impl Triage {
    /// A cause of state or chance that covers a failure, if the case does not always fail.
    ///
    /// An instance with another past tells that without a restart.
    pub(super) fn known_unsteady(&self, examiner: &mut Examiner, case: &Case) -> Option<(usize, usize)> {
        let is_unsteady = |cause: &Cause| {
            cause.stateful || [Class::Flaky, Class::Crash].map(Symptom::of_class).contains(&cause.symptom)
        };
        let (place, _) =
            self.causes().find(|(_, old)| is_unsteady(&old.signature) && old.signature.covers(&profile(case)))?;
        (0..3).any(|_| examiner.check(case).fault().is_none()).then_some(place)
    }

    /// Files a failure by how it comes back on fresh instances. `case` is the sighting's, perhaps narrowed.
    pub(super) fn file_by_recurrence(
        &mut self,
        examiner: &mut Examiner,
        sighting: &Sighting,
        mut case: Case,
        mut fault: Fault,
    ) -> usize {
        let mut recurrence = examiner.recurrence(&case, &fault, sighting.history);
        if !matches!(recurrence, Recurrence::Always) && case != *sighting.case {
            (case, fault) = (sighting.case.clone(), sighting.fault.clone());
            recurrence = examiner.recurrence(&case, &fault, sighting.history);
        }
        let (diagnosis, before, repeat) = match recurrence {
            Recurrence::Always => {
                let filed = self.file_steady(examiner, sighting.number, &case, &fault, true);
                return filed.expect("a case that was shrunk on fresh instances is not checked again");
            }
            Recurrence::Sometimes(rate) => {
                let (diagnosis, repeat) = examiner.diagnose_flaky(&case, &fault, rate);
                (diagnosis, Vec::new(), repeat)
            }
            Recurrence::After(earlier) => {
                let (diagnosis, before) = examiner.diagnose_stateful(&case, &fault, earlier);
                (diagnosis, before, 1)
            }
            Recurrence::Never => {
                fault.message =
                    format!("it failed once, and not again on a fresh instance\n{}", fault.message).trim().to_owned();
                (Diagnosis::unsteady(case, fault), Vec::new(), 1000)
            }
        };
        // What comes and goes gives no conditions to tell faults apart by, so related ops share a finding.
        let related = |cause: &Cause| {
            let kind = |cause: &Cause| (cause.stateful, (!cause.stateful).then(|| cause.symptom.clone()));
            kind(cause) == kind(&diagnosis.cause)
                && (cause.op == diagnosis.cause.op || are_siblings(cause.op, diagnosis.cause.op))
        };
        let same = self.causes().find(|(_, evidence)| related(&evidence.signature)).map(|((finding, _), _)| finding);
        let finding = self.record(examiner, sighting.number, diagnosis, same);
        if same.is_none() {
            (self.findings[finding].case.before, self.findings[finding].case.repeat) = (before, repeat);
        }
        finding
    }
}
