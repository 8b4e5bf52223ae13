//! Making a failing trial small. The named lengths, the buffers and the data change; the formula never does.

use std::time::{Duration, Instant};

use super::session::Session;
use super::trial::Trial;
use crate::generate::formula::Layout;
use crate::{Class, Error, Fault};

const MOST_RUNS: usize = 600;
/// Past this time, a failure gets only its first few runs.
const PATIENCE: Duration = Duration::from_secs(10);
const LEAST_RUNS: usize = 12;
/// How often a trial is called before it counts as right, if its fault shows only at times.
const CALLS_BY_CHANCE: usize = 12;

/// What stays the same while a failure shrinks: the class, and the words of an error.
pub(super) fn symptom(fault: &Fault) -> (Class, String) {
    let words = fault.message.lines().next().unwrap_or_default().chars().filter(|letter| letter.is_alphabetic());
    (fault.class, if fault.mismatch.is_some() { String::new() } else { words.take(40).collect() })
}

pub(super) struct Shrinker<'a, 'b> {
    pub session: &'a mut Session<'b>,
    pub trial: Trial,
    pub fault: Fault,
    runs: usize,
    start: Instant,
}

impl<'a, 'b> Shrinker<'a, 'b> {
    pub fn new(session: &'a mut Session<'b>, trial: Trial, fault: Fault) -> Self {
        Self { session, trial, fault, runs: 0, start: Instant::now() }
    }

    pub fn is_spent(&self) -> bool {
        self.runs >= MOST_RUNS || (self.runs >= LEAST_RUNS && self.start.elapsed() > PATIENCE)
    }

    /// The fault of a trial, whatever it is.
    pub fn fault_of(&mut self, trial: &Trial) -> Result<Option<Fault>, Error> {
        self.runs += 1;
        let calls = if self.fault.class == Class::Flaky { CALLS_BY_CHANCE } else { 1 };
        Ok(self.session.examine(trial, calls)?.fault())
    }

    /// Moves on to the candidate if it has the same fault.
    fn attempt(&mut self, candidate: Trial) -> Result<bool, Error> {
        if self.is_spent() || candidate == self.trial {
            return Ok(false);
        }
        let fault = match self.fault_of(&candidate)? {
            Some(fault) if self.fault.class == Class::Flaky && fault.class != Class::Flaky => {
                self.session.examine_for_a_pass(&candidate, CALLS_BY_CHANCE)?.then(|| super::session::by_chance(fault))
            }
            fault => fault.filter(|fault| symptom(fault) == symptom(&self.fault)),
        };
        Ok(fault.map(|fault| (self.trial, self.fault) = (candidate, fault)).is_some())
    }

    pub fn shrink(&mut self) -> Result<(), Error> {
        self.attempt(self.trial.forward_only())?;
        self.shorten_all()?;
        self.simplify_buffers()?;
        // Ones make the shortest case to read, but a fault that needs other data often needs fewer of them.
        for _ in 0..2 {
            (0..self.trial.tensors().count()).try_for_each(|at| self.simplify_values(at))?;
            if !self.shorten_all()? {
                break;
            }
        }
        Ok(())
    }

    fn shorten_all(&mut self) -> Result<bool, Error> {
        let before = self.trial.lengths.clone();
        loop {
            let (mut names, lengths) = (self.session.plan.names(), self.trial.lengths.clone());
            names.sort_by_key(|name| std::cmp::Reverse(lengths[name]));
            // Each name first gets its few cheap tries, so that the dear ones run on less.
            names.iter().try_for_each(|name| self.shorten_by_ladder(name))?;
            names.iter().try_for_each(|name| self.shorten_by_halving(name))?;
            if self.trial.lengths == lengths {
                return Ok(lengths != before);
            }
        }
    }

    fn attempt_length(&mut self, name: &str, wanted: usize) -> Result<bool, Error> {
        let mut lengths = self.trial.lengths.clone();
        // The formula may take only even lengths, or the like.
        for wanted in [wanted, wanted.next_multiple_of(2), wanted.next_multiple_of(8)] {
            lengths.insert(name.to_owned(), self.session.plan.allowed(name).nearest(wanted));
            if lengths[name] >= self.trial.lengths[name] || self.is_spent() {
                break;
            }
            let Some(front) = self.session.resized(&self.trial, self.trial.dtype, &lengths, false)? else { continue };
            let back = self.session.resized(&self.trial, self.trial.dtype, &lengths, true)?;
            return Ok(self.attempt(front)? || back.map_or(Ok(false), |back| self.attempt(back))?);
        }
        Ok(false)
    }

    /// Tries the lengths at which a first vector, tile or block is just full, from the shortest up.
    fn shorten_by_ladder(&mut self, name: &str) -> Result<(), Error> {
        let (allowed, len) = (self.session.plan.allowed(name), self.trial.lengths[name]);
        let past_powers = (0..usize::BITS - len.leading_zeros()).map(|power| (1 << power) + 1);
        let mut ladder: Vec<usize> = [0, 1].into_iter().chain(past_powers).map(|len| allowed.nearest(len)).collect();
        ladder.dedup();
        for rung in ladder {
            if self.attempt_length(name, rung)? {
                break;
            }
        }
        Ok(())
    }

    fn shorten_by_halving(&mut self, name: &str) -> Result<(), Error> {
        let Some(next) = self.session.plan.allowed(name).before(self.trial.lengths[name]) else { return Ok(()) };
        let mut passes = self.trial.lengths[name] / 2;
        if !(self.attempt_length(name, self.trial.lengths[name].div_ceil(2))? || self.attempt_length(name, next)?) {
            return Ok(());
        }
        while passes + 1 < self.trial.lengths[name] {
            let middle = (passes + self.trial.lengths[name]) / 2;
            if !self.attempt_length(name, middle)? {
                passes = middle;
            }
        }
        Ok(())
    }

    fn simplify_buffers(&mut self) -> Result<(), Error> {
        for at in 0..self.trial.tensors().count() {
            let (mut dense, mut untracked) = (self.trial.clone(), None);
            dense.tensors_mut().nth(at).into_iter().for_each(|operand| operand.layout = Layout::Dense);
            self.attempt(dense)?;
            if self.trial.operands.iter().filter(|operand| operand.grad).count() > 1 && at < self.trial.operands.len() {
                untracked.insert(self.trial.clone()).operands[at].grad = false;
            }
            untracked.map_or(Ok(false), |untracked| self.attempt(untracked))?;
        }
        let mut fresh = self.trial.clone();
        fresh.tensors_mut().for_each(|operand| operand.earlier = None);
        self.attempt(fresh).map(drop)
    }

    fn values(&self, at: usize) -> Vec<f64> {
        self.trial.tensors().nth(at).map(|operand| operand.tensor.0.to_vec()).unwrap_or_default()
    }

    fn simplify_values(&mut self, at: usize) -> Result<(), Error> {
        let (plan, values) = (self.session.plan, self.values(at));
        let each = |change: &dyn Fn(usize, f64) -> f64| {
            values.iter().enumerate().map(|(at, &value)| change(at, value)).collect()
        };
        let largest = values.iter().fold(0.0, |most: f64, &value| if value.abs() > most.abs() { value } else { most });
        let candidates: [Vec<f64>; 6] = [
            each(&|_, _| 1.0),
            each(&|_, _| to_digits(largest, 1)),
            each(&|at, _| (at % 8 + 1) as f64),
            each(&|_, value| value.round()),
            each(&|_, value| to_digits(value, 1)),
            each(&|_, value| to_digits(value, 3)),
        ];
        for candidate in candidates {
            let candidate = self.trial.with_values(plan, at, &candidate);
            if candidate == self.trial || self.attempt(candidate)? {
                break;
            }
        }
        Ok(())
    }
}

fn to_digits(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}
