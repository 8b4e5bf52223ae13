//! Convolution by Winograd's and Fourier's transforms, and pooling by running sums. All are forward only.

use std::f64::consts::TAU;

use opdiff_oracle::Op;

use super::numbers::Numbers;
use super::{Kernel, Trick, Windows};
use crate::tensors::{elements, unravel};

/// Values on a grid.
#[derive(Clone)]
struct Plane<T = f64> {
    shape: Vec<usize>,
    values: Vec<T>,
}

impl<T: Copy> Plane<T> {
    fn of(shape: Vec<usize>, value: impl Fn(&[usize]) -> T) -> Self {
        Self { values: (0..elements(&shape)).map(|at| value(&unravel(at, &shape))).collect(), shape }
    }

    fn at(&self, index: impl Iterator<Item = usize>) -> T {
        self.values[index.zip(&self.shape).fold(0, |at, (step, len)| at * len + step)]
    }

    /// Applies `transform` to each line along each axis in turn. It is told the axis.
    fn transformed(mut self, transform: impl Fn(usize, Vec<T>) -> Vec<T>) -> Self {
        for axis in 0..self.shape.len() {
            let (len, inner) = (self.shape[axis], elements(&self.shape[axis + 1..]));
            let line = |number: usize| {
                (0..len).map(|step| self.values[(number / inner * len + step) * inner + number % inner]).collect()
            };
            let lines: Vec<Vec<T>> = (0..self.values.len() / len).map(|number| transform(axis, line(number))).collect();
            let len = lines[0].len();
            self.shape[axis] = len;
            self.values = (0..lines.len() * len)
                .map(|at| lines[at / (len * inner) * inner + at % inner][at / inner % len])
                .collect();
        }
        self
    }
}

/// The transforms of the data, the filter and the result of F(2, 3) and F(4, 3), as in Lavin and Gray's paper.
fn matrices(tile: usize) -> [&'static [&'static [f64]]; 3] {
    const SIXTH: f64 = 1.0 / 6.0;
    match tile {
        2 => [
            &[&[1., 0., -1., 0.], &[0., 1., 1., 0.], &[0., -1., 1., 0.], &[0., 1., 0., -1.]],
            &[&[1., 0., 0.], &[0.5, 0.5, 0.5], &[0.5, -0.5, 0.5], &[0., 0., 1.]],
            &[&[1., 1., 1., 0.], &[0., 1., -1., -1.]],
        ],
        _ => [
            &[
                &[4., 0., -5., 0., 1., 0.],
                &[0., -4., -4., 1., 1., 0.],
                &[0., 4., -4., -1., 1., 0.],
                &[0., -2., -1., 2., 1., 0.],
                &[0., 2., -1., -2., 1., 0.],
                &[0., 4., 0., -5., 0., 1.],
            ],
            &[
                &[0.25, 0., 0.],
                &[-SIXTH, -SIXTH, -SIXTH],
                &[-SIXTH, SIXTH, -SIXTH],
                &[SIXTH / 4., SIXTH / 2., SIXTH],
                &[SIXTH / 4., -SIXTH / 2., SIXTH],
                &[0., 0., 1.],
            ],
            &[
                &[1., 1., 1., 1., 1., 0.],
                &[0., 1., -1., 2., -2., 0.],
                &[0., 1., 1., 4., 4., 0.],
                &[0., 1., -1., 8., -8., 1.],
            ],
        ],
    }
}

type Complex = [f64; 2];

fn times(numbers: Numbers, [a, b]: Complex, [c, d]: Complex) -> Complex {
    [numbers.dot(&[(a, c), (-b, d)]), numbers.dot(&[(a, d), (b, c)])]
}

/// Cooley and Tukey's transform of a line whose length is a power of two.
fn fft(numbers: Numbers, line: Vec<Complex>, sign: f64) -> Vec<Complex> {
    let len = line.len();
    if len == 1 {
        return line;
    }
    let [even, odd] = [0, 1].map(|first| fft(numbers, line[first..].iter().copied().step_by(2).collect(), sign));
    let butterfly = |at: usize| {
        let (angle, side) = (sign * TAU * (at % (len / 2)) as f64 / len as f64, if at < len / 2 { 1.0 } else { -1.0 });
        let turned = times(numbers, odd[at % (len / 2)], [angle.cos(), angle.sin()].map(|part| numbers.round(part)));
        [0, 1].map(|part| numbers.add(even[at % (len / 2)][part], side * turned[part]))
    };
    (0..len).map(butterfly).collect()
}

impl Kernel<'_> {
    /// The result by the style's transform, where that applies.
    pub(super) fn transformed(&self) -> Option<Vec<f64>> {
        let call = self.call;
        (call.wanted.is_none() && !call.output.is_empty() && !call.args.first()?.is_empty()).then_some(())?;
        let axes = |kernel: &[usize]| self.placed(&call.shape(0)[2..], &call.output.shape()[2..], kernel);
        match (&call.op, self.style.trick) {
            (Op::Conv(_), Trick::Winograd(tile)) => {
                let axes = axes(&call.shape(1)[2..]);
                let suits = |axis: &Windows| axis.stride == 1 && axis.dilation == 1 && matches!(axis.kernel, 1 | 3);
                axes.iter().all(suits).then(|| self.by_planes(|pairs| self.winograd(&axes, tile, pairs)))
            }
            (Op::Conv(_), Trick::Fft) => {
                let axes = axes(&call.shape(1)[2..]);
                Some(self.by_planes(|pairs| self.fourier(&axes, pairs)))
            }
            (Op::AvgPool(attrs), Trick::RunningSums) => {
                let axes = axes(&attrs.kernel_shape.iter().map(|&len| len as usize).collect::<Vec<_>>());
                axes.iter().all(|axis| axis.dilation == 1).then(|| self.running_sums(&axes, attrs.count_include_pad))
            }
            _ => None,
        }
    }

    fn planes(&self, arg: usize) -> Vec<Plane> {
        let shape = &self.call.shape(arg)[2..];
        let plane = |values: &[f64]| Plane { shape: shape.to_vec(), values: values.to_vec() };
        self.call.args[arg].to_vec::<f64>().chunks(elements(shape)).map(plane).collect()
    }

    /// A convolution, of which `plane` makes each channel of each image from the pairs of images and kernels behind it.
    fn by_planes(&self, plane: impl Fn(&[(&Plane, &Plane)]) -> Vec<f64>) -> Vec<f64> {
        let (call, images, kernels) = (self.call, self.planes(0), self.planes(1));
        let (filters, depth, in_group) =
            (call.shape(1)[0], call.shape(1)[1], call.shape(1)[0] / call.int("group") as usize);
        let one = |number: usize| {
            let (first, filter) =
                (number / filters * call.shape(0)[1] + number % filters / in_group * depth, number % filters);
            let pairs: Vec<_> = (0..depth).map(|at| (&images[first + at], &kernels[filter * depth + at])).collect();
            let bias = call.args.get(2).map_or(0.0, |bias| bias.get(filter));
            plane(&pairs).into_iter().map(move |value| self.numbers.add(value, bias))
        };
        (0..call.shape(0)[0] * filters).flat_map(one).collect()
    }

    fn winograd(&self, axes: &[Windows], tile: usize, pairs: &[(&Plane, &Plane)]) -> Vec<f64> {
        let (numbers, [of_data, of_filter, of_result]) = (self.numbers, matrices(tile));
        let apply = |matrix: &'static [&[f64]]| {
            move |axis: usize, line: Vec<f64>| {
                let terms = |row: &[f64]| {
                    row.iter()
                        .zip(&line)
                        .filter(|term| *term.0 != 0.0)
                        .map(|(&a, &b)| (numbers.round(a), b))
                        .collect::<Vec<_>>()
                };
                if axes[axis].kernel == 1 { line } else { matrix.iter().map(|row| numbers.dot(&terms(row))).collect() }
            }
        };
        let sides: Vec<usize> = axes.iter().map(|axis| if axis.kernel == 1 { 1 } else { tile }).collect();
        let filters: Vec<Plane> = pairs.iter().map(|pair| pair.1.clone().transformed(apply(of_filter))).collect();
        let counts: Vec<usize> = axes.iter().zip(&sides).map(|(axis, &side)| axis.count.div_ceil(side)).collect();
        let one_tile = |number: usize| {
            let corner: Vec<usize> =
                unravel(number, &counts).iter().zip(&sides).map(|(step, side)| step * side).collect();
            let mut total = Plane::of(filters[0].shape.clone(), |_| 0.0);
            for ((image, _), filter) in pairs.iter().zip(&filters) {
                let data = Plane::of(filter.shape.clone(), |index| {
                    padded(image, axes, index.iter().zip(&corner).map(|(a, b)| a + b))
                });
                let products = data.transformed(apply(of_data)).values.into_iter().zip(&filter.values);
                total
                    .values
                    .iter_mut()
                    .zip(products)
                    .for_each(|(sum, (a, &b))| *sum = numbers.add(*sum, numbers.mul(a, b)));
            }
            total.transformed(apply(of_result))
        };
        let tiles: Vec<Plane> = (0..elements(&counts)).map(one_tile).collect();
        let value = |index: &[usize]| {
            let number =
                index.iter().zip(&sides).zip(&counts).fold(0, |at, ((step, side), count)| at * count + step / side);
            tiles[number].at(index.iter().zip(&sides).map(|(step, side)| step % side))
        };
        Plane::of(axes.iter().map(|axis| axis.count).collect(), value).values
    }

    fn fourier(&self, axes: &[Windows], pairs: &[(&Plane, &Plane)]) -> Vec<f64> {
        let numbers = self.numbers;
        let shape: Vec<usize> =
            axes.iter().map(|axis| (axis.before + axis.len + axis.after).next_power_of_two()).collect();
        let mut total = Plane::of(shape.clone(), |_| [0.0; 2]);
        for (image, kernel) in pairs {
            let tap = |index: &[usize]| {
                let steps = || index.iter().zip(axes);
                let is_tap =
                    steps().all(|(step, axis)| step % axis.dilation == 0 && step / axis.dilation < axis.kernel);
                [if is_tap { kernel.at(steps().map(|(step, axis)| step / axis.dilation)) } else { 0.0 }, 0.0]
            };
            let data = Plane::of(shape.clone(), |index| [padded(image, axes, index.iter().copied()), 0.0]);
            // A correlation takes the kernel's spectrum the other way round.
            let data = data.transformed(|_, line| fft(numbers, line, -1.0));
            let taps = Plane::of(shape.clone(), tap).transformed(|_, line| fft(numbers, line, 1.0));
            for (sum, (&a, &b)) in total.values.iter_mut().zip(data.values.iter().zip(&taps.values)) {
                *sum = [0, 1].map(|part| numbers.add(sum[part], times(numbers, a, b)[part]));
            }
        }
        let whole = total.transformed(|_, line| fft(numbers, line, 1.0));
        let value = |index: &[usize]| {
            numbers.div(
                whole.at(index.iter().zip(axes).map(|(step, axis)| step * axis.stride))[0],
                whole.values.len() as f64,
            )
        };
        Plane::of(axes.iter().map(|axis| axis.count).collect(), value).values
    }

    fn running_sums(&self, axes: &[Windows], counts_padding: bool) -> Vec<f64> {
        let numbers = self.numbers;
        let means = |axis: usize, mut line: Vec<f64>| {
            let along = axes[axis];
            line.insert(0, 0.0);
            numbers.scan(&mut line, Numbers::add);
            let mean = |window: usize| {
                let (start, end) = (
                    window * along.stride,
                    (window * along.stride + along.kernel).min(along.before + along.len + along.after),
                );
                let [low, high] = [start, end].map(|place| place.saturating_sub(along.before).min(along.len));
                numbers.div(
                    numbers.add(line[high], -line[low]),
                    if counts_padding { end - start } else { high - low } as f64,
                )
            };
            (0..along.count).map(mean).collect()
        };
        self.planes(0).into_iter().flat_map(|plane| plane.transformed(means).values).collect()
    }
}

/// The value at an index into the image with its padding, and zero beyond that too.
fn padded(image: &Plane, axes: &[Windows], index: impl Iterator<Item = usize> + Clone) -> f64 {
    let inside = index.zip(axes).map(|(step, axis)| (step.wrapping_sub(axis.before), axis.len));
    if inside.clone().all(|(step, len)| step < len) { image.at(inside.map(|(step, _)| step)) } else { 0.0 }
}
