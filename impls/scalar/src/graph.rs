//! Running a whole case, so that each formula's forward pass runs once.

use opdiff_oracle::internal::{Operator, Primitive};
use opdiff_oracle::{Answer, Case, DType, Kernels, Op, Tensor};

use crate::check::{Result, run_case};
use crate::formula::{Primitives, Tape};

/// Runs a case on an implementation of the primitives.
pub fn run_taped(kernels: &mut (impl Primitives + Kernels), case: &Case) -> Result<Answer> {
    run_case(&mut Taping { kernels, has_backward: case.upstream.is_some(), tapes: Vec::new() }, case)
}

struct Taping<'a, K> {
    kernels: &'a mut K,
    has_backward: bool,
    /// Each with the address of its node's op, which tells the calls of one case apart.
    tapes: Vec<(*const Op, Tape)>,
}

impl<K: Primitives + Kernels> Kernels for Taping<'_, K> {
    fn forward(&mut self, op: &Op, args: &[&Tensor]) -> Result<Tensor> {
        self.kernels.forward(op, args)
    }

    fn backward(
        &mut self,
        op: &Op,
        args: &[&Tensor],
        output: &Tensor,
        upstream: &Tensor,
        arg: usize,
    ) -> Result<Tensor> {
        self.kernels.backward(op, args, output, upstream, arg)
    }

    fn forward_all(&mut self, op: &Op, args: &[&Tensor]) -> Result<Vec<Tensor>> {
        if let Some(results) = self.kernels.fused_results(op, args) {
            return Ok(results);
        }
        let tape = Tape::record(self.kernels, op, args)?;
        let results = tape.results(args);
        if self.has_backward {
            self.tapes.push((op, tape));
        }
        Ok(results)
    }

    fn backward_all(
        &mut self,
        op: &Op,
        args: &[&Tensor],
        results: &[Tensor],
        upstreams: &[Option<Tensor>],
        wanted: &[bool],
    ) -> Result<Vec<Option<Tensor>>> {
        match self.tapes.iter().rposition(|&(taped, _)| std::ptr::eq(taped, op)) {
            Some(at) => self.tapes.swap_remove(at).1.gradients(self.kernels, args, upstreams, wanted),
            None => self.kernels.backward_all(op, args, results, upstreams, wanted),
        }
    }

    fn accumulate(&mut self, earlier: Tensor, later: Tensor) -> Result<Tensor> {
        if earlier.spec() == later.spec() && DType::FLOATS.contains(&earlier.dtype()) {
            self.kernels.value(&Primitive::Arithmetic(Operator::Add), &[&earlier, &later])
        } else {
            self.kernels.accumulate(earlier, later)
        }
    }
}
