//! What chains are made of: ops by name, and operands that are now and then a near miss.

use crate::generate::builder::{Builder, Content, Value};
use crate::generate::data::Role;
use crate::generate::rules::Rules;
use crate::{DType, Feature, Op, Shape, Spec, Tensor, json};

/// How often in a hundred one part of a chain is a near miss.
pub(super) const MISSES: usize = 12;

impl Builder<'_, '_> {
    /// The result of a step, this often in a hundred and if it can be taken.
    pub(super) fn attempt(&mut self, percent: usize, step: impl FnOnce(&mut Self) -> Option<Value>) -> Option<Value> {
        let mark = self.mark();
        let result = self.draw.chance(percent).then(|| step(self)).flatten();
        if result.is_none() {
            self.roll_back(mark);
        }
        result
    }

    /// The same for a step on `x`, which is the result if the step is left out.
    pub(super) fn perhaps(
        &mut self,
        percent: usize,
        x: Value,
        step: impl FnOnce(&mut Self, Value) -> Option<Value>,
    ) -> Value {
        self.attempt(percent, |b| step(b, x)).unwrap_or(x)
    }

    /// Turns to the rules of the op of this name, if a case may hold it on such data.
    fn turn_to(&mut self, name: &str, data: Value) -> Option<()> {
        let spec = self.spec(data).clone();
        let fits = |rules: &&Rules| rules.takes(&spec) || matches!(rules.op, Op::Dequantize(_));
        self.rules = self.draw.among(self.generator.rules_of(name)?.iter().filter(fits))?;
        Some(())
    }

    /// Applies one of these ops, with attributes and further operands as it draws them.
    pub(super) fn drawn_op(&mut self, names: &[&str], x: Value) -> Option<Value> {
        let generator = self.generator;
        let name = self.draw.among(names.iter().filter(|name| generator.rules_of(name).is_some()))?;
        self.turn_to(name, x)?;
        (self.rules.recipe.node)(self, x)
    }

    /// Applies an op with these attributes.
    pub(super) fn op_with(&mut self, name: &str, args: &[Value], attrs: serde_json::Value) -> Option<Value> {
        self.turn_to(name, args[0])?;
        let mut op = self.rules.op.clone();
        attrs.as_object()?.iter().try_for_each(|(name, value)| op.set_attr(name, value).ok())?;
        self.push(op, args)
    }

    pub(super) fn op(&mut self, name: &str, args: &[Value]) -> Option<Value> {
        self.op_with(name, args, json!({}))
    }

    /// Applies an op to two operands in either order.
    pub(super) fn either_way(&mut self, name: &str, a: Value, b: Value) -> Option<Value> {
        let args = if self.draw.chance(35) { [b, a] } else { [a, b] };
        self.op(name, &args)
    }

    pub(super) fn numbers(&mut self, dtype: DType, shape: &[usize], values: &[f64]) -> Option<Value> {
        self.input(Spec::new(dtype, shape), Content::Given(Tensor::from_f64(dtype, shape, values)))
    }

    /// A number in the dtype of `like`. A near miss is another number, or has axes that broadcast `like`.
    pub(super) fn literal(&mut self, like: Value, number: f64) -> Option<Value> {
        let (dtype, full) = (self.dtype(like), self.shape(like));
        let rank = self.draw.weighted(&[(14, 0), (4, 1), (1, full.len()), (1, full.len() + 1)]);
        let number = match self.draw.chance(MISSES).then(|| self.draw.below(3)) {
            None => number,
            Some(0) => number * self.draw.pick(&[1.0 + 1.0 / 512.0, 1.0 - 1.0 / 64.0, 2.0]),
            Some(1) => number + 1.0 / 1024.0,
            Some(_) => {
                let values: Vec<f64> = (0..*full.last()?).map(|at| number * [1.0, 1.5][at.min(1)]).collect();
                return self.numbers(dtype, &[values.len()], &values);
            }
        };
        self.numbers(dtype, &vec![1; rank], &[number])
    }

    /// `x` and a number, in an op that takes them either way.
    pub(super) fn with_literal(&mut self, name: &str, x: Value, number: f64) -> Option<Value> {
        let number = self.literal(x, number)?;
        self.either_way(name, x, number)
    }

    /// `x` and then a number.
    pub(super) fn by_literal(&mut self, name: &str, x: Value, number: f64) -> Option<Value> {
        let number = self.literal(x, number)?;
        self.op(name, &[x, number])
    }

    /// An operand with a value for each step of one axis of `like`. A near miss has it for another axis, for all of
    /// them, or has an axis more.
    pub(super) fn along(&mut self, like: Value, axis: usize, role: Role) -> Option<Value> {
        let full = self.shape(like);
        let miss = self.wants(Feature::Broadcast, 2 * MISSES).then(|| self.draw.below(3));
        let axis = if miss == Some(0) { self.draw.below(full.len()) } else { axis };
        let length = |at: usize| if at == axis || miss == Some(1) { full[at] } else { 1 };
        let mut shape: Shape = (0..full.len()).map(length).collect();
        match miss {
            Some(1) => {}
            Some(2) => shape.insert(0, self.draw.between(1, 2)),
            _ if self.draw.chance(75) => drop(shape.drain(..axis.min(full.len()))),
            _ => {}
        }
        self.operand(self.dtype(like), &shape, role)
    }
}
