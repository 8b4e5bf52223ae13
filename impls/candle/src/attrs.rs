//! Reading ONNX attributes as the unsigned numbers that candle takes.

use candle_core::{Error, Result, bail};

/// An axis counted from the front. candle checks that it is below the rank.
pub fn axis(axis: i64, rank: usize) -> Result<usize> {
    count(if axis < 0 { axis + rank as i64 } else { axis })
}

/// Distinct axes, in the stated order. Left out, all.
pub fn axes(stated: Option<&[i64]>, rank: usize) -> Result<Vec<usize>> {
    let Some(stated) = stated else { return Ok((0..rank).collect()) };
    let axes: Vec<usize> = stated.iter().map(|&stated| axis(stated, rank)).collect::<Result<_>>()?;
    if axes.iter().enumerate().any(|(at, axis)| *axis >= rank || axes[..at].contains(axis)) {
        bail!("{stated:?} are not distinct axes of rank {rank}");
    }
    Ok(axes)
}

/// A number that may not be negative.
pub fn count(value: i64) -> Result<usize> {
    usize::try_from(value).map_err(|_| Error::Msg(format!("{value} is negative")))
}

/// Numbers that may not be negative.
pub fn counts(values: &[i64]) -> Result<Vec<usize>> {
    values.iter().copied().map(count).collect()
}

/// A list of `len` numbers, each at least `least`, which is also their default.
pub fn listed(stated: Option<&[i64]>, len: usize, least: usize) -> Result<Vec<usize>> {
    let values = stated.map_or_else(|| Ok(vec![least; len]), counts)?;
    if values.len() != len || values.iter().any(|&value| value < least) {
        bail!("{values:?} should be {len} numbers from {least} up");
    }
    Ok(values)
}
