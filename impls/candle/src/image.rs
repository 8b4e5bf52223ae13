//! The ops on `[batch, channels, …]`: resize, pooling and convolution.

use candle_core::{DType, Device, Module, Result, Tensor, bail};
use candle_nn as nn;
use opdiff_oracle::ops::{AutoPad, AvgPool, Conv, ConvTranspose, CoordinateMode, MaxPool, Resize, ResizeMode};

use crate::attrs::{axes, count, counts, listed};
use crate::refusal::refuse;

/// Stands in for the methods that came with candle 0.9.2. Where a release has its own, Rust prefers those.
#[allow(dead_code)]
trait WithoutBilinear {
    fn upsample_bilinear2d(&self, _: usize, _: usize, _: bool) -> Result<Tensor> {
        refuse("bilinear upsampling")
    }

    fn upsample_bilinear2d_with_scale(&self, _: f64, _: f64, _: bool) -> Result<Tensor> {
        refuse("bilinear upsampling")
    }
}

impl WithoutBilinear for Tensor {}

/// Whether this release has bilinear upsampling.
pub fn has_bilinear() -> bool {
    Tensor::zeros((1, 1, 1, 1), DType::F32, &Device::Cpu).and_then(|x| x.upsample_bilinear2d(2, 2, false)).is_ok()
}

/// Nearest upsampling in 1 or 2 dimensions, or bilinear upsampling.
pub fn resize(attrs: &Resize, x: &Tensor) -> Result<Tensor> {
    let axes = axes(attrs.axes.as_deref(), x.rank())?;
    let (mut sizes, mut scales) = (x.dims().to_vec(), vec![1.0; x.rank()]);
    match (&attrs.sizes, &attrs.scales) {
        (Some(stated), None) => {
            axes.iter().zip(listed(Some(stated), axes.len(), 0)?).for_each(|(&axis, size)| sizes[axis] = size);
        }
        (None, Some(stated)) if stated.len() == axes.len() && stated.iter().all(|&s| s > 0.0 && s.is_finite()) => {
            for (&axis, &scale) in axes.iter().zip(stated) {
                scales[axis] = f64::from(scale);
                sizes[axis] = (sizes[axis] as f64 * scales[axis]).floor() as usize;
            }
        }
        _ => bail!("it takes either a size or a positive scale for each axis"),
    }
    if x.rank() < 3 || sizes[..2] != x.dims()[..2] {
        return refuse("resizing the batch or the channels");
    }
    let corners = attrs.coordinate_transformation_mode == CoordinateMode::AlignCorners;
    match (attrs.mode, &sizes[2..]) {
        (ResizeMode::Nearest, &[len]) => x.upsample_nearest1d(len),
        (ResizeMode::Nearest, &[height, width]) => x.upsample_nearest2d(height, width),
        (ResizeMode::Linear, &[_, _]) if attrs.scales.is_some() => {
            x.upsample_bilinear2d_with_scale(scales[2], scales[3], corners)
        }
        (ResizeMode::Linear, &[height, width]) => x.upsample_bilinear2d(height, width, corners),
        _ => refuse("this mode at this rank"),
    }
}

/// `max_pool2d`, which has no padding or dilation.
pub fn max_pool(attrs: &MaxPool, x: &Tensor) -> Result<Tensor> {
    let (kernel, stride) = plain_windows(&attrs.kernel_shape, &attrs.strides, &attrs.pads, &attrs.dilations)?;
    x.max_pool2d_with_stride(kernel, stride)
}

/// `avg_pool2d`, which has no padding or dilation.
pub fn avg_pool(attrs: &AvgPool, x: &Tensor) -> Result<Tensor> {
    let (kernel, stride) = plain_windows(&attrs.kernel_shape, &attrs.strides, &attrs.pads, &attrs.dilations)?;
    x.avg_pool2d_with_stride(kernel, stride)
}

type Stated = Option<Vec<i64>>;
type Pair = (usize, usize);

fn plain_windows(kernel: &[i64], strides: &Stated, pads: &Stated, dilations: &Stated) -> Result<(Pair, Pair)> {
    if (shared(pads, 4, 0)?, shared(dilations, 2, 1)?) != (0, 1) {
        return refuse("pooling with padding or dilation");
    }
    let (kernel, strides) = (listed(Some(kernel), 2, 1)?, listed(strides.as_deref(), 2, 1)?);
    Ok(((kernel[0], kernel[1]), (strides[0], strides[1])))
}

/// The `Conv1d` and `Conv2d` modules.
pub fn conv(attrs: &Conv, args: &[&Tensor]) -> Result<Tensor> {
    let (x, weight, bias) = (args[0], args[1].clone(), args.get(2).copied().cloned());
    let spatial = spatial_axes(&weight, &attrs.kernel_shape)?;
    let (padding, groups) = (padding(&attrs.pads, attrs.auto_pad, spatial)?, count(attrs.group)?);
    let (stride, dilation) = (shared(&attrs.strides, spatial, 1)?, shared(&attrs.dilations, spatial, 1)?);
    if spatial == 1 {
        let config = nn::Conv1dConfig { padding, stride, dilation, groups, ..Default::default() };
        nn::Conv1d::new(weight, bias, config).forward(x)
    } else {
        let config = nn::Conv2dConfig { padding, stride, dilation, groups, ..Default::default() };
        nn::Conv2d::new(weight, bias, config).forward(x)
    }
}

/// The `ConvTranspose1d` and `ConvTranspose2d` modules.
pub fn conv_transpose(attrs: &ConvTranspose, args: &[&Tensor]) -> Result<Tensor> {
    let (x, weight, bias) = (args[0], args[1].clone(), args.get(2).copied().cloned());
    let spatial = spatial_axes(&weight, &attrs.kernel_shape)?;
    let (padding, groups) = (padding(&attrs.pads, attrs.auto_pad, spatial)?, count(attrs.group)?);
    let (stride, dilation) = (shared(&attrs.strides, spatial, 1)?, shared(&attrs.dilations, spatial, 1)?);
    let output_padding = shared(&attrs.output_padding, spatial, 0)?;
    if spatial == 1 {
        let config = nn::ConvTranspose1dConfig { padding, output_padding, stride, dilation, groups };
        nn::ConvTranspose1d::new(weight, bias, config).forward(x)
    } else if groups == 1 {
        let config = nn::ConvTranspose2dConfig { padding, output_padding, stride, dilation };
        nn::ConvTranspose2d::new(weight, bias, config).forward(x)
    } else {
        refuse("groups in 2 dimensions")
    }
}

fn spatial_axes(weight: &Tensor, kernel_shape: &Stated) -> Result<usize> {
    let kernel = weight.dims().get(2..).unwrap_or_default();
    if kernel.is_empty() || kernel_shape.as_deref().map(counts).transpose()?.is_some_and(|stated| stated != kernel) {
        bail!("a weight of shape {:?} does not have the kernel's shape", weight.dims());
    }
    Ok(kernel.len())
}

fn padding(pads: &Stated, auto_pad: AutoPad, spatial: usize) -> Result<usize> {
    let padding = shared(pads, 2 * spatial, 0)?;
    if padding > 0 && auto_pad != AutoPad::NotSet {
        bail!("pads and auto_pad cannot both be given");
    }
    Ok(padding)
}

/// candle takes one number for all spatial axes.
fn shared(stated: &Stated, len: usize, least: usize) -> Result<usize> {
    let values = listed(stated.as_deref(), len, least)?;
    if values.iter().all(|&value| value == values[0]) {
        Ok(values[0])
    } else {
        refuse("attributes that differ from axis to axis")
    }
}
