//! Convolution and its transpose, as products with a matrix that has one column for each window.
//!
//! Three tensors take part: the image, the weights, and one with a value for each filter and window. Every pass of
//! either op computes one of them from the other two. The matrix is built for a block of windows at a time.

use std::ops::Range;

use opdiff_oracle::Tensor;
use opdiff_scalar::shared::{Convolution, Slide, elements, split};
use pulp::{Arch, Simd};

use crate::call::{Call, Result};
use crate::fold::{Join, fold};
use crate::gemm::{Gemm, Matrix};
use crate::lane::Lane;
use crate::vector::vectorized;

const WEIGHT: usize = 1;
const BIAS: usize = 2;
/// The elements of the matrix that are built at a time, to stay in the second-level cache.
const BLOCK: usize = 1 << 17;

/// The tensor that a pass computes, with the two that it reads.
#[derive(Clone, Copy)]
enum Target<'a, R> {
    Windows { image: &'a [R], weights: &'a [R] },
    Image { windows: &'a [R], weights: &'a [R] },
    Weights { image: &'a [R], windows: &'a [R] },
}

pub(crate) fn run<R: Lane>(call: &Call<R>, conv: &Convolution, gemm: &mut Gemm<R>) -> Result<Tensor> {
    let (x, weights, upstream) = (&*call.values(0), &*call.values(WEIGHT), call.upstream(&conv.shape)?);
    let (batch, channels, inner) = split(&conv.shape, 1);
    let target = match (&upstream, conv.transposed) {
        (Some((upstream, BIAS)), _) => {
            let sums = fold(call.arch, Join::Sum, upstream, &[batch, channels, inner], &[channels, 1]);
            return Ok(call.finish(sums, &conv.shape));
        }
        (None, false) => Target::Windows { image: x, weights },
        (None, true) => Target::Image { windows: x, weights },
        (Some((upstream, WEIGHT)), false) => Target::Weights { image: x, windows: upstream },
        (Some((upstream, WEIGHT)), true) => Target::Weights { image: upstream, windows: x },
        (Some((upstream, _)), false) => Target::Image { windows: upstream, weights },
        (Some((upstream, _)), true) => Target::Windows { image: upstream, weights },
    };
    let len = upstream.as_ref().map_or(elements(&conv.shape), |&(_, arg)| call.args[arg].len());
    let mut sums = vec![R::default(); len];
    if upstream.is_none() && call.args.len() > BIAS {
        sums.chunks_exact_mut(inner).zip(call.values(BIAS).iter().cycle()).for_each(|(plane, &bias)| plane.fill(bias));
    }
    if !x.is_empty() && !weights.is_empty() {
        add_products(call.arch, conv, gemm, target, &mut sums);
    }
    Ok(call.finish(sums, &conv.shape))
}

fn add_products<R: Lane>(arch: Arch, conv: &Convolution, gemm: &mut Gemm<R>, target: Target<R>, sums: &mut [R]) {
    let size = |along: fn(&Slide) -> usize| conv.slides.iter().map(along).product::<usize>();
    let (all_windows, pixels, taps) =
        (size(|slide| slide.windows), size(|slide| slide.len), size(|slide| slide.kernel));
    let (filters, terms) = (conv.filters / conv.groups, conv.depth * taps);
    // A multiple of 16 fills the tiles of the product.
    let at_once = (BLOCK / terms).max(1);
    let at_once = if at_once > 16 { at_once.next_multiple_of(16) } else { at_once };
    let (mut matrix, mut block) = (Vec::new(), Block::new(&conv.slides, pixels, taps));
    for first in (0..all_windows).step_by(at_once) {
        let count = at_once.min(all_windows - first);
        block.set(first..first + count);
        // Padding lies at the same places for every image, so its zeros are written once.
        matrix.clear();
        matrix.resize(terms * count, R::default());
        for group in 0..conv.shape[0] * conv.groups {
            let in_image = group * conv.depth * pixels;
            let (in_windows, in_weights) =
                (group * filters * all_windows + first, group % conv.groups * filters * terms);
            match target {
                Target::Windows { image, weights } => {
                    block.unfold(&image[in_image..], &mut matrix);
                    let weights = Matrix::dense(&weights[in_weights..], filters, terms);
                    gemm.add_product(
                        arch,
                        weights,
                        Matrix::dense(&matrix, terms, count),
                        &mut sums[in_windows..],
                        all_windows,
                    );
                }
                Target::Weights { image, windows } => {
                    block.unfold(&image[in_image..], &mut matrix);
                    let windows = Matrix::strided(&windows[in_windows..], filters, count, all_windows);
                    gemm.add_product(
                        arch,
                        windows,
                        Matrix::dense(&matrix, terms, count).transposed(),
                        &mut sums[in_weights..],
                        terms,
                    );
                }
                Target::Image { windows, weights } => {
                    let weights = Matrix::dense(&weights[in_weights..], filters, terms).transposed();
                    let windows = Matrix::strided(&windows[in_windows..], filters, count, all_windows);
                    matrix.fill(R::default());
                    gemm.add_product(arch, weights, windows, &mut matrix, count);
                    vectorized!(arch, |simd| block.add_back(simd, &matrix, &mut sums[in_image..]));
                }
            }
        }
    }
}

/// One tap of windows that are neighbours along the last axis, where it is not in the padding.
struct Run {
    in_matrix: usize,
    in_image: usize,
    len: usize,
}

/// Where the matrix of some windows has the pixels of one channel. It has a row for each tap.
struct Block<'a> {
    outer: &'a [Slide],
    last: &'a Slide,
    pixels: usize,
    taps: usize,
    windows: Range<usize>,
    runs: Vec<Run>,
}

impl<'a> Block<'a> {
    fn new(slides: &'a [Slide], pixels: usize, taps: usize) -> Self {
        let (outer, last) = slides.split_at(slides.len() - 1);
        Self { outer, last: &last[0], pixels, taps, windows: 0..0, runs: Vec::new() }
    }

    fn set(&mut self, windows: Range<usize>) {
        let (last, Range { start, end }) = (self.last, windows);
        self.windows = start..end;
        self.runs.clear();
        for tap in 0..last.kernel {
            // The windows along the last axis in which this tap lies before a place in the padded image.
            let before =
                |place: usize| place.saturating_sub(tap * last.dilation).div_ceil(last.stride).min(last.windows);
            let inside = before(last.before)..before(last.before + last.len);
            for row in start / last.windows..end.div_ceil(last.windows) {
                let row_start = row * last.windows;
                let listed = (row_start + inside.start).max(start)..(row_start + inside.end).min(end);
                if listed.is_empty() {
                    continue;
                }
                let run = Run {
                    in_matrix: tap * (end - start) + listed.start - start,
                    in_image: (listed.start - row_start) * last.stride + tap * last.dilation - last.before,
                    len: listed.len(),
                };
                self.list(self.outer, row, run, [last.kernel * (end - start), last.len]);
            }
        }
    }

    /// Lists `run` for each tap on the `outer` axes. `strides` are those of the last of them in the matrix and the image.
    fn list(&mut self, outer: &[Slide], row: usize, run: Run, strides: [usize; 2]) {
        let Some((slide, outer)) = outer.split_last() else { return self.runs.push(run) };
        let (row, window) = (row / slide.windows, row % slide.windows);
        for tap in 0..slide.kernel {
            let place = (window * slide.stride + tap * slide.dilation).checked_sub(slide.before);
            let Some(place) = place.filter(|&place| place < slide.len) else { continue };
            let run =
                Run { in_matrix: run.in_matrix + tap * strides[0], in_image: run.in_image + place * strides[1], ..run };
            self.list(outer, row, run, [strides[0] * slide.kernel, strides[1] * slide.len]);
        }
    }

    /// Copies the pixels of each channel into the matrix.
    fn unfold<R: Lane>(&self, image: &[R], matrix: &mut [R]) {
        for (rows, channel) in matrix.chunks_exact_mut(self.taps * self.windows.len()).zip(image.chunks(self.pixels)) {
            for run in &self.runs {
                let (to, from) = (&mut rows[run.in_matrix..][..run.len], &channel[run.in_image..]);
                if self.last.stride == 1 {
                    to.copy_from_slice(&from[..run.len]);
                } else {
                    to.iter_mut().enumerate().for_each(|(at, to)| *to = from[at * self.last.stride]);
                }
            }
        }
    }

    /// Adds each element of the matrix to its pixel.
    #[inline(always)]
    fn add_back<R: Lane, S: Simd>(&self, simd: S, matrix: &[R], image: &mut [R]) {
        for (rows, channel) in matrix.chunks_exact(self.taps * self.windows.len()).zip(image.chunks_mut(self.pixels)) {
            for run in &self.runs {
                let (from, to) = (&rows[run.in_matrix..], &mut channel[run.in_image..]);
                if self.last.stride == 1 {
                    Join::Sum.into_each(simd, &mut to[..run.len], from);
                } else {
                    from[..run.len].iter().enumerate().for_each(|(at, &term)| to[at * self.last.stride] += term);
                }
            }
        }
    }
}
