//! Each primitive in libtorch's ops.

use opdiff_oracle::internal::{Bits, Extreme, Fold, Operator, Order, Primitive, Relation, Stairs};
use opdiff_oracle::ops::{NoAttrs, Reduction};
use opdiff_oracle::{DType, Op};
use tch::Tensor;

use super::integer::{self, ordered};
use super::{function, index, reduce, resize, sample, wide, window};
use crate::error::Result;
use crate::{attrs, native};

/// The result, before an integer wraps around. `dtype` is what the first operand stands for.
pub(super) fn apply(primitive: &Primitive, args: &[&Tensor], dtype: DType) -> Result<Tensor> {
    let natively = |op: Op, args: &[&Tensor]| Ok(native::apply(&op, args)?.swap_remove(0));
    // Only a constant has no operand.
    let undefined = Tensor::new();
    let x = args.first().copied().unwrap_or(&undefined);
    let key = |arg: usize| ordered(args[arg], dtype);
    match primitive {
        Primitive::Constant(attrs) => wide::constant(attrs),
        Primitive::Leeway(_) => Ok(x.shallow_clone()),
        Primitive::StopGradient => Ok(x.f_detach()?),
        Primitive::Cast(attrs) => wide::cast(attrs, x, dtype),
        Primitive::Dequantize(attrs) => index::dequantize(attrs, args),
        Primitive::Negate => Ok(x.f_neg()?),
        Primitive::Arithmetic(Operator::Add) => Ok(x.f_add(args[1])?),
        Primitive::Arithmetic(Operator::Sub) => Ok(x.f_sub(args[1])?),
        Primitive::Arithmetic(Operator::Mul) => Ok(x.f_mul(args[1])?),
        Primitive::Arithmetic(Operator::Div) if dtype.is_float() => Ok(x.f_div(args[1])?),
        Primitive::Arithmetic(Operator::Div) => integer::quotient(x, args[1], dtype),
        Primitive::Remainder(attrs) if dtype.is_float() => natively(Op::Remainder(attrs.clone()), args),
        Primitive::Remainder(attrs) => integer::remainder(x, args[1], dtype, attrs.fmod),
        Primitive::Function(which) => function::apply(*which, args),
        Primitive::Stairs(Stairs::Floor) => Ok(x.f_floor()?),
        Primitive::Stairs(Stairs::Ceil) => Ok(x.f_ceil()?),
        Primitive::Stairs(Stairs::Round) => Ok(x.f_round()?),
        Primitive::Stairs(Stairs::Trunc) => Ok(x.f_trunc()?),
        Primitive::Stairs(Stairs::Sign) if dtype == DType::U64 => Ok(x.f_sign()?.f_abs()?),
        Primitive::Stairs(Stairs::Sign) => Ok(x.f_sign()?),
        Primitive::Bits(Bits::And) => Ok(x.f_bitwise_and_tensor(args[1])?),
        Primitive::Bits(Bits::Or) => Ok(x.f_bitwise_or_tensor(args[1])?),
        Primitive::Bits(Bits::Xor) => Ok(x.f_bitwise_xor_tensor(args[1])?),
        Primitive::Bits(Bits::ShiftLeft) => Ok(x.f_bitwise_left_shift(args[1])?),
        Primitive::Bits(Bits::ShiftRight) => integer::shifted_right(x, args[1], dtype),
        Primitive::Compare(Relation::IsNan) => Ok(x.f_isnan()?),
        Primitive::Compare(Relation::Equal) => Ok(x.f_eq_tensor(args[1])?),
        Primitive::Compare(Relation::Less) => Ok(key(0)?.f_lt_tensor(&key(1)?)?),
        Primitive::Compare(Relation::LessEqual) => Ok(key(0)?.f_le_tensor(&key(1)?)?),
        // On the kink itself the gradient of either piece is right.
        Primitive::Kink(kink) if kink.at_equal == 1.0 && dtype.is_float() => Ok(x.f_ge_tensor(args[1])?),
        Primitive::Kink(_) => Ok(key(0)?.f_gt_tensor(&key(1)?)?),
        Primitive::Where => Ok(args[1].f_where_self(x, args[2])?),
        Primitive::Extremum(Extreme::Max) => ordered(&key(0)?.f_maximum(&key(1)?)?, dtype),
        Primitive::Extremum(Extreme::Min) => ordered(&key(0)?.f_minimum(&key(1)?)?, dtype),
        Primitive::Order(order) => first_positions(order, &key(0)?),
        Primitive::Reduce(Fold::Sum, attrs) => natively(Op::Sum(attrs.clone()), args),
        Primitive::Reduce(Fold::Mean, attrs) => natively(Op::Mean(attrs.clone()), args),
        Primitive::Reduce(Fold::Prod, attrs) => reduce::prod(attrs, x),
        Primitive::Reduce(Fold::Extreme(which), attrs) => ordered(&reduce::extreme(*which, attrs, &key(0)?)?, dtype),
        Primitive::Scan(false, attrs) => reduce::scan(attrs, x, 0.0, |x| x.f_cumsum(-1, None)),
        Primitive::Scan(true, attrs) => reduce::scan(attrs, x, 1.0, |x| x.f_cumprod(-1, None)),
        Primitive::Softmax(false, attrs) => Ok(x.f_softmax(attrs.axis, None)?),
        Primitive::Softmax(true, attrs) => Ok(x.f_log_softmax(attrs.axis, None)?),
        Primitive::Matmul => natively(Op::Matmul(NoAttrs::default()), args),
        Primitive::Conv(attrs) => window::conv(attrs, args),
        Primitive::ConvTranspose(attrs) => window::conv_transpose(attrs, args),
        Primitive::MaxPool(attrs) => window::max_pool(attrs, x),
        Primitive::AvgPool(attrs) => window::avg_pool(attrs, x),
        Primitive::AdaptiveAvgPool(attrs) => native::window::adaptive_avg_pool(attrs, x),
        Primitive::Resize(attrs) => resize::resize(attrs, x),
        Primitive::GridSample(attrs) => sample::grid_sample(attrs, x, args[1]),
        Primitive::Pad(attrs) => sample::pad(attrs, x),
        Primitive::Gather(false, attrs) => natively(Op::Gather(attrs.clone()), args),
        Primitive::Gather(true, attrs) => {
            natively(Op::IndexSelect(attrs.clone()), &[x, &index::from_front(args[1], x, attrs.axis)?])
        }
        Primitive::GatherElements(attrs) => {
            Ok(x.f_gather(attrs.axis, &index::from_front(args[1], x, attrs.axis)?, false)?)
        }
        Primitive::GatherNd(attrs) => index::gather_nd(x, args[1], attrs.batch_dims),
        Primitive::ScatterElements(attrs) => scattered(attrs.reduction, [x, args[2]], dtype, |x, updates| {
            native::basic::scatter(x, attrs.axis, &index::from_front(args[1], x, attrs.axis)?, updates, attrs.reduction)
        }),
        Primitive::ScatterNd(attrs) => scattered(attrs.reduction, [x, args[2]], dtype, |x, updates| {
            index::scatter_nd(x, args[1], updates, attrs.reduction)
        }),
        Primitive::Expand(attrs) => natively(Op::Expand(attrs.clone()), args),
        Primitive::Reshape(attrs) => Ok(x.f_reshape(&attrs.shape)?),
        Primitive::Permute(attrs) => natively(Op::Permute(attrs.clone()), args),
        Primitive::Slice(attrs) => index::slice(attrs, x),
        Primitive::Flip(attrs) => Ok(x.f_flip(&attrs.axes)?),
        Primitive::Concat(attrs) => Ok(Tensor::f_cat(args, attrs.axis)?),
        Primitive::Tile(attrs) => natively(Op::Tile(attrs.clone()), args),
    }
}

fn scattered(
    reduction: Reduction,
    [x, updates]: [&Tensor; 2],
    dtype: DType,
    scatter: impl Fn(&Tensor, &Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    match reduction {
        Reduction::Max | Reduction::Min => ordered(&scatter(&ordered(x, dtype)?, &ordered(updates, dtype)?)?, dtype),
        _ => scatter(x, updates),
    }
}

fn first_positions(order: &Order, keys: &Tensor) -> Result<Tensor> {
    let mut positions = keys.f_detach()?;
    if order.from_last {
        positions = positions.f_flip([order.axis])?;
    }
    positions = positions.f_argsort_stable(true, order.axis, order.descending)?;
    if order.from_last {
        let len = keys.size()[attrs::axis(order.axis, keys.dim())?];
        positions = positions.f_neg()?.f_add_scalar(len - 1)?;
    }
    Ok(positions.f_narrow(order.axis, 0, order.count as i64)?)
}
