//! A cause: the op, the class, and the conditions without which the fault goes away.

use std::fmt;
use std::str::FromStr;

use super::settings::Setting;
use crate::internal::{find, printable};
use crate::message::{gist, headline, panic_location};
use crate::{Aspect, Case, Class, Facts, Fault, Feature, Op, Tie, Variant};

/// The part of a fault that stays the same while its case shrinks.
#[derive(Clone, Debug)]
pub(crate) struct Symptom {
    pub class: Class,
    pub tie: Option<Tie>,
    /// An error's [`headline`]. Only its gist and a panic's location are compared.
    message: String,
    pub gist: Vec<String>,
}

impl Symptom {
    fn new(class: Class, tie: Option<Tie>, message: &str) -> Self {
        Self { class, tie, message: headline(message), gist: gist(message) }
    }

    pub fn of(fault: &Fault) -> Self {
        let has_words = matches!(fault.class, Class::Error | Class::Crash);
        Self::new(fault.class, fault.tie, if has_words { &fault.message } else { "" })
    }

    /// The symptom of the same failure, if it comes only at times. A crash or a hang keeps its class.
    pub fn by_chance(&self) -> Self {
        Self::new(if matches!(self.class, Class::Crash | Class::Timeout) { self.class } else { Class::Flaky }, None, "")
    }

    pub fn location(&self) -> Option<&str> {
        panic_location(&self.message)
    }
}

impl PartialEq for Symptom {
    fn eq(&self, other: &Self) -> bool {
        (self.class, self.tie, &self.gist, self.location()) == (other.class, other.tie, &other.gist, other.location())
    }
}

/// A feature, and the values that it may have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Condition {
    pub feature: Feature,
    /// A bit for each value.
    pub values: u32,
}

pub(crate) fn is_ordered(feature: Feature) -> bool {
    feature.aspect() == Aspect::Size || matches!(feature, Feature::Rank | Feature::IndexRank)
}

impl Condition {
    pub fn is(feature: Feature, value: usize) -> Self {
        Self { feature, values: 1 << value }
    }

    pub fn holds(&self, facts: &Facts) -> bool {
        // A flag that does not apply is not set.
        facts
            .get(self.feature)
            .or(self.feature.is_flag().then_some(0))
            .is_some_and(|value| self.values >> value & 1 == 1)
    }

    /// Whether it only gives a fault room to show, as a size or an absence does, and names no trigger.
    pub fn is_incidental(&self) -> bool {
        match self.feature.aspect() {
            _ if matches!(self.feature, Feature::NegativeAxis | Feature::Policy) => self.values & 1 == 1,
            _ if self.feature == Feature::Rank => self.values.count_ones() > 1,
            // Most of a keyword's values: the fault spares some, and needs none.
            Aspect::Attribute => !self.feature.is_flag() && self.values.count_ones() >= 3,
            Aspect::Size => true,
            _ => {
                (self.feature.is_flag() && self.values == 1)
                    || matches!(self.feature, Feature::UnitAxis | Feature::LastAxis | Feature::Backward)
            }
        }
    }

    /// Whether an incidental condition is still news: a size past a vector's width, or the need for a backward pass.
    pub fn is_worth_telling(&self) -> bool {
        self.feature == Feature::Backward
            || (self.feature.aspect() == Aspect::Size && self.values.trailing_zeros() >= 4)
    }

    fn names(&self) -> Vec<&'static str> {
        self.feature
            .values()
            .iter()
            .enumerate()
            .filter(|(at, _)| self.values >> at & 1 == 1)
            .map(|(_, &name)| name)
            .collect()
    }

    /// The least value, if all from there on are allowed.
    fn at_least(&self) -> Option<&'static str> {
        let names = self.names();
        (is_ordered(self.feature) && self.feature.values().ends_with(&names)).then(|| names[0])
    }

    fn clause(&self) -> String {
        let phrase = self.feature.phrase();
        match (self.feature.is_flag(), self.at_least()) {
            (true, _) if self.values == 2 => phrase.to_owned(),
            (true, _) => negated(phrase),
            (_, Some(least)) => format!("{phrase} is {least} or more"),
            _ => format!("{phrase} is {}", self.names().join(" or ")),
        }
    }
}

/// The opposite of a flag's phrase.
fn negated(phrase: &str) -> String {
    let starts = [
        ("there is a ", "there is no "),
        ("there is ", "there is no "),
        ("there are several ", "there are not several "),
        ("there are ", "there are no "),
        ("an ", "no "),
        ("a ", "no "),
    ];
    let verbs = [
        (" is on", " is off"),
        (" is not ", " is "),
        (" is other than ", " is "),
        (" is ", " is not "),
        (" are ", " are not "),
        (" works ", " does not work "),
        (" do not ", " "),
    ];
    let by_start = starts.iter().find_map(|(from, to)| Some(format!("{to}{}", phrase.strip_prefix(from)?)));
    let by_verb =
        || verbs.iter().find(|(from, _)| phrase.contains(from)).map(|(from, to)| phrase.replacen(from, to, 1));
    by_start.or_else(by_verb).unwrap_or_else(|| format!("it is not so that {phrase}"))
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.feature.is_flag(), self.at_least()) {
            (true, _) => write!(f, "{}{}", if self.values == 2 { "" } else { "no " }, self.feature),
            (_, Some(least)) => write!(f, "{}>={least}", self.feature),
            _ => write!(f, "{}={}", self.feature, self.names().join("|")),
        }
    }
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((name, values)) = text.split_once('=') else {
            let negated = text.get(..3).is_some_and(|start| start.eq_ignore_ascii_case("no "));
            let feature: Feature = text[if negated { 3 } else { 0 }..].parse()?;
            return if feature.is_flag() {
                Ok(Self::is(feature, usize::from(!negated)))
            } else {
                Err(format!("{feature} needs a value"))
            };
        };
        let feature: Feature = name.trim_end_matches('>').parse()?;
        let mut mask = 0;
        for value in values.split('|') {
            let at = find("value", value, feature.values())?;
            mask |= if name.ends_with('>') { (1 << feature.values().len()) - (1 << at) } else { 1 << at };
        }
        Ok(Self { feature, values: mask })
    }
}

/// Its text is a finding's signature:
/// `OP CLASS [(TIE)] [after another case] [when CONDITION, …] [with SETTING, …][: MESSAGE]`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cause {
    pub op: &'static str,
    pub symptom: Symptom,
    /// Whether it shows only after an earlier case in the same process.
    pub stateful: bool,
    pub conditions: Vec<Condition>,
    pub settings: Vec<Setting>,
}

const AFTER: &str = " after another case";

/// What a cause can ask of a case.
#[derive(Clone, Debug)]
pub(crate) struct Profile {
    /// The op and the facts of each node.
    pub nodes: Vec<(&'static str, Facts)>,
    pub variant: Variant,
}

pub(crate) fn profile(case: &Case) -> Profile {
    let (specs, _) = case.specs_so_far();
    let node = |position: usize| (case.nodes[position].op.name(), Facts::of(case, &specs, position).with_data(case));
    Profile { nodes: (0..case.nodes.len()).map(node).collect(), variant: case.variant.clone() }
}

impl Cause {
    /// A cause with no conditions.
    pub fn new(op: &'static str, symptom: Symptom) -> Self {
        Self { op, symptom, stateful: false, conditions: Vec::new(), settings: Vec::new() }
    }

    /// Whether the case has the settings, and some node of the op meets all the conditions.
    pub fn covers(&self, profile: &Profile) -> bool {
        self.holds_at(profile, |op| op == self.op)
    }

    pub(super) fn holds_at(&self, profile: &Profile, is_op: impl Fn(&str) -> bool) -> bool {
        let is_met = |facts: &Facts| self.conditions.iter().all(|condition| condition.holds(facts));
        self.settings.iter().all(|setting| setting.holds(&profile.variant))
            && profile.nodes.iter().any(|(op, facts)| is_op(op) && is_met(facts))
    }

    /// The signature without the numbers and names in its message, which differ from case to case.
    pub fn token(&self) -> String {
        let Symptom { class, tie, gist, .. } = &self.symptom;
        Self { symptom: Symptom::new(*class, *tie, &gist.join(" ")), ..self.clone() }.to_string()
    }

    /// Whether any case that it covers can be expected to show the fault.
    pub fn is_specific(&self) -> bool {
        !self.stateful && !matches!(self.symptom.class, Class::Tie | Class::Flaky | Class::AcceptedInvalid)
    }

    /// The conditions as a sentence, such as "only when antialias is on and the output width is 1".
    pub fn sentence(&self) -> String {
        let after = self.stateful.then(|| "another case ran before it in the same process".to_owned());
        let clauses = self.conditions.iter().map(Condition::clause).chain(self.settings.iter().map(Setting::clause));
        match &after.into_iter().chain(clauses).collect::<Vec<_>>()[..] {
            [] => String::new(),
            [only] => format!("only when {only}"),
            [front @ .., last] => format!("only when {} and {last}", front.join(", ")),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Symptom { class, tie, message, .. } = &self.symptom;
        write!(f, "{} {class}", self.op)?;
        tie.iter().try_for_each(|tie| write!(f, " ({tie})"))?;
        f.write_str(if self.stateful { AFTER } else { "" })?;
        for (at, condition) in self.conditions.iter().enumerate() {
            write!(f, "{}{condition}", if at == 0 { " when " } else { ", " })?;
        }
        for (at, setting) in self.settings.iter().enumerate() {
            write!(f, "{}{setting}", if at == 0 { " with " } else { ", " })?;
        }
        if message.is_empty() { Ok(()) } else { write!(f, ": {message}") }
    }
}

impl FromStr for Cause {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (front, message) = text.split_once(':').unwrap_or((text, ""));
        let front = front.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
        let (front, settings) = front.split_once(" with ").unwrap_or((&front, ""));
        let (head, conditions) = front.split_once(" when ").unwrap_or((front, ""));
        let words: Vec<&str> = head.trim_end_matches(AFTER).split(' ').collect();
        let ([op, class] | [op, class, _]) = words[..] else {
            return Err(format!("\"{}\" is no signature: it starts with an op and a class", printable(text)));
        };
        let tie = words.get(2).map(|tie| tie.trim_matches(['(', ')']).parse()).transpose()?;
        Ok(Self {
            op: Op::named(op)?.name(),
            symptom: Symptom::new(class.parse()?, tie, message),
            stateful: head.ends_with(AFTER),
            conditions: listed(conditions)?,
            settings: listed(settings)?,
        })
    }
}

fn listed<T: FromStr<Err = String>>(text: &str) -> Result<Vec<T>, String> {
    text.split(',').map(str::trim).filter(|text| !text.is_empty()).map(str::parse).collect()
}

impl serde::Serialize for Cause {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Cause {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_reads_back_as_written() {
        for text in [
            "resize value when mode=linear|cubic, antialias, no scales, rank>=3",
            "resize tie (length)",
            "max_pool value when computed with opset=11..18, optimization=all|basic",
            "gather error after another case when index_rank=2|3: index out of bounds",
        ] {
            assert_eq!(text.parse::<Cause>().unwrap().to_string(), text);
        }
        let cause: Cause = "Resize  VALUE when Antialias, unit_width".parse().unwrap();
        assert_eq!(cause.sentence(), "only when antialias is on and the output width is 1");
        assert!("resize value when antialais".parse::<Cause>().unwrap_err().contains("antialias"));
    }
}
