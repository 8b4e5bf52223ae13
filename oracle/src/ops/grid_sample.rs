//! `grid_sample`.

use smallvec::SmallVec;

use super::attrs::attrs;
use super::interpolation::Kernel;
use super::{Definition, shapes, window};
use crate::case::require;
use crate::facts::Site;
use crate::names::keywords;
use crate::reference::{Ball, Balls, Context, Extra, Rounding, Step, Sum, Sums, Tie, Wide};
use crate::tensor::elements;
use crate::{DType, Facts, Feature, Invalid, Spec};

keywords! {
    /// How `grid_sample` reads between elements.
    pub enum SampleMode {
        /// The triangle kernel.
        Linear = "linear",
        /// The nearest element; a half rounds to the even one.
        Nearest = "nearest",
        /// Keys' cubic with a coefficient of −0.75.
        Cubic = "cubic",
    }
}

keywords! {
    /// What a tap of `grid_sample` reads outside the tensor.
    pub enum PaddingMode {
        /// Zero.
        Zeros = "zeros",
        /// The edge.
        Border = "border",
        /// The mirror image about −1 and 1 of the grid.
        Reflection = "reflection",
    }
}

attrs! {
    /// The attributes of `grid_sample`. `x` is `[batch, channels, spatial…]`, and the grid is
    /// `[batch, output…, axes]` with the last axis' coordinate first.
    pub struct GridSample {
        /// How it reads between elements.
        mode: SampleMode = SampleMode::Linear,
        /// What it reads outside.
        padding_mode: PaddingMode = PaddingMode::Zeros,
        /// Whether −1 and 1 are the centres of the corner elements, and not their outer edges.
        align_corners: bool = false,
    }
}

pub(crate) struct Sampling<'a>(pub &'a GridSample);

const A: f64 = -0.75;

/// Positions, each with its weight.
type Taps = SmallVec<[(usize, Ball); 8]>;

/// The position on one axis at which a grid point reads.
#[derive(Clone, Copy)]
struct Coordinate {
    at: Ball,
    len: usize,
    /// The derivative of the position by the grid's value.
    stretch: f64,
    /// Whether the grid's value is known exactly.
    given: bool,
}

/// The grid is data, so code that computes in a 16-bit dtype may turn it into coordinates in that dtype too.
/// That loses about as much as the grid's own rounding near ±1 has.
fn rounding_of(cx: &Context, dtype: DType) -> Rounding {
    let mut rounding = cx.rounding(dtype);
    if matches!(dtype, DType::F16 | DType::BF16) && rounding.working == rounding.stored {
        rounding.coordinate = rounding.stored;
    }
    rounding
}

impl Sampling<'_> {
    /// The coordinates of a grid point, first axis first, or `None` if they are not known to half an element.
    fn coordinates(&self, rounding: &Rounding, args: &[&Balls], point: usize) -> Option<Vec<Coordinate>> {
        let lens = &args[0].shape()[2..];
        let coordinate = |(axis, &len): (usize, &usize)| {
            let value = args[1].get((point + 1) * lens.len() - 1 - axis);
            let stretch = (len - usize::from(self.0.align_corners)) as f64 / 2.0;
            let at = value * Ball::exact(stretch) + Ball::exact((len - 1) as f64 / 2.0);
            // Four roundings to leave the unit range, and as many again to reflect.
            let steps = if self.0.padding_mode == PaddingMode::Reflection { 8.0 } else { 4.0 };
            let at = at.widened(steps * rounding.coordinate * (at.reach() + 1.0));
            (at.is_tame() && at.rad < 0.5).then_some(Coordinate { at, len, stretch, given: value.rad == 0.0 })
        };
        lens.iter().enumerate().map(coordinate).collect()
    }

    /// The element that a whole position reads.
    fn padded(&self, at: i64, len: usize) -> Option<usize> {
        let last = len as i64 - 1;
        match self.0.padding_mode {
            PaddingMode::Zeros => (0..=last).contains(&at).then_some(at as usize),
            PaddingMode::Border => Some(at.clamp(0, last) as usize),
            PaddingMode::Reflection => {
                let turn = 2 * last + i64::from(!self.0.align_corners);
                let at = at.rem_euclid((turn + i64::from(!self.0.align_corners)).max(1));
                Some(at.min(turn - at) as usize)
            }
        }
    }

    fn nearest(&self, cx: &mut Context, slot: usize, Coordinate { at, len, given, .. }: Coordinate) -> Taps {
        let below = at.mid.floor();
        let past_half = (at.mid - below - 0.5.into()).hi;
        let [low, high] = [0, 1].map(|step| self.padded(below.hi as i64 + step, len));
        // A half goes to the even element, which in a mirror is judged after reflecting.
        let even_is_low = if self.0.padding_mode == PaddingMode::Reflection {
            low.is_some_and(|index| index % 2 == 0)
        } else {
            below.hi % 2.0 == 0.0
        };
        let sides = if past_half < 0.0 || (past_half == 0.0 && even_is_low) { [low, high] } else { [high, low] };
        let tie = given.then_some(if past_half == 0.0 { Tie::Rule } else { Tie::Nearest });
        let side = if past_half.abs() <= at.rad && low != high { cx.decide(slot, 2, tie) } else { Some(0) };
        match side {
            Some(side) => sides[side].map(|index| (index, Ball::ONE)).into_iter().collect(),
            None => sides.into_iter().flatten().map(|index| (index, Ball::ONE.hull(Ball::ZERO))).collect(),
        }
    }

    /// The taps around a coordinate, each weighed by `weight(offset, error of the kernel's evaluation)`.
    fn around(
        &self,
        rounding: &Rounding,
        Coordinate { at, len, .. }: Coordinate,
        weight: impl Fn(Wide, f64) -> Ball,
    ) -> Taps {
        let kernel = self.kernel();
        let reach = kernel.radius() + at.rad;
        let mut taps = Taps::new();
        for tap in (at.mid.hi - reach).ceil() as i64..=(at.mid.hi + reach).floor() as i64 {
            let offset = at.mid - (tap as f64).into();
            let error = kernel.evaluation_error(offset.hi.abs(), rounding) * rounding.coordinate
                + kernel.blending_error() * rounding.working;
            taps.extend(self.padded(tap, len).map(|index| (index, weight(offset, error))));
        }
        // Clamping the coordinate first reads the edge's neighbour, with no weight.
        if kernel == Kernel::Triangle
            && self.0.padding_mode != PaddingMode::Zeros
            && len > 1
            && taps.iter().all(|tap| tap.0 == taps[0].0)
        {
            taps.push((if taps[0].0 == 0 { 1 } else { len - 2 }, Ball::ZERO.widened(3.0 * rounding.working)));
        }
        taps
    }

    fn kernel(&self) -> Kernel {
        if self.0.mode == SampleMode::Cubic { Kernel::Cubic(A) } else { Kernel::Triangle }
    }

    fn weights(&self, cx: &mut Context, rounding: &Rounding, slot: usize, coordinate: Coordinate) -> Taps {
        if self.0.mode == SampleMode::Nearest {
            return self.nearest(cx, slot, coordinate);
        }
        let kernel = self.kernel();
        self.around(rounding, coordinate, |offset, error| {
            Ball::around(kernel.at(offset), kernel.slope() * coordinate.at.rad + error)
        })
    }

    /// The derivatives of the weights by the coordinate: at a kink, once for each side.
    fn slopes(&self, rounding: &Rounding, coordinate: Coordinate) -> Vec<Taps> {
        let at = coordinate.at;
        if self.0.mode == SampleMode::Cubic {
            // The second derivative is at most 4.5, and the first has coefficients up to thrice the kernel's.
            return vec![self.around(rounding, coordinate, |offset, error| {
                Ball::around(cubic_slope(offset), 4.5 * at.rad + 3.0 * error)
            })];
        }
        let mut cells = [-at.rad, at.rad].map(|shift| (at.mid + shift.into()).floor()).to_vec();
        cells.dedup();
        let in_cell = |cell: Wide| {
            self.around(rounding, coordinate, |offset, error| {
                let tap = (at.mid - offset - cell).hi.round();
                Ball::around(if tap == 0.0 { -Wide::ONE } else { f64::from(tap == 1.0).into() }, error)
            })
        };
        cells.into_iter().map(in_cell).collect()
    }

    /// The taps of each axis at a grid point. `pass` keeps the decisions of the two passes apart.
    fn all_weights(
        &self,
        cx: &mut Context,
        rounding: &Rounding,
        coordinates: &[Coordinate],
        point: usize,
        pass: usize,
    ) -> Vec<Taps> {
        coordinates
            .iter()
            .enumerate()
            .map(|(axis, &coordinate)| self.weights(cx, rounding, (point * 3 + axis) * 2 + pass, coordinate))
            .collect()
    }

    fn extra(&self, axes: usize) -> Extra {
        if self.0.mode == SampleMode::Nearest { Extra::NONE } else { Extra::inexact(2.0 * axes as f64, 1) }
    }

    fn grid_gradient(&self, cx: &mut Context, rounding: &Rounding, step: &Step, point: usize) -> Vec<Ball> {
        let (x, axes) = (step.args[0], step.args[0].spec.rank() - 2);
        let layout = Layout::of(step.args);
        let tame =
            layout.channels(point).all(|(_, out)| step.upstream.get(out).is_tame() && step.output.get(out).is_tame());
        let Some(coordinates) = self.coordinates(rounding, step.args, point).filter(|_| tame) else {
            return vec![Ball::ZERO.unknown(); axes];
        };
        if self.0.mode == SampleMode::Nearest {
            return vec![Ball::ZERO; axes];
        }
        let weights = self.all_weights(cx, rounding, &coordinates, point, 1);
        let by_axis = |axis: usize| {
            let by_side = |slopes: Taps| {
                let mut factors = weights.clone();
                factors[axis] = slopes;
                let (taps, mut sum) = (joined(&factors, &x.shape()[2..]), Sum::default());
                // The factors may be taken in any order, so a small one need not prevent an overflow.
                let (stretch, mut unscaled) = (coordinates[axis].stretch, 0.0);
                for (image, out) in layout.channels(point) {
                    for &(at, weight) in &taps {
                        sum.add_product(weight * step.upstream.get(out), x.get(image + at));
                        let gain = weight.reach().max(1.0) * step.upstream.get(out).reach().max(1.0);
                        unscaled += gain * x.get(image + at).reach();
                    }
                }
                let total = sum.finish(rounding, Extra::inexact(2.0 * axes as f64 + 2.0, 1));
                let gradient = rounding.round(total * Ball::exact(stretch), 2.0, 1);
                rounding.within_range(gradient, unscaled * stretch.max(1.0))
            };
            self.slopes(rounding, coordinates[axis]).into_iter().map(by_side).reduce(Ball::hull).unwrap_or_default()
        };
        (0..axes).rev().map(by_axis).collect()
    }
}

fn cubic_slope(offset: Wide) -> Wide {
    let (t, of) = (offset.abs(), Wide::from);
    let slope = match t.hi {
        ..=1.0 => t * (of(3.0 * (A + 2.0)) * t - of(2.0 * (A + 3.0))),
        ..2.0 => of(A) * (t - of(2.0)) * (of(3.0) * t - of(4.0)),
        _ => Wide::ZERO,
    };
    if offset.hi < 0.0 { -slope } else { slope }
}

/// The taps within one image, from those of each axis.
fn joined(axes: &[Taps], lens: &[usize]) -> Vec<(usize, Ball)> {
    axes.iter().zip(lens).fold(vec![(0, Ball::ONE)], |outer, (taps, len)| {
        outer
            .iter()
            .flat_map(|&(row, first)| taps.iter().map(move |&(at, weight)| (row * len + at, first * weight)))
            .collect()
    })
}

#[derive(Clone, Copy)]
struct Layout {
    channels: usize,
    image: usize,
    per_batch: usize,
    points: usize,
}

impl Layout {
    fn of(args: &[&Balls]) -> Self {
        let (x, grid) = (args[0].shape(), args[1].shape());
        let per_batch = elements(&grid[1..grid.len() - 1]);
        Self { channels: x[1], image: elements(&x[2..]), per_batch, points: x[0] * per_batch }
    }

    /// For each channel at a grid point: where its image starts, and the position in the result.
    fn channels(self, point: usize) -> impl Iterator<Item = (usize, usize)> {
        let first = point / self.per_batch * self.channels;
        (first..first + self.channels)
            .map(move |image| (image * self.image, image * self.per_batch + point % self.per_batch))
    }
}

impl Definition for Sampling<'_> {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        shapes::same_float(args)?;
        let (x, grid, lens) = (&args[0].shape, &args[1].shape, window::spatial(args[0])?);
        require!(!lens.contains(&0), "it cannot sample an empty axis");
        require!(
            grid.len() == x.len() && grid[0] == x[0] && grid[grid.len() - 1] == lens.len(),
            "a grid of shape {grid:?} does not fit shape {x:?}"
        );
        Ok(Spec::new(args[0].dtype, &[&x[..2], &grid[1..grid.len() - 1]].concat()))
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        window::image_facts(site, facts);
        facts.mode(self.0.mode.name());
        facts.set(Feature::Padding, self.0.padding_mode as usize);
        facts.flag(Feature::AlignCorners, self.0.align_corners);
    }

    fn forward(&self, cx: &mut Context, args: &[&Balls], out: Spec) -> Result<Balls, Invalid> {
        let (x, rounding, layout) = (args[0], rounding_of(cx, out.dtype), Layout::of(args));
        let mut sums = Sums::new(&out);
        for point in 0..layout.points {
            let Some(coordinates) = self.coordinates(&rounding, args, point) else {
                layout.channels(point).for_each(|(_, out)| sums.at(out).add(Ball::ZERO.unknown()));
                continue;
            };
            let taps = joined(&self.all_weights(cx, &rounding, &coordinates, point, 0), &x.shape()[2..]);
            for (image, out) in layout.channels(point) {
                taps.iter().for_each(|&(at, weight)| sums.at(out).add_product(weight, x.get(image + at)));
            }
        }
        // Differences of neighbours, as in a lerp, can overflow where the result does not.
        let peak = 4.0 * x.iter().map(Ball::reach).fold(0.0, f64::max) * f64::from(self.0.mode != SampleMode::Nearest);
        Ok(sums.finish(&rounding, self.extra(out.rank() - 2)).map(|ball| rounding.within_range(ball, peak)))
    }

    fn backward(&self, cx: &mut Context, step: &Step, arg: usize) -> Balls {
        let (x, rounding, layout) = (step.args[0], rounding_of(cx, step.output.dtype()), Layout::of(step.args));
        if arg == 1 {
            let grads: Vec<Ball> =
                (0..layout.points).flat_map(|point| self.grid_gradient(cx, &rounding, step, point)).collect();
            return Balls::new(step.args[1].spec.clone(), grads);
        }
        let mut sums = Sums::new(&x.spec);
        for point in 0..layout.points {
            let taps = match self.coordinates(&rounding, step.args, point) {
                Some(coordinates) => joined(&self.all_weights(cx, &rounding, &coordinates, point, 1), &x.shape()[2..]),
                None => (0..layout.image).map(|at| (at, Ball::ZERO.unknown())).collect(),
            };
            for (image, out) in layout.channels(point) {
                taps.iter().for_each(|&(at, weight)| sums.at(image + at).add_product(weight, step.upstream.get(out)));
            }
        }
        sums.finish(&rounding, self.extra(x.spec.rank() - 2))
    }

    fn describe(&self, args: &[&Balls], out: &Spec, index: &[usize]) -> Vec<String> {
        let point = index[0] * Layout::of(args).per_batch + shapes::ravel(&index[2..], &out.shape[2..]);
        let coordinates =
            self.coordinates(&Rounding::new(&crate::Arithmetic::default(), out.dtype), args, point).unwrap_or_default();
        let line = |(axis, coordinate): (usize, &Coordinate)| {
            format!(
                "axis {}: the grid gives coordinate {} on length {}",
                axis + 2,
                coordinate.at.mid.hi,
                coordinate.len
            )
        };
        coordinates.iter().enumerate().map(line).collect()
    }
}
