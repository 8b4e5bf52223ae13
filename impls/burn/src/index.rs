//! Gathers and scatters.

use burn::tensor::{IndexingUpdateOp, Int, Tensor, module};
use opdiff_oracle::Failure;
use opdiff_oracle::ops::Reduction;

use crate::Result;
use crate::call::call;
use crate::functions::NUMBERS;
use crate::rows::attrs::refuse;
use crate::rows::{Literal, rows};
use crate::value::Value;

rows! { _ =>
    Gather(attrs) [x indices] {"dtypes": NUMBERS, "index_ranks": [1, 2, 3, 4, 5], "without": ["negative_index"]} => {
        let (rank, index_rank) = (x.rank(), indices.rank());
        if x.dtype.is_float() && !x.quantized && (rank, index_rank, attrs.axis) == (2, 2, 0) {
            return call!(floats(x) [] x: Tensor<2, K>, indices: Tensor<2, Int> => module::embedding(x, indices));
        }
        call!(
            numbers(x) [D = rank, M = index_rank in 1 2 3 4 5] x: Tensor<D, K>, indices: Tensor<M, Int>;
            axis = attrs.axis => x.take::<M, { D + M - 1 }>(axis, indices)
        )
    };
    IndexSelect(attrs) [x indices] {"dtypes": NUMBERS, "without": ["negative_index"]} => {
        let (rank, count) = (x.rank(), indices.shape.iter().product());
        let indices = if indices.held_rank() == 1 { indices } else { indices.reshape(&[count])? };
        call!(numbers(x) [D = rank] x: Tensor<D, K>, indices: Tensor<1, Int>; axis = attrs.axis => x.select(axis, indices))
    };
    GatherElements(attrs) [x indices] {"dtypes": NUMBERS, "without": ["negative_index", "narrow_indices"]} => {
        let rank = x.rank();
        call!(numbers(x) [D = rank] x: Tensor<D, K>, indices: Tensor<D, Int>; axis = attrs.axis => x.gather(axis, indices))
    };
    // Three ranks vary in the ops on tuples, so each is kept low to spare the build.
    GatherNd(_) [x indices] {
        "dtypes": NUMBERS, "ranks": [1, 2, 3, 4, 5], "index_ranks": [1, 2, 3], "batch_dims": [0],
        "without": ["negative_index"],
    } => {
        let (rank, index_rank, addressed) = (x.rank(), indices.rank(), addressed_rank(&x, &indices)?);
        call!(
            numbers(x) [D = rank in 1 2 3 4 5, M = index_rank in 1 2 3, V = addressed]
            x: Tensor<D, K>, indices: Tensor<M, Int> => x.gather_nd::<M, V>(indices)
        )
    };
    // The result of a repeated index is documented as undefined in the other combinations.
    ScatterElements(attrs) [x indices new] {
        "dtypes": NUMBERS,
        "without": ["negative_index", "narrow_indices"],
        "any_of": [
            {"reduction": ["add"]},
            {"reduction": ["mul", "max", "min"], "backward": false},
            {"without": ["repeated_index"]},
        ],
    } => {
        let rank = x.rank();
        call!(
            numbers(x) [D = rank] x: Tensor<D, K>, indices: Tensor<D, Int>, new: Tensor<D, K>;
            axis = attrs.axis, join = update(attrs.reduction)? => x.scatter(axis, indices, new, join)
        )
    };
    ScatterNd(attrs) [x indices new] {
        "dtypes": NUMBERS, "ranks": [1, 2, 3, 4, 5], "index_ranks": [1, 2, 3], "without": ["negative_index"],
        "any_of": [{"reduction": ["add"]}, {"without": ["repeated_index"]}],
    } => {
        let (rank, index_rank, addressed) = (x.rank(), indices.rank(), addressed_rank(&x, &indices)?);
        call!(
            numbers(x) [D = rank in 1 2 3 4 5, M = index_rank in 1 2 3, V = addressed]
            x: Tensor<D, K>, indices: Tensor<M, Int>, new: Tensor<V, K>;
            join = update(attrs.reduction)? => x.scatter_nd::<M, V>(indices, new, join)
        )
    };
    IndexAdd(attrs) [x indices new] {} => {
        let rank = x.rank();
        call!(
            floats(x) [D = rank] x: Tensor<D, K>, indices: Tensor<1, Int>, new: Tensor<D, K>;
            axis = attrs.axis => x.select_assign(axis, indices, new, IndexingUpdateOp::Add)
        )
    };
}

/// The rank of what index tuples address.
fn addressed_rank(data: &Value, indices: &Value) -> Result<usize> {
    let depth = indices.shape.last().filter(|&&depth| depth <= data.rank());
    Ok(indices.rank() + data.rank()
        - 1
        - depth.ok_or_else(|| Failure::error("the index tuples do not fit the data"))?)
}

impl Literal for IndexingUpdateOp {
    fn literal(&self) -> String {
        format!("IndexingUpdateOp::{self:?}")
    }
}

fn update(reduction: Reduction) -> Result<IndexingUpdateOp> {
    match reduction {
        Reduction::None => Ok(IndexingUpdateOp::Assign),
        Reduction::Add => Ok(IndexingUpdateOp::Add),
        Reduction::Mul => Ok(IndexingUpdateOp::Mul),
        Reduction::Max => Ok(IndexingUpdateOp::Max),
        Reduction::Min => Ok(IndexingUpdateOp::Min),
        _ => refuse("this reduction"),
    }
}
