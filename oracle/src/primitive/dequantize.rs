//! `dequantize`.

use super::definition::Definition;
use crate::bound::{Backward, Ball, Balls, Context, Extra, Real, Sum, Sums};
use crate::feature::Site;
use crate::tensor::attrs::attrs;
use crate::tensor::require;
use crate::tensor::shapes;
use crate::{Facts, Feature, Invalid, Spec};

attrs! {
    /// The attributes of `dequantize`.
    pub struct Dequantize {
        /// The axis along which the scale varies. Without effect if there is one scale.
        axis: i64 = 1,
        /// If above 0, the scale has the levels' rank, and one value for each block of this many along the axis.
        block_size: i64 = 0,
    }
}

impl Dequantize {
    /// For each element, the position of its scale, and its distance from the zero point.
    fn terms<'a, R: Real>(&self, args: &'a [&Balls<R>]) -> impl Iterator<Item = (usize, Ball<R>)> + use<'a, R> {
        let axis = shapes::axis(self.axis, args[0].spec.rank()).ok().filter(|_| args[1].len() != 1);
        let (_, len, inner) = axis.map_or((1, 1, 1), |axis| shapes::split(args[0].shape(), axis));
        let block = axis.map_or(0, |_| self.block_size as usize);
        args[0].iter().enumerate().map(move |(at, level)| {
            let (outer, step) = (at / inner / len, at / inner % len);
            let scale = step
                .checked_div(block)
                .map_or(step, |number| (outer * len.div_ceil(block) + number) * inner + at % inner);
            (scale, args.get(2).map_or(level, |zero| level - zero.get(scale)))
        })
    }
}

/// The level and the zero point may each be converted and scaled before they are subtracted.
const SCALING: Extra = Extra { steps: 3.0, stores: 2, keeps_integers: true };

impl Definition for Dequantize {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        let (levels, scale) = (args[0], args[1]);
        let is_level = levels.dtype.is_quantized() || (levels.dtype.is_integer() && !levels.dtype.is_long());
        require!(is_level, "it takes integers up to 32 bits or 8-bit floats, not {}", levels.dtype);
        shapes::same_float(&[scale])?;
        let block = shapes::count("block_size", self.block_size, 0)?;
        if block > 0 {
            let (axis, mut blocks) = (shapes::axis(self.axis, levels.rank())?, levels.shape.clone());
            blocks[axis] = blocks[axis].div_ceil(block);
            require!(scale.shape == blocks, "blocks of {block} need scales of shape {blocks:?}");
        } else if scale.elements() != 1 {
            let len = levels.shape[shapes::axis(self.axis, levels.rank())?];
            require!(scale.elements() == len, "{} scales do not fit an axis of length {len}", scale.elements());
        }
        require!(block > 0 || scale.rank() <= 1, "the scale must be a float scalar or vector");
        if let Some(zero) = args.get(2) {
            let fits = zero.shape == scale.shape
                || (zero.rank().max(scale.rank()) <= 1 && zero.elements() == scale.elements());
            require!(
                fits && zero.dtype == levels.dtype,
                "the zero point must be {} and have the scale's shape",
                levels.dtype
            );
        }
        Ok(Spec::new(scale.dtype, &levels.shape))
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        facts.set(Feature::IndexDType, site.args[0].dtype as usize);
        facts.flag(Feature::PerAxis, site.args[1].rank() == 1);
        facts.opt_in(Feature::Blocked, self.block_size > 0);
        facts.flag(Feature::Bias, site.args.len() == 3);
        if site.args[1].rank() == 1 || self.block_size > 0 {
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
