//! Sums of products, as in `matmul` and the convolutions, forward and backward.
//!
//! The midpoint, the magnitude, the radius and the number of terms of such a sum are each bilinear in the factors.
//! So for large operands the fast reference gets each of them from a GEMM on whole planes of f64.

use ndarray::linalg::general_mat_mul;
use ndarray::{ArrayView2, ArrayViewMut2};

use super::{Ball, Balls, Real, Store, Sum, Sums, vectorized};
use crate::{DType, Spec};

/// One of the three tensors that a product joins. Summing into any one of them takes the other two as factors,
/// in this order.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Result,
    Left,
    Right,
}

pub(crate) trait Products {
    /// Visits each product as its position in the result, the left operand and the right one.
    fn each(&self, visit: impl FnMut(usize, usize, usize));

    /// Whether the matrices are large enough for a GEMM to pay.
    fn suits_gemm(&self) -> bool;

    /// Adds the products of two planes to the plane of the third side.
    fn gemm(&self, side: Side, factors: [&[f64]; 2], sums: &mut [f64]);
}

/// `sums += a·b`.
pub(crate) fn multiply_into(a: ArrayView2<f64>, b: ArrayView2<f64>, mut sums: ArrayViewMut2<f64>) {
    general_mat_mul(1.0, &a, &b, 1.0, &mut sums);
}

/// Between these sizes, no product and no sum of products leaves the range of f64.
const SAFE: std::ops::Range<f64> = 1e-140..1e140;

/// The elements from which the exact reference takes planes too.
const LARGE: usize = 1 << 13;

/// The parts of a finite ball, in the form in which [`Ball`]'s product is bilinear.
#[derive(Clone, Copy)]
struct Factor<R> {
    mid: R,
    size: f64,
    /// The magnitude less the size.
    cancelled: f64,
    rad: f64,
    /// 1 unless it is exactly zero.
    nonzero: u32,
    /// 1 unless it is an exact integer.
    inexact: u32,
}

/// Midpoint, magnitude, radius and number of terms, as one vector.
type Lanes = [f64; 4];

#[derive(Clone, Copy, Default)]
struct Total<R> {
    mid: R,
    mag: f64,
    rad: f64,
    terms: u32,
    inexact: u32,
}

impl<R: Real> Factor<R> {
    #[inline(always)]
    fn new(ball: Ball<R>) -> Self {
        let size = ball.mid.hi().abs();
        let is_nonzero = size + ball.rad > 0.0;
        let cancelled = if is_nonzero & (ball.mag > size) { ball.mag - size } else { 0.0 };
        let (nonzero, inexact) = (u32::from(is_nonzero), u32::from(!ball.is_exact_integer()));
        Self { mid: ball.mid, size, cancelled, rad: ball.rad, nonzero, inexact }
    }

    #[inline(always)]
    fn parts(self) -> Lanes {
        [self.mid.hi(), self.size + self.cancelled, self.rad, self.nonzero.into()]
    }

    /// What the other factor's [`Factor::parts`] are multiplied by.
    #[inline(always)]
    fn scale(self) -> Lanes {
        [self.mid.hi(), self.size, self.size, self.nonzero.into()]
    }
}

impl<R: Real> Total<R> {
    #[inline(always)]
    fn add(&mut self, a: &Factor<R>, b: &Factor<R>) {
        self.mid = self.mid + a.mid * b.mid;
        self.mag += a.size * (b.size + b.cancelled) + a.cancelled * b.size;
        self.rad += a.size * b.rad + a.rad * (b.size + b.rad);
        self.terms += a.nonzero & b.nonzero;
        self.inexact |= a.inexact | b.inexact;
    }

    #[inline(always)]
    fn sum(self) -> Sum<R> {
        Sum::taken(Ball { mid: self.mid, rad: self.rad, mag: self.mag, tainted: false }, self.terms, self.inexact > 0)
    }
}

fn is_safe<R: Real>(balls: &Balls<R>) -> bool {
    let mut is_safe = true;
    vectorized(
        #[inline(always)]
        || {
            balls.for_each(
                #[inline(always)]
                |ball| {
                    let reach = ball.mid.hi().abs() + ball.rad;
                    let is_moderate = SAFE.contains(&reach) & (ball.mag < SAFE.end);
                    is_safe &= !ball.tainted & ((reach == 0.0) | is_moderate);
                },
            )
        },
    );
    is_safe
}

/// The sums on one side, of spec `spec`, before they are rounded.
pub(crate) fn contract<R: Real>(products: &impl Products, side: Side, factors: [&Balls<R>; 2], spec: &Spec) -> Sums<R> {
    let [a, b] = factors;
    if !(is_safe(a) && is_safe(b)) {
        let mut sums = Sums::new(spec);
        each_on(products, side, |at, first, second| sums.at(at).add_product(a.get(first), b.get(second)));
        return sums;
    }
    // For large operands in a narrow dtype, what f64 loses is far less than the exact loop would cost.
    let suits_planes = || {
        a.len() + b.len() >= LARGE && (spec.dtype != DType::F64 || (a.are_exact_integers() && b.are_exact_integers()))
    };
    if products.suits_gemm() && (R::IS_FAST || suits_planes()) {
        return by_planes(products, side, factors, spec);
    }
    if R::IS_FAST {
        // Against an exact factor, each part of the other is only scaled.
        return match [a, b].map(|balls| matches!(balls.store, Store::Exact(_))) {
            [true, _] => by_lanes(products, side, lanes(a, |a| [a.scale()]), lanes(b, |b| [b.parts()]), spec),
            [_, true] => by_lanes(products, side, lanes(a, |a| [a.parts()]), lanes(b, |b| [b.scale()]), spec),
            _ => {
                let left = lanes(a, |a| [a.scale(), [0.0, a.cancelled, a.rad, 0.0]]);
                by_lanes(products, side, left, lanes(b, |b| [b.parts(), [0.0, b.size, b.size + b.rad, 0.0]]), spec)
            }
        };
    }
    let [a, b]: [Vec<Factor<R>>; 2] = factors.map(|balls| balls.iter().map(Factor::new).collect());
    let mut totals = vec![Total::default(); spec.elements()];
    vectorized(
        #[inline(always)]
        || {
            each_on(
                products,
                side,
                #[inline(always)]
                |at, first, second| totals[at].add(&a[first], &b[second]),
            )
        },
    );
    Sums::of(spec, totals.into_iter().map(Total::sum).collect())
}

/// Visits each product as its position on `side`, and those of its two factors.
#[inline(always)]
fn each_on(products: &impl Products, side: Side, mut visit: impl FnMut(usize, usize, usize)) {
    products.each(
        #[inline(always)]
        |result, left, right| {
            let (at, first, second) = match side {
                Side::Result => (result, left, right),
                Side::Left => (left, result, right),
                Side::Right => (right, result, left),
            };
            visit(at, first, second);
        },
    );
}

/// Whole terms give a whole sum. Where other terms do too, the fast radius is only smaller than it must be.
#[inline(always)]
fn shows_fractions(mid: f64, mag: f64, rad: f64) -> bool {
    (rad > 0.0) | (mid != mid.floor()) | (mag != mag.floor())
}

#[inline(always)]
fn lanes<R: Real, const N: usize>(balls: &Balls<R>, of: impl Fn(Factor<R>) -> [Lanes; N]) -> Vec<[Lanes; N]> {
    let mut all = Vec::with_capacity(balls.len());
    match &balls.store {
        Store::Exact(values) => all.extend(values.iter().map(|&value| of(Factor::new(Ball::exact(value))))),
        _ => balls.for_each(|ball| all.push(of(Factor::new(ball)))),
    }
    all
}

/// The same sums as [`Total::add`] takes, where a product is the sum of `N` products of vectors.
fn by_lanes<R: Real, const N: usize>(
    products: &impl Products,
    side: Side,
    left: Vec<[Lanes; N]>,
    right: Vec<[Lanes; N]>,
    spec: &Spec,
) -> Sums<R> {
    let mut totals = vec![[0.0f64; 4]; spec.elements()];
    let (left, right, totals) = (&left[..], &right[..], &mut totals[..]);
    vectorized(
        #[inline(always)]
        move || {
            each_on(
                products,
                side,
                #[inline(always)]
                |at, first, second| {
                    let (total, a, b) = (totals[at], left[first], right[second]);
                    let product =
                        |lane: usize| (1..N).fold(a[0][lane] * b[0][lane], |sum, n| sum + a[n][lane] * b[n][lane]);
                    totals[at] = std::array::from_fn(|lane| total[lane] + product(lane));
                },
            );
            let mut sums = Vec::with_capacity(totals.len());
            for &[mid, mag, rad, terms] in &*totals {
                let total = Ball { mid: mid.into(), rad, mag, tainted: false };
                sums.push(Sum::taken(total, terms as u32, shows_fractions(mid, mag, rad)));
            }
            Sums::of(spec, sums)
        },
    )
}

/// The same sums, one plane at a time.
fn by_planes<R: Real>(products: &impl Products, side: Side, [a, b]: [&Balls<R>; 2], spec: &Spec) -> Sums<R> {
    type Part<R> = fn(Factor<R>) -> f64;
    let plane = |balls: &Balls<R>, part: Part<R>| balls.iter().map(|ball| part(Factor::new(ball))).collect::<Vec<_>>();
    let summed = |pairs: &[(Part<R>, Part<R>)]| {
        let mut sums = vec![0.0; spec.elements()];
        pairs.iter().for_each(|&(left, right)| products.gemm(side, [&plane(a, left), &plane(b, right)], &mut sums));
        sums
    };
    let mid = summed(&[(|a| a.mid.hi(), |b| b.mid.hi())]);
    let terms = summed(&[(|a| a.nonzero.into(), |b| b.nonzero.into())]);
    // An exact operand has no radius, and nothing in it has cancelled.
    let [a_is_computed, b_is_computed] = [a, b].map(|balls| usize::from(!matches!(balls.store, Store::Exact(_))));
    let mags: [(Part<R>, Part<R>); 2] = [(|a| a.size, |b| b.size + b.cancelled), (|a| a.cancelled, |b| b.size)];
    let rads: [(Part<R>, Part<R>); 2] = [(|a| a.size, |b| b.rad), (|a| a.rad, |b| b.size + b.rad)];
    let (mag, rad) = (summed(&mags[..1 + a_is_computed]), summed(&rads[1 - b_is_computed..1 + a_is_computed]));
    let has_fractions = !(R::IS_FAST || (a.are_exact_integers() && b.are_exact_integers()));
    let sum = |at: usize| {
        let is_inexact = has_fractions || shows_fractions(mid[at], mag[at], rad[at]);
        let is_rounded = !R::IS_FAST && (is_inexact || mag[at] >= 1.0 / f64::EPSILON);
        let own = if is_rounded { (terms[at] + 3.0) * f64::EPSILON * mag[at] } else { 0.0 };
        Total {
            mid: mid[at].into(),
            mag: mag[at],
            rad: rad[at] + own,
            terms: terms[at] as u32,
            inexact: is_inexact.into(),
        }
        .sum()
    };
    Sums::of(spec, (0..spec.elements()).map(sum).collect())
}
