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
pub struct Window {
    /// Its elements, of which there is at least one.
    pub reads: StepBy<Range<usize>>,
    /// What their sum is divided by in a mean.
    pub divisor: usize,
}

/// A validated pooling.
pub struct Pooling {
    /// The shape of the result.
    pub shape: Shape,
    /// The windows along each spatial axis.
    pub axes: Vec<Vec<Window>>,
}

impl Pooling {
    /// Validates a `max_pool`.
    pub fn max(attrs: &MaxPool, x: &Tensor) -> Result<Self> {
        let MaxPool { strides, dilations, pads, auto_pad, kernel_shape, ceil_mode, .. } = attrs;
        let placement = Placement { strides, dilations, pads, auto_pad: *auto_pad };
        let slides = placement.fitted(spatial(x)?, &counts("kernel_shape", kernel_shape, 1)?, *ceil_mode)?;
        Self::new(x, sliding(x, &slides, false)?)
    }

    /// Validates an `avg_pool`.
    pub fn average(attrs: &AvgPool, x: &Tensor) -> Result<Self> {
        let AvgPool { strides, dilations, pads, auto_pad, kernel_shape, ceil_mode, .. } = attrs;
        let placement = Placement { strides, dilations, pads, auto_pad: *auto_pad };
        let slides = placement.fitted(spatial(x)?, &counts("kernel_shape", kernel_shape, 1)?, *ceil_mode)?;
        Self::new(x, sliding(x, &slides, attrs.count_include_pad)?)
    }

    /// Validates an `adaptive_avg_pool`.
    pub fn adaptive(sizes: &[i64], x: &Tensor) -> Result<Self> {
        let (lens, sizes) = (spatial(x)?, counts("output_size", sizes, 1)?);
        ensure!(sizes.len() == lens.len() && !lens.contains(&0), "output_size {sizes:?} does not fit {:?}", x.shape());
        pooled_shape(x, sizes.iter().copied())?;
        let window = |len: usize, size: usize, step: usize| {
            let reads = step * len / size..((step + 1) * len).div_ceil(size);
            Window { divisor: reads.len(), reads: reads.step_by(1) }
        };
        let axes = lens.iter().zip(sizes).map(|(&len, size)| (0..size).map(|step| window(len, size, step)).collect());
        Self::new(x, axes.collect())
    }

    fn new(x: &Tensor, axes: Vec<Vec<Window>>) -> Result<Self> {
        floats(&[x])?;
        Ok(Self { shape: pooled_shape(x, axes.iter().map(Vec::len))?, axes })
    }

    pub(crate) fn greatest(self, x: &Tensor) -> Box<dyn Kernel> {
        self.kernel(Fold::Max, x)
    }

    pub(crate) fn means(self, x: &Tensor) -> Box<dyn Kernel> {
        let mut divisors = vec![1usize];
        for windows in &self.axes {
            divisors = divisors
                .iter()
                .flat_map(|outer| windows.iter().map(|inner| outer.saturating_mul(inner.divisor)))
                .collect();
        }
        self.kernel(Fold::Mean(divisors), x)
    }

    fn kernel(self, fold: Fold, x: &Tensor) -> Box<dyn Kernel> {
        let boxes =
            Boxes { images: elements(&x.shape()[..2]), axes: x.shape()[2..].iter().copied().zip(self.axes).collect() };
        fold::kernel(fold, self.shape, boxes, &[x])
    }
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
