//! Two runs side by side: which findings are new, changed, fixed and unchanged, and which cases are no longer taken.

mod cases;
mod show;
mod support;

use serde::Serialize;

use self::cases::{Cases, Failure};
use self::support::Lost;
use crate::implementation::Instance;
use crate::report::escape::counted;
use crate::{Checked, Error, Finding, Report};

/// Its JSON form is what `opdiff diff --format json` prints.
#[derive(Default, Serialize)]
pub(crate) struct Diff<'a> {
    new: Vec<&'a Finding>,
    changed: Vec<Match<'a>>,
    fixed: Vec<&'a Finding>,
    /// Old findings whose cases the new run never had.
    not_reached: Vec<&'a Finding>,
    unchanged: Vec<Match<'a>>,
    lost: Vec<Lost>,
    /// What makes the two runs hard to compare.
    pub notes: Vec<String>,
    /// Why either run checked less than it should have.
    pub problems: Vec<String>,
}

/// One fault in both runs.
#[derive(Serialize)]
struct Match<'a> {
    old: &'a Finding,
    new: &'a Finding,
    /// What has changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    how: Option<String>,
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

    /// Whether it ran the witness of an earlier finding, and that passed.
    fn has_seen_fixed(self, finding: &Finding) -> bool {
        self.run.fixed.iter().any(|entry| entry.eq_ignore_ascii_case(&label(self.checked, finding)))
    }
}

fn label(checked: &Checked, finding: &Finding) -> String {
    format!("{}: {}", checked.name, finding.signature)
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
        let Self { old, new } = self;
        self.drew_alike() && (old.run.seed, old.checked.drawn) == (new.run.seed, new.checked.drawn)
    }

    /// Whether something is commoner in the new run by more than chance explains. Cases come in
    /// batches that resemble each other, hence the wide margin.
    fn grew(self, before: u64, now: u64) -> bool {
        let scale = self.new.run.cases as f64 / self.old.run.cases.max(1) as f64;
        self.drew_alike() && now as f64 > 2.0 * scale * (before as f64 + 10.0) + 20.0
    }
}

/// Two runs of one implementation each are compared whatever those are called.
fn are_paired(old: &Report, new: &Report, a: &Checked, b: &Checked) -> bool {
    (old.impls.len() == 1 && new.impls.len() == 1) || a.name.eq_ignore_ascii_case(&b.name)
}

/// Runs the witnesses of the old run on the new build, and adds what comes of them to the new run.
pub(crate) fn replay_witnesses(old: &Report, new: &mut Report, build: &mut Instance) -> Result<(), Error> {
    let name = &build.info.name;
    let checked = new.impls.iter().find(|each| new.impls.len() == 1 || each.name == *name).cloned();
    let checked = checked.ok_or_else(|| Error::Usage(format!("the new run did not check {name}")))?;
    let earlier = old.impls.iter().find(|each| are_paired(old, new, each, &checked));
    for finding in earlier.into_iter().flat_map(|checked| Side { run: old, checked }.findings()) {
        let is_there = Side { run: new, checked: &checked }.findings().iter().any(|now| finding.is_same_fault(now));
        match finding.replayed_on(build) {
            Some(None) => new.fixed.push(label(&checked, finding)),
            Some(Some(mut again)) if !is_there || finding.has_changed_in(&again) => {
                (again.implementation, again.count, again.failures) = (checked.name.clone(), 1, Vec::new());
                new.findings.push(again);
            }
            _ => {}
        }
    }
    new.rank();
    Ok(())
}

/// What the cases of one new finding did in the old run.
#[derive(Default)]
struct Past {
    passed: u64,
    /// The old findings of those that were just as wrong, and of those that were wrong otherwise.
    as_wrong: Vec<usize>,
    otherwise: Vec<usize>,
}

impl Past {
    fn of(cases: &Cases, old: &[&Finding], new: &Finding, position: usize) -> Self {
        let mut past = Self::default();
        for &(before, now) in &cases.both {
            let Some((_, now)): Option<Failure> = now.filter(|now| now.0 == position) else { continue };
            match before {
                // What fails by chance may have passed by chance.
                None => past.passed += u64::from(new.is_steady() && !now.is_some_and(|now| now.is_marginal())),
                Some((at, before)) => {
                    // Without a wrong element, only the kind of failure tells.
                    let is_as_wrong = match before.zip(now).filter(|(before, _)| before.has_element()) {
                        Some((before, now)) => before.is_as_wrong_as(now),
                        None => old[at].has_symptom_of(new),
                    };
                    if is_as_wrong { past.as_wrong.push(at) } else { past.otherwise.push(at) }
                }
            }
        }
        past
    }
}

impl<'a> Diff<'a> {
    pub fn between(old: &'a Report, new: &'a Report) -> Result<Self, Error> {
        let mut diff = Self::default();
        if !old.impls.iter().any(|a| new.impls.iter().any(|b| are_paired(old, new, a, b))) {
            return Err(Error::Usage("the two runs have no implementation in common".into()));
        }
        for checked in &new.impls {
            let side = Side { run: new, checked };
            match old.impls.iter().find(|earlier| are_paired(old, new, earlier, checked)) {
                Some(checked) => diff.compare(Pair { old: Side { run: old, checked }, new: side }),
                None => diff.new.extend(side.findings()),
            }
        }
        let gone = old.impls.iter().filter(|a| !new.impls.iter().any(|b| are_paired(old, new, a, b)));
        diff.lost.extend(gone.map(Lost::whole));
        diff.notes.extend(caveat(old, new));
        for (age, run) in [("old", old), ("new", new)] {
            diff.problems.extend(run.problems.iter().map(|problem| format!("in the {age} run, {problem}")));
        }
        [&mut diff.new, &mut diff.fixed, &mut diff.not_reached]
            .into_iter()
            .for_each(|all| all.sort_by_key(|each| each.severity));
        [&mut diff.changed, &mut diff.unchanged].into_iter().for_each(|all| all.sort_by_key(|each| each.new.severity));
        Ok(diff)
    }

    fn compare(&mut self, pair: Pair<'a>) {
        let (old, new, cases) = (pair.old.findings(), pair.new.findings(), Cases::of(pair));
        let mut remains = vec![false; old.len()];
        for (position, &finding) in new.iter().enumerate() {
            let past = Past::of(&cases, &old, finding, position);
            let is_kin = |&at: &usize| {
                !pair.new.has_seen_fixed(old[at]) && (old[at].is_same_fault(finding) || past.as_wrong.contains(&at))
            };
            let kin: Vec<usize> = (0..old.len()).filter(is_kin).collect();
            kin.iter().for_each(|&at| remains[at] = true);
            let closest = kin.iter().map(|&at| old[at]).min_by_key(|old| old.signature != finding.signature);
            let before = kin.iter().fold(0, |sum, &at| old[at].count.saturating_add(sum));
            // Without shared cases, a new fault under the conditions of an old one shows only in the count.
            let has_spread = past.passed > 0 || (cases.both.is_empty() && pair.grew(before, finding.count));
            // A case may hold two faults, so that fixing one changes its answer. Then most others stay as they were.
            let varies = finding.observed.as_ref().is_some_and(|observed| observed.varies);
            let otherwise = past.otherwise.iter().filter(|at| kin.contains(at)).count();
            let has_other_answers = kin.iter().any(|&at| old[at].has_changed_in(finding))
                || (otherwise > past.as_wrong.len() && !varies)
                || (finding.changed && !kin.iter().any(|&at| old[at].changed));
            let matched = |old, how| Match { old, new: finding, how };
            match closest {
                Some(old) if has_spread && finding.known.is_some() => {
                    let how = match past.passed {
                        0 => "it is far more common".to_owned(),
                        passed => format!("it shows in {} that did not fail before", counted(passed, "case")),
                    };
                    self.changed.push(matched(old, Some(how)));
                }
                Some(_) if has_spread => self.new.push(finding),
                Some(old) if has_other_answers => {
                    self.changed.push(matched(old, Some("the same cases get other wrong answers".into())));
                }
                Some(old) => self.unchanged.push(matched(old, None)),
                None => self.new.push(finding),
            }
        }
        for (at, &finding) in old.iter().enumerate().filter(|&(at, _)| !remains[at]) {
            let was_rerun = cases.both.iter().any(|(before, _)| before.is_some_and(|before| before.0 == at))
                || (pair.share_cases() && finding.count > 0 && pair.new.has_run(finding.first_case));
            let is_fixed = pair.new.has_seen_fixed(finding) || was_rerun;
            if is_fixed { self.fixed.push(finding) } else { self.not_reached.push(finding) }
        }
        self.lost.extend(if pair.old.is_replay() { cases.lost } else { support::lost(pair, &mut self.notes) });
    }

    /// Whether the new run has a new finding that is not accepted, or a changed one, or has lost cases.
    pub fn is_worse(&self) -> bool {
        self.new.iter().any(|finding| finding.known.is_none()) || !self.changed.is_empty() || !self.lost.is_empty()
    }
}

/// Why a finding of one run may lie out of the other's reach.
fn caveat(old: &Report, new: &Report) -> Option<String> {
    let drawn = |report: &Report| report.impls.first().map(|first| first.drawn);
    let differences = [
        ("kind", old.replayed.is_empty() != new.replayed.is_empty()),
        ("seed", old.seed != new.seed),
        ("options", old.options != new.options),
        ("shard", old.shard != new.shard),
        ("number of cases", old.cases != new.cases),
        ("the cases that were drawn", (old.seed, &old.options) == (new.seed, &new.options) && drawn(old) != drawn(new)),
    ];
    let differing: Vec<&str> = differences.iter().filter(|(_, differs)| *differs).map(|(what, _)| *what).collect();
    (!differing.is_empty()).then(|| {
        format!("the runs differ in {}, so one may reach a fault that the other only missed", differing.join(", "))
    })
}
