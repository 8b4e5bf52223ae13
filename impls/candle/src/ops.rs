//! Each op as a call of candle.

use candle_core::{Module, Result, Shape, Tensor, bail};
use opdiff_oracle::Op;
use opdiff_oracle::ops::{Pad, PadMode, Reduce, Reduction, ScatterElements, Slice};

use crate::attrs::{axes, axis, counts, listed};
use crate::image;
use crate::refusal::refuse;

/// The result of `op` on `args`.
///
/// candle's indexing ops ask for contiguous operands. `contiguous` leaves a view with an offset as it is.
pub fn apply(op: &Op, args: &[&Tensor]) -> Result<Tensor> {
    if !op.arity().contains(&args.len()) {
        bail!("{} cannot take {} operands", op.name(), args.len());
    }
    let (x, rank) = (args[0], args[0].rank());
    match op {
        Op::Resize(attrs) => image::resize(attrs, x),
        Op::Gather(attrs) => gather(&x.contiguous()?, args[1], axis(attrs.axis, rank)?),
        Op::IndexSelect(attrs) => x.contiguous()?.index_select(&args[1].flatten_all()?, axis(attrs.axis, rank)?),
        Op::GatherElements(attrs) => x.contiguous()?.gather(&args[1].contiguous()?, axis(attrs.axis, rank)?),
        Op::ScatterElements(attrs) => scatter(attrs, x, &args[1].contiguous()?, &args[2].contiguous()?),
        Op::Add(_) => x.broadcast_add(args[1]),
        Op::Sub(_) => x.broadcast_sub(args[1]),
        Op::Mul(_) => x.broadcast_mul(args[1]),
        Op::Div(_) => x.broadcast_div(args[1]),
        Op::Maximum(_) => x.broadcast_maximum(args[1]),
        Op::Minimum(_) => x.broadcast_minimum(args[1]),
        Op::Where(_) => choose(x, args[1], args[2]),
        Op::Expand(attrs) => x.expand(x.shape().broadcast_shape_binary_op(&counts(&attrs.shape)?.into(), "expand")?),
        Op::Permute(attrs) => x.permute(permutation(attrs.perm.as_deref(), rank)?),
        Op::Reshape(attrs) => x.reshape(counts(&attrs.shape)?),
        Op::Slice(attrs) => narrowings(attrs, x.dims())?
            .into_iter()
            .try_fold(x.clone(), |x, (axis, start, len)| x.narrow(axis, start, len)),
        Op::Flip(attrs) => x.contiguous()?.flip(&axes(Some(&attrs.axes), rank)?),
        Op::Concat(attrs) => Tensor::cat(args, axis(attrs.axis, rank)?),
        Op::Tile(attrs) => x.repeat(listed(Some(&attrs.repeats), rank, 0)?),
        Op::Cast(attrs) => x.to_dtype(crate::graph::float_dtype(attrs.to)?),
        Op::Pad(attrs) => pad(attrs, x),
        Op::Sum(attrs) if attrs.keepdims => x.sum_keepdim(reduced(attrs, rank)?),
        Op::Sum(attrs) => x.sum(reduced(attrs, rank)?),
        Op::Mean(attrs) if attrs.keepdims => x.mean_keepdim(reduced(attrs, rank)?),
        Op::Mean(attrs) => x.mean(reduced(attrs, rank)?),
        Op::Max(attrs) | Op::Min(attrs) => extreme(attrs, x, matches!(op, Op::Max(_))),
        Op::Cumsum(attrs) if !attrs.exclusive && !attrs.reverse => cumsum(x, axis(attrs.axis, rank)?),
        Op::Softmax(attrs) => softmax(x, axis(attrs.axis, rank)?),
        Op::LogSoftmax(attrs) => candle_nn::ops::log_softmax(x, axis(attrs.axis, rank)?),
        Op::Matmul(_) if rank < 2 || args[1].rank() < 2 => refuse("matmul with a vector"),
        Op::Matmul(_) => x.broadcast_matmul(args[1]),
        Op::MaxPool(attrs) => image::max_pool(attrs, x),
        Op::AvgPool(attrs) => image::avg_pool(attrs, x),
        Op::Conv(attrs) => image::conv(attrs, args[1].dims())?.forward(args),
        Op::ConvTranspose(attrs) => image::conv_transpose(attrs, args[1].dims())?.forward(args),
        _ => refuse(op.name()),
    }
}

fn gather(table: &Tensor, indices: &Tensor, axis: usize) -> Result<Tensor> {
    match (table.dims(), axis) {
        (&[_, width], 0) => candle_nn::Embedding::new(table.clone(), width).forward(indices),
        _ if indices.rank() == 1 => table.index_select(indices, axis),
        _ => refuse("indices of a rank other than 1, outside an embedding"),
    }
}

fn scatter(attrs: &ScatterElements, data: &Tensor, indices: &Tensor, updates: &Tensor) -> Result<Tensor> {
    let axis = axis(attrs.axis, data.rank())?;
    match attrs.reduction {
        Reduction::None => data.scatter(indices, updates, axis),
        Reduction::Add => data.scatter_add(indices, updates, axis),
        _ => refuse("this reduction"),
    }
}

/// candle multiplies by a square matrix, by design. On a long axis that takes gigabytes, and would pass for a hang.
fn cumsum(x: &Tensor, axis: usize) -> Result<Tensor> {
    const LONGEST: usize = 2048;
    if x.dims().get(axis).is_some_and(|&len| len > LONGEST) {
        return refuse("cumsum along more than 2048 elements");
    }
    x.cumsum(axis)
}

fn choose(condition: &Tensor, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let join = |shape: &Shape, other: &Tensor| shape.broadcast_shape_binary_op(other.shape(), "where");
    let shape = join(&join(condition.shape(), a)?, b)?;
    condition.broadcast_as(&shape)?.where_cond(&a.broadcast_as(&shape)?, &b.broadcast_as(&shape)?)
}

/// The order of the axes. Left out, it is reversed.
pub fn permutation(stated: Option<&[i64]>, rank: usize) -> Result<Vec<usize>> {
    if stated.is_some() { axes(stated, rank) } else { Ok((0..rank).rev().collect()) }
}

/// The axis, start and length of each `narrow` that a slice takes.
pub fn narrowings(attrs: &Slice, dims: &[usize]) -> Result<Vec<(usize, usize, usize)>> {
    let first: Vec<i64> = (0..attrs.starts.len() as i64).collect();
    let axes = axes(Some(attrs.axes.as_ref().unwrap_or(&first)), dims.len())?;
    if attrs.steps.iter().flatten().any(|&step| step != 1) {
        return refuse("a step other than 1");
    }
    let steps = attrs.steps.as_ref().map_or(axes.len(), Vec::len);
    if [attrs.starts.len(), attrs.ends.len(), steps] != [axes.len(); 3] {
        bail!("starts, ends, axes and steps differ in length");
    }
    let narrowing = |(at, &axis): (usize, &usize)| {
        let len = dims[axis] as i64;
        let place = |index: i64| (if index < 0 { index + len } else { index }).clamp(0, len) as usize;
        let start = place(attrs.starts[at]);
        (axis, start, place(attrs.ends[at]).saturating_sub(start))
    };
    Ok(axes.iter().enumerate().map(narrowing).collect())
}

/// Each padded axis with the amounts before and after it.
pub fn margins(attrs: &Pad, rank: usize) -> Result<Vec<(usize, usize, usize)>> {
    let axes = axes(attrs.axes.as_deref(), rank)?;
    let pads = listed(Some(&attrs.pads), 2 * axes.len(), 0)?;
    Ok(axes.iter().enumerate().map(|(at, &axis)| (axis, pads[at], pads[at + axes.len()])).collect())
}

fn pad(attrs: &Pad, x: &Tensor) -> Result<Tensor> {
    margins(attrs, x.rank())?.into_iter().try_fold(x.clone(), |x, (axis, before, after)| match attrs.mode {
        PadMode::Constant if attrs.constant_value == 0.0 => x.pad_with_zeros(axis, before, after),
        PadMode::Edge => x.pad_with_same(axis, before, after),
        _ => refuse("padding other than with zeros or the edge"),
    })
}

/// The axes of a reduction.
pub fn reduced(attrs: &Reduce, rank: usize) -> Result<Vec<usize>> {
    axes(attrs.axes.as_deref().filter(|axes| !axes.is_empty()), rank)
}

fn extreme(attrs: &Reduce, x: &Tensor, greatest: bool) -> Result<Tensor> {
    let axes = reduced(attrs, x.rank())?;
    let whole = axes.len() == x.rank() && (axes.is_empty() || !attrs.keepdims);
    match (&axes[..], attrs.keepdims, greatest) {
        (&[axis], true, true) => x.max_keepdim(axis),
        (&[axis], true, false) => x.min_keepdim(axis),
        (&[axis], false, true) => x.max(axis),
        (&[axis], false, false) => x.min(axis),
        (_, _, true) if whole => x.max_all(),
        (_, _, false) if whole => x.min_all(),
        _ => refuse("a maximum or minimum over several axes"),
    }
}

/// Models use the fused kernel where they can: it has no backward pass, and takes no strided view.
pub fn fuses_softmax(x: &Tensor, axis: usize) -> bool {
    axis + 1 == x.rank() && x.is_contiguous() && !x.track_op()
}

fn softmax(x: &Tensor, axis: usize) -> Result<Tensor> {
    if fuses_softmax(x, axis) { candle_nn::ops::softmax_last_dim(x) } else { candle_nn::ops::softmax(x, axis) }
}
