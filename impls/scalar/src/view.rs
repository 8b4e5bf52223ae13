//! Ops that read their operand with other strides.

use opdiff_oracle::ops::Slice;
use opdiff_oracle::{DType, Element, Shape, Tensor, with_any_element};
use smallvec::SmallVec;

use crate::check::{Result, ensure};
use crate::kernel::{Kernel, Real, rounded, widened};
use crate::rows::Rows;
use crate::shape::{axes, broadcast, counts, elements, limited, strides};

pub(crate) struct View {
    shape: Shape,
    rows: Rows<1>,
}

/// What one axis of a view reads on that axis of its operand.
#[derive(Clone, Copy)]
struct Progression {
    first: usize,
    count: usize,
    step: isize,
}

impl Progression {
    fn whole(count: usize) -> Self {
        Self { first: 0, count, step: 1 }
    }
}

fn by_axis(x: &Tensor, reads: &[Progression]) -> View {
    let strides = strides(x.shape());
    let start: usize = reads.iter().zip(&strides).map(|(read, stride)| read.first * stride).sum();
    let axes = reads.iter().zip(&strides).map(|(read, &stride)| (read.count, [read.step * stride as isize]));
    View { shape: reads.iter().map(|read| read.count).collect(), rows: Rows::new([start as isize], axes.rev()) }
}

/// The shape of an `expand`.
pub fn expanded(to: &[i64], x: &Tensor) -> Result<Shape> {
    broadcast(x.shape(), &counts("a length", to, 0)?)
}

pub(crate) fn expand(to: &[i64], x: &Tensor) -> Result<View> {
    let shape = expanded(to, x)?;
    Ok(View { rows: Rows::broadcast(&shape, [x.shape()]), shape })
}

pub(crate) fn reshape(to: &[i64], x: &Tensor) -> Result<View> {
    let shape = limited(counts("a length", to, 0)?)?;
    ensure!(elements(&shape) == x.len(), "shape {:?} cannot be read as {shape:?}", x.shape());
    Ok(View { shape, rows: Rows::new([0], [(x.len(), [1])].into_iter()) })
}

pub(crate) fn permute(perm: Option<&[i64]>, x: &Tensor) -> Result<View> {
    let order = if perm.is_some() { axes(perm, x.rank())? } else { (0..x.rank()).rev().collect() };
    ensure!(order.len() == x.rank(), "perm names {} of {} axes", order.len(), x.rank());
    let (lens, strides) = (x.shape(), strides(x.shape()));
    let rows = Rows::new([0], order.iter().rev().map(|&axis| (lens[axis], [strides[axis] as isize])));
    Ok(View { shape: order.iter().map(|&axis| lens[axis]).collect(), rows })
}

pub(crate) fn slice(attrs: &Slice, x: &Tensor) -> Result<View> {
    let listed = attrs.starts.len();
    let steps = attrs.steps.clone().unwrap_or_else(|| vec![1; listed]);
    let axes = axes(Some(&attrs.axes.clone().unwrap_or_else(|| (0..listed as i64).collect())), x.rank())?;
    ensure!(
        [attrs.ends.len(), axes.len(), steps.len()] == [listed; 3],
        "starts, ends, axes and steps differ in length"
    );
    let mut reads: SmallVec<[Progression; 6]> = x.shape().iter().map(|&len| Progression::whole(len)).collect();
    for (at, &axis) in axes.iter().enumerate() {
        let (len, step) = (x.shape()[axis] as i64, steps[at]);
        ensure!(step != 0, "a step cannot be 0");
        let [start, end] = [attrs.starts[at], attrs.ends[at]].map(|index| if index < 0 { index + len } else { index });
        let first = start.max(0).min(if step > 0 { len } else { len - 1 });
        let span = if step > 0 { end.clamp(0, len) - first } else { first - end.clamp(-1, len) };
        let count = (span.max(0) as u64).div_ceil(step.unsigned_abs()) as usize;
        // A step that is never taken may be too large to multiply by a stride.
        reads[axis] =
            Progression { first: first.max(0) as usize, count, step: if count > 1 { step as isize } else { 0 } };
    }
    Ok(by_axis(x, &reads))
}

pub(crate) fn flip(flipped: &[i64], x: &Tensor) -> Result<View> {
    let mut reads: SmallVec<[Progression; 6]> = x.shape().iter().map(|&len| Progression::whole(len)).collect();
    for axis in axes(Some(flipped), x.rank())? {
        reads[axis] = Progression { first: reads[axis].count.saturating_sub(1), step: -1, ..reads[axis] };
    }
    Ok(by_axis(x, &reads))
}

pub(crate) fn tile(repeats: &[i64], x: &Tensor) -> Result<View> {
    ensure!(repeats.len() == x.rank(), "{} repeats do not fit rank {}", repeats.len(), x.rank());
    let (repeats, lens, strides) = (counts("repeats", repeats, 0)?, x.shape(), strides(x.shape()));
    let shape = limited(repeats.iter().zip(lens).map(|(times, len)| times * len).collect())?;
    if shape.contains(&0) {
        return Ok(View { shape, rows: Rows::new([0], [(0, [0])].into_iter()) });
    }
    let axes = (0..x.rank()).rev().flat_map(|axis| [(lens[axis], [strides[axis] as isize]), (repeats[axis], [0])]);
    Ok(View { shape, rows: Rows::new([0], axes) })
}

impl View {
    fn copy<T: Element>(&self, x: &[T]) -> Tensor {
        let Rows { width, strides: [stride], .. } = self.rows;
        let mut out = Vec::with_capacity(elements(&self.shape));
        for [start] in self.rows.clone() {
            if stride == 1 {
                out.extend_from_slice(&x[start..start + width]);
            } else {
                out.extend((0..width as isize).map(|step| x[start.wrapping_add_signed(step * stride)]));
            }
        }
        Tensor::new(&self.shape, out)
    }

    fn add_back<R: Real>(&self, x: &Tensor, upstream: &Tensor) -> Tensor {
        let Rows { width, strides: [stride], .. } = self.rows;
        let (mut grad, upstream) = (vec![R::ZERO; x.len()], widened::<R>(upstream));
        for ([start], row) in self.rows.clone().zip(upstream.chunks_exact(width.max(1))) {
            if stride == 1 {
                grad[start..].iter_mut().zip(row).for_each(|(grad, &arriving)| *grad += arriving);
            } else {
                (0..).zip(row).for_each(|(step, &arriving)| grad[start.wrapping_add_signed(step * stride)] += arriving);
            }
        }
        rounded(grad, x.dtype(), x.shape())
    }
}

impl Kernel for View {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn forward(self: Box<Self>, args: &[&Tensor]) -> Tensor {
        with_any_element!(args[0].dtype(), T => self.copy::<T>(args[0].as_slice().unwrap_or_default()))
    }

    fn backward(&self, args: &[&Tensor], upstream: &Tensor, _: usize) -> Tensor {
        match args[0].dtype() {
            DType::F64 => self.add_back::<f64>(args[0], upstream),
            _ => self.add_back::<f32>(args[0], upstream),
        }
    }
}
