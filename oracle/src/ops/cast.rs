//! `cast`.

use super::Definition;
use super::attrs::attrs;
use crate::case::require;
use crate::facts::Site;
use crate::reference::{Balls, Context, Step};
use crate::{DType, Facts, Feature, Invalid, Spec};

attrs! {
    /// The attributes of `cast`.
    pub struct Cast {
        /// The float dtype of the result.
        to: DType = DType::F32,
    } requires to
}

pub(crate) struct Casting<'a>(pub &'a Cast);

fn converted(cx: &Context, from: &Balls, dtype: DType) -> Balls {
    if from.dtype() == dtype {
        return from.clone();
    }
    let rounding = cx.rounding(dtype);
    Balls::new(Spec::new(dtype, from.shape()), from.iter().map(|ball| rounding.convert(ball, dtype)))
}

impl Definition for Casting<'_> {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        require!(
            args[0].dtype.is_float() && self.0.to.is_float(),
            "it casts between floats, not from {} to {}",
            args[0].dtype,
            self.0.to
        );
        Ok(Spec::new(self.0.to, &args[0].shape))
    }

    fn facts(&self, _: &Site, facts: &mut Facts) {
        facts.set(Feature::To, self.0.to as usize);
    }

    fn forward(&self, cx: &mut Context, args: &[&Balls], out: Spec) -> Result<Balls, Invalid> {
        Ok(converted(cx, args[0], out.dtype))
    }

    fn backward(&self, cx: &mut Context, step: &Step, _: usize) -> Balls {
        converted(cx, step.upstream, step.args[0].dtype())
    }
}
