//! `resize`.

use smallvec::SmallVec;

use super::{fill_value, solve};
use crate::generate::builder::{Builder, Value};
use crate::generate::data::Role;
use crate::generate::lengths::{Scale, count};
use crate::ops::{AspectPolicy, CoordinateMode, NearestMode, Resize, ResizeMode};
use crate::{DType, Feature, Op, Shape};

/// An input length, an output length and the scale between them.
type Stretch = (usize, usize, f64);

/// An axis and its output length, solved for together with its input length.
type Solved = Option<(usize, usize)>;

/// As the first op of a case, it is free to choose an input length that makes a tie.
pub(super) fn start(b: &mut Builder, dtype: DType, mut shape: Shape) -> Option<Value> {
    let (attrs, mut solved) = (keywords(b), None);
    let rate = match (b.scale, attrs.mode, attrs.coordinate_transformation_mode) {
        (Scale::Small | Scale::Medium, ResizeMode::Nearest, _) => 36,
        (Scale::Small | Scale::Medium, _, CoordinateMode::AlignCorners) => 30,
        (Scale::Small | Scale::Medium, _, CoordinateMode::TfCropAndResize) => 10,
        _ => 0,
    };
    if b.draw.chance(rate)
        && let Some((n, m)) = solve::tied_lengths(b.draw, &attrs, b.generator.max_len.min(b.budget))
    {
        let axis = shape.len() - 1 - usize::from(shape.len() > 1 && b.draw.chance(35));
        shape[axis] = n.max(m);
        b.trim(&mut shape, 2 * b.budget, Some(axis));
        (shape[axis], solved) = (n, Some((axis, m)));
    }
    let x = b.operand(dtype, &shape, Role::Any)?;
    node(b, x, attrs, solved)
}

pub(super) fn resize(b: &mut Builder, x: Value) -> Option<Value> {
    let attrs = keywords(b);
    node(b, x, attrs, None)
}

fn node(b: &mut Builder, x: Value, mut attrs: Resize, solved: Solved) -> Option<Value> {
    // Optimizers and fast paths single out what models use: one whole factor, with every axis spelt out.
    let is_typical = solved.is_none() && b.scale != Scale::Uniform && b.draw.chance(9);
    let factor = is_typical.then(|| b.draw.pick(&[2.0, 2.0, 2.0, 3.0, 4.0, 0.5]));
    let (shape, rate) = (b.shape(x), if solved.is_some() { 10 } else { 50 });
    let by_scales = b.may_state("scales") && (!b.may_state("sizes") || b.wants(Feature::Scales, rate));
    if !by_scales && (solved.is_none() || b.rules.listed("keep_aspect_ratio_policy").is_some()) {
        use AspectPolicy::{NotLarger, NotSmaller, Stretch};
        let weights = [(82, Stretch), (9, NotLarger), (9, NotSmaller)];
        attrs.keep_aspect_ratio_policy = b.keyword("keep_aspect_ratio_policy", &weights);
    }
    let (listed, moved) = axes(b, &shape, &mut attrs, solved, if is_typical { 85 } else { 45 })?;
    let stretches = match factor {
        Some(factor) => by_factor(&shape, &listed, &moved, factor),
        None => stretches(b, &attrs, &shape, &listed, &moved, by_scales, solved),
    };
    if by_scales {
        attrs.scales = Some(b.list("scales", stretches.iter().map(|stretch| stretch.2 as f32).collect())?);
    } else {
        attrs.sizes = Some(b.list("sizes", stretches.iter().map(|stretch| stretch.1 as i64).collect())?);
    }
    if attrs.coordinate_transformation_mode == CoordinateMode::TfCropAndResize {
        attrs.extrapolation_value = fill_value(b, "extrapolation_value");
        if b.may_state("roi") && b.wants(Feature::Roi, 92) {
            let mut roi = vec![0.0; 2 * listed.len()];
            for (at, axis) in listed.iter().enumerate() {
                let crops = moved.contains(axis) && !b.draw.chance(12);
                (roi[at], roi[at + listed.len()]) = if crops { region(b, stretches[at]) } else { (0.0, 1.0) };
            }
            attrs.roi = b.list("roi", roi);
        }
    }
    if attrs.mode == ResizeMode::Cubic {
        coefficient(b, &mut attrs, &stretches, b.dtype(x));
    }
    b.push(Op::Resize(attrs), &[x])
}

fn keywords(b: &mut Builder) -> Resize {
    use CoordinateMode::*;
    use NearestMode::*;
    use ResizeMode::*;
    let mut attrs = Resize::default();
    // Past 65,535 an `f32` coordinate is too coarse to judge the steeper kernels by.
    let steep = usize::from(b.scale != Scale::Giant);
    attrs.mode = b.keyword("mode", &[(36, Nearest), (27, Linear), (27 * steep, Cubic), (10 * steep, Lanczos3)]);
    let transforms = [
        (28, HalfPixel),
        (if attrs.mode == Nearest { 32 } else { 14 }, Asymmetric),
        (17, AlignCorners),
        (9, PytorchHalfPixel),
        (9, HalfPixelSymmetric),
        (18, TfCropAndResize),
    ];
    attrs.coordinate_transformation_mode = b.keyword("coordinate_transformation_mode", &transforms);
    if attrs.mode == Nearest {
        // Most frameworks pair each of these two transforms with one rounding.
        let asymmetric = usize::from(attrs.coordinate_transformation_mode == Asymmetric);
        let centred = usize::from(attrs.coordinate_transformation_mode == HalfPixel);
        let roundings =
            [(23, RoundPreferFloor), (22 + 20 * centred, RoundPreferCeil), (32 + 60 * asymmetric, Floor), (16, Ceil)];
        attrs.nearest_mode = b.keyword("nearest_mode", &roundings);
    } else {
        attrs.antialias = b.switch("antialias", Feature::Antialias, 35);
        attrs.exclude_outside = b.switch("exclude_outside", Feature::ExcludeOutside, 40);
    }
    attrs
}

/// Sets `axes`, or leaves it out so many times in a hundred. Gives the listed axes and those of them that change.
fn axes(
    b: &mut Builder,
    shape: &[usize],
    attrs: &mut Resize,
    solved: Solved,
    omitted: usize,
) -> Option<(Shape, Shape)> {
    let rank = shape.len();
    let (spatial, uniform) = (rank.saturating_sub(2), b.scale == Scale::Uniform);
    let mut moved: Shape = if rank > 2 && !b.may(Feature::BatchOrChannels) {
        b.some_axes(&shape[2..], 60).iter().map(|axis| axis + 2).collect()
    } else if rank > 2 && b.wants(Feature::LeadingAxes, if uniform { 8 } else { 22 }) {
        b.some_axes(shape, 60)
    } else if rank > 1 && b.wants(Feature::SeveralAxes, if uniform { 90 } else { 60 }) {
        (spatial..rank).collect()
    } else {
        Shape::from_elem(spatial + b.some_axis(&shape[spatial..]), 1)
    };
    if let Some((axis, _)) = solved.filter(|(axis, _)| !moved.contains(axis)) {
        moved = Shape::from_elem(axis, 1);
    }
    if attrs.mode != ResizeMode::Nearest && moved.len() > 3 {
        moved.drain(..moved.len() - 3);
    }
    // A policy scales every listed axis, so only those that should change are listed.
    if attrs.keep_aspect_ratio_policy == AspectPolicy::Stretch && b.may_omit_axes() && b.draw.chance(omitted) {
        return Some(((0..rank).collect(), moved));
    }
    let (listed, stated) = b.axes(moved.clone(), rank)?;
    if stated.is_some() && b.rules.listed("axes").is_some() {
        let leading = b.may(Feature::LeadingAxes);
        moved = listed.iter().copied().filter(|&axis| (leading || axis >= spatial) && !b.draw.chance(8)).collect();
    }
    attrs.axes = stated;
    Some((listed, moved))
}

fn by_factor(shape: &[usize], listed: &[usize], moved: &[usize], factor: f64) -> SmallVec<[Stretch; 6]> {
    let stretch = |axis: &usize| {
        let scale = if moved.contains(axis) && shape[*axis] as f64 * factor >= 1.0 { factor } else { 1.0 };
        (shape[*axis], (shape[*axis] as f64 * scale) as usize, scale)
    };
    listed.iter().map(stretch).collect()
}

/// How each listed axis changes.
fn stretches(
    b: &mut Builder,
    attrs: &Resize,
    shape: &[usize],
    listed: &[usize],
    moved: &[usize],
    by_scales: bool,
    solved: Solved,
) -> SmallVec<[Stretch; 6]> {
    let mut all: SmallVec<[Stretch; 6]> = listed.iter().map(|&axis| (shape[axis], shape[axis], 1.0)).collect();
    let mut order: Shape = (0..all.len()).filter(|&at| moved.contains(&listed[at]) && all[at].0 > 0).collect();
    let wanted = |at: usize| solved.filter(|&(axis, _)| axis == listed[at]).map(|(_, m)| m);
    // A solved or a long axis has the most to show, so it gets first call on the room.
    order.sort_unstable_by_key(|&at| (std::cmp::Reverse((wanted(at), all[at].0)), at));
    let (unequal, mut size, mut common) = (b.wants(Feature::UnequalAxes, 85), count(shape), None);
    for at in order {
        let n = all[at].0;
        let most = b.room(size / n);
        let draw = |b: &mut Builder| {
            if let Some(m) = wanted(at).filter(|&m| is_allowed(b, (n, m, m as f64 / n as f64), most)) {
                return (n, m, m as f64 / n as f64);
            }
            let m = length(b, attrs, n, most);
            let scale = if by_scales { scale(b, attrs, n, m).into() } else { m as f64 / n as f64 };
            (n, if by_scales { (n as f64 * scale) as usize } else { m }, scale)
        };
        all[at] = match common.filter(|_| !unequal) {
            Some(scale) if n as f64 * scale >= 1.0 => (n, (n as f64 * scale) as usize, scale),
            _ if b.wants(Feature::Empty, 1) && b.draw.chance(40) => (n, 0, 0.5 / n as f64),
            _ => (0..8).find_map(|_| Some(draw(b)).filter(|&drawn| is_allowed(b, drawn, most))).unwrap_or(all[at]),
        };
        // A long axis that shrinks leaves no room behind: a kernel may well grow the others first.
        let kept = if n > 256 { n } else { 1 };
        (size, common) = (size / n * all[at].1.max(kept), common.or(Some(all[at].2)));
    }
    all
}

fn is_allowed(b: &Builder, (n, m, scale): Stretch, most: usize) -> bool {
    let flags = [
        (Feature::Upsampling, m > n),
        (Feature::Downsampling, m < n),
        (Feature::UnitOutput, m == 1 && scale != 1.0),
        (Feature::UnitInput, n == 1 && scale != 1.0),
        (Feature::LengthKept, m == n && scale != 1.0),
        (Feature::FractionalRatio, m % n != 0),
        (Feature::FractionalScale, (n as f64 * scale - m as f64).abs() > 1e-12 * m as f64),
    ];
    (1..=most).contains(&m) && flags.iter().all(|&(flag, set)| !set || b.may(flag))
}

/// An output length up to `most`.
fn length(b: &mut Builder, attrs: &Resize, n: usize, most: usize) -> usize {
    let is_nearest = attrs.mode == ResizeMode::Nearest;
    if b.scale == Scale::Uniform && b.draw.chance(85) {
        return b.draw.between(1, most);
    }
    let usual = most.min((2 * n + 2).max(9));
    let ties = if is_nearest { [20, 50] } else { [3, 12] }[usize::from(n > 9)];
    if b.draw.chance(ties)
        && let Some(m) = solve::tied_length(b.draw, attrs, n, most.min((2 * n + 2).max(48)))
    {
        return m;
    }
    let m = match b.draw.below(20) {
        0..=2 => 1,
        3 => n,
        4 | 5 => 2 * n,
        6 => n * b.draw.between(3, 4),
        7 | 8 => n / b.draw.pick(&[2, 2, 3, 4]),
        9 => n + 1,
        10 => n - 1,
        11 => b.long(),
        _ => 0,
    };
    if (1..=most).contains(&m) { m } else { b.draw.between(1, usual) }
}

/// A scale that mostly gives about `m` outputs.
fn scale(b: &mut Builder, attrs: &Resize, n: usize, m: usize) -> f32 {
    let ratio = m as f64 / n as f64;
    // Whole scales are what models use most, and so what optimizers and fast paths single out.
    let is_whole = m > n && m.is_multiple_of(n);
    if !b.wants(Feature::FractionalScale, if is_whole { 35 } else { 70 }) {
        let exact = f64::from(ratio as f32) == ratio;
        return if exact { ratio as f32 } else { b.draw.pick(&[2.0, 2.0, 0.5, 3.0, 4.0, 1.5, 0.25]) };
    }
    match b.draw.below(16) {
        // The length is on its rounding decision, or next to it.
        0 | 1 => b.draw.beside(ratio as f32),
        // Nearly the ratio, yet far enough from it to move the coordinates visibly.
        2..=4 => (ratio * (1.0 + b.draw.pick(&[2e-5, 9e-5, 9e-5, 5e-4, 9e-4, 5e-3]))) as f32,
        5 | 6 => ((n as f64 + b.draw.real(0.05, 0.95)) / n as f64) as f32,
        7 | 8 => b.draw.pick(&[0.5, 0.6, 0.75, 0.3, 1.0 / 3.0, 1.1, 1.25, 1.5, 1.7, 2.5]),
        9..=11 if attrs.mode == ResizeMode::Nearest => solve::tied_scale(b.draw, attrs, n, m),
        _ => ((m as f64 + b.draw.real(0.05, 0.95)) / n as f64) as f32,
    }
}

/// The start and the end of a roi.
fn region(b: &mut Builder, (n, m, _): Stretch) -> (f32, f32) {
    let outside = b.wants(Feature::RoiOutside, 45);
    let (low, high) = if outside { (-0.5, 1.5) } else { (0.0, 1.0) };
    let end = |b: &mut Builder| {
        let (anywhere, halves) = (b.draw.real(low, high), (2 * n.max(2) - 2) as f64);
        match b.draw.below(6) {
            0 => b.draw.pick(&[0.0, 1.0]),
            1 | 2 => ((anywhere * 8.0).round() / 8.0) as f32,
            3 => ((anywhere * halves).round() / halves) as f32,
            _ => anywhere as f32,
        }
    };
    let start = end(b);
    let stop = match b.draw.below(16) {
        0 => start,
        1..=3 if outside => return (start, solve::end_through_edge(b.draw, start, m)),
        4 | 5 => 1.0,
        _ => end(b),
    };
    let (least, greatest) = (start.min(stop), start.max(stop));
    if b.wants(Feature::InvertedRoi, 25) { (greatest, least) } else { (least, greatest) }
}

/// Sets the cubic's coefficient. In a wide dtype it may be solved for a weight sum near or below zero.
fn coefficient(b: &mut Builder, attrs: &mut Resize, stretches: &[Stretch], dtype: DType) {
    let mut drawn = attrs.cubic_coeff_a;
    if b.wants(Feature::CubicCoeff, 70) {
        let any = b.draw.real(-2.0, 0.5) as f32;
        drawn = b.draw.pick(&[-0.5, -0.5, -0.5, -1.0, 0.0, -2.0, 1.0, any, any]);
        let small = matches!(b.scale, Scale::Small | Scale::Uniform);
        if attrs.exclude_outside
            && dtype.size() >= DType::F32.size()
            && small
            && b.draw.chance(if b.scale == Scale::Small { 75 } else { 15 })
        {
            let least = if dtype == DType::F64 { b.draw.pick(&[5e-7, 8e-6, 8e-5]) } else { 8e-4 };
            let sum = b.draw.pick(&[-0.5, -0.1, -4e-3, 0.05, 8e-3, 8e-4, least, least]);
            let moved = stretches.iter().filter(|stretch| stretch.2 != 1.0 && stretch.1 > 0);
            drawn =
                moved.filter_map(|&stretch| solve::coefficient_for_sum(attrs, stretch, sum)).next().unwrap_or(drawn);
        }
    }
    attrs.cubic_coeff_a = b.number("cubic_coeff_a", drawn);
}
