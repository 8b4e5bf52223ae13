//! The ops that move, sample, pool, reduce and multiply.

use opdiff_oracle::ops::{Dequantize, GridSample, Pad, PadMode, PaddingMode, Reduce, Reduction, SampleMode};
use opdiff_oracle::{DType, json};
use tch::{Device, Kind, Tensor};

use super::row::rows;
use super::{resize, window};
use crate::attrs::{self, reduced_axes};
use crate::convert;
use crate::error::{Result, invalid, unsupported};

const WIDE: [&str; 2] = ["f32", "f64"];
const EXPLICIT: [&str; 2] = ["notset", "valid"];
const SPATIAL_OF_5: [i64; 6] = [2, 3, 4, -1, -2, -3];

rows! { x, args =>
    Resize(attrs) (resize_limits()) => resize::interpolate(attrs, x);
    Gather(attrs) {} => x.f_index(&[vec![None; attrs::axis(attrs.axis, x.dim())?], vec![Some(args[1])]].concat());
    IndexSelect(attrs) {"without": ["negative_index"]} => x.f_index_select(attrs.axis, &args[1].f_flatten(0, -1)?);
    GatherElements(attrs) {"without": ["negative_index"]} => x.f_gather(attrs.axis, args[1], false);
    GatherNd(_) {"batch_dims": [0]} => x.f_index(&subscripts(args[1])?);
    ScatterElements(attrs) {"without": ["negative_index"]} => scatter(x, attrs.axis, args[1], args[2], attrs.reduction);
    ScatterNd(attrs) {"reduction": ["none", "add"]} =>
        x.f_index_put(&subscripts(args[1])?, args[2], attrs.reduction == Reduction::Add);
    Dequantize(attrs) {"dtypes": ["f32"], "index_dtypes": ["i8", "u8", "i32"], "backward": false} =>
        dequantize(attrs, args);
    Add(_) {} => x.f_add(args[1]);
    Sub(_) {} => x.f_sub(args[1]);
    Mul(_) {} => x.f_mul(args[1]);
    Div(_) {} => if x.f_is_floating_point()? { x.f_div(args[1]) } else { x.f_div_tensor_mode(args[1], "trunc") };
    Expand(attrs) {} => {
        let target = Tensor::f_empty(&attrs.shape, (Kind::Bool, Device::Cpu))?;
        Tensor::f_broadcast_tensors(&[x, &target]).map(|mut both| both.swap_remove(0))
    };
    Permute(attrs) {} => x.f_permute(attrs.perm.clone().unwrap_or_else(|| (0..x.dim() as i64).rev().collect()));
    Reshape(attrs) {} => x.f_reshape(&attrs.shape);
    Slice(attrs) {"without": ["negative_step"]} => slice(attrs, x);
    Flip(attrs) {} => x.f_flip(&attrs.axes);
    Concat(attrs) {} => Tensor::f_cat(args, attrs.axis);
    Tile(attrs) {} => x.f_repeat(attrs::sized("repeats", &attrs.repeats, x.dim())?);
    Cast(attrs) {} => x.f_to_kind(convert::kind(attrs.to)?);
    MaxPool(attrs) {"auto_pad": EXPLICIT, "without": ["empty", "uneven_pads", "wide_pads"]} =>
        window::max_pool(attrs, x);
    AvgPool(attrs) {
        "auto_pad": EXPLICIT, "without": ["empty", "uneven_pads", "wide_pads", "dilated"],
        "any_of": [{"ranks": [3, 4]}, {"ranks": [5], "dtypes": WIDE}],
    } => window::avg_pool(attrs, x);
    AdaptiveAvgPool(attrs) {"without": ["empty"]} => window::adaptive_avg_pool(attrs, x);
    Conv(attrs) {"auto_pad": EXPLICIT, "without": ["empty", "uneven_pads"]} => window::conv(attrs, args);
    ConvTranspose(attrs) {"auto_pad": EXPLICIT, "output_shape": [], "without": ["empty", "uneven_pads"]} =>
        window::conv_transpose(attrs, args);
    Sum(attrs) {} => x.f_sum_dim_intlist(reduced_axes(attrs, x.dim())?, attrs.keepdims, own_kind(x)?);
    Mean(attrs) {} => x.f_mean_dim(reduced_axes(attrs, x.dim())?, attrs.keepdims, None);
    Prod(attrs) {"any_of": [{"without": ["several_axes"]}, {"axes": [], "keepdims": [0]}]} => prod(attrs, x);
    Max(attrs) {"without": ["empty_reduction"]} => x.f_amax(reduced_axes(attrs, x.dim())?, attrs.keepdims);
    Min(attrs) {"without": ["empty_reduction"]} => x.f_amin(reduced_axes(attrs, x.dim())?, attrs.keepdims);
    Cumsum(attrs) {"exclusive": [0], "reverse": [0]} => x.f_cumsum(attrs.axis, own_kind(x)?);
    Cumprod(attrs) {"exclusive": [0], "reverse": [0]} => x.f_cumprod(attrs.axis, own_kind(x)?);
    Softmax(attrs) {} => x.f_softmax(attrs.axis, None);
    LogSoftmax(attrs) {} => x.f_log_softmax(attrs.axis, None);
    Matmul(_) {} => x.f_matmul(args[1]);
    GridSample(attrs) {"any_of": [{"ranks": [4]}, {"ranks": [5], "mode": ["linear", "nearest"]}]} =>
        grid_sample(attrs, x, args[1]);
    Pad(attrs) (pad_limits()) => pad(attrs, x);
    Where(_) {} => args[1].f_where_self(x, args[2]);
    Maximum(_) {} => x.f_maximum(args[1]);
    Minimum(_) {} => x.f_minimum(args[1]);
    Remainder(attrs) {} => if attrs.fmod { x.f_fmod_tensor(args[1]) } else { x.f_remainder_tensor(args[1]) };
}

fn resize_limits() -> serde_json::Value {
    let resize_ranks = json!([
        {"ranks": [3], "axes": [2, -1]},
        {"ranks": [4], "without": ["leading_axes"]},
        {"ranks": [5], "axes": SPATIAL_OF_5},
    ]);
    json!({"without": ["empty"], "keep_aspect_ratio_policy": ["stretch"], "any_of": [
        {
            "mode": ["nearest"], "coordinate_transformation_mode": ["asymmetric"], "nearest_mode": ["floor"],
            "antialias": [0], "exclude_outside": [0], "any_of": resize_ranks,
        },
        {
            "mode": ["nearest"], "coordinate_transformation_mode": ["half_pixel"], "nearest_mode": ["round_prefer_ceil"],
            "antialias": [0], "exclude_outside": [0], "any_of": resize_ranks,
        },
        {
            "mode": ["linear"], "coordinate_transformation_mode": ["half_pixel", "align_corners"],
            "antialias": [0], "exclude_outside": [0], "any_of": resize_ranks,
        },
        {
            "mode": ["cubic"], "coordinate_transformation_mode": ["half_pixel", "align_corners"],
            "cubic_coeff_a": [-0.75], "antialias": [0], "exclude_outside": [0],
            "ranks": [4], "without": ["leading_axes"],
        },
        {
            "mode": ["linear", "cubic", "lanczos3"], "coordinate_transformation_mode": ["half_pixel"],
            "cubic_coeff_a": [-0.5], "antialias": [1], "exclude_outside": [1],
            "ranks": [4], "without": ["leading_axes"], "dtypes": WIDE,
        },
    ]})
}

fn pad_limits() -> serde_json::Value {
    let numbers: Vec<_> = DType::ALL.iter().filter(|&&dtype| dtype < DType::Bool).collect();
    let pad_ranks = json!([{"ranks": [2, 3, 4], "without": ["first_axis"]}, {"ranks": [5], "axes": SPATIAL_OF_5}]);
    json!({"any_of": [
        {"mode": ["constant"]},
        {"mode": ["edge"], "dtypes": numbers, "without": ["empty", "negative_pad"], "any_of": pad_ranks},
        {
            "mode": ["reflect", "wrap"], "dtypes": numbers, "without": ["empty", "negative_pad", "wide_pads"],
            "any_of": pad_ranks,
        },
    ]})
}

/// Sums and products of integers are widened unless they are told not to be.
fn own_kind(x: &Tensor) -> Result<Option<Kind>> {
    Ok((!x.f_is_floating_point()?).then_some(x.f_kind()?))
}

pub(super) fn slice(attrs: &opdiff_oracle::ops::Slice, x: &Tensor) -> Result<Tensor> {
    let cut = |x: Tensor, [axis, start, end, step]: [i64; 4]| x.f_slice(axis, start, end, step);
    Ok(attrs::cuts(attrs, x.dim())?.into_iter().try_fold(x.shallow_clone(), cut)?)
}

/// Tuples of indices along the last axis, as one subscript for each axis of the data.
pub(crate) fn subscripts(tuples: &Tensor) -> Result<Vec<Option<Tensor>>> {
    Ok(tuples.f_unbind(-1)?.into_iter().map(Some).collect())
}

pub(crate) fn scatter(x: &Tensor, axis: i64, indices: &Tensor, updates: &Tensor, join: Reduction) -> Result<Tensor> {
    Ok(match join {
        Reduction::None => x.f_scatter(axis, indices, updates)?,
        Reduction::Add => x.f_scatter_add(axis, indices, updates)?,
        Reduction::Mul => x.f_internal_scatter_reduce(axis, indices, updates, "prod", true)?,
        Reduction::Max => x.f_internal_scatter_reduce(axis, indices, updates, "amax", true)?,
        Reduction::Min => x.f_internal_scatter_reduce(axis, indices, updates, "amin", true)?,
        other => return Err(unsupported(format!("the reduction {other}"))),
    })
}

fn dequantize(attrs: &Dequantize, args: &[&Tensor]) -> Result<Tensor> {
    let (levels, scales) = (args[0], args[1].f_flatten(0, -1)?);
    let zeros = args.get(2).map_or_else(|| scales.f_zeros_like(), |zeros| zeros.f_flatten(0, -1))?;
    let zeros = zeros.f_to_kind(Kind::Int64)?;
    let quantized = if scales.numel() == 1 {
        levels.f_internal_make_per_tensor_quantized_tensor(scales.f_double_value(&[0])?, zeros.f_int64_value(&[0])?)?
    } else {
        let axis = attrs::axis(attrs.axis, levels.dim())?;
        // libtorch does not check this, and would read past the end.
        if scales.size() != [levels.size()[axis]] || zeros.size() != scales.size() {
            return Err(invalid("the scales and zero points do not fit the axis"));
        }
        levels.f_internal_make_per_channel_quantized_tensor(&scales, &zeros, axis as i64)?
    };
    Ok(quantized.f_dequantize()?)
}

fn prod(attrs: &Reduce, x: &Tensor) -> Result<Tensor> {
    Ok(match reduced_axes(attrs, x.dim())?[..] {
        [axis] => x.f_prod_dim_int(axis, attrs.keepdims, own_kind(x)?)?,
        _ => x.f_prod(own_kind(x)?)?,
    })
}

pub(crate) fn grid_sample(attrs: &GridSample, x: &Tensor, grid: &Tensor) -> Result<Tensor> {
    let mode = match attrs.mode {
        SampleMode::Linear => 0,
        SampleMode::Nearest => 1,
        SampleMode::Cubic => 2,
        other => return Err(unsupported(format!("the mode {other}"))),
    };
    let padding = match attrs.padding_mode {
        PaddingMode::Zeros => 0,
        PaddingMode::Border => 1,
        PaddingMode::Reflection => 2,
        other => return Err(unsupported(format!("the padding mode {other}"))),
    };
    Ok(x.f_grid_sampler(grid, mode, padding, attrs.align_corners)?)
}

fn pad(attrs: &Pad, x: &Tensor) -> Result<Tensor> {
    let margins = attrs::margins(attrs, x.dim())?;
    let mode = match attrs.mode {
        PadMode::Constant => {
            return Ok(x.f_pad(attrs::last_axis_first(&margins), "constant", f64::from(attrs.constant_value))?);
        }
        PadMode::Reflect => "reflect",
        PadMode::Edge => "replicate",
        PadMode::Wrap => "circular",
        other => return Err(unsupported(format!("the mode {other}"))),
    };
    // These modes take channels, and a batch before them or none.
    let leading = if margins.len() > 2 && margins[1] == [0, 0] { 2 } else { 1 };
    Ok(x.f_pad(attrs::last_axis_first(margins.get(leading..).unwrap_or_default()), mode, None)?)
}
