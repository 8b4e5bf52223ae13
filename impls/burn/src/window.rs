//! Pooling and convolution.

use burn::tensor::ops::{AvgPoolOptions, ConvOptions, ConvTransposeOptions, MaxPoolOptions};
use burn::tensor::{Tensor, module};
use opdiff_oracle::Op;
use opdiff_oracle::ops::{AutoPad, AvgPool, Conv, ConvTranspose, MaxPool};

use crate::Result;
use crate::attrs::{array, counts, listed, pad_pairs, refuse, require};
use crate::value::Value;

/// The result of `op` on `x` and, for a convolution, its weight and any bias.
pub fn apply(op: &Op, x: Value, others: Vec<Value>) -> Result<Value> {
    // burn has one function for each number of spatial axes.
    macro_rules! by_rank {
        ($one:expr, $two:expr, $three:expr; $($arg:expr),*) => {
            match x.rank() {
                3 => Value::new($one(x.float()?, $($arg),*)),
                4 => Value::new($two(x.float()?, $($arg),*)),
                _ => Value::new($three(x.float()?, $($arg),*)),
            }
        };
    }
    let mut others = others.into_iter();
    let (weight, bias) = (others.next(), others.next().map(Value::float).transpose()?);
    Ok(match (op, weight) {
        (Op::MaxPool(attrs), _) => by_rank!(module::max_pool1d, module::max_pool2d, module::max_pool3d; max(attrs)?),
        (Op::AvgPool(attrs), _) => by_rank!(module::avg_pool1d, module::avg_pool2d, module::avg_pool3d; avg(attrs)?),
        (Op::AdaptiveAvgPool(attrs), _) => by_rank!(
            adaptive_avg_pool1d, module::adaptive_avg_pool2d, module::adaptive_avg_pool3d;
            listed(Some(&attrs.output_size), 1)?
        ),
        (Op::Conv(attrs), Some(weight)) => {
            check_kernel(attrs.kernel_shape.as_deref(), &weight)?;
            match x.rank() {
                3 => Value::new(module::conv1d(x.float()?, weight.float()?, bias, conv::<1>(attrs)?)),
                4 => Value::new(module::conv2d(x.float()?, weight.float()?, bias, conv::<2>(attrs)?)),
                _ => Value::new(module::conv3d(x.float()?, weight.float()?, bias, conv::<3>(attrs)?)),
            }
        }
        (Op::ConvTranspose(attrs), Some(weight)) => {
            check_kernel(attrs.kernel_shape.as_deref(), &weight)?;
            by_rank!(
                module::conv_transpose1d, module::conv_transpose2d, module::conv_transpose3d;
                weight.float()?, bias, conv_transpose(attrs)?
            )
        }
        _ => return refuse(op.name()),
    })
}

fn adaptive_avg_pool1d(x: Tensor<3>, [size]: [usize; 1]) -> Tensor<3> {
    module::adaptive_avg_pool1d(x, size)
}

fn max<const N: usize>(attrs: &MaxPool) -> Result<MaxPoolOptions<N>> {
    Ok(MaxPoolOptions::new(listed(Some(&attrs.kernel_shape), 1)?)
        .with_stride(listed(attrs.strides.as_deref(), 1)?)
        .with_dilation(listed(attrs.dilations.as_deref(), 1)?)
        .with_padding_pairs(padding(attrs.pads.as_deref(), attrs.auto_pad)?)
        .with_ceil_mode(attrs.ceil_mode && attrs.auto_pad == AutoPad::NotSet))
}

fn avg<const N: usize>(attrs: &AvgPool) -> Result<AvgPoolOptions<N>> {
    Ok(AvgPoolOptions::new(listed(Some(&attrs.kernel_shape), 1)?)
        .with_stride(listed(attrs.strides.as_deref(), 1)?)
        .with_dilation(listed(attrs.dilations.as_deref(), 1)?)
        .with_padding_pairs(padding(attrs.pads.as_deref(), attrs.auto_pad)?)
        .with_count_include_pad(attrs.count_include_pad)
        .with_ceil_mode(attrs.ceil_mode && attrs.auto_pad == AutoPad::NotSet))
}

fn conv<const N: usize>(attrs: &Conv) -> Result<ConvOptions<N>> {
    Ok(ConvOptions::new_with_padding(
        listed(attrs.strides.as_deref(), 1)?,
        padding(attrs.pads.as_deref(), attrs.auto_pad)?,
        listed(attrs.dilations.as_deref(), 1)?,
        counts(&[attrs.group])?[0],
    ))
}

fn conv_transpose<const N: usize>(attrs: &ConvTranspose) -> Result<ConvTransposeOptions<N>> {
    let pads: [(usize, usize); N] = padding(attrs.pads.as_deref(), attrs.auto_pad)?;
    if pads.iter().any(|(before, after)| before != after) {
        return refuse("uneven pads");
    }
    Ok(ConvTransposeOptions::new(
        listed(attrs.strides.as_deref(), 1)?,
        pads.map(|(before, _)| before),
        listed(attrs.output_padding.as_deref(), 0)?,
        listed(attrs.dilations.as_deref(), 1)?,
        counts(&[attrs.group])?[0],
    ))
}

fn padding<const N: usize>(pads: Option<&[i64]>, auto_pad: AutoPad) -> Result<[(usize, usize); N]> {
    let pairs = array(&pad_pairs(pads, N)?)?;
    require(auto_pad == AutoPad::NotSet || pairs == [(0, 0); N], "pads and auto_pad cannot both be given")?;
    Ok(pairs)
}

fn check_kernel(stated: Option<&[i64]>, weight: &Value) -> Result<()> {
    let stated = stated.map(counts).transpose()?;
    require(stated.is_none_or(|stated| weight.shape.get(2..) == Some(&stated)), "kernel_shape is not the weight's")
}
