//! Where a run checked too little for a pass to mean anything.

use serde::{Deserialize, Serialize};

use super::{Checked, Report};
use crate::Verdict;

/// Nearly all cases are declined if there are more than so many for each that was checked.
const DECLINED_FOR_EACH_CHECKED: u64 = 19;

/// What came of some kind of case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Reach {
    checked: u64,
    /// Those that lay inside what the implementation declares, and that it did not take.
    declined: u64,
    /// Of the checked ones, those that were mostly judged, and those that were mostly not.
    judged: u64,
    unjudged: u64,
    elements: u64,
    not_judged: u64,
}

impl Reach {
    #[cfg(feature = "cli")]
    pub fn has_judged(self) -> bool {
        self.judged > 0
    }

    #[cfg(feature = "cli")]
    pub fn has_only_declined(self) -> bool {
        self.checked == 0 && self.declined > 0
    }

    pub fn of(verdict: &Verdict) -> Self {
        match verdict {
            Verdict::Pass(tally) => {
                let is_unjudged = 2 * tally.not_judged > tally.elements;
                let (judged, unjudged) = (u64::from(tally.elements > 0 && !is_unjudged), u64::from(is_unjudged));
                Self {
                    checked: 1,
                    declined: 0,
                    judged,
                    unjudged,
                    elements: tally.elements,
                    not_judged: tally.not_judged,
                }
            }
            Verdict::Fail(_) => Self { checked: 1, judged: 1, ..Self::default() },
            _ => Self { declined: 1, ..Self::default() },
        }
    }

    pub fn add(&mut self, other: Self) {
        self.checked += other.checked;
        self.declined += other.declined;
        self.judged += other.judged;
        self.unjudged += other.unjudged;
        self.elements += other.elements;
        self.not_judged += other.not_judged;
    }

    /// Why these cases say too little, if at least `enough` of them do.
    fn gap(self, what: &str, enough: u64, why_declined: &str) -> Option<String> {
        if self.declined >= enough && self.declined > DECLINED_FOR_EACH_CHECKED.saturating_mul(self.checked) {
            return Some(format!(
                "declined {} of {} {what}{why_declined}",
                self.declined,
                self.declined + self.checked
            ));
        }
        let percent = 100.0 * self.not_judged as f64 / self.elements.max(1) as f64;
        (self.unjudged >= enough.div_ceil(4) && self.unjudged > self.judged && percent > 90.0).then(|| {
            format!(
                "was hardly judged in its {what}: {percent:.1}% of the elements were not judged, since the \
                 arithmetic that it declares allows nearly any value"
            )
        })
    }
}

impl Checked {
    /// The widest gap comes alone, since it explains the others.
    fn gaps(&self) -> Vec<String> {
        let reason = self.commonest_reasons().first().map(|(why, _)| format!("; it does not support: {why}"));
        let reason = reason.unwrap_or_default();
        if self.checked == 0 {
            return vec![format!("checked no case{reason}")];
        }
        let mut all = Reach::default();
        self.by_op.values().for_each(|&reach| all.add(reach));
        let wide =
            all.gap("cases", 1, &reason).or_else(|| self.with_gradients.gap("cases with gradients", 10, &reason));
        let by_op =
            || self.by_op.iter().filter_map(|(op, reach)| reach.gap(&format!("cases of {op}"), 20, "")).collect();
        wide.map_or_else(by_op, |gap| vec![gap])
    }
}

impl Report {
    /// Notes as a problem each implementation that checked nothing, or too little of something.
    pub(crate) fn note_gaps(&mut self) {
        for each in &self.impls {
            self.problems.extend(each.gaps().iter().map(|gap| format!("{} {gap}", each.name)));
        }
    }
}
