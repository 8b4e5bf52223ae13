//! `where`, `maximum` and `minimum`.

use opdiff_oracle::{DType, Shape, Tensor};

use crate::check::{Result, ensure, floats, one_dtype};
use crate::fold::{self, Fold};
use crate::kernel::Kernel;
use crate::moves::{Moves, Source};
use crate::shape::{broadcast, stretched};

/// Validates a `where`, and gives the shape of its result.
pub fn chosen_shape(args: &[&Tensor]) -> Result<Shape> {
    ensure!(args[0].dtype() == DType::Bool, "the condition must be bool, not {}", args[0].dtype());
    one_dtype(&args[1..])?;
    broadcast(&broadcast(args[0].shape(), args[1].shape())?, args[2].shape())
}

pub(crate) fn choose(args: &[&Tensor]) -> Result<Moves> {
    let shape = chosen_shape(args)?;
    let (holds, reads) = (args[0].to_vec::<bool>(), [0, 1, 2].map(|arg| stretched(args[arg].shape(), &shape)));
    let source = |(out, &condition): (usize, &usize)| {
        let arg = if holds[condition] { 1 } else { 2 };
        Some(Source { arg, at: reads[arg][out] })
    };
    Ok(Moves { data: 1, ..Moves::new(shape, reads[0].iter().enumerate().map(source).collect()) })
}

pub(crate) fn extreme(fold: Fold, args: &[&Tensor]) -> Result<Box<dyn Kernel>> {
    floats(args)?;
    let shape = broadcast(args[0].shape(), args[1].shape())?;
    let mut links = Vec::new();
    for (arg, operand) in args.iter().enumerate() {
        links.extend(stretched(operand.shape(), &shape).into_iter().map(|at| Source { arg, at }).enumerate());
    }
    Ok(fold::kernel(fold, shape, links, args))
}
