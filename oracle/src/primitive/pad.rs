//! `pad`.

use super::definition::{Definition, Sources};
use crate::bound::{Balls, Real, Source};
use crate::feature::Site;
use crate::feature::keywords::PadMode;
use crate::tensor::attrs::attrs;
use crate::tensor::{require, shapes};
use crate::{Facts, Feature, Invalid, Spec};

attrs! {
    /// The attributes of `pad`.
    pub struct Pad {
        /// What is written outside.
        mode: PadMode = PadMode::Constant,
        /// The amounts before each axis, then after each. A negative one crops, before any padding.
        pads: Vec<i64> = Vec::new(),
        /// The value in mode `constant`.
        constant_value: f32 = 0.0,
        /// The axes. Left out, all.
        axes: Option<Vec<i64>> = None,
    } requires pads
}

#[derive(Clone, Copy)]
struct Margins {
    before: i64,
    after: i64,
    /// The length that cropping leaves.
    kept: i64,
}

impl Pad {
    fn margins(&self, shape: &[usize]) -> Result<Vec<Margins>, Invalid> {
        let (pads, axes) = (&self.pads, shapes::axes(self.axes.as_deref(), shape.len())?);
        require!(pads.len() == 2 * axes.len(), "pads has {} entries for {} axes", pads.len(), axes.len());
        let mut margins: Vec<_> = shape.iter().map(|&len| Margins { before: 0, after: 0, kept: len as i64 }).collect();
        for (at, &axis) in axes.iter().enumerate() {
            let (before, after) = (pads[at], pads[at + axes.len()]);
            let kept = (shape[axis] as i64).saturating_add(before.min(0)).saturating_add(after.min(0));
            require!(kept >= 0, "the pads crop more than the {} elements of axis {axis}", shape[axis]);
            require!(
                kept > 0 || before.max(after) <= 0 || self.mode == PadMode::Constant,
                "axis {axis} has no element to pad with"
            );
            margins[axis] = Margins { before, after, kept };
        }
        Ok(margins)
    }

    fn read(&self, Margins { before, kept, .. }: Margins, step: usize) -> Option<usize> {
        let at = step as i64 - before.max(0);
        let inside = match self.mode {
            _ if (0..kept).contains(&at) => at,
            PadMode::Constant => return None,
            PadMode::Edge => at.clamp(0, kept - 1),
            PadMode::Wrap => at.rem_euclid(kept),
            PadMode::Reflect => kept - 1 - (at.rem_euclid((2 * kept - 2).max(1)) - (kept - 1)).abs(),
        };
        Some((inside - before.min(0)) as usize)
    }
}

impl Definition for Pad {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        let length = |margins: Margins| {
            shapes::length(
                i128::from(margins.kept) + i128::from(margins.before.max(0)) + i128::from(margins.after.max(0)),
            )
        };
        Ok(Spec {
            dtype: args[0].dtype,
            shape: self.margins(&args[0].shape)?.into_iter().map(length).collect::<Result<_, _>>()?,
        })
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        let margins = self.margins(&site.args[0].shape).unwrap_or_default();
        let changed = || margins.iter().enumerate().filter(|(_, margins)| (margins.before, margins.after) != (0, 0));
        let room = |margins: &Margins| margins.kept - i64::from(self.mode == PadMode::Reflect);
        facts.mode(self.mode.name());
        facts.axis_list(self.axes.as_deref(), site.out.rank());
        facts.flag(Feature::FirstAxis, changed().any(|(axis, _)| axis == 0));
        facts.flag(Feature::LastAxis, changed().any(|(axis, _)| axis + 1 == margins.len()));
        facts.flag(Feature::SeveralAxes, changed().count() > 1);
        facts.flag(Feature::LeadingAxes, changed().any(|(axis, _)| axis + 2 < margins.len()));
        facts.flag(Feature::FillValue, self.constant_value != 0.0);
        facts.flag(Feature::NegativePad, self.pads.iter().any(|&pad| pad < 0));
        facts.flag(Feature::UnevenPads, changed().any(|(_, margins)| margins.before != margins.after));
        facts.flag(Feature::WidePads, changed().any(|(_, margins)| margins.before.max(margins.after) > room(margins)));
    }

    fn sources<R: Real>(&self, args: &[&Balls<R>], out: &Spec) -> Sources {
        let (margins, strides, count) =
            (self.margins(args[0].shape())?, shapes::strides(args[0].shape()), args[0].len());
        // One axis in the padding takes the sum of the offsets past the last element.
        let offset = |axis: usize, step: usize| self.read(margins[axis], step).map_or(count, |at| at * strides[axis]);
        let source = |at: u32| {
            if (at as usize) < count { Source::Element(0, at) } else { Source::Constant(self.constant_value) }
        };
        Ok(Some(shapes::positions(&out.shape, offset).into_iter().map(source).collect()))
    }
}
