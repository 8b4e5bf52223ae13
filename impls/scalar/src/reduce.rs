//! Reductions over axes.

use opdiff_oracle::ops::Reduce;
use opdiff_oracle::{Shape, Tensor};

use crate::check::{Result, floats};
use crate::fold::{self, Fold};
use crate::kernel::Kernel;
use crate::moves::Source;
use crate::shape::{axes, elements, stretched};

fn reduced_axes(attrs: &Reduce, x: &Tensor) -> Result<Shape> {
    axes(attrs.axes.as_deref().filter(|axes| !axes.is_empty()), x.rank())
}

/// The shape of the result, with each reduced axis kept at length 1.
fn kept(x: &Tensor, reduced: &[usize]) -> Shape {
    (0..x.rank()).map(|axis| if reduced.contains(&axis) { 1 } else { x.shape()[axis] }).collect()
}

pub(crate) fn reduce(attrs: &Reduce, fold: Fold, x: &Tensor) -> Result<Box<dyn Kernel>> {
    floats(&[x])?;
    let reduced = reduced_axes(attrs, x)?;
    let kept = kept(x, &reduced);
    let links = stretched(&kept, x.shape()).into_iter().enumerate().map(|(at, out)| (out, Source { arg: 0, at }));
    let shape = (0..x.rank()).filter(|axis| attrs.keepdims || !reduced.contains(axis)).map(|axis| kept[axis]);
    Ok(fold::kernel(fold, shape.collect(), links.collect(), &[x]))
}

pub(crate) fn mean(attrs: &Reduce, x: &Tensor) -> Result<Box<dyn Kernel>> {
    let reduced = reduced_axes(attrs, x)?;
    let divisor = reduced.iter().map(|&axis| x.shape()[axis]).product();
    reduce(attrs, Fold::Mean(vec![divisor; elements(&kept(x, &reduced))]), x)
}
