//! Which features, and which pairs of them, the cases of a run reached.

mod stored;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use self::stored::Stored;
use crate::generate::Generator;
use crate::generate::drawn::facts;
use crate::{Aspect, Case, Facts, Feature, Op};

const WORDS: usize = 6;

/// A set of levels. A level is one value of one feature.
type Levels = [u64; WORDS];

/// The feature and the value of each level.
static LEVELS: LazyLock<Vec<(Feature, usize)>> = LazyLock::new(|| {
    let values = |&feature: &Feature| (0..feature.values().len()).map(move |value| (feature, value));
    let levels: Vec<_> = Feature::ALL.iter().flat_map(values).collect();
    assert!(levels.len() <= 64 * WORDS, "the features have outgrown a set of levels");
    levels
});

/// The level of each feature's first value.
static FIRST: LazyLock<Vec<usize>> =
    LazyLock::new(|| (0..LEVELS.len()).filter(|&level| LEVELS[level].1 == 0).collect());

fn level_name(level: usize) -> String {
    let (feature, value) = LEVELS[level];
    format!("{feature}={}", feature.values()[value])
}

/// The cases of the dry run that shows what a generator can reach.
const DRY_RUN: u64 = 60_000;

/// What was reached, for each op. Its size does not grow with the number of cases.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub(crate) struct Coverage {
    ops: BTreeMap<String, Reached>,
}

/// Only levels that were seen take room: each result of a job holds these, and many results may wait for a slow case.
#[derive(Clone, Debug)]
struct Reached {
    cases: u64,
    /// For each level, its position in `together`.
    places: Box<[Option<u16>; 64 * WORDS]>,
    /// A level, and those that were seen in one node with it, itself included.
    together: Vec<(usize, Levels)>,
}

impl Default for Reached {
    fn default() -> Self {
        Self { cases: 0, places: Box::new([None; _]), together: Vec::new() }
    }
}

impl PartialEq for Reached {
    fn eq(&self, other: &Self) -> bool {
        self.cases == other.cases && self.pairs().eq(other.pairs())
    }
}

impl Reached {
    fn has(&self, level: usize, other: usize) -> bool {
        self.places[level].is_some_and(|place| self.together[usize::from(place)].1[other / 64] >> (other % 64) & 1 == 1)
    }

    #[inline]
    fn add(&mut self, level: usize, levels: &Levels) {
        let place = *self.places[level].get_or_insert_with(|| {
            self.together.push((level, Levels::default()));
            self.together.len() as u16 - 1
        });
        self.together[usize::from(place)].1.iter_mut().zip(levels).for_each(|(word, more)| *word |= more);
    }

    /// Each pair once, and each level with itself.
    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        let seen = (0..LEVELS.len()).filter(|&level| self.has(level, level));
        seen.flat_map(|level| (level..LEVELS.len()).map(move |other| (level, other)))
            .filter(|&(level, other)| self.has(level, other))
    }
}

/// Visits each node that has facts, with their levels.
fn each_node(case: &Case, facts: &[Facts], mut visit: impl FnMut(usize, &Op, &[usize])) {
    let first = &FIRST[..Feature::ALL.len()];
    for (position, (node, facts)) in case.nodes.iter().zip(facts).enumerate() {
        let (mut levels, mut count) = ([0; Feature::ALL.len()], 0);
        // Which features apply is hard to predict, so there is no branch on it.
        for (&feature, first) in Feature::ALL.iter().zip(first) {
            let value = facts.get(feature);
            levels[count] = first + value.unwrap_or(0);
            count += usize::from(value.is_some());
        }
        visit(position, &node.op, &levels[..count]);
    }
}

impl Coverage {
    pub fn is_empty(&self) -> bool {
        self.ops.is_empty()
    }

    /// Notes what a case reaches. One with invalid shapes or attributes reaches nothing.
    pub fn record(&mut self, case: &Case) {
        self.record_with(case, &facts(case, &case.specs().unwrap_or_default()));
    }

    /// The same, for a caller that has the facts of its nodes.
    pub fn record_with(&mut self, case: &Case, facts: &[Facts]) {
        each_node(case, facts, |position, op, levels| {
            let reached = match self.ops.get_mut(op.name()) {
                Some(reached) => reached,
                None => self.ops.entry(op.name().to_owned()).or_default(),
            };
            reached.cases += u64::from(case.nodes[..position].iter().all(|node| node.op.position() != op.position()));
            let mut set = Levels::default();
            levels.iter().for_each(|level| set[level / 64] |= 1 << (level % 64));
            levels.iter().for_each(|&level| reached.add(level, &set));
        });
    }

    /// Adds what another run reached.
    pub fn merge(&mut self, other: &Coverage) {
        for (op, theirs) in &other.ops {
            let ours = self.ops.entry(op.clone()).or_default();
            ours.cases = ours.cases.saturating_add(theirs.cases);
            theirs.together.iter().for_each(|(level, levels)| ours.add(*level, levels));
        }
    }

    /// Whether a node of this op had the feature's value at this position of [`Feature::values`].
    #[cfg(any(test, feature = "reports"))]
    pub fn reached(&self, op: &str, feature: Feature, value: usize) -> bool {
        let level = FIRST[feature as usize] + value;
        value < feature.values().len() && self.ops.get(op).is_some_and(|reached| reached.has(level, level))
    }

    /// The number of cases that held this op.
    #[cfg(any(test, feature = "reports"))]
    pub fn cases(&self, op: &str) -> u64 {
        self.ops.get(op).map_or(0, |reached| reached.cases)
    }

    /// The number of pairs of feature values that were reached, over all ops.
    pub fn pairs(&self) -> usize {
        self.ops.values().map(|reached| reached.pairs().filter(|(level, other)| level != other).count()).sum()
    }

    /// The ops, feature values and pairs of attributes that the generator can reach, and this run did not.
    ///
    /// What it can reach is found by a dry run, which takes a moment.
    pub fn never_reached(&self, generator: &Generator) -> Vec<String> {
        let mut possible = Coverage::default();
        (0..DRY_RUN).flat_map(|number| generator.cases(0, number)).for_each(|case| possible.record(&case));
        let is_attribute = |level: usize| LEVELS[level].0.aspect() == Aspect::Attribute;
        let (mut singles, mut pairs) = (Vec::new(), Vec::new());
        for (op, possible) in &possible.ops {
            let Some(reached) = self.ops.get(op) else {
                singles.push(format!("{op}: no case"));
                continue;
            };
            for (level, other) in possible.pairs().filter(|&(level, other)| !reached.has(level, other)) {
                if level == other {
                    singles.push(format!("{op}: {}", level_name(level)));
                } else if [level, other].iter().all(|&level| is_attribute(level) && reached.has(level, level)) {
                    pairs.push(format!("{op}: {} with {}", level_name(level), level_name(other)));
                }
            }
        }
        [singles, pairs].concat()
    }
}

/// Gives a hash for each op and pair of feature values in the case, for libFuzzer's extra counters.
#[cfg(feature = "builtin")]
pub(crate) fn counters(case: &Case, mut hit: impl FnMut(usize)) {
    each_node(case, &facts(case, &case.specs().unwrap_or_default()), |_, op, levels| {
        for (at, &level) in levels.iter().enumerate() {
            for &other in &levels[at..] {
                let key = ((op.position() * 64 * WORDS + level) * 64 * WORDS + other) as u64;
                hit((key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize);
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::generate::Options;
    use crate::{DType, Support};

    fn generator() -> Generator {
        Generator::new(&Support::of(&["cumsum"], &[DType::F32], true), &Options::default()).unwrap()
    }

    fn run(cases: impl IntoIterator<Item = Case>) -> Coverage {
        let mut coverage = Coverage::default();
        cases.into_iter().for_each(|case| coverage.record(&case));
        coverage
    }

    fn cases(numbers: std::ops::Range<u64>) -> Vec<Case> {
        let generator = generator();
        numbers.flat_map(|number| generator.cases(1, number)).collect()
    }

    #[test]
    fn shards_merge_to_the_whole_run() {
        let mut merged: Coverage = serde_json::from_str(&serde_json::to_string(&run(cases(0..20))).unwrap()).unwrap();
        let before = merged.pairs();
        merged.merge(&run(cases(20..300)));
        assert_eq!(merged, run(cases(0..300)));
        assert!(merged.pairs() > before);
        assert_eq!(merged.cases("cumsum"), cases(0..300).len() as u64);
    }

    #[test]
    fn levels_that_were_not_seen_take_no_room() {
        let mut merged = Coverage::default();
        merged.merge(&run(cases(0..1)));
        let reached = &merged.ops["cumsum"];
        assert_eq!(reached.together.len(), reached.pairs().filter(|(level, other)| level == other).count());
    }

    #[test]
    fn names_what_was_left_out() {
        let lacks = |test: fn(&crate::ops::Scan) -> bool| {
            let passes =
                |case: &Case| !case.nodes.iter().any(|node| matches!(&node.op, Op::Cumsum(scan) if test(scan)));
            run(cases(0..500).into_iter().filter(passes))
        };
        let forward = lacks(|scan| scan.reverse);
        assert!(forward.reached("cumsum", Feature::Reverse, 0) && !forward.reached("cumsum", Feature::Reverse, 1));
        assert!(forward.never_reached(&generator()).contains(&"cumsum: reverse=1".to_owned()));
        let missing = lacks(|scan| scan.reverse && scan.exclusive).never_reached(&generator());
        assert!(missing.contains(&"cumsum: exclusive=1 with reverse=1".to_owned()), "{missing:?}");
    }

    #[test]
    fn each_pair_has_a_counter_of_its_own() {
        let mut hits = BTreeSet::new();
        cases(0..100).iter().for_each(|case| counters(case, |hash| _ = hits.insert(hash)));
        assert_eq!(hits.len(), run(cases(0..100)).ops["cumsum"].pairs().count());
    }
}
