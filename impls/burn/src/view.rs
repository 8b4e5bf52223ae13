//! The ops that rearrange data of any kind.

use burn::tensor::kind::{Basic, Numeric};
use burn::tensor::{self, Bool, Shape, Tensor};
use opdiff_oracle::Op;
use opdiff_oracle::ops::{Pad, PadMode, Slice};

use crate::Result;
use crate::attrs::{array, axes, counts, pad_pairs, refuse, require};
use crate::value::{Value, with_rank};

/// The result of a view, `concat` or `tile`, on `x` and any further operands.
pub fn apply<K: Basic + 'static>(op: &Op, x: Value, others: Vec<Value>) -> Result<Value> {
    match op {
        Op::Reshape(attrs) => x.reshape(&counts(&attrs.shape)?),
        Op::Expand(attrs) => expand::<K>(x, &counts(&attrs.shape)?),
        _ => with_rank!(x.rank(), D => keeping_rank::<D, K>(op, x.typed()?, others).map(Value::new)),
    }
}

fn keeping_rank<const D: usize, K: Basic + 'static>(
    op: &Op,
    x: Tensor<D, K>,
    others: Vec<Value>,
) -> Result<Tensor<D, K>> {
    Ok(match op {
        Op::Permute(attrs) => match &attrs.perm {
            Some(perm) => x.permute(array::<i64, D>(perm)?),
            None => x.permute(std::array::from_fn::<_, D, _>(|axis| D - 1 - axis)),
        },
        Op::Flip(attrs) => {
            with_rank!(attrs.axes.len(), N in [0, 1, 2, 3, 4, 5, 6] => Ok(x.flip(array::<i64, N>(&attrs.axes)?)))?
        }
        Op::Slice(attrs) => {
            let slices = slices(attrs, &x.dims())?;
            x.slice(&slices)
        }
        Op::Concat(attrs) => {
            let all = std::iter::once(Ok(x)).chain(others.into_iter().map(Value::typed));
            Tensor::cat(all.collect::<Result<_>>()?, attrs.axis)
        }
        Op::Tile(attrs) => x.repeat(&array::<usize, D>(&counts(&attrs.repeats)?)?),
        _ => return refuse(op.name()),
    })
}

/// The shape that burn is to expand a tensor to.
pub fn expanded(shape: &[usize], stated: &[usize]) -> Vec<usize> {
    let mut target = [&vec![1; shape.len().max(stated.len()).max(1) - stated.len()], stated].concat();
    // In ONNX a stated length of 1 leaves the operand's length as it is.
    for (target, &len) in target.iter_mut().rev().zip(shape.iter().rev()).filter(|(target, _)| **target == 1) {
        *target = len;
    }
    target
}

fn expand<K: Basic + 'static>(x: Value, stated: &[usize]) -> Result<Value> {
    let (rank, target) = (x.rank().max(stated.len()), expanded(&x.shape, stated));
    let value = with_rank!(x.held_rank(), D => with_rank!(target.len(), E => {
        Ok(Value::new(x.typed::<D, K>()?.expand::<E, _>(Shape::from(target))))
    }))?;
    Ok(value.scalar_if(rank == 0))
}

/// burn states a slice as an ascending range, which a negative step walks from its far end.
pub fn slices(attrs: &Slice, shape: &[usize]) -> Result<Vec<tensor::Slice>> {
    let first: Vec<i64> = (0..attrs.starts.len() as i64).collect();
    let axes = axes(Some(attrs.axes.as_ref().unwrap_or(&first)), shape.len())?;
    let steps = attrs.steps.clone().unwrap_or_else(|| vec![1; axes.len()]);
    require([attrs.starts.len(), attrs.ends.len(), steps.len()] == [axes.len(); 3], "the lists differ in length")?;
    let mut slices = vec![tensor::Slice::full(); shape.len()];
    for (at, &axis) in axes.iter().enumerate() {
        let len = shape[axis] as i64;
        let [start, end] = [attrs.starts[at], attrs.ends[at]].map(|index| if index < 0 { index + len } else { index });
        let (low, high) = if steps[at] > 0 {
            (start.clamp(0, len), end.clamp(0, len))
        } else {
            (end.clamp(-1, len - 1) + 1, start.max(0).min(len - 1) + 1)
        };
        slices[axis] = tensor::Slice::new(low as isize, Some(high.max(low) as isize), steps[at] as isize);
    }
    Ok(slices)
}

/// `where`, as `mask_where`.
pub fn choose<K: Basic + 'static>(condition: Value, a: Value, b: Value) -> Result<Value> {
    let rank = condition.rank().max(a.rank()).max(b.rank());
    let value = with_rank!(rank.max(1), D => {
        Ok(Value::new(b.unsqueezed::<D, K>()?.mask_where(condition.unsqueezed::<D, Bool>()?, a.unsqueezed()?)))
    })?;
    Ok(value.scalar_if(rank == 0))
}

/// The amounts before and after each axis.
pub fn margins(attrs: &Pad, rank: usize) -> Result<Vec<(usize, usize)>> {
    let axes = axes(attrs.axes.as_deref(), rank)?;
    let mut pairs = vec![(0, 0); rank];
    axes.iter().zip(pad_pairs(Some(&attrs.pads), axes.len())?).for_each(|(&axis, pair)| pairs[axis] = pair);
    Ok(pairs)
}

/// `pad`, without negative amounts.
pub fn pad<K: Numeric + 'static>(attrs: &Pad, x: Value) -> Result<Value> {
    let pairs = margins(attrs, x.rank())?;
    let mode = match attrs.mode {
        PadMode::Constant => tensor::ops::PadMode::Constant(attrs.constant_value),
        PadMode::Reflect => tensor::ops::PadMode::Reflect,
        PadMode::Edge => tensor::ops::PadMode::Edge,
        _ => return refuse("this padding mode"),
    };
    with_rank!(x.rank(), D => Ok(Value::new(x.typed::<D, K>()?.pad(pairs, mode))))
}
