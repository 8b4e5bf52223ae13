//! Arithmetic, reductions and scans.

use opdiff_oracle::Op;
use opdiff_oracle::ops::Reduce;

use super::operand::{Operand, with_shape};
use crate::Result;
use crate::attrs::{axes, refuse};
use crate::value::to_burn;

pub fn call(op: &Op, args: &[Operand]) -> Result<String> {
    let (x, name) = (&args[0], op.name());
    let binary = |method: &str| {
        let rank = x.rank().max(args[1].rank());
        format!("{}.{method}({})", x.unsqueezed(rank), args[1].unsqueezed(rank))
    };
    Ok(match op {
        Op::Remainder(attrs) if attrs.fmod => binary("fmod"),
        Op::Add(_) | Op::Sub(_) | Op::Mul(_) | Op::Div(_) | Op::Remainder(_) | Op::Matmul(_) => binary(name),
        Op::Maximum(_) => binary("max_pair"),
        Op::Minimum(_) => binary("min_pair"),
        Op::Cast(attrs) => format!("{x}.cast(DType::{:?})", to_burn(attrs.to)?),
        Op::Sum(attrs) | Op::Mean(attrs) | Op::Prod(attrs) | Op::Max(attrs) | Op::Min(attrs) => reduce(name, attrs, x)?,
        Op::Cumsum(attrs) | Op::Cumprod(attrs) => format!("{x}.{name}({})", attrs.axis),
        Op::Softmax(attrs) | Op::LogSoftmax(attrs) => format!("activation::{name}({x}, {})", attrs.axis),
        _ => return refuse(name),
    })
}

fn reduce(name: &str, attrs: &Reduce, x: &Operand) -> Result<String> {
    let Some(stated) = attrs.axes.as_deref().filter(|axes| !axes.is_empty()) else {
        let whole = format!("{x}.{name}()");
        return Ok(if attrs.keepdims && x.rank() > 1 {
            with_shape(&whole, "reshape", &vec![1; x.rank()])
        } else {
            whole
        });
    };
    let folded = match (name, stated) {
        ("sum", [axis]) => format!("{x}.sum_dim({axis})"),
        _ => format!("{x}.{name}_dims(&{stated:?})"),
    };
    let reduced = axes(Some(stated), x.rank())?;
    let kept: Vec<usize> = (0..x.rank()).filter(|axis| !reduced.contains(axis)).map(|axis| x.shape[axis]).collect();
    Ok(if attrs.keepdims { folded } else { with_shape(&folded, "reshape", &kept) })
}
