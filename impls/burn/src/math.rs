//! Arithmetic, reductions and scans on floats.

use burn::tensor::{Tensor, activation};
use opdiff_oracle::Op;
use opdiff_oracle::ops::Reduce;

use crate::Result;
use crate::attrs::{axes, refuse, require};
use crate::value::{Value, map_float, to_burn, with_rank};

/// The result of `op` on `x` and, if it takes two operands, `other`.
pub fn apply(op: &Op, x: Value, other: Option<Value>) -> Result<Value> {
    match (op, other) {
        (Op::Matmul(_), Some(other)) if x.rank() < 2 || other.rank() < 2 => refuse("matmul with a vector"),
        (_, Some(other)) => {
            let rank = x.rank().max(other.rank());
            let value = with_rank!(rank.max(1), D => binary::<D>(op, x.unsqueezed()?, other.unsqueezed()?))?;
            Ok(value.scalar_if(rank == 0))
        }
        (Op::Cast(attrs), _) => {
            require(attrs.to.is_float(), "it casts between floats")?;
            map_float!(x, x => x.cast(to_burn(attrs.to)?))
        }
        (Op::Sum(attrs) | Op::Mean(attrs) | Op::Prod(attrs) | Op::Max(attrs) | Op::Min(attrs), _) => {
            reduce(op, attrs, x)
        }
        _ => with_rank!(x.rank(), D => along_axis::<D>(op, x.float()?)),
    }
}

fn binary<const D: usize>(op: &Op, a: Tensor<D>, b: Tensor<D>) -> Result<Value> {
    Ok(Value::new(match op {
        Op::Add(_) => a + b,
        Op::Sub(_) => a - b,
        Op::Mul(_) => a * b,
        Op::Div(_) => a / b,
        Op::Maximum(_) => a.max_pair(b),
        Op::Minimum(_) => a.min_pair(b),
        Op::Remainder(attrs) if attrs.fmod => a.fmod(b),
        Op::Remainder(_) => a.remainder(b),
        Op::Matmul(_) => a.matmul(b),
        _ => return refuse(op.name()),
    }))
}

fn along_axis<const D: usize>(op: &Op, x: Tensor<D>) -> Result<Value> {
    Ok(Value::new(match op {
        Op::Cumsum(attrs) if !attrs.exclusive && !attrs.reverse => x.cumsum(attrs.axis),
        Op::Cumprod(attrs) if !attrs.exclusive && !attrs.reverse => x.cumprod(attrs.axis),
        Op::Softmax(attrs) => activation::softmax(x, attrs.axis),
        Op::LogSoftmax(attrs) => activation::log_softmax(x, attrs.axis),
        _ => return refuse(op.name()),
    }))
}

fn reduce(op: &Op, attrs: &Reduce, x: Value) -> Result<Value> {
    let stated = attrs.axes.as_deref().filter(|axes| !axes.is_empty());
    let (rank, reduced) = (x.rank(), axes(stated, x.rank())?);
    let result = with_rank!(x.held_rank(), D => Ok(fold::<D>(op, x.float()?, stated)))?;
    match (stated, attrs.keepdims) {
        (None, keepdims) => result.reshape(&vec![1; if keepdims { rank } else { 0 }]),
        (Some(_), true) => Ok(result),
        (Some(_), false) => {
            let kept = (0..rank).filter(|axis| !reduced.contains(axis));
            let shape: Vec<usize> = kept.map(|axis| result.shape[axis]).collect();
            result.reshape(&shape)
        }
    }
}

/// Over all elements to shape `[1]`, or over some axes, which stay.
fn fold<const D: usize>(op: &Op, x: Tensor<D>, axes: Option<&[i64]>) -> Value {
    match (op, axes) {
        (Op::Sum(_), None) => Value::new(x.sum()),
        (Op::Sum(_), Some(&[axis])) => Value::new(x.sum_dim(axis)),
        (Op::Sum(_), Some(axes)) => Value::new(x.sum_dims(axes)),
        (Op::Mean(_), None) => Value::new(x.mean()),
        (Op::Mean(_), Some(axes)) => Value::new(x.mean_dims(axes)),
        (Op::Prod(_), None) => Value::new(x.prod()),
        (Op::Prod(_), Some(axes)) => Value::new(x.prod_dims(axes)),
        (Op::Max(_), None) => Value::new(x.max()),
        (Op::Max(_), Some(axes)) => Value::new(x.max_dims(axes)),
        (_, None) => Value::new(x.min()),
        (_, Some(axes)) => Value::new(x.min_dims(axes)),
    }
}
