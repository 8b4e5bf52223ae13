//! The runs of ops that optimizers look for, and near misses of each.
//!
//! A rewrite goes wrong where its pattern matches a graph that only looks like the one it was made for. So each
//! constant is now and then a little off or oddly broadcast, and an inner value now and then has another user.

mod parts;
mod patterns;

pub(super) use self::patterns::{PATTERNS, Pattern};
use super::builder::{Builder, MOST_CHAIN_NODES, Value};
use super::drawn::Drawn;
use crate::DType;

impl Builder<'_, '_> {
    /// A case that is this pattern, perhaps between ops that change nothing.
    pub fn chain(&mut self, pattern: &Pattern, backward: bool) -> Option<Drawn> {
        // Each op widens the bounds, which leaves bf16 no room, and most rewrites are made for f32.
        let usable = self.rules.floats.iter().filter(|&&dtype| dtype != DType::BF16);
        let floats: Vec<_> = usable.map(|&dtype| (if dtype == DType::F32 { 8 } else { 1 }, dtype)).collect();
        let dtype = (!floats.is_empty()).then(|| self.draw.weighted(&floats))?;
        (self.is_graph, self.reuse_rate) = (true, 0);
        self.most_nodes = self.generator.max_nodes.min(MOST_CHAIN_NODES);
        self.choose_scale(dtype);
        let rules = self.rules;
        let rank = self.rank_among(rules.ranks.iter().copied().filter(|rank| pattern.ranks.contains(rank)))?;
        let shape = self.data_shape(rank);
        let x = self.operand(dtype, &shape, pattern.role)?;
        let x = self.perhaps(25, x, Self::identity);
        self.rules = rules;
        let y = (pattern.build)(self, x)?;
        let y = self.perhaps(15, y, Self::identity);
        self.perhaps(parts::MISSES, y, Self::join_an_inner_value);
        self.finish(backward)
    }

    /// Ops that give `x` back, or nearly.
    fn identity(&mut self, x: Value) -> Option<Value> {
        let generator = self.generator;
        let usable = patterns::IDENTITIES.iter().filter(|(op, _)| generator.rules_of(op).is_some());
        self.draw.among(usable)?.1(self, x)
    }

    /// Gives a value inside the chain a second user, so that a fusion must not drop it.
    fn join_an_inner_value(&mut self, x: Value) -> Option<Value> {
        let fits = |&value: &Value| self.input_data(value).is_none() && self.spec(value) == self.spec(x);
        let inner: Vec<Value> = (0..x).filter(fits).collect();
        let inner = self.draw.among(inner.into_iter())?;
        self.either_way("add", x, inner)
    }
}
