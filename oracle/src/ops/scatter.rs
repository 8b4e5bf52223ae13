//! Ops that write through indices.

use super::attrs::attrs;
use super::gather::{Addressing, Elements, Tuples};
use super::{Definition, Gather, GatherNd, shapes};
use crate::case::require;
use crate::facts::Site;
use crate::names::keywords;
use crate::reference::{self, Ball, Balls, Context, Extra, Extreme, Member, Step, Sum};
use crate::{Facts, Feature, Invalid, Spec};

keywords! {
    /// How a scatter joins an update with what is there.
    pub enum Reduction {
        /// The update replaces it. Of several for one place, any may stay.
        None = "none",
        /// Their sum.
        Add = "add",
        /// Their product.
        Mul = "mul",
        /// The greater.
        Max = "max",
        /// The lesser.
        Min = "min",
    }
}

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

impl Scatter {
    pub fn elements(attrs: &ScatterElements) -> Self {
        Self { axis: Some(attrs.axis), reduction: attrs.reduction }
    }

    pub fn tuples(attrs: &ScatterNd) -> Self {
        Self { axis: None, reduction: attrs.reduction }
    }

    fn addressing<T>(&self, work: impl FnOnce(&dyn Addressing) -> T) -> T {
        match self.axis {
            Some(axis) => work(&Elements(&Gather { axis })),
            None => work(&Tuples(&GatherNd::default())),
        }
    }

    /// For each place, the data's element and then the updates that hit it.
    fn groups(&self, args: &[&Balls]) -> Result<Vec<Vec<Member>>, Invalid> {
        let mut groups: Vec<Vec<Member>> = (0..args[DATA].len()).map(|at| vec![(DATA, at)]).collect();
        for (update, place) in self.addressing(|indices| indices.places(args))?.into_iter().enumerate() {
            groups[place].push((UPDATES, update));
        }
        Ok(groups)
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
fn survivor(cx: &mut Context, place: usize, group: &[Member]) -> Option<Member> {
    let side = if group.len() > 2 { cx.decide(place + 1, group.len() - 1, None)? } else { 0 };
    Some(group[group.len() - 1 - side])
}

/// The gradient of each member of a place without reduction.
fn credits(cx: &mut Context, place: usize, group: &[Member], upstream: Ball) -> Vec<Ball> {
    // Side 0 credits each update, side 1 only the one that stayed.
    let rule = if group.len() > 2 { cx.decide(0, 2, None) } else { Some(0) };
    let stayed = survivor(cx, place, group);
    let credit = |&member: &Member| match rule {
        _ if stayed == Some(member) => upstream,
        _ if member.0 == DATA => Ball::ZERO.tainted(!upstream.is_tame()),
        Some(0) => upstream,
        Some(_) if stayed.is_some() => Ball::ZERO,
        _ => upstream.hull(Ball::ZERO),
    };
    group.iter().map(credit).collect()
}

fn values(args: &[&Balls], group: &[Member]) -> Vec<Ball> {
    group.iter().map(|&(arg, at)| args[arg].get(at)).collect()
}

impl Definition for Scatter {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        let addressed = self.addressing(|indices| indices.shape(args))?;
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
        self.addressing(|indices| indices.index_facts(site, facts));
        facts.set(Feature::Reduction, self.reduction as usize);
    }

    fn forward(&self, cx: &mut Context, args: &[&Balls], out: Spec) -> Result<Balls, Invalid> {
        let (groups, rounding) = (self.groups(args)?, cx.rounding(out.dtype));
        if let Some(extreme) = self.extreme() {
            return Ok(extreme.forward(args, &groups, out));
        }
        let result = |(place, group): (usize, &Vec<Member>)| match self.reduction {
            _ if group.len() == 1 => args[DATA].get(place),
            Reduction::Add => Sum::of(values(args, group)).finish(&rounding, Extra::over_axes(2)),
            Reduction::Mul => reference::product(&rounding, &values(args, group), 2),
            _ => match survivor(cx, place, group) {
                Some((arg, at)) => args[arg].get(at),
                None => values(args, &group[1..]).into_iter().reduce(Ball::hull).unwrap_or_default(),
            },
        };
        Ok(Balls::new(out, groups.iter().enumerate().map(result)))
    }

    fn backward(&self, cx: &mut Context, step: &Step, arg: usize) -> Balls {
        let groups = self.groups(step.args).expect("the forward pass read these indices");
        if let Some(extreme) = self.extreme() {
            return extreme.backward(cx, step, &groups, arg);
        }
        let rounding = cx.rounding(step.output.dtype());
        let mut grads = vec![Ball::ZERO; step.args[arg].len()];
        for (place, group) in groups.iter().enumerate() {
            let upstream = step.upstream.get(place);
            let parts = match self.reduction {
                Reduction::Add => vec![upstream; group.len()],
                Reduction::Mul => reference::product_gradients(&rounding, &values(step.args, group), upstream),
                _ => credits(cx, place, group, upstream),
            };
            group
                .iter()
                .zip(parts)
                .filter(|(member, _)| member.0 == arg)
                .for_each(|(member, part)| grads[member.1] = part);
        }
        Balls::new(step.args[arg].spec.clone(), grads)
    }
}
