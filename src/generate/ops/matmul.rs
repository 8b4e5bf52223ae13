//! `matmul`.

use super::broadcast::{Stretch, partner_shape};
use crate::generate::builder::{Builder, Value};
use crate::generate::data::Role;
use crate::generate::lengths::count;
use crate::internal::broadcast;
use crate::{Feature, Shape};

/// `x` is the left operand or the right one.
pub(super) fn matmul(b: &mut Builder, x: Value) -> Option<Value> {
    if b.is_large() {
        let given = b.shape(x);
        let (batch, matrix) = given.split_at(given.len().checked_sub(2)?);
        let batch = if b.generator.has_rank(2) && b.wants(Feature::Broadcast, 40) { &[] } else { batch };
        let shape = [batch, &[matrix[1], b.long()]].concat();
        let other = b.operand(b.dtype(x), &shape, Role::Weight)?;
        return b.push(b.rules.op.clone(), &[x, other]);
    }
    let (given, left) = (b.shape(x), !b.draw.chance(40));
    let (batch, matrix) = given.split_at(given.len().saturating_sub(2));
    let depth = if left { matrix[matrix.len() - 1] } else { matrix[0] };
    let mut shape = Shape::from_slice(&[depth]);
    let vector = b.generator.has_rank(1) && b.wants(Feature::VectorOperand, 10);
    if !vector && (given.len() > 1 || b.generator.options.rank.is_none()) {
        let stretch = Stretch::draw(b, left);
        shape = partner_shape(b, batch, stretch, count(matrix));
        let matrices = count(&broadcast(batch, &shape).ok()?);
        let room = b.room(matrices * matrix.iter().copied().max()?);
        let free = match b.draw.below(5) {
            _ if b.wants_empty() => 0,
            0 => depth,
            1 | 2 => b.long(),
            _ => b.short(),
        };
        shape.extend(if left { [depth, free.min(room)] } else { [free.min(room), depth] });
    }
    let other = b.operand(b.dtype(x), &shape, Role::Weight)?;
    b.push(b.rules.op.clone(), &if left { [x, other] } else { [other, x] })
}
