//! Drawing an op from its record alone.

use serde_json::Value as Json;

use super::broadcast::partner;
use crate::generate::builder::{Builder, Value};
use crate::internal::Domain;
use crate::{Feature, Op};

/// A value for an attribute, or `None` if the data has none that fits. `null` leaves the default.
fn attribute(b: &mut Builder, op: &Op, name: &str, shape: &[usize]) -> Option<Json> {
    let listed = b.rules.listed(name);
    Some(match (op.attr_domain(name), listed) {
        (Domain::Axis, _) => b.axis(shape)?.1.into(),
        (Domain::Axes, _) if shape.is_empty() || (b.may_omit_axes() && b.wants(Feature::SeveralAxes, 12)) => Json::Null,
        (Domain::Axes, _) => {
            let some = b.some_axes(shape, 35);
            b.axes(some, shape.len())?.1.into()
        }
        (_, Some(listed)) => b.draw.among(listed.iter()).cloned().unwrap_or_default(),
        (Domain::Among(values), None) if b.draw.chance(60) => b.draw.pick(values).into(),
        (Domain::Choices, None) => b.draw.among(op.attr_choices(name).iter()).cloned().unwrap_or_default(),
        _ => Json::Null,
    })
}

pub(super) fn node(b: &mut Builder, x: Value) -> Option<Value> {
    let (mut op, shape, dtype) = (b.rules.op.clone(), b.shape(x), b.dtype(x));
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
    for operand in op.draw(b.draw, &shape)? {
        args.push(b.operand(dtype, &operand.shape, operand.role)?);
    }
    b.push(op, &args)
}
