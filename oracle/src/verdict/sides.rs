//! Searching for sides of the decisions that explain an answer.
//!
//! Each step leaves the undecided places open, so that the reference takes in all their sides at once.
//! If even that rejects the answer, no way of deciding them is left to try.

use super::compare::compare;
use super::{Fault, Tally};
use crate::bound::{Choices, Decision, Open, Tie, Wide};
use crate::case::Lowered;
use crate::{Answer, Arithmetic, Case};

/// The elements that one search may evaluate. Past that it gives up.
const EFFORT: usize = 1 << 19;
/// Up to this many doubtful lengths, every combination is tried; beyond it, also all at once.
const LENGTHS: usize = 4;

/// Sides that give the answer.
pub(super) struct Found {
    choices: Choices,
    /// If the search gave up with decisions still open, nothing counts as judged.
    pub tally: Tally,
}

pub(super) struct Search<'a> {
    case: &'a Case,
    lowered: &'a Lowered,
    arithmetic: &'a Arithmetic,
    answer: &'a Answer,
    /// What is wrong on every side that the last search looked at, if one thing is.
    pub fault: Option<Fault>,
}

impl<'a> Search<'a> {
    pub fn new(case: &'a Case, lowered: &'a Lowered, arithmetic: &'a Arithmetic, answer: &'a Answer) -> Self {
        Self { case, lowered, arithmetic, answer, fault: None }
    }

    /// Sides that are all right and give the answer. `met` are the decisions of the plain evaluation.
    pub fn among_right_sides(&mut self, met: &[Decision]) -> Option<Found> {
        // Most code takes the same end everywhere, which one evaluation shows where the search needs hundreds.
        let same_end = |(whole_step, others): (bool, bool)| {
            let side = |decision: &Decision| {
                let takes_last = if decision.slot == 0 { whole_step } else { others };
                (*decision, if takes_last { decision.sides - 1 } else { 0 })
            };
            let fixed = met.iter().filter(|decision| decision.tie.is_none()).map(side).collect();
            Choices { fixed, ..Choices::default() }
        };
        let guesses = [(false, true), (true, true), (true, false)].into_iter().map(same_end);
        guesses.chain([Choices { open: Open::Free, ..Choices::default() }]).find_map(|start| self.search(start))
    }

    /// The kind of decision whose wrong side gives the answer. `met` are those of the plain evaluation.
    pub fn among_ties(&mut self, met: &[Decision]) -> Option<Tie> {
        let mut lengths: Vec<Decision> =
            met.iter().copied().filter(|decision| decision.tie == Some(Tie::Length)).collect();
        lengths.sort_unstable();
        lengths.dedup();
        let open = Choices { open: Open::Ties, ..Choices::default() };
        if let Some(found) = self.search(open.clone()) {
            let wrong =
                found.choices.fixed.iter().filter(|&(_, &side)| side != 0).filter_map(|(decision, _)| decision.tie);
            // A rule that is wrong shows at the inexact coordinates too, but not the other way round.
            return wrong
                .max()
                .or_else(|| met.iter().filter_map(|decision| decision.tie).filter(|&tie| tie != Tie::Length).min());
        }
        let fault = self.fault.take();
        let masks = (1..1usize << lengths.len().min(LENGTHS)).chain((lengths.len() > LENGTHS).then_some(usize::MAX));
        let flipped = |mask: usize| {
            lengths.iter().enumerate().map(|(at, &decision)| (decision, mask >> at.min(LENGTHS) & 1)).collect()
        };
        let found =
            masks.into_iter().any(|mask| self.search(Choices { fixed: flipped(mask), ..open.clone() }).is_some());
        self.fault = fault;
        found.then_some(Tie::Length)
    }

    fn search(&mut self, start: Choices) -> Option<Found> {
        self.fault = None;
        let (mut effort, mut open, mut is_first) = (EFFORT, None, true);
        // Each entry is what is decided so far, and the sides of the next decision that are still to be tried.
        let mut stack: Vec<(Choices, Decision, std::ops::Range<usize>)> = Vec::new();
        let mut choices = start;
        loop {
            effort = effort.saturating_sub(64 + self.lowered.elements());
            if let Ok(expected) = self.lowered.evaluate::<Wide>(self.case, self.arithmetic, &choices) {
                let mut tally = Tally::default();
                match (
                    compare(self.case, &expected, self.answer, &mut tally),
                    expected.met.iter().find(|met| choices.side(met).is_none()),
                ) {
                    (Some(fault), _) => self.fault = is_first.then_some(fault),
                    (None, None) => return Some(Found { choices, tally }),
                    (None, Some(&next)) => {
                        open = Some(Tally { not_judged: tally.elements, ..tally });
                        stack.push((choices, next, 0..next.sides));
                    }
                }
            }
            is_first = false;
            while stack.pop_if(|(_, _, sides)| sides.start == sides.end).is_some() {}
            let (decided, next, sides) = stack.last_mut()?;
            choices = decided.clone();
            if effort == 0 {
                return open.map(|tally| Found { choices, tally });
            }
            choices.fixed.insert(*next, sides.next()?);
        }
    }
}
