//! Arithmetic, functions of each element, reductions and orderings.

use candle_core::{Module, Tensor};
use candle_nn::{Activation, PReLU, ops};
use opdiff_oracle::json;
use opdiff_oracle::ops::{Approximation, Reduce};

use crate::refusal::Result;
use crate::rows::attrs::{axis, expanded, only, reduced, refuse};
use crate::rows::rows;
use crate::value::{FLOATS, MATMUL_FLOATS, Value, call, dtype};

rows! { _ =>
    Add(_) [a b] {} => call!(a, b => a.broadcast_add(&b)?);
    Sub(_) [a b] {} => call!(a, b => a.broadcast_sub(&b)?);
    Mul(_) [a b] {} => call!(a, b => a.broadcast_mul(&b)?);
    Div(_) [a b] {} => call!(a, b => a.broadcast_div(&b)?);
    Maximum(_) [a b] {} => call!(a, b => a.broadcast_maximum(&b)?);
    Minimum(_) [a b] {} => call!(a, b => a.broadcast_minimum(&b)?);
    Pow(_) [a b] {} => call!(a, b => a.broadcast_pow(&b)?);
    Equal(_) [a b] {} => call!(a, b => a.broadcast_eq(&b)?);
    NotEqual(_) [a b] {} => call!(a, b => a.broadcast_ne(&b)?);
    Less(_) [a b] {} => call!(a, b => a.broadcast_lt(&b)?);
    LessEqual(_) [a b] {} => call!(a, b => a.broadcast_le(&b)?);
    Greater(_) [a b] {} => call!(a, b => a.broadcast_gt(&b)?);
    GreaterEqual(_) [a b] {} => call!(a, b => a.broadcast_ge(&b)?);
    Abs(_) [x] {"dtypes": FLOATS} => call!(x => x.abs()?);
    Neg(_) [x] {"dtypes": FLOATS} => call!(x => x.neg()?);
    Sign(_) [x] {"dtypes": FLOATS} => call!(x => x.sign()?);
    Floor(_) [x] {} => call!(x => x.floor()?);
    Ceil(_) [x] {} => call!(x => x.ceil()?);
    Reciprocal(_) [x] {} => call!(x => x.recip()?);
    Sqrt(_) [x] {} => call!(x => x.sqrt()?);
    Exp(_) [x] {} => call!(x => x.exp()?);
    Log(_) [x] {} => call!(x => x.log()?);
    Erf(_) [x] {} => call!(x => x.erf()?);
    Sin(_) [x] {} => call!(x => x.sin()?);
    Cos(_) [x] {} => call!(x => x.cos()?);
    Tanh(_) [x] {} => call!(x => x.tanh()?);
    Relu(_) [x] {} => call!(x => x.relu()?);
    Sigmoid(_) [x] {} => call!(x => ops::sigmoid(&x)?);
    HardSwish(_) [x] {} => call!(x => Activation::HardSwish.forward(&x)?);
    Cast(attrs) [x] {"to": ["f16", "bf16", "f32", "f64", "u8", "u32", "i64"]} =>
        call!(x; to = dtype(attrs.to)? => x.to_dtype(to)?);
    Where(_) [condition a b] {} => {
        let shape = expanded(condition.shape(), &expanded(a.shape(), b.shape()));
        let [condition, a, b] = [condition, a, b].map(|x| call!(x; shape = shape.clone() => x.broadcast_as(shape)?));
        let (condition, a, b) = (condition?, a?, b?);
        call!(condition, a, b => condition.where_cond(&a, &b)?)
    };
    Clip(attrs) [x] {"dtypes": FLOATS} => match (attrs.min.map(f64::from), attrs.max.map(f64::from)) {
        (Some(min), Some(max)) => call!(x; min, max => x.clamp(min, max)?),
        (Some(min), None) => call!(x; min => x.maximum(min)?),
        (None, Some(max)) => call!(x; max => x.minimum(max)?),
        (None, None) => call!(x => x.clone()),
    };
    AddScalar(attrs) [x] {} => call!(x; value = f64::from(attrs.value) => x.affine(1.0, value)?);
    SubScalar(attrs) [x] {} => call!(x; value = f64::from(attrs.value) => (&x - value)?);
    MulScalar(attrs) [x] {} => call!(x; value = f64::from(attrs.value) => x.affine(value, 0.0)?);
    DivScalar(attrs) [x] {} => call!(x; value = f64::from(attrs.value) => (&x / value)?);
    PowScalar(attrs) [x] {} => match f64::from(attrs.value) {
        2.0 => call!(x => x.sqr()?),
        value => call!(x; value => x.powf(value)?),
    };
    LeakyRelu(attrs) [x] {} => call!(x; alpha = f64::from(attrs.alpha) => ops::leaky_relu(&x, alpha)?);
    Elu(attrs) [x] {} => call!(x; alpha = f64::from(attrs.alpha) => x.elu(alpha)?);
    Silu(_) [x] {"alpha": [1]} => call!(x => x.silu()?);
    HardSigmoid(_) [x] {"alpha": [1.0 / 6.0], "beta": [0.5], "dtypes": ["f32", "f16", "bf16"]} =>
        call!(x => ops::hard_sigmoid(&x)?);
    Gelu(attrs) [x] {} => match attrs.approximate {
        Approximation::Tanh => call!(x => x.gelu()?),
        _ => call!(x => x.gelu_erf()?),
    };
    PRelu(_) [x slope] {} => {
        let (slopes, from_channels) = (slope.shape().iter().product::<usize>(), x.rank().saturating_sub(1));
        let by_channel = slope.rank() >= from_channels && x.rank() > 1 && slope.shape()[slope.rank() - from_channels] == slopes;
        only(slopes == 1 || by_channel, "a slope that varies along another axis than the channels")?;
        call!(x, slope; is_one = slopes == 1 => PReLU::new(slope.flatten_all()?, is_one).forward(&x)?)
    };
    SwiGlu(_) [a b] {"alpha": [1], "ranks": [1, 2, 3, 4, 5, 6]} => {
        only(a.shape() == b.shape(), "halves of unequal shape")?;
        call!(a, b; last = a.rank() - 1 => ops::swiglu(&Tensor::cat(&[&a, &b], last)?)?)
    };

    Sum(attrs) [x] {} => match reduced(&attrs.axes, x.rank())? {
        axes if attrs.keepdims => call!(x; axes => x.sum_keepdim(axes)?),
        axes if axes.len() == x.rank() => call!(x => x.sum_all()?),
        axes => call!(x; axes => x.sum(axes)?),
    };
    Mean(attrs) [x] {} => match reduced(&attrs.axes, x.rank())? {
        axes if attrs.keepdims => call!(x; axes => x.mean_keepdim(axes)?),
        axes if axes.len() == x.rank() => call!(x => x.mean_all()?),
        axes => call!(x; axes => x.mean(axes)?),
    };
    Max(attrs) [x] (extreme()) => match one_or_all(attrs, &x)? {
        Some(axis) if attrs.keepdims => call!(x; axis => x.max_keepdim(axis)?),
        Some(axis) => call!(x; axis => x.max(axis)?),
        None => call!(x => x.max_all()?),
    };
    Min(attrs) [x] (extreme()) => match one_or_all(attrs, &x)? {
        Some(axis) if attrs.keepdims => call!(x; axis => x.min_keepdim(axis)?),
        Some(axis) => call!(x; axis => x.min(axis)?),
        None => call!(x => x.min_all()?),
    };
    Variance(attrs) [x] {"correction": [1], "without": ["several_axes"]} => match reduced(&attrs.axes, x.rank())?[..] {
        [axis] if attrs.keepdims => call!(x; axis => x.var_keepdim(axis)?),
        [axis] => call!(x; axis => x.var(axis)?),
        _ => refuse("a variance over other than one axis"),
    };
    LogSumExp(attrs) [x] {"keepdims": [0], "without": ["empty"]} =>
        call!(x; axes = reduced(&attrs.axes, x.rank())? => x.log_sum_exp(axes)?);
    Cumsum(attrs) [x] {"dtypes": MATMUL_FLOATS, "exclusive": [0], "reverse": [0]} => {
        // candle multiplies by a square matrix, by design. On a long axis that would pass for a hang.
        let axis = axis(attrs.axis, x.rank())?;
        only(x.shape()[axis] <= 2048, "cumsum along more than 2048 elements")?;
        call!(x; axis => x.cumsum(axis)?)
    };
    Softmax(attrs) [x] {} => match axis(attrs.axis, x.rank())? {
        // Models use the fused kernel where they can: it has no backward pass, and takes no strided view.
        axis if axis + 1 == x.rank() => call!(x; axis => if x.is_contiguous() && !x.track_op() {
            ops::softmax_last_dim(&x)?
        } else {
            ops::softmax(&x, axis)?
        }),
        axis => call!(x; axis => ops::softmax(&x, axis)?),
    };
    LogSoftmax(attrs) [x] {} => call!(x; axis = axis(attrs.axis, x.rank())? => ops::log_softmax(&x, axis)?);
    // candle's indices are u32, and later nodes expect i64.
    ArgMax(attrs) [x] {"select_last_index": [0]} => match axis(attrs.axis, x.rank())? {
        axis if attrs.keepdims => call!(x; axis => x.argmax_keepdim(axis)?.to_dtype(candle_core::DType::I64)?),
        axis => call!(x; axis => x.argmax(axis)?.to_dtype(candle_core::DType::I64)?),
    };
    ArgMin(attrs) [x] {"select_last_index": [0]} => match axis(attrs.axis, x.rank())? {
        axis if attrs.keepdims => call!(x; axis => x.argmin_keepdim(axis)?.to_dtype(candle_core::DType::I64)?),
        axis => call!(x; axis => x.argmin(axis)?.to_dtype(candle_core::DType::I64)?),
    };
    ArgSort(attrs) [x] {"with": ["last_axis"], "stable": [0]} =>
        call!(x; ascending = !attrs.descending =>
            x.contiguous()?.arg_sort_last_dim(ascending)?.to_dtype(candle_core::DType::I64)?);
    Sort(attrs) [x] {"with": ["last_axis"], "stable": [0]} =>
        call!(x; ascending = !attrs.descending => x.contiguous()?.sort_last_dim(ascending)
            .and_then(|(values, indices)| Ok((values, indices.to_dtype(candle_core::DType::I64)?)))?);
}

fn extreme() -> serde_json::Value {
    json!({"without": ["empty_reduction"], "any_of": [{"without": ["several_axes"]}, {"axes": [], "keepdims": [0]}]})
}

/// The one axis of a maximum or a minimum, or `None` for all.
fn one_or_all(attrs: &Reduce, x: &Value) -> Result<Option<usize>> {
    match reduced(&attrs.axes, x.rank())?[..] {
        [axis] => Ok(Some(axis)),
        ref axes if axes.len() == x.rank() && (axes.is_empty() || !attrs.keepdims) => Ok(None),
        _ => refuse("a maximum or minimum over several axes"),
    }
}
