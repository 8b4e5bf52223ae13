//! One pass of one primitive, as a kernel sees it.

use std::borrow::Cow;
use std::marker::PhantomData;

use opdiff_oracle::{DType, Failure, Tensor};
use opdiff_scalar::shared::gradient_fits;
use pulp::Arch;

use crate::lane::Lane;

pub(crate) type Result<T> = std::result::Result<T, Failure>;

/// What a backward pass has beside the operands.
#[derive(Clone, Copy)]
pub(crate) struct Backward<'a> {
    pub output: &'a Tensor,
    pub upstream: &'a Tensor,
    /// The operand whose gradient is asked for.
    pub arg: usize,
}

/// A call that computes in `R`.
pub(crate) struct Call<'a, R> {
    pub arch: Arch,
    pub args: &'a [&'a Tensor],
    pub backward: Option<Backward<'a>>,
    /// That of the operand which holds the data.
    dtype: DType,
    lane: PhantomData<R>,
}

impl<'a, R: Lane> Call<'a, R> {
    pub fn new(arch: Arch, args: &'a [&'a Tensor], backward: Option<Backward<'a>>, dtype: DType) -> Self {
        Self { arch, args, backward, dtype, lane: PhantomData }
    }

    pub fn values(&self, arg: usize) -> Cow<'a, [R]> {
        R::widened(self.args[arg])
    }

    pub fn shape(&self, arg: usize) -> &'a [usize] {
        self.args[arg].shape()
    }

    /// In a backward pass: the gradient that arrives at a result of this shape, and the operand that it goes to.
    pub fn upstream(&self, shape: &[usize]) -> Result<Option<(Cow<'a, [R]>, usize)>> {
        let Some(Backward { upstream, arg, .. }) = self.backward else { return Ok(None) };
        gradient_fits(self.args, shape, upstream, arg)?;
        Ok(Some((R::widened(upstream), arg)))
    }

    /// The result of this shape, or in a backward pass the gradient of the operand.
    pub fn finish(&self, values: Vec<R>, shape: &[usize]) -> Tensor {
        match self.backward {
            None => R::rounded(values, self.dtype, shape),
            Some(Backward { arg, .. }) => R::rounded(values, self.args[arg].dtype(), self.shape(arg)),
        }
    }
}
