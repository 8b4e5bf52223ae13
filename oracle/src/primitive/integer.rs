//! Integer arithmetic, which is exact and wraps around.

use super::definition::Definition;
use crate::bound::{Ball, Balls, Context, Real, Wide};
use crate::tensor::shapes::Reads;
use crate::tensor::{require, shapes};
use crate::{DType, Invalid, Spec};

/// An operation on the bits of two integers, or on two bools.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bits {
    /// Set in both.
    And,
    /// Set in either.
    Or,
    /// Set in just one.
    Xor,
    /// The first moved up by the second, which is below its width.
    ShiftLeft,
    /// The same down. A sign bit is copied.
    ShiftRight,
}

/// The value of `dtype` that has the low bits of `value`.
pub(super) fn wrapped<R: Real>(value: i128, dtype: DType) -> Ball<R> {
    Ball::<Wide>::exact(Wide::from_integer(dtype.wrap(value))).to()
}

/// `operation` on two integers. Nothing is known where it gives `None`, or where an operand is still open.
pub(super) fn joined<R: Real>(
    a: Ball<R>,
    b: Ball<R>,
    dtype: DType,
    operation: impl Fn(i128, i128) -> Option<i128>,
) -> Ball<R> {
    let result = operation(a.mid.to_integer(), b.mid.to_integer());
    let ball = wrapped(result.unwrap_or(0), dtype);
    if result.is_some() && a.is_exact() && b.is_exact() { ball } else { ball.unknown() }
}

/// One step of a sum, or of a product.
pub(super) fn folded<R: Real>(total: Ball<R>, value: Ball<R>, dtype: DType, multiplies: bool) -> Ball<R> {
    joined(total, value, dtype, |a, b| Some(if multiplies { a.wrapping_mul(b) } else { a + b }))
}

/// [`joined`] on two operands that broadcast.
pub(super) fn elementwise<R: Real>(
    args: &[&Balls<R>],
    out: Spec,
    operation: impl Fn(i128, i128) -> Option<i128>,
) -> Balls<R> {
    let ([a, b], dtype) = ([0, 1].map(|arg| Reads::new(args[arg].shape(), &out.shape)), out.dtype);
    Balls::from_fn(out, |at| joined(args[0].get(a.get(at)), args[1].get(b.get(at)), dtype, &operation))
}

/// The quotient rounded toward zero. A divisor of zero has none, nor has the one quotient that overflows.
pub(super) fn quotient(a: i128, b: i128, dtype: DType) -> Option<i128> {
    a.checked_div(b).filter(|&quotient| quotient <= dtype.range().1)
}

impl Definition for Bits {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        require!(!args[0].dtype.is_float(), "it takes integers or bools, not {}", args[0].dtype);
        shapes::same_dtype(args)?;
        shapes::joined(args)
    }

    fn forward<R: Real>(&self, _: &mut Context<R>, args: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
        let width = 8 * out.dtype.size() as i128;
        Ok(elementwise(args, out, |a, b| match self {
            Bits::And => Some(a & b),
            Bits::Or => Some(a | b),
            Bits::Xor => Some(a ^ b),
            Bits::ShiftLeft => (0..width).contains(&b).then(|| a << b),
            Bits::ShiftRight => (0..width).contains(&b).then(|| a >> b),
        }))
    }
}
