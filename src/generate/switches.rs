//! Choices that the support may have made already, and that the swarm leans on.

use std::str::FromStr;

use fastrand::Rng;
use serde_json::Value as Json;

use super::builder::Builder;
use super::rules::Flags;
use crate::{Feature, Shape};

/// The features that one batch of cases leaves out, and those that it favours.
///
/// Rare features then meet each other, and common ones cannot mask them.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Swarm {
    off: Flags,
    favoured: Flags,
}

impl Swarm {
    /// Half of all seeds, zero among them, switch nothing.
    pub fn new(seed: u32) -> Self {
        if seed.is_multiple_of(2) {
            return Self::default();
        }
        let mut rng = Rng::with_seed(seed.into());
        let (switched, on) = (rng.u128(..) & (rng.u128(..) | rng.u128(..)), rng.u128(..));
        Self { off: Flags(switched & !on), favoured: Flags(switched & on) }
    }
}

/// A type that an attribute, or an item of one, can have.
pub(super) trait Item: Copy + Into<Json> {
    fn read(value: &Json) -> Option<Self>;
}

impl Item for i64 {
    fn read(value: &Json) -> Option<Self> {
        value.as_i64()
    }
}

impl Item for f32 {
    fn read(value: &Json) -> Option<Self> {
        value.as_f64().map(|value| value as f32).or_else(|| value.as_str()?.parse().ok())
    }
}

impl Builder<'_, '_> {
    pub fn may(&self, flag: Feature) -> bool {
        !self.rules.without.has(flag)
    }

    /// Whether to give the node this flag, which it has this many times in a hundred when nothing speaks against it.
    #[inline]
    pub fn wants(&mut self, flag: Feature, percent: usize) -> bool {
        if self.rules.with.has(flag) {
            return true;
        }
        if !self.may(flag) || self.swarm.off.has(flag) {
            return false;
        }
        self.draw.chance(if self.swarm.favoured.has(flag) { (3 * percent).min(percent.midpoint(100)) } else { percent })
    }

    /// A keyword: an allowed one if the attribute is narrowed, else by these weights.
    pub fn keyword<T: Copy + Default + FromStr>(&mut self, name: &str, weights: &[(usize, T)]) -> T {
        match self.rules.listed(name) {
            None => self.draw.weighted(weights),
            Some(listed) => {
                self.draw.among(listed.iter()).and_then(|value| value.as_str()?.parse().ok()).unwrap_or_default()
            }
        }
    }

    /// An attribute that is on or off.
    pub fn switch(&mut self, name: &str, flag: Feature, percent: usize) -> bool {
        let on = self.wants(flag, percent);
        self.number(name, i64::from(on)) == 1
    }

    /// `drawn` if the attribute may have that value, else one that it may have.
    pub fn number<T: Item>(&mut self, name: &str, drawn: T) -> T {
        match self.rules.listed(name) {
            Some(listed) if !self.rules.narrowed.allows(name, &drawn.into()) => {
                self.draw.among(listed.iter().filter_map(T::read)).unwrap_or(drawn)
            }
            _ => drawn,
        }
    }

    /// Whether the support lets the attribute be stated.
    pub fn may_state(&self, name: &str) -> bool {
        self.rules.listed(name).is_none_or(|listed| listed.iter().any(|value| !value.is_null()))
    }

    /// `drawn` if the attribute may be that list, else an allowed one of the same length, if there is any.
    pub fn list<T: Item>(&mut self, name: &str, drawn: Vec<T>) -> Option<Vec<T>> {
        let Some(listed) = self.rules.listed(name) else { return Some(drawn) };
        if self.rules.narrowed.allows(name, &drawn.iter().copied().collect()) {
            return Some(drawn);
        }
        let usable = |value: &&Json| value.as_array().map_or(!value.is_null(), |items| items.len() == drawn.len());
        match self.draw.among(listed.iter().filter(usable))? {
            Json::Array(items) => items.iter().map(T::read).collect(),
            _ => Some(drawn.into_iter().map(|item| self.number(name, item)).collect()),
        }
    }

    /// A list that is mostly left out when all its items have the default value.
    pub fn optional_list(&mut self, name: &str, drawn: Vec<i64>, default: i64) -> Option<Vec<i64>> {
        let stated = drawn.iter().any(|&item| item != default) || self.draw.chance(15);
        if stated { self.list(name, drawn) } else { None }
    }

    /// Some axis, with a lean to the longest.
    pub fn some_axis(&mut self, shape: &[usize]) -> usize {
        let longest = (0..shape.len()).max_by_key(|&axis| shape[axis]).unwrap_or(0);
        let long = shape.get(longest).is_some_and(|&len| len > 9);
        if self.is_large() || self.draw.chance(if long { 65 } else { 15 }) {
            longest
        } else {
            self.draw.below(shape.len())
        }
    }

    /// The attribute `axis`: counted from the front, and as stated.
    pub fn axis(&mut self, shape: &[usize]) -> Option<(usize, i64)> {
        let rank = shape.len();
        let axis = match (self.rules.with.has(Feature::LastAxis), self.rules.with.has(Feature::FirstAxis)) {
            (true, _) => rank.checked_sub(1)?,
            (_, true) => 0,
            _ => self.some_axis(shape),
        };
        let drawn = axis as i64 - if self.wants(Feature::NegativeAxis, 25) { rank as i64 } else { 0 };
        let stated = self.number("axis", drawn);
        Some((from_front(stated, rank)?, stated))
    }

    /// The attribute `axes`, meant to name these: the axes that it does name, and how it states them.
    ///
    /// It is left out if the support asks for that, and then names all axes.
    pub fn axes(&mut self, mut axes: Shape, rank: usize) -> Option<(Shape, Option<Vec<i64>>)> {
        if axes.len() > 1 && self.wants(Feature::UnsortedAxes, 15) {
            self.draw.shuffle(&mut axes);
        }
        let negative = self.wants(Feature::NegativeAxis, 20);
        let state = |&axis: &usize| axis as i64 - if negative && self.draw.chance(75) { rank as i64 } else { 0 };
        let mut stated: Vec<i64> = axes.iter().map(state).collect();
        let Some(listed) = self.rules.listed("axes") else { return Some((axes, Some(stated))) };
        let inside = |value: &Json| value.as_i64().and_then(|axis| from_front(axis, rank)).is_some();
        let usable = |value: &&Json| value.as_array().map_or(inside(value), |items| items.iter().all(inside));
        match self.draw.among(listed.iter().filter(usable)) {
            None => return Some(((0..rank).collect(), None)),
            Some(Json::Array(items)) => stated = items.iter().filter_map(Json::as_i64).collect(),
            Some(_) => {
                stated = stated.into_iter().map(|axis| self.number("axes", axis)).collect();
                stated.sort_by_key(|&axis| from_front(axis, rank));
                stated.dedup_by_key(|axis| from_front(*axis, rank));
            }
        }
        Some((stated.iter().map(|&axis| from_front(axis, rank)).collect::<Option<_>>()?, Some(stated)))
    }

    /// Whether `axes` may be left out, to mean all of them.
    pub fn may_omit_axes(&self) -> bool {
        self.rules.narrowed.allows("axes", &Json::Null)
    }

    /// One or more axes.
    pub fn some_axes(&mut self, shape: &[usize], several: usize) -> Shape {
        if shape.len() > 1 && self.wants(Feature::SeveralAxes, several) {
            let count = self.draw.between(2, shape.len());
            self.draw.subset(shape.len(), count)
        } else {
            (!shape.is_empty()).then(|| self.some_axis(shape)).into_iter().collect()
        }
    }
}

fn from_front(axis: i64, rank: usize) -> Option<usize> {
    crate::internal::axis(axis, rank).ok()
}

pub(super) fn signed(lens: &[usize]) -> Vec<i64> {
    lens.iter().map(|&len| len as i64).collect()
}
