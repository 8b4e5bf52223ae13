//! The exact scale and output length of each axis.

use num_traits::float::FloatCore;

use super::Resize;
use crate::feature::keywords::AspectPolicy;
use crate::tensor::require;
use crate::tensor::shapes;
use crate::{Invalid, Spec};

#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    pub position: usize,
    pub listed: bool,
    pub len: usize,
    pub count: usize,
    /// The scale is `up / down`. Both are below 2^53.
    pub up: i64,
    pub down: i64,
    pub roi: (f32, f32),
}

/// A finite float as `mantissa · 2^exponent`, with no factor of two left in the mantissa.
pub(super) fn binary(value: f32) -> (i64, i32) {
    let (mantissa, exponent, sign) = value.integer_decode();
    if mantissa == 0 {
        return (0, 0);
    }
    let zeros = mantissa.trailing_zeros();
    (i64::from(sign) * (mantissa >> zeros) as i64, i32::from(exponent) + zeros as i32)
}

impl Axis {
    pub fn scale(&self) -> f64 {
        self.up as f64 / self.down as f64
    }

    /// Whether any coordinate differs from its output's index.
    pub fn moves(&self) -> bool {
        self.up != self.down || self.roi != (0.0, 1.0)
    }

    pub fn is_fractional(&self) -> bool {
        self.len as i128 * i128::from(self.up) != self.count as i128 * i128::from(self.down)
    }

    /// The length on the other side, if the exact one lies within working precision of a decision.
    pub fn other_count(&self, attrs: &Resize, roundoff: f64) -> Option<usize> {
        let rounds = attrs.sizes.is_some();
        if self.up == self.down || (rounds && attrs.keep_aspect_ratio_policy == AspectPolicy::Stretch) {
            return None;
        }
        let down = i128::from(self.down);
        let past = (2 * (self.len as i128 * i128::from(self.up) - self.count as i128 * down)
            + i128::from(rounds) * down) as f64
            / (2 * down) as f64;
        let error = 4.0 * roundoff * self.len as f64 * self.scale();
        if past <= error { self.count.checked_sub(1) } else { (1.0 - past <= error).then_some(self.count + 1) }
    }

    fn scale_by(&mut self, scale: f32) -> Result<(), Invalid> {
        require!(scale > 0.0 && scale.is_finite(), "scale {scale} is not a finite number above 0");
        // Exact: the factors have 27 and 24 bits.
        self.count = shapes::length((self.len as f64 * f64::from(scale)) as i128)?;
        // Past these limits there is no output, and so no coordinate.
        let (mantissa, exponent) = binary(scale.clamp(2f32.powi(-28), 2f32.powi(28)));
        (self.up, self.down) = (mantissa << exponent.max(0), 1 << (-exponent).max(0));
        Ok(())
    }
}

impl Resize {
    /// Every axis of `x`, listed or not.
    pub(super) fn geometry(&self, x: &Spec) -> Result<Vec<Axis>, Invalid> {
        shapes::same_float(&[x])?;
        let listed = shapes::axes(self.axes.as_deref(), x.rank())?;
        let same = |(position, &len)| Axis {
            position,
            listed: listed.contains(&position),
            len,
            count: len,
            up: 1,
            down: 1,
            roi: (0.0, 1.0),
        };
        let mut axes = Vec::with_capacity(x.rank());
        axes.extend(x.shape.iter().enumerate().map(same));
        match (&self.sizes, &self.scales) {
            (Some(sizes), None) => self.size(&mut axes, &listed, sizes)?,
            (None, Some(scales)) => {
                require!(scales.len() == listed.len(), "scales has {} entries for {} axes", scales.len(), listed.len());
                listed.iter().zip(scales).try_for_each(|(&axis, &scale)| axes[axis].scale_by(scale))?;
            }
            (None, None) => return Err(Invalid::new("it needs either sizes or scales")),
            (Some(_), Some(_)) => return Err(Invalid::new("sizes and scales cannot both be given")),
        }
        if let Some(roi) = self.roi.as_ref().filter(|roi| self.crops() && !roi.is_empty()) {
            require!(roi.len() == 2 * listed.len(), "roi has {} entries for {} axes", roi.len(), listed.len());
            require!(roi.iter().all(|end| end.is_finite()), "the roi is not finite");
            listed.iter().enumerate().for_each(|(at, &axis)| axes[axis].roi = (roi[at], roi[at + listed.len()]));
        }
        require!(self.cubic_coeff_a.is_finite(), "cubic_coeff_a is not finite");
        Ok(axes)
    }

    fn size(&self, axes: &mut [Axis], listed: &[usize], sizes: &[i64]) -> Result<(), Invalid> {
        require!(sizes.len() == listed.len(), "sizes has {} entries for {} axes", sizes.len(), listed.len());
        let stretches = self.keep_aspect_ratio_policy == AspectPolicy::Stretch;
        for (&at, &size) in listed.iter().zip(sizes) {
            let (axis, size) = (&mut axes[at], shapes::count("sizes", size, 0)?);
            require!(axis.len > 0 || (size == 0 && stretches), "the empty axis {at} has no scale that gives it a size");
            if axis.len > 0 {
                (axis.count, axis.up, axis.down) = (size, size as i64, axis.len as i64);
            }
        }
        let scales = listed.iter().map(|&at| (axes[at].up, axes[at].down));
        let by_value = |a: &(i64, i64), b: &(i64, i64)| (a.0 * b.1).cmp(&(b.0 * a.1));
        let common = match self.keep_aspect_ratio_policy {
            AspectPolicy::Stretch => None,
            AspectPolicy::NotLarger => scales.min_by(by_value),
            AspectPolicy::NotSmaller => scales.max_by(by_value),
        };
        let Some((up, down)) = common else { return Ok(()) };
        for &at in listed {
            let count = shapes::length(((2 * axes[at].len as i64 * up + down) / (2 * down)).into())?;
            axes[at] = Axis { count, up, down, ..axes[at] };
        }
        Ok(())
    }
}
