//! Validating a resize, and the exact scale and length of each axis.

use opdiff_oracle::ops::{AspectPolicy, CoordinateMode, NearestMode, Resize, ResizeMode};
use opdiff_oracle::{Failure, MAX_ELEMENTS, Shape, Tensor};
use smallvec::SmallVec;

use crate::check::{Result, ensure, floats, unknown};
use crate::shape::{axes, count, limited};

/// One resized axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Axis {
    /// Which axis of the tensor it is.
    pub position: usize,
    /// The input length.
    pub len: usize,
    /// The output length.
    pub count: usize,
    /// The scale is exactly `up / down`.
    pub(super) up: i64,
    pub(super) down: i64,
    pub(super) roi: [f32; 2],
}

/// A validated resize.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// The shape of the operand.
    pub from: Shape,
    /// The shape of the result.
    pub to: Shape,
    /// The axes on which anything moves. Those that shrink come first, which keeps the steps between small.
    pub axes: SmallVec<[Axis; 4]>,
    /// The result outside a crop.
    pub fill: f32,
    pub(super) mode: ResizeMode,
    pub(super) coordinates: CoordinateMode,
    pub(super) rounding: NearestMode,
    pub(super) cubic_a: f64,
    pub(super) exclude_outside: bool,
    pub(super) antialias: bool,
}

impl Axis {
    fn new(position: usize, len: usize, count: usize, (up, down): (i64, i64)) -> Self {
        Self { position, len, count, up, down, roi: [0.0, 1.0] }
    }

    fn scaled(position: usize, len: usize, scale: f32) -> Result<Self> {
        ensure!(scale > 0.0 && scale.is_finite(), "a scale must be finite and above 0, not {scale}");
        // Exact: 26 bits times 24.
        let count = len as f64 * f64::from(scale);
        ensure!(count < (MAX_ELEMENTS + 1) as f64, "a scale of {scale} makes the result too large");
        if count < 1.0 {
            return Ok(Self::new(position, len, 0, (0, 1)));
        }
        // The last of its 24 bits has the value 2^(exponent − 150).
        let down = 1i64 << 150u32.saturating_sub(scale.to_bits() >> 23);
        Ok(Self::new(position, len, count as usize, ((f64::from(scale) * down as f64) as i64, down)))
    }

    fn sized(position: usize, len: usize, size: i64, policy: AspectPolicy) -> Result<Self> {
        let count = count("a size", size, 0)?;
        ensure!(
            len > 0 || (count == 0 && policy == AspectPolicy::Stretch),
            "axis {position} is empty and has no scale"
        );
        Ok(Self::new(position, len, count, (size, len as i64)))
    }
}

/// Gives all axes one scale, if the policy asks for that.
fn keep_aspect(axes: &mut [Axis], policy: AspectPolicy) -> Result<()> {
    let scales = axes.iter().map(|axis| (axis.up, axis.down));
    let by_value = |a: &(i64, i64), b: &(i64, i64)| (a.0 * b.1).cmp(&(b.0 * a.1));
    let common = match policy {
        AspectPolicy::Stretch => None,
        AspectPolicy::NotLarger => scales.min_by(by_value),
        AspectPolicy::NotSmaller => scales.max_by(by_value),
        other => return Err(unknown("policy", other)),
    };
    if let Some((up, down)) = common {
        for axis in axes {
            let count = (2 * axis.len as i64 * up + down) / (2 * down);
            *axis = Axis { count: count as usize, up, down, ..*axis };
        }
    }
    Ok(())
}

impl Plan {
    /// Validates a resize of `x`.
    pub fn new(attrs: &Resize, x: &Tensor) -> Result<Self> {
        floats(&[x])?;
        let (from, listed) = (x.shape(), axes(attrs.axes.as_deref(), x.rank())?);
        let mut axes = SmallVec::<[Axis; 4]>::new();
        match (&attrs.sizes, &attrs.scales) {
            (Some(sizes), None) => {
                ensure!(sizes.len() == listed.len(), "{} sizes do not fit {} axes", sizes.len(), listed.len());
                for (&at, &size) in listed.iter().zip(sizes) {
                    axes.push(Axis::sized(at, from[at], size, attrs.keep_aspect_ratio_policy)?);
                }
                keep_aspect(&mut axes, attrs.keep_aspect_ratio_policy)?;
            }
            (None, Some(scales)) => {
                ensure!(scales.len() == listed.len(), "{} scales do not fit {} axes", scales.len(), listed.len());
                for (&at, &scale) in listed.iter().zip(scales) {
                    axes.push(Axis::scaled(at, from[at], scale)?);
                }
            }
            (Some(_), Some(_)) => return Err(Failure::error("both sizes and scales are given")),
            (None, None) => return Err(Failure::error("neither sizes nor scales are given")),
        }
        let coordinates = attrs.coordinate_transformation_mode;
        let crops = coordinates == CoordinateMode::TfCropAndResize;
        if let Some(roi) = attrs.roi.as_ref().filter(|roi| crops && !roi.is_empty()) {
            ensure!(roi.len() == 2 * listed.len(), "a roi of {} does not fit {} axes", roi.len(), listed.len());
            ensure!(roi.iter().all(|end| end.is_finite()), "the roi must be finite");
            axes.iter_mut().enumerate().for_each(|(at, axis)| axis.roi = [roi[at], roi[listed.len() + at]]);
        }
        ensure!(attrs.cubic_coeff_a.is_finite(), "cubic_coeff_a must be finite");
        let mut to = Shape::from_slice(from);
        axes.iter().for_each(|axis| to[axis.position] = axis.count);
        axes.retain(|axis| axis.up != axis.down || axis.roi != [0.0, 1.0]);
        axes.sort_by_key(|axis| axis.count > axis.len);
        Ok(Self {
            from: Shape::from_slice(from),
            to: limited(to)?,
            axes,
            fill: attrs.extrapolation_value,
            mode: attrs.mode,
            coordinates,
            rounding: attrs.nearest_mode,
            cubic_a: attrs.cubic_coeff_a.into(),
            exclude_outside: attrs.exclude_outside,
            antialias: attrs.antialias,
        })
    }
}
