//! Reductions over axes.

use opdiff_oracle::ops::Reduce;
use opdiff_oracle::{Shape, Tensor, internal};

use crate::check::{Result, floats};
use crate::fold::{self, Fold, Links};
use crate::kernel::Kernel;
use crate::moves::Source;
use crate::shape::{axes, elements, stretched};

/// The shape of the result with each reduced axis kept at length 1, and as it is.
pub fn reduced_shapes(attrs: &Reduce, x: &Tensor) -> Result<(Shape, Shape)> {
    let reduced = axes(attrs.axes.as_deref().filter(|axes| !axes.is_empty()), x.rank())?;
    let kept: Shape = (0..x.rank()).map(|axis| if reduced.contains(&axis) { 1 } else { x.shape()[axis] }).collect();
    let shape = (0..x.rank()).filter(|axis| attrs.keepdims || !reduced.contains(axis)).map(|axis| kept[axis]).collect();
    Ok((kept, shape))
}

/// For each element of the operand, the one of the result that it goes into.
struct Targets(Vec<usize>);

impl Links for Targets {
    fn each(&self, mut visit: impl FnMut(usize, Source)) {
        self.0.iter().enumerate().for_each(|(at, &out)| visit(out, Source { arg: 0, at }));
    }
}

pub(crate) fn reduce(attrs: &Reduce, how: internal::Fold, x: &Tensor) -> Result<Box<dyn Kernel>> {
    floats(&[x])?;
    let (kept, shape) = reduced_shapes(attrs, x)?;
    let fold = match how {
        internal::Fold::Sum => Fold::Sum,
        internal::Fold::Mean => Fold::Mean(vec![x.len() / elements(&shape).max(1)]),
        internal::Fold::Prod => Fold::Product,
        internal::Fold::Extreme(extreme) => extreme.into(),
    };
    Ok(fold::kernel(fold, shape, Targets(stretched(&kept, x.shape())), &[x]))
}
