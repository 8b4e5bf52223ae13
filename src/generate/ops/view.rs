//! Ops that rearrange data, and `cast`, as ops under test.

use smallvec::{SmallVec, smallvec};

use crate::generate::builder::{Builder, Value};
use crate::generate::data::Role;
use crate::generate::lengths::count;
use crate::generate::switches::signed;
use crate::ops::{Cast, Concat, Flip, Permute, Slice, TargetShape, Tile};
use crate::{DType, Feature, Op, Tensor};

pub(super) fn permute(b: &mut Builder, x: Value) -> Option<Value> {
    let (rank, mut attrs) = (b.spec(x).rank(), Permute::default());
    if b.rules.listed("perm").is_some() || !b.draw.chance(10) {
        let order = if b.draw.chance(4) { (0..rank).collect() } else { b.permutation(rank) };
        attrs.perm = b.list("perm", signed(&order));
    }
    b.push(Op::Permute(attrs), &[x])
}

pub(super) fn reshape(b: &mut Builder, x: Value) -> Option<Value> {
    let (shape, mut attrs) = (b.shape(x), TargetShape::default());
    let rank = if b.wants(Feature::RanksDiffer, 80) { b.rank(0, 5)? } else { shape.len() };
    attrs.shape = signed(&b.regrouped(&shape, rank)?);
    b.push(Op::Reshape(attrs), &[x])
}

/// The start and the end of a slice with this step, on an axis of this length.
fn bounds(b: &mut Builder, len: i64, step: i64) -> (i64, i64) {
    let low = if b.draw.chance(60) { b.draw.signed(0, len - 1) } else { 0 };
    let high = if b.draw.chance(60) { b.draw.signed(low, len - 1) } else { len - 1 }.max(low);
    let (mut start, mut end) = if step > 0 { (low, (high + 1).min(len)) } else { (high, low - 1) };
    if b.wants_empty() {
        (start, end) = (end.clamp(0, (len - 1).max(0)), start.min(end.max(0)).max(if step > 0 { 0 } else { start }));
    }
    let (from_back, clamped) = (b.wants(Feature::NegativeIndex, 25), b.wants(Feature::Clamped, 25));
    let far = b.draw.pick(&[len + 1, len + 3, i32::MAX.into(), i64::MAX]);
    let mut state = |index: i64| if from_back && index < len && b.draw.chance(70) { index - len } else { index };
    let start = if clamped && step > 0 && start == 0 && from_back { -far } else { state(start) };
    let end = match end {
        -1 if clamped => -far - 1,
        -1 => -len - 1,
        _ if clamped && end == len => far,
        _ => state(end),
    };
    (start, end)
}

pub(super) fn slice(b: &mut Builder, x: Value) -> Option<Value> {
    let (shape, mut attrs, mut steps) = (b.shape(x), Slice::default(), Vec::new());
    let some = b.some_axes(&shape, 45);
    let (axes, stated) = b.axes(some, shape.len())?;
    for &axis in &axes {
        let size = if b.wants(Feature::Strided, 40) { b.draw.pick(&[2, 2, 3, 5]) } else { 1 };
        let step = if b.wants(Feature::NegativeStep, 25) && shape[axis] > 0 { -size } else { size };
        let step = if b.may_state("steps") { b.number("steps", step) } else { 1 };
        let (start, end) = bounds(b, shape[axis] as i64, step);
        attrs.starts.push(start);
        attrs.ends.push(end);
        steps.push(step);
    }
    let implied = axes.iter().copied().eq(0..axes.len()) && b.may_omit_axes() && b.draw.chance(40);
    attrs.axes = stated.filter(|_| !implied);
    attrs.steps = b.optional_list("steps", steps, 1);
    b.push(Op::Slice(attrs), &[x])
}

pub(super) fn flip(b: &mut Builder, x: Value) -> Option<Value> {
    let (shape, mut attrs) = (b.shape(x), Flip::default());
    let some = b.some_axes(&shape, 45);
    attrs.axes = b.axes(some, shape.len())?.1?;
    b.push(Op::Flip(attrs), &[x])
}

pub(super) fn concat(b: &mut Builder, x: Value) -> Option<Value> {
    let (mut shape, mut attrs) = (b.shape(x), Concat::default());
    let (axis, stated) = b.axis(&shape)?;
    let mut args: SmallVec<[Value; 5]> = smallvec![x];
    args.extend(b.partner.take());
    let operands = if b.wants(Feature::ManyOperands, 45) { b.draw.between(3, 4) } else { 2 };
    let (own, operands) = (shape[axis], if b.draw.chance(4) { 1 } else { operands });
    let mut room = b.room(count(&shape) / own.max(1)).saturating_sub(own);
    while args.len() < operands && room > 0 {
        let len = if b.draw.chance(30) { own } else { b.short() };
        shape[axis] = if b.wants_empty() { 0 } else { len.min(room) };
        room -= shape[axis];
        args.push(b.operand(b.dtype(x), &shape, Role::Any)?);
    }
    b.draw.shuffle(&mut args);
    attrs.axis = stated;
    b.push(Op::Concat(attrs), &args)
}

pub(super) fn tile(b: &mut Builder, x: Value) -> Option<Value> {
    let (shape, mut attrs) = (b.shape(x), Tile::default());
    let (mut repeats, mut size) = (vec![1; shape.len()], count(&shape));
    for axis in b.some_axes(&shape, 55) {
        let most = (b.room(size / shape[axis].max(1)) / shape[axis].max(1)).max(1);
        let times = if b.wants_empty() { 0 } else { b.draw.pick(&[2, 2, 3, 4]).min(most) };
        (repeats[axis], size) = (times as i64, size * times.max(1));
    }
    attrs.repeats = b.list("repeats", repeats)?;
    b.push(Op::Tile(attrs), &[x])
}

pub(super) fn cast(b: &mut Builder, x: Value) -> Option<Value> {
    let (mut attrs, from, rules, generator) = (Cast::default(), b.dtype(x), b.rules, b.generator);
    let allowed = |to: &DType| rules.listed("to").is_none() || rules.narrowed.allows("to", &to.name().into());
    // In a graph the result may be summed, which a narrow dtype bears only for few elements.
    let narrows = !b.is_graph || b.spec(x).elements() <= 16;
    let differs = |&to: &DType| to != from && (narrows || to.size() >= DType::F32.size());
    let other = b.draw.among(generator.floats().filter(allowed).filter(differs));
    attrs.to = other.filter(|_| !b.draw.chance(5)).unwrap_or(from);
    let quantized = rules.floats.iter().copied().filter(|to| to.is_quantized()).filter(allowed);
    if quantized.clone().next().is_some() && b.draw.chance(15) {
        attrs.to = b.draw.among(quantized)?;
        let saturates = !b.draw.chance(30);
        attrs.saturate = b.number("saturate", i64::from(saturates)) == 1;
    } else if !rules.integers.is_empty() && b.draw.chance(25) {
        attrs.to = b.draw.among(rules.integers.iter().copied().filter(allowed))?;
        // Only a float inside the integer's range has a right answer.
        let is_inside = |value: f64| attrs.to.round(value) == value.trunc();
        let is_whole =
            |data: &Tensor| !from.is_float() || attrs.to == DType::Bool || data.to_vec().into_iter().all(is_inside);
        b.input_data(x).filter(|data| is_whole(data))?;
    }
    b.push(Op::Cast(attrs), &[x])
}
