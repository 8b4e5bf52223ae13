//! Ops that order the elements along an axis.

use super::expr::Expr;
use super::record::{Record, Role, Takes};
use crate::bound::Extreme;
use crate::primitive::{Fold, Order, Primitive, Reduce};
use crate::tensor::attrs::attrs;
use crate::tensor::shapes;
use crate::{Invalid, MAX_RANK};

const fn ordering<A>(record: Record<A>) -> Record<A> {
    record.takes(Takes::Numbers).on(Role::Compared).ranks(1, MAX_RANK)
}

attrs! {
    /// The attributes of `argmax` and `argmin`.
    pub struct ArgExtreme {
        /// The axis that is searched.
        axis: i64 = 0 => Domain::Axis,
        /// Whether it stays, with length 1.
        keepdims: bool = true,
        /// Whether the last of equal extremes is named, and not the first.
        select_last_index: bool = false,
    }
}

fn extreme<'a>(attrs: &ArgExtreme, x: Expr<'a>, descending: bool) -> Result<Vec<Expr<'a>>, Invalid> {
    let (axis, from_last) = (attrs.axis, attrs.select_last_index);
    let index = x.apply(Primitive::Order(Order { axis, count: 1, descending, from_last, is_stable: true }));
    let mut shape = x.shape();
    shape.remove(shapes::axis(axis, x.rank())?);
    Ok(vec![if attrs.keepdims { index } else { index.reshape(&shape) }])
}

pub(super) const ARGMAX: Record<ArgExtreme> =
    ordering(Record::formula("argmax", "x", |attrs, args| extreme(attrs, args[0], true))).onnx("ArgMax").no_gradient();
pub(super) const ARGMIN: Record<ArgExtreme> =
    ordering(Record::formula("argmin", "x", |attrs, args| extreme(attrs, args[0], false))).onnx("ArgMin").no_gradient();

attrs! {
    /// The attributes of `sort` and `argsort`.
    pub struct Sort {
        /// The axis that is sorted.
        axis: i64 = -1 => Domain::Axis,
        /// Whether the greatest comes first.
        descending: bool = false,
        /// Whether equal keys must keep their order.
        stable: bool = false,
    }
}

fn sorting<'a>(attrs: &Sort, x: Expr<'a>) -> Result<Expr<'a>, Invalid> {
    let (&Sort { axis, descending, stable }, count) = (attrs, x.shape()[shapes::axis(attrs.axis, x.rank())?]);
    Ok(x.apply(Primitive::Order(Order { axis, count, descending, from_last: false, is_stable: stable })))
}

pub(super) const ARGSORT: Record<Sort> =
    ordering(Record::formula("argsort", "x", |attrs, args| Ok(vec![sorting(attrs, args[0])?]))).no_gradient();
pub(super) const SORT: Record<Sort> = ordering(Record::<Sort>::formula("sort", "x", |attrs, args| {
    let indices = sorting(attrs, args[0])?;
    Ok(vec![args[0].along(attrs.axis, indices), indices])
}))
.gradient_if(|_, result| result == 0);

attrs! {
    /// The attributes of `top_k`. Equal keys may come in any order.
    pub struct TopK {
        /// How many are taken.
        k: i64 = 1,
        /// The axis that they are taken from.
        axis: i64 = -1 => Domain::Axis,
        /// Whether they are the greatest, and not the least.
        largest: bool = true,
    } requires k
}

pub(super) const TOP_K: Record<TopK> = ordering(Record::<TopK>::formula("top_k", "x", |attrs, args| {
    let (axis, count) = (attrs.axis, shapes::count("k", attrs.k, 0)?);
    let order = Order { axis, count, descending: attrs.largest, from_last: false, is_stable: false };
    let indices = args[0].apply(Primitive::Order(order));
    Ok(vec![args[0].along(axis, indices), indices])
}))
.onnx("TopK")
.gradient_if(|_, result| result == 0)
.drawn(|attrs, dice, x| {
    let len = x.shape[shapes::axis(attrs.axis, x.rank()).ok()?];
    attrs.k = if dice.chance(20) { len } else { (1 + dice.below(len)).min(len) } as i64;
    Some(Vec::new())
});

fn with_index<'a>(attrs: &ArgExtreme, x: Expr<'a>, which: Extreme) -> Result<Vec<Expr<'a>>, Invalid> {
    let value = x.reduce(Fold::Extreme(which), &Reduce { axes: Some(vec![attrs.axis]), keepdims: attrs.keepdims });
    Ok([vec![value], extreme(attrs, x, which == Extreme::Max)?].concat())
}

pub(super) const MAX_WITH_INDEX: Record<ArgExtreme> =
    ordering(Record::<ArgExtreme>::formula("max_with_index", "x", |attrs, args| {
        with_index(attrs, args[0], Extreme::Max)
    }))
    .gradient_if(|_, result| result == 0);

pub(super) const MIN_WITH_INDEX: Record<ArgExtreme> =
    ordering(Record::<ArgExtreme>::formula("min_with_index", "x", |attrs, args| {
        with_index(attrs, args[0], Extreme::Min)
    }))
    .gradient_if(|_, result| result == 0);
