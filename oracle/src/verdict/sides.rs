//! Searching for sides of the decisions that explain an answer.
//!
//! Each step leaves the undecided places open, so that the reference takes in all their sides at once.
//! If even that rejects the answer, no way of deciding them is left to try.

use super::compare::compare;
use super::{Fault, Judge, Tally};
use crate::Answer;
use crate::reference::{Choices, Decision, Open, Tie};

/// The elements that one search may evaluate. Past that, what is still open gets the benefit of the doubt.
const EFFORT: usize = 1 << 19;
/// Up to this many doubtful lengths, every combination is tried; beyond it, also all at once.
const LENGTHS: usize = 4;

pub(super) struct Search<'a> {
    judge: &'a Judge<'a>,
    answer: &'a Answer,
    effort: usize,
    /// What is wrong on every side that the last search looked at, if one thing is.
    pub fault: Option<Fault>,
}

impl<'a> Search<'a> {
    pub fn new(judge: &'a Judge<'a>, answer: &'a Answer) -> Self {
        Self { judge, answer, effort: 0, fault: None }
    }

    /// Whether sides that are all right give the answer. `met` are the decisions of the plain evaluation.
    pub fn among_right_sides(&mut self, met: &[Decision]) -> bool {
        // Most code takes the same end everywhere, which one evaluation shows where the search needs hundreds.
        let same_end = |(whole_node, others): (bool, bool)| {
            let side = |decision: &Decision| {
                let takes_last = if decision.slot == 0 { whole_node } else { others };
                (*decision, if takes_last { decision.sides - 1 } else { 0 })
            };
            let fixed = met.iter().filter(|decision| decision.tie.is_none()).map(side).collect();
            Choices { fixed, ..Choices::default() }
        };
        let guesses = [(false, true), (true, true), (true, false)].into_iter().map(same_end);
        guesses.chain([Choices { open: Open::Free, ..Choices::default() }]).any(|start| self.search(start).is_some())
    }

    /// The kind of decision whose wrong side gives the answer. `met` are those of the plain evaluation.
    pub fn among_ties(&mut self, met: &[Decision]) -> Option<Tie> {
        let mut lengths: Vec<Decision> =
            met.iter().copied().filter(|decision| decision.tie == Some(Tie::Length)).collect();
        lengths.sort_unstable();
        lengths.dedup();
        let open = Choices { open: Open::Ties, ..Choices::default() };
        if let Some(found) = self.search(open.clone()) {
            let wrong = found.fixed.iter().filter(|&(_, &side)| side != 0).filter_map(|(decision, _)| decision.tie);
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

    fn search(&mut self, start: Choices) -> Option<Choices> {
        (self.effort, self.fault) = (EFFORT, None);
        let (mut stack, mut first) = (vec![start], true);
        while let Some(choices) = stack.pop() {
            // One decision may have more sides than can be tried.
            if self.effort == 0 {
                return Some(choices);
            }
            let Ok(expected) = self.judge.evaluate(&choices) else { continue };
            self.effort =
                self.effort.saturating_sub(64 + expected.values.iter().map(|value| value.len()).sum::<usize>());
            let is_first = std::mem::take(&mut first);
            if let Some(fault) = compare(self.judge.case, &expected, self.answer, &mut Tally::default()) {
                self.fault = is_first.then_some(fault);
                continue;
            }
            let next = expected.met.iter().find(|decision| choices.side(decision).is_none());
            let Some(&next) = next.filter(|_| self.effort > 0) else { return Some(choices) };
            for side in (0..next.sides).rev() {
                stack.push(choices.clone());
                stack.last_mut()?.fixed.insert(next, side);
            }
        }
        None
    }
}
