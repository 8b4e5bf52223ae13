//! Cases that an implementation took in the old run, and takes no longer.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::{Pair, Side};
use crate::Checked;
use crate::generate::Generator;
use crate::report::escape::plain;

/// The most cases of the old run that are drawn again.
const REDRAWN: u64 = 50_000;

#[derive(Serialize)]
pub(super) struct Lost {
    #[serde(rename = "impl")]
    pub implementation: String,
    /// What it lacks now.
    pub reason: String,
    pub cases: u64,
    /// For a replay, the case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<PathBuf>,
}

impl Lost {
    pub fn new(pair: Pair, reason: &str, cases: u64) -> Self {
        Self { implementation: pair.new.checked.name.clone(), reason: reason.to_owned(), cases, file: None }
    }

    /// All cases of an implementation that the new run lacks.
    pub fn whole(old: &Checked) -> Self {
        let reason = "the new run lacks this implementation".to_owned();
        Self { implementation: old.name.clone(), reason, cases: old.checked, file: None }
    }
}

impl fmt::Display for Lost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let which = self.file.as_ref().map_or_else(|| format!("{}×", self.cases), |file| file.display().to_string());
        f.write_str(&plain(&format!("{}: {} [{which}]", self.implementation, self.reason)))
    }
}

/// For an old run that generated its cases.
pub(super) fn lost(pair: Pair, notes: &mut Vec<String>) -> Vec<Lost> {
    if pair.old.checked.support == pair.new.checked.support {
        return refused(pair).into_iter().collect();
    }
    let drawn = pair.old.run.cases.min(REDRAWN);
    let lost = withdrawn(pair, drawn);
    // To declare what it used to refuse case by case is no loss.
    let refusals = |side: Side| side.checked.unsupported as f64 / side.run.cases.max(1) as f64;
    let share = lost.iter().map(|lost| lost.cases).sum::<u64>() as f64 / drawn.max(1) as f64;
    if share > 0.0 && !pair.new.is_replay() && 1.25 * (refusals(pair.old) - refusals(pair.new)) >= share {
        notes.extend(lost.iter().map(|lost| format!("declared now, and most likely refused before: {lost}")));
        return Vec::new();
    }
    lost
}

/// The first cases of the old run that lie outside what is declared now, by reason.
fn withdrawn(pair: Pair, drawn: u64) -> Vec<Lost> {
    let (run, (index, count)) = (pair.old.run, pair.old.run.shard.unwrap_or((0, 1)));
    let Ok(generator) = Generator::new(&pair.old.checked.support, &run.options) else { return Vec::new() };
    let mut reasons: BTreeMap<String, u64> = BTreeMap::new();
    for step in 0..drawn {
        let cases = generator.cases(run.seed, step.wrapping_mul(count).wrapping_add(index));
        if let Some(reason) = cases.iter().find_map(|case| pair.new.checked.support.check(case).err()) {
            *reasons.entry(reason).or_default() += 1;
        }
    }
    reasons.iter().map(|(reason, &cases)| Lost::new(pair, reason, cases)).collect()
}

/// Cases inside what both declare, which it now answers with "unsupported".
fn refused(pair: Pair) -> Option<Lost> {
    let Pair { old, new } = pair;
    let (before, now) = (old.checked.unsupported, new.checked.unsupported);
    let had_them_all = pair.share_cases() && old.run.shard == new.run.shard && new.run.cases <= old.run.cases;
    let cases = match had_them_all {
        true if now > before => now - before,
        _ if pair.grew(before, now) => {
            now.saturating_sub((before as f64 * new.run.cases as f64 / old.run.cases.max(1) as f64) as u64)
        }
        _ => return None,
    };
    let growth = |(why, count): &(&String, &u64)| count.saturating_sub(*old.checked.reasons.get(*why).unwrap_or(&0));
    Some(Lost::new(pair, new.checked.reasons.iter().max_by_key(growth).map_or("", |(why, _)| why), cases))
}
