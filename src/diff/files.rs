//! Two replays, compared file by file.

use std::collections::BTreeMap;
use std::path::Path;

use super::support::Lost;
use super::{Pair, Side};
use crate::{Finding, Outcome, Replayed};

/// What came of each file that both replays had: the old outcome, then the new.
pub(super) struct Files<'a>(Vec<(&'a Replayed, &'a Replayed)>);

/// The replayed files, by their paths less the first `skipped` parts.
fn by_name<'a>(side: Side<'a>, skipped: usize) -> BTreeMap<Vec<&'a std::ffi::OsStr>, &'a Replayed> {
    let own = side.run.replayed.iter().filter(|each| each.implementation == side.checked.name);
    own.map(|each| (each.file.iter().skip(skipped).collect(), each)).collect()
}

/// How many folders all paths start with.
fn shared_depth(side: Side) -> usize {
    let folder = side.run.replayed.first().and_then(|first| first.file.parent()).unwrap_or(Path::new(""));
    let shared = folder.ancestors().find(|above| side.run.replayed.iter().all(|each| each.file.starts_with(above)));
    shared.map_or(0, |shared| shared.iter().count())
}

impl<'a> Files<'a> {
    /// The corpus may have lain in two places, such as two checkouts. The pairing that pairs the most is taken.
    pub fn of(pair: Pair<'a>) -> Self {
        let cuts = |side| (0..=shared_depth(side)).map(move |skipped| by_name(side, skipped));
        let pairings = cuts(pair.old).flat_map(|old| {
            cuts(pair.new).map(move |new| {
                old.iter().filter_map(|(name, &earlier)| Some((earlier, *new.get(name)?))).collect::<Vec<_>>()
            })
        });
        Self(pairings.max_by_key(Vec::len).unwrap_or_default())
    }

    fn showing(&self, new: &Finding) -> impl Iterator<Item = &'a Replayed> {
        self.0.iter().filter(|(_, now)| now.signature.as_ref() == Some(&new.signature)).map(|&(before, _)| before)
    }

    pub fn failed_in_both(&self, old: &Finding, new: &Finding) -> bool {
        self.showing(new).any(|before| before.signature.as_ref() == Some(&old.signature))
    }

    /// Whether a file that shows the finding used to pass. What fails by chance may have passed by chance.
    pub fn passed_before(&self, new: &Finding) -> bool {
        new.case.repeat <= 1
            && self.showing(new).any(|before| matches!(before.outcome, Outcome::Passed | Outcome::Rejected))
    }

    pub fn lost(&self, pair: Pair) -> Vec<Lost> {
        let lost = self
            .0
            .iter()
            .filter(|(before, now)| now.outcome == Outcome::Unsupported && before.outcome != Outcome::Unsupported);
        lost.map(|(_, now)| Lost { file: Some(now.file.clone()), ..Lost::new(pair, &now.detail, 1) }).collect()
    }
}
