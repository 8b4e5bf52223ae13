//! Convolution and its transpose.

use super::conv_layout::Layout;
use super::conv_transforms::allow_transforms;
use super::definition::Definition;
use super::leeway::factor;
use super::window::{self, Placement, Windows};
use crate::bound::{Backward, Balls, Context, Extra, Real, Side, Sums, contract};
use crate::feature::Site;
use crate::feature::keywords::AutoPad;
use crate::tensor::attrs::attrs;
use crate::tensor::{elements, require, shapes, span};
use crate::{Facts, Feature, Invalid, Spec};

attrs! {
    /// The attributes of `conv`. The weight is `[outputs, inputs / group, kernel…]`.
    pub struct Conv {
        /// The number of groups that the channels fall into.
        group: i64 = 1,
        /// The steps between windows. Left out, 1.
        strides: Option<Vec<i64>> = None,
        /// The zeros before each spatial axis, then after each. Left out, none.
        pads: Option<Vec<i64>> = None,
        /// The steps between taps. Left out, 1.
        dilations: Option<Vec<i64>> = None,
        /// Padding worked out from the lengths.
        auto_pad: AutoPad = AutoPad::NotSet,
        /// If given, it must equal the weight's spatial shape.
        kernel_shape: Option<Vec<i64>> = None => Domain::Lengths,
    }
}

attrs! {
    /// The attributes of `conv_transpose`. The weight is `[inputs, outputs / group, kernel…]`.
    pub struct ConvTranspose {
        /// The number of groups that the channels fall into.
        group: i64 = 1,
        /// The steps in the output between neighbouring inputs. Left out, 1.
        strides: Option<Vec<i64>> = None,
        /// What is cut before each spatial axis of the output, then after each. Left out, nothing.
        pads: Option<Vec<i64>> = None,
        /// The steps between taps. Left out, 1.
        dilations: Option<Vec<i64>> = None,
        /// Extra length at the end of each spatial axis; below its stride or its dilation.
        output_padding: Option<Vec<i64>> = None,
        /// The spatial output lengths. They replace `pads`; an odd cut is at the start, but for `same_upper`.
        output_shape: Option<Vec<i64>> = None => Domain::Lengths,
        /// `same_upper` and `same_lower` ask for `n · stride` outputs.
        auto_pad: AutoPad = AutoPad::NotSet,
        /// If given, it must equal the weight's spatial shape.
        kernel_shape: Option<Vec<i64>> = None => Domain::Lengths,
    }
}

pub(crate) enum Convolution<'a> {
    Plain(&'a Conv),
    Transposed(&'a ConvTranspose),
}

const BIAS: usize = 2;

impl Convolution<'_> {
    /// The placement, the group count and the stated kernel.
    fn stated(&self) -> (Placement<'_>, i64, &Option<Vec<i64>>) {
        match self {
            Convolution::Plain(Conv { group, strides, pads, dilations, auto_pad, kernel_shape })
            | Convolution::Transposed(ConvTranspose {
                group, strides, pads, dilations, auto_pad, kernel_shape, ..
            }) => (Placement { strides, dilations, pads, auto_pad: *auto_pad }, *group, kernel_shape),
        }
    }

    fn is_transposed(&self) -> bool {
        matches!(self, Convolution::Transposed(_))
    }

    /// The windows slide over the input, or for the transpose over the output.
    fn windows(&self, x: &Spec, weight: &Spec) -> Result<Vec<Windows>, Invalid> {
        let (placement, lens, kernel) = (self.stated().0, window::spatial(x)?, window::spatial(weight)?);
        let Convolution::Transposed(attrs) = self else { return placement.sliding(lens, kernel, false) };
        let extra = window::listed("output_padding", &attrs.output_padding, lens.len(), 0)?;
        let sizes = window::listed("output_shape", &attrs.output_shape, lens.len(), 1)?;
        let mut all = placement.stated(lens, kernel)?;
        for (axis, windows) in all.iter_mut().enumerate() {
            require!(windows.len > 0, "it cannot spread an empty axis");
            require!(
                extra[axis] < windows.stride.max(windows.dilation),
                "output_padding must be below the stride or the dilation"
            );
            windows.count = windows.len;
            let full = windows.span() + extra[axis];
            let same = matches!(attrs.auto_pad, AutoPad::SameUpper | AutoPad::SameLower)
                .then_some(windows.count * windows.stride);
            if let Some(wanted) = attrs.output_shape.is_some().then_some(sizes[axis]).or(same) {
                require!(wanted <= full, "an output length of {wanted} is more than the {full} that the windows give");
                windows.pad_by(full - wanted, attrs.auto_pad == AutoPad::SameUpper);
            }
            require!(windows.before + windows.after < full, "the pads leave no output");
            windows.len = shapes::length((full - windows.before - windows.after) as i128)?;
        }
        Ok(all)
    }

    fn layout<R: Real>(&self, args: &[&Balls<R>]) -> Layout {
        let (x, weight) = (&args[0].spec, &args[1].spec);
        let all = self.windows(x, weight).expect("the shapes were validated");
        let product = |size: fn(&Windows) -> usize| all.iter().map(size).product::<usize>();
        let groups = self.stated().1 as usize;
        Layout {
            is_transposed: self.is_transposed(),
            batch: x.shape[0],
            groups,
            filters: weight.shape[0] / groups,
            channels: weight.shape[1],
            windows: product(|windows| windows.count),
            image: product(|windows| windows.len),
            kernel: product(|windows| windows.kernel),
            all,
        }
    }
}

/// The channel of each element.
fn channels(out: &Spec) -> impl Iterator<Item = usize> + use<> {
    let (count, inner) = (out.shape[1], elements(&out.shape[2..]));
    (0..out.shape[0] * count).flat_map(move |plane| std::iter::repeat_n(plane % count, inner))
}

/// The product, and a store before the bias or the overlapping windows are added.
const PRODUCTS: Extra = Extra { steps: 1.0, stores: 3, keeps_integers: false };

impl Definition for Convolution<'_> {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        shapes::same_float(args)?;
        let (x, weight) = (args[0], args[1]);
        let all = self.windows(x, weight)?;
        let (_, group, kernel) = self.stated();
        let group = shapes::counts("group", &[group], 1)?[0];
        let (grouped, whole) = (weight.shape[1] * group, weight.shape[0]);
        let (inputs, outputs) = if self.is_transposed() { (whole, grouped) } else { (grouped, whole) };
        require!(
            x.shape[1] == inputs && whole % group == 0,
            "a weight of shape {:?} in {group} groups does not fit {} channels",
            weight.shape,
            x.shape[1]
        );
        require!(
            kernel.is_none() || window::listed("kernel_shape", kernel, all.len(), 1)?[..] == weight.shape[2..],
            "kernel_shape differs from the weight's"
        );
        require!(args.get(BIAS).is_none_or(|bias| bias.shape[..] == [outputs]), "the bias must have shape [{outputs}]");
        let mut out = Spec::new(x.dtype, &[x.shape[0], outputs]);
        out.shape.extend(all.iter().map(|windows| if self.is_transposed() { windows.len } else { windows.count }));
        Ok(out)
    }

    fn work(&self, args: &[&Spec], _: &Spec) -> usize {
        let taps = window::all_taps(&self.windows(args[0], args[1]).unwrap_or_default());
        taps.saturating_mul(span(&[args[0].shape[0], args[1].shape[0], args[1].shape[1]]))
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        let (placement, group, _) = self.stated();
        placement.facts(&self.windows(site.args[0], site.args[1]).unwrap_or_default(), site, facts);
        facts.flag(Feature::Grouped, group > 1);
        facts.flag(Feature::Bias, site.args.len() > BIAS);
        if let Convolution::Transposed(attrs) = self {
            facts.flag(Feature::OutputPadding, attrs.output_padding.iter().flatten().any(|&extra| extra > 0));
            facts.flag(Feature::OutputShape, attrs.output_shape.is_some());
        }
    }

    fn forward<R: Real>(&self, cx: &mut Context<R>, args: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
        let (layout, factors) = (self.layout(args), [&*factor(cx, args[0]), &*factor(cx, args[1])]);
        let mut sums = contract(&layout, Side::Result, factors, &out);
        if let Some(bias) = args.get(BIAS) {
            channels(&out).enumerate().for_each(|(at, channel)| sums.at(at).add(bias.get(channel)));
        }
        // Padding and the gaps of a stride may be real zeros, which a non-finite weight turns into NaN.
        let direct = sums.finish(&cx.rounding(out.dtype), PRODUCTS).tainted_if(!args[1].is_finite());
        Ok(allow_transforms(cx, &layout, Side::Result, factors, direct))
    }

    fn backward<R: Real>(&self, cx: &mut Context<R>, step: &Backward<R>, arg: usize) -> Balls<R> {
        let (spec, rounding) = (&step.args[arg].spec, cx.rounding(step.output.dtype()));
        if arg == BIAS {
            let mut sums = Sums::new(spec);
            channels(&step.output.spec)
                .enumerate()
                .for_each(|(at, channel)| sums.at(channel).add(step.upstream.get(at)));
            return sums.finish(&rounding, Extra::over_axes(step.output.spec.rank()));
        }
        let other = step.args[1 - arg];
        let (layout, side) = (self.layout(step.args), [Side::Left, Side::Right][arg]);
        let factors = [&*factor(cx, step.upstream), &*factor(cx, other)];
        let direct = contract(&layout, side, factors, spec).finish(&rounding, PRODUCTS);
        allow_transforms(
            cx,
            &layout,
            side,
            factors,
            direct.tainted_if(!(other.is_finite() && step.upstream.is_finite())),
        )
    }
}
