//! Pooling.

use std::iter::StepBy;
use std::ops::Range;

use opdiff_oracle::ops::{AvgPool, MaxPool};
use opdiff_oracle::{Shape, Tensor};

use crate::check::{Result, ensure, floats};
use crate::fold::{self, Fold, Links};
use crate::kernel::Kernel;
use crate::moves::Source;
use crate::shape::{counts, elements, limited};
use crate::window::{Placement, Slide, spatial};

/// A window along one axis.
struct Window {
    reads: StepBy<Range<usize>>,
    divisor: usize,
}

pub(crate) fn max(attrs: &MaxPool, x: &Tensor) -> Result<Box<dyn Kernel>> {
    let MaxPool { strides, dilations, pads, auto_pad, kernel_shape, ceil_mode, .. } = attrs;
    let placement = Placement { strides, dilations, pads, auto_pad: *auto_pad };
    let slides = placement.fitted(spatial(x)?, &counts("kernel_shape", kernel_shape, 1)?, *ceil_mode)?;
    pool(x, sliding(x, &slides, false)?, |_| Fold::Max)
}

pub(crate) fn average(attrs: &AvgPool, x: &Tensor) -> Result<Box<dyn Kernel>> {
    let AvgPool { strides, dilations, pads, auto_pad, kernel_shape, ceil_mode, .. } = attrs;
    let placement = Placement { strides, dilations, pads, auto_pad: *auto_pad };
    let slides = placement.fitted(spatial(x)?, &counts("kernel_shape", kernel_shape, 1)?, *ceil_mode)?;
    pool(x, sliding(x, &slides, attrs.count_include_pad)?, Fold::Mean)
}

pub(crate) fn adaptive_average(sizes: &[i64], x: &Tensor) -> Result<Box<dyn Kernel>> {
    let (lens, sizes) = (spatial(x)?, counts("output_size", sizes, 1)?);
    ensure!(sizes.len() == lens.len() && !lens.contains(&0), "output_size {sizes:?} does not fit {:?}", x.shape());
    pooled_shape(x, sizes.iter().copied())?;
    let window = |len: usize, size: usize, step: usize| {
        let reads = step * len / size..((step + 1) * len).div_ceil(size);
        Window { divisor: reads.len(), reads: reads.step_by(1) }
    };
    let axes = lens.iter().zip(sizes).map(|(&len, size)| (0..size).map(|step| window(len, size, step)).collect());
    pool(x, axes.collect(), Fold::Mean)
}

fn pooled_shape(x: &Tensor, lens: impl Iterator<Item = usize>) -> Result<Shape> {
    limited(x.shape()[..2].iter().copied().chain(lens).collect())
}

fn sliding(x: &Tensor, slides: &[Slide], counts_padding: bool) -> Result<Vec<Vec<Window>>> {
    pooled_shape(x, slides.iter().map(|slide| slide.windows))?;
    let window = |slide: &Slide, step: usize| {
        let inside = slide.within(step, slide.before..slide.before + slide.len);
        ensure!(!inside.is_empty(), "a window lies wholly in the padding");
        let reads = (slide.place(step, inside.start)..slide.place(step, inside.end - 1) + 1).step_by(slide.dilation);
        let padded = slide.within(step, 0..slide.before + slide.len + slide.after).len();
        Ok(Window { divisor: if counts_padding { padded } else { reads.len() }, reads })
    };
    slides.iter().map(|slide| (0..slide.windows).map(|step| window(slide, step)).collect()).collect()
}

/// The windows of each axis, with its length, joined into boxes.
struct Boxes {
    images: usize,
    axes: Vec<(usize, Vec<Window>)>,
}

impl Boxes {
    /// Goes on from the positions that the axes before `axis` have given.
    fn descend(&self, axis: usize, out: usize, at: usize, visit: &mut impl FnMut(usize, Source)) {
        let (len, windows) = &self.axes[axis];
        for (step, window) in windows.iter().enumerate() {
            for at in window.reads.clone().map(|read| at * len + read) {
                let out = out * windows.len() + step;
                if axis + 1 == self.axes.len() {
                    visit(out, Source { arg: 0, at })
                } else {
                    self.descend(axis + 1, out, at, visit)
                }
            }
        }
    }
}

impl Links for Boxes {
    fn each(&self, mut visit: impl FnMut(usize, Source)) {
        (0..self.images).for_each(|image| self.descend(0, image, image, &mut visit));
    }
}

/// `fold` is given the divisor of each box.
fn pool(x: &Tensor, axes: Vec<Vec<Window>>, fold: fn(Vec<usize>) -> Fold) -> Result<Box<dyn Kernel>> {
    floats(&[x])?;
    let (images, shape) = (elements(&x.shape()[..2]), pooled_shape(x, axes.iter().map(Vec::len))?);
    let mut divisors = vec![1usize; images];
    for windows in &axes {
        divisors =
            divisors.iter().flat_map(|outer| windows.iter().map(|inner| outer.saturating_mul(inner.divisor))).collect();
    }
    let boxes = Boxes { images, axes: x.shape()[2..].iter().copied().zip(axes).collect() };
    Ok(fold::kernel(fold(divisors), shape, boxes, &[x]))
}
