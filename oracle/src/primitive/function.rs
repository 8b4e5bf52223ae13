//! The elementary functions. One rule bounds them all, from a row of facts about each.

use std::f64::consts::FRAC_2_SQRT_PI;

use smallvec::SmallVec;

use super::arithmetic::{gradient, if_needed, pairwise};
use super::definition::Definition;
use crate::bound::{Backward, Ball, Balls, Context, Real, Rounding, SLACK};
use crate::tensor::shapes;
use crate::{Invalid, Spec};

/// An elementary function. `Pow` and `Atan2` take two operands.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "each is the function of its name")]
pub enum Function {
    Sqrt,
    Rsqrt,
    Exp,
    Expm1,
    Log,
    Log1p,
    Erf,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Sigmoid,
    Softplus,
    Pow,
    Atan2,
}

/// A function of `x`, and of a second operand if there is one.
type Formula = fn(f64, f64) -> f64;

/// What `libm` and the few operations in a row may lose, relative to the result.
const OWN_ERROR: f64 = 3.0 * f64::EPSILON;
/// The roundings of `x` that its square, or its product with a constant, stands for.
const SCALING: f64 = 3.0;

#[derive(Clone, Copy)]
struct Row {
    value: Formula,
    /// The derivative by each operand.
    slopes: [Formula; 2],
    /// The roundings that computing it counts as, given the operands.
    steps: fn(&Rounding, f64, f64) -> f64,
    /// Common approximations err as if the result were this much larger.
    floor: f64,
    /// Whether code scales the argument first, as range reduction for `exp` does.
    scales: bool,
    /// For a backward pass that starts from the result `y`: how much the slope moves with `y`.
    gain: fn(f64) -> f64,
    /// The radius of `x` up to which the ends of its interval show the function's range, given the result.
    reach: fn(f64) -> f64,
    /// The slope by one operand peaks as the other moves. For each slope: the other's radius up to which the ends of
    /// its interval still show the range, given the least size of both.
    slope_reach: [Formula; 2],
    /// For each slope: the second operand with which a backward pass may call the function again.
    second_in_slope: [fn(f64) -> f64; 2],
    /// For each operand: whether the result is the same for all its values, given the second.
    ignores: [fn(f64) -> bool; 2],
}

const fn row(value: Formula, slope: Formula) -> Row {
    Row {
        value,
        slopes: [slope; 2],
        steps: |rounding, _, _| rounding.function,
        floor: 0.0,
        scales: false,
        gain: |_| 0.0,
        reach: |_| f64::INFINITY,
        slope_reach: [|_, _| f64::INFINITY; 2],
        second_in_slope: [|second| second; 2],
        ignores: [|_| false; 2],
    }
}

fn sigmoid(x: f64) -> f64 {
    libm::exp(x.min(0.0)) / (1.0 + libm::exp(-x.abs()))
}

/// The exponent `p − 1` would be rounded, so it is used only where the power itself has left the range.
fn slope_of_power(x: f64, p: f64) -> f64 {
    match libm::pow(x, p) {
        _ if p == 0.0 => 0.0,
        power if power.is_normal() => p * power / x,
        _ => p * libm::pow(x, p - 1.0),
    }
}

impl Function {
    fn row(self) -> Row {
        use libm::*;
        let saturating = |row: Row| Row { floor: 1.0, scales: true, ..row };
        let periodic = |row: Row| Row { floor: 1.0, reach: |_| 0.5, ..row };
        match self {
            Function::Sqrt => Row {
                steps: |rounding, _, _| 2.0 * rounding.division + 1.0,
                gain: |y| 0.5 / y / y,
                ..row(|x, _| sqrt(x), |x, _| 0.5 / sqrt(x))
            },
            Function::Rsqrt => Row { gain: |y| 1.5 * y * y, ..row(|x, _| 1.0 / sqrt(x), |x, _| -0.5 / sqrt(x) / x) },
            Function::Exp => Row { scales: true, gain: |_| 1.0, ..row(|x, _| exp(x), |x, _| exp(x)) },
            Function::Expm1 => Row { scales: true, gain: |_| 1.0, ..row(|x, _| expm1(x), |x, _| exp(x)) },
            Function::Log => row(|x, _| log(x), |x, _| 1.0 / x),
            Function::Log1p => row(|x, _| log1p(x), |x, _| 1.0 / (1.0 + x)),
            Function::Erf => saturating(row(|x, _| erf(x), |x, _| FRAC_2_SQRT_PI * exp(-x * x))),
            Function::Sin => periodic(row(|x, _| sin(x), |x, _| cos(x))),
            Function::Cos => periodic(row(|x, _| cos(x), |x, _| -sin(x))),
            Function::Tan => Row {
                gain: |y| 2.0 * y.abs(),
                reach: |y| 0.25 / (1.0 + y.abs()),
                ..row(|x, _| tan(x), |x, _| 1.0 + tan(x) * tan(x))
            },
            Function::Asin => row(|x, _| asin(x), |x, _| 1.0 / sqrt((1.0 - x) * (1.0 + x))),
            // Many take it as π/2 − asin(x).
            Function::Acos => Row { floor: 1.0, ..row(|x, _| acos(x), |x, _| -1.0 / sqrt((1.0 - x) * (1.0 + x))) },
            Function::Atan => row(|x, _| atan(x), |x, _| 1.0 / (1.0 + x * x)),
            Function::Sinh => Row { scales: true, ..row(|x, _| sinh(x), |x, _| cosh(x)) },
            Function::Cosh => Row { scales: true, ..row(|x, _| cosh(x), |x, _| sinh(x)) },
            Function::Tanh => {
                Row { gain: |y| 2.0 * y.abs(), ..saturating(row(|x, _| tanh(x), |x, _| 1.0 / cosh(x) / cosh(x))) }
            }
            Function::Asinh => row(|x, _| asinh(x), |x, _| 1.0 / hypot(x, 1.0)),
            Function::Acosh => {
                row(|x, _| if x < 1.0 { f64::NAN } else { acosh(x) }, |x, _| 1.0 / sqrt(x - 1.0) / sqrt(x + 1.0))
            }
            Function::Atanh => row(|x, _| atanh(x), |x, _| 1.0 / ((1.0 - x) * (1.0 + x))),
            Function::Sigmoid => {
                Row { gain: |_| 1.0, ..saturating(row(|x, _| sigmoid(x), |x, _| sigmoid(x) * sigmoid(-x))) }
            }
            Function::Softplus => Row {
                gain: |y| exp(-y),
                ..saturating(row(|x, _| x.max(0.0) + log1p(exp(-x.abs())), |x, _| sigmoid(x)))
            },
            Function::Pow => Row {
                slopes: [slope_of_power, |x, p| pow(x, p) * log(x)],
                // By way of exp(p·log x), or by repeated products.
                steps: |rounding, x, p| {
                    let through_log = if x == 0.0 { 0.0 } else { (p * log(x.abs())).abs() };
                    rounding.function + (4.0 * through_log + p.abs()).min(4096.0)
                },
                slope_reach: [|x, _| 0.25 / log(x).abs(), |x, p| 0.25 * x / p.max(1.0)],
                second_in_slope: [|p| p - 1.0, |p| p],
                ignores: [|p| p == 0.0, |_| false],
                ..row(pow, pow)
            },
            Function::Atan2 => Row {
                slopes: [|y, x| x / hypot(y, x) / hypot(y, x), |y, x| -y / hypot(y, x) / hypot(y, x)],
                slope_reach: [|y, x| 0.25 * hypot(y, x); 2],
                ..row(atan2, atan2)
            },
        }
    }

    /// What WGSL lets the result `y` be off by, beyond what any library may. Its table has figures for `sin`, `cos`,
    /// `log` and the inverse tangent, and gives the others the error of a formula in those and in `exp`.
    fn shader_error(self, rounding: &Rounding, x: f64, second: f64, y: f64) -> f64 {
        let (sine, ulp) = (rounding.sine, rounding.working);
        let (log, angle) = (sine.min(8.0 * ulp), (4096.0 * ulp).min(5.0 / 1024.0) * y.abs());
        match self {
            _ if sine == 0.0 => 0.0,
            Function::Sin | Function::Cos | Function::Tan if x.abs() > std::f64::consts::PI => f64::INFINITY,
            Function::Sin | Function::Cos => sine,
            Function::Tan => sine * (1.0 + y.abs()) / (libm::cos(x).abs() - sine).max(0.0),
            Function::Atan | Function::Atan2 => angle,
            Function::Asin | Function::Acos => angle.max(6.81e-5) + 4.0 * ulp / libm::sqrt((1.0 - x * x).max(ulp)),
            Function::Log | Function::Log1p | Function::Atanh | Function::Expm1 | Function::Sinh => 2.0 * log,
            // The root in these two cancels: against a negative `x`, and near 1.
            Function::Asinh => 2.0 * log + 8.0 * ulp * x.min(0.0).powi(2),
            Function::Acosh => 2.0 * log + 4.0 * ulp / libm::sqrt((x * x - 1.0).max(ulp)),
            Function::Pow => log * (second * y).abs(),
            Function::Tanh => 1e-5,
            _ => 0.0,
        }
    }
}

/// The points of an operand's interval at which a function takes its extremes: its ends, and both zeros.
/// Each function here is monotonic on either side of zero, or its interval is short.
fn probes<R: Real>(operand: Ball<R>, roundings: f64) -> SmallVec<[f64; 4]> {
    let x = operand.mid.hi();
    let rad = operand.rad + operand.mid.lo().abs() + if x.is_finite() { roundings * x.abs() } else { 0.0 };
    if rad == 0.0 {
        // −0 counts as +0, so both are tried.
        return if x == 0.0 { SmallVec::from_slice(&[0.0, -0.0]) } else { SmallVec::from_slice(&[x]) };
    }
    let mut probes = SmallVec::from_slice(&[(x - rad).next_down(), (x + rad).next_up()]);
    if x.abs() <= rad {
        probes.extend([0.0, -0.0]);
    }
    probes
}

/// The values of `function` over the operands' intervals, with `x` rounded this much more.
fn enclose<R: Real>(
    function: impl Fn(f64, f64) -> f64,
    x: Ball<R>,
    second: Option<Ball<R>>,
    roundings: f64,
) -> Ball<R> {
    let (center, other) = (x.mid.hi(), second.unwrap_or(Ball::ONE));
    let value = function(center, other.mid.hi());
    let ball = Ball::exact(value);
    // Code for a power of a negative base sees at once if the exponent is not whole.
    let seconds = probes(other, 0.0);
    if x.tainted
        || other.tainted
        || (seconds.len() > 1 && other.rad > 0.0 && function(center, other.mid.hi() + 0.5).is_nan())
    {
        return ball.unknown();
    }
    let (mut spread, mut agree) = (0.0, true);
    for first in probes(x, roundings) {
        for &second in &seconds {
            let probed =
                if first == center && first != 0.0 && seconds.len() == 1 { value } else { function(first, second) };
            agree &= if value.is_finite() {
                probed.is_finite()
            } else {
                probed == value || (probed.is_nan() && value.is_nan())
            };
            spread = (probed - value).abs().max(spread);
        }
    }
    match agree {
        true => ball.widened(spread * SLACK + OWN_ERROR * (value.abs() + spread)),
        false if value.is_infinite() && x.is_exact() && other.is_exact() && roundings == 0.0 => ball.tainted_if(true),
        false => ball.unknown(),
    }
}

impl Row {
    fn result<R: Real>(&self, rounding: &Rounding, x: Ball<R>, second: Option<Ball<R>>) -> Ball<R> {
        let scaling = if self.scales { SCALING * rounding.working } else { 0.0 };
        let exact = enclose(self.value, x, second, scaling);
        let (value, other) = (exact.mid.hi(), second.map_or(0.0, |second| second.mid.hi()));
        if x.rad > (self.reach)(value) {
            return exact.unknown();
        }
        if !value.is_finite() {
            // Where overflow saturates, nothing is said of it.
            return rounding.defined(if value.is_nan() || rounding.overflow_shows { exact } else { exact.unknown() });
        }
        let steps = (self.steps)(rounding, x.mid.hi(), other);
        // A result that is too small for f64 is not known to be zero.
        let underflow = if x.is_zero() { 0.0 } else { rounding.tiny + f64::from(self.scales) * rounding.exp_floor() };
        rounding.round(exact.widened(steps * rounding.working * self.floor + underflow), steps, 1)
    }
}

impl Definition for Function {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        shapes::same_float(args)?;
        shapes::joined(args)
    }

    fn forward<R: Real>(&self, cx: &mut Context<R>, args: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
        let (row, rounding) = (self.row(), cx.rounding(out.dtype));
        Ok(pairwise(args, out, |_, x, second| {
            let y = row.result(&rounding, x, (args.len() > 1).then_some(second));
            y.widened(self.shader_error(&rounding, x.mid.hi(), second.mid.hi(), y.mid.hi()))
        }))
    }

    fn backward<R: Real>(&self, cx: &mut Context<R>, step: &Backward<R>, arg: usize) -> Balls<R> {
        let (row, rounding) = (self.row(), cx.rounding(step.output.dtype()));
        // The slope of a periodic function is taken at `x` itself; the others' formulas square or scale it.
        let scaling = if (row.reach)(0.0).is_finite() { 0.0 } else { SCALING * rounding.working };
        gradient(&rounding, step, arg, |at, x, second, upstream| {
            let (y, second) = (step.output.get(at), (step.args.len() > 1).then_some(second));
            // A masked score has the weight 0, and so has its slope.
            if matches!(self, Function::Exp) && x.mid.hi() == f64::NEG_INFINITY && y.is_finite() {
                return if_needed(rounding.product(upstream, y), upstream);
            }
            let slope = enclose(row.slopes[arg], x, second, scaling);
            let least = |operand: Ball<R>| (operand.mid.hi().abs() - operand.rad).max(0.0);
            let may_peak = |second: Ball<R>| [second, x][arg].rad > row.slope_reach[arg](least(x), least(second));
            let slope = if second.is_some_and(may_peak) { slope.unknown() } else { slope };
            let other = second.map_or(0.0, |second| second.mid.hi());
            let steps_at = |other: f64| (row.steps)(&rounding, x.mid.hi(), other);
            let steps = steps_at(other).max(steps_at(row.second_in_slope[arg](other)));
            let size = y.mid.hi().abs();
            let from_result = (row.gain)(size + y.rad).max((row.gain)(least(y))) * y.rad;
            // The slope of `sin` is a `cos`, and the other way round.
            let from_result = from_result
                + match self {
                    Function::Sin | Function::Cos | Function::Cosh => self
                        .shader_error(&rounding, x.mid.hi(), 0.0, size)
                        .max(rounding.sine.min(16.0 * rounding.working)),
                    _ => 0.0,
                };
            // The reference's own formula gives zero in place of a subnormal slope where a square overflows.
            let underflow = rounding.tiny.max(if slope.mid.hi() == 0.0 { f64::MIN_POSITIVE } else { 0.0 });
            let slope = slope.widened(from_result + steps * rounding.working * row.floor + underflow);
            let slope = rounding.round(slope, steps + rounding.division + 4.0, 2);
            let term = rounding.product(upstream, slope);
            // What is constant may send zero without a look at what arrives.
            let is_open = row.ignores[arg](other) && !upstream.is_finite();
            let is_known = y.is_finite() && slope.mid.hi().is_finite() && x.is_finite() && !is_open;
            if_needed(if is_known { term } else { term.unknown() }, upstream)
        })
    }
}
