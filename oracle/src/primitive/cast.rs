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
        facts.integer_math(!(self.to.is_float() && site.args[0].dtype.is_float()));
    }

    fn forward<R: Real>(&self, cx: &mut Context<R>, args: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
        let (x, rounding) = (args[0], cx.rounding(self.to));
        Ok(match (x.dtype().is_float(), self.to.is_float()) {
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
