//! Reading ONNX attributes as the unsigned numbers and arrays that burn takes.

use opdiff_oracle::Failure;

use crate::Result;

/// An error with this message, unless the condition holds.
pub fn require(condition: bool, message: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(Failure::error(message)) }
}

/// Refuses something that burn has no call for.
pub fn refuse<T>(what: &str) -> Result<T> {
    Err(Failure::unsupported(what))
}

/// Distinct axes, counted from the front, in the stated order. Left out, all.
pub fn axes(stated: Option<&[i64]>, rank: usize) -> Result<Vec<usize>> {
    let Some(stated) = stated else { return Ok((0..rank).collect()) };
    let axes =
        counts(&stated.iter().map(|&axis| if axis < 0 { axis + rank as i64 } else { axis }).collect::<Vec<_>>())?;
    let distinct = axes.iter().enumerate().all(|(at, axis)| *axis < rank && !axes[..at].contains(axis));
    require(distinct, "an axis repeats or is out of range").map(|()| axes)
}

/// Numbers that may not be negative.
pub fn counts(values: &[i64]) -> Result<Vec<usize>> {
    let count = |&value: &i64| usize::try_from(value).map_err(|_| Failure::Error(format!("{value} is negative")));
    values.iter().map(count).collect()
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
pub fn pad_pairs(stated: Option<&[i64]>, len: usize) -> Result<Vec<(usize, usize)>> {
    let pads = stated.map_or_else(|| Ok(vec![0; 2 * len]), counts)?;
    require(pads.len() == 2 * len, "it takes two pads for each axis")?;
    Ok((0..len).map(|axis| (pads[axis], pads[len + axis])).collect())
}
