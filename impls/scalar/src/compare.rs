//! Comparing and ordering.

use std::cmp::Ordering;

use opdiff_oracle::internal::{Kink, Order, Relation};
use opdiff_oracle::{Element, Shape, Tensor, with_any_element};

use crate::check::{Result, ensure, one_dtype};
use crate::kernel::Known;
use crate::shape::{self, broadcast, split, stretched};

/// How two elements of one dtype compare. `f64` does not hold every integer.
fn ordering(a: &Tensor, first: usize, b: &Tensor, second: usize) -> Option<Ordering> {
    fn exactly<T: Element>(a: &Tensor, first: usize, b: &Tensor, second: usize) -> Option<Ordering> {
        a.as_slice::<T>()?[first].partial_cmp(&b.as_slice()?[second])
    }
    with_any_element!(a.dtype(), T => exactly::<T>(a, first, b, second))
}

fn test(args: &[&Tensor], holds: impl Fn(Option<Ordering>) -> bool) -> Result<Known> {
    one_dtype(args)?;
    let (a, b) = (args[0], args[args.len() - 1]);
    let shape = broadcast(a.shape(), b.shape())?;
    let pairs = stretched(a.shape(), &shape).into_iter().zip(stretched(b.shape(), &shape));
    Ok(Known(Tensor::new(&shape, pairs.map(|(first, second)| holds(ordering(a, first, b, second))).collect())))
}

pub(crate) fn compare(relation: Relation, args: &[&Tensor]) -> Result<Known> {
    test(args, |order| match relation {
        Relation::Equal => order.is_some_and(Ordering::is_eq),
        Relation::Less => order.is_some_and(Ordering::is_lt),
        Relation::LessEqual => order.is_some_and(Ordering::is_le),
        Relation::IsNan => order.is_none(),
    })
}

/// At the kink itself, the piece that has most of the reference's gradient takes all of it.
pub(crate) fn kink(kink: Kink, args: &[&Tensor]) -> Result<Known> {
    test(args, |order| order.is_some_and(|order| order.is_gt() || (order.is_eq() && kink.at_equal > 0.5)))
}

pub(crate) fn order(Order { axis, count, descending, from_last, .. }: Order, x: &Tensor) -> Result<Known> {
    let (axis, mut shape) = (shape::axis(axis, x.rank())?, Shape::from_slice(x.shape()));
    let (outer, len, inner) = split(&shape, axis);
    ensure!(count <= len, "an axis of length {len} has no {count} elements");
    shape[axis] = count;
    let mut indices = vec![0i64; outer * count * inner];
    for (block, within) in (0..outer).flat_map(|block| (0..inner).map(move |within| (block, within))) {
        let at = |step: usize| (block * len + step) * inner + within;
        let mut steps: Vec<usize> = (0..len).map(|step| if from_last { len - 1 - step } else { step }).collect();
        steps.sort_by(|&a, &b| {
            // A NaN is the greatest.
            let nan_last = || x.get(at(a)).is_nan().cmp(&x.get(at(b)).is_nan());
            let order = ordering(x, at(a), x, at(b)).unwrap_or_else(nan_last);
            if descending { order.reverse() } else { order }
        });
        (0..count).for_each(|place| indices[(block * count + place) * inner + within] = steps[place] as i64);
    }
    Ok(Known(Tensor::new(&shape, indices)))
}
