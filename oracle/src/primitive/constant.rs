//! Values that are part of a formula.

use super::definition::Definition;
use crate::bound::{Ball, Balls, Context, Real};
use crate::tensor::attrs::attrs;
use crate::tensor::{require, shapes};
use crate::{DType, Invalid, Spec};

attrs! {
    /// The attributes of `constant`.
    pub struct Constant {
        /// The values in row-major order, or one for all. A float need not be one that the dtype holds.
        data: Vec<f64> = Vec::new() => Domain::Fixed,
        /// The lengths.
        shape: Vec<i64> = Vec::new() => Domain::Lengths,
        /// The element type.
        dtype: DType = DType::F32 => Domain::Fixed,
    } requires data
}

impl Definition for Constant {
    fn infer(&self, _: &[&Spec]) -> Result<Spec, Invalid> {
        let out = Spec::new(self.dtype, &shapes::counts("shape", &self.shape, 0)?);
        require!(
            [1, out.elements()].contains(&self.data.len()),
            "{} values do not fill {:?}",
            self.data.len(),
            out.shape
        );
        let is_held = |value: &f64| self.dtype.is_float() || self.dtype.round(*value) == *value;
        require!(self.data.iter().all(is_held), "a value is no {}", self.dtype);
        Ok(out)
    }

    fn forward<R: Real>(&self, cx: &mut Context<R>, _: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
        let (held, rounding) = (cx.held(out.dtype), cx.rounding(out.dtype));
        let ball = |&value: &f64| {
            let is_normal = value == 0.0 || value.abs() >= held.min_normal();
            // One with more digits than an f32 stands for a real number, such as 1/√2, which code may compute.
            let is_exact =
                !held.is_float() || (held.round(value) == DType::F32.round(value) && held.round(value) == value);
            if is_exact && is_normal {
                rounding.defined(Ball::exact(value))
            } else {
                rounding.round(Ball::exact(value), 2.0, 0)
            }
        };
        let balls: Vec<Ball<R>> = self.data.iter().map(ball).collect();
        Ok(Balls::from_fn(out, |at| balls[at.min(balls.len() - 1)]))
    }
}
