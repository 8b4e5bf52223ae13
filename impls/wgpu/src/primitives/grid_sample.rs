//! `grid_sample`: the device turns the grid into a sparse matrix from the pixels of all images to all points.

use opdiff_oracle::ops::{GridSample, PaddingMode, SampleMode};
use opdiff_oracle::{DType, Failure, Shape, Spec};

use super::lowered::Lowered;
use super::sparse::Matrix;
use crate::batch::Batch;
use crate::shader::buffer::{NONE, kind};
use crate::shader::elementwise::operator;
use crate::shader::grid::{GridTaps, padding};
use crate::view::{self, View, elements};

struct Sampler {
    /// Dense, as `[images, points, axes]`.
    grid: View,
    /// The spatial lengths of an image.
    lens: Shape,
    /// The taps along one axis.
    width: usize,
    padding: u32,
    aligns: bool,
}

impl Sampler {
    /// The places and the weights of each point. With `derived`, those are slopes by the coordinate on that axis.
    fn taps(&self, batch: &mut Batch, derived: Option<usize>) -> (View, View) {
        let (images, points, taps) = (self.grid.shape[0], self.grid.shape[1], self.width.pow(self.lens.len() as u32));
        let [places, weights] = [DType::I32, DType::F32].map(|dtype| batch.zeros(dtype, &[images * points, taps]));
        let record = GridTaps {
            grid: self.grid.address,
            points: points as u32,
            axes: self.lens.len() as u32,
            lens: batch.table(&[self.lens.len()], |axis| self.lens[axis] as u32).address,
            width: self.width as u32,
            taps: taps as u32,
            padding: self.padding,
            aligns: self.aligns.into(),
            derived: derived.map_or(NONE, |axis| axis as u32),
            places: places.address,
            weights: weights.address,
        };
        let ready = batch.task(kind::GRID_TAPS, DType::F32, places.len(), &record.words(), &[&self.grid]);
        (View { ready, ..places }, View { ready, ..weights })
    }

    fn matrix(&self, batch: &mut Batch) -> Matrix {
        let ((places, weights), len) = (self.taps(batch, None), self.grid.shape[0] * elements(&self.lens));
        Matrix { axis: 0, len, places, weights: (self.width > 1).then_some(weights) }
    }

    /// `pixels` and `upstream` have a column for each channel. The result has one for each axis, the last one first.
    fn grid_gradient(&self, batch: &mut Batch, matrix: &Matrix, pixels: &View, upstream: &View) -> View {
        let (axes, points, channels) = (self.lens.len(), upstream.shape[0], upstream.shape[1]);
        let mut grad = batch.zeros(DType::F32, &[points, axes]);
        // The nearest pixel does not change with small changes of the grid.
        if self.width == 1 {
            return grad;
        }
        // The slopes come last, or a tiny pixel could underflow before it meets a large gradient.
        let taps = batch.take(pixels, [1, matrix.len, channels], &matrix.places).permuted(&[1, 2]).split(0, points);
        let products = batch.map(operator::MUL, &taps, &upstream.clone().repeated(1, 1));
        let by_weight = batch.sum(&products, |axis| axis == 2).reshaped(&matrix.places.shape);
        for axis in 0..axes {
            let (_, slopes) = self.taps(batch, Some(axis));
            let terms = batch.map(operator::MUL, &slopes, &by_weight);
            let by_coordinate = batch.sum(&terms, |other| other == 1);
            let stretch = (self.lens[axis] - usize::from(self.aligns)) as f64 / 2.0;
            let column = batch.map_with(operator::MUL, &by_coordinate, stretch);
            grad.ready = grad.ready.max(batch.copy_into(&column, &grad.clone().sliced(1, axes - 1 - axis, 1, 1)));
        }
        grad
    }
}

pub(super) fn grid_sample(
    batch: &mut Batch,
    attrs: &GridSample,
    args: &[View],
    out: &Spec,
) -> Result<Lowered, Failure> {
    let width = match attrs.mode {
        SampleMode::Nearest => 1,
        SampleMode::Linear => 2,
        SampleMode::Cubic => 4,
        other => return Err(Failure::unsupported(format!("mode {other}"))),
    };
    let padding = match attrs.padding_mode {
        PaddingMode::Zeros => padding::ZEROS,
        PaddingMode::Border => padding::BORDER,
        PaddingMode::Reflection => padding::REFLECTION,
        other => return Err(Failure::unsupported(format!("the padding mode {other}"))),
    };
    let (x, grid_shape) = (args[0].clone(), args[1].shape.clone());
    let grid = batch.dense(&args[1], &[x.shape[0], elements(&out.shape[2..]), x.rank() - 2]);
    let sampler = Sampler { grid, lens: x.shape[2..].into(), width, padding, aligns: attrs.align_corners };
    let (matrix, pixels) = (sampler.matrix(batch), as_rows(batch, &x));
    Ok(Lowered::new(from_rows(&matrix.apply(batch, &pixels), &out.shape), move |batch, upstream, arg| {
        let upstream = as_rows(batch, upstream);
        match arg {
            0 => from_rows(&matrix.transposed(batch, &upstream), &x.shape),
            _ => sampler.grid_gradient(batch, &matrix, &pixels, &upstream).reshaped(&grid_shape),
        }
    }))
}

fn channels_last(rank: usize) -> Shape {
    (0..rank).filter(|&axis| axis != 1).chain([1]).collect()
}

/// Images as a matrix with a column for each channel.
fn as_rows(batch: &mut Batch, images: &View) -> View {
    let channels = images.shape[1];
    batch.dense(&images.permuted(&channels_last(images.rank())), &[images.len() / channels, channels])
}

fn from_rows(rows: &View, shape: &[usize]) -> View {
    let order = channels_last(shape.len());
    rows.reshaped(&order.iter().map(|&axis| shape[axis]).collect::<Shape>()).permuted(&view::inverse(&order))
}
