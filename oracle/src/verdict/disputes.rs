//! Where ONNX's text and its code differ, or are silent, so that another answer than opdiff's can be defended.
//! `docs/ops.md` lists the same readings.

use serde_json::Value;

use crate::bound::Balls;
use crate::ops::{CoordinateMode, PaddingMode, Reduction, Resize, SampleMode};
use crate::{Class, DType, Op};

/// A call whose result is wrong by opdiff's reading.
pub(super) struct Call<'a> {
    pub op: &'a Op,
    pub operands: Vec<&'a Balls>,
    pub class: Class,
    /// The shape that the implementation gave.
    pub shape: &'a [usize],
    /// Whether the answer is right for this op in the place of the call's.
    pub is_right_for: &'a dyn Fn(Op) -> bool,
}

/// Whether a reading may be behind a call's result, and the two sides in words.
type Reading = (fn(&Call) -> bool, &'static str);

const READINGS: &[Reading] = &[
    (
        |call| matches!(call.op, Op::Resize(attrs) if call.class == Class::Shape && attrs.follows_onnx_text(&call.operands[0].spec, call.shape)),
        "ONNX's text puts the roi into the length, as this implementation does, and its reference code does not",
    ),
    (
        copies_a_kept_length,
        "opdiff resamples an axis whose scale keeps its length, and this implementation copies it, as PyTorch does",
    ),
    (
        aligns_a_fractional_length,
        "with `align_corners`, opdiff divides by the whole output length, and ONNX's code before 1.24 by length times scale",
    ),
    (
        samples_cubic_past_the_border,
        "for a point outside, PyTorch and opdiff clamp each tap, and ONNX's reference code clamps the point",
    ),
    (
        needs_negative_padding,
        "where the stride exceeds the kernel, ONNX's formula for `same` padding goes below 0, and its shape inference and opdiff stop at 0",
    ),
    (
        |call| {
            call.class == Class::Nonfinite
                && takes_an_extreme(call.op)
                && call.operands.iter().any(|x| values(x).any(f64::is_nan))
        },
        "NumPy, PyTorch and opdiff pass a NaN on, and IEEE's maximumNumber skips it; either should hold for every order of the operands",
    ),
    (
        scatters_equal_extremes,
        "ONNX has no gradients; equal extremes share theirs in PyTorch and opdiff, and each gets the whole in burn's scatter",
    ),
    (
        hides_a_whole_row,
        "a query that may see no key gives zeros in PyTorch and opdiff, and else NaN or the mean of the values",
    ),
];

impl Call<'_> {
    /// The two sides of the reading that may be behind this result.
    pub fn dispute(&self) -> Option<&'static str> {
        READINGS.iter().find(|(applies, _)| applies(self)).map(|(_, sides)| *sides)
    }

    fn is_wrong_value(&self) -> bool {
        matches!(self.class, Class::Value | Class::Gradient)
    }

    /// Each scale of a resize, with the length that it makes of its axis before that is rounded down.
    fn scaled_lengths(&self, attrs: &Resize) -> Vec<(f32, usize, f64)> {
        let shape = self.operands[0].shape();
        let length = |at: usize| {
            let axis = attrs.axes.as_ref().map_or(at as i64, |axes| axes[at]);
            shape[axis.rem_euclid(shape.len() as i64) as usize]
        };
        let scales = attrs.scales.iter().flatten().enumerate();
        scales.map(|(at, &scale)| (scale, length(at), length(at) as f64 * f64::from(scale))).collect()
    }
}

fn values(tensor: &Balls) -> impl Iterator<Item = f64> {
    tensor.iter().map(|ball| ball.mid.hi)
}

fn copies_a_kept_length(call: &Call) -> bool {
    let Op::Resize(attrs) = call.op else { return false };
    let as_copy = |(scale, from, to): (f32, usize, f64)| if to as usize == from { 1.0 } else { scale };
    let mut copying = attrs.clone();
    copying.scales = attrs.scales.as_ref().map(|_| call.scaled_lengths(attrs).into_iter().map(as_copy).collect());
    call.is_wrong_value() && copying != *attrs && (call.is_right_for)(Op::Resize(copying))
}

fn aligns_a_fractional_length(call: &Call) -> bool {
    let Op::Resize(attrs) = call.op else { return false };
    let mut ends = attrs.clone();
    // Aligned to the fractional length, the last output falls short of the last input: it is a crop.
    let end = |(_, _, to): (f32, usize, f64)| if to >= 2.0 { ((to.floor() - 1.0) / (to - 1.0)) as f32 } else { 0.0 };
    let lengths = call.scaled_lengths(attrs);
    ends.coordinate_transformation_mode = CoordinateMode::TfCropAndResize;
    ends.roi = Some(lengths.iter().map(|_| 0.0).chain(lengths.iter().copied().map(end)).collect());
    call.is_wrong_value()
        && attrs.coordinate_transformation_mode == CoordinateMode::AlignCorners
        && lengths.iter().any(|(_, _, to)| to.fract() != 0.0)
        && (call.is_right_for)(Op::Resize(ends))
}

fn samples_cubic_past_the_border(call: &Call) -> bool {
    matches!(call.op, Op::GridSample(attrs) if (attrs.mode, attrs.padding_mode) == (SampleMode::Cubic, PaddingMode::Border))
        && call.class == Class::Value
        && values(call.operands[1]).any(|point| point.abs() > 1.0)
}

fn needs_negative_padding(call: &Call) -> bool {
    let is_same = call.op.attr("auto_pad").is_some_and(|pad| pad == "same_upper" || pad == "same_lower");
    if !is_same || call.class != Class::Value || matches!(call.op, Op::ConvTranspose(_)) {
        return false;
    }
    let entry = |name: &str, at: usize| call.op.attr(name)?.get(at).and_then(Value::as_u64).map(|entry| entry as usize);
    call.operands[0].shape()[2..].iter().enumerate().any(|(at, &len)| {
        let kernel = call.operands.get(1).map(|weight| weight.shape()[2 + at]).or(entry("kernel_shape", at));
        let extent = (kernel.unwrap_or(1) - 1) * entry("dilations", at).unwrap_or(1) + 1;
        let stride = entry("strides", at).unwrap_or(1);
        len.div_ceil(stride).saturating_sub(1) * stride + extent < len
    })
}

fn hides_a_whole_row(call: &Call) -> bool {
    let (Op::Attention(_), Some(mask)) = (call.op, call.operands.get(3)) else { return false };
    let hidden = if mask.dtype() == DType::Bool { 0.0 } else { f64::NEG_INFINITY };
    let (entries, keys) = (values(mask).collect::<Vec<_>>(), mask.shape().last().map_or(1, |&keys| keys.max(1)));
    call.class != Class::Shape && entries.chunks(keys).any(|row| row.iter().all(|&entry| entry == hidden))
}

fn scatters_extremes(op: &Op) -> bool {
    let reduction = match op {
        Op::ScatterElements(attrs) => attrs.reduction,
        Op::ScatterNd(attrs) => attrs.reduction,
        _ => return false,
    };
    matches!(reduction, Reduction::Max | Reduction::Min)
}

fn takes_an_extreme(op: &Op) -> bool {
    matches!(op, Op::Max(_) | Op::Min(_) | Op::Maximum(_) | Op::Minimum(_) | Op::MaxPool(_) | Op::GlobalMaxPool(_))
        || matches!(op, Op::Relu(_) | Op::Clip(_))
        || scatters_extremes(op)
}

fn scatters_equal_extremes(call: &Call) -> bool {
    call.class == Class::Gradient && scatters_extremes(call.op) && {
        let mut all: Vec<f64> = values(call.operands[0]).chain(values(call.operands[2])).collect();
        all.sort_unstable_by(f64::total_cmp);
        all.windows(2).any(|pair| pair[0] == pair[1])
    }
}
