//! What a convolution loses by way of Winograd's transforms, or Fourier's. `docs/bounds.md` derives the rules.
//!
//! Both mix the elements of a plane, so an error is in step with the whole of the planes that it comes from.

use super::conv_layout::Layout;
use crate::bound::{Ball, Balls, Context, Real, Side};
use crate::tensor::shapes;
use crate::{DType, Winograd};

/// The sizes of one channel of one image, or of one kernel.
#[derive(Clone, Copy, Default)]
struct Norms {
    largest: f64,
    sum: f64,
    euclidean: f64,
    is_nonfinite: bool,
}

fn norms<R: Real>(balls: &Balls<R>) -> Vec<Norms> {
    let (planes, len) = (balls.shape()[0] * balls.shape()[1], balls.shape()[2..].iter().product::<usize>());
    let add = |norms: Norms, ball: Ball<R>| match ball.reach() {
        _ if !ball.is_finite() => Norms { is_nonfinite: true, ..norms },
        size => Norms {
            largest: norms.largest.max(size),
            sum: norms.sum + size,
            euclidean: norms.euclidean.hypot(size),
            ..norms
        },
    };
    (0..planes)
        .map(|plane| (plane * len..(plane + 1) * len).map(|at| balls.get(at)).fold(Norms::default(), add))
        .collect()
}

/// What the pairs of planes behind one plane of the result add up to.
#[derive(Clone, Copy, Default)]
struct Pairs {
    count: f64,
    /// The largest value of the signal times the sum of the filter.
    tiled: f64,
    /// The product of the Euclidean norms.
    spectral: f64,
    /// The product of the sums, each counted as 1 or more: the most that a transform holds, or that it scales a loss by.
    gain: f64,
    is_nonfinite: bool,
}

fn pairs<R: Real>(layout: &Layout, side: Side, factors: [&Balls<R>; 2], planes: usize) -> Vec<Pairs> {
    let ([first, second], mut all) = (factors.map(norms), vec![Pairs::default(); planes]);
    for plane in 0..layout.batch * layout.groups {
        for (filter, channel) in (0..layout.filters).flat_map(|filter| (0..layout.channels).map(move |at| (filter, at)))
        {
            let (image, windows) = (plane * layout.channels + channel, plane * layout.filters + filter);
            let weight = (plane % layout.groups * layout.filters + filter) * layout.channels + channel;
            let (target, signal, filter) = match (side, layout.is_transposed) {
                (Side::Result, false) | (Side::Left, true) => (windows, first[image], second[weight]),
                (Side::Result, true) | (Side::Left, false) => (image, first[windows], second[weight]),
                (Side::Right, false) => (weight, second[image], first[windows]),
                (Side::Right, true) => (weight, first[image], second[windows]),
            };
            let pairs = &mut all[target];
            pairs.is_nonfinite |= signal.is_nonfinite || filter.is_nonfinite;
            pairs.count += f64::from(signal.sum > 0.0 && filter.sum > 0.0);
            pairs.tiled += signal.largest * filter.sum;
            pairs.spectral += signal.euclidean * filter.euclidean;
            pairs.gain += signal.sum.max(1.0) * filter.sum.max(1.0);
        }
    }
    all
}

/// For each element, whether one that is not finite lies within `reach` of it on every spatial axis.
fn near_nonfinite<R: Real>(balls: &Balls<R>, reach: usize) -> Vec<bool> {
    let mut near: Vec<bool> = balls.iter().map(|ball| !ball.is_finite()).collect();
    for axis in (2..balls.spec.rank()).filter(|_| !balls.is_finite()) {
        let (before, (_, len, inner)) = (near.clone(), shapes::split(balls.shape(), axis));
        for (at, is_near) in near.iter_mut().enumerate() {
            let step = at / inner % len;
            let mut others = step.saturating_sub(reach)..len.min(step + reach + 1);
            *is_near = others.any(|other| before[at - step * inner + other * inner]);
        }
    }
    near
}

/// `direct`, with room for the transforms that the arithmetic declares.
pub(super) fn allow_transforms<R: Real>(
    cx: &Context<R>,
    layout: &Layout,
    side: Side,
    factors: [&Balls<R>; 2],
    direct: Balls<R>,
) -> Balls<R> {
    // The tile's side, and how much larger than the direct terms the transformed ones are along one axis.
    let (tile, growth) = match cx.arithmetic.winograd {
        _ if layout.kernel == 1 => (1, 0.0),
        Winograd::None => (1, 0.0),
        Winograd::Two => (2, 8.0f64),
        Winograd::Four => (4, 48.0),
    };
    if (tile == 1 && !cx.arithmetic.fft) || direct.len() == 0 {
        return direct;
    }
    // Transforms run in f32 or wider.
    let rounding = cx.tensor_rounding(if direct.dtype() == DType::F64 { DType::F64 } else { DType::F32 });
    let axes = layout.all.iter().filter(|windows| windows.kernel > 1).count().max(1) as f64;
    let points: f64 =
        layout.all.iter().map(|along| 2.0 * (along.before + along.len + along.after + along.extent()) as f64).product();
    let (growth, fft) = (growth.powf(axes), f64::from(cx.arithmetic.fft));
    // A weight's gradient also sums over the tiles, and a long kernel over its parts.
    let tiles = if side == Side::Right { layout.windows } else { layout.kernel.div_ceil(9) } as f64;
    let planes = direct.shape()[0] * direct.shape()[1];
    let (pairs, near) = (pairs(layout, side, factors, planes), near_nonfinite(&direct, tile - 1));
    let allow = |at: usize| {
        let pairs = pairs[at / (direct.len() / planes)];
        let by_tiles = growth * rounding.growth(pairs.count * tiles + 12.0 * axes, 0) * pairs.tiled;
        let by_spectra = fft * rounding.growth(pairs.count + 13.0 * points.log2(), 0) * pairs.spectral;
        let gain = (growth + fft * points) * pairs.gain;
        let lost = if pairs.count > 0.0 { by_tiles + by_spectra + 8.0 * gain * rounding.tiny } else { 0.0 };
        let ball = direct.get(at).widened(lost).tainted_if(near[at] || (cx.arithmetic.fft && pairs.is_nonfinite));
        rounding.within_range(ball, gain)
    };
    Balls { terms: direct.terms, ..Balls::from_fn(direct.spec.clone(), allow) }
}
