//! Primitives that rearrange data. Most only make a view, which the next task reads through its strides.

use opdiff_oracle::ops::{Pad, PadMode, Slice};
use opdiff_oracle::{Failure, Spec};

use super::lowered::Lowered;
use super::sparse::Matrix;
use crate::batch::Batch;
use crate::shader::buffer::NONE;
use crate::view::{self, View};

pub(super) fn expand(x: &View, out: &Spec) -> Lowered {
    let x = x.clone();
    Lowered::new(x.stretched(&out.shape), move |batch, upstream, _| batch.unbroadcast(upstream, &x))
}

pub(super) fn permute(perm: Option<&[i64]>, x: &View) -> Lowered {
    let order = if perm.is_some() { view::axes(perm, x.rank()) } else { (0..x.rank()).rev().collect() };
    let inverse = view::inverse(&order);
    Lowered::new(x.permuted(&order), move |_, upstream, _| upstream.permuted(&inverse))
}

pub(super) fn reshape(batch: &mut Batch, x: &View, out: &Spec) -> Lowered {
    let shape = x.shape.clone();
    Lowered::new(batch.dense(x, &out.shape), move |batch, upstream, _| batch.dense(upstream, &shape))
}

pub(super) fn flip(axes: &[i64], x: &View) -> Lowered {
    let axes = view::axes(Some(axes), x.rank());
    let flipped = move |whole: &View| axes.iter().fold(whole.clone(), |view, &axis| view.flipped(axis));
    Lowered::new(flipped(x), move |_, upstream, _| flipped(upstream))
}

pub(super) fn slice(attrs: &Slice, x: &View, out: &Spec) -> Lowered {
    let cut = |(at, &start): (usize, &i64)| {
        let axis = attrs.axes.as_ref().map_or(at, |axes| view::axis(axes[at], x.rank()));
        let len = x.shape[axis] as i64;
        let start = if start < 0 { start + len } else { start }.min(len - 1).max(0);
        (axis, start as usize, attrs.steps.as_ref().map_or(1, |steps| steps[at]), out.shape[axis])
    };
    let cuts: Vec<_> = attrs.starts.iter().enumerate().map(cut).collect();
    let part = move |whole: &View| {
        cuts.iter().fold(whole.clone(), |view, &(axis, start, step, len)| view.sliced(axis, start, step, len))
    };
    let shape = x.shape.clone();
    Lowered::new(part(x), move |batch, upstream, _| {
        let grad = batch.zeros(upstream.dtype, &shape);
        View { ready: batch.copy_into(upstream, &part(&grad)), ..grad }
    })
}

pub(super) fn concat(batch: &mut Batch, axis: i64, args: &[View], out: &Spec) -> Lowered {
    let (axis, mut starts) = (view::axis(axis, out.rank()), vec![0]);
    for (arg, view) in args.iter().enumerate() {
        starts.push(starts[arg] + view.shape[axis]);
    }
    let part =
        move |whole: &View, arg: usize| whole.clone().sliced(axis, starts[arg], 1, starts[arg + 1] - starts[arg]);
    let whole = batch.zeros(args[0].dtype, &out.shape);
    let ready = args.iter().enumerate().map(|(arg, view)| batch.copy_into(view, &part(&whole, arg))).max();
    Lowered::new(View { ready: ready.unwrap_or(0), ..whole }, move |_, upstream, arg| part(upstream, arg))
}

pub(super) fn tile(batch: &mut Batch, repeats: &[i64], x: &View, out: &Spec) -> Lowered {
    let shape = x.shape.clone();
    // Each axis gets one in front of it that counts its copies.
    let copies =
        repeats.iter().enumerate().fold(x.clone(), |view, (axis, &times)| view.repeated(2 * axis, times as usize));
    Lowered::new(batch.dense(&copies, &out.shape), move |batch, upstream, _| {
        let grads = batch.dense(upstream, &copies.shape);
        batch.sum(&grads, |axis| axis % 2 == 0).reshaped(&shape)
    })
}

/// From a position, counted from the first of `kept` elements, to the one that it reads.
type PadReader = fn(at: i64, kept: i64) -> Option<i64>;

fn pad_reader(mode: PadMode) -> Result<PadReader, Failure> {
    Ok(match mode {
        PadMode::Constant => |at, kept| (0..kept).contains(&at).then_some(at),
        PadMode::Edge => |at, kept| Some(at.min(kept - 1).max(0)),
        PadMode::Wrap => |at, kept| at.checked_rem_euclid(kept),
        PadMode::Reflect => |at, kept| {
            let period = (2 * kept - 2).max(1);
            let within = at.abs() % period;
            Some(within.min(period - within))
        },
        other => return Err(Failure::unsupported(format!("the padding mode {other}"))),
    })
}

pub(super) fn pad(batch: &mut Batch, attrs: &Pad, x: &View, out: &Spec) -> Result<Lowered, Failure> {
    let (axes, read) = (view::axes(attrs.axes.as_deref(), x.rank()), pad_reader(attrs.mode)?);
    let (befores, afters) = attrs.pads.split_at(axes.len());
    let mut matrices = Vec::new();
    for ((&axis, &before), &after) in axes.iter().zip(befores).zip(afters).filter(|((_, b), a)| (**b, **a) != (0, 0)) {
        let (len, cropped) = (x.shape[axis], -before.min(0));
        let kept = len as i64 - cropped + after.min(0);
        let place = |at: usize| read(at as i64 - before.max(0), kept).map_or(NONE, |inside| (cropped + inside) as u32);
        matrices.push(Matrix { axis, len, places: batch.table(&[out.shape[axis], 1], place), weights: None });
    }
    matrices.sort_by_key(Matrix::grows);
    let mut result = matrices.iter().fold(x.clone(), |view, matrix| matrix.apply(batch, &view));
    if attrs.mode == PadMode::Constant && attrs.constant_value != 0.0 {
        let fill = batch.scalar(out.dtype, attrs.constant_value.into());
        for matrix in &matrices {
            result = batch.choose(&result, &fill, &matrix.places.along(matrix.axis, &out.shape));
        }
    }
    Ok(Lowered::new(result, move |batch, upstream, _| Matrix::all_transposed(batch, &matrices, upstream)))
}
