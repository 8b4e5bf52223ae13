//! `where` and `remainder`.

use super::broadcast::{Stretch, divisor, partner, partner_shape};
use crate::generate::builder::{Builder, Value};
use crate::generate::data::Role;
use crate::internal::broadcast;
use crate::ops::Remainder;
use crate::{DType, Feature, Op};

pub(super) fn choose(b: &mut Builder, x: Value) -> Option<Value> {
    let other = partner(b, x, false, Role::Any)?;
    let joined = broadcast(&b.shape(x), &b.shape(other)).ok()?;
    let stretch = Stretch::draw(b, false);
    let shape = partner_shape(b, &joined, stretch, 1);
    let condition = b.operand(DType::Bool, &shape, Role::Any)?;
    let args = if b.draw.chance(50) { [condition, other, x] } else { [condition, x, other] };
    b.push(b.rules.op.clone(), &args)
}

pub(super) fn remainder(b: &mut Builder, x: Value) -> Option<Value> {
    let mut attrs = Remainder::default();
    attrs.fmod = b.switch("fmod", Feature::Fmod, 45);
    let divisor = divisor(b, x)?;
    b.push(Op::Remainder(attrs), &[x, divisor])
}
