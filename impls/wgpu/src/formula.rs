//! One call of an op as tasks: the primitives of its formula in order, and their backward passes in reverse.
//!
//! Inside a call, floats below `f32` are not rounded. Its caller rounds what comes out.

use opdiff_oracle::internal::Program;
use opdiff_oracle::{DType, Failure, Op, Spec};

use crate::batch::Batch;
use crate::primitives::{self, Lowered};
use crate::view::View;

/// A call whose forward pass is in the batch.
pub(crate) struct Formula {
    program: Program,
    /// The numbers of the values that are results.
    results: Vec<usize>,
    /// The operands, and then the result of each primitive.
    values: Vec<View>,
    lowered: Vec<Lowered>,
}

impl Formula {
    /// `dtypes` are those that the adapter has.
    pub fn new(
        batch: &mut Batch,
        op: &Op,
        args: Vec<View>,
        specs: &[&Spec],
        dtypes: &[DType],
    ) -> Result<Self, Failure> {
        let (mut program, results) = op.program(specs).map_err(Failure::error)?;
        // These formulas use `f64` only to hold integers, and few adapters have it.
        if matches!(op, Op::MatmulInteger(_) | Op::QLinearMatmul(_)) {
            program.specs.iter_mut().filter(|spec| spec.dtype == DType::F64).for_each(|spec| spec.dtype = DType::I64);
        }
        if let Some(spec) = program.specs.iter().find(|spec| !dtypes.contains(&spec.dtype)) {
            return Err(Failure::unsupported(format!("dtype {} on this adapter", spec.dtype)));
        }
        let (mut values, mut lowered) = (args, Vec::with_capacity(program.steps.len()));
        for step in &program.steps {
            let operands: Vec<View> = step.args.iter().map(|&arg| values[arg].clone()).collect();
            let out = &program.specs[values.len()];
            let from = step.args.first().map_or(out.dtype, |&arg| program.specs[arg].dtype);
            let primitive = primitives::lower(batch, &step.primitive, &operands, from, out)?;
            values.push(primitive.result.clone());
            lowered.push(primitive);
        }
        Ok(Self { program, results: results.to_vec(), values, lowered })
    }

    pub fn result(&self, position: usize) -> &View {
        &self.values[self.results[position]]
    }

    /// The places that its indices name. A `NONE` among them makes the case invalid.
    pub fn places(&self) -> impl Iterator<Item = &View> {
        self.lowered.iter().filter_map(|primitive| primitive.places.as_ref())
    }

    /// The gradient of each operand that is `wanted`, from those that arrive at some results, by position.
    pub fn backward(&self, batch: &mut Batch, upstreams: Vec<(usize, View)>, wanted: &[bool]) -> Vec<Option<View>> {
        let tracked = self.program.tracked(wanted.iter().copied());
        let mut grads: Vec<Option<View>> = vec![None; self.values.len()];
        for (position, upstream) in upstreams.into_iter().filter(|&(position, _)| tracked[self.results[position]]) {
            batch.accumulate(&mut grads[self.results[position]], upstream);
        }
        for (step, lowered) in self.program.steps.iter().zip(&self.lowered).rev() {
            let Some(arrived) = grads.pop().flatten() else { continue };
            for (arg, &value) in step.args.iter().enumerate().filter(|&(_, &value)| tracked[value]) {
                let operand = &self.values[value];
                let grad = match &lowered.backward {
                    Some(backward) if operand.len() > 0 => backward(batch, &arrived, arg),
                    _ => Batch::zero(operand.dtype).stretched(&operand.shape),
                };
                batch.accumulate(&mut grads[value], grad);
            }
        }
        grads
    }
}
