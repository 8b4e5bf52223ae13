//! Ordering. Keys within their radii of each other may come in any order.

use super::definition::Definition;
use crate::bound::{Ball, Balls, Context, Real, Tie};
use crate::tensor::{require, shapes};
use crate::{DType, Invalid, Spec};

/// The positions of the first keys along an axis, as `i64`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Order {
    /// The axis.
    pub axis: i64,
    /// How many there are.
    pub count: usize,
    /// Whether the greatest comes first.
    pub descending: bool,
    /// Whether the last of equal keys comes first.
    pub from_last: bool,
    /// Whether an implementation must keep to that. If not, equal keys may come in any order.
    pub is_stable: bool,
}

impl Order {
    /// The positions of one line's first keys. `first` numbers its decisions.
    fn line<R: Real>(&self, cx: &mut Context<R>, first: usize, keys: &[Ball<R>]) -> Vec<Ball<R>> {
        // Libraries disagree on where a NaN belongs.
        let is_known = keys.iter().all(|key| !key.tainted && !key.mid.hi().is_nan());
        let mut order: Vec<usize> = (0..keys.len()).collect();
        if !is_known {
            return order[..self.count].iter().map(|&at| Ball::exact(at as f64).unknown()).collect();
        }
        if self.from_last {
            order.reverse();
        }
        order.sort_by(|&a, &b| keys[a].mid.partial_cmp(&keys[b].mid).expect("no key is NaN"));
        let widest = keys.iter().map(|key| key.rad).fold(0.0, f64::max);
        let tie = (self.is_stable && widest == 0.0).then_some(Tie::Order);
        let mut open_until = 0;
        let position = |place: usize| {
            let least = keys[order[place]];
            let is_rival =
                |&at: &usize| keys[at].mid == least.mid || (keys[at].mid - least.mid).hi() <= least.rad + widest;
            let rivals = order[place..].partition_point(is_rival);
            match if rivals > 1 { cx.decide(first + place + 1, rivals, tie) } else { Some(0) } {
                Some(side) => order[place..=place + side].rotate_right(1),
                None => open_until = open_until.max(place + rivals),
            }
            Ball::exact(order[place] as f64).widened(if place < open_until { keys.len() as f64 } else { 0.0 })
        };
        (0..self.count).map(position).collect()
    }
}

impl Definition for Order {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        let (mut out, axis) = (Spec::new(DType::I64, &args[0].shape), shapes::axis(self.axis, args[0].rank())?);
        require!(self.count <= out.shape[axis], "an axis of length {} has no {} keys", out.shape[axis], self.count);
        out.shape[axis] = self.count;
        Ok(out)
    }

    fn forward<R: Real>(&self, cx: &mut Context<R>, args: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
        let (x, axis) = (args[0], shapes::axis(self.axis, out.rank())?);
        let mut results = vec![Ball::ZERO; out.elements()];
        for (number, (from, to)) in shapes::lines(x.shape(), axis).zip(shapes::lines(&out.shape, axis)).enumerate() {
            let keys: Vec<Ball<R>> = from.map(|at| if self.descending { -x.get(at) } else { x.get(at) }).collect();
            to.zip(self.line(cx, number * self.count, &keys)).for_each(|(at, position)| results[at] = position);
        }
        Ok(Balls::from_vec(out, results))
    }
}
