//! Convolutions.

use super::window::{Windows, windows};
use crate::generate::builder::{Builder, Value};
use crate::generate::data::Role;
use crate::generate::lengths::count;
use crate::generate::switches::signed;
use crate::ops::{AutoPad, Conv, ConvTranspose};
use crate::{Feature, Op, Shape};

/// The group count, and the operands: `x`, a weight and perhaps a bias.
fn operands(b: &mut Builder, x: Value, kernel: &[i64], transposed: bool) -> Option<(i64, Shape)> {
    let shape = b.shape(x);
    let inputs = Some(shape[1]).filter(|&inputs| inputs > 0)?;
    let divisors = (2..=inputs.min(64)).filter(|group| inputs % group == 0);
    let group = match b.wants(Feature::Grouped, if b.is_large() { 40 } else { 55 }) {
        true if b.is_large() && b.draw.chance(75) => inputs,
        true => b.draw.among(divisors).unwrap_or(1),
        false => 1,
    };
    let group = usize::try_from(b.number("group", group as i64)).ok().filter(|&group| group > 0)?;
    let kernel: Shape = kernel.iter().map(|&len| len as usize).collect();
    let room = b.room((count(&shape) / inputs).max(count(&kernel) * inputs / group)) / group;
    let wanted = match b.draw.below(10) {
        _ if !b.may(Feature::Channels) => 1,
        0 if b.is_large() && group == inputs => 2,
        _ if b.is_large() && group == 1 => b.long(),
        _ if b.is_large() => inputs / group,
        0 | 1 => inputs / group,
        2 => b.long(),
        _ => b.draw.pick(&[1, 1, 2, 2, 2, 3, 4]),
    };
    let per_group = wanted.min(room).max(1);
    let channels = if transposed { [inputs, per_group] } else { [per_group * group, inputs / group] };
    let weight = b.operand(b.dtype(x), &[&channels[..], &kernel].concat(), Role::Weight)?;
    let mut args = Shape::from_slice(&[x, weight]);
    if b.generator.has_rank(1) && b.wants(Feature::Bias, 50) {
        args.push(b.operand(b.dtype(x), &[per_group * group], Role::Weight)?);
    }
    Some((group as i64, args))
}

fn stated_kernel(b: &mut Builder, kernel: &[i64]) -> Option<Vec<i64>> {
    (b.may_state("kernel_shape") && b.draw.chance(15)).then(|| kernel.to_vec())
}

pub(super) fn conv(b: &mut Builder, x: Value) -> Option<Value> {
    let Windows { kernel, strides, dilations, pads, auto_pad } = windows(b, &b.shape(x)[2..], false)?;
    let ((group, args), mut attrs) = (operands(b, x, &kernel, false)?, Conv::default());
    (attrs.group, attrs.strides, attrs.dilations, attrs.pads, attrs.auto_pad) =
        (group, strides, dilations, pads, auto_pad);
    attrs.kernel_shape = stated_kernel(b, &kernel);
    b.push(Op::Conv(attrs), &args)
}

pub(super) fn conv_transpose(b: &mut Builder, x: Value) -> Option<Value> {
    let Windows { kernel, strides, dilations, pads, auto_pad } = windows(b, &b.shape(x)[2..], true)?;
    let ((group, args), mut attrs) = (operands(b, x, &kernel, true)?, ConvTranspose::default());
    let step = |steps: &Option<Vec<i64>>, axis: usize| steps.as_ref().map_or(1, |steps| steps[axis]);
    if matches!(auto_pad, AutoPad::NotSet | AutoPad::Valid) && b.wants(Feature::OutputPadding, 50) {
        let extra = |axis| b.draw.signed(0, step(&strides, axis).max(step(&dilations, axis)) - 1);
        let extra = (0..kernel.len()).map(extra).collect();
        attrs.output_padding = b.optional_list("output_padding", extra, 0);
    }
    (attrs.group, attrs.strides, attrs.dilations, attrs.pads, attrs.auto_pad) =
        (group, strides, dilations, pads, auto_pad);
    attrs.kernel_shape = stated_kernel(b, &kernel);
    if auto_pad == AutoPad::NotSet && b.may_state("output_shape") && b.wants(Feature::OutputShape, 10) {
        // The lengths that the pads would give, stated in their place.
        let result = Op::ConvTranspose(attrs.clone()).infer(&[b.spec(x), b.spec(args[1])]).ok()?;
        (attrs.output_shape, attrs.pads) = (Some(signed(&result.shape[2..])), None);
    }
    b.push(Op::ConvTranspose(attrs), &args)
}
