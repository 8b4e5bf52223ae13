//! `dequantize`.

use super::definition::Definition;
use crate::bound::{Backward, Ball, Balls, Context, Extra, Real, Sum, Sums};
use crate::feature::Site;
use crate::tensor::attrs::attrs;
use crate::tensor::require;
use crate::tensor::shapes;
use crate::{DType, Facts, Feature, Invalid, Spec};

attrs! {
    /// The attributes of `dequantize`.
    pub struct Dequantize {
        /// The axis along which the scale varies. Without effect if there is one scale.
        axis: i64 = 1,
    }
}

impl Dequantize {
    /// For each element, the position of its scale, and its distance from the zero point.
    fn terms<'a, R: Real>(&self, args: &'a [&Balls<R>]) -> impl Iterator<Item = (usize, Ball<R>)> + use<'a, R> {
        let per_axis = shapes::axis(self.axis, args[0].spec.rank()).ok().filter(|_| args[1].len() != 1);
        let (_, len, inner) = per_axis.map_or((1, 1, 1), |axis| shapes::split(args[0].shape(), axis));
        args[0].iter().enumerate().map(move |(at, level)| {
            let scale = at / inner % len;
            (scale, args.get(2).map_or(level, |zero| level - zero.get(scale)))
        })
    }
}

/// The level and the zero point may each be converted and scaled before they are subtracted.
const SCALING: Extra = Extra { steps: 3.0, stores: 2, keeps_integers: true };

impl Definition for Dequantize {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        let (levels, scale) = (args[0], args[1]);
        require!(
            matches!(levels.dtype, DType::I8 | DType::U8 | DType::I32),
            "it takes i8, u8 or i32, not {}",
            levels.dtype
        );
        require!(scale.dtype.is_float() && scale.rank() <= 1, "the scale must be a float scalar or vector");
        if scale.elements() != 1 {
            let len = levels.shape[shapes::axis(self.axis, levels.rank())?];
            require!(scale.elements() == len, "{} scales do not fit an axis of length {len}", scale.elements());
        }
        if let Some(zero) = args.get(2) {
            let fits = zero.dtype == levels.dtype && zero.rank() <= 1 && zero.elements() == scale.elements();
            require!(fits, "the zero point must be {} and have the scale's shape", levels.dtype);
        }
        Ok(Spec::new(scale.dtype, &levels.shape))
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        facts.set(Feature::IndexDType, site.args[0].dtype as usize);
        facts.flag(Feature::PerAxis, site.args[1].rank() == 1);
        facts.flag(Feature::Bias, site.args.len() == 3);
        if site.args[1].rank() == 1 {
            facts.axes(&[self.axis], site.out.rank());
        }
    }

    fn forward<R: Real>(&self, cx: &mut Context<R>, args: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
        let rounding = cx.rounding(out.dtype);
        let scaled = |(scale, level): (usize, Ball<R>)| {
            let mut product = Sum::default();
            product.add_product(level, args[1].get(scale));
            rounding.within_range(product.finish(&rounding, SCALING), level.mag)
        };
        Ok(Balls::new(out, self.terms(args).map(scaled)))
    }

    fn backward<R: Real>(&self, cx: &mut Context<R>, step: &Backward<R>, arg: usize) -> Balls<R> {
        let rounding = cx.rounding(step.output.dtype());
        let mut sums = Sums::new(&step.args[arg].spec);
        for ((scale, level), upstream) in self.terms(step.args).zip(step.upstream.iter()) {
            sums.at(scale).add_product(rounding.within_range(level, level.mag), upstream);
        }
        sums.finish(&rounding, Extra { stores: 2 + step.output.spec.rank(), ..SCALING })
    }
}
