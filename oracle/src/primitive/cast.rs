//! `cast`.

use super::definition::Definition;
use super::{Stairs, integer};
use crate::bound::{Backward, Ball, Balls, Context, Real};
use crate::feature::Site;
use crate::tensor::attrs::attrs;
use crate::{DType, Facts, Feature, Invalid, Spec};

attrs! {
    /// The attributes of `cast`.
    pub struct Cast {
        /// The dtype of the result.
        to: DType = DType::F32,
        /// For an 8-bit float: whether a value beyond its range becomes the largest one.
        saturate: bool = true,
    } requires to
}

/// Floats as floats of another dtype. That rounds inside a formula too.
fn converted<R: Real>(cx: &Context<R>, from: &Balls<R>, dtype: DType) -> Balls<R> {
    if from.dtype() == dtype {
        return from.clone();
    }
    let rounding = cx.tensor_rounding(dtype);
    Balls::from_fn(Spec::new(dtype, from.shape()), |at| rounding.convert(from.get(at), dtype))
}

impl Cast {
    /// A value as an 8-bit float. Their steps are so wide that only the nearest one is right.
    fn quantized<R: Real>(&self, cx: &mut Context<R>, at: usize, x: Ball<R>) -> Ball<R> {
        let most = if self.saturate { self.to.max_value() } else { f64::INFINITY };
        // A conversion may go by way of f32.
        let rad = x.rad + (DType::F32.round(x.mid.hi()) - x.mid.hi()).abs().min(x.mid.hi().abs());
        let rad = if x.mid.hi().is_finite() { rad } else { 0.0 };
        let [own, low, high] =
            [0.0, -rad, rad].map(|shift| Ball::<R>::exact(self.to.round((x.mid.hi() + shift).clamp(-most, most))));
        if x.tainted || [low, high].iter().any(|end| end.is_finite() != own.is_finite()) {
            return own.unknown();
        }
        match (low == own || !own.is_finite(), high == own || !own.is_finite()) {
            (true, true) => cx.tensor_rounding(self.to).defined(own),
            (true, false) | (false, true) if rad < self.to.unit_roundoff() * x.mid.hi().abs() => {
                cx.either(at, own, if low == own { high } else { low })
            }
            _ => own.covering(low).covering(high),
        }
    }

    /// A value as an integer or a bool.
    fn whole<R: Real>(&self, cx: &mut Context<R>, at: usize, x: Ball<R>, from: DType) -> Ball<R> {
        if self.to == DType::Bool {
            let [own, other] = [true, false].map(|truth| Ball::exact(f64::from((x.mid.hi() != 0.0) == truth)));
            return if x.tainted || (x.rad > 0.0 && x.may_be_zero()) { cx.either(at, own, other) } else { own };
        }
        if !from.is_float() {
            return integer::joined(x, x, self.to, |x, _| Some(x));
        }
        // What a float outside the integer's range becomes is left to the hardware.
        let (whole, (least, greatest)) = (Stairs::Trunc.of(cx, at, x), self.to.range());
        let fits = |shift: f64| (least..=greatest).contains(&(whole.mid + shift.into()).to_integer());
        if whole.is_finite() && fits(-whole.rad) && fits(whole.rad) { whole } else { Ball::ZERO.unknown() }
    }
}

impl Definition for Cast {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        Ok(Spec::new(self.to, &args[0].shape))
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        facts.set(Feature::To, self.to as usize);
        facts.opt_in(Feature::IntegerMath, !(self.to.is_float() && site.args[0].dtype.is_float()));
    }

    fn forward<R: Real>(&self, cx: &mut Context<R>, args: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
        let (x, rounding) = (args[0], cx.rounding(self.to));
        Ok(match (x.dtype().is_float(), self.to.is_float()) {
            _ if self.to.is_float() && self.to.is_quantized() => {
                Balls::from_fn(out, |at| self.quantized(cx, at, x.get(at)))
            }
            (true, true) => converted(cx, x, self.to),
            // The conversion may go by way of f32.
            (false, true) => Balls::from_fn(out, |at| match x.get(at) {
                fits if fits.reach() <= rounding.exact_up_to => fits,
                large => rounding.round(large, 2.0, 1),
            }),
            (_, false) => Balls::from_fn(out, |at| self.whole(cx, at, x.get(at), x.dtype())),
        })
    }

    fn backward<R: Real>(&self, cx: &mut Context<R>, step: &Backward<R>, _: usize) -> Balls<R> {
        converted(cx, step.upstream, step.args[0].dtype())
    }
}
