//! `pad`.

use super::attrs::attrs;
use super::{Definition, shapes};
use crate::case::require;
use crate::facts::Site;
use crate::names::keywords;
use crate::reference::{Balls, Source};
use crate::{Facts, Feature, Invalid, Spec};

keywords! {
    /// What `pad` writes outside the tensor.
    pub enum PadMode {
        /// `constant_value`.
        Constant = "constant",
        /// The mirror image, without repeating the edge.
        Reflect = "reflect",
        /// The edge.
        Edge = "edge",
        /// The other end of the axis.
        Wrap = "wrap",
    }
}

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

pub(crate) struct Padding<'a>(pub &'a Pad);

#[derive(Clone, Copy)]
struct Margins {
    before: i64,
    after: i64,
    /// The length that cropping leaves.
    kept: i64,
}

impl Padding<'_> {
    fn margins(&self, shape: &[usize]) -> Result<Vec<Margins>, Invalid> {
        let (pads, axes) = (&self.0.pads, shapes::axes(self.0.axes.as_deref(), shape.len())?);
        require!(pads.len() == 2 * axes.len(), "pads has {} entries for {} axes", pads.len(), axes.len());
        let mut margins: Vec<_> = shape.iter().map(|&len| Margins { before: 0, after: 0, kept: len as i64 }).collect();
        for (at, &axis) in axes.iter().enumerate() {
            let (before, after) = (pads[at], pads[at + axes.len()]);
            let kept = (shape[axis] as i64).saturating_add(before.min(0)).saturating_add(after.min(0));
            require!(kept >= 0, "the pads crop more than the {} elements of axis {axis}", shape[axis]);
            require!(
                kept > 0 || before.max(after) <= 0 || self.0.mode == PadMode::Constant,
                "axis {axis} has no element to pad with"
            );
            margins[axis] = Margins { before, after, kept };
        }
        Ok(margins)
    }

    fn read(&self, Margins { before, kept, .. }: Margins, step: usize) -> Option<usize> {
        let at = step as i64 - before.max(0);
        let inside = match self.0.mode {
            _ if (0..kept).contains(&at) => at,
            PadMode::Constant => return None,
            PadMode::Edge => at.clamp(0, kept - 1),
            PadMode::Wrap => at.rem_euclid(kept),
            PadMode::Reflect => kept - 1 - (at.rem_euclid((2 * kept - 2).max(1)) - (kept - 1)).abs(),
        };
        Some((inside - before.min(0)) as usize)
    }
}

impl Definition for Padding<'_> {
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
        let room = |margins: &Margins| margins.kept - i64::from(self.0.mode == PadMode::Reflect);
        facts.mode(self.0.mode.name());
        facts.axis_list(self.0.axes.as_deref(), site.out.rank());
        facts.flag(Feature::FirstAxis, changed().any(|(axis, _)| axis == 0));
        facts.flag(Feature::LastAxis, changed().any(|(axis, _)| axis + 1 == margins.len()));
        facts.flag(Feature::SeveralAxes, changed().count() > 1);
        facts.flag(Feature::LeadingAxes, changed().any(|(axis, _)| axis + 2 < margins.len()));
        facts.flag(Feature::FillValue, self.0.constant_value != 0.0);
        facts.flag(Feature::NegativePad, self.0.pads.iter().any(|&pad| pad < 0));
        facts.flag(Feature::UnevenPads, changed().any(|(_, margins)| margins.before != margins.after));
        facts.flag(Feature::WidePads, changed().any(|(_, margins)| margins.before.max(margins.after) > room(margins)));
    }

    fn sources(&self, args: &[&Balls], out: &Spec) -> Result<Option<Vec<Source>>, Invalid> {
        let margins = self.margins(args[0].shape())?;
        let reads: Vec<Vec<_>> = margins
            .iter()
            .zip(&out.shape)
            .map(|(&margins, &len)| (0..len).map(|step| self.read(margins, step)).collect())
            .collect();
        let source = |read: Option<usize>| {
            read.map_or(Source::Constant(self.0.constant_value.into()), |at| Source::Element(0, at))
        };
        Ok(Some(shapes::by_axis(args[0].shape(), &reads).into_iter().map(source).collect()))
    }
}
