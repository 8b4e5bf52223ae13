//! Reductions, scans and softmax.

use crate::generate::builder::{Builder, Value};
use crate::ops::{Reduce, Scan, Softmax};
use crate::{Feature, Op};

pub(super) fn fold(b: &mut Builder, x: Value, op: fn(Reduce) -> Op) -> Option<Value> {
    let (shape, mut attrs) = (b.shape(x), Reduce::default());
    let all = shape.is_empty() || (b.may_omit_axes() && b.wants(Feature::SeveralAxes, 12));
    let mut axes = (0..shape.len()).collect();
    if !all {
        let some = b.some_axes(&shape, 35);
        (axes, attrs.axes) = b.axes(some, shape.len())?;
    }
    attrs.keepdims = b.switch("keepdims", Feature::Keepdims, 50);
    // The mean of nothing is undefined, so such a case only shows that nothing crashes.
    let undefined = matches!(b.rules.op, Op::Mean(_)) && axes.iter().any(|&axis| shape[axis] == 0);
    if undefined && !b.draw.chance(10) {
        return None;
    }
    b.push(op(attrs), &[x])
}

pub(super) fn scan(b: &mut Builder, x: Value, op: fn(Scan) -> Op) -> Option<Value> {
    let mut attrs = Scan::default();
    attrs.axis = b.axis(&b.shape(x))?.1;
    attrs.exclusive = b.switch("exclusive", Feature::Exclusive, 35);
    attrs.reverse = b.switch("reverse", Feature::Reverse, 35);
    b.push(op(attrs), &[x])
}

pub(super) fn softmax(b: &mut Builder, x: Value, op: fn(Softmax) -> Op) -> Option<Value> {
    let mut attrs = Softmax::default();
    attrs.axis = b.axis(&b.shape(x))?.1;
    b.push(op(attrs), &[x])
}
