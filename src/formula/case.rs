//! A trial as the judge sees it: a case of one op, which carries the formula.

use super::plan::Plan;
use super::subject::Traced;
use super::trial::Trial;
use crate::{Answer, Case, Input, Mismatch, Node, Op, Tensor};

const RESULT: &str = "output_";

pub(super) fn result_name(result: usize) -> String {
    format!("{RESULT}{result}")
}

/// The position of the result that a wrong element lies in.
pub(super) fn result_of(wrong: &Mismatch) -> usize {
    wrong.output.as_ref().and_then(|name| name.strip_prefix(RESULT)?.parse().ok()).unwrap_or(0)
}

/// No gradient arrives at a further output that the kernel has `detached`.
pub(super) fn of(plan: &Plan, trial: &Trial, traced: &Traced, detached: &[usize]) -> Case {
    let pairs = plan.operands.iter().zip(&trial.operands);
    let inputs =
        pairs.map(|(parameter, operand)| Input::new(parameter.name.clone(), operand.tensor.0.clone(), operand.grad));
    let upstream = |result: usize| Some(trial.upstreams.get(result)?.as_ref()?.tensor.0.clone());
    let args: Vec<usize> = (0..plan.operands.len()).collect();
    let node = |result: usize| {
        let mut node = Node::new(result_name(result), Op::Custom(traced.op.clone()), &args);
        node.result = result;
        node.upstream = (result > 0 && !detached.contains(&result)).then(|| upstream(result)).flatten().map(Box::new);
        node
    };
    Case::new(inputs.collect(), (0..traced.results.len()).rev().map(node).collect(), upstream(0))
}

pub(super) fn outputs(answer: &Answer) -> impl Iterator<Item = &Tensor> {
    std::iter::once(&answer.output).chain(&answer.more_outputs)
}
