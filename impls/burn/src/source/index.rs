//! Gathers and scatters.

use opdiff_oracle::Op;

use super::operand::{Operand, with_shape};
use crate::Result;
use crate::attrs::refuse;
use crate::index::{addressed_rank, is_embedding, update};

pub fn call(op: &Op, args: &[Operand]) -> Result<String> {
    let (data, indices) = (&args[0], &args[1]);
    let tuple_ranks =
        || addressed_rank(&data.shape, &indices.shape).map(|rank| format!("<{}, {rank}>", indices.rank()));
    Ok(match op {
        Op::Gather(attrs)
            if data.dtype.is_float() && !data.quantized && is_embedding(&data.shape, &indices.shape, attrs.axis) =>
        {
            format!("module::embedding({data}, {indices})")
        }
        Op::Gather(attrs) => {
            format!(
                "{data}.take::<{}, {}>({}, {indices})",
                indices.rank(),
                data.rank() + indices.rank() - 1,
                attrs.axis
            )
        }
        Op::IndexSelect(attrs) if indices.rank() <= 1 => format!("{data}.select({}, {indices})", attrs.axis),
        Op::IndexSelect(attrs) => {
            let flat = with_shape(&indices.code, "reshape", &[indices.shape.iter().product()]);
            format!("{data}.select({}, {flat})", attrs.axis)
        }
        Op::GatherElements(attrs) => format!("{data}.gather({}, {indices})", attrs.axis),
        Op::GatherNd(_) => format!("{data}.gather_nd::{}({indices})", tuple_ranks()?),
        Op::ScatterElements(attrs) => {
            format!(
                "{data}.scatter({}, {indices}, {}, IndexingUpdateOp::{:?})",
                attrs.axis,
                args[2],
                update(attrs.reduction)?
            )
        }
        Op::ScatterNd(attrs) => {
            let (ranks, update) = (tuple_ranks()?, update(attrs.reduction)?);
            format!("{data}.scatter_nd::{ranks}({indices}, {}, IndexingUpdateOp::{update:?})", args[2])
        }
        _ => return refuse(op.name()),
    })
}
