//! Pooling.

use super::definition::Definition;
use super::reduce::average;
use super::window::{self, Placement, Windows};
use crate::bound::{Backward, Ball, Balls, Context, Extra, Extreme, Groups, Member, Real, Sum, Sums};
use crate::feature::Site;
use crate::feature::keywords::AutoPad;
use crate::tensor::attrs::attrs;
use crate::tensor::{elements, require, shapes, span};
use crate::{Facts, Feature, Invalid, Spec};

attrs! {
    /// The attributes of `max_pool`.
    pub struct MaxPool {
        /// The taps of a window along each spatial axis.
        kernel_shape: Vec<i64> = Vec::new() => Domain::Lengths,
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
        kernel_shape: Vec<i64> = Vec::new() => Domain::Lengths,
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
        output_size: Vec<i64> = Vec::new() => Domain::Lengths,
    } requires output_size
}

pub(crate) enum Pool<'a> {
    Max(&'a MaxPool),
    Avg(&'a AvgPool),
    Adaptive(&'a AdaptiveAvgPool),
}

/// A tap is a ball of its own, where a product of a contraction is a few operations in a tight loop.
const WORK_PER_TAP: usize = 8;

/// One window along one axis.
#[derive(Clone, Copy)]
struct Window {
    first: u32,
    step: u32,
    taps: u32,
    /// The divisor of its average.
    divisor: u32,
}

/// The windows of a node.
struct Boxes {
    images: usize,
    /// For each spatial axis, its length and its windows.
    axes: Vec<(usize, Vec<Window>)>,
}

impl Boxes {
    /// `direct`, with room for differences of running sums if the arithmetic declares those. Such a sum holds a whole
    /// image of `summed`, so it rounds at that size, and a NaN in it stays.
    fn allow_running_sums<R: Real>(&self, cx: &Context<R>, summed: &Balls<R>, direct: Balls<R>) -> Balls<R> {
        if !cx.arithmetic.running_sums || direct.len() == 0 {
            return direct;
        }
        let (rounding, len) = (cx.rounding(direct.dtype()), summed.len() / self.images);
        let image = |image: usize| {
            Sum::of((image * len..(image + 1) * len).map(|at| summed.get(at))).finish(&rounding, Extra::NONE)
        };
        let totals: Vec<Ball<R>> = (0..self.images).map(image).collect();
        let steps: usize =
            summed.shape()[2..].iter().zip(&direct.shape()[2..]).map(|(from, to)| 2 * from.max(to) + 2).sum();
        let least_divisor = |(_, windows): &(usize, Vec<Window>)| {
            windows.iter().map(|window| window.divisor).min().map_or(1.0, f64::from)
        };
        // A box is made of the sums at its corners.
        let corners = f64::from(1 << self.axes.len());
        let gain = corners * rounding.growth(steps as f64, self.axes.len())
            / self.axes.iter().map(least_divisor).product::<f64>();
        let allow = |at: usize| match totals[at / (direct.len() / self.images)] {
            total if total.is_zero() && total.mag == 0.0 => direct.get(at),
            total if total.is_finite() => rounding
                .within_range(direct.get(at).widened(gain * total.reach() + rounding.tiny), corners * total.reach()),
            _ => direct.get(at).unknown(),
        };
        Balls { terms: direct.terms, ..Balls::from_fn(direct.spec.clone(), allow) }
    }

    /// Visits each position in the result with the start of its image, its taps in there, and its divisor.
    #[inline(always)]
    fn each_box(&self, mut visit: impl FnMut(usize, usize, &[usize], usize)) {
        let counts: crate::Shape = self.axes.iter().map(|(_, windows)| windows.len()).collect();
        let (boxes, image) = (elements(&counts), self.axes.iter().map(|&(len, _)| len).product::<usize>());
        let (mut taps, mut outer) = (Vec::new(), Vec::new());
        for number in 0..if self.images > 0 { boxes } else { 0 } {
            taps.clear();
            taps.push(0);
            let mut divisor = 1usize;
            for ((len, windows), step) in self.axes.iter().zip(shapes::unravel(number, &counts)) {
                let window = windows[step];
                std::mem::swap(&mut taps, &mut outer);
                taps.clear();
                for row in &outer {
                    taps.extend((0..window.taps).map(|tap| row * len + (window.first + tap * window.step) as usize));
                }
                divisor = divisor.saturating_mul(window.divisor as usize);
            }
            (0..self.images).for_each(|plane| visit(plane * boxes + number, plane * image, &taps, divisor));
        }
    }
}

impl Groups for Boxes {
    fn each(&self, mut visit: impl FnMut(usize, &[Member])) {
        let mut group = Vec::new();
        self.each_box(|out, start, taps, _| {
            group.clear();
            group.extend(taps.iter().map(|tap| (0, start + tap)));
            visit(out, &group);
        });
    }

    fn members(&self) -> usize {
        let taps =
            |(_, windows): &(usize, Vec<Window>)| windows.iter().map(|window| window.taps as usize).sum::<usize>();
        self.axes.iter().map(taps).fold(self.images, usize::saturating_mul)
    }
}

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
            let (first, end) = ((step * len / count) as u32, ((step + 1) * len).div_ceil(count) as u32);
            return Window { first, step: 1, taps: end - first, divisor: end - first };
        };
        let mut inside = windows.taps(step);
        let padded = Windows { len: windows.before + len + windows.after, before: 0, ..windows };
        let counts_padding = matches!(self, Pool::Avg(attrs) if attrs.count_include_pad);
        let divisor = if counts_padding { padded.taps(step).len() } else { inside.len() } as u32;
        let (taps, first) = (inside.len() as u32, inside.next().map_or(0, |(_, at)| at as u32));
        Window { first, step: windows.dilation as u32, taps, divisor }
    }

    fn boxes(&self, x: &Spec, out: &Spec) -> Boxes {
        let sliding = self.sliding(x).unwrap_or_default();
        let axis = |(axis, (&len, &count)): (usize, (&usize, &usize))| {
            (len, (0..count).map(|step| self.along(sliding.get(axis), len, count, step)).collect())
        };
        Boxes {
            images: elements(&x.shape[..2]),
            axes: x.shape[2..].iter().zip(&out.shape[2..]).enumerate().map(axis).collect(),
        }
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

    fn work(&self, args: &[&Spec], out: &Spec) -> usize {
        // Adaptive windows overlap by at most one element, and no window has more taps than its axis is long.
        let sliding = self.sliding(args[0]).unwrap_or_default();
        let along = |(axis, (&len, &count)): (usize, (&usize, &usize))| {
            sliding.get(axis).map_or(len + count, |windows| count.saturating_mul(windows.kernel.min(len)))
        };
        let taps = args[0].shape[2..].iter().zip(&out.shape[2..]).enumerate().map(along);
        taps.fold(WORK_PER_TAP * span(&out.shape[..2]), usize::saturating_mul)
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

    fn forward<R: Real>(&self, cx: &mut Context<R>, args: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
        let (x, rounding, boxes) = (args[0], cx.rounding(out.dtype), self.boxes(&args[0].spec, &out));
        if let Pool::Max(_) = self {
            return Ok(Extreme::Max.forward(args, &boxes, out));
        }
        let mut means = vec![Ball::ZERO; out.elements()];
        boxes.each_box(|at, start, taps, divisor| {
            means[at] = average(&rounding, taps.iter().map(|tap| x.get(start + tap)), divisor, boxes.axes.len());
        });
        Ok(boxes.allow_running_sums(cx, x, Balls::from_vec(out, means)))
    }

    fn backward<R: Real>(&self, cx: &mut Context<R>, step: &Backward<R>, arg: usize) -> Balls<R> {
        let (x, boxes) = (&step.args[0].spec, self.boxes(&step.args[0].spec, &step.output.spec));
        if let Pool::Max(_) = self {
            return Extreme::Max.backward(cx, step, &boxes, arg);
        }
        let (mut sums, rounding) = (Sums::new(x), cx.rounding(x.dtype));
        boxes.each_box(|at, start, taps, divisor| {
            let share = step.upstream.get(at) / Ball::exact(divisor as f64);
            taps.iter().for_each(|tap| sums.at(start + tap).add(share));
        });
        boxes.allow_running_sums(
            cx,
            step.upstream,
            sums.finish(&rounding, Extra::averaged(&rounding, boxes.axes.len())),
        )
    }
}
