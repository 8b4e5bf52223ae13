//! A case as steps: its nodes in order, then their backward passes in reverse.

use opdiff_oracle::{Answer, Case, DType, Failure};

use crate::ops::{self, Lowered};
use crate::program::{Program, download, words_of};
use crate::shader::NONE;
use crate::shader::elementwise::formula;
use crate::view::View;

/// Where the answer to a case will lie. All views are dense.
pub(crate) struct Results {
    output: View,
    grads: Vec<Option<View>>,
    /// The places of each node that has indices, by its position.
    places: Vec<(usize, View)>,
}

/// Adds a case to the program. After an error, the program must be rewound.
pub(crate) fn lower(program: &mut Program, case: &Case, dtypes: &[DType]) -> Result<Results, Failure> {
    let specs = case.specs().map_err(Failure::error)?;
    if let Some(spec) = specs.iter().find(|spec| spec.dtype.is_float() && !dtypes.contains(&spec.dtype)) {
        return Err(Failure::unsupported(format!("dtype {} on this adapter", spec.dtype)));
    }
    let mut values: Vec<View> = case.inputs.iter().map(|input| program.upload(&input.tensor)).collect();
    let mut nodes = Vec::with_capacity(case.nodes.len());
    for node in &case.nodes {
        let args: Vec<View> = node.args.iter().map(|&arg| values[arg].clone()).collect();
        let lowered = ops::lower(program, &node.op, &args, &specs[values.len()])?;
        values.push(lowered.result.clone());
        nodes.push(lowered);
    }
    let grads = gradients(program, case, &nodes);
    let mut dense = |view: &View| program.dense(view, &view.shape);
    Ok(Results {
        output: dense(&values[values.len() - 1]),
        grads: grads.iter().map(|grad| grad.as_ref().map(&mut dense)).collect(),
        places: nodes.into_iter().enumerate().filter_map(|(at, node)| Some((at, node.places?))).collect(),
    })
}

fn gradients(program: &mut Program, case: &Case, nodes: &[Lowered]) -> Vec<Option<View>> {
    let Some(upstream) = &case.upstream else { return Vec::new() };
    let tracked = case.tracked();
    let mut grads: Vec<Option<View>> = vec![None; tracked.len() - 1];
    grads.push(Some(program.upload(upstream)));
    for (node, lowered) in case.nodes.iter().zip(nodes).rev() {
        let Some(arrived) = grads.pop().flatten() else { continue };
        for (arg, &value) in node.args.iter().enumerate().filter(|&(_, &value)| tracked[value]) {
            let grad = (lowered.backward)(program, &arrived, arg);
            grads[value] = Some(match &grads[value] {
                Some(earlier) => program.map(formula::ADD, &[earlier, &grad], grad.dtype, &grad.shape),
                None => grad,
            });
        }
    }
    grads
}

impl Results {
    /// The answer, from the memory that came back.
    pub fn read(&self, case: &Case, memory: &[u32]) -> Result<Answer, Failure> {
        if let Some(&(position, _)) = self.places.iter().find(|(_, places)| words_of(memory, places).contains(&NONE)) {
            let node = &case.nodes[position];
            return Err(Failure::Error(format!("node {:?} ({}): an index is out of range", node.name, node.op.name())));
        }
        let grads = self.grads.iter().map(|grad| grad.as_ref().map(|grad| download(memory, grad))).collect();
        Ok(Answer::new(download(memory, &self.output), grads))
    }
}
