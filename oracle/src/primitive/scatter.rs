//! Ops that write through indices.

use super::definition::Definition;
use super::gather::{Addressing, Elements, Tuples};
use super::{Gather, GatherNd};
use crate::bound::{self, Backward, Ball, Balls, Context, Extra, Extreme, Groups, Member, Real, Sum};
use crate::feature::Site;
use crate::feature::keywords::Reduction;
use crate::tensor::attrs::attrs;
use crate::tensor::{require, shapes};
use crate::{Facts, Feature, Invalid, Spec};

attrs! {
    /// The attributes of `scatter_elements`.
    pub struct ScatterElements {
        /// The axis that the indices count along.
        axis: i64 = 0,
        /// How updates join the data.
        reduction: Reduction = Reduction::None,
    }
}

attrs! {
    /// The attributes of `scatter_nd`.
    pub struct ScatterNd {
        /// How updates join the data.
        reduction: Reduction = Reduction::None,
    }
}

const DATA: usize = 0;
const UPDATES: usize = 2;

pub(crate) struct Scatter {
    /// `None` for tuples of indices.
    axis: Option<i64>,
    reduction: Reduction,
}

/// For each place, the data's element and then the updates that hit it.
struct Hits {
    places: usize,
    /// Each update's place and its own position, in that order.
    updates: Vec<(u32, u32)>,
}

impl Groups for Hits {
    fn each(&self, mut visit: impl FnMut(usize, &[Member])) {
        let (mut group, mut updates) = (Vec::new(), self.updates.iter().peekable());
        for place in 0..self.places {
            group.clear();
            group.push((DATA, place));
            while let Some(&(_, at)) = updates.next_if(|update| update.0 as usize == place) {
                group.push((UPDATES, at as usize));
            }
            visit(place, &group);
        }
    }

    fn members(&self) -> usize {
        self.places + self.updates.len()
    }
}

impl Scatter {
    pub fn elements(attrs: &ScatterElements) -> Self {
        Self { axis: Some(attrs.axis), reduction: attrs.reduction }
    }

    pub fn tuples(attrs: &ScatterNd) -> Self {
        Self { axis: None, reduction: attrs.reduction }
    }

    fn hits<R: Real>(&self, args: &[&Balls<R>]) -> Result<Hits, Invalid> {
        let places = match self.axis {
            Some(axis) => Elements(&Gather { axis }).places(args)?,
            None => Tuples(&GatherNd::default()).places(args)?,
        };
        let mut updates: Vec<(u32, u32)> = places.into_iter().zip(0..).collect();
        updates.sort_unstable();
        Ok(Hits { places: args[DATA].len(), updates })
    }

    fn extreme(&self) -> Option<Extreme> {
        match self.reduction {
            Reduction::Max => Some(Extreme::Max),
            Reduction::Min => Some(Extreme::Min),
            _ => None,
        }
    }
}

/// The member that stays in a place without reduction, or `None` if that is left open.
fn survivor<R: Real>(cx: &mut Context<R>, place: usize, group: &[Member]) -> Option<Member> {
    let side = if group.len() > 2 { cx.decide(place + 1, group.len() - 1, None)? } else { 0 };
    Some(group[group.len() - 1 - side])
}

/// The gradient of each member of a place without reduction.
fn credits<R: Real>(cx: &mut Context<R>, place: usize, group: &[Member], upstream: Ball<R>) -> Vec<Ball<R>> {
    // Side 0 credits each update, side 1 only the one that stayed.
    let rule = if group.len() > 2 { cx.decide(0, 2, None) } else { Some(0) };
    let stayed = survivor(cx, place, group);
    let credit = |&member: &Member| match rule {
        _ if stayed == Some(member) => upstream,
        _ if member.0 == DATA => Ball::ZERO.tainted_if(!upstream.is_finite()),
        Some(0) => upstream,
        Some(_) if stayed.is_some() => Ball::ZERO,
        _ => upstream.hull(Ball::ZERO),
    };
    group.iter().map(credit).collect()
}

fn values<R: Real>(args: &[&Balls<R>], group: &[Member]) -> Vec<Ball<R>> {
    group.iter().map(|&(arg, at)| args[arg].get(at)).collect()
}

impl Definition for Scatter {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        let addressed = match self.axis {
            Some(axis) => Elements(&Gather { axis }).shape(args)?,
            None => Tuples(&GatherNd::default()).shape(args)?,
        };
        require!(
            args[UPDATES].shape == addressed,
            "updates have shape {:?}, but the indices address {addressed:?}",
            args[UPDATES].shape
        );
        let check = if self.reduction == Reduction::None { shapes::same_dtype } else { shapes::same_float };
        check(&[args[DATA], args[UPDATES]])?;
        Ok(args[DATA].clone())
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        match self.axis {
            Some(axis) => Elements(&Gather { axis }).index_facts(site, facts),
            None => Tuples(&GatherNd::default()).index_facts(site, facts),
        }
        facts.set(Feature::Reduction, self.reduction as usize);
    }

    fn forward<R: Real>(&self, cx: &mut Context<R>, args: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
        let (groups, rounding) = (self.hits(args)?, cx.rounding(out.dtype));
        if let Some(extreme) = self.extreme() {
            return Ok(extreme.forward(args, &groups, out));
        }
        let mut result = |place: usize, group: &[Member]| match self.reduction {
            _ if group.len() == 1 => args[DATA].get(place),
            Reduction::Add => Sum::of(values(args, group)).finish(&rounding, Extra::over_axes(2)),
            Reduction::Mul => bound::product(&rounding, &values(args, group), 2),
            _ => match survivor(cx, place, group) {
                Some((arg, at)) => args[arg].get(at),
                None => values(args, &group[1..]).into_iter().reduce(Ball::hull).unwrap_or_default(),
            },
        };
        let mut results = Vec::with_capacity(groups.places);
        groups.each(|place, group| results.push(result(place, group)));
        Ok(Balls::from_vec(out, results))
    }

    fn backward<R: Real>(&self, cx: &mut Context<R>, step: &Backward<R>, arg: usize) -> Balls<R> {
        let groups = self.hits(step.args).expect("the forward pass read these indices");
        if let Some(extreme) = self.extreme() {
            return extreme.backward(cx, step, &groups, arg);
        }
        let rounding = cx.rounding(step.output.dtype());
        let mut grads = vec![Ball::ZERO; step.args[arg].len()];
        groups.each(|place, group| {
            let upstream = step.upstream.get(place);
            let parts = match self.reduction {
                Reduction::Mul => Some(bound::product_gradients(&rounding, &values(step.args, group), upstream)),
                Reduction::None if group.len() > 1 => Some(credits(cx, place, group, upstream)),
                _ => None,
            };
            for (number, member) in group.iter().enumerate().filter(|(_, member)| member.0 == arg) {
                grads[member.1] = parts.as_ref().map_or(upstream, |parts| parts[number]);
            }
        });
        Balls::from_vec(step.args[arg].spec.clone(), grads)
    }
}
