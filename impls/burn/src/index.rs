//! Gathers and scatters.

use burn::tensor::kind::Basic;
use burn::tensor::{IndexingUpdateOp, Int, module};
use opdiff_oracle::ops::Reduction;
use opdiff_oracle::{Failure, Op};

use crate::Result;
use crate::attrs::refuse;
use crate::value::{Value, with_rank};

/// The result of `op` on `data`, `indices` and, for a scatter, `updates`.
pub fn apply<K: Basic + 'static>(op: &Op, data: Value, indices: Value, updates: Option<Value>) -> Result<Value> {
    match (op, updates) {
        (Op::Gather(attrs), _)
            if data.dtype.is_float() && !data.quantized && is_embedding(&data.shape, &indices.shape, attrs.axis) =>
        {
            Ok(Value::new(module::embedding(data.float()?, indices.typed()?)))
        }
        (Op::Gather(attrs), _) => with_rank!(data.rank(), D => with_rank!(indices.rank(), M in [1, 2, 3, 4, 5] => {
            Ok(Value::new(data.typed::<D, K>()?.take::<M, { D + M - 1 }>(attrs.axis, indices.typed()?)))
        })),
        (Op::IndexSelect(attrs), _) => {
            let count = indices.shape.iter().product();
            let indices = if indices.held_rank() == 1 { indices } else { indices.reshape(&[count])? };
            with_rank!(data.rank(), D => Ok(Value::new(data.typed::<D, K>()?.select(attrs.axis, indices.typed()?))))
        }
        (Op::GatherElements(attrs), _) => {
            with_rank!(data.rank(), D => Ok(Value::new(data.typed::<D, K>()?.gather(attrs.axis, indices.typed()?))))
        }
        (Op::GatherNd(attrs), _) if attrs.batch_dims == 0 => by_tuples::<K>(data, indices, None),
        (Op::ScatterElements(attrs), Some(updates)) => with_rank!(data.rank(), D => {
            let (data, update) = (data.typed::<D, K>()?, update(attrs.reduction)?);
            Ok(Value::new(data.scatter(attrs.axis, indices.typed()?, updates.typed()?, update)))
        }),
        (Op::ScatterNd(attrs), Some(updates)) => {
            by_tuples::<K>(data, indices, Some((updates, update(attrs.reduction)?)))
        }
        _ => refuse(op.name()),
    }
}

/// Whether a gather of floats with these shapes is what `embedding` does.
pub fn is_embedding(table: &[usize], indices: &[usize], axis: i64) -> bool {
    (table.len(), indices.len(), axis) == (2, 2, 0)
}

/// The rank of what index tuples address.
pub fn addressed_rank(data: &[usize], indices: &[usize]) -> Result<usize> {
    let depth = indices.last().filter(|&&depth| depth <= data.len());
    let depth = depth.ok_or_else(|| Failure::error("the index tuples do not fit the data"))?;
    Ok(indices.len() - 1 + data.len() - depth)
}

/// `gather_nd`, or with updates `scatter_nd`. Three ranks vary, so each is kept low to spare the build.
fn by_tuples<K: Basic + 'static>(
    data: Value,
    indices: Value,
    updates: Option<(Value, IndexingUpdateOp)>,
) -> Result<Value> {
    let addressed = addressed_rank(&data.shape, &indices.shape)?;
    with_rank!(data.rank(), D in [1, 2, 3, 4, 5] => with_rank!(indices.rank(), M in [1, 2, 3] => {
        let (data, indices) = (data.typed::<D, K>()?, indices.typed::<M, Int>()?);
        with_rank!(addressed, V => Ok(match updates {
            Some((updates, update)) => Value::new(data.scatter_nd::<M, V>(indices, updates.typed()?, update)),
            None => Value::new(data.gather_nd::<M, V>(indices)),
        }))
    }))
}

/// burn's name for a reduction.
pub fn update(reduction: Reduction) -> Result<IndexingUpdateOp> {
    match reduction {
        Reduction::None => Ok(IndexingUpdateOp::Assign),
        Reduction::Add => Ok(IndexingUpdateOp::Add),
        Reduction::Mul => Ok(IndexingUpdateOp::Mul),
        Reduction::Max => Ok(IndexingUpdateOp::Max),
        Reduction::Min => Ok(IndexingUpdateOp::Min),
        _ => refuse("this reduction"),
    }
}
