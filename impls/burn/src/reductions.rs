//! Reductions, scans and orderings.

use burn::tensor::activation;

use crate::Result;
use crate::call::call;
use crate::rows::attrs::{count, reduced, refuse};
use crate::rows::rows;
use crate::value::Value;

rows! { _ =>
    Sum(attrs) [x] {} => reduce(&attrs.axes, attrs.keepdims, x, |x, axes| match axes[..] {
        [] => call!(numbers x => x.sum()),
        [axis] => call!(numbers x; axis => x.sum_dim(axis)),
        _ => call!(numbers x; axes => x.sum_dims(&axes)),
    });
    Mean(attrs) [x] {} => reduce(&attrs.axes, attrs.keepdims, x, |x, axes| match axes[..] {
        [] => call!(floats x => x.mean()),
        [axis] => call!(floats x; axis => x.mean_dim(axis)),
        _ => call!(floats x; axes => x.mean_dims(&axes)),
    });
    Prod(attrs) [x] {} => reduce(&attrs.axes, attrs.keepdims, x, |x, axes| match axes[..] {
        [] => call!(numbers x => x.prod()),
        [axis] => call!(numbers x; axis => x.prod_dim(axis)),
        _ => call!(numbers x; axes => x.prod_dims(&axes)),
    });
    Max(attrs) [x] {"without": ["empty_reduction"]} => reduce(&attrs.axes, attrs.keepdims, x, |x, axes| match axes[..] {
        [] => call!(numbers x => x.max()),
        [axis] => call!(numbers x; axis => x.max_dim(axis)),
        _ => call!(numbers x; axes => x.max_dims(&axes)),
    });
    Min(attrs) [x] {"without": ["empty_reduction"]} => reduce(&attrs.axes, attrs.keepdims, x, |x, axes| match axes[..] {
        [] => call!(numbers x => x.min()),
        [axis] => call!(numbers x; axis => x.min_dim(axis)),
        _ => call!(numbers x; axes => x.min_dims(&axes)),
    });
    Variance(attrs) [x] {"correction": [0, 1], "without": ["several_axes"], "ranks": [1, 2, 3, 4, 5, 6]} => {
        let axes = Some(attrs.axes.clone().unwrap_or(vec![0]));
        reduce(&axes, attrs.keepdims, x, |x, axes| match axes[..] {
            [axis] if attrs.correction == 1 => call!(floats x; axis => x.var(axis)),
            [axis] => call!(floats x; axis => x.var_bias(axis)),
            _ => refuse("a variance over several axes"),
        })
    };
    Cumsum(attrs) [x] {"exclusive": [0], "reverse": [0]} => call!(numbers x; axis = attrs.axis => x.cumsum(axis));
    Cumprod(attrs) [x] {"exclusive": [0], "reverse": [0]} => call!(numbers x; axis = attrs.axis => x.cumprod(axis));
    Softmax(attrs) [x] {} => call!(floats x; axis = attrs.axis => activation::softmax(x, axis));
    LogSoftmax(attrs) [x] {} => call!(floats x; axis = attrs.axis => activation::log_softmax(x, axis));
    ArgMax(attrs) [x] {"select_last_index": [0]} =>
        reduce(&Some(vec![attrs.axis]), attrs.keepdims, x, |x, axes| call!(numbers x; axis = axes[0] => x.argmax(axis)));
    ArgMin(attrs) [x] {"select_last_index": [0]} =>
        reduce(&Some(vec![attrs.axis]), attrs.keepdims, x, |x, axes| call!(numbers x; axis = axes[0] => x.argmin(axis)));
    MaxWithIndex(attrs) [x] {"select_last_index": [0], "keepdims": [1]} =>
        call!(numbers x; axis = attrs.axis => x.max_dim_with_indices(axis));
    MinWithIndex(attrs) [x] {"select_last_index": [0], "keepdims": [1]} =>
        call!(numbers x; axis = attrs.axis => x.min_dim_with_indices(axis));
    ArgSort(attrs) [x] {"stable": [0]} => match attrs.descending {
        true => call!(numbers x; axis = attrs.axis => x.argsort_descending(axis)),
        false => call!(numbers x; axis = attrs.axis => x.argsort(axis)),
    };
    Sort(attrs) [x] {"stable": [0]} => match attrs.descending {
        true => call!(numbers x; axis = attrs.axis => x.sort_descending_with_indices(axis)),
        false => call!(numbers x; axis = attrs.axis => x.sort_with_indices(axis)),
    };
    TopK(attrs) [x] {"largest": [1], "without": ["empty"]} =>
        call!(numbers x; k = count(attrs.k)?, axis = attrs.axis => x.topk_with_indices(k, axis));
}

/// `fold` reduces the axes that it is given and keeps them, or with none reduces all to shape `[1]`.
fn reduce(
    stated: &Option<Vec<i64>>,
    keepdims: bool,
    x: Value,
    fold: impl FnOnce(Value, Vec<i64>) -> Result<Value>,
) -> Result<Value> {
    let (axes, listed) = (reduced(stated, x.rank())?, stated.clone().unwrap_or_default());
    let length = |(axis, &len): (usize, &usize)| if axes.contains(&axis) { keepdims.then_some(1) } else { Some(len) };
    let shape: Vec<usize> = x.shape.iter().enumerate().filter_map(length).collect();
    let is_shaped = if listed.is_empty() { shape.len() <= 1 } else { keepdims };
    let y = fold(x, listed)?;
    if is_shaped { Ok(y) } else { y.reshape(&shape) }
}
