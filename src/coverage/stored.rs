//! Coverage as it is stored. The levels are named, so that it still opens after features are added.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Coverage, LEVELS, Levels, Reached, level_name};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Stored {
    #[serde(rename = "slots")]
    levels: Vec<String>,
    ops: BTreeMap<String, StoredOp>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredOp {
    cases: u64,
    /// For each level that was reached, a bit for each that was reached with it.
    together: BTreeMap<usize, Vec<u64>>,
}

impl From<Coverage> for Stored {
    fn from(coverage: Coverage) -> Self {
        let stored = |(op, reached): (String, Reached)| {
            let together = reached.together.iter().filter(|(level, _)| reached.has(*level, *level));
            let together = together.map(|(level, levels)| (*level, levels.to_vec())).collect();
            (op, StoredOp { cases: reached.cases, together })
        };
        Self {
            levels: (0..LEVELS.len()).map(level_name).collect(),
            ops: coverage.ops.into_iter().map(stored).collect(),
        }
    }
}

impl From<Stored> for Coverage {
    fn from(stored: Stored) -> Self {
        let names: BTreeMap<String, usize> = (0..LEVELS.len()).map(|level| (level_name(level), level)).collect();
        let now: Vec<(usize, usize)> =
            stored.levels.iter().enumerate().filter_map(|(then, name)| Some((then, *names.get(name)?))).collect();
        let reached = |(op, stored): (String, StoredOp)| {
            let mut reached = Reached { cases: stored.cases, ..Reached::default() };
            for (words, level) in now.iter().filter_map(|(then, level)| Some((stored.together.get(then)?, *level))) {
                let is_set = |then: usize| words.get(then / 64).is_some_and(|word| word >> (then % 64) & 1 == 1);
                let mut levels = Levels::default();
                now.iter()
                    .filter(|(then, _)| is_set(*then))
                    .for_each(|(_, other)| levels[other / 64] |= 1 << (other % 64));
                reached.add(level, &levels);
            }
            (op, reached)
        };
        Self { ops: stored.ops.into_iter().map(reached).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Feature;

    #[test]
    fn levels_are_read_by_name() {
        let stored = r#"{"slots": ["retired=1", "reverse=1", "exclusive=0"],
            "ops": {"cumsum": {"cases": 3, "together": {"0": [7], "1": [7], "2": [7]}}}}"#;
        let coverage: Coverage = serde_json::from_str(stored).unwrap();
        assert!(coverage.reached("cumsum", Feature::Reverse, 1) && !coverage.reached("cumsum", Feature::Reverse, 0));
        assert_eq!((coverage.cases("cumsum"), coverage.pairs()), (3, 1));
    }
}
