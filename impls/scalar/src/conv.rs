//! Convolution and its transpose.
//!
//! Both join an image with a tensor that has one value for each window over it. The convolution
//! reads the image, and the transpose writes it.

use opdiff_oracle::ops::{Conv, ConvTranspose};
use opdiff_oracle::{Shape, Tensor};

use crate::check::{Result, ensure, floats};
use crate::kernel::{FloatKernel, Real};
use crate::products::SumOfProducts;
use crate::shape::{count, elements, limited, split};
use crate::window::{Placement, Slide, all_taps, per_axis, spatial};

const WEIGHT: usize = 1;
const BIAS: usize = 2;

/// A validated convolution.
pub struct Convolution {
    /// The shape of the result.
    pub shape: Shape,
    /// One for each spatial axis.
    pub slides: Vec<Slide>,
    /// Whether the result is the image.
    pub transposed: bool,
    /// The groups that the channels fall into.
    pub groups: usize,
    /// The channels on the side of the windows.
    pub filters: usize,
    /// The channels of the image in one group.
    pub depth: usize,
}

impl Convolution {
    /// Validates a `conv`.
    pub fn plain(attrs: &Conv, args: &[&Tensor]) -> Result<Self> {
        let Conv { strides, dilations, pads, auto_pad, .. } = attrs;
        let placement = Placement { strides, dilations, pads, auto_pad: *auto_pad };
        let slides = placement.fitted(spatial(args[0])?, spatial(args[WEIGHT])?, false)?;
        Self::new(args, slides, attrs.group, &attrs.kernel_shape, false)
    }

    /// Validates a `conv_transpose`.
    pub fn transposed(attrs: &ConvTranspose, args: &[&Tensor]) -> Result<Self> {
        let ConvTranspose { strides, dilations, pads, auto_pad, .. } = attrs;
        let placement = Placement { strides, dilations, pads, auto_pad: *auto_pad };
        let mut slides = placement.stated(spatial(args[0])?, spatial(args[WEIGHT])?)?;
        let extras = per_axis("output_padding", &attrs.output_padding, slides.len(), 0)?;
        let sizes = per_axis("output_shape", &attrs.output_shape, slides.len(), 1)?;
        for ((slide, extra), size) in slides.iter_mut().zip(extras).zip(sizes) {
            ensure!(
                extra < slide.stride || extra < slide.dilation,
                "output_padding of {extra} is below neither the stride nor the dilation"
            );
            let uncut = slide.covered() + extra;
            if attrs.output_shape.is_some() || placement.pads_itself() {
                let wanted = if attrs.output_shape.is_some() { size } else { slide.windows * slide.stride };
                ensure!(wanted <= uncut, "the windows give {uncut} outputs, not {wanted}");
                slide.share_padding(uncut - wanted, *auto_pad);
            }
            ensure!(slide.before + slide.after < uncut, "the pads cut the whole output");
            slide.len = uncut - slide.before - slide.after;
        }
        Self::new(args, slides, attrs.group, &attrs.kernel_shape, true)
    }

    fn new(
        args: &[&Tensor],
        slides: Vec<Slide>,
        group: i64,
        kernel_shape: &Option<Vec<i64>>,
        transposed: bool,
    ) -> Result<Self> {
        floats(args)?;
        let (x, weight, groups) = (args[0].shape(), args[WEIGHT].shape(), count("group", group, 1)?);
        let (filters, depth) = (weight[0], weight[1]);
        let (inputs, outputs) = if transposed { (filters, groups * depth) } else { (groups * depth, filters) };
        ensure!(
            inputs == x[1] && filters.is_multiple_of(groups),
            "{} channels in {groups} groups do not fit a weight of shape {weight:?}",
            x[1]
        );
        ensure!(
            kernel_shape.is_none() || per_axis("kernel_shape", kernel_shape, slides.len(), 1)?[..] == weight[2..],
            "kernel_shape does not match a weight of shape {weight:?}"
        );
        ensure!(args.get(BIAS).is_none_or(|bias| bias.shape() == [outputs]), "expected a bias of shape [{outputs}]");
        let lens = slides.iter().map(|slide| if transposed { slide.len } else { slide.windows });
        let shape = limited([x[0], outputs].into_iter().chain(lens).collect())?;
        Ok(Self { shape, slides, transposed, groups, filters, depth })
    }

    /// The channel of each element of the result.
    fn channels(&self) -> impl Iterator<Item = usize> {
        let (_, channels, inner) = split(&self.shape, 1);
        (0..elements(&self.shape)).map(move |at| at / inner % channels)
    }
}

impl SumOfProducts for Convolution {
    fn each_product(&self, mut visit: impl FnMut(usize, [usize; 2])) {
        let Self { groups, filters, depth, .. } = *self;
        let size = |along: fn(&Slide) -> usize| self.slides.iter().map(along).product::<usize>();
        let (windows, image, kernel) =
            (size(|slide| slide.windows), size(|slide| slide.len), size(|slide| slide.kernel));
        all_taps(&self.slides, |taps| {
            for batch in 0..self.shape[0] {
                for filter in 0..filters {
                    let group = filter / (filters / groups);
                    for channel in 0..depth {
                        for tap in taps {
                            let window = (batch * filters + filter) * windows + tap.window;
                            let pixel = ((batch * groups + group) * depth + channel) * image + tap.in_image;
                            let weight = (filter * depth + channel) * kernel + tap.in_kernel;
                            if self.transposed {
                                visit(pixel, [window, weight])
                            } else {
                                visit(window, [pixel, weight])
                            }
                        }
                    }
                }
            }
        });
    }
}

impl FloatKernel for Convolution {
    fn out_shape(&self) -> &[usize] {
        &self.shape
    }

    fn values<R: Real>(&self, args: &[&[R]]) -> Vec<R> {
        let mut sums = self.sums(args, &self.shape);
        if let Some(bias) = args.get(BIAS) {
            sums.iter_mut().zip(self.channels()).for_each(|(sum, channel)| *sum += bias[channel]);
        }
        sums
    }

    fn gradient<R: Real>(&self, args: &[&[R]], upstream: &[R], arg: usize) -> Vec<R> {
        if arg != BIAS {
            return self.factor_gradient(args, upstream, arg);
        }
        let mut grad = vec![R::ZERO; args[BIAS].len()];
        upstream.iter().zip(self.channels()).for_each(|(&arriving, channel)| grad[channel] += arriving);
        grad
    }
}
