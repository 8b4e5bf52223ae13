//! The ops that rearrange data.

use opdiff_oracle::Op;
use opdiff_oracle::ops::PadMode;

use super::operand::{Operand, with_shape};
use crate::Result;
use crate::attrs::{counts, refuse};
use crate::rust_test::float;
use crate::view::{expanded, margins, slices};

pub fn call(op: &Op, args: &[Operand]) -> Result<String> {
    let x = &args[0];
    Ok(match op {
        Op::Reshape(attrs) => with_shape(&x.code, "reshape", &counts(&attrs.shape)?),
        Op::Expand(attrs) => with_shape(&x.code, "expand", &expanded(&x.shape, &counts(&attrs.shape)?)),
        Op::Permute(attrs) => {
            format!("{x}.permute({:?})", attrs.perm.clone().unwrap_or_else(|| (0..x.rank() as i64).rev().collect()))
        }
        Op::Flip(attrs) if attrs.axes.is_empty() => format!("{x}.flip([0; 0])"),
        Op::Flip(attrs) => format!("{x}.flip({:?})", attrs.axes),
        Op::Slice(attrs) => {
            let slice =
                |slice: &burn::tensor::Slice| format!("Slice::new({}, {:?}, {})", slice.start, slice.end, slice.step);
            format!("{x}.slice([{}])", slices(attrs, &x.shape)?.iter().map(slice).collect::<Vec<_>>().join(", "))
        }
        Op::Concat(attrs) => {
            let all: Vec<&str> = args.iter().map(|arg| arg.code.as_str()).collect();
            format!("Tensor::cat(vec![{}], {})", all.join(", "), attrs.axis)
        }
        Op::Tile(attrs) => format!("{x}.repeat(&{:?})", counts(&attrs.repeats)?),
        Op::Where(_) => {
            let rank = args.iter().map(Operand::rank).max().unwrap_or_default();
            let [condition, a, b] = [0, 1, 2].map(|at| args[at].unsqueezed(rank));
            // The last operand is evaluated first, so it may not take the only handle from another.
            let is_repeated = args[..2].iter().any(|arg| arg.code.strip_suffix(".clone()") == Some(&args[2].code));
            let b = if is_repeated { b.replacen(&args[2].code, &format!("{}.clone()", args[2]), 1) } else { b };
            format!("{b}.mask_where({condition}, {a})")
        }
        Op::Pad(attrs) => {
            let mode = match attrs.mode {
                PadMode::Constant => format!("Constant({})", float(attrs.constant_value.into(), "f32")),
                other => format!("{other:?}"),
            };
            format!("{x}.pad({:?}, PadMode::{mode})", margins(attrs, x.rank())?)
        }
        _ => return refuse(op.name()),
    })
}
