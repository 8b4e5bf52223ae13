//! The commonest rules of the fast reference, without branches, so that they run in vector code.
//!
//! They take only finite balls, and give what the rules for one [`Ball`] give. On any other value, and near an
//! overflow, they give `None`, and the caller goes ball by ball.

use std::ops::Range;

use super::balls::Planes;
use super::{Ball, Balls, Extra, Real, Rounding, Store, Sum, vectorized};
use crate::Spec;
use crate::tensor::elements;
use crate::tensor::shapes::Reads;

/// The elements that are loaded at a time.
const CHUNK: usize = 64;

/// A ball that is not tainted. One that is has a radius of NaN, which every rule passes on.
#[derive(Clone, Copy, Default)]
struct Parts {
    mid: f64,
    rad: f64,
    mag: f64,
}

impl Parts {
    #[inline(always)]
    fn is_zero(self) -> bool {
        (self.mid == 0.0) & (self.rad == 0.0)
    }

    #[inline(always)]
    fn is_exact_integer(self) -> bool {
        (self.rad == 0.0) & (self.mid == self.mid.floor())
    }

    #[inline(always)]
    fn is_within(self, max: f64) -> bool {
        self.mid.abs() + self.mag + self.rad <= max
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self { mid: self.mid + other.mid, rad: self.rad + other.rad, mag: self.mag + other.mag }
    }

    /// As [`Rounding::round`], unless it `is_exact`.
    #[inline(always)]
    fn rounded(self, is_exact: bool, growth: f64, underflow: f64) -> Self {
        let reach = self.mag + self.rad;
        Self { rad: self.rad + if is_exact | (reach == 0.0) { 0.0 } else { growth * reach + underflow }, ..self }
    }
}

struct Chunk([[f64; CHUNK]; 3]);

impl Chunk {
    const ZERO: Self = Self([[0.0; CHUNK]; 3]);

    #[inline(always)]
    fn get(&self, at: usize) -> Parts {
        Parts { mid: self.0[0][at], rad: self.0[1][at], mag: self.0[2][at] }
    }

    #[inline(always)]
    fn fill<R: Real>(&mut self, balls: impl Iterator<Item = Ball<R>>) {
        let [mids, rads, mags] = &mut self.0;
        for (((mid, rad), mag), ball) in mids.iter_mut().zip(rads).zip(mags).zip(balls) {
            (*mid, *rad, *mag) = (ball.mid.hi(), if ball.tainted { f64::NAN } else { ball.rad }, ball.mag);
        }
    }

    /// Takes the elements of `balls` that these positions of a result read.
    fn load<R: Real>(&mut self, balls: &Balls<R>, reads: &Reads, range: Range<usize>) {
        let exact = |value: f64| Ball { mid: value, rad: 0.0, mag: value.abs(), tainted: false };
        match (&balls.store, reads) {
            (_, Reads::Only) => self.fill(std::iter::repeat_n(balls.get(0), range.len())),
            (Store::Exact(values), Reads::Same) => self.fill(values[range].iter().copied().map(exact)),
            (Store::Exact(values), Reads::Listed(listed)) => {
                self.fill(listed[range].iter().map(|&at| exact(values[at as usize])));
            }
            (Store::Planes(planes), Reads::Same) => {
                for (part, plane) in self.0.iter_mut().zip(planes.parts()) {
                    part[..range.len()].copy_from_slice(&plane[range.clone()]);
                }
            }
            (Store::Full(all), Reads::Same) => self.fill(all[range].iter().copied()),
            (Store::Full(all), Reads::Listed(listed)) => self.fill(listed[range].iter().map(|&at| all[at as usize])),
            _ => self.fill(range.map(|at| balls.get(reads.get(at)))),
        }
    }
}

fn chunks(len: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(CHUNK).map(move |start| start..len.min(start + CHUNK))
}

/// Writes a range of `planes`, and says whether all of it lies within `max`.
#[inline(always)]
fn write(planes: &mut Planes, range: Range<usize>, max: f64, value: impl Fn(usize) -> Parts) -> bool {
    let ([mids, rads, mags], mut is_within) = (planes.parts_mut(), true);
    let places = mids[range.clone()].iter_mut().zip(&mut rads[range.clone()]).zip(&mut mags[range]);
    for (at, ((mid, rad), mag)) in (0..CHUNK).zip(places) {
        let parts = value(at);
        (*mid, *rad, *mag) = (parts.mid, parts.rad, parts.mag);
        is_within &= parts.is_within(max);
    }
    is_within
}

/// Applies a rule to two operands that broadcast to `out`.
#[inline(always)]
fn pairwise<R: Real>(
    args: [&Balls<R>; 2],
    out: &Spec,
    max: f64,
    rule: impl Fn(Parts, Parts) -> Parts,
) -> Option<Balls<R>> {
    R::IS_FAST.then_some(())?;
    let (reads, len) = (args.map(|arg| Reads::new(arg.shape(), &out.shape)), out.elements());
    let (mut planes, mut a, mut b) = (Planes::zeros(len), Chunk::ZERO, Chunk::ZERO);
    for range in chunks(len) {
        a.load(args[0], &reads[0], range.clone());
        b.load(args[1], &reads[1], range.clone());
        vectorized(
            #[inline(always)]
            || write(&mut planes, range, max, |at| rule(a.get(at), b.get(at))),
        )
        .then_some(())?;
    }
    Some(Balls::from_planes(out.clone(), planes))
}

/// Each element of `balls`, times 1 or −1, broadcast to `out` from a shape with as many elements as its own.
pub(crate) fn spread<R: Real>(balls: &Balls<R>, from: &[usize], sign: f64, out: &Spec) -> Option<Balls<R>> {
    R::IS_FAST.then_some(())?;
    let (reads, len) = (Reads::new(from, &out.shape), out.elements());
    let (mut planes, mut chunk) = (Planes::zeros(len), Chunk::ZERO);
    for range in chunks(len) {
        chunk.load(balls, &reads, range.clone());
        write(&mut planes, range, f64::MAX, |at| Parts { mid: sign * chunk.get(at).mid, ..chunk.get(at) })
            .then_some(())?;
    }
    Some(Balls::from_planes(out.clone(), planes))
}

/// `a·b`, as [`Rounding::product`].
pub(crate) fn product<R: Real>(rounding: &Rounding, args: [&Balls<R>; 2], out: &Spec) -> Option<Balls<R>> {
    let (growth, underflow, exact_up_to) = (rounding.growth(1.0, 1), 2.0 * rounding.tiny, rounding.exact_up_to);
    pairwise(
        args,
        out,
        rounding.max,
        #[inline(always)]
        move |a, b| {
            let (size, other) = (a.mid.abs(), b.mid.abs());
            let cancelled = if a.mag > size { a.mag - size } else { 0.0 };
            let (rad, mag) = (size * b.rad + (other + b.rad) * a.rad, size * b.mag + cancelled * other);
            let underflows = (mag + rad < f64::MIN_POSITIVE) & !a.is_zero() & !b.is_zero();
            let is_exact = a.is_exact_integer() & b.is_exact_integer() & (mag <= exact_up_to);
            Parts { mid: a.mid * b.mid, rad: if underflows { f64::NAN } else { rad }, mag }
                .rounded(is_exact, growth, underflow)
        },
    )
}

/// `a + sign·b`. A computed term counts for one rounding more, since an optimizer may regroup a chain of additions.
pub(crate) fn sum<R: Real>(rounding: &Rounding, args: [&Balls<R>; 2], sign: f64, out: &Spec) -> Option<Balls<R>> {
    let ([once, twice], tiny) = ([1.0, 2.0].map(|steps| rounding.growth(steps, 1)), rounding.tiny);
    let exact_up_to = rounding.exact_up_to;
    pairwise(
        args,
        out,
        rounding.max,
        #[inline(always)]
        move |a, b| {
            let total = a.plus(Parts { mid: sign * b.mid, ..b });
            let adds = (!a.is_zero() | (a.mag > 0.0)) & (!b.is_zero() | (b.mag > 0.0));
            let regroups = (total.rad > 0.0) | (a.mag > a.mid.abs()) | (b.mag > b.mid.abs());
            let are_integers = a.is_exact_integer() & b.is_exact_integer() & (total.mag <= exact_up_to);
            let (growth, underflow) = if adds & regroups { (twice, 3.0 * tiny) } else { (once, 2.0 * tiny) };
            total.rounded(are_integers | !(adds | regroups), growth, underflow)
        },
    )
}

/// The sum of tensors of one shape, as [`Sum::interleaved`] and [`Sum::finish`] give it.
pub(crate) fn total<R: Real>(rounding: &Rounding, terms: &[&Balls<R>], extra: Extra) -> Option<Balls<R>> {
    R::IS_FAST.then_some(())?;
    let (spec, mut chunk) = (&terms[0].spec, Chunk::ZERO);
    let mut planes = Planes::zeros(spec.elements());
    for range in chunks(spec.elements()) {
        let (mut sums, mut counts, mut fractions) = (Chunk::ZERO, [0.0; CHUNK], [0.0; CHUNK]);
        for term in terms {
            chunk.load(term, &Reads::Same, range.clone());
            vectorized(
                #[inline(always)]
                || {
                    for at in 0..range.len().min(CHUNK) {
                        let parts = chunk.get(at);
                        (0..3).for_each(|plane| sums.0[plane][at] += chunk.0[plane][at]);
                        counts[at] += if !parts.is_zero() | (parts.mag > 0.0) { 1.0 } else { 0.0 };
                        fractions[at] += if parts.is_exact_integer() { 0.0 } else { 1.0 };
                    }
                },
            );
        }
        vectorized(
            #[inline(always)]
            || {
                write(&mut planes, range, rounding.max, |at| {
                    let (sum, steps) =
                        (sums.get(at), if counts[at] > 1.0 { counts[at] - 1.0 } else { 0.0 } + extra.steps);
                    let are_integers =
                        extra.keeps_integers & (fractions[at] == 0.0) & (sum.mag <= rounding.exact_up_to);
                    let underflow = (steps + extra.stores as f64) * rounding.tiny;
                    sum.rounded(are_integers | (steps == 0.0), rounding.growth(steps, extra.stores), underflow)
                })
            },
        )
        .then_some(())?;
    }
    Some(Balls::from_planes(spec.clone(), planes))
}

/// For each element of the shape `to`, the sum of the terms that it broadcasts to, as [`Sum::of`] gives it.
pub(crate) fn sums<R: Real>(terms: &Balls<R>, to: &[usize]) -> Option<Vec<Sum<R>>> {
    (R::IS_FAST && terms.len() > 0).then_some(())?;
    let (reads, mut chunk) = (Reads::new(to, terms.shape()), Chunk::ZERO);
    let mut totals = vec![(Parts::default(), 0u32, false); elements(to)];
    for range in chunks(terms.len()) {
        chunk.load(terms, &Reads::Same, range.clone());
        vectorized(
            #[inline(always)]
            || {
                for (within, at) in (0..CHUNK).zip(range) {
                    let (term, (total, count, is_inexact)) = (chunk.get(within), &mut totals[reads.get(at)]);
                    *total = total.plus(Parts { mag: if term.is_zero() { 0.0 } else { term.mag }, ..term });
                    *count += u32::from(!term.is_zero());
                    *is_inexact |= !term.is_exact_integer();
                }
            },
        );
    }
    let sum = |&(Parts { mid, rad, mag }, count, is_inexact): &(Parts, u32, bool)| {
        Sum::taken(Ball { mid: mid.into(), rad, mag, tainted: false }, count, is_inexact)
    };
    totals.iter().all(|total| total.0.is_within(f64::MAX)).then(|| totals.iter().map(sum).collect())
}
