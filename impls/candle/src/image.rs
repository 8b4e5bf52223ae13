//! The ops on `[batch, channels, …]`: resize, pooling and convolution.

use candle_core::{DType, Device, Error, Module, Tensor};
use candle_nn::{Conv1d, Conv1dConfig, Conv2d, Conv2dConfig};
use candle_nn::{ConvTranspose1d, ConvTranspose1dConfig, ConvTranspose2d, ConvTranspose2dConfig};
use opdiff_oracle::ops::{CoordinateMode, Resize, ResizeMode};
use opdiff_oracle::{Failure, json};
use serde_json::Value as Json;

use crate::refusal::Result;
use crate::rows::attrs::{axes, check_kernel, count, counts, even_padding, listed, only, refuse, require};
use crate::rows::{Literal, rows};
use crate::value::{MATMUL_FLOATS, Value, call};

rows! { _ =>
    Resize(attrs) [x] (resize_limits()) => resize(attrs, x);
    MaxPool(attrs) [x] (pool_limits()) => {
        let (kernel, strides) = (pair(Some(&attrs.kernel_shape))?, pair(attrs.strides.as_deref())?);
        call!(x; kernel, strides => x.max_pool2d_with_stride(kernel, strides)?)
    };
    AvgPool(attrs) [x] (pool_limits()) => {
        let (kernel, strides) = (pair(Some(&attrs.kernel_shape))?, pair(attrs.strides.as_deref())?);
        call!(x; kernel, strides => x.avg_pool2d_with_stride(kernel, strides)?)
    };
    // In 2 dimensions the kernel's lengths may differ, but not the strides, pads or dilations.
    Conv(attrs) [x weight ? bias] {
        "dtypes": MATMUL_FLOATS, "ranks": [3, 4], "auto_pad": ["notset", "valid"], "without": ["uneven_pads"],
        "any_of": [{"without": ["unequal_axes"]}, {"strides": [1], "dilations": [1], "pads": [0]}],
    } => {
        check_kernel(&attrs.kernel_shape, weight.shape())?;
        let [stride, dilation] = [shared(&attrs.strides, 1)?, shared(&attrs.dilations, 1)?];
        let groups = count(attrs.group)?;
        if x.rank() == 3 {
            let [padding] = even_padding(&attrs.pads, attrs.auto_pad)?;
            let config = Conv1dConfig { padding, stride, dilation, groups, ..Default::default() };
            return call!(x, weight, bias; config => Conv1d::new(weight.clone(), bias, config).forward(&x)?);
        }
        let config = Conv2dConfig { padding: shared(&attrs.pads, 0)?, stride, dilation, groups, ..Default::default() };
        call!(x, weight, bias; config => Conv2d::new(weight.clone(), bias, config).forward(&x)?)
    };
    ConvTranspose(attrs) [x weight ? bias] {
        "dtypes": MATMUL_FLOATS, "auto_pad": ["notset", "valid"], "without": ["uneven_pads", "output_shape"],
        "any_of": [
            {"ranks": [3], "backward": false},
            {"ranks": [4], "group": [1], "without": ["unequal_axes"]},
            {"ranks": [4], "group": [1], "strides": [1], "dilations": [1], "pads": [0]},
        ],
    } => {
        check_kernel(&attrs.kernel_shape, weight.shape())?;
        let [stride, dilation] = [shared(&attrs.strides, 1)?, shared(&attrs.dilations, 1)?];
        let [padding, output_padding] = [shared(&attrs.pads, 0)?, shared(&attrs.output_padding, 0)?];
        if x.rank() == 3 {
            let config = ConvTranspose1dConfig { padding, output_padding, stride, dilation, groups: count(attrs.group)? };
            return call!(x, weight, bias; config => ConvTranspose1d::new(weight.clone(), bias, config).forward(&x)?);
        }
        let config = ConvTranspose2dConfig { padding, output_padding, stride, dilation };
        call!(x, weight, bias; config => ConvTranspose2d::new(weight.clone(), bias, config).forward(&x)?)
    };
}

macro_rules! printed_as_code {
    ($($config:ty),*) => {$(
        impl Literal for $config {
            fn literal(&self) -> String {
                format!("{self:?}")
            }
        }
    )*};
}
printed_as_code!(Conv1dConfig, Conv2dConfig, ConvTranspose1dConfig, ConvTranspose2dConfig);

fn pair(stated: Option<&[i64]>) -> Result<(usize, usize)> {
    Ok(listed::<2>(stated, 1)?.into())
}

/// candle takes one number for all spatial axes.
fn shared(stated: &Option<Vec<i64>>, default: usize) -> Result<usize> {
    let values = counts(stated.as_deref().unwrap_or_default())?;
    only(values.iter().all(|&value| value == values[0]), "attributes that differ from axis to axis")?;
    Ok(values.first().copied().unwrap_or(default))
}

fn pool_limits() -> Json {
    json!({
        "ranks": [4], "auto_pad": ["notset", "valid"], "ceil_mode": [0], "without": ["padded", "dilated"],
        // The backward pass also refuses strides over the kernel's size, which no flag names.
        "any_of": [{"backward": false}, {"without": ["overlapping"]}],
    })
}

/// Stands in for the methods that came with candle 0.9.2. Where a release has its own, Rust prefers those.
#[allow(dead_code)]
trait WithoutBilinear {
    fn upsample_bilinear2d(&self, _: usize, _: usize, _: bool) -> candle_core::Result<Tensor> {
        Err(Error::Msg("bilinear upsampling is not supported".into()))
    }

    fn upsample_bilinear2d_with_scale(&self, _: f64, _: f64, corners: bool) -> candle_core::Result<Tensor> {
        self.upsample_bilinear2d(0, 0, corners)
    }
}

impl WithoutBilinear for Tensor {}

fn resize_limits() -> Json {
    let mut modes = vec![json!({
        "mode": ["nearest"], "coordinate_transformation_mode": ["asymmetric"], "nearest_mode": ["floor"],
        // It takes sizes, and has a backward pass for one whole factor on all axes.
        "without": ["fractional_scale"],
        "any_of": [
            {"ranks": [3, 4], "backward": false},
            {
                "ranks": [4], "dtypes": MATMUL_FLOATS, "with": ["several_axes"],
                "without": ["fractional_ratio", "unequal_axes"],
            },
            {"ranks": [3], "dtypes": MATMUL_FLOATS, "without": ["fractional_ratio"]},
        ],
    })];
    if Tensor::zeros((1, 1, 1, 1), DType::F32, &Device::Cpu).and_then(|x| x.upsample_bilinear2d(2, 2, false)).is_ok() {
        modes.push(json!({
            "mode": ["linear"], "coordinate_transformation_mode": ["half_pixel", "align_corners"],
            "antialias": [0], "exclude_outside": [0], "ranks": [4], "backward": false,
        }));
    }
    json!({"keep_aspect_ratio_policy": ["stretch"], "without": ["batch_or_channels"], "any_of": modes})
}

/// Nearest upsampling in 1 or 2 dimensions, or bilinear upsampling.
fn resize(attrs: &Resize, x: Value) -> Result<Value> {
    let (dims, axes) = (x.shape(), axes(attrs.axes.as_deref(), x.rank())?);
    let (mut sizes, mut scales) = (dims.to_vec(), vec![1.0; dims.len()]);
    match (&attrs.sizes, &attrs.scales) {
        (Some(stated), None) => {
            require(stated.len() == axes.len(), "it takes a size for each axis")?;
            axes.iter().zip(counts(stated)?).for_each(|(&axis, size)| sizes[axis] = size);
        }
        (None, Some(stated)) if stated.len() == axes.len() && stated.iter().all(|&s| s > 0.0 && s.is_finite()) => {
            for (&axis, &scale) in axes.iter().zip(stated) {
                scales[axis] = f64::from(scale);
                sizes[axis] = (sizes[axis] as f64 * scales[axis]).floor() as usize;
            }
        }
        _ => return Err(Failure::error("it takes either a size or a positive scale for each axis").into()),
    }
    only(dims.len() > 2 && sizes[..2] == dims[..2], "resizing the batch or the channels")?;
    let corners = attrs.coordinate_transformation_mode == CoordinateMode::AlignCorners;
    match (attrs.mode, &sizes[2..]) {
        (ResizeMode::Nearest, &[len]) => call!(x; len => x.upsample_nearest1d(len)?),
        (ResizeMode::Nearest, &[height, width]) => call!(x; height, width => x.upsample_nearest2d(height, width)?),
        (ResizeMode::Linear, &[_, _]) if attrs.scales.is_some() => call!(
            x; height = scales[2], width = scales[3], corners => x.upsample_bilinear2d_with_scale(height, width, corners)?
        ),
        (ResizeMode::Linear, &[height, width]) => {
            call!(x; height, width, corners => x.upsample_bilinear2d(height, width, corners)?)
        }
        _ => refuse("this mode at this rank"),
    }
}
