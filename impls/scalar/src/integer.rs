//! Arithmetic on integers, which wraps around.

use opdiff_oracle::internal::{Bits, Extreme, Fold, Operator, Primitive, Stairs};
use opdiff_oracle::ops::{Reduce, Scan};
use opdiff_oracle::{DType, Tensor};

use crate::check::{Result, ensure, one_dtype};
use crate::kernel::Known;
use crate::reduce::shapes;
use crate::shape::{self, broadcast, elements, split, stretched};

type Join = fn(i64, i64) -> i64;

/// The tensor that has the low bits of each value.
fn narrowed(dtype: DType, shape: &[usize], mut values: Vec<i64>) -> Known {
    let (spare, is_signed) = (64 - 8 * dtype.size(), dtype.round(-1.0) < 0.0);
    for value in values.iter_mut().filter(|_| dtype != DType::Bool) {
        *value = if is_signed { *value << spare >> spare } else { ((*value as u64) << spare >> spare) as i64 };
    }
    Known(Tensor::new(shape, values).cast(dtype))
}

fn each(x: &Tensor, dtype: DType, change: fn(i64) -> i64) -> Known {
    narrowed(dtype, x.shape(), x.to_vec().into_iter().map(change).collect())
}

fn pairs(args: &[&Tensor], join: Join) -> Result<Known> {
    one_dtype(args)?;
    let (shape, [a, b]) = (broadcast(args[0].shape(), args[1].shape())?, [0, 1].map(|arg| args[arg].to_vec::<i64>()));
    let reads = stretched(args[0].shape(), &shape).into_iter().zip(stretched(args[1].shape(), &shape));
    Ok(narrowed(args[0].dtype(), &shape, reads.map(|(first, second)| join(a[first], b[second])).collect()))
}

fn reduced(attrs: &Reduce, x: &Tensor, empty: Option<i64>, join: Join) -> Result<Known> {
    let (kept, shape) = shapes(attrs, x)?;
    let mut totals = vec![empty; elements(&shape)];
    for (out, value) in stretched(&kept, x.shape()).into_iter().zip(x.to_vec()) {
        totals[out] = Some(totals[out].map_or(value, |total| join(total, value)));
    }
    ensure!(totals.iter().all(Option::is_some), "an empty axis has no extreme");
    Ok(narrowed(x.dtype(), &shape, totals.into_iter().flatten().collect()))
}

fn scanned(attrs: &Scan, x: &Tensor, empty: i64, join: Join) -> Result<Known> {
    let ((outer, len, inner), mut values) = (split(x.shape(), shape::axis(attrs.axis, x.rank())?), x.to_vec::<i64>());
    for line in 0..outer * inner {
        let mut total = empty;
        for step in (0..len).map(|step| if attrs.reverse { len - 1 - step } else { step }) {
            let value = &mut values[(line / inner * len + step) * inner + line % inner];
            let before = total;
            total = join(total, *value);
            *value = if attrs.exclusive { before } else { total };
        }
    }
    Ok(narrowed(x.dtype(), x.shape(), values))
}

fn extreme(extreme: Extreme) -> Join {
    if extreme == Extreme::Max { i64::max } else { i64::min }
}

/// With the sign of the divisor.
fn modulo(a: i64, b: i64) -> i64 {
    let rest = a.checked_rem(b).unwrap_or(0);
    if rest != 0 && (rest < 0) != (b < 0) { rest + b } else { rest }
}

/// The result, if the primitive computes on integers or bools here. A division by zero gives zero.
pub(crate) fn computed(primitive: &Primitive, args: &[&Tensor]) -> Result<Option<Known>> {
    let (x, dtype) = (args[0], args[0].dtype());
    Ok(Some(match primitive {
        _ if dtype.is_float() => return Ok(None),
        Primitive::Bits(Bits::And) => pairs(args, |a, b| a & b)?,
        Primitive::Bits(Bits::Or) => pairs(args, |a, b| a | b)?,
        Primitive::Bits(Bits::Xor) => pairs(args, |a, b| a ^ b)?,
        _ if dtype == DType::Bool => return Ok(None),
        Primitive::Arithmetic(Operator::Add) => pairs(args, i64::wrapping_add)?,
        Primitive::Arithmetic(Operator::Sub) => pairs(args, i64::wrapping_sub)?,
        Primitive::Arithmetic(Operator::Mul) => pairs(args, i64::wrapping_mul)?,
        Primitive::Arithmetic(Operator::Div) => pairs(args, |a, b| a.checked_div(b).unwrap_or(0))?,
        Primitive::Remainder(attrs) if attrs.fmod => pairs(args, |a, b| a.checked_rem(b).unwrap_or(0))?,
        Primitive::Remainder(_) => pairs(args, modulo)?,
        Primitive::Extremum(which) => pairs(args, extreme(*which))?,
        Primitive::Negate => each(x, dtype, i64::wrapping_neg),
        Primitive::Stairs(Stairs::Sign) => each(x, dtype, i64::signum),
        Primitive::Stairs(_) => Known(x.clone()),
        Primitive::Cast(attrs) if attrs.to.is_integer() => each(x, attrs.to, |value| value),
        Primitive::Reduce(Fold::Sum, attrs) => reduced(attrs, x, Some(0), i64::wrapping_add)?,
        Primitive::Reduce(Fold::Prod, attrs) => reduced(attrs, x, Some(1), i64::wrapping_mul)?,
        Primitive::Reduce(Fold::Extreme(which), attrs) => reduced(attrs, x, None, extreme(*which))?,
        Primitive::Scan(false, attrs) => scanned(attrs, x, 0, i64::wrapping_add)?,
        Primitive::Scan(true, attrs) => scanned(attrs, x, 1, i64::wrapping_mul)?,
        _ => return Ok(None),
    }))
}
