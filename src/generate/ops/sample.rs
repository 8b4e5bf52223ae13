//! `grid_sample` and `pad`.

use super::fill_value;
use crate::generate::builder::{Builder, Value};
use crate::generate::lengths::count;
use crate::ops::{GridSample, Pad, PadMode, PaddingMode, SampleMode};
use crate::{Feature, Op, Shape, Tensor};

pub(super) fn grid_sample(b: &mut Builder, x: Value) -> Option<Value> {
    use PaddingMode::{Border, Reflection, Zeros};
    let (data, mut attrs) = (b.shape(x), GridSample::default());
    let lens = &data[2..];
    // A cubic over three axes has 64 taps, and few libraries have it.
    let cubic = if lens.len() > 2 { 1 } else { 3 };
    attrs.mode = b.keyword("mode", &[(4, SampleMode::Linear), (3, SampleMode::Nearest), (cubic, SampleMode::Cubic)]);
    attrs.padding_mode = b.keyword("padding_mode", &[(1, Zeros), (1, Border), (1, Reflection)]);
    attrs.align_corners = b.switch("align_corners", Feature::AlignCorners, 50);
    let points = (b.budget.min(600) / count(&[data[0], data[1].max(lens.len())])).max(1);
    let outputs = b.full_shape(lens.len(), 0, points);
    let shape: Shape = [data[0]].into_iter().chain(outputs).chain([lens.len()]).collect();
    let (reach, on_marks) = (b.draw.pick(&[1.0, 1.0, 1.3, 1.3, 3.0]), b.draw.pick(&[0, 0, 0, 2, 8]));
    let rng = &mut b.draw.bulk;
    let coordinate = |&len: &usize| {
        let value = reach * (2.0 * rng.f64() - 1.0);
        let (stretch, middle) = ((len as f64 - f64::from(attrs.align_corners)) / 2.0, (len as f64 - 1.0) / 2.0);
        match rng.u8(..8) {
            mark if mark >= on_marks || stretch <= 0.0 => value,
            0 => value.signum(),
            // A whole or a half coordinate: where taps and roundings change.
            _ => ((2.0 * (value * stretch + middle)).round() / 2.0 - middle) / stretch,
        }
    };
    let values: Vec<f64> = lens.iter().rev().cycle().take(shape.iter().product()).map(coordinate).collect();
    let grid = b.given(Tensor::from_f64(b.dtype(x), &shape, &values))?;
    b.push(Op::GridSample(attrs), &[x, grid])
}

/// Whether a pad crops an axis and also reaches past what is left of it. Libraries disagree on the result.
pub(in crate::generate) fn crops_and_overreaches(attrs: &Pad, shape: &[usize]) -> bool {
    let listed = attrs.pads.len() / 2;
    let overreaches = |at: usize| {
        let axis = attrs.axes.as_ref().map_or(at as i64, |axes| axes[at]).rem_euclid(shape.len() as i64);
        let (before, after) = (attrs.pads[at], attrs.pads[at + listed]);
        let kept = shape[axis as usize] as i64 + before.min(0) + after.min(0);
        before.min(after) < 0 && before.max(after) > kept - i64::from(attrs.mode == PadMode::Reflect)
    };
    (0..listed).any(overreaches)
}

pub(super) fn pad(b: &mut Builder, x: Value) -> Option<Value> {
    use PadMode::{Constant, Edge, Reflect, Wrap};
    let (shape, mut attrs) = (b.shape(x), Pad::default());
    let rank = shape.len();
    attrs.mode = b.keyword("mode", &[(3, Constant), (3, Reflect), (2, Edge), (2, Wrap)]);
    if attrs.mode == Constant && b.dtype(x).is_float() {
        attrs.constant_value = fill_value(b, "constant_value");
    }
    let skipped = if b.wants(Feature::LeadingAxes, 50) { 0 } else { rank.saturating_sub(2) };
    let mut padded: Shape = b.some_axes(&shape[skipped..], 55).iter().map(|axis| axis + skipped).collect();
    let mut listed: Shape = (0..rank).collect();
    if !b.may_omit_axes() || b.draw.chance(35) {
        (listed, attrs.axes) = b.axes(padded.clone(), rank)?;
        if !padded.iter().any(|axis| listed.contains(axis)) {
            padded = listed.clone();
        }
    }
    let (crops, wide) = (b.wants(Feature::NegativePad, 25), b.wants(Feature::WidePads, 20));
    let uneven = b.wants(Feature::UnevenPads, 80);
    let (mut pads, mut size) = (vec![0; 2 * listed.len()], count(&shape));
    for (at, &axis) in listed.iter().enumerate().filter(|(_, axis)| padded.contains(axis)) {
        let (len, others) = (shape[axis] as i64, size / shape[axis].max(1));
        let inside = len - i64::from(attrs.mode == Reflect);
        let spare = b.room(others) as i64 - len;
        let most = if wide { 2 * len + 1 } else { inside }.min(9).min(spare).max(0);
        let least = if crops { -(len - 1).clamp(0, 3) } else { 0 };
        let before = if b.draw.chance(20) { most } else { b.draw.signed(least, most) };
        let after = if uneven {
            b.draw.signed(least.max(1 - len - before.min(0)).min(0), most.min(spare - before))
        } else {
            before
        };
        (pads[at], pads[at + listed.len()]) = (before, after);
        size = others * (len + before + after).max(1) as usize;
    }
    attrs.pads = b.list("pads", pads)?;
    if crops_and_overreaches(&attrs, &shape) {
        return None;
    }
    b.push(Op::Pad(attrs), &[x])
}
