//! A case as tasks: its calls in order, then their backward passes in reverse.

use std::ops::Range;

use opdiff_oracle::internal::calls;
use opdiff_oracle::{Answer, Case, DType, Failure, Spec};

use crate::batch::{Batch, download, words_of};
use crate::formula::Formula;
use crate::shader::buffer::NONE;
use crate::view::View;

/// A dense view, and the dtype that it holds.
type Output = (View, DType);

/// Where the answer to a case will lie.
pub(crate) struct Results {
    output: Output,
    more_outputs: Vec<Output>,
    grads: Vec<Option<Output>>,
    /// The places that indices name, each with the position of its node.
    places: Vec<(usize, View)>,
}

/// Adds a case to the batch. After an error, the batch must be rewound.
pub(crate) fn lower(batch: &mut Batch, case: &Case, dtypes: &[DType]) -> Result<Results, Failure> {
    let specs = case.specs().map_err(Failure::error)?;
    let mut values: Vec<View> = case.inputs.iter().map(|input| batch.upload(&input.tensor)).collect();
    let (mut formulas, mut places) = (Vec::new(), Vec::new());
    for call in calls(&case.nodes) {
        let node = &case.nodes[call.start];
        let (args, arg_specs): (_, Vec<&Spec>) =
            node.args.iter().map(|&arg| (values[arg].clone(), &specs[arg])).unzip();
        let formula = Formula::new(batch, &node.op, args, &arg_specs, dtypes)?;
        for node in &case.nodes[call.clone()] {
            values.push(batch.convert(formula.result(node.result), specs[values.len()].dtype));
        }
        places.extend(formula.places().map(|view| (call.end - 1, view.clone())));
        formulas.push((call, formula));
    }
    let grads = if case.upstream.is_some() { gradients(batch, case, &specs, &formulas) } else { Vec::new() };
    let mut output = |view: &View, value: usize| (batch.dense(view, &view.shape), specs[value].dtype);
    let more_values = case.more_outputs().map(|position| case.inputs.len() + position);
    Ok(Results {
        output: output(&values[values.len() - 1], values.len() - 1),
        more_outputs: more_values.map(|value| output(&values[value], value)).collect(),
        grads: grads.iter().enumerate().map(|(input, grad)| Some(output(grad.as_ref()?, input))).collect(),
        places,
    })
}

/// The gradient of each input. That of each value is rounded to its dtype once all its parts have arrived.
fn gradients(
    batch: &mut Batch,
    case: &Case,
    specs: &[Spec],
    formulas: &[(Range<usize>, Formula)],
) -> Vec<Option<View>> {
    let (inputs, tracked) = (case.inputs.len(), case.tracked());
    let mut grads: Vec<Option<View>> = vec![None; specs.len()];
    for (position, upstream) in case.outputs() {
        grads[inputs + position] = upstream.map(|upstream| batch.upload(upstream));
    }
    let finished = |batch: &mut Batch, grads: &mut [Option<View>], value: usize| {
        Some(batch.convert(&grads[value].take().filter(|_| tracked[value])?, specs[value].dtype))
    };
    for (call, formula) in formulas.iter().rev() {
        let arrived =
            |position: usize| Some((case.nodes[position].result, finished(batch, &mut grads, inputs + position)?));
        let upstreams: Vec<(usize, View)> = call.clone().filter_map(arrived).collect();
        let args = &case.nodes[call.start].args;
        let wanted: Vec<bool> = args.iter().map(|&value| tracked[value]).collect();
        for (&value, grad) in args.iter().zip(formula.backward(batch, upstreams, &wanted)) {
            grad.into_iter().for_each(|grad| batch.accumulate(&mut grads[value], grad));
        }
    }
    (0..inputs).map(|input| finished(batch, &mut grads, input)).collect()
}

impl Results {
    /// The answer, from the memory that came back.
    pub fn read(&self, case: &Case, memory: &[u32]) -> Result<Answer, Failure> {
        if let Some(&(position, _)) = self.places.iter().find(|(_, places)| words_of(memory, places).contains(&NONE)) {
            let node = &case.nodes[position];
            return Err(Failure::Error(format!("node {:?} ({}): an index is out of range", node.name, node.op.name())));
        }
        let tensor = |(view, dtype): &Output| download(memory, view, *dtype);
        let grads = self.grads.iter().map(|grad| grad.as_ref().map(tensor)).collect();
        Ok(Answer::new(tensor(&self.output), grads).with_more_outputs(self.more_outputs.iter().map(tensor).collect()))
    }
}
