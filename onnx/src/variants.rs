//! The ways in which one case can reach an ONNX runtime.

use std::collections::BTreeSet;

use opdiff_oracle::{Arithmetic, Case, Choice, Judge, Support, Tensor};

use crate::opsets;

/// What a model says of the shapes of its inputs.
#[derive(Clone, Copy, PartialEq)]
pub enum Shapes {
    Fixed,
    /// The lengths that may change have names, as an exporter's dynamic axes do.
    Symbolic,
    /// Nothing, and attributes are inputs too, so that many cases share the model.
    Any,
}

impl Shapes {
    pub fn of(case: &Case) -> Self {
        match () {
            () if case.variant.is("shapes", "symbolic") => Self::Symbolic,
            () if case.variant.is("shapes", "any") => Self::Any,
            () => Self::Fixed,
        }
    }
}

/// Adds the settings that every runtime has, unless `support` has its own choices for them.
pub fn declare(support: &mut Support, newest: i64) {
    let usual = opsets::USUAL.min(newest);
    let opsets = (opsets::OLDEST..=usual).rev().chain(usual + 1..=newest.min(opsets::NEWEST));
    let words = |words: &[&str]| words.iter().flat_map(|word| word.parse()).collect::<Vec<Choice>>();
    let common = [
        ("opset", opsets.map(|opset| (opset as u64).into()).collect()),
        ("shapes", words(&["fixed", "symbolic"])),
        ("weights", words(&["constant", "input"])),
    ];
    for (name, choices) in common.into_iter().filter(|(_, choices)| !choices.is_empty()) {
        support.variants.entry(name.into()).or_insert(choices);
    }
    support.constants = true;
}

/// A larger case is neither given symbols nor grown, since each try costs a run of the reference.
const MOST_ELEMENTS: usize = 1 << 14;

/// The lengths of the inputs that are `fed` which can grow while the case stays valid, and the case with them grown.
pub fn free_lengths(case: &Case, fed: &[usize]) -> (Vec<usize>, Case) {
    let lengths: BTreeSet<usize> = fed.iter().flat_map(|&at| case.inputs[at].tensor.shape()).copied().collect();
    let (mut free, mut grown) = (Vec::new(), case.with_nodes(case.nodes.clone(), None));
    // A length of 1 may be broadcast, and a runtime takes a symbol for a length that is not.
    for length in lengths.into_iter().filter(|&length| length > 1) {
        let mut next = grown.clone();
        for &at in fed {
            let (own, now) = (case.inputs[at].tensor.shape(), &grown.inputs[at].tensor);
            let doubled = own.iter().zip(now.shape()).map(|(&own, &now)| if own == length { 2 * own } else { now });
            let shape: Vec<usize> = doubled.collect();
            if shape.iter().product::<usize>() > MOST_ELEMENTS {
                return (free, grown);
            }
            next.inputs[at].tensor = repeated(now, &shape);
        }
        if Judge::new(&next, &Arithmetic::default()).invalid().is_none() {
            free.push(length);
            grown = next;
        }
    }
    (free, grown)
}

/// The elements of `tensor` over and over, in a larger shape.
fn repeated(tensor: &Tensor, shape: &[usize]) -> Tensor {
    tensor.take(shape, &(0..tensor.len()).cycle().take(shape.iter().product()).collect::<Vec<_>>())
}

/// Other data of the same kind. Integers stay, since they may be indices.
pub fn other_data(tensor: &Tensor) -> Tensor {
    match tensor.dtype().is_float() {
        true => tensor.take(tensor.shape(), &(0..tensor.len()).rev().collect::<Vec<_>>()),
        false => tensor.clone(),
    }
}
