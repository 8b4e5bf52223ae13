//! Lengths, axes and row-major positions.

use opdiff_oracle::{MAX_ELEMENTS, MAX_RANK, Shape};

use crate::check::{Result, ensure};

/// The number of elements.
#[inline]
pub fn elements(shape: &[usize]) -> usize {
    shape.iter().product()
}

/// A result's shape, unless it is too large to compute.
pub(crate) fn limited(shape: Shape) -> Result<Shape> {
    let span = shape.iter().fold(1usize, |span, &len| span.saturating_mul(len.max(1)));
    ensure!(shape.len() <= MAX_RANK && span <= MAX_ELEMENTS, "a result of shape {shape:?} is too large");
    Ok(shape)
}

/// An attribute that counts something.
pub(crate) fn count(name: &str, value: i64, least: i64) -> Result<usize> {
    ensure!(value >= least, "{name} must be at least {least}, not {value}");
    ensure!(value <= MAX_ELEMENTS as i64, "{name} of {value} is too large");
    Ok(value as usize)
}

pub(crate) fn counts(name: &str, values: &[i64], least: i64) -> Result<Shape> {
    values.iter().map(|&value| count(name, value, least)).collect()
}

/// One of `len` places, where a negative number counts from the end.
pub(crate) fn from_front(stated: i64, len: usize) -> Option<usize> {
    usize::try_from(if stated < 0 { stated + len as i64 } else { stated }).ok().filter(|&at| at < len)
}

/// A stated axis, counted from the front.
pub fn axis(stated: i64, rank: usize) -> Result<usize> {
    from_front(stated, rank).ok_or_else(|| opdiff_oracle::Failure::Error(format!("rank {rank} has no axis {stated}")))
}

/// Distinct axes; all of them if none are stated.
pub(crate) fn axes(stated: Option<&[i64]>, rank: usize) -> Result<Shape> {
    let Some(stated) = stated else { return Ok((0..rank).collect()) };
    let mut axes = Shape::new();
    for &one in stated {
        let axis = axis(one, rank)?;
        ensure!(!axes.contains(&axis), "axes {stated:?} name one axis twice");
        axes.push(axis);
    }
    Ok(axes)
}

/// The number of elements before, along and after an axis.
pub fn split(shape: &[usize], axis: usize) -> (usize, usize, usize) {
    (elements(&shape[..axis]), shape[axis], elements(&shape[axis + 1..]))
}

/// The shape that both stretch to.
pub fn broadcast(a: &[usize], b: &[usize]) -> Result<Shape> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = Shape::from_slice(long);
    for (len, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        ensure!(*len == other || *len == 1 || other == 1, "shapes {a:?} and {b:?} do not broadcast");
        if *len == 1 {
            *len = other;
        }
    }
    limited(shape)
}

/// The distance between neighbours along each axis.
pub(crate) fn strides(shape: &[usize]) -> Shape {
    (0..shape.len()).map(|axis| elements(&shape[axis + 1..])).collect()
}

/// For each element of `shape`, the sum over its axes of `offset(axis, index on that axis)`.
pub(crate) fn positions(shape: &[usize], offset: impl Fn(usize, usize) -> usize) -> Vec<usize> {
    if shape.contains(&0) {
        return Vec::new();
    }
    let (mut positions, mut filled) = (vec![0; elements(shape)], 1);
    for (axis, &len) in shape.iter().enumerate().rev() {
        let (inner, rest) = positions.split_at_mut(filled);
        for (step, block) in (1..len).zip(rest.chunks_exact_mut(filled)) {
            let shift = offset(axis, step);
            block.iter_mut().zip(&*inner).for_each(|(position, within)| *position = within + shift);
        }
        let shift = offset(axis, 0);
        inner.iter_mut().for_each(|position| *position += shift);
        filled *= len;
    }
    positions
}

/// For each element of `to`, the one of `from` that broadcasting reads.
pub(crate) fn stretched(from: &[usize], to: &[usize]) -> Vec<usize> {
    let (added, strides) = (to.len() - from.len(), strides(from));
    positions(to, |axis, step| if axis < added || from[axis - added] == 1 { 0 } else { step * strides[axis - added] })
}
