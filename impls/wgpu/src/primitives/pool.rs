//! Pooling, one axis at a time.

use opdiff_oracle::ops::{AvgPool, MaxPool};
use opdiff_oracle::{Shape, Spec};

use super::lowered::Lowered;
use super::sparse::Matrix;
use super::window::{Placement, Windows};
use crate::batch::Batch;
use crate::shader::buffer::NONE;
use crate::shader::elementwise::operator;
use crate::shader::join;
use crate::view::{View, around};

/// The pixels of one window along one axis. There is at least one.
struct Run {
    first: usize,
    stride: usize,
    len: usize,
}

/// Those of a sliding window.
fn inside(windows: &Windows, window: usize) -> Run {
    let [skipped, end] = [0, windows.pixels].map(|pixel| windows.taps_before(window, windows.before + pixel));
    let first = window * windows.stride + skipped * windows.dilation - windows.before;
    Run { first, stride: windows.dilation, len: end - skipped }
}

/// The matrix of one axis. A short window is filled up with its last pixel if it `repeats`, and else with `NONE`.
fn matrix(batch: &mut Batch, x: &View, out: &Spec, axis: usize, repeats: bool, run: impl Fn(usize) -> Run) -> Matrix {
    let taps = (0..out.shape[axis]).map(|window| run(window).len).max().unwrap_or(1);
    let place = |at: usize| {
        let (run, tap) = (run(at / taps), at % taps);
        if repeats || tap < run.len { (run.first + tap.min(run.len - 1) * run.stride) as u32 } else { NONE }
    };
    Matrix { axis, len: x.shape[axis], places: batch.table(&[out.shape[axis], taps], place), weights: None }
}

fn sliding(
    placement: &Placement,
    kernel: &[i64],
    x: &View,
    out: &Spec,
) -> impl Iterator<Item = (usize, Windows)> + use<> {
    let taps: Shape = kernel.iter().map(|&taps| taps as usize).collect();
    (2..).zip(placement.windows(&x.shape[2..], &out.shape[2..], &taps))
}

pub(super) fn max(batch: &mut Batch, attrs: &MaxPool, x: &View, out: &Spec) -> Lowered {
    let MaxPool { strides, dilations, pads, auto_pad, kernel_shape, .. } = attrs;
    let placement = Placement { strides, dilations, pads, auto_pad: *auto_pad, is_fitted: false, extra: &None };
    let along = |(axis, windows)| matrix(batch, x, out, axis, true, |window| inside(&windows, window));
    let mut matrices: Vec<Matrix> = sliding(&placement, kernel_shape, x, out).map(along).collect();
    matrices.sort_by_key(Matrix::grows);
    let mut stages = vec![x.clone()];
    for (at, matrix) in matrices.iter().enumerate() {
        stages.push(matrix.join(batch, &stages[at], join::MAX));
    }
    Lowered::new(stages[matrices.len()].clone(), move |batch, upstream, _| {
        let back = |grad: View, (matrix, stages): (&Matrix, &[View])| {
            max_gradient(batch, matrix, &stages[0], &stages[1], &grad)
        };
        matrices.iter().zip(stages.windows(2)).rev().fold(upstream.clone(), back)
    })
}

/// Sends each window's gradient to the first of its taps that has its value.
fn max_gradient(batch: &mut Batch, matrix: &Matrix, x: &View, best: &View, upstream: &View) -> View {
    let (layout @ [outer, _, inner], windows) = (around(&x.shape, matrix.axis), matrix.places.shape[0]);
    let taps = batch.take(x, layout, &matrix.places).split(1, windows);
    let [best, upstream] = [best, upstream].map(|view| batch.dense(view, &[outer, windows, 1, inner]));
    let grads = batch.extreme_gradient(&taps, &best, &upstream).reshaped(&[outer, matrix.places.len(), inner]);
    let each_tap = Matrix { axis: 1, places: matrix.places.reshaped(&[matrix.places.len(), 1]), ..matrix.clone() };
    each_tap.transposed(batch, &grads).reshaped(&x.shape)
}

pub(super) fn average(batch: &mut Batch, attrs: &AvgPool, x: &View, out: &Spec) -> Lowered {
    let AvgPool { strides, dilations, pads, auto_pad, kernel_shape, .. } = attrs;
    let placement = Placement { strides, dilations, pads, auto_pad: *auto_pad, is_fitted: false, extra: &None };
    let along = |(axis, windows): (usize, Windows)| {
        let divisor = |window: usize| match attrs.count_include_pad {
            true => windows.taps_before(window, windows.before + windows.pixels + windows.after) as u32,
            false => inside(&windows, window).len as u32,
        };
        (matrix(batch, x, out, axis, false, |window| inside(&windows, window)), batch.table(&[windows.count], divisor))
    };
    let axes = sliding(&placement, kernel_shape, x, out).map(along).collect();
    averages(batch, x, out, axes)
}

pub(super) fn adaptive_average(batch: &mut Batch, x: &View, out: &Spec) -> Lowered {
    let along = |axis: usize| {
        let (pixels, count) = (x.shape[axis], out.shape[axis]);
        let run = |window: usize| {
            let first = window * pixels / count;
            Run { first, stride: 1, len: ((window + 1) * pixels).div_ceil(count) - first }
        };
        (matrix(batch, x, out, axis, false, run), batch.table(&[count], |window| run(window).len as u32))
    };
    let axes = (2..x.rank()).map(along).collect();
    averages(batch, x, out, axes)
}

/// `axes` has the matrix of each, and the divisor of each of its windows.
fn averages(batch: &mut Batch, x: &View, out: &Spec, axes: Vec<(Matrix, View)>) -> Lowered {
    let divisor = |(matrix, counts): &(Matrix, View)| batch.convert(counts, x.dtype).along(matrix.axis, &out.shape);
    let divisors: Vec<View> = axes.iter().map(divisor).collect();
    let divided = move |batch: &mut Batch, view: &View| {
        divisors.iter().fold(view.clone(), |view, divisor| batch.map(operator::DIV, &view, divisor))
    };
    let mut matrices: Vec<Matrix> = axes.into_iter().map(|(matrix, _)| matrix).collect();
    matrices.sort_by_key(Matrix::grows);
    let sums = matrices.iter().fold(x.clone(), |view, matrix| matrix.apply(batch, &view));
    Lowered::new(divided(batch, &sums), move |batch, upstream, _| {
        let shares = divided(batch, upstream);
        Matrix::all_transposed(batch, &matrices, &shares)
    })
}
