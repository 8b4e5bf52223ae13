//! Pooling.

use super::attrs::attrs;
use super::reduce::average;
use super::window::{self, AutoPad, Placement, Windows};
use super::{Definition, shapes};
use crate::case::require;
use crate::facts::Site;
use crate::reference::{Ball, Balls, Context, Extra, Extreme, Member, Step, Sums};
use crate::tensor::elements;
use crate::{Facts, Feature, Invalid, Spec};

attrs! {
    /// The attributes of `max_pool`.
    pub struct MaxPool {
        /// The taps of a window along each spatial axis.
        kernel_shape: Vec<i64> = Vec::new(),
        /// The steps between windows. Left out, 1.
        strides: Option<Vec<i64>> = None,
        /// The padding before each spatial axis, then after each. Left out, 0.
        pads: Option<Vec<i64>> = None,
        /// The steps between taps. Left out, 1.
        dilations: Option<Vec<i64>> = None,
        /// Whether a last window may hang over the end, if it starts before the padding there.
        ceil_mode: bool = false,
        /// Padding worked out from the lengths.
        auto_pad: AutoPad = AutoPad::NotSet,
    } requires kernel_shape
}

attrs! {
    /// The attributes of `avg_pool`.
    pub struct AvgPool {
        /// The taps of a window along each spatial axis.
        kernel_shape: Vec<i64> = Vec::new(),
        /// The steps between windows. Left out, 1.
        strides: Option<Vec<i64>> = None,
        /// The padding before each spatial axis, then after each. Left out, 0.
        pads: Option<Vec<i64>> = None,
        /// The steps between taps. Left out, 1.
        dilations: Option<Vec<i64>> = None,
        /// Whether a last window may hang over the end, if it starts before the padding there.
        ceil_mode: bool = false,
        /// Whether taps in the padding count in the divisor. Those beyond it never do.
        count_include_pad: bool = false,
        /// Padding worked out from the lengths.
        auto_pad: AutoPad = AutoPad::NotSet,
    } requires kernel_shape
}

attrs! {
    /// The attributes of `adaptive_avg_pool`.
    pub struct AdaptiveAvgPool {
        /// The output lengths. Of `m` outputs over `n` inputs, output `j` averages `floor(jn/m)..ceil((j+1)n/m)`.
        output_size: Vec<i64> = Vec::new(),
    } requires output_size
}

pub(crate) enum Pool<'a> {
    Max(&'a MaxPool),
    Avg(&'a AvgPool),
    Adaptive(&'a AdaptiveAvgPool),
}

/// The elements in one window, and the divisor of their average.
type Window = (Vec<usize>, usize);

impl Pool<'_> {
    /// The placement, the kernel and `ceil_mode`, or else the adaptive output lengths.
    fn stated(&self) -> Result<(Placement<'_>, &[i64], bool), &[i64]> {
        match self {
            Pool::Max(MaxPool { kernel_shape, strides, pads, dilations, ceil_mode, auto_pad })
            | Pool::Avg(AvgPool { kernel_shape, strides, pads, dilations, ceil_mode, auto_pad, .. }) => {
                Ok((Placement { strides, dilations, pads, auto_pad: *auto_pad }, kernel_shape, *ceil_mode))
            }
            Pool::Adaptive(attrs) => Err(&attrs.output_size),
        }
    }

    /// The sliding windows of each axis; none if they are adaptive.
    fn sliding(&self, x: &Spec) -> Result<Vec<Windows>, Invalid> {
        let Ok((placement, kernel, ceil_mode)) = self.stated() else { return Ok(Vec::new()) };
        placement.sliding(window::spatial(x)?, &shapes::counts("kernel_shape", kernel, 1)?, ceil_mode)
    }

    fn along(&self, sliding: Option<&Windows>, len: usize, count: usize, step: usize) -> Window {
        let Some(&windows) = sliding else {
            let taps = step * len / count..((step + 1) * len).div_ceil(count);
            return (taps.clone().collect(), taps.len());
        };
        let taps: Vec<usize> = windows.taps(step).map(|(_, at)| at).collect();
        let padded = Windows { len: windows.before + len + windows.after, before: 0, ..windows };
        let divisor = if matches!(self, Pool::Avg(attrs) if attrs.count_include_pad) {
            padded.taps(step).count()
        } else {
            taps.len()
        };
        (taps, divisor)
    }

    /// The window of each element of the result.
    fn windows(&self, x: &Spec, out: &Spec) -> Vec<Window> {
        let sliding = self.sliding(x).unwrap_or_default();
        let mut all: Vec<Window> = (0..elements(&x.shape[..2])).map(|image| (vec![image], 1)).collect();
        for (axis, (&len, &count)) in x.shape[2..].iter().zip(&out.shape[2..]).enumerate() {
            let steps: Vec<Window> = (0..count).map(|step| self.along(sliding.get(axis), len, count, step)).collect();
            let joined = |outer: &Window, inner: &Window| {
                (
                    outer.0.iter().flat_map(|row| inner.0.iter().map(move |at| row * len + at)).collect(),
                    outer.1 * inner.1,
                )
            };
            all = all.iter().flat_map(|outer| steps.iter().map(|inner| joined(outer, inner))).collect();
        }
        all
    }

    fn groups(&self, x: &Spec, out: &Spec) -> Vec<Vec<Member>> {
        self.windows(x, out).into_iter().map(|(taps, _)| taps.into_iter().map(|at| (0, at)).collect()).collect()
    }
}

impl Definition for Pool<'_> {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        shapes::same_float(args)?;
        let lens = window::spatial(args[0])?;
        let mut out = Spec::new(args[0].dtype, &args[0].shape[..2]);
        if let Err(sizes) = self.stated() {
            require!(
                sizes.len() == lens.len() && !lens.contains(&0),
                "output_size {sizes:?} does not fit shape {:?}",
                args[0].shape
            );
            out.shape.extend(shapes::counts("output_size", sizes, 1)?);
        }
        for windows in self.sliding(args[0])? {
            out.shape.push(shapes::length(windows.count as i128)?);
            require!((0..windows.count).all(|step| windows.taps(step).next().is_some()), "a window holds only padding");
        }
        Ok(out)
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        if let Ok((placement, _, ceil_mode)) = self.stated() {
            placement.facts(&self.sliding(site.args[0]).unwrap_or_default(), site, facts);
            facts.flag(Feature::CeilMode, ceil_mode);
        } else {
            let lengths = || site.args[0].shape[2..].iter().zip(&site.out.shape[2..]);
            window::image_facts(site, facts);
            facts.flag(Feature::Untiled, lengths().any(|(len, count)| len % count != 0));
            facts.flag(Feature::Upsampling, lengths().any(|(len, count)| count > len));
        }
        if let Pool::Avg(attrs) = self {
            facts.flag(Feature::CountIncludePad, attrs.count_include_pad);
        }
    }

    fn forward(&self, cx: &mut Context, args: &[&Balls], out: Spec) -> Result<Balls, Invalid> {
        let (x, rounding) = (args[0], cx.rounding(out.dtype));
        if let Pool::Max(_) = self {
            return Ok(Extreme::Max.forward(args, &self.groups(&x.spec, &out), out));
        }
        let mean =
            |(taps, divisor): Window| average(&rounding, &super::scan::along(x, &taps), divisor, x.spec.rank() - 2);
        Ok(Balls::new(out.clone(), self.windows(&x.spec, &out).into_iter().map(mean)))
    }

    fn backward(&self, cx: &mut Context, step: &Step, arg: usize) -> Balls {
        let (x, out) = (&step.args[0].spec, &step.output.spec);
        if let Pool::Max(_) = self {
            return Extreme::Max.backward(cx, step, &self.groups(x, out), arg);
        }
        let (mut sums, rounding) = (Sums::new(x), cx.rounding(x.dtype));
        for ((taps, divisor), upstream) in self.windows(x, out).into_iter().zip(step.upstream.iter()) {
            let share = upstream / Ball::exact(divisor as f64);
            taps.into_iter().for_each(|at| sums.at(at).add(share));
        }
        sums.finish(&rounding, Extra::averaged(&rounding, x.rank() - 2))
    }
}
