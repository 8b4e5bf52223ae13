//! The cases that both runs had, one by one.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;

use super::support::Lost;
use super::{Pair, Side};
use crate::findings::FailedCase;
use crate::{Finding, Outcome, Replayed};

/// A failing case: the position of its finding among those of its side, and how wrong it was if that is stored.
pub(super) type Failure = (usize, Option<FailedCase>);

/// Each case that both runs had and that failed in either: how it failed in the old one, and how in the new.
#[derive(Default)]
pub(super) struct Cases {
    pub both: Vec<(Option<Failure>, Option<Failure>)>,
    /// For two replays, the files that the new one does not take.
    pub lost: Vec<Lost>,
}

impl Side<'_> {
    /// Whether it ran the case of this number.
    pub fn has_run(self, number: u64) -> bool {
        let (index, count) = self.run.shard.unwrap_or((0, 1));
        number.checked_rem(count) == Some(index) && number / count < self.run.cases
    }

    fn failures(self) -> BTreeMap<u64, Failure> {
        let listed = |(at, finding): (usize, &Finding)| {
            finding.failures.iter().map(|&failed| (failed.0, (at, Some(failed)))).collect::<Vec<_>>()
        };
        self.findings().into_iter().enumerate().flat_map(listed).collect()
    }
}

/// The replayed files with their numbers, by their paths less the first `skipped` parts.
fn by_name<'a>(side: Side<'a>, skipped: usize) -> BTreeMap<Vec<&'a OsStr>, (u64, &'a Replayed)> {
    let own = side.run.replayed.iter().filter(|each| each.implementation == side.checked.name);
    (0..).zip(own).map(|(number, each)| (each.file.iter().skip(skipped).collect(), (number, each))).collect()
}

/// How many folders all paths start with.
fn shared_depth(side: Side) -> usize {
    let folder = side.run.replayed.first().and_then(|first| first.file.parent()).unwrap_or(Path::new(""));
    let shared = folder.ancestors().find(|above| side.run.replayed.iter().all(|each| each.file.starts_with(above)));
    shared.map_or(0, |shared| shared.iter().count())
}

impl Cases {
    pub fn of(pair: Pair) -> Self {
        match (pair.old.is_replay(), pair.share_cases()) {
            (true, _) => Self::of_files(pair),
            (_, true) => Self::of_numbers(pair),
            _ => Self::default(),
        }
    }

    fn of_numbers(Pair { old, new }: Pair) -> Self {
        let listed_through = [old, new].iter().flat_map(|side| side.findings()).map(Finding::listed_through).min();
        let (before, now) = (old.failures(), new.failures());
        let numbers = before.keys().chain(now.keys().filter(|number| !before.contains_key(number)));
        let shared =
            numbers.filter(|&&number| Some(number) <= listed_through && old.has_run(number) && new.has_run(number));
        Self {
            both: shared.map(|number| (before.get(number).copied(), now.get(number).copied())).collect(),
            lost: Vec::new(),
        }
    }

    /// The corpus may have lain in two places, such as two checkouts. The pairing that pairs the most is taken.
    fn of_files(pair: Pair) -> Self {
        let cuts = |side| (0..=shared_depth(side)).map(move |skipped| by_name(side, skipped));
        let pairings = cuts(pair.old).flat_map(|old| {
            cuts(pair.new).map(move |new| {
                old.iter().filter_map(|(name, &earlier)| Some((earlier, *new.get(name)?))).collect::<Vec<_>>()
            })
        });
        let [failure_before, failure_now] = [pair.old, pair.new].map(|side| {
            let (findings, listed) = (side.findings(), side.failures());
            move |(number, file): (u64, &Replayed)| {
                let by_signature = || findings.iter().position(|each| Some(&each.signature) == file.signature.as_ref());
                listed.get(&number).copied().or_else(|| Some((by_signature()?, None)))
            }
        });
        let mut cases = Self::default();
        for (before, now) in pairings.max_by_key(Vec::len).unwrap_or_default() {
            match [before, now].map(|(_, file)| file.outcome == Outcome::Unsupported) {
                [false, false] => cases.both.push((failure_before(before), failure_now(now))),
                [false, true] => {
                    cases.lost.push(Lost { file: Some(now.1.file.clone()), ..Lost::new(pair, &now.1.detail, 1) })
                }
                _ => {}
            }
        }
        cases
    }
}
