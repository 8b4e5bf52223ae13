//! Functions of each element.

use super::record::{Record, Role, Takes};
use crate::primitive::{Function, Primitive, Stairs};
use crate::tensor::attrs::{NoAttrs, attrs};

type Plain = Record<NoAttrs>;

pub(super) const NEG: Plain = Plain::primitive("neg", "x", |_| Primitive::Negate).onnx("Neg").takes(Takes::Numbers);
pub(super) const ABS: Plain = Plain::map("abs", |_, x| x.abs()).onnx("Abs").takes(Takes::Numbers);
pub(super) const RECIPROCAL: Plain = Plain::map("reciprocal", |_, x| 1.0 / x).onnx("Reciprocal").on(Role::Divisor);

pub(super) const FLOOR: Plain =
    Plain::primitive("floor", "x", |_| Primitive::Stairs(Stairs::Floor)).onnx("Floor").on(Role::Argument);
pub(super) const CEIL: Plain =
    Plain::primitive("ceil", "x", |_| Primitive::Stairs(Stairs::Ceil)).onnx("Ceil").on(Role::Argument);
pub(super) const ROUND: Plain =
    Plain::primitive("round", "x", |_| Primitive::Stairs(Stairs::Round)).onnx("Round").on(Role::Argument);
pub(super) const TRUNC: Plain = Plain::primitive("trunc", "x", |_| Primitive::Stairs(Stairs::Trunc)).on(Role::Argument);
pub(super) const SIGN: Plain = Plain::primitive("sign", "x", |_| Primitive::Stairs(Stairs::Sign))
    .onnx("Sign")
    .on(Role::Argument)
    .takes(Takes::Numbers);

pub(super) const SQRT: Plain =
    Plain::primitive("sqrt", "x", |_| Primitive::Function(Function::Sqrt)).onnx("Sqrt").on(Role::Positive);
pub(super) const RSQRT: Plain =
    Plain::primitive("rsqrt", "x", |_| Primitive::Function(Function::Rsqrt)).on(Role::Positive);
pub(super) const EXP: Plain =
    Plain::primitive("exp", "x", |_| Primitive::Function(Function::Exp)).onnx("Exp").on(Role::Argument);
pub(super) const EXPM1: Plain =
    Plain::primitive("expm1", "x", |_| Primitive::Function(Function::Expm1)).onnx("Expm1").on(Role::Argument);
pub(super) const LOG: Plain =
    Plain::primitive("log", "x", |_| Primitive::Function(Function::Log)).onnx("Log").on(Role::Positive);
pub(super) const LOG1P: Plain =
    Plain::primitive("log1p", "x", |_| Primitive::Function(Function::Log1p)).onnx("Log1p").on(Role::Positive);
pub(super) const ERF: Plain =
    Plain::primitive("erf", "x", |_| Primitive::Function(Function::Erf)).onnx("Erf").on(Role::Argument);
pub(super) const SIN: Plain =
    Plain::primitive("sin", "x", |_| Primitive::Function(Function::Sin)).onnx("Sin").on(Role::Argument);
pub(super) const COS: Plain =
    Plain::primitive("cos", "x", |_| Primitive::Function(Function::Cos)).onnx("Cos").on(Role::Argument);
pub(super) const TAN: Plain =
    Plain::primitive("tan", "x", |_| Primitive::Function(Function::Tan)).onnx("Tan").on(Role::Argument);
pub(super) const ASIN: Plain =
    Plain::primitive("asin", "x", |_| Primitive::Function(Function::Asin)).onnx("Asin").on(Role::WithinOne);
pub(super) const ACOS: Plain =
    Plain::primitive("acos", "x", |_| Primitive::Function(Function::Acos)).onnx("Acos").on(Role::WithinOne);
pub(super) const ATAN: Plain =
    Plain::primitive("atan", "x", |_| Primitive::Function(Function::Atan)).onnx("Atan").on(Role::Argument);
pub(super) const SINH: Plain =
    Plain::primitive("sinh", "x", |_| Primitive::Function(Function::Sinh)).onnx("Sinh").on(Role::Argument);
pub(super) const COSH: Plain =
    Plain::primitive("cosh", "x", |_| Primitive::Function(Function::Cosh)).onnx("Cosh").on(Role::Argument);
pub(super) const TANH: Plain =
    Plain::primitive("tanh", "x", |_| Primitive::Function(Function::Tanh)).onnx("Tanh").on(Role::Argument);
pub(super) const ASINH: Plain =
    Plain::primitive("asinh", "x", |_| Primitive::Function(Function::Asinh)).onnx("Asinh").on(Role::Argument);
pub(super) const ACOSH: Plain =
    Plain::primitive("acosh", "x", |_| Primitive::Function(Function::Acosh)).onnx("Acosh").on(Role::AboveOne);
pub(super) const ATANH: Plain =
    Plain::primitive("atanh", "x", |_| Primitive::Function(Function::Atanh)).onnx("Atanh").on(Role::WithinOne);

pub(super) const POW: Plain = Plain::primitive("pow", "base exponent", |_| Primitive::Function(Function::Pow))
    .onnx("Pow")
    .on(Role::Positive)
    .partners(Role::Exponent);
pub(super) const ATAN2: Plain = Plain::primitive("atan2", "y x", |_| Primitive::Function(Function::Atan2))
    .on(Role::Divisor)
    .partners(Role::Divisor);

attrs! {
    /// The attributes of `clip`. Where `min` is above `max`, the result is `max`.
    pub struct Clip {
        /// The least value. Left out, there is none.
        min: Option<f32> = None => Domain::Among(&[0.0, -1.0, 1.0, -3.0, 2.0]),
        /// The greatest value. Left out, there is none.
        max: Option<f32> = None => Domain::Among(&[1.0, 6.0, 2.0, 3.0, 0.0]),
    }
}

pub(super) const CLIP: Record<Clip> = Record::<Clip>::map("clip", |attrs, x| {
    let raised = attrs.min.map(f64::from).map_or(x, |min| x.unless(x.below(min, 0.0), min));
    attrs.max.map(f64::from).map_or(raised, |max| raised.unless(raised.above(max, 0.0), max))
})
.onnx("Clip")
.takes(Takes::Numbers);

attrs! {
    /// The attributes of an op between a tensor and a plain number.
    pub struct Number {
        /// The number.
        value: f32 = 1.0 => Domain::Among(&[2.0, 3.0, -1.0, -2.0, 0.5, -0.5, 0.1, 7.0, 1.5]),
    } requires value
}

pub(super) const ADD_SCALAR: Record<Number> =
    Record::<Number>::map("add_scalar", |attrs, x| x + f64::from(attrs.value)).on(Role::Any);

pub(super) const SUB_SCALAR: Record<Number> =
    Record::<Number>::map("sub_scalar", |attrs, x| x - f64::from(attrs.value)).on(Role::Any);

pub(super) const MUL_SCALAR: Record<Number> =
    Record::<Number>::map("mul_scalar", |attrs, x| x * f64::from(attrs.value)).on(Role::Any);

pub(super) const DIV_SCALAR: Record<Number> =
    Record::<Number>::map("div_scalar", |attrs, x| x / f64::from(attrs.value)).on(Role::Any);

pub(super) const POW_SCALAR: Record<Number> =
    Record::<Number>::map("pow_scalar", |attrs, x| x.with(Primitive::Function(Function::Pow), f64::from(attrs.value)))
        .on(Role::Positive);
