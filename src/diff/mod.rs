//! Two runs side by side: which findings are new, fixed and unchanged, and which cases are no longer taken.

mod files;
mod support;

use std::fmt;

use serde::Serialize;

use self::files::Files;
use self::support::Lost;
use crate::report::escape::plain;
use crate::triage::Likeness;
use crate::{Checked, Class, Error, Finding, Report};

/// Its JSON form is what `opdiff diff --format json` prints.
#[derive(Default, Serialize)]
pub(crate) struct Diff<'a> {
    new: Vec<&'a Finding>,
    fixed: Vec<&'a Finding>,
    unchanged: Vec<Unchanged<'a>>,
    lost: Vec<Lost>,
    /// What makes the two runs hard to compare.
    pub notes: Vec<String>,
    /// Why either run checked less than it should have.
    pub problems: Vec<String>,
}

#[derive(Serialize)]
struct Unchanged<'a> {
    old: &'a Finding,
    new: &'a Finding,
}

/// One implementation in one run.
#[derive(Clone, Copy)]
struct Side<'a> {
    run: &'a Report,
    checked: &'a Checked,
}

impl<'a> Side<'a> {
    fn findings(self) -> Vec<&'a Finding> {
        self.run.findings.iter().filter(|finding| finding.implementation == self.checked.name).collect()
    }

    fn is_replay(self) -> bool {
        !self.run.replayed.is_empty()
    }
}

/// One implementation in both runs.
#[derive(Clone, Copy)]
struct Pair<'a> {
    old: Side<'a>,
    new: Side<'a>,
}

impl Pair<'_> {
    /// Whether both drew their cases in the same way, so that rates compare.
    fn drew_alike(self) -> bool {
        let Self { old, new } = self;
        !old.is_replay()
            && !new.is_replay()
            && (&old.run.options, &old.checked.support) == (&new.run.options, &new.checked.support)
    }

    /// Whether one number is one case in both.
    fn share_cases(self) -> bool {
        self.drew_alike() && self.old.run.seed == self.new.run.seed
    }

    /// Whether both ran the very same cases, and more of them fail now. Then some that passed are among them.
    fn more_fail(self) -> bool {
        let Self { old, new } = self;
        let steady = |side: Side| {
            let is_steady =
                |each: &&Finding| each.case.repeat <= 1 && each.case.before.is_empty() && each.class != Class::Timeout;
            failures(side.findings().into_iter().filter(is_steady))
        };
        // A device may round a few cases differently from run to run.
        let margin = 2 + steady(old) / 50;
        self.share_cases()
            && (old.run.shard, old.run.cases) == (new.run.shard, new.run.cases)
            && steady(new).saturating_sub(steady(old)) > margin
    }

    /// Whether something is commoner in the new run by more than chance explains. Cases come in
    /// batches that resemble each other, hence the wide margin.
    fn grew(self, before: u64, now: u64) -> bool {
        let scale = self.new.run.cases as f64 / self.old.run.cases.max(1) as f64;
        self.drew_alike() && now as f64 > 2.0 * scale * (before as f64 + 10.0) + 20.0
    }
}

fn failures<'a>(findings: impl Iterator<Item = &'a Finding>) -> u64 {
    findings.fold(0, |sum, finding| finding.count.saturating_add(sum))
}

impl<'a> Diff<'a> {
    pub fn between(old: &'a Report, new: &'a Report) -> Result<Self, Error> {
        let mut diff = Self::default();
        // Two runs of one implementation each are compared whatever those are called.
        let alone = old.impls.len() == 1 && new.impls.len() == 1;
        let are_paired = |a: &Checked, b: &Checked| alone || a.name.eq_ignore_ascii_case(&b.name);
        if !old.impls.iter().any(|a| new.impls.iter().any(|b| are_paired(a, b))) {
            return Err(Error::Usage("the two runs have no implementation in common".into()));
        }
        for checked in &new.impls {
            let side = Side { run: new, checked };
            match old.impls.iter().find(|earlier| are_paired(earlier, checked)) {
                Some(checked) => diff.compare(Pair { old: Side { run: old, checked }, new: side }),
                None => diff.new.extend(side.findings()),
            }
        }
        let gone = old.impls.iter().filter(|a| !new.impls.iter().any(|b| are_paired(a, b)));
        diff.lost.extend(gone.map(Lost::whole));
        diff.notes.extend(caveat(old, new));
        for (age, run) in [("old", old), ("new", new)] {
            diff.problems.extend(run.problems.iter().map(|problem| format!("in the {age} run, {problem}")));
        }
        Ok(diff)
    }

    fn compare(&mut self, pair: Pair<'a>) {
        let (old, new, files) = (pair.old.findings(), pair.new.findings(), Files::of(pair));
        let likeness = |old: &Finding, new: &Finding| {
            let kind = |finding: &Finding| (finding.op.clone(), finding.class);
            let same_failure =
                (pair.share_cases() && old.first_case == new.first_case) || files.failed_in_both(old, new);
            if same_failure && kind(old) == kind(new) { Some(Likeness::Equal) } else { old.likeness(new) }
        };
        let table: Vec<Vec<Option<Likeness>>> =
            new.iter().map(|new| old.iter().map(|old| likeness(old, new)).collect()).collect();
        let mut remains = vec![false; old.len()];
        for (&finding, row) in new.iter().zip(&table) {
            let kin: Vec<usize> = (0..old.len()).filter(|&at| row[at].is_some()).collect();
            kin.iter().for_each(|&at| remains[at] |= row[at] > Some(Likeness::Related));
            // A new fault may hide under wide conditions, but then more cases fail than did.
            let before = failures(kin.iter().map(|&at| old[at]));
            let alike = new.iter().zip(&table).filter(|(_, row)| kin.iter().any(|&at| row[at].is_some()));
            let now = failures(alike.map(|(&finding, _)| finding));
            let spread = pair.grew(before, finding.count) || (pair.more_fail() && now > before);
            let closest = kin.iter().rev().copied().max_by_key(|&at| row[at]);
            match closest.filter(|&at| !spread || row[at] == Some(Likeness::Equal)) {
                Some(at) if !files.passed_before(finding) => {
                    remains[at] = true;
                    self.unchanged.push(Unchanged { old: old[at], new: finding });
                }
                _ => self.new.push(finding),
            }
        }
        for (at, &finding) in old.iter().enumerate() {
            // One run may split a fault that the other keeps whole.
            let has_own_match = |row: &Vec<Option<Likeness>>| row.contains(&Some(Likeness::Equal));
            let is_part = new
                .iter()
                .zip(&table)
                .any(|(whole, row)| row[at].is_some() && (!has_own_match(row) || whole.covers(finding)));
            if !remains[at] && !is_part {
                self.fixed.push(finding);
            }
        }
        self.lost.extend(if pair.old.is_replay() { files.lost(pair) } else { support::lost(pair, &mut self.notes) });
    }

    /// Whether the new run has a new finding that is not accepted, or has lost cases.
    pub fn is_worse(&self) -> bool {
        self.new.iter().any(|finding| finding.known.is_none()) || !self.lost.is_empty()
    }
}

/// Why a finding of one run may lie out of the other's reach.
fn caveat(old: &Report, new: &Report) -> Option<String> {
    let differences = [
        ("kind", old.replayed.is_empty() != new.replayed.is_empty()),
        ("seed", old.seed != new.seed),
        ("options", old.options != new.options),
        ("shard", old.shard != new.shard),
        ("number of cases", old.cases != new.cases),
    ];
    let differing: Vec<&str> = differences.iter().filter(|(_, differs)| *differs).map(|(what, _)| *what).collect();
    (!differing.is_empty()).then(|| {
        format!("the runs differ in {}, so one may reach a fault that the other only missed", differing.join(", "))
    })
}

impl fmt::Display for Diff<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for finding in &self.new {
            match &finding.known {
                None => writeln!(f, "new: {finding}")?,
                Some(reason) => writeln!(f, "new, and accepted: {} [{}]", finding.headline(), plain(reason))?,
            }
        }
        self.lost.iter().try_for_each(|lost| writeln!(f, "no longer supported: {lost}"))?;
        self.fixed.iter().try_for_each(|finding| writeln!(f, "fixed: {}", finding.headline()))?;
        for Unchanged { old, new } in &self.unchanged {
            writeln!(f, "unchanged: {} [failing cases: {}, then {}]", new.headline(), old.count, new.count)?;
            if old.signature != new.signature {
                writeln!(f, "  was: {}", plain(&old.signature))?;
            }
        }
        write!(f, "{} new, {} fixed, {} unchanged", self.new.len(), self.fixed.len(), self.unchanged.len())?;
        match self.lost.iter().fold(0, |sum, lost| lost.cases.saturating_add(sum)) {
            0 => Ok(()),
            1 => write!(f, "; 1 case is no longer supported"),
            lost => write!(f, "; {lost} cases are no longer supported"),
        }
    }
}
