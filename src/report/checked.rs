//! The counts of one implementation.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::gaps::Reach;
use crate::coverage::Coverage;
use crate::generate::{Generator, Options};
use crate::message::headline;
use crate::{Case, Info, Support, Tally, Verdict};

/// What one implementation checked.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Checked {
    /// Its name.
    pub name: String,
    /// The version of the code under test.
    pub version: String,
    /// The device, where it matters.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub device: String,
    /// The cases that got a verdict. A case and its twin count as one.
    pub checked: u64,
    /// The cases that it did not take.
    pub unsupported: u64,
    /// The output and gradient values compared.
    pub elements: u64,
    /// Those whose bound was too wide to say much.
    pub not_judged: u64,
    /// With a second oracle, the cases that it judged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by_oracle: Option<u64>,
    /// The commonest reasons for `unsupported`, with their counts.
    pub reasons: BTreeMap<String, u64>,
    /// For the last op of each passing case: the cases by their worst error, in tenths of the bound.
    pub errors: BTreeMap<String, [u64; 10]>,
    /// What it said that it supports.
    pub support: Support,
    /// The shell command that started it, if it is a worker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) command: Option<String>,
    /// A digest of the first cases that were drawn for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) drawn: Option<u32>,
    /// What came of the cases that end in each op, and of those with gradients.
    pub(crate) by_op: BTreeMap<String, Reach>,
    pub(crate) with_gradients: Reach,
    /// Stored only with the state of a run, since it is large.
    #[serde(skip_serializing_if = "Coverage::is_empty")]
    pub(crate) coverage: Coverage,
}

/// A worker may put anything into its reasons, so only this many are kept apart.
const REASONS: usize = 32;

impl Checked {
    pub(crate) fn of(info: &Info, command: Option<&str>) -> Self {
        Self {
            command: command.map(str::to_owned),
            name: info.name.clone(),
            version: info.version.clone(),
            device: info.device.clone(),
            support: info.support.clone(),
            ..Self::default()
        }
    }

    /// Counts the verdict on a case. A twin adds only its elements.
    pub(crate) fn count(&mut self, case: &Case, verdict: &Verdict, is_twin: bool) {
        let op = case.nodes.last().map_or("", |node| node.op.name());
        if !is_twin {
            let reach = Reach::of(verdict);
            match self.by_op.get_mut(op) {
                Some(own) => own.add(reach),
                None => _ = self.by_op.insert(op.to_owned(), reach),
            }
            if case.upstream.is_some() {
                self.with_gradients.add(reach);
            }
        }
        let tally: &Tally = match verdict {
            Verdict::Pass(tally) => {
                let tenth = ((tally.worst * 10.0) as usize).min(9);
                match self.errors.get_mut(op) {
                    Some(spread) => spread[tenth] += 1,
                    None => self.errors.entry(op.to_owned()).or_default()[tenth] += 1,
                }
                tally
            }
            Verdict::Fail(fault) => &fault.tally,
            Verdict::Unsupported(why) if !is_twin => return self.count_unsupported(why),
            _ => return,
        };
        self.checked += u64::from(!is_twin);
        self.elements += tally.elements;
        self.not_judged += tally.not_judged;
    }

    /// Whether both take the same cases. What only steers how they are drawn is not always stored.
    pub(crate) fn has_support_of(&self, other: &Checked) -> bool {
        let mut theirs = other.support.clone();
        (theirs.max_work, theirs.has_wide_sums) = (self.support.max_work, self.support.has_wide_sums);
        self.support == theirs
    }

    pub(crate) fn count_unsupported(&mut self, why: &str) {
        self.unsupported += 1;
        self.add_reason(headline(why), 1);
    }

    /// The share of its elements that were not judged, in percent.
    pub(super) fn percent_not_judged(&self) -> f64 {
        100.0 * self.not_judged as f64 / self.elements.max(1) as f64
    }

    /// The reasons for `unsupported`, commonest first.
    pub(super) fn commonest_reasons(&self) -> Vec<(&str, u64)> {
        let mut reasons: Vec<_> = self.reasons.iter().map(|(why, &count)| (why.as_str(), count)).collect();
        reasons.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        reasons
    }

    /// The number of pairs of feature values that its cases reached, over all ops.
    pub fn pairs_reached(&self) -> usize {
        self.coverage.pairs()
    }

    /// The features and pairs of attributes that a run with these options could have reached, and did not.
    pub fn never_reached(&self, options: &Options) -> Vec<String> {
        Generator::new(&self.support, options)
            .map(|generator| self.coverage.never_reached(&generator))
            .unwrap_or_default()
    }

    fn add_reason(&mut self, why: String, count: u64) {
        let why = if self.reasons.len() < REASONS || self.reasons.contains_key(&why) {
            why
        } else {
            "other reasons".to_owned()
        };
        *self.reasons.entry(why).or_default() += count;
    }

    /// Adds the counts of another part of the same run.
    pub(crate) fn absorb(&mut self, other: &Checked) {
        self.checked += other.checked;
        self.unsupported += other.unsupported;
        self.elements += other.elements;
        self.not_judged += other.not_judged;
        self.by_oracle = other.by_oracle.map(|more| more + self.by_oracle.unwrap_or(0)).or(self.by_oracle);
        other.reasons.iter().for_each(|(why, &count)| self.add_reason(why.clone(), count));
        for (op, spread) in &other.errors {
            self.errors.entry(op.clone()).or_default().iter_mut().zip(spread).for_each(|(own, more)| *own += more);
        }
        other.by_op.iter().for_each(|(op, &reach)| self.by_op.entry(op.clone()).or_default().add(reach));
        self.with_gradients.add(other.with_gradients);
        self.coverage.merge(&other.coverage);
    }
}
