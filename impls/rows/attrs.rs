//! Reading ONNX's attributes as the unsigned numbers that frameworks take.

use opdiff_oracle::Failure;
use opdiff_oracle::ops::{AutoPad, Pad, Slice};

type Result<T> = std::result::Result<T, Failure>;

/// An error with this message, unless the condition holds.
pub fn require(condition: bool, message: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(Failure::error(message)) }
}

/// Refuses something that the framework has no call for.
pub fn refuse<T, E: From<Failure>>(what: &str) -> std::result::Result<T, E> {
    Err(Failure::unsupported(what).into())
}

/// Refuses `other` unless the condition holds.
pub fn only(condition: bool, other: &str) -> Result<()> {
    if condition { Ok(()) } else { refuse(other) }
}

/// A number that may not be negative.
pub fn count(value: i64) -> Result<usize> {
    usize::try_from(value).map_err(|_| Failure::Error(format!("{value} is negative")))
}

pub fn counts(values: &[i64]) -> Result<Vec<usize>> {
    values.iter().copied().map(count).collect()
}

/// An axis counted from the front.
pub fn axis(stated: i64, rank: usize) -> Result<usize> {
    Ok(axes(Some(&[stated]), rank)?[0])
}

/// Distinct axes, counted from the front, in the stated order. Left out, all.
pub fn axes(stated: Option<&[i64]>, rank: usize) -> Result<Vec<usize>> {
    let Some(stated) = stated else { return Ok((0..rank).collect()) };
    let axes =
        counts(&stated.iter().map(|&axis| if axis < 0 { axis + rank as i64 } else { axis }).collect::<Vec<_>>())?;
    let distinct = axes.iter().enumerate().all(|(at, axis)| *axis < rank && !axes[..at].contains(axis));
    require(distinct, "an axis repeats or is out of range").map(|()| axes)
}

/// The axes of a reduction, where an empty list means all.
pub fn reduced(stated: &Option<Vec<i64>>, rank: usize) -> Result<Vec<usize>> {
    axes(stated.as_deref().filter(|axes| !axes.is_empty()), rank)
}

/// The order of the axes. Left out, it is reversed.
pub fn permutation(stated: &Option<Vec<i64>>, rank: usize) -> Result<Vec<usize>> {
    stated.as_deref().map_or_else(|| Ok((0..rank).rev().collect()), |stated| axes(Some(stated), rank))
}

/// Exactly `N` values.
pub fn array<T: Copy, const N: usize>(values: &[T]) -> Result<[T; N]> {
    values.try_into().map_err(|_| Failure::Error(format!("{} values are given, and {N} are needed", values.len())))
}

/// `N` numbers that may not be negative. Left out, `default`.
pub fn listed<const N: usize>(stated: Option<&[i64]>, default: usize) -> Result<[usize; N]> {
    stated.map_or(Ok([default; N]), |stated| array(&counts(stated)?))
}

/// The amounts before and after each of `len` axes. Left out, none.
fn pad_pairs(stated: Option<&[i64]>, len: usize) -> Result<Vec<(usize, usize)>> {
    let pads = stated.map_or_else(|| Ok(vec![0; 2 * len]), counts)?;
    require(pads.len() == 2 * len, "it takes two pads for each axis")?;
    Ok((0..len).map(|axis| (pads[axis], pads[len + axis])).collect())
}

/// The padding of the windows on `N` axes.
pub fn padding<const N: usize>(pads: &Option<Vec<i64>>, auto_pad: AutoPad) -> Result<[(usize, usize); N]> {
    let pairs = array(&pad_pairs(pads.as_deref(), N)?)?;
    require(auto_pad == AutoPad::NotSet || pairs == [(0, 0); N], "pads and auto_pad cannot both be given")?;
    Ok(pairs)
}

/// The same where both ends of an axis must be padded alike.
pub fn even_padding<const N: usize>(pads: &Option<Vec<i64>>, auto_pad: AutoPad) -> Result<[usize; N]> {
    let pairs = padding(pads, auto_pad)?;
    only(pairs.iter().all(|(before, after)| before == after), "uneven pads").map(|()| pairs.map(|pair| pair.0))
}

pub fn check_kernel(stated: &Option<Vec<i64>>, weight: &[usize]) -> Result<()> {
    let stated = stated.as_deref().map(counts).transpose()?;
    require(stated.is_none_or(|stated| weight.get(2..) == Some(&stated)), "kernel_shape is not the weight's")
}

/// The amounts that a `pad` puts before and after every axis.
pub fn margins(attrs: &Pad, rank: usize) -> Result<Vec<(usize, usize)>> {
    let (axes, mut pairs) = (axes(attrs.axes.as_deref(), rank)?, vec![(0, 0); rank]);
    axes.iter().zip(pad_pairs(Some(&attrs.pads), axes.len())?).for_each(|(&axis, pair)| pairs[axis] = pair);
    Ok(pairs)
}

/// For every axis, the ascending range that a slice covers and its step. A negative step starts at the far end.
pub fn ranges(attrs: &Slice, shape: &[usize]) -> Result<Vec<(std::ops::Range<usize>, i64)>> {
    let first: Vec<i64> = (0..attrs.starts.len() as i64).collect();
    let axes = axes(Some(attrs.axes.as_ref().unwrap_or(&first)), shape.len())?;
    let steps = attrs.steps.clone().unwrap_or_else(|| vec![1; axes.len()]);
    require([attrs.starts.len(), attrs.ends.len(), steps.len()] == [axes.len(); 3], "the lists differ in length")?;
    let mut ranges: Vec<_> = shape.iter().map(|&len| (0..len, 1)).collect();
    for (at, &axis) in axes.iter().enumerate() {
        let len = shape[axis] as i64;
        let [start, end] = [attrs.starts[at], attrs.ends[at]].map(|index| if index < 0 { index + len } else { index });
        let (low, high) = match steps[at] {
            1.. => (start.clamp(0, len), end.clamp(0, len)),
            _ => (end.clamp(-1, len - 1) + 1, start.max(0).min(len - 1) + 1),
        };
        ranges[axis] = (low as usize..high.max(low) as usize, steps[at]);
    }
    Ok(ranges)
}

/// The shape that `expand` gives. In ONNX a stated length of 1 leaves the operand's length as it is.
pub fn expanded(shape: &[usize], stated: &[usize]) -> Vec<usize> {
    let mut target = [&vec![1; shape.len().saturating_sub(stated.len())], stated].concat();
    for (target, &len) in target.iter_mut().rev().zip(shape.iter().rev()).filter(|(target, _)| **target == 1) {
        *target = len;
    }
    target
}
