//! Finding the conditions without which the fault of a minimal case goes away.

use super::cause::{Cause, Condition, Profile, Symptom, profile};
use super::examiner::Examiner;
use super::learn::{self, Sample};
use super::neighbours::Neighbours;
use super::settings::Setting;
use super::survey::Survey;
use crate::shrink::{edit, fingerprint};
use crate::{Aspect, Case, Class, Family, Fault, Feature, Op, Verdict, variants};

const SAMPLES: usize = 360;
/// The ordinary cases that test each condition, and those among which they are looked for.
const CHALLENGERS: usize = 24;
const CHALLENGERS_DRAWN: usize = 1200;

/// The node that a fault in a minimal case is put down to: the last of those that do the most.
fn subject(case: &Case) -> usize {
    let weight = |op: &Op| match op {
        _ if op.is_view() => 0,
        Op::Add(_) => 1,
        _ if matches!(op.family(), Family::Broadcast | Family::View) => 2,
        _ => 3,
    };
    (0..case.nodes.len()).max_by_key(|&position| weight(&case.nodes[position].op)).unwrap_or(0)
}

fn explains(causes: &[&Cause], profile: &Profile) -> bool {
    causes.iter().any(|cause| cause.covers(profile))
}

impl Cause {
    /// The op and the symptom of a failure, with no conditions.
    pub(super) fn bare(case: &Case, fault: &Fault) -> Self {
        let op = case.nodes.get(subject(case)).map_or("", |node| node.op.name());
        Self::new(op, Symptom::of(fault))
    }

    /// The cause as far as the graph of a minimal case shows it: no node of it can go.
    fn by_graph(case: &Case, fault: &Fault) -> Self {
        use Feature::{Computed, Consumed, Expanded, FanOut, Flipped, Permuted, Reshaped, Sliced};
        let (_, facts) = profile(case).nodes.swap_remove(subject(case));
        let flags: &[Feature] = if facts.has(FanOut) {
            &[FanOut]
        } else {
            &[Permuted, Sliced, Flipped, Expanded, Reshaped, Computed, Consumed]
        };
        let needed =
            flags.iter().chain(&[Feature::Constant]).filter(|&&flag| facts.has(flag) && fault.class != Class::Tie);
        Self { conditions: needed.map(|&flag| Condition::is(flag, 1)).collect(), ..Self::bare(case, fault) }
    }

    /// The same, with the attributes that the shrinker could not reset. It takes no run.
    pub(super) fn by_case(case: &Case, fault: &Fault) -> Self {
        let (mut cause, (_, facts)) = (Self::by_graph(case, fault), profile(case).nodes.swap_remove(subject(case)));
        let is_stuck = |&(feature, value): &(Feature, usize)| {
            feature.aspect() == Aspect::Attribute
                && value > 0
                && !matches!(feature, Feature::IndexDType | Feature::Keepdims)
        };
        cause.conditions.extend(facts.iter().filter(is_stuck).map(|(feature, value)| Condition::is(feature, value)));
        cause.conditions.sort_by_key(|condition| condition.feature);
        cause
    }
}

impl Examiner<'_> {
    /// The cause of the fault in a minimal case. Failures that `others` explain say nothing of it.
    pub fn describe(&mut self, case: &Case, fault: &Fault, others: &[&Cause]) -> Cause {
        let cause = self.conditions(case, fault, others);
        Cause { settings: if fault.class == Class::Timeout { Vec::new() } else { self.settings(case) }, ..cause }
    }

    /// The settings that have a choice with which the case passes.
    fn settings(&mut self, case: &Case) -> Vec<Setting> {
        let mut needed = Vec::new();
        for (name, mut choices) in self.instance.info.support.variants.clone() {
            choices.sort_by_key(|choice| (choice.to_string().parse::<u64>().ok(), choice.to_string()));
            choices.dedup();
            let count = choices.len();
            choices.retain(|choice| {
                case.variant.get(&name) == Some(choice)
                    || self.is_out_of_time()
                    || !matches!(self.recall(&variants::with_choice(case, &name, choice)).0, Verdict::Pass(_))
            });
            needed.extend((choices.len() < count).then_some(Setting { name, choices }));
        }
        needed
    }

    fn conditions(&mut self, case: &Case, fault: &Fault, others: &[&Cause]) -> Cause {
        let mut cause = Cause::by_graph(case, fault);
        let mut samples = match fault.class {
            // One kind of decision is one cause, wherever it shows.
            Class::Tie | Class::AcceptedInvalid => return cause,
            Class::Timeout => Vec::new(),
            _ => self.sample(case, &cause.symptom, others),
        };
        if samples.len() < SAMPLES / 10 {
            return Cause::by_case(case, fault);
        }
        let facts = samples[0].0.clone();
        if case.nodes.len() == 1 {
            samples.extend(self.challenge(case, &cause, &learn::conditions(&facts, &samples), others));
        }
        let mut conditions = learn::conditions(&facts, &samples);
        // Beside a trigger, what merely gives the fault room differs from one minimal case to the next.
        let is_trigger =
            |each: &Condition| !each.is_incidental() || (each.is_worth_telling() && each.feature != Feature::Backward);
        if conditions.iter().chain(&cause.conditions).any(is_trigger) {
            conditions.retain(|condition| !condition.is_incidental() || condition.is_worth_telling());
        }
        conditions.retain(|condition| condition.feature != Feature::Backward || fault.class != Class::Gradient);
        cause.conditions.extend(conditions);
        cause.conditions.sort_by_key(|condition| condition.feature);
        cause
    }

    /// Whether a case shows the symptom. `None` if it shows another, or if its passing says little.
    pub fn shows_clearly(&mut self, case: &Case, symptom: &Symptom) -> Option<bool> {
        let needs_elements = matches!(symptom.class, Class::Value | Class::Gradient);
        match self.recall(case).0 {
            Verdict::Pass(tally)
                if tally.not_judged * 2 <= tally.elements && (tally.elements > 0 || !needs_elements) =>
            {
                Some(false)
            }
            Verdict::Fail(fault) if Symptom::of(&fault) == *symptom => Some(true),
            _ => None,
        }
    }

    /// Ordinary cases that meet all of the conditions but one. If they fail too, that one only held near the minimum.
    fn challenge(&mut self, centre: &Case, cause: &Cause, conditions: &[Condition], others: &[&Cause]) -> Vec<Sample> {
        let mut survey = Survey::new(&self.instance.info.support, centre, &cause.symptom, CHALLENGERS_DRAWN);
        let breaks_only = |doubted: &Condition, facts: &Profile| {
            conditions.iter().all(|condition| condition.holds(&facts.nodes[0].1) == (condition != doubted))
                && !facts.nodes[0].1.has(Feature::Empty)
                && !explains(others, facts)
        };
        let against = |doubted| survey.sample(self, CHALLENGERS, |facts| breaks_only(doubted, facts));
        conditions.iter().flat_map(against).collect()
    }

    fn sample(&mut self, centre: &Case, symptom: &Symptom, others: &[&Cause]) -> Vec<Sample> {
        let subject = subject(centre);
        self.renew_budget();
        let needs_its_data = self.recall(&edit::refilled(centre, &mut fastrand::Rng::with_seed(1))).0.fault().is_none();
        let mut neighbours = Neighbours::new(centre, subject, &self.instance.info.support, needs_its_data);
        let (mut samples, mut seen) =
            (vec![(profile(centre).nodes.swap_remove(subject).1, true)], std::collections::HashSet::new());
        for _ in 0..SAMPLES * 10 {
            if samples.len() >= SAMPLES || self.is_spent() {
                break;
            }
            let Some(case) = neighbours.draw().filter(|case| seen.insert(fingerprint(case))) else { continue };
            if (symptom.class == Class::Gradient && case.upstream.is_none())
                || self.instance.info.support.check(&case).is_err()
            {
                continue;
            }
            let mut profile = profile(&case);
            // Hardly any fault shows on an empty tensor, which is no news.
            if profile.nodes[subject].1.has(Feature::Empty) && !samples[0].0.has(Feature::Empty) {
                continue;
            }
            let failed = self.shows_clearly(&case, symptom).filter(|&failed| !failed || !explains(others, &profile));
            samples.extend(failed.map(|failed| (profile.nodes.swap_remove(subject).1, failed)));
        }
        samples
    }
}
