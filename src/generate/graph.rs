//! From one op to a graph.

use super::builder::{Builder, MOST_NODES, Value};
use super::data::Role;
use super::drawn::Drawn;
use super::lengths::Scale;
use super::rules::Rules;
use crate::{DType, Feature};

/// What is decided once for a case, and kept when a try is rejected.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// One node.
    Single,
    /// One op behind views.
    Viewed,
    /// Several ops.
    Graph,
}

impl<'a> Builder<'a, '_> {
    /// A case that starts with the op of the builder's rules.
    pub fn case(&mut self, form: Form, backward: bool) -> Option<Drawn> {
        let (rules, most) = (self.rules, self.generator.max_nodes.min(MOST_NODES));
        let dtype = self.data_dtype()?;
        self.is_graph = form == Form::Graph;
        self.choose_scale(dtype);
        // Each op widens the bounds, and a narrow dtype has little room for that.
        let ops = match (form, dtype) {
            (Form::Graph, DType::BF16) => 2,
            (Form::Graph, DType::F16) => self.draw.between(2, 3),
            (Form::Graph, _) => self.draw.pick(&[2, 2, 3, 3, 4, 5, 6]),
            _ => 1,
        }
        .min(most);
        (self.spare_nodes, self.view_rate, self.reuse_rate) = match form {
            Form::Single => (0, 0, self.reuse_rate),
            Form::Viewed => (most - 1, if *rules.op.arity().end() > 1 { 75 } else { 95 }, self.reuse_rate),
            Form::Graph => (most - ops, 15, 55),
        };
        // An op of a value with itself often has no gradient but for rounding, which wastes a case of this size.
        self.reuse_rate *= usize::from(self.scale != Scale::Giant);
        let rank = self.rank_among(rules.ranks.iter().copied())?;
        let rank = if rules.recipe.image && rules.ranks.contains(&4) && self.draw.chance(30) { 4 } else { rank };
        let shape = self.data_shape(rank);
        let mut head = (rules.recipe.start)(self, dtype, shape)?;
        let mut left = ops - 1;
        while left > 0 {
            let forks = left > 1 && self.wants(Feature::FanOut, 45);
            let (next, used) = match forks.then(|| self.fork(head)).flatten() {
                Some(joined) => (Some(joined), 2),
                None => (self.follow(head, |_| true), 1),
            };
            (head, left) = (next.unwrap_or(head), left - used);
        }
        self.finish(backward)
    }

    fn data_dtype(&mut self) -> Option<DType> {
        let Rules { floats, integers, .. } = self.rules;
        if floats.is_empty() || (!integers.is_empty() && self.draw.chance(10)) {
            return self.draw.among(integers.iter().copied());
        }
        let weight = |dtype| match dtype {
            DType::F32 => 12,
            DType::F64 => 4,
            _ => 2,
        };
        let weights: smallvec::SmallVec<[_; 4]> = floats.iter().map(|&dtype| (weight(dtype), dtype)).collect();
        Some(self.draw.weighted(&weights))
    }

    /// Applies some op that passes the test to `data`.
    fn follow(&mut self, data: Value, test: impl Fn(&Rules) -> bool) -> Option<Value> {
        let (mark, spare, partner, generator) = (self.mark(), self.spare_nodes, self.partner, self.generator);
        for _ in 0..4 {
            let spec = self.spec(data).clone();
            let fits = |rules: &&Rules| {
                // Computed values are of any size and sign: they leave a function's domain, and a long product the range.
                use Role::{AboveOne, Count, Factor, Fraction, Positive, WithinOne};
                let is_choosy =
                    matches!(rules.recipe.role, Factor | Positive | WithinOne | AboveOne | Fraction | Count);
                let stays_in_range = !is_choosy || spec.elements() <= 24;
                rules.takes(&spec) && stays_in_range && !rules.without.has(Feature::Computed) && test(rules)
            };
            let usable = generator.ops.iter().filter(|options| options.iter().any(|rules| fits(&rules)));
            let options = self.draw.among(usable)?;
            let before = std::mem::replace(&mut self.rules, self.draw.among(options.iter().filter(fits))?);
            if let Some(result) = (self.rules.recipe.node)(self, data).filter(|_| self.partner.is_none()) {
                return Some(result);
            }
            self.roll_back(mark);
            (self.rules, self.spare_nodes, self.partner) = (before, spare, partner);
        }
        None
    }

    /// Starts a second branch at an earlier value, and joins it with `head`.
    fn fork(&mut self, head: Value) -> Option<Value> {
        let (mark, spare) = (self.mark(), self.spare_nodes);
        for _ in 0..3 {
            let start = self.draw.below(self.values());
            self.partner = if self.dtype(start) == self.dtype(head) { self.follow(start, |_| true) } else { None };
            if let Some(joined) = self.partner.and_then(|_| self.follow(head, |rules| rules.recipe.joins)) {
                return Some(joined);
            }
            self.roll_back(mark);
            (self.spare_nodes, self.partner) = (spare, None);
        }
        None
    }
}
