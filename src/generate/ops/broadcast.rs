//! Arithmetic with broadcasting, and `expand`.

use crate::generate::builder::{Builder, Value};
use crate::generate::data::Role;
use crate::generate::lengths::count;
use crate::generate::switches::signed;
use crate::internal::broadcast;
use crate::ops::TargetShape;
use crate::{Feature, Op, Shape, Spec};

/// Which of two shapes may be stretched.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    pub given: bool,
    pub other: bool,
}

impl Stretch {
    /// For a given shape that is the first operand's, or else the second's.
    pub fn draw(b: &mut Builder, given_is_first: bool) -> Self {
        let any = b.wants(Feature::Broadcast, 85);
        let left = any && b.wants(Feature::BroadcastLeft, 75);
        let right = any && b.wants(Feature::BroadcastRight, 75);
        if given_is_first { Self { given: left, other: right } } else { Self { given: right, other: left } }
    }
}

/// A shape that broadcasts with `given`, where each element of the result stands for `behind` more.
pub(super) fn partner_shape(b: &mut Builder, given: &[usize], stretch: Stretch, behind: usize) -> Shape {
    let mut shape = Shape::from_slice(given);
    let mut size = count(given) * behind;
    for len in &mut shape {
        if *len == 1 && stretch.given && b.draw.chance(75) {
            *len = if b.wants_empty() { 0 } else { b.short().max(2).min(b.room(size)) };
            size *= (*len).max(1);
        } else if stretch.other && b.draw.chance(40) {
            *len = 1;
        }
    }
    if b.wants(Feature::RanksDiffer, 40) {
        let may_grow =
            stretch.given && b.generator.options.rank.is_none() && b.rules.ranks.contains(&(given.len() + 1));
        if may_grow && b.draw.chance(25) {
            shape.insert(0, b.short().min(b.room(size)));
        } else if stretch.other
            && let Some(rank) = given.len().checked_sub(1).and_then(|most| b.rank(0, most))
        {
            shape.drain(..given.len() - rank);
        }
    }
    shape
}

/// An operand that broadcasts with `x`.
pub(super) fn partner(b: &mut Builder, x: Value, x_is_first: bool, role: Role) -> Option<Value> {
    let (given, fixed) = (b.spec(x).clone(), b.generator.options.rank.is_some());
    let fits = |other: &Spec| {
        other.dtype == given.dtype
            && !(fixed && other.rank() > given.rank())
            && broadcast(&other.shape, &given.shape).is_ok()
    };
    if let Some(partner) = b.partner.take() {
        return fits(b.spec(partner)).then_some(partner);
    }
    b.reused(fits).or_else(|| {
        let stretch = Stretch::draw(b, x_is_first);
        let shape = partner_shape(b, &given.shape, stretch, 1);
        b.operand(given.dtype, &shape, role)
    })
}

/// An op of two operands and no attributes, with `x` on either side.
pub(super) fn binary(b: &mut Builder, x: Value, role: Role) -> Option<Value> {
    let first = !b.draw.chance(50);
    let other = partner(b, x, first, role)?;
    b.push(b.rules.op.clone(), &if first { [x, other] } else { [other, x] })
}

/// `x` is the dividend, since only a drawn divisor is sure to stay away from zero.
pub(super) fn divisor(b: &mut Builder, x: Value) -> Option<Value> {
    let rate = b.reuse_rate;
    // A division of integers by zero may stop the process, with no fault in the kernel.
    b.reuse_rate = if b.dtype(x).is_float() { rate.min(4) } else { 0 };
    let divisor = partner(b, x, true, Role::Divisor);
    b.reuse_rate = rate;
    divisor
}

pub(super) fn div(b: &mut Builder, x: Value) -> Option<Value> {
    let divisor = divisor(b, x)?;
    b.push(b.rules.op.clone(), &[x, divisor])
}

pub(super) fn expand(b: &mut Builder, x: Value) -> Option<Value> {
    let stretch = Stretch { given: true, other: b.wants(Feature::BroadcastRight, 20) };
    let given = b.shape(x);
    let mut shape = partner_shape(b, &given, stretch, 1);
    if shape == given && b.wants(Feature::RanksDiffer, 70) {
        shape.insert(0, b.short().min(b.room(count(&given))));
    }
    let mut attrs = TargetShape::default();
    attrs.shape = signed(&shape);
    b.push(Op::Expand(attrs), &[x])
}
