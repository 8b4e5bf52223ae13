//! ONNX's attributes, in the forms that libtorch takes.

use opdiff_oracle::ops::{AutoPad, Pad, Reduce, Slice};

use crate::error::{Result, invalid};

/// An axis counted from the front.
pub(crate) fn axis(stated: i64, rank: usize) -> Result<usize> {
    let from_front = if stated < 0 { stated + rank as i64 } else { stated };
    let inside = usize::try_from(from_front).ok().filter(|&axis| axis < rank);
    inside.ok_or_else(|| invalid(format!("axis {stated} is out of range for rank {rank}")))
}

/// Distinct axes counted from the front; all of them if none are stated.
pub(crate) fn axes(stated: Option<&[i64]>, rank: usize) -> Result<Vec<usize>> {
    let Some(stated) = stated else { return Ok((0..rank).collect()) };
    let found = stated.iter().map(|&one| axis(one, rank)).collect::<Result<Vec<_>>>()?;
    if (1..found.len()).any(|at| found[..at].contains(&found[at])) {
        return Err(invalid("an axis is listed twice"));
    }
    Ok(found)
}

pub(crate) fn reduced_axes(attrs: &Reduce, rank: usize) -> Result<Vec<i64>> {
    let stated = attrs.axes.as_deref().filter(|axes| !axes.is_empty());
    Ok(axes(stated, rank)?.into_iter().map(|axis| axis as i64).collect())
}

/// A list attribute that must have `count` entries.
pub(crate) fn sized<'a, T>(name: &str, stated: &'a [T], count: usize) -> Result<&'a [T]> {
    if stated.len() == count {
        Ok(stated)
    } else {
        Err(invalid(format!("{name} has {} entries, and needs {count}", stated.len())))
    }
}

/// The same for one that may be left out.
pub(crate) fn sized_or(name: &str, stated: &Option<Vec<i64>>, count: usize, default: i64) -> Result<Vec<i64>> {
    stated.as_ref().map_or_else(|| Ok(vec![default; count]), |stated| Ok(sized(name, stated, count)?.to_vec()))
}

/// The axis, start, end and step of each cut of a slice.
pub(crate) fn cuts(attrs: &Slice, rank: usize) -> Result<Vec<[i64; 4]>> {
    let count = attrs.starts.len();
    let first: Vec<i64> = (0..count as i64).collect();
    let axes = axes(Some(sized("axes", attrs.axes.as_ref().unwrap_or(&first), count)?), rank)?;
    let (ends, steps) = (sized("ends", &attrs.ends, count)?, sized_or("steps", &attrs.steps, count, 1)?);
    Ok((0..count).map(|at| [axes[at] as i64, attrs.starts[at], ends[at], steps[at]]).collect())
}

/// The amounts before and after every axis.
pub(crate) fn margins(attrs: &Pad, rank: usize) -> Result<Vec<[i64; 2]>> {
    let axes = axes(attrs.axes.as_deref(), rank)?;
    let pads = sized("pads", &attrs.pads, 2 * axes.len())?;
    let mut margins = vec![[0, 0]; rank];
    axes.iter().enumerate().for_each(|(at, &axis)| margins[axis] = [pads[at], pads[at + axes.len()]]);
    Ok(margins)
}

/// libtorch lists the margins from the last axis backwards.
pub(crate) fn last_axis_first(margins: &[[i64; 2]]) -> Vec<i64> {
    margins.iter().rev().flatten().copied().collect()
}

/// Where the windows of a pool or a convolution lie, with an entry for each spatial axis.
pub(crate) struct Placement {
    pub strides: Vec<i64>,
    pub dilations: Vec<i64>,
    pub before: Vec<i64>,
    pub after: Vec<i64>,
    pub auto_pad: AutoPad,
}

impl Placement {
    pub fn new(rank: usize, [strides, dilations, pads]: [&Option<Vec<i64>>; 3], auto_pad: AutoPad) -> Result<Self> {
        let count = spatial_axes(rank)?;
        let mut before = sized_or("pads", pads, 2 * count, 0)?;
        let after = before.split_off(count);
        let (strides, dilations) =
            (sized_or("strides", strides, count, 1)?, sized_or("dilations", dilations, count, 1)?);
        Ok(Self { strides, dilations, before, after, auto_pad })
    }

    /// The length that a window with this many taps covers on an axis.
    pub fn extent(&self, axis: usize, taps: i64) -> i64 {
        (taps - 1) * self.dilations[axis] + 1
    }
}

/// The [`Placement`] of any attributes that have its fields, on the tensor `x`.
macro_rules! placement {
    ($attrs:expr, $x:expr) => {
        $crate::attrs::Placement::new($x.dim(), [&$attrs.strides, &$attrs.dilations, &$attrs.pads], $attrs.auto_pad)
    };
}
pub(crate) use placement;

/// The number of axes after the batch and the channels.
pub(crate) fn spatial_axes(rank: usize) -> Result<usize> {
    if (3..=5).contains(&rank) { Ok(rank - 2) } else { Err(invalid(format!("it takes rank 3 to 5, not {rank}"))) }
}
