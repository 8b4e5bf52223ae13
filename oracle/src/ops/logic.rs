//! Comparisons, and operations on bools and bits.

use super::record::{Operand, Record, Role, Takes};
use crate::primitive::{Bits, Primitive, Relation};
use crate::tensor::attrs::{NoAttrs, attrs};
use crate::tensor::names::keywords;

type Plain = Record<NoAttrs>;

const fn comparison(record: Plain) -> Plain {
    record.takes(Takes::Numbers).on(Role::Compared).partners(Role::Compared).no_gradient()
}

pub(super) const EQUAL: Plain =
    comparison(Plain::pair("equal", |a, b| a.is(Relation::Equal, b))).onnx("Equal").takes(Takes::Anything);
pub(super) const NOT_EQUAL: Plain =
    comparison(Plain::pair("not_equal", |a, b| a.is(Relation::Equal, b).not())).takes(Takes::Anything);
pub(super) const LESS: Plain = comparison(Plain::pair("less", |a, b| a.is(Relation::Less, b))).onnx("Less");
pub(super) const LESS_EQUAL: Plain =
    comparison(Plain::pair("less_equal", |a, b| a.is(Relation::LessEqual, b))).onnx("LessOrEqual");
pub(super) const GREATER: Plain = comparison(Plain::pair("greater", |a, b| b.is(Relation::Less, a))).onnx("Greater");
pub(super) const GREATER_EQUAL: Plain =
    comparison(Plain::pair("greater_equal", |a, b| b.is(Relation::LessEqual, a))).onnx("GreaterOrEqual");

pub(super) const ISNAN: Plain = Plain::map("isnan", |_, x| x.apply(Primitive::Compare(Relation::IsNan)))
    .onnx("IsNaN")
    .on(Role::Compared)
    .no_gradient();

attrs! {
    /// The attributes of `isinf`.
    pub struct IsInf {
        /// Whether −∞ counts.
        detect_negative: bool = true,
        /// Whether +∞ counts.
        detect_positive: bool = true,
    }
}

pub(super) const ISINF: Record<IsInf> = Record::<IsInf>::map("isinf", |attrs, x| {
    // Nothing equals a NaN.
    let is = |counts: bool, infinity: f64| x.is(Relation::Equal, if counts { infinity } else { f64::NAN });
    is(attrs.detect_negative, f64::NEG_INFINITY)
        .with(Primitive::Bits(Bits::Or), is(attrs.detect_positive, f64::INFINITY))
})
.onnx("IsInf")
.on(Role::Compared)
.no_gradient();

pub(super) const AND: Plain =
    Plain::pair("and", |a, b| a.with(Primitive::Bits(Bits::And), b)).onnx("And").takes(Takes::Bools);
pub(super) const OR: Plain =
    Plain::pair("or", |a, b| a.with(Primitive::Bits(Bits::Or), b)).onnx("Or").takes(Takes::Bools);
pub(super) const XOR: Plain =
    Plain::pair("xor", |a, b| a.with(Primitive::Bits(Bits::Xor), b)).onnx("Xor").takes(Takes::Bools);
pub(super) const BITWISE_AND: Plain =
    Plain::pair("bitwise_and", |a, b| a.with(Primitive::Bits(Bits::And), b)).onnx("BitwiseAnd").takes(Takes::Integers);
pub(super) const BITWISE_OR: Plain =
    Plain::pair("bitwise_or", |a, b| a.with(Primitive::Bits(Bits::Or), b)).onnx("BitwiseOr").takes(Takes::Integers);
pub(super) const BITWISE_XOR: Plain =
    Plain::pair("bitwise_xor", |a, b| a.with(Primitive::Bits(Bits::Xor), b)).onnx("BitwiseXor").takes(Takes::Integers);
pub(super) const NOT: Plain = Plain::map("not", |_, x| x.not()).onnx("Not").takes(Takes::Bools);
pub(super) const BITWISE_NOT: Plain =
    Plain::map("bitwise_not", |_, x| -x - 1.0).onnx("BitwiseNot").takes(Takes::Integers);

keywords! {
    /// Which way bits move.
    pub enum Direction {
        /// Toward the high bits.
        Left = "left",
        /// Toward the low bits. A sign bit is copied.
        Right = "right",
    }
}

attrs! {
    /// The attributes of `bit_shift`.
    pub struct BitShift {
        /// Which way the bits move.
        direction: Direction = Direction::Left,
    } requires direction
}

pub(super) const BIT_SHIFT: Record<BitShift> = Record::<BitShift>::formula("bit_shift", "x places", |attrs, args| {
    let bits = if attrs.direction == Direction::Left { Bits::ShiftLeft } else { Bits::ShiftRight };
    Ok(vec![args[0].with(Primitive::Bits(bits), args[1])])
})
.onnx("BitShift")
.takes(Takes::Integers)
.drawn(|_, dice, x| Some(vec![Operand::new(&dice.narrowed(&x.shape), Role::Count)]));
