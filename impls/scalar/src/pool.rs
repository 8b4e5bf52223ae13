//! Pooling.

use opdiff_oracle::ops::{AvgPool, MaxPool};
use opdiff_oracle::{Shape, Tensor};

use crate::check::{Result, ensure, floats};
use crate::fold::{self, Fold, Link};
use crate::kernel::Kernel;
use crate::moves::Source;
use crate::shape::{counts, elements, limited};
use crate::window::{Placement, Slide, spatial};

/// A window along one axis.
struct Window {
    reads: Vec<usize>,
    divisor: usize,
}

pub(crate) fn max(attrs: &MaxPool, x: &Tensor) -> Result<Box<dyn Kernel>> {
    let MaxPool { strides, dilations, pads, auto_pad, kernel_shape, ceil_mode, .. } = attrs;
    let placement = Placement { strides, dilations, pads, auto_pad: *auto_pad };
    let slides = placement.fitted(spatial(x)?, &counts("kernel_shape", kernel_shape, 1)?, *ceil_mode)?;
    pool(x, &sliding(x, &slides, false)?, |_| Fold::Max)
}

pub(crate) fn average(attrs: &AvgPool, x: &Tensor) -> Result<Box<dyn Kernel>> {
    let AvgPool { strides, dilations, pads, auto_pad, kernel_shape, ceil_mode, .. } = attrs;
    let placement = Placement { strides, dilations, pads, auto_pad: *auto_pad };
    let slides = placement.fitted(spatial(x)?, &counts("kernel_shape", kernel_shape, 1)?, *ceil_mode)?;
    pool(x, &sliding(x, &slides, attrs.count_include_pad)?, Fold::Mean)
}

pub(crate) fn adaptive_average(sizes: &[i64], x: &Tensor) -> Result<Box<dyn Kernel>> {
    let (lens, sizes) = (spatial(x)?, counts("output_size", sizes, 1)?);
    ensure!(sizes.len() == lens.len() && !lens.contains(&0), "output_size {sizes:?} does not fit {:?}", x.shape());
    pooled_shape(x, sizes.iter().copied())?;
    let window = |len: usize, size: usize, step: usize| {
        let reads = step * len / size..((step + 1) * len).div_ceil(size);
        Window { divisor: reads.len(), reads: reads.collect() }
    };
    let axes = lens.iter().zip(sizes).map(|(&len, size)| (0..size).map(|step| window(len, size, step)).collect());
    pool(x, &axes.collect::<Vec<_>>(), Fold::Mean)
}

fn pooled_shape(x: &Tensor, lens: impl Iterator<Item = usize>) -> Result<Shape> {
    limited(x.shape()[..2].iter().copied().chain(lens).collect())
}

fn sliding(x: &Tensor, slides: &[Slide], counts_padding: bool) -> Result<Vec<Vec<Window>>> {
    pooled_shape(x, slides.iter().map(|slide| slide.windows))?;
    let window = |slide: &Slide, step: usize| {
        let reads: Vec<usize> = slide.taps(step).map(|tap| tap.in_image).collect();
        ensure!(!reads.is_empty(), "a window lies wholly in the padding");
        let padded = slide.padded_taps(step).filter(|&at| at < slide.before + slide.len + slide.after).count();
        Ok(Window { divisor: if counts_padding { padded } else { reads.len() }, reads })
    };
    slides.iter().map(|slide| (0..slide.windows).map(|step| window(slide, step)).collect()).collect()
}

/// Joins the windows of each axis into boxes. `fold` is given the divisor of each.
fn pool(x: &Tensor, axes: &[Vec<Window>], fold: fn(Vec<usize>) -> Fold) -> Result<Box<dyn Kernel>> {
    floats(&[x])?;
    let images = elements(&x.shape()[..2]);
    let mut links: Vec<Link> = (0..images).map(|at| (at, Source { arg: 0, at })).collect();
    let mut divisors = vec![1; images];
    for (windows, len) in axes.iter().zip(&x.shape()[2..]) {
        divisors = divisors.iter().flat_map(|outer| windows.iter().map(move |inner| outer * inner.divisor)).collect();
        // A list that grew by doubling would be the largest thing in a long run.
        let room = links.len() * windows.iter().map(|window| window.reads.len()).sum::<usize>();
        for (out, source) in std::mem::replace(&mut links, Vec::with_capacity(room)) {
            for (step, window) in windows.iter().enumerate() {
                let link = |read| (out * windows.len() + step, Source { at: source.at * len + read, ..source });
                links.extend(window.reads.iter().map(link));
            }
        }
    }
    Ok(fold::kernel(fold(divisors), pooled_shape(x, axes.iter().map(Vec::len))?, links, &[x]))
}
