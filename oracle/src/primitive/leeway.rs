//! Errors that the order of a formula does not show.

use std::borrow::Cow;

use super::definition::Definition;
use crate::bound::{Backward, Ball, Balls, Context, Real};
use crate::tensor::shapes;
use crate::{DType, Factors, Invalid, Spec};

/// Why a value may be further off than its steps say. The value itself stays.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Leeway {
    /// Another order of the same work rounds this many more times.
    Roundings(usize),
    /// It is a factor in a product of matrices.
    Factor,
    /// It is the variance of this many elements, whose mean is the second operand.
    Variance(usize),
    /// An infinite factor, which gives NaN in a kernel that distributes it over a difference.
    Infinite,
    /// A NaN, which a kernel that skips masked elements may never meet.
    Nan,
}

/// A factor of a matrix product or a convolution, after the rounding that the arithmetic declares for those.
pub(super) fn factor<'a, R: Real>(cx: &Context<R>, balls: &'a Balls<R>) -> Cow<'a, Balls<R>> {
    let kept: u32 = match (cx.arithmetic.factors, balls.dtype()) {
        (Factors::Tf32, DType::F32) => 11,
        (Factors::Bf16, DType::F32 | DType::F16) => 8,
        _ => return Cow::Borrowed(balls),
    };
    // Matrix units may cut the bits off, which loses twice what rounding does.
    let (lost, rounding) = (0.5f64.powi(kept as i32 - 1), cx.rounding(balls.dtype()));
    Cow::Owned(balls.map(|ball| {
        let size = ball.mid.hi().abs();
        let fits = size.to_bits().trailing_zeros() >= f64::MANTISSA_DIGITS - kept && size >= rounding.min_normal;
        if ball.is_zero() || (ball.rad == 0.0 && fits) {
            return ball;
        }
        let ball = ball.widened(lost * (size + ball.rad).max(rounding.min_normal));
        rounding.within_range(ball, size + ball.rad)
    }))
}

impl Definition for Leeway {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        shapes::same_number(args).map(|()| args[0].clone())
    }

    fn forward<R: Real>(&self, cx: &mut Context<R>, args: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
        let rounding = cx.rounding(out.dtype);
        Ok(match *self {
            Leeway::Roundings(times) => args[0].map(|x| rounding.round(x, times as f64, 0)),
            Leeway::Factor => factor(cx, args[0]).into_owned(),
            Leeway::Infinite | Leeway::Nan if args[0].is_finite() => args[0].clone(),
            Leeway::Infinite => args[0].map(|x| if x.mid.hi().is_infinite() { x.unknown() } else { x }),
            Leeway::Nan => args[0].map(|x| if x.mid.hi().is_nan() { x.unknown() } else { x }),
            Leeway::Variance(_) if !cx.arithmetic.one_pass_variance => args[0].clone(),
            Leeway::Variance(count) => Balls::from_fn(out, |at| {
                // The sum of the squares and the square of the sum each round at the size of the mean square.
                let (variance, mean): (Ball<R>, Ball<R>) = (args[0].get(at), args[1].get(at));
                let squares = variance.reach() + mean.reach() * mean.reach();
                let widened = variance.widened(3.0 * rounding.growth(count as f64 + 4.0, 0) * squares);
                rounding.within_range(widened, squares * count as f64)
            }),
        })
    }

    fn backward<R: Real>(&self, cx: &mut Context<R>, step: &Backward<R>, _: usize) -> Balls<R> {
        match self {
            // The upstream gradient is a factor too.
            Leeway::Factor => factor(cx, step.upstream).into_owned(),
            _ => step.upstream.clone(),
        }
    }
}
