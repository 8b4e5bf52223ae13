//! Ops that libtorch has in another form: its own op does the work, on operands that are scaled or rearranged.

use opdiff_oracle::Op;
use opdiff_oracle::ops::{Approximation, ArgExtreme, BatchNorm, BlockOrder, Gemm, LayerNorm, LpNorm, OneHot};
use tch::{Kind, TchError, Tensor};

use super::attention;
use crate::attrs;
use crate::error::Result;

const NONE: Option<&Tensor> = None;

/// The first results of the call, if it is one of these.
pub(super) fn apply(op: &Op, args: &[&Tensor]) -> Result<Option<Vec<Tensor>>> {
    let Some(&x) = args.first() else { return Ok(None) };
    let result = match op {
        Op::LeakyRelu(attrs) => sloped(x, attrs.alpha)?,
        // Each element is a channel of its own, so that the slope may vary along any axis.
        Op::PRelu(_) => x.f_reshape([1, -1])?.f_prelu(&args[1].f_expand_as(x)?.f_reshape(-1)?)?.f_reshape(x.size())?,
        Op::Elu(attrs) => sloped(&x.f_elu()?, attrs.alpha)?,
        Op::Selu(attrs) => scaled(&sloped(&x.f_elu()?, attrs.alpha)?, attrs.gamma)?,
        Op::Celu(attrs) if attrs.alpha > 0.0 => celu(x, attrs.alpha)?,
        Op::HardSigmoid(attrs) => scaled(x, attrs.alpha)?.f_add_scalar(f64::from(attrs.beta))?.f_clamp(0.0, 1.0)?,
        Op::Silu(attrs) => silu(x, attrs.alpha)?,
        Op::SwiGlu(attrs) => silu(x, attrs.alpha)?.f_mul(args[1])?,
        Op::GeGlu(attrs) => {
            x.f_gelu(if attrs.approximate == Approximation::Tanh { "tanh" } else { "none" })?.f_mul(args[1])?
        }
        Op::LayerNorm(attrs) => return layer_norm(attrs, args).map(Some),
        Op::BatchNorm(attrs) if attrs.training_mode => return training_batch_norm(attrs, args).map(Some),
        Op::LpNorm(attrs) => lp_norm(attrs, x)?,
        Op::ArgMax(attrs) if attrs.select_last_index => last(attrs, x, |x| x.f_argmax(attrs.axis, attrs.keepdims))?,
        Op::ArgMin(attrs) if attrs.select_last_index => last(attrs, x, |x| x.f_argmin(attrs.axis, attrs.keepdims))?,
        Op::GlobalAvgPool(_) => globally(x, |row| row.f_adaptive_avg_pool1d(1))?,
        Op::GlobalMaxPool(_) => globally(x, |row| Ok(row.f_adaptive_max_pool1d(1)?.0))?,
        Op::OneHot(attrs) => one_hot(attrs, x, args[1])?,
        Op::LogCumSumExp(attrs) if attrs.reverse => {
            x.f_flip([attrs.axis])?.f_logcumsumexp(attrs.axis)?.f_flip([attrs.axis])?
        }
        Op::Attention(attrs) if attrs.softcap <= 0.0 => attention::attention(attrs, args)?,
        Op::RotaryEmbedding(attrs) => attention::rotary_embedding(attrs, args)?,
        Op::Gemm(attrs) => gemm(attrs, args)?,
        Op::DepthToSpace(attrs) if attrs.mode == BlockOrder::Dcr => {
            x.f_channel_shuffle(attrs.blocksize.pow(2))?.f_pixel_shuffle(attrs.blocksize)?
        }
        Op::SpaceToDepth(attrs) if attrs.mode == BlockOrder::Dcr => {
            x.f_pixel_unshuffle(attrs.blocksize)?.f_channel_shuffle(x.size()[1])?
        }
        _ => return Ok(None),
    };
    Ok(Some(vec![result]))
}

fn scaled(x: &Tensor, factor: f32) -> Result<Tensor> {
    Ok(x.f_mul_scalar(f64::from(factor))?)
}

/// `x`, times `slope` below zero.
fn sloped(x: &Tensor, slope: f32) -> Result<Tensor> {
    Ok(x.f_prelu(&Tensor::f_from_slice(&[f64::from(slope)])?)?)
}

/// Above zero the result is exact, so it must not be scaled there and back.
fn celu(x: &Tensor, alpha: f32) -> Result<Tensor> {
    let below = scaled(&x.f_div_scalar(f64::from(alpha))?.f_celu()?, alpha)?;
    Ok(x.f_where_self(&x.f_gt(0)?, &below)?)
}

fn silu(x: &Tensor, alpha: f32) -> Result<Tensor> {
    Ok(scaled(x, alpha)?.f_silu()?.f_div_scalar(f64::from(alpha))?)
}

/// With its mean and inverse deviation, and with a scale and a bias of any shape.
fn layer_norm(attrs: &LayerNorm, args: &[&Tensor]) -> Result<Vec<Tensor>> {
    let shape = args[0].size().split_off(attrs::axis(attrs.axis, args[0].dim())?);
    let (normalized, mean, inverse) = args[0].f_native_layer_norm(shape, NONE, NONE, attrs.epsilon.into())?;
    let y = args[2..].iter().try_fold(normalized.f_mul(args[1])?, |y, bias| y.f_add(bias))?;
    Ok(vec![y, mean.f_detach()?, inverse.f_detach()?])
}

/// libtorch's running variance is unbiased, and ONNX's is not.
fn training_batch_norm(attrs: &BatchNorm, args: &[&Tensor]) -> Result<Vec<Tensor>> {
    let (x, epsilon) = (args[0], attrs.epsilon.into());
    let y = x.f_batch_norm(Some(args[1]), Some(args[2]), NONE, NONE, true, 0.0, epsilon, false)?;
    let others: Vec<i64> = (0..x.dim() as i64).filter(|&axis| axis != 1).collect();
    let (variance, mean) = x.f_var_mean_dim(others, false, false)?;
    let updated = |own: Tensor, running: &Tensor| -> Result<Tensor> {
        let fresh = own.f_mul_scalar(1.0 - f64::from(attrs.momentum))?;
        Ok(scaled(running, attrs.momentum)?.f_add(&fresh)?.f_detach()?)
    };
    Ok(vec![y, updated(mean, args[3])?, updated(variance, args[4])?])
}

fn lp_norm(attrs: &LpNorm, x: &Tensor) -> Result<Tensor> {
    Ok(x.f_div(&x.f_norm_scalaropt_dim(attrs.p, [attrs.axis], true)?)?)
}

/// The last of equal extremes is the first of the flipped axis.
fn last(
    attrs: &ArgExtreme,
    x: &Tensor,
    first: impl Fn(&Tensor) -> std::result::Result<Tensor, TchError>,
) -> Result<Tensor> {
    let len = x.size()[attrs::axis(attrs.axis, x.dim())?];
    Ok(first(&x.f_flip([attrs.axis])?)?.f_neg()?.f_add_scalar(len - 1)?)
}

/// `pool` takes each channel as one row.
fn globally(x: &Tensor, pool: impl Fn(&Tensor) -> std::result::Result<Tensor, TchError>) -> Result<Tensor> {
    Ok(pool(&x.f_flatten(2, -1)?)?.f_unflatten(2, vec![1; x.dim() - 2])?)
}

/// libtorch refuses an index that is negative or past the depth, which leaves those to the formula.
fn one_hot(attrs: &OneHot, indices: &Tensor, values: &Tensor) -> Result<Tensor> {
    let is_on = indices.f_to_kind(Kind::Int64)?.f_one_hot(attrs.depth)?.f_movedim(-1, attrs.axis)?;
    Ok(values.f_detach()?.f_take(&is_on)?)
}

fn gemm(attrs: &Gemm, args: &[&Tensor]) -> Result<Tensor> {
    let turned = |x: &Tensor, is_turned: bool| if is_turned { x.f_transpose(0, 1) } else { Ok(x.shallow_clone()) };
    let (a, b) = (scaled(&turned(args[0], attrs.trans_a)?, attrs.alpha)?, turned(args[1], attrs.trans_b)?);
    Ok(match args.get(2) {
        Some(c) => scaled(c, attrs.beta)?.f_addmm(&a, &b)?,
        None => a.f_mm(&b)?,
    })
}
