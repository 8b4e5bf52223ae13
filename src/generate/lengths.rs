//! Ranks, lengths and shapes.

use super::builder::Builder;
use super::data::Role;
use super::draw::Draw;
use super::ops::Terms;
use crate::{DType, Feature, Shape};

/// How long the axes of one case are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scale {
    /// Each length is uniform up to a small cap that the user set.
    Uniform,
    /// Each length is below 10.
    Small,
    /// One axis has up to 48.
    Medium,
    /// One or two lie around a vector, tile or workgroup width.
    Wide,
    /// Two lie around a tile's width, in a tensor with room for several tiles each way.
    Tiled,
    /// One is in the hundreds.
    Long,
    /// One is past 65,535.
    Giant,
    /// Several are as long as in a model. They are planned together, in `large.rs`.
    Model,
}

impl Scale {
    /// A length of this scale, before any limit.
    pub fn length(self, draw: &mut Draw) -> usize {
        let around = |draw: &mut Draw, widths: &[usize]| draw.pick(widths) + draw.pick(&[0, 1, 2, 2, 2, 3, 4]) - 1;
        match self {
            Scale::Uniform | Scale::Small | Scale::Model => {
                draw.pick(&[1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 5, 5, 6, 7, 8, 9])
            }
            Scale::Medium => draw.between(6, 32) + draw.pick(&[0, 0, 0, 16]),
            Scale::Wide => around(draw, &[8, 8, 16, 16, 16, 32, 32, 64, 64, 128]),
            Scale::Tiled => around(draw, &[16, 32, 32, 64, 64]),
            Scale::Long if draw.chance(45) => around(draw, &[256, 256, 256, 512]),
            Scale::Long => draw.between(100, 400),
            Scale::Giant => 65_536 + draw.pick(&[1, 2, 7, 64, 500, 3000]),
        }
    }
}

const RANK_WEIGHTS: [usize; 9] = [12, 45, 80, 75, 70, 25, 3, 1, 1];

pub(super) fn count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count: usize, &len| count.saturating_mul(len.max(1)))
}

impl Builder<'_, '_> {
    /// Sets the scale and the budget, for data of this dtype.
    pub fn choose_scale(&mut self, dtype: DType) {
        use Scale::*;
        let (longest, recipe, is_graph) = (self.generator.max_len, &self.rules.recipe, self.is_graph);
        let scale = match self.generator.is_uniform() {
            true => Uniform,
            false => self.draw.weighted(&[
                (480, Small),
                (recipe.medium, Medium),
                (110, Wide),
                (5, Tiled),
                (25, Long),
                (1, Giant),
            ]),
        };
        // A sum of k terms says nothing once k nears 1/u, and a long product leaves the range.
        let most = match (recipe.terms, dtype) {
            (_, DType::BF16) if is_graph => 12,
            (_, DType::F16) if is_graph => 40,
            (Terms::Summed, DType::F16 | DType::BF16) if self.generator.support.has_wide_sums => 1200,
            (Terms::Summed | Terms::Multiplied, DType::BF16) => 24,
            (Terms::Multiplied, DType::F16) => 24,
            (Terms::Summed, DType::F16) => 120,
            (Terms::Multiplied, DType::F32) => 160,
            (Terms::Multiplied, _) => 600,
            (_, DType::F16 | DType::BF16) => 1200,
            _ if is_graph || matches!(recipe.role, Role::Logit | Role::Normalized) => 1200,
            _ => usize::MAX,
        };
        let budget = |scale| match scale {
            Uniform => 4096,
            Small => 72,
            Medium => 120,
            Wide => 360,
            Tiled => 4900,
            Long => 900,
            Giant | Model => 70_000,
        };
        let most = most.min(self.generator.max_elements);
        self.scale = match scale {
            Giant if budget(Giant) > most.min(longest) => Long,
            Tiled if budget(Tiled) > most => Wide,
            _ => scale,
        };
        self.budget = budget(self.scale).min(most);
    }

    /// The most elements in any tensor of this case.
    pub fn most_elements(&self) -> usize {
        (self.budget * if matches!(self.scale, Scale::Giant | Scale::Tiled) { 2 } else { 4 })
            .min(self.generator.max_elements)
    }

    /// The longest that an axis can be, beside this many elements on the other axes.
    pub fn room(&self, others: usize) -> usize {
        (self.most_elements() / others.max(1)).min(self.generator.max_len).max(1)
    }

    /// One of these ranks; the middle ones most often.
    pub fn rank_among(&mut self, ranks: impl Iterator<Item = usize>) -> Option<usize> {
        let weights: smallvec::SmallVec<[_; 9]> =
            ranks.filter_map(|rank| Some((*RANK_WEIGHTS.get(rank)?, rank))).collect();
        (!weights.is_empty()).then(|| self.draw.weighted(&weights))
    }

    /// A rank in `least..=most` that the support lets any tensor have.
    pub fn rank(&mut self, least: usize, most: usize) -> Option<usize> {
        let generator = self.generator;
        self.rank_among((least..=most).filter(|&rank| generator.has_rank(rank)))
    }

    /// A short length that is not 0.
    pub fn short(&mut self) -> usize {
        let len = match self.scale {
            Scale::Uniform => self.draw.between(1, self.generator.max_len),
            _ => Scale::Small.length(self.draw),
        };
        len.max(self.shortest())
    }

    fn shortest(&self) -> usize {
        if self.may(Feature::UnitAxis) { 1 } else { 2 }
    }

    /// A length of the case's scale.
    pub fn long(&mut self) -> usize {
        let len = match self.scale {
            Scale::Uniform | Scale::Small => self.short(),
            Scale::Model => self.plan.length,
            scale => scale.length(self.draw),
        };
        len.min(self.generator.max_len).min(self.budget).max(1)
    }

    /// Shortens axes, but for `kept`, until the shape has about `budget` elements.
    pub fn trim(&mut self, shape: &mut [usize], budget: usize, kept: Option<usize>) {
        let shortest = self.shortest();
        while count(shape) > budget {
            let can_shrink = |&axis: &usize| shape[axis] > shortest && Some(axis) != kept;
            let others = || (0..shape.len()).filter(can_shrink);
            // Long axes give way first, so that few end up with length 1.
            let (Some(one), Some(other)) = (self.draw.among(others()), self.draw.among(others())) else { return };
            let axis = if shape[one] >= shape[other] { one } else { other };
            shape[axis] = (shape[axis] * 2 / 3).max(shortest);
        }
    }

    /// Makes an axis besides `long` long too, mostly the one next to it. The others give way.
    fn lengthen_another(&mut self, shape: &mut [usize], budget: usize, long: usize) {
        let step = if self.draw.chance(40) { self.draw.between(1, shape.len() - 1) } else { 1 };
        let (axis, len) = ((long + shape.len() - step) % shape.len(), self.long().min(budget / shape[long]).max(1));
        shape[axis] = 1;
        self.trim(shape, budget / len, Some(long));
        shape[axis] = len;
    }

    /// A shape without an empty axis, whose long axis, if it has one, is not before `first`.
    pub fn full_shape(&mut self, rank: usize, first: usize, budget: usize) -> Shape {
        let mut shape: Shape = (0..rank).map(|_| self.short()).collect();
        let mut kept = None;
        if rank > 0 && !matches!(self.scale, Scale::Uniform | Scale::Small) {
            let axis = if self.draw.chance(40) { rank - 1 } else { self.draw.between(first.min(rank - 1), rank - 1) };
            if self.scale == Scale::Wide && self.draw.chance(25) {
                shape[self.draw.below(rank)] = self.long();
            }
            (shape[axis], kept) = (self.long().min(budget.max(1)), Some(axis));
        }
        match kept.filter(|_| self.scale == Scale::Tiled && rank > 1) {
            Some(kept) => self.lengthen_another(&mut shape, budget, kept),
            None => self.trim(&mut shape, budget, kept),
        }
        if rank > 1 && self.scale == Scale::Small && self.wants(Feature::EqualLengths, 22) {
            // Where lengths are equal, a mix-up of axes passes every check of shapes.
            let len = self.draw.between(2, [9, 9, 6, 4, 3].get(rank).copied().unwrap_or(2));
            let equal = self.draw.between(2, rank);
            self.draw.subset(rank, equal).iter().for_each(|&axis| shape[axis] = len);
            self.trim(&mut shape, 2 * budget, None);
        }
        shape
    }

    /// Whether to make a length 0.
    pub fn wants_empty(&mut self) -> bool {
        self.wants(Feature::Empty, if self.scale == Scale::Uniform { 1 } else { self.rules.recipe.empty })
    }

    /// The shape of an op's data.
    pub fn data_shape(&mut self, rank: usize) -> Shape {
        let recipe = self.rules.recipe;
        let first = if recipe.image && self.draw.chance(85) { 2.min(rank.saturating_sub(1)) } else { 0 };
        let mut shape = self.full_shape(rank, first, self.budget);
        if recipe.image && rank > 2 {
            if self.scale == Scale::Small {
                // The work is on the spatial axes, so they get the longer lengths.
                for (front, back) in [(0, rank - 1), (1, 2.max(rank - 2))] {
                    if shape[front] > shape[back] && self.draw.chance(70) {
                        shape.swap(front, back);
                    }
                }
            }
            for (axis, flag) in [Feature::Batched, Feature::Channels].into_iter().enumerate() {
                shape[axis] = if self.may(flag) { shape[axis] } else { 1 };
            }
        }
        if rank > 0 && self.wants_empty() {
            // Windows cannot slide over an empty axis.
            shape[if recipe.ranks.0 > 2 { 0 } else { self.draw.below(rank) }] = 0;
        }
        shape
    }
}
