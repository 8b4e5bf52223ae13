//! Pooling and convolution, with equal padding at both ends of each axis.

use opdiff_oracle::ops::{AdaptiveAvgPool, AutoPad, AvgPool, Conv, ConvTranspose, MaxPool};
use tch::Tensor;

use crate::attrs::{self, Placement, placement};
use crate::error::Result;

pub(crate) fn max_pool(attrs: &MaxPool, x: &Tensor) -> Result<Tensor> {
    let Placement { strides, dilations, before, .. } = placement!(attrs, x)?;
    let kernel = attrs::sized("kernel_shape", &attrs.kernel_shape, strides.len())?;
    let ceil = attrs.ceil_mode && attrs.auto_pad == AutoPad::NotSet;
    Ok(match kernel.len() {
        1 => x.f_max_pool1d(kernel, strides, before, dilations, ceil)?,
        2 => x.f_max_pool2d(kernel, strides, before, dilations, ceil)?,
        _ => x.f_max_pool3d(kernel, strides, before, dilations, ceil)?,
    })
}

pub(crate) fn avg_pool(attrs: &AvgPool, x: &Tensor) -> Result<Tensor> {
    let Placement { strides, before, .. } = placement!(attrs, x)?;
    let kernel = attrs::sized("kernel_shape", &attrs.kernel_shape, strides.len())?;
    let ceil = attrs.ceil_mode && attrs.auto_pad == AutoPad::NotSet;
    Ok(match kernel.len() {
        1 => x.f_avg_pool1d(kernel, strides, before, ceil, attrs.count_include_pad)?,
        2 => x.f_avg_pool2d(kernel, strides, before, ceil, attrs.count_include_pad, None)?,
        _ => x.f_avg_pool3d(kernel, strides, before, ceil, attrs.count_include_pad, None)?,
    })
}

pub(crate) fn adaptive_avg_pool(attrs: &AdaptiveAvgPool, x: &Tensor) -> Result<Tensor> {
    Ok(match attrs::spatial_axes(x.dim())? {
        1 => x.f_adaptive_avg_pool1d(&attrs.output_size)?,
        2 => x.f_adaptive_avg_pool2d(&attrs.output_size)?,
        _ => x.f_adaptive_avg_pool3d(&attrs.output_size)?,
    })
}

pub(crate) fn conv(attrs: &Conv, args: &[&Tensor]) -> Result<Tensor> {
    let Placement { strides, dilations, before, .. } = placement!(attrs, args[0])?;
    let extra = vec![0; strides.len()];
    Ok(args[0].f_convolution(args[1], args.get(2).copied(), strides, before, dilations, false, extra, attrs.group)?)
}

pub(crate) fn conv_transpose(attrs: &ConvTranspose, args: &[&Tensor]) -> Result<Tensor> {
    let Placement { strides, dilations, before, .. } = placement!(attrs, args[0])?;
    let extra = attrs::sized_or("output_padding", &attrs.output_padding, strides.len(), 0)?;
    Ok(args[0].f_convolution(args[1], args.get(2).copied(), strides, before, dilations, true, extra, attrs.group)?)
}
