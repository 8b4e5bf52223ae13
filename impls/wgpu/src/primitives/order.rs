//! Comparing, choosing and sorting.

use opdiff_oracle::internal::{Extreme, Kink, Order, Relation};
use opdiff_oracle::{DType, Shape};

use super::lowered::Lowered;
use crate::batch::Batch;
use crate::shader::elementwise::operator;
use crate::shader::join;
use crate::view::{self, View, words};

pub(super) fn join_of(extreme: Extreme) -> u32 {
    if extreme == Extreme::Max { join::MAX } else { join::MIN }
}

pub(super) fn compare(batch: &mut Batch, relation: Relation, args: &[View]) -> Lowered {
    let how = match relation {
        Relation::Equal => operator::EQUAL,
        Relation::Less => operator::LESS,
        Relation::LessEqual => operator::LESS_EQUAL,
        Relation::IsNan => operator::NOT_EQUAL,
    };
    Lowered::flat(batch.map(how, &args[0], &args[args.len() - 1]))
}

/// At the kink itself it takes one piece, and never their mean.
pub(super) fn kink(batch: &mut Batch, kink: Kink, args: &[View]) -> Lowered {
    Lowered::flat(batch.map(
        if kink.at_equal > 0.5 { operator::LESS_EQUAL } else { operator::LESS },
        &args[1],
        &args[0],
    ))
}

/// The gradient of one of two operands, of which the first was taken where the condition holds.
fn chosen_gradient(batch: &mut Batch, condition: &View, upstream: &View, is_first: bool, operand: &View) -> View {
    let zero = Batch::zero(upstream.dtype);
    let terms =
        if is_first { batch.select(condition, upstream, &zero) } else { batch.select(condition, &zero, upstream) };
    batch.unbroadcast(&terms, operand)
}

pub(super) fn select(batch: &mut Batch, args: &[View]) -> Lowered {
    let args = args.to_vec();
    Lowered::new(batch.select(&args[0], &args[1], &args[2]), move |batch, upstream, arg| {
        chosen_gradient(batch, &args[0], upstream, arg == 1, &args[arg])
    })
}

/// Of two equal operands, the first gets the gradient.
pub(super) fn extremum(batch: &mut Batch, extreme: Extreme, args: &[View]) -> Lowered {
    let (result, args) = (batch.map(join_of(extreme), &args[0], &args[1]), args.to_vec());
    Lowered::new(result.clone(), move |batch, upstream, arg| {
        let first_wins = batch.map(operator::SAME, &args[0], &result);
        chosen_gradient(batch, &first_wins, upstream, arg == 0, &args[arg])
    })
}

pub(super) fn order(batch: &mut Batch, attrs: &Order, x: &View) -> Lowered {
    let axis = view::axis(attrs.axis, x.rank());
    let x = if attrs.from_last { x.clone().flipped(axis) } else { x.clone() };
    let mut positions = if attrs.count == 1 {
        let best = batch.reduce(&x, if attrs.descending { join::MAX } else { join::MIN }, |other| other == axis);
        batch.first_of(&x, &best)
    } else {
        sorted_positions(batch, &x, axis, attrs.descending).sliced(axis, 0, 1, attrs.count)
    };
    if attrs.from_last {
        let last = batch.scalar(DType::I32, x.shape[axis] as f64 - 1.0);
        positions = batch.map(operator::SUB, &last, &positions);
    }
    Lowered::flat(batch.convert(&positions, DType::I64))
}

/// The positions that sort each line along an axis of two elements or more. Equal ones keep their order.
fn sorted_positions(batch: &mut Batch, x: &View, axis: usize, descending: bool) -> View {
    let (len, last) = (x.shape[axis], x.rank() - 1);
    let mut axes: Shape = (0..x.rank()).collect();
    axes.swap(axis, last);
    let mut keys = batch.keys(&x.permuted(&axes));
    if descending {
        // Infinity saturates to all ones.
        keys = batch.map_with(operator::XOR, &keys, f64::INFINITY);
    }
    let (flat, mut order) = ([1, keys.len(), 1], None::<View>);
    // A key of two words is sorted by the lower one first.
    for part in 0..words(keys.dtype) as u32 {
        let digits = View { dtype: DType::U32, address: keys.address.wrapping_add(part), ..keys.clone() };
        let digits = match &order {
            Some(order) => batch.take(&digits, flat, order),
            None => batch.dense(&digits, &flat),
        };
        let sorted = batch.sort_lines(&digits, len).order;
        order = Some(order.map_or(sorted.clone(), |earlier| batch.take(&earlier, flat, &sorted)));
    }
    let entries = order.expect("a key has a word").reshaped(&keys.shape);
    batch.map_with(operator::FMOD, &entries, len as f64).permuted(&axes)
}
