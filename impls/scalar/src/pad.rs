//! `pad`.

use opdiff_oracle::Tensor;
use opdiff_oracle::ops::{Pad, PadMode};

use crate::check::{Result, ensure, unknown};
use crate::moves::{Moves, Source};
use crate::shape::{axes, count, limited, positions, strides};

pub(crate) fn pad(attrs: &Pad, x: &Tensor) -> Result<Moves> {
    let axes = axes(attrs.axes.as_deref(), x.rank())?;
    ensure!(attrs.pads.len() == 2 * axes.len(), "{} pads do not fit {} axes", attrs.pads.len(), axes.len());
    let mut reads: Vec<Vec<Option<usize>>> = x.shape().iter().map(|&len| (0..len).map(Some).collect()).collect();
    for (at, &axis) in axes.iter().enumerate() {
        reads[axis] = padded(attrs.mode, x.shape()[axis], attrs.pads[at], attrs.pads[at + axes.len()])?;
    }
    let (shape, strides) = (limited(reads.iter().map(Vec::len).collect())?, strides(x.shape()));
    // One axis in the padding takes the sum of the offsets past the last element.
    let positions = positions(&shape, |axis, step| reads[axis][step].map_or(x.len(), |at| at * strides[axis]));
    let sources = positions.into_iter().map(|at| (at < x.len()).then_some(Source { arg: 0, at })).collect();
    Ok(Moves { fill: attrs.constant_value.into(), ..Moves::new(shape, sources) })
}

/// What each step along one axis reads. Negative amounts crop first.
fn padded(mode: PadMode, len: usize, before: i64, after: i64) -> Result<Vec<Option<usize>>> {
    let kept = (len as i64).saturating_add(before.min(0)).saturating_add(after.min(0));
    ensure!(kept >= 0, "pads of {before} and {after} crop more than {len} elements");
    let (lead, trail) = (count("a pad", before.max(0), 0)? as i64, count("a pad", after.max(0), 0)? as i64);
    ensure!(kept > 0 || lead + trail == 0 || mode == PadMode::Constant, "mode {mode} has no element to pad with");
    let read = |at: i64| {
        let inside = match mode {
            PadMode::Constant => (0..kept).contains(&at).then_some(at),
            PadMode::Edge => Some(at.clamp(0, kept - 1)),
            PadMode::Wrap => Some(at.rem_euclid(kept)),
            PadMode::Reflect => {
                let period = (2 * (kept - 1)).max(1);
                Some(at.rem_euclid(period).min((-at).rem_euclid(period)))
            }
            other => return Err(unknown("mode", other)),
        };
        Ok(inside.map(|at| (at - before.min(0)) as usize))
    };
    (-lead..kept + trail).map(read).collect()
}
