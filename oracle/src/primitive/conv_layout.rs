//! The products of a convolution, one by one or as matrices.
//!
//! They join an image with a weight and a tensor that has one value for each window and filter. The convolution
//! reads the image, and the transpose writes it.

use ndarray::{ArrayView2, ArrayViewMut2, s};

use super::window::{self, Windows};
use crate::bound::{Products, Side, multiply_into};

/// The most values in one matrix of patches.
const PATCH_VALUES: usize = 1 << 19;

pub(super) struct Layout {
    pub all: Vec<Windows>,
    pub is_transposed: bool,
    pub batch: usize,
    pub groups: usize,
    /// The filters and the image's channels, in one group.
    pub filters: usize,
    pub channels: usize,
    /// Over all spatial axes.
    pub windows: usize,
    pub image: usize,
    pub kernel: usize,
}

/// The tensor that is summed into, with the two others.
enum Target<'a> {
    Windows { image: &'a [f64], weight: &'a [f64] },
    Image { windows: &'a [f64], weight: &'a [f64] },
    Weight { windows: &'a [f64], image: &'a [f64] },
}

/// A run of windows, and where each of their taps lies: in the matrix of one channel's patches, and in its image.
struct Patches {
    first: usize,
    count: usize,
    taps: Vec<(u32, u32)>,
}

fn matrix(values: &[f64], number: usize, rows: usize, columns: usize) -> ArrayView2<'_, f64> {
    ArrayView2::from_shape((rows, columns), &values[number * rows * columns..]).expect("it holds the matrix")
}

fn matrix_mut(values: &mut [f64], number: usize, rows: usize, columns: usize) -> ArrayViewMut2<'_, f64> {
    ArrayViewMut2::from_shape((rows, columns), &mut values[number * rows * columns..]).expect("it holds the matrix")
}

impl Layout {
    /// The patches of one group of one image, with one row for each window.
    fn unfold(&self, patches: &Patches, image: &[f64], plane: usize, into: &mut [f64]) {
        into.fill(0.0);
        for channel in 0..self.channels {
            let (from, into) =
                (&image[(plane * self.channels + channel) * self.image..], &mut into[channel * self.kernel..]);
            patches.taps.iter().for_each(|&(cell, at)| into[cell as usize] = from[at as usize]);
        }
    }

    /// Adds each patch to the image.
    fn fold(&self, patches: &Patches, from: &[f64], plane: usize, image: &mut [f64]) {
        for channel in 0..self.channels {
            let (from, into) =
                (&from[channel * self.kernel..], &mut image[(plane * self.channels + channel) * self.image..]);
            patches.taps.iter().for_each(|&(cell, at)| into[at as usize] += from[cell as usize]);
        }
    }

    fn multiply(&self, patches: &Patches, target: &Target, sums: &mut [f64]) {
        let (depth, run) = (self.channels * self.kernel, s![.., patches.first..patches.first + patches.count]);
        let mut cells = vec![0.0; patches.count * depth];
        for plane in 0..self.batch * self.groups {
            let filters = |weight| matrix(weight, plane % self.groups, self.filters, depth);
            let responses = |windows| matrix(windows, plane, self.filters, self.windows).slice_move(run);
            match *target {
                Target::Windows { image, weight } => {
                    self.unfold(patches, image, plane, &mut cells);
                    let sums = matrix_mut(sums, plane, self.filters, self.windows).slice_move(run);
                    multiply_into(filters(weight), matrix(&cells, 0, patches.count, depth).reversed_axes(), sums);
                }
                Target::Image { windows, weight } => {
                    cells.fill(0.0);
                    let into = matrix_mut(&mut cells, 0, patches.count, depth);
                    multiply_into(responses(windows).reversed_axes(), filters(weight), into);
                    self.fold(patches, &cells, plane, sums);
                }
                Target::Weight { windows, image } => {
                    self.unfold(patches, image, plane, &mut cells);
                    let sums = matrix_mut(sums, plane % self.groups, self.filters, depth);
                    multiply_into(responses(windows), matrix(&cells, 0, patches.count, depth), sums);
                }
            }
        }
    }
}

impl Products for Layout {
    #[inline(always)]
    fn each(&self, mut visit: impl FnMut(usize, usize, usize)) {
        window::each_window(
            &self.all,
            #[inline(always)]
            |window, taps| {
                for plane in 0..self.batch * self.groups {
                    let first_filter = plane % self.groups * self.filters;
                    for filter in 0..self.filters {
                        let response = (plane * self.filters + filter) * self.windows + window;
                        for channel in 0..self.channels {
                            let image = (plane * self.channels + channel) * self.image;
                            let weight = ((first_filter + filter) * self.channels + channel) * self.kernel;
                            for &(tap, at) in taps {
                                let (result, left) =
                                    if self.is_transposed { (image + at, response) } else { (response, image + at) };
                                visit(result, left, weight + tap);
                            }
                        }
                    }
                }
            },
        );
    }

    fn suits_gemm(&self) -> bool {
        let depth = self.channels * self.kernel;
        self.filters.min(depth).min(self.windows) >= 4 && self.filters * depth * self.windows >= 2048
    }

    fn gemm(&self, side: Side, [first, second]: [&[f64]; 2], sums: &mut [f64]) {
        let target = match (side, self.is_transposed) {
            (Side::Result, false) | (Side::Left, true) => Target::Windows { image: first, weight: second },
            (Side::Result, true) | (Side::Left, false) => Target::Image { windows: first, weight: second },
            (Side::Right, false) => Target::Weight { windows: first, image: second },
            (Side::Right, true) => Target::Weight { windows: second, image: first },
        };
        let depth = self.channels * self.kernel;
        let mut patches = Patches { first: 0, count: 0, taps: Vec::new() };
        window::each_window(&self.all, |window, taps| {
            patches.taps.extend(taps.iter().map(|&(tap, at)| ((patches.count * depth + tap) as u32, at as u32)));
            patches.count += 1;
            if (patches.count + 1) * depth > PATCH_VALUES || window + 1 == self.windows {
                self.multiply(&patches, &target, sums);
                (patches.first, patches.count) = (window + 1, 0);
                patches.taps.clear();
            }
        });
    }
}
