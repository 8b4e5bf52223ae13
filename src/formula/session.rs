//! Running one trial, and judging what comes of it.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::plan::{self, Lengths, Plan};
use super::store::Store;
use super::subject::{Callee, Outputs, Reply, Subject, Traced};
use super::trial::Trial;
use super::{case, leeway};
use crate::{Answer, Arithmetic, Case, Class, DType, Error, Fault, Judge, Tally, Tensor, Verdict};

/// A formula, or what it says to lengths that it does not take.
pub(super) type Tracing = Result<Rc<Traced>, String>;

pub(super) enum Outcome {
    Pass(Pass),
    /// The formula has no value there, as a logarithm has none below zero.
    Undefined,
    Unsupported(String),
    Fail(Fault),
}

#[derive(Default)]
pub(super) struct Pass {
    pub tally: Tally,
    /// Whether most bounds of the outputs are tight, and whether there are gradients of which that is so.
    pub judges_outputs: bool,
    pub judges_gradients: bool,
    /// Whether a later call gave another answer, also inside the bounds.
    pub varies: bool,
}

impl Outcome {
    pub fn fault(self) -> Option<Fault> {
        if let Self::Fail(fault) = self { Some(fault) } else { None }
    }
}

pub(super) struct Session<'a> {
    pub plan: &'a Plan,
    pub subject: &'a mut dyn Subject,
    pub store: Store,
    /// Whether the kernel has a backward pass, once that is known.
    pub differentiates: Option<bool>,
    /// How long each call of the last trial took.
    pub call_times: Vec<Duration>,
    traces: HashMap<(DType, DType, Lengths), Tracing>,
}

impl<'a> Session<'a> {
    pub fn new(plan: &'a Plan, subject: &'a mut dyn Subject, store: Store) -> Self {
        let differentiates = plan.requires_gradients.then_some(true);
        Self { plan, subject, store, differentiates, call_times: Vec::new(), traces: HashMap::new() }
    }

    pub fn trace(&mut self, dtype: DType, lengths: &Lengths) -> Result<Tracing, Error> {
        self.trace_for(&self.plan.arithmetic, dtype, lengths)
    }

    fn trace_for(&mut self, arithmetic: &Arithmetic, dtype: DType, lengths: &Lengths) -> Result<Tracing, Error> {
        let key = (dtype, plan::sums(arithmetic, dtype), lengths.clone());
        if let Some(known) = self.traces.get(&key) {
            return Ok(known.clone());
        }
        let traced = self.subject.trace(&self.plan.specs(dtype, lengths), dtype, key.1)?.map(Rc::new);
        self.traces.insert(key, traced.clone());
        Ok(traced)
    }

    /// The same trial at other lengths or in another dtype, if the formula takes those.
    pub fn resized(
        &mut self,
        trial: &Trial,
        dtype: DType,
        lengths: &Lengths,
        keeps_end: bool,
    ) -> Result<Option<Trial>, Error> {
        Ok(self.trace(dtype, lengths)?.ok().map(|traced| trial.resized(self.plan, &traced, dtype, lengths, keeps_end)))
    }

    /// Calls the kernel this often on one trial, or until an answer is wrong.
    pub fn examine(&mut self, trial: &Trial, calls: usize) -> Result<Outcome, Error> {
        self.examine_as(Callee::Kernel, &self.plan.arithmetic, trial, calls)
    }

    pub fn examine_as(
        &mut self,
        callee: Callee,
        arithmetic: &Arithmetic,
        trial: &Trial,
        calls: usize,
    ) -> Result<Outcome, Error> {
        let Ok(traced) = self.trace_for(arithmetic, trial.dtype, &trial.lengths)? else {
            return Ok(Outcome::Undefined);
        };
        self.store.note_running(trial);
        self.call_times.clear();
        let first = self.call(callee, trial, &traced)?;
        let mut outcome = self.judge(callee, arithmetic, trial, &traced, &first)?;
        for _ in 1..calls {
            let Outcome::Pass(pass) = &mut outcome else { break };
            let again = self.call(callee, trial, &traced)?;
            if again != first {
                pass.varies = true;
                let message = "two calls on the same operands gave different answers, both inside the bounds";
                let strict = self.plan.deterministic.then(|| Fault::new(Class::Flaky, message));
                let wrong = self.judge(callee, arithmetic, trial, &traced, &again)?.fault().map(by_chance);
                outcome = wrong.or(strict).map_or(outcome, Outcome::Fail);
            }
        }
        Ok(outcome)
    }

    /// Whether any of this many calls is right.
    pub fn examine_for_a_pass(&mut self, trial: &Trial, calls: usize) -> Result<bool, Error> {
        for _ in 0..calls {
            if let Outcome::Pass(_) = self.examine(trial, 1)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn call(&mut self, callee: Callee, trial: &Trial, traced: &Traced) -> Result<Reply, Error> {
        let start = Instant::now();
        let reply = self.subject.run(callee, trial, traced);
        self.call_times.push(start.elapsed());
        reply.inspect_err(|_| self.store.note_crash(&case::of(self.plan, trial, traced, &[])))
    }

    fn judge(
        &mut self,
        callee: Callee,
        arithmetic: &Arithmetic,
        trial: &Trial,
        traced: &Traced,
        reply: &Reply,
    ) -> Result<Outcome, Error> {
        let given = match reply {
            Reply::Answer(given) => given,
            Reply::Unsupported { unsupported } => return Ok(Outcome::Unsupported(unsupported.clone())),
            Reply::Fault { fault } => {
                // A kernel may refuse what the formula has no value for.
                let case = case::of(self.plan, &trial.forward_only(), traced, &[]);
                let is_undefined = fault.class == Class::Error
                    && Judge::new(&case, arithmetic).answer().map_or(true, |right| has_nan(&right));
                return Ok(if is_undefined { Outcome::Undefined } else { Outcome::Fail(fault.clone()) });
            }
        };
        let has_gradients = trial.has_gradients() && !given.detached.contains(&0);
        let owes_gradients =
            callee == Callee::Kernel && trial.has_gradients() && *self.differentiates.get_or_insert(has_gradients);
        let forward;
        let trial = if has_gradients || owes_gradients {
            trial
        } else {
            forward = trial.forward_only();
            &forward
        };
        compare(case::of(self.plan, trial, traced, &given.detached), arithmetic, given)
    }
}

/// A fault that a call on the same operands did not have.
pub(super) fn by_chance(mut fault: Fault) -> Fault {
    fault.class = Class::Flaky;
    fault.message = format!("{}\nanother call on the same operands was right", fault.message).trim().to_owned();
    fault
}

fn has_nan(answer: &Answer) -> bool {
    case::outputs(answer).any(|tensor| !tensor.is_finite() && (0..tensor.len()).any(|at| tensor.get(at).is_nan()))
}

fn compare(mut case: Case, arithmetic: &Arithmetic, given: &Outputs) -> Result<Outcome, Error> {
    let grads = given.grads.iter().filter(|_| case.upstream.is_some()).map(|grad| grad.clone().map(|grad| grad.0));
    let mut outputs = given.outputs.iter().map(|output| output.0.clone());
    let main = outputs.next().ok_or_else(|| Error::CouldNotRun("an answer has no output".into()))?;
    let answer = Answer::new(main, grads.collect()).with_more_outputs(outputs.collect());
    if let Err(invalid) = case.specs() {
        return match invalid.over_limit {
            true => Ok(Outcome::Unsupported(invalid.message)),
            false => Err(Error::CouldNotRun(format!("the reference does not take the traced formula: {invalid}"))),
        };
    }
    let (judge, outputs) = (Judge::new(&case, arithmetic), case::outputs(&answer).map(Tensor::len).sum::<usize>());
    let (is_nan, is_finite) = (has_nan(&answer), answer.grads.iter().flatten().all(Tensor::is_finite));
    let pass = |tally: Tally| {
        let is_judged = |elements: u64| elements > 0 && (2 * tally.not_judged < elements);
        let judges_gradients = is_finite && is_judged(tally.elements.saturating_sub(outputs as u64));
        Outcome::Pass(Pass { tally, judges_outputs: is_judged(outputs as u64), judges_gradients, varies: false })
    };
    let answer = Ok(answer);
    Ok(match (judge.verdict(&answer), &answer) {
        // An index is out of range.
        _ if judge.invalid().is_some() => Outcome::Undefined,
        (Verdict::Pass(_), _) if is_nan => Outcome::Undefined,
        (Verdict::Pass(tally), _) => pass(tally),
        (Verdict::Fail(fault), Ok(answer)) => match judge.answer() {
            Ok(right) if has_nan(&right) => Outcome::Undefined,
            // Where the formula has no derivative, as a norm has none at zero, libraries give what they like.
            Ok(right) if !right.grads.iter().flatten().all(Tensor::is_finite) => {
                drop(judge);
                case.upstream = None;
                return compare(case, arithmetic, given);
            }
            Ok(right) => {
                let tally = fault.tally;
                leeway::beyond(&case, &judge, &right, answer, fault).map_or_else(|| pass(tally), Outcome::Fail)
            }
            Err(_) => Outcome::Undefined,
        },
        (Verdict::Unsupported(why), _) => Outcome::Unsupported(why),
        _ => Outcome::Undefined,
    })
}
