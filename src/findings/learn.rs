//! From cases that fail and cases that pass to the conditions that tell them apart.

use super::cause::{Condition, is_ordered};
use crate::{Aspect, Facts, Feature};

/// The facts of a case near the minimal one, and whether it showed the fault.
pub(super) type Sample = (Facts, bool);

/// Where a condition is broken, the fault may still show at this share of its usual rate. Other
/// faults that look the same account for that much.
const STRAY: f64 = 0.25;
/// How many failures must be missing where a condition is broken, for that not to be chance.
const EVIDENCE: f64 = 3.0;

/// The share of the failing samples that must meet the conditions.
const RECALL: f64 = 0.9;

#[derive(Clone, Copy, Default)]
struct Count {
    all: f64,
    failed: f64,
}

impl Count {
    fn of<'a>(samples: impl Iterator<Item = &'a Sample>) -> Self {
        samples.fold(Self::default(), |count, sample| Self {
            all: count.all + 1.0,
            failed: count.failed + f64::from(sample.1),
        })
    }

    fn rate(self) -> f64 {
        self.failed / self.all.max(1.0)
    }
}

/// The values of `feature` at which the fault shows about as often as at the minimal case's own.
fn candidate(feature: Feature, own: usize, samples: &[&Sample]) -> Condition {
    let at = |value: usize| Count::of(samples.iter().copied().filter(|sample| sample.0.get(feature) == Some(value)));
    let usual = at(own).rate();
    let shows = |value: usize| at(value).failed > 0.0 && at(value).rate() >= 2.0 * STRAY * usual;
    let all = 0..feature.values().len();
    if feature.is_flag() {
        return Condition::is(feature, own);
    }
    if !is_ordered(feature) {
        return Condition {
            feature,
            values: all.filter(|&value| value == own || shows(value)).map(|value| 1 << value).sum(),
        };
    }
    // A run of values around its own. Upwards it is open, unless some value was seen to pass.
    let ends = |&value: &usize| feature.aspect() != Aspect::Size && !shows(value) && at(value).all * usual >= EVIDENCE;
    let low = (0..own).rev().find(|&value| !shows(value)).map_or(0, |value| value + 1);
    let high = (own + 1..all.end).find(|value| ends(value) && !(*value..all.end).any(shows)).unwrap_or(all.end);
    Condition { feature, values: (1 << high) - (1 << low) }
}

/// How much a condition explains among `samples`, or `None` if they do not show that it is needed.
fn merit(condition: Condition, samples: &[&Sample]) -> Option<f64> {
    let [broken, met] = [false, true]
        .map(|wanted| Count::of(samples.iter().copied().filter(|sample| condition.holds(&sample.0) == wanted)));
    let expected = broken.all * met.rate();
    // A reader learns more from an attribute, or from something that is there, than from a size or an absence.
    let weight = match condition.feature.aspect() {
        Aspect::Size => 0.6,
        _ if matches!(
            condition.feature,
            Feature::UnitAxis | Feature::EqualLengths | Feature::Rank | Feature::FirstAxis
        ) =>
        {
            0.7
        }
        _ if condition.values == 1 && condition.feature.is_flag() => 0.8,
        Aspect::Attribute => 1.1,
        _ => 1.0,
    };
    (expected - broken.failed >= EVIDENCE && broken.failed <= STRAY * expected)
        .then(|| weight * (broken.all - broken.failed) / (1.0 + 20.0 * broken.failed / (met.failed + broken.failed)))
}

fn meeting<'a>(samples: &'a [Sample], conditions: &[Condition]) -> Vec<&'a Sample> {
    samples.iter().filter(|sample| conditions.iter().all(|condition| condition.holds(&sample.0))).collect()
}

/// The conditions that the samples show to be needed. All hold for the minimal case.
pub(super) fn conditions(minimal: &Facts, samples: &[Sample]) -> Vec<Condition> {
    // Ordinary data has none of the data flags, so lacking one is no condition.
    let usable = |&(feature, own): &(Feature, usize)| match feature.aspect() {
        Aspect::Data => own == 1,
        Aspect::Graph => own == 1 && matches!(feature, Feature::Backward | Feature::Untracked),
        _ => true,
    };
    let mut chosen: Vec<Condition> = Vec::new();
    loop {
        let left = meeting(samples, &chosen);
        let open = minimal
            .iter()
            .filter(usable)
            .filter(|(feature, _)| chosen.iter().all(|condition| condition.feature != *feature));
        let rated = open
            .map(|(feature, own)| candidate(feature, own, &left))
            .filter_map(|condition| Some((merit(condition, &left)?, condition)));
        match rated.reduce(|best, next| if next.0 > best.0 { next } else { best }) {
            Some((_, condition)) => chosen.push(condition),
            None => break,
        }
    }
    // An early choice may only have stood in for later ones.
    for condition in chosen.clone() {
        let others: Vec<Condition> =
            chosen.iter().copied().filter(|other| other.feature != condition.feature).collect();
        let left = meeting(samples, &others);
        let again = candidate(condition.feature, minimal.get(condition.feature).unwrap_or(0), &left);
        chosen = others.into_iter().chain(merit(again, &left).map(|_| again)).collect();
    }
    // Each condition may miss a few failures, but together they must not miss many.
    let failures = |conditions: &[Condition]| Count::of(meeting(samples, conditions).into_iter()).failed;
    while failures(&chosen) < RECALL * failures(&[]) {
        let without = |at: usize| [&chosen[..at], &chosen[at + 1..]].concat();
        chosen = (0..chosen.len()).map(without).max_by(|a, b| failures(a).total_cmp(&failures(b))).unwrap_or_default();
    }
    // A flag that the shrinker could not turn off, and that no failing sample lacks, may be tied to another by what is supported.
    let is_stuck = |&(flag, own): &(Feature, usize)| {
        let is_option = flag.aspect() == Aspect::Attribute && flag.is_flag() && flag != Feature::Keepdims;
        is_option
            && own == 1
            && samples.iter().filter(|sample| !sample.0.has(flag)).count() < samples.len() / 20
            && samples.iter().all(|sample| !sample.1 || sample.0.has(flag))
    };
    for (flag, _) in minimal.iter().filter(is_stuck) {
        chosen.retain(|condition| condition.feature != flag);
        chosen.push(Condition::is(flag, 1));
    }
    chosen
}
