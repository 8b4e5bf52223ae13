//! `grid_sample`.

use smallvec::SmallVec;

use super::definition::Definition;
use super::interpolation::Kernel;
use super::window;
use crate::bound::{Backward, Ball, Balls, Context, Extra, Real, Rounding, Sum, Sums, Tie, Wide};
use crate::feature::Site;
use crate::feature::keywords::{PaddingMode, SampleMode};
use crate::tensor::attrs::attrs;
use crate::tensor::{elements, require, shapes};
use crate::{DType, Facts, Feature, Invalid, Spec};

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

const A: f64 = -0.75;

/// Positions, each with its weight.
type Taps<R> = SmallVec<[(usize, Ball<R>); 5]>;

/// The position on one axis at which a grid point reads.
#[derive(Clone, Copy)]
struct Coordinate {
    /// In full precision, since decisions rest on it.
    at: Ball,
    len: usize,
    /// The derivative of the position by the grid's value.
    stretch: f64,
    /// Whether the grid's value is known exactly.
    given: bool,
}

/// The grid is data, so code that computes in a 16-bit dtype may turn it into coordinates in that dtype too.
/// That loses about as much as the grid's own rounding near ±1 has.
fn rounding_of<R: Real>(cx: &Context<R>, dtype: DType) -> Rounding {
    let mut rounding = cx.rounding(dtype);
    if matches!(dtype, DType::F16 | DType::BF16) && rounding.working == rounding.stored {
        rounding.coordinate = rounding.stored;
    }
    rounding
}

impl GridSample {
    /// The coordinates of a grid point, first axis first, or `None` if they are not known to half an element.
    fn coordinates<R: Real>(
        &self,
        rounding: &Rounding,
        args: &[&Balls<R>],
        point: usize,
    ) -> Option<SmallVec<[Coordinate; 3]>> {
        let lens = &args[0].shape()[2..];
        let coordinate = |(axis, &len): (usize, &usize)| {
            let value = args[1].get((point + 1) * lens.len() - 1 - axis).to::<Wide>();
            let stretch = (len - usize::from(self.align_corners)) as f64 / 2.0;
            let at = value * Ball::exact(stretch) + Ball::exact((len - 1) as f64 / 2.0);
            // Four roundings to leave the unit range, and as many again to reflect.
            let steps = if self.padding_mode == PaddingMode::Reflection { 8.0 } else { 4.0 };
            let at = at.widened(steps * rounding.coordinate * (at.reach() + 1.0));
            (at.is_finite() && at.rad < 0.5).then_some(Coordinate { at, len, stretch, given: value.rad == 0.0 })
        };
        lens.iter().enumerate().map(coordinate).collect()
    }

    /// The element that a whole position reads.
    fn padded(&self, at: i64, len: usize) -> Option<usize> {
        let last = len as i64 - 1;
        match self.padding_mode {
            PaddingMode::Zeros => (0..=last).contains(&at).then_some(at as usize),
            PaddingMode::Border => Some(at.clamp(0, last) as usize),
            PaddingMode::Reflection => {
                let turn = 2 * last + i64::from(!self.align_corners);
                let at = at.rem_euclid((turn + i64::from(!self.align_corners)).max(1));
                Some(at.min(turn - at) as usize)
            }
        }
    }

    fn nearest<R: Real>(
        &self,
        cx: &mut Context<R>,
        slot: usize,
        Coordinate { at, len, given, .. }: Coordinate,
    ) -> Taps<R> {
        let below = at.mid.floor();
        let past_half = (at.mid - below - 0.5.into()).hi();
        let [low, high] = [0, 1].map(|step| self.padded(below.hi() as i64 + step, len));
        // A half goes to the even element, which in a mirror is judged after reflecting.
        let even_is_low = if self.padding_mode == PaddingMode::Reflection {
            low.is_some_and(|index| index % 2 == 0)
        } else {
            below.hi() % 2.0 == 0.0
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
    fn around<R: Real>(
        &self,
        rounding: &Rounding,
        Coordinate { at, len, .. }: Coordinate,
        weight: impl Fn(R, f64) -> Ball<R>,
    ) -> Taps<R> {
        let kernel = self.kernel();
        let reach = kernel.radius() + at.rad;
        let mut taps = Taps::new();
        for tap in (at.mid.hi() - reach).ceil() as i64..=(at.mid.hi() + reach).floor() as i64 {
            let offset = R::from_wide(at.mid - (tap as f64).into());
            let error = kernel.evaluation_error(offset.hi().abs(), rounding) * rounding.coordinate
                + kernel.blending_error() * rounding.working;
            taps.extend(self.padded(tap, len).map(|index| (index, weight(offset, error))));
        }
        // Clamping the coordinate first reads the edge's neighbour, with no weight.
        if kernel == Kernel::Triangle
            && self.padding_mode != PaddingMode::Zeros
            && len > 1
            && taps.iter().all(|tap| tap.0 == taps[0].0)
        {
            taps.push((if taps[0].0 == 0 { 1 } else { len - 2 }, Ball::ZERO.widened(3.0 * rounding.working)));
        }
        taps
    }

    fn kernel(&self) -> Kernel {
        if self.mode == SampleMode::Cubic { Kernel::Cubic(A) } else { Kernel::Triangle }
    }

    fn weights<R: Real>(
        &self,
        cx: &mut Context<R>,
        rounding: &Rounding,
        slot: usize,
        coordinate: Coordinate,
    ) -> Taps<R> {
        if self.mode == SampleMode::Nearest {
            return self.nearest(cx, slot, coordinate);
        }
        let kernel = self.kernel();
        self.around(rounding, coordinate, |offset: R, error| {
            Ball::around(kernel.at(offset), kernel.slope() * coordinate.at.rad + error)
        })
    }

    /// The derivatives of the weights by the coordinate: at a kink, once for each side.
    fn slopes<R: Real>(&self, rounding: &Rounding, coordinate: Coordinate) -> Vec<Taps<R>> {
        let at = coordinate.at;
        if self.mode == SampleMode::Cubic {
            // The second derivative is at most 4.5, and the first has coefficients up to thrice the kernel's.
            return vec![self.around(rounding, coordinate, |offset: R, error| {
                Ball::around(cubic_slope(offset), 4.5 * at.rad + 3.0 * error)
            })];
        }
        let mut cells = [-at.rad, at.rad].map(|shift| (at.mid + shift.into()).floor()).to_vec();
        cells.dedup();
        let in_cell = |cell: Wide| {
            self.around(rounding, coordinate, |offset: R, error| {
                let tap = ((at.mid - cell).hi() - offset.hi()).round();
                Ball::around(if tap == 0.0 { -R::ONE } else { f64::from(tap == 1.0).into() }, error)
            })
        };
        cells.into_iter().map(in_cell).collect()
    }

    /// The taps of each axis at a grid point. `pass` keeps the decisions of the two passes apart.
    fn all_weights<R: Real>(
        &self,
        cx: &mut Context<R>,
        rounding: &Rounding,
        coordinates: &[Coordinate],
        point: usize,
        pass: usize,
    ) -> SmallVec<[Taps<R>; 3]> {
        coordinates
            .iter()
            .enumerate()
            .map(|(axis, &coordinate)| self.weights(cx, rounding, (point * 3 + axis) * 2 + pass, coordinate))
            .collect()
    }

    fn extra(&self, axes: usize) -> Extra {
        if self.mode == SampleMode::Nearest { Extra::NONE } else { Extra::inexact(2.0 * axes as f64, 1) }
    }

    fn grid_gradient<R: Real>(
        &self,
        cx: &mut Context<R>,
        rounding: &Rounding,
        step: &Backward<R>,
        point: usize,
        taps: &mut Vec<(usize, Ball<R>)>,
    ) -> Vec<Ball<R>> {
        let (x, axes) = (step.args[0], step.args[0].spec.rank() - 2);
        let layout = Layout::of(step.args);
        let finite = layout
            .channels(point)
            .all(|(_, out)| step.upstream.get(out).is_finite() && step.output.get(out).is_finite());
        let Some(coordinates) = self.coordinates(rounding, step.args, point).filter(|_| finite) else {
            return vec![Ball::ZERO.unknown(); axes];
        };
        if self.mode == SampleMode::Nearest {
            return vec![Ball::ZERO; axes];
        }
        let weights = self.all_weights(cx, rounding, &coordinates, point, 1);
        let by_axis = |axis: usize| {
            let by_side = |slopes: Taps<R>| {
                let mut factors = weights.clone();
                factors[axis] = slopes;
                let mut sum = Sum::default();
                join(&factors, &x.shape()[2..], taps);
                // The factors may be taken in any order, so a small one need not prevent an overflow,
                // and the last may multiply what an underflow has lost.
                let (stretch, mut unscaled, mut lost) = (coordinates[axis].stretch, 0.0, 0.0);
                for (image, out) in layout.channels(point) {
                    for &(at, weight) in taps.iter() {
                        sum.add_product(weight * step.upstream.get(out), x.get(image + at));
                        let gain = weight.reach().max(1.0) * step.upstream.get(out).reach().max(1.0);
                        let (value, upstream) = (x.get(image + at).reach(), step.upstream.get(out).reach());
                        unscaled += gain * value;
                        lost += if value.min(upstream) > 0.0 { rounding.tiny * value.max(upstream) } else { 0.0 };
                    }
                }
                let total = sum.finish(rounding, Extra::inexact(2.0 * axes as f64 + 2.0, 1));
                let gradient = rounding.round(total.widened(lost) * Ball::exact(stretch), 2.0, 1);
                rounding.within_range(gradient, unscaled * stretch.max(1.0))
            };
            self.slopes(rounding, coordinates[axis]).into_iter().map(by_side).reduce(Ball::hull).unwrap_or_default()
        };
        (0..axes).rev().map(by_axis).collect()
    }
}

fn cubic_slope<R: Real>(offset: R) -> R {
    let (t, of) = (offset.abs(), R::from);
    let slope = match t.hi() {
        ..=1.0 => t * (of(3.0 * (A + 2.0)) * t - of(2.0 * (A + 3.0))),
        ..2.0 => of(A) * (t - of(2.0)) * (of(3.0) * t - of(4.0)),
        _ => R::ZERO,
    };
    if offset.hi() < 0.0 { -slope } else { slope }
}

/// The taps within one image, from those of each axis.
fn join<R: Real>(axes: &[Taps<R>], lens: &[usize], joined: &mut Vec<(usize, Ball<R>)>) {
    joined.clear();
    joined.extend_from_slice(&axes[0]);
    for (taps, len) in axes.iter().zip(lens).skip(1) {
        let outer = joined.len();
        for number in 0..outer {
            let (row, first) = joined[number];
            joined.extend(taps.iter().map(|&(at, weight)| (row * len + at, first * weight)));
        }
        joined.drain(..outer);
    }
}

#[derive(Clone, Copy)]
struct Layout {
    channels: usize,
    image: usize,
    per_batch: usize,
    points: usize,
}

impl Layout {
    fn of<R: Real>(args: &[&Balls<R>]) -> Self {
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

impl Definition for GridSample {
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

    fn work(&self, _: &[&Spec], out: &Spec) -> usize {
        let taps_per_axis: usize = if self.mode == SampleMode::Cubic { 4 } else { 2 };
        out.elements().saturating_mul(taps_per_axis.pow(out.rank() as u32 - 2))
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        window::image_facts(site, facts);
        facts.mode(self.mode.name());
        facts.set(Feature::Padding, self.padding_mode as usize);
        facts.flag(Feature::AlignCorners, self.align_corners);
    }

    fn forward<R: Real>(&self, cx: &mut Context<R>, args: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
        let (x, rounding, layout) = (args[0], rounding_of(cx, out.dtype), Layout::of(args));
        let (mut sums, mut taps) = (Sums::new(&out), Vec::new());
        for point in 0..layout.points {
            let Some(coordinates) = self.coordinates(&rounding, args, point) else {
                layout.channels(point).for_each(|(_, out)| sums.at(out).add(Ball::ZERO.unknown()));
                continue;
            };
            join(&self.all_weights(cx, &rounding, &coordinates, point, 0), &x.shape()[2..], &mut taps);
            for (image, out) in layout.channels(point) {
                taps.iter().for_each(|&(at, weight)| sums.at(out).add_product(weight, x.get(image + at)));
            }
        }
        // Differences of neighbours, as in a lerp, can overflow where the result does not.
        let peak = 4.0 * x.iter().map(Ball::reach).fold(0.0, f64::max) * f64::from(self.mode != SampleMode::Nearest);
        Ok(sums.finish(&rounding, self.extra(out.rank() - 2)).map(|ball| rounding.within_range(ball, peak)))
    }

    fn backward<R: Real>(&self, cx: &mut Context<R>, step: &Backward<R>, arg: usize) -> Balls<R> {
        let (x, rounding, layout) = (step.args[0], rounding_of(cx, step.output.dtype()), Layout::of(step.args));
        let mut taps = Vec::new();
        if arg == 1 {
            let grads: Vec<Ball<R>> = (0..layout.points)
                .flat_map(|point| self.grid_gradient(cx, &rounding, step, point, &mut taps))
                .collect();
            return Balls::new(step.args[1].spec.clone(), grads);
        }
        let (mut sums, mut is_unknown) = (Sums::new(&x.spec), vec![false; x.shape()[0]]);
        for point in 0..layout.points {
            taps.clear();
            match self.coordinates(&rounding, step.args, point) {
                Some(coordinates) => {
                    join(&self.all_weights(cx, &rounding, &coordinates, point, 1), &x.shape()[2..], &mut taps)
                }
                None if std::mem::replace(&mut is_unknown[point / layout.per_batch], true) => {}
                None => taps.extend((0..layout.image).map(|at| (at, Ball::ZERO.unknown()))),
            }
            for (image, out) in layout.channels(point) {
                taps.iter().for_each(|&(at, weight)| sums.at(image + at).add_product(weight, step.upstream.get(out)));
            }
        }
        sums.finish(&rounding, self.extra(x.spec.rank() - 2))
    }

    fn describe(&self, args: &[&Balls], out: &Spec, index: &[usize]) -> Vec<String> {
        let point = index[0] * Layout::of(args).per_batch + shapes::ravel(&index[2..], &out.shape[2..]);
        let coordinates = self
            .coordinates(&Rounding::new::<Wide>(&crate::Arithmetic::default(), out.dtype), args, point)
            .unwrap_or_default();
        let line = |(axis, coordinate): (usize, &Coordinate)| {
            format!(
                "axis {}: the grid gives coordinate {} on length {}",
                axis + 2,
                coordinate.at.mid.hi(),
                coordinate.len
            )
        };
        coordinates.iter().enumerate().map(line).collect()
    }
}
