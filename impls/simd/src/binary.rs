//! Arithmetic on two operands that broadcast.

use std::borrow::Cow;

use opdiff_oracle::Tensor;
use opdiff_oracle::internal::{Extreme, Operator};
use opdiff_scalar::shared::{broadcast, floats};
use pulp::{Arch, Simd};

use crate::call::{Call, Result};
use crate::elementary::{circular, logarithmic};
use crate::fold::{multiplied, unbroadcast};
use crate::lane::Lane;
use crate::map::{Shaped, map_broadcast};
use crate::unary::negated;
use crate::vector::Vector;

#[derive(Clone, Copy)]
pub(crate) enum Binary {
    Arithmetic(Operator),
    Extremum(Extreme),
    Remainder { fmod: bool },
    Pow,
    Atan2,
}

pub(crate) fn run<R: Lane>(call: &Call<R>, binary: Binary) -> Result<Tensor> {
    floats(call.args)?;
    let (arch, shape) = (call.arch, &broadcast(call.shape(0), call.shape(1))?);
    let [a, b] = [0, 1].map(|arg| call.values(arg));
    let operands = [(&*a, call.shape(0)), (&*b, call.shape(1))];
    let values = match call.upstream(shape)? {
        None => values(arch, binary, shape, operands),
        Some((upstream, arg)) => {
            unbroadcast(arch, terms(arch, binary, shape, operands, upstream, arg), shape, call.shape(arg))
        }
    };
    Ok(call.finish(values, shape))
}

pub(crate) fn arithmetic<R: Lane>(arch: Arch, operator: Operator, shape: &[usize], both: [Shaped<R>; 2]) -> Vec<R> {
    match operator {
        Operator::Add => map_broadcast!(arch, shape, both, |[a, b]| a + b),
        Operator::Sub => map_broadcast!(arch, shape, both, |[a, b]| a - b),
        Operator::Mul => map_broadcast!(arch, shape, both, |[a, b]| a * b),
        Operator::Div => map_broadcast!(arch, shape, both, |[a, b]| a / b),
    }
}

fn values<R: Lane>(arch: Arch, binary: Binary, shape: &[usize], both: [Shaped<R>; 2]) -> Vec<R> {
    match binary {
        Binary::Arithmetic(operator) => arithmetic(arch, operator, shape, both),
        Binary::Extremum(Extreme::Max) => map_broadcast!(arch, shape, both, |[a, b]| a.max(b)),
        Binary::Extremum(Extreme::Min) => map_broadcast!(arch, shape, both, |[a, b]| a.min(b)),
        Binary::Remainder { fmod } => map_broadcast!(arch, shape, both, |[a, b]| divided(a, b, fmod).1),
        Binary::Pow => map_broadcast!(arch, shape, both, |[x, p]| logarithmic::pow(x, p)),
        Binary::Atan2 => map_broadcast!(arch, shape, both, |[y, x]| circular::atan2(y, x)),
    }
}

/// What each element of the result sends to operand `arg`.
fn terms<'a, R: Lane>(
    arch: Arch,
    binary: Binary,
    shape: &[usize],
    both @ [a, b]: [Shaped<R>; 2],
    upstream: Cow<'a, [R]>,
    arg: usize,
) -> Cow<'a, [R]> {
    use Operator::{Add, Div, Mul, Sub};
    let (arriving, own, other) = ((&*upstream, shape), both[arg], both[1 - arg]);
    let chained = |slopes| multiplied(arch, slopes, &upstream);
    Cow::Owned(match (binary, arg) {
        (Binary::Arithmetic(Add), _) | (Binary::Arithmetic(Sub) | Binary::Remainder { .. }, 0) => return upstream,
        (Binary::Arithmetic(Sub), _) => negated(arch, &upstream),
        (Binary::Arithmetic(Mul), _) => arithmetic(arch, Mul, shape, [arriving, other]),
        (Binary::Arithmetic(Div), 0) => arithmetic(arch, Div, shape, [arriving, b]),
        (Binary::Arithmetic(Div), _) => map_broadcast!(arch, shape, [arriving, a, b], |[g, a, b]| -g / b * (a / b)),
        (Binary::Extremum(extreme), _) => {
            let [high, low] = if extreme == Extreme::Max { [own, other] } else { [other, own] };
            // Of two equal operands, the first takes all.
            let takes_ties = arg == 0;
            map_broadcast!(arch, shape, [arriving, high, low], |[g, high, low]| {
                if takes_ties { low.at_most(high) } else { low.less(high) }.select(g, 0.0)
            })
        }
        (Binary::Remainder { fmod }, _) => chained(map_broadcast!(arch, shape, both, |[a, b]| -divided(a, b, fmod).0)),
        (Binary::Pow, 0) => chained(map_broadcast!(arch, shape, both, |[x, p]| logarithmic::pow_slope_by_base(x, p))),
        (Binary::Pow, _) => {
            chained(map_broadcast!(arch, shape, both, |[x, p]| logarithmic::pow_slope_by_exponent(x, p)))
        }
        (Binary::Atan2, _) => {
            let sign = if arg == 0 { 1.0 } else { -1.0 };
            chained(map_broadcast!(arch, shape, [own, other], |[own, other]| circular::atan2_slope(own, other) * sign))
        }
    })
}

/// The whole quotient and the remainder, which has the sign of `a` with `fmod` and else that of `b`.
#[inline(always)]
fn divided<R: Lane, S: Simd>(a: Vector<R, S>, b: Vector<R, S>, fmod: bool) -> (Vector<R, S>, Vector<R, S>) {
    let (dividend, divisor) = (a.abs(), b.abs());
    // The rounded ratio may reach a whole number that the exact one stays below. The fused remainder shows that.
    let estimate = (dividend / divisor).floor();
    let count = (-estimate).fused(divisor, dividend).less(0.0).select(estimate - 1.0, estimate);
    let is_exact = divisor.less(f64::INFINITY).select(estimate, f64::NAN).less((1u64 << R::FRACTION_BITS) as f64);
    let rest = (-count).fused(divisor, dividend).times_sign(a).patched(is_exact, [a, b], |a, b| a % b);
    let quotient = count.times_sign(a).times_sign(b);
    if fmod {
        return (quotient, rest);
    }
    let is_opposed = rest.times_sign(b).less(0.0);
    (is_opposed.select(quotient - 1.0, quotient), is_opposed.select(rest + b, rest))
}
