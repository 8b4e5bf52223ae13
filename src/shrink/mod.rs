//! Making a failing case as simple as it can be while it shows the same fault.

pub(crate) mod axes;
pub(crate) mod edit;
pub(crate) mod moves;
mod order;

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

pub(crate) use order::complexity;

use crate::{Arithmetic, Case, DType, Judge};

/// The elements that the candidates of one search may hold in all. It bounds the work on a huge case.
const EFFORT: usize = 1 << 25;

/// What a test says of a candidate.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Attempt {
    SameFault,
    Other,
    /// No more candidates are wanted.
    Stop,
}

/// The simplest case that moves from `case` reach while `test` sees the same fault. An invalid case stays invalid.
pub(crate) fn shrink(case: &Case, mut test: impl FnMut(&Case) -> Attempt) -> Case {
    let invalid = |case: &Case| {
        Judge::new(case, &Arithmetic::default()).invalid().map(|invalid| crate::message::gist(&invalid.message))
    };
    let cause = invalid(case);
    let (mut best, mut least) = (case.clone(), complexity(case));
    let (mut tried, mut effort) = (HashSet::new(), EFFORT + 32 * case.input_elements());
    let mut idle_moves = 0;
    for offer_candidates in moves::MOVES.iter().cycle() {
        idle_moves += 1;
        while effort > 0 {
            let current = best.clone();
            offer_candidates(&current, &mut |candidate| {
                effort = effort.saturating_sub(candidate.input_elements() + 32);
                let candidate = if cause.is_some() {
                    Some(edit::pruned(candidate)).filter(|pruned| invalid(pruned) == cause)
                } else {
                    edit::refit(candidate)
                };
                let Some((simpler, candidate)) = candidate.map(|case| (complexity(&case), case)) else {
                    return effort == 0;
                };
                match if simpler < least && tried.insert(fingerprint(&candidate)) {
                    test(&candidate)
                } else {
                    Attempt::Other
                } {
                    Attempt::SameFault => (best, least) = (candidate, simpler),
                    Attempt::Stop => effort = 0,
                    Attempt::Other => return effort == 0,
                }
                true
            });
            if best == current {
                break;
            }
            idle_moves = 1;
        }
        if idle_moves >= moves::MOVES.len() {
            break;
        }
    }
    renamed(best)
}

/// Names that say what each value is, and do not depend on the case that it came from.
fn renamed(mut case: Case) -> Case {
    let floats = case.inputs.iter().filter(|input| input.tensor.dtype().is_float()).count();
    let mut taken: Vec<&str> = Vec::new();
    for input in &mut case.inputs {
        let stem = match input.tensor.dtype() {
            dtype if dtype.is_float() => "x",
            DType::Bool => "mask",
            DType::I8 | DType::U8 => "q",
            _ => "i",
        };
        let number = taken.iter().filter(|&&earlier| earlier == stem).count();
        input.name =
            if number == 0 && (stem != "x" || floats == 1) { stem.into() } else { format!("{stem}{number}").into() };
        taken.push(stem);
    }
    let last = case.nodes.len() - 1;
    for (position, node) in case.nodes.iter_mut().enumerate() {
        node.name = if position == last { "y".into() } else { format!("t{position}").into() };
    }
    case
}

/// A hash of all but the values of the tensors that are no constants: of what a compiler sees.
pub(crate) fn structure(case: &Case) -> u64 {
    digest(case, false)
}

pub(crate) fn fingerprint(case: &Case) -> u64 {
    digest(case, true)
}

fn digest(case: &Case, with_data: bool) -> u64 {
    let (mut hasher, mut bytes) = (DefaultHasher::new(), Vec::new());
    let upstreams = case.outputs().filter_map(|(_, upstream)| Some((upstream?, false)));
    for (tensor, is_constant) in case.inputs.iter().map(|input| (&input.tensor, input.constant)).chain(upstreams) {
        (tensor.dtype(), tensor.shape()).hash(&mut hasher);
        if with_data || is_constant {
            tensor.write_le_bytes(&mut bytes);
        }
    }
    case.inputs.iter().for_each(|input| (input.grad, input.constant).hash(&mut hasher));
    case.variant.hash(&mut hasher);
    case.nodes.iter().for_each(|node| {
        (node.op.name(), node.op.stated_attrs(), &node.args, node.result, node.is_output).hash(&mut hasher)
    });
    bytes.hash(&mut hasher);
    hasher.finish()
}
