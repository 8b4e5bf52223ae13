//! Shape arithmetic that several ops share.

use ndarray::{ArrayD, ArrayViewD};
use smallvec::SmallVec;

use crate::case::require;
use crate::tensor::elements;
use crate::{Invalid, MAX_ELEMENTS, Shape, Spec};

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

/// An array in which each element holds its own row-major position.
pub fn numbered(shape: &[usize]) -> ArrayD<usize> {
    ArrayD::from_shape_vec(shape, (0..elements(shape)).collect()).expect("the count is the shape's")
}

/// The elements of a view in row-major order.
pub fn flatten(view: ArrayViewD<usize>) -> Vec<usize> {
    let mut positions = Vec::with_capacity(view.len());
    view.iter().for_each(|&at| positions.push(at));
    positions
}

/// For each element of `to`, the position in `from` that broadcasting reads.
pub fn stretched(from: &[usize], to: &[usize]) -> Vec<usize> {
    if from == to {
        return (0..elements(to)).collect();
    }
    flatten(numbered(from).broadcast(to).expect("the shapes broadcast"))
}

/// The counts before, along and after an axis.
pub fn split(shape: &[usize], axis: usize) -> (usize, usize, usize) {
    (elements(&shape[..axis]), shape[axis], elements(&shape[axis + 1..]))
}

/// The positions of each line along an axis.
pub fn lines(shape: &[usize], axis: usize) -> impl Iterator<Item = Vec<usize>> + use<> {
    let (outer, len, inner) = split(shape, axis);
    (0..outer * inner)
        .map(move |line| (0..len).map(|step| (line / inner * len + step) * inner + line % inner).collect())
}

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

/// For each element of the result, its position in `shape`, given for each axis where each step along it reads.
pub fn by_axis(shape: &[usize], reads: &[Vec<Option<usize>>]) -> Vec<Option<usize>> {
    reads.iter().zip(shape).fold(vec![Some(0)], |starts, (steps, &len)| {
        starts.iter().flat_map(|&start| steps.iter().map(move |&step| Some(start? * len + step?))).collect()
    })
}
