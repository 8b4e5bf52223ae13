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

/// One of candle's methods for resizing, with its arguments.
pub enum Upsampling {
    Nearest1d(usize),
    Nearest2d(usize, usize),
    Bilinear(usize, usize, bool),
    BilinearByScale(f64, f64, bool),
}

/// Nearest upsampling in 1 or 2 dimensions, or bilinear upsampling.
pub fn resize(attrs: &Resize, x: &Tensor) -> Result<Tensor> {
    match upsampling(attrs, x.dims())? {
        Upsampling::Nearest1d(len) => x.upsample_nearest1d(len),
        Upsampling::Nearest2d(height, width) => x.upsample_nearest2d(height, width),
        Upsampling::Bilinear(height, width, corners) => x.upsample_bilinear2d(height, width, corners),
        Upsampling::BilinearByScale(height, width, corners) => x.upsample_bilinear2d_with_scale(height, width, corners),
    }
}

/// The method that resizes a tensor of these lengths.
pub fn upsampling(attrs: &Resize, dims: &[usize]) -> Result<Upsampling> {
    let axes = axes(attrs.axes.as_deref(), dims.len())?;
    let (mut sizes, mut scales) = (dims.to_vec(), vec![1.0; dims.len()]);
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
    if dims.len() < 3 || sizes[..2] != dims[..2] {
        return refuse("resizing the batch or the channels");
    }
    let corners = attrs.coordinate_transformation_mode == CoordinateMode::AlignCorners;
    match (attrs.mode, &sizes[2..]) {
        (ResizeMode::Nearest, &[len]) => Ok(Upsampling::Nearest1d(len)),
        (ResizeMode::Nearest, &[height, width]) => Ok(Upsampling::Nearest2d(height, width)),
        (ResizeMode::Linear, &[_, _]) if attrs.scales.is_some() => {
            Ok(Upsampling::BilinearByScale(scales[2], scales[3], corners))
        }
        (ResizeMode::Linear, &[height, width]) => Ok(Upsampling::Bilinear(height, width, corners)),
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
/// A height and a width.
pub type Pair = (usize, usize);

/// The kernel and the stride of a pooling.
pub fn plain_windows(kernel: &[i64], strides: &Stated, pads: &Stated, dilations: &Stated) -> Result<(Pair, Pair)> {
    if (shared(pads, 4, 0)?, shared(dilations, 2, 1)?) != (0, 1) {
        return refuse("pooling with padding or dilation");
    }
    let (kernel, strides) = (listed(Some(kernel), 2, 1)?, listed(strides.as_deref(), 2, 1)?);
    Ok(((kernel[0], kernel[1]), (strides[0], strides[1])))
}

/// The configuration of one of candle's convolution modules.
pub enum Convolution {
    Plain1d(nn::Conv1dConfig),
    Plain2d(nn::Conv2dConfig),
    Transposed1d(nn::ConvTranspose1dConfig),
    Transposed2d(nn::ConvTranspose2dConfig),
}

impl Convolution {
    /// Runs the module on data, a weight and any bias.
    pub fn forward(self, args: &[&Tensor]) -> Result<Tensor> {
        let (x, weight, bias) = (args[0], args[1].clone(), args.get(2).copied().cloned());
        match self {
            Self::Plain1d(config) => nn::Conv1d::new(weight, bias, config).forward(x),
            Self::Plain2d(config) => nn::Conv2d::new(weight, bias, config).forward(x),
            Self::Transposed1d(config) => nn::ConvTranspose1d::new(weight, bias, config).forward(x),
            Self::Transposed2d(config) => nn::ConvTranspose2d::new(weight, bias, config).forward(x),
        }
    }
}

/// `Conv1d` or `Conv2d`, for a weight of these lengths.
pub fn conv(attrs: &Conv, weight: &[usize]) -> Result<Convolution> {
    let spatial = spatial_axes(weight, &attrs.kernel_shape)?;
    let (padding, groups) = (padding(&attrs.pads, attrs.auto_pad, spatial)?, count(attrs.group)?);
    let (stride, dilation) = (shared(&attrs.strides, spatial, 1)?, shared(&attrs.dilations, spatial, 1)?);
    if spatial == 1 {
        Ok(Convolution::Plain1d(nn::Conv1dConfig { padding, stride, dilation, groups, ..Default::default() }))
    } else {
        Ok(Convolution::Plain2d(nn::Conv2dConfig { padding, stride, dilation, groups, ..Default::default() }))
    }
}

/// `ConvTranspose1d` or `ConvTranspose2d`, for a weight of these lengths.
pub fn conv_transpose(attrs: &ConvTranspose, weight: &[usize]) -> Result<Convolution> {
    let spatial = spatial_axes(weight, &attrs.kernel_shape)?;
    let (padding, groups) = (padding(&attrs.pads, attrs.auto_pad, spatial)?, count(attrs.group)?);
    let (stride, dilation) = (shared(&attrs.strides, spatial, 1)?, shared(&attrs.dilations, spatial, 1)?);
    let output_padding = shared(&attrs.output_padding, spatial, 0)?;
    if spatial == 1 {
        Ok(Convolution::Transposed1d(nn::ConvTranspose1dConfig { padding, output_padding, stride, dilation, groups }))
    } else if groups == 1 {
        Ok(Convolution::Transposed2d(nn::ConvTranspose2dConfig { padding, output_padding, stride, dilation }))
    } else {
        refuse("groups in 2 dimensions")
    }
}

fn spatial_axes(weight: &[usize], kernel_shape: &Stated) -> Result<usize> {
    let kernel = weight.get(2..).unwrap_or_default();
    if kernel.is_empty() || kernel_shape.as_deref().map(counts).transpose()?.is_some_and(|stated| stated != kernel) {
        bail!("a weight of shape {weight:?} does not have the kernel's shape");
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
