//! Shape arithmetic that several ops share.

use smallvec::SmallVec;

use crate::tensor::elements;
use crate::tensor::require;
use crate::{DType, Invalid, MAX_ELEMENTS, Shape, Spec};

/// An axis counted from the front.
pub fn axis(stated: i64, rank: usize) -> Result<usize, Invalid> {
    let signed = rank as i64;
    require!((-signed..signed).contains(&stated), "axis {stated} is out of range for rank {rank}");
    Ok(if stated < 0 { stated + signed } else { stated } as usize)
}

/// Distinct axes counted from the front; all of them if none are stated.
pub fn axes(stated: Option<&[i64]>, rank: usize) -> Result<Shape, Invalid> {
    let Some(stated) = stated else { return Ok((0..rank).collect()) };
    let mut found = Shape::new();
    for &one in stated {
        let at = axis(one, rank)?;
        require!(!found.contains(&at), "axis {at} is listed twice");
        found.push(at);
    }
    Ok(found)
}

/// Attribute values that count something, each at least `least`.
pub fn counts(name: &str, stated: &[i64], least: i64) -> Result<Shape, Invalid> {
    stated.iter().map(|&value| count(name, value, least)).collect()
}

#[inline]
pub fn count(name: &str, value: i64, least: i64) -> Result<usize, Invalid> {
    require!(value >= least, "{name} holds {value}, which is below {least}");
    length(value.into())
}

/// A computed length that is known not to be negative.
pub fn length(value: i128) -> Result<usize, Invalid> {
    if value > MAX_ELEMENTS as i128 {
        return Err(Invalid::limit(format!("length {value} is over the limit of 2^26 ({MAX_ELEMENTS}) elements")));
    }
    Ok(value as usize)
}

pub fn same_dtype(args: &[&Spec]) -> Result<(), Invalid> {
    for other in args {
        require!(
            other.dtype == args[0].dtype,
            "the operands are {} and {}, and must have one dtype",
            args[0].dtype,
            other.dtype
        );
    }
    Ok(())
}

pub fn same_float(args: &[&Spec]) -> Result<(), Invalid> {
    require!(args[0].dtype.is_float(), "it takes floats, not {}", args[0].dtype);
    same_number(args)
}

/// Checks that the operands are floats or integers of one dtype.
pub fn same_number(args: &[&Spec]) -> Result<(), Invalid> {
    require!(args[0].dtype != DType::Bool && !args[0].dtype.is_quantized(), "it cannot compute in {}", args[0].dtype);
    same_dtype(args)
}

/// The shape that NumPy's rules give.
pub fn broadcast(a: &[usize], b: &[usize]) -> Result<Shape, Invalid> {
    let rank = a.len().max(b.len());
    let at = |shape: &[usize], axis: usize| (axis + shape.len()).checked_sub(rank).map_or(1, |axis| shape[axis]);
    let joined = |axis| {
        let (left, right) = (at(a, axis), at(b, axis));
        require!(left == right || left == 1 || right == 1, "shapes {a:?} and {b:?} do not broadcast");
        Ok(if left == 1 { right } else { left })
    };
    (0..rank).map(joined).collect()
}

/// The first operand's dtype, in the shape that all operands broadcast to.
pub fn joined(args: &[&Spec]) -> Result<Spec, Invalid> {
    args[1..]
        .iter()
        .try_fold(args[0].clone(), |spec, other| Ok(Spec { shape: broadcast(&spec.shape, &other.shape)?, ..spec }))
}

/// The distance between neighbours along each axis.
pub fn strides(shape: &[usize]) -> Shape {
    (0..shape.len()).map(|axis| elements(&shape[axis + 1..])).collect()
}

/// For each element of `shape`, the sum over its axes of `offset(axis, index on that axis)`.
pub fn positions(shape: &[usize], offset: impl Fn(usize, usize) -> usize) -> Vec<u32> {
    if shape.contains(&0) {
        return Vec::new();
    }
    let mut positions = Vec::with_capacity(elements(shape));
    positions.push(0);
    // From the last axis on, each step along an axis repeats what is there.
    for (axis, &len) in shape.iter().enumerate().rev() {
        let (block, first) = (positions.len(), offset(axis, 0) as u32);
        for step in 1..len {
            let offset = offset(axis, step) as u32;
            (0..block).for_each(|at| positions.push(positions[at] + offset));
        }
        positions[..block].iter_mut().for_each(|at| *at += first);
    }
    positions
}

/// For each element of `to`, the position in `from` that broadcasting reads.
pub fn stretched(from: &[usize], to: &[usize]) -> Vec<u32> {
    let (added, strides) = (to.len() - from.len(), strides(from));
    positions(to, |axis, step| if axis < added || from[axis - added] == 1 { 0 } else { step * strides[axis - added] })
}

/// The same as [`stretched`], with no list where none is needed.
pub enum Reads {
    Same,
    Only,
    Listed(Vec<u32>),
}

impl Reads {
    pub fn new(from: &[usize], to: &[usize]) -> Self {
        match elements(from) {
            count if count == elements(to) => Reads::Same,
            1 => Reads::Only,
            _ => Reads::Listed(stretched(from, to)),
        }
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> usize {
        match self {
            Reads::Same => at,
            Reads::Only => 0,
            Reads::Listed(positions) => positions[at] as usize,
        }
    }
}

/// The counts before, along and after an axis.
pub fn split(shape: &[usize], axis: usize) -> (usize, usize, usize) {
    (elements(&shape[..axis]), shape[axis], elements(&shape[axis + 1..]))
}

/// The positions of each line along an axis.
pub fn lines(shape: &[usize], axis: usize) -> impl Iterator<Item = Line> + use<> {
    let (outer, len, inner) = split(shape, axis);
    (0..outer * inner).map(move |line| {
        let first = line / inner * len * inner + line % inner;
        (first..first + len * inner).step_by(inner)
    })
}

pub type Line = std::iter::StepBy<std::ops::Range<usize>>;

/// The index of a row-major position.
pub fn unravel(mut at: usize, shape: &[usize]) -> Shape {
    let mut index: Shape = SmallVec::from_elem(0, shape.len());
    for (slot, &len) in index.iter_mut().zip(shape).rev() {
        (at, *slot) = (at / len, at % len);
    }
    index
}

/// The row-major position of an index.
pub fn ravel(index: &[usize], shape: &[usize]) -> usize {
    index.iter().zip(shape).fold(0, |at, (&step, &len)| at * len + step)
}
