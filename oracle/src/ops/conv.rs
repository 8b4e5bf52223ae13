//! Convolution and its transpose.

use super::attrs::attrs;
use super::window::{self, AutoPad, Placement, Windows};
use super::{Definition, shapes};
use crate::case::require;
use crate::facts::Site;
use crate::reference::{Balls, Context, Extra, Step, Sums};
use crate::tensor::elements;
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
        kernel_shape: Option<Vec<i64>> = None,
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
        output_shape: Option<Vec<i64>> = None,
        /// `same_upper` and `same_lower` ask for `n · stride` outputs.
        auto_pad: AutoPad = AutoPad::NotSet,
        /// If given, it must equal the weight's spatial shape.
        kernel_shape: Option<Vec<i64>> = None,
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

    /// Visits each product as its positions in the result, and in the input and the weight.
    fn each_product(&self, args: &[&Balls], mut visit: impl FnMut(usize, [usize; 2])) {
        let (x, weight) = (&args[0].spec, &args[1].spec);
        let all = self.windows(x, weight).expect("the shapes were validated");
        // The weight's first axis runs over the channels of the side that has one value for each window.
        let (filters, per_group, groups) = (weight.shape[0], weight.shape[1], self.stated().1 as usize);
        let product = |size: fn(&Windows) -> usize| all.iter().map(size).product::<usize>();
        let (count, image, kernel) =
            (product(|windows| windows.count), product(|windows| windows.len), product(|windows| windows.kernel));
        for window in 0..count {
            let taps = window::taps(&all, window);
            for (batch, filter) in (0..x.shape[0]).flat_map(|batch| (0..filters).map(move |filter| (batch, filter))) {
                let narrow = (batch * filters + filter) * count + window;
                let first_channel = (batch * groups + filter / (filters / groups)) * per_group;
                for (channel, &(tap, at)) in
                    (0..per_group).flat_map(|channel| taps.iter().map(move |tap| (channel, tap)))
                {
                    let (wide, tap) =
                        ((first_channel + channel) * image + at, (filter * per_group + channel) * kernel + tap);
                    if self.is_transposed() { visit(wide, [narrow, tap]) } else { visit(narrow, [wide, tap]) }
                }
            }
        }
    }
}

fn channel(out: &Spec, at: usize) -> usize {
    at / elements(&out.shape[2..]) % out.shape[1]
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

    fn forward(&self, cx: &mut Context, args: &[&Balls], out: Spec) -> Result<Balls, Invalid> {
        let mut sums = Sums::new(&out);
        self.each_product(args, |out, [x, tap]| sums.at(out).add_product(args[0].get(x), args[1].get(tap)));
        if let Some(bias) = args.get(BIAS) {
            (0..out.elements()).for_each(|at| sums.at(at).add(bias.get(channel(&out, at))));
        }
        // Padding and the gaps of a stride may be real zeros, which a non-finite weight turns into NaN.
        Ok(sums.finish(&cx.rounding(out.dtype), PRODUCTS).tainted(!args[1].is_tame()))
    }

    fn backward(&self, cx: &mut Context, step: &Step, arg: usize) -> Balls {
        let (mut sums, rounding) = (Sums::new(&step.args[arg].spec), cx.rounding(step.output.dtype()));
        if arg == BIAS {
            step.upstream
                .iter()
                .enumerate()
                .for_each(|(at, upstream)| sums.at(channel(&step.output.spec, at)).add(upstream));
            return sums.finish(&rounding, Extra::over_axes(step.output.spec.rank()));
        }
        let other = step.args[1 - arg];
        self.each_product(step.args, |out, at| {
            sums.at(at[arg]).add_product(step.upstream.get(out), other.get(at[1 - arg]))
        });
        sums.finish(&rounding, PRODUCTS).tainted(!(other.is_tame() && step.upstream.is_tame()))
    }
}
