//! Arithmetic on integers, which wraps around.

use opdiff_oracle::internal::{Bits, Extreme, Fold, Operator, Primitive, Stairs};
use opdiff_oracle::ops::{Reduce, Scan};
use opdiff_oracle::{DType, Tensor};

use crate::check::{Result, ensure, one_dtype};
use crate::kernel::Known;
use crate::reduce::reduced_shapes;
use crate::shape::{self, broadcast, elements, split, stretched};

type Join = fn(i128, i128) -> i128;

fn narrowed(dtype: DType, shape: &[usize], values: Vec<i128>) -> Known {
    Known(Tensor::from_integers(dtype, shape, &values))
}

fn each(x: &Tensor, dtype: DType, change: fn(i128) -> i128) -> Known {
    narrowed(dtype, x.shape(), x.to_integers().into_iter().map(change).collect())
}

fn pairs(args: &[&Tensor], join: Join) -> Result<Known> {
    one_dtype(args)?;
    let (shape, [a, b]) = (broadcast(args[0].shape(), args[1].shape())?, [0, 1].map(|arg| args[arg].to_integers()));
    let reads = stretched(args[0].shape(), &shape).into_iter().zip(stretched(args[1].shape(), &shape));
    Ok(narrowed(args[0].dtype(), &shape, reads.map(|(first, second)| join(a[first], b[second])).collect()))
}

fn reduced(attrs: &Reduce, x: &Tensor, empty: Option<i128>, join: Join) -> Result<Known> {
    let (kept, shape) = reduced_shapes(attrs, x)?;
    let mut totals = vec![empty; elements(&shape)];
    for (out, value) in stretched(&kept, x.shape()).into_iter().zip(x.to_integers()) {
        totals[out] = Some(totals[out].map_or(value, |total| join(total, value)));
    }
    ensure!(totals.iter().all(Option::is_some), "an empty axis has no extreme");
    Ok(narrowed(x.dtype(), &shape, totals.into_iter().flatten().collect()))
}

fn scanned(attrs: &Scan, x: &Tensor, empty: i128, join: Join) -> Result<Known> {
    let ((outer, len, inner), mut values) = (split(x.shape(), shape::axis(attrs.axis, x.rank())?), x.to_integers());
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
    if extreme == Extreme::Max { i128::max } else { i128::min }
}

/// With the sign of the divisor.
fn modulo(a: i128, b: i128) -> i128 {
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
        Primitive::Bits(Bits::ShiftLeft) => pairs(args, |a, b| a.wrapping_shl(b as u32))?,
        Primitive::Bits(Bits::ShiftRight) => pairs(args, |a, b| a.wrapping_shr(b as u32))?,
        _ if dtype == DType::Bool => return Ok(None),
        Primitive::Arithmetic(Operator::Add) => pairs(args, i128::wrapping_add)?,
        Primitive::Arithmetic(Operator::Sub) => pairs(args, i128::wrapping_sub)?,
        Primitive::Arithmetic(Operator::Mul) => pairs(args, i128::wrapping_mul)?,
        Primitive::Arithmetic(Operator::Div) => pairs(args, |a, b| a.checked_div(b).unwrap_or(0))?,
        Primitive::Remainder(attrs) if attrs.fmod => pairs(args, |a, b| a.checked_rem(b).unwrap_or(0))?,
        Primitive::Remainder(_) => pairs(args, modulo)?,
        Primitive::Extremum(which) => pairs(args, extreme(*which))?,
        Primitive::Negate => each(x, dtype, i128::wrapping_neg),
        Primitive::Stairs(Stairs::Sign) => each(x, dtype, i128::signum),
        Primitive::Stairs(_) => Known(x.clone()),
        Primitive::Cast(attrs) if attrs.to.is_integer() => each(x, attrs.to, |value| value),
        Primitive::Reduce(Fold::Sum, attrs) => reduced(attrs, x, Some(0), i128::wrapping_add)?,
        Primitive::Reduce(Fold::Prod, attrs) => reduced(attrs, x, Some(1), i128::wrapping_mul)?,
        Primitive::Reduce(Fold::Extreme(which), attrs) => reduced(attrs, x, None, extreme(*which))?,
        Primitive::Scan(false, attrs) => scanned(attrs, x, 0, i128::wrapping_add)?,
        Primitive::Scan(true, attrs) => scanned(attrs, x, 1, i128::wrapping_mul)?,
        _ => return Ok(None),
    }))
}
