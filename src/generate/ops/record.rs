//! Drawing an op from its record alone.

use serde_json::Value as Json;

use super::broadcast::partner;
use crate::generate::builder::{Builder, Value};
use crate::internal::{Dice, Domain, Role};
use crate::{DType, Feature, Op, Tensor};

impl Dice for Builder<'_, '_> {
    fn below(&mut self, count: usize) -> usize {
        self.draw.below(count)
    }

    fn chance(&mut self, percent: usize) -> bool {
        self.draw.chance(percent)
    }

    fn length(&mut self, beside: usize) -> usize {
        if self.is_large() {
            return self.long();
        }
        if self.draw.chance(40) { self.long() } else { self.short() }.min(self.room(beside))
    }

    fn dtype(&mut self, among: &[DType]) -> Option<DType> {
        let generator = self.generator;
        self.draw.among(among.iter().copied().filter(|&dtype| generator.has_dtype(dtype)))
    }

    fn wants(&mut self, flag: Feature, percent: usize) -> bool {
        Builder::wants(self, flag, percent)
    }
}

/// A value for an attribute, or `None` if the data has none that fits. `null` leaves the default.
fn attribute(b: &mut Builder, op: &Op, name: &str, shape: &[usize]) -> Option<Json> {
    let listed = b.rules.listed(name);
    Some(match (op.attr_domain(name), listed) {
        (Domain::Axis, _) if shape.is_empty() => Json::Null,
        (Domain::Axis, _) => b.axis(shape)?.1.into(),
        (Domain::Axes, _) if shape.is_empty() || (b.may_omit_axes() && b.wants(Feature::SeveralAxes, 12)) => Json::Null,
        (Domain::Axes, _) => {
            let some = b.some_axes(shape, 35);
            b.axes(some, shape.len())?.1.into()
        }
        // For a list, what is listed is its entries. The record draws the list, and the support then picks.
        (_, Some(listed)) => b
            .draw
            .among(listed.iter().filter(|value| op.clone().set_attr(name, value).is_ok()))
            .cloned()
            .unwrap_or_default(),
        (Domain::Among(values), None) if b.draw.chance(60) => b.draw.pick(values).into(),
        (Domain::Choices, None) => b.draw.among(op.attr_choices(name).iter()).cloned().unwrap_or_default(),
        _ => Json::Null,
    })
}

pub(super) fn node(b: &mut Builder, x: Value) -> Option<Value> {
    let (mut op, shape) = (b.rules.op.clone(), b.shape(x));
    for &name in op.attr_names() {
        let value = attribute(b, &op, name, &shape)?;
        op.set_attr(name, &value).ok()?;
    }
    let mut args = vec![x];
    if let Some(role) = op.about().partners {
        while args.len() < *op.arity().start() {
            args.push(partner(b, x, true, role)?);
        }
    }
    let data = b.spec(x).clone();
    for operand in op.draw(b, &data)? {
        let dtype = operand.dtype.unwrap_or(data.dtype);
        // A value that exists may lie outside what the op takes there, and views of other dtypes need a support.
        let rates = (b.reuse_rate, b.view_rate);
        b.reuse_rate *= usize::from(matches!(operand.role, Role::Any | Role::Weight | Role::Dividend));
        b.view_rate *= usize::from(dtype == data.dtype);
        args.push(match operand.values {
            Some(values) => b.given(Tensor::from_f64(dtype, &operand.shape, &values)),
            None => b.operand(dtype, &operand.shape, operand.role),
        }?);
        (b.reuse_rate, b.view_rate) = rates;
    }
    b.push(op, &args)
}
