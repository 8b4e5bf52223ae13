//! libtorch's own ops, as they are.

mod resize;
mod support;
pub(crate) mod window;

use opdiff_oracle::ops::{Dequantize, GridSample, Pad, PadMode, PaddingMode, Reduce, Reduction, SampleMode};
use opdiff_oracle::{Answer, Backend, Case, Failure, Info, Op};
use tch::{Device, Kind, Tensor};

use crate::error::{Result, invalid, unsupported};
use crate::{attrs, convert, graph};

/// libtorch's native CPU ops and autograd, on its own strided views and on one thread.
#[derive(Debug)]
#[non_exhaustive]
pub struct Libtorch;

impl Default for Libtorch {
    fn default() -> Self {
        tch::set_num_threads(1);
        Self
    }
}

impl Backend for Libtorch {
    fn info(&self) -> Info {
        Info::new("libtorch", crate::VERSION, support::SUPPORT.clone())
    }

    fn run(&mut self, case: &Case) -> std::result::Result<Answer, Failure> {
        support::SUPPORT.check(case).map_err(Failure::Unsupported)?;
        graph::run(case, convert::to_torch, apply).map_err(|stop| stop.0)
    }
}

/// One node that lies within the declared support.
pub(crate) fn apply(op: &Op, args: &[&Tensor]) -> Result<Tensor> {
    let (x, rank) = (args[0], args[0].dim());
    Ok(match op {
        Op::Resize(attrs) => resize::interpolate(attrs, x)?,
        Op::Gather(attrs) => {
            let mut subscripts = vec![None; attrs::axis(attrs.axis, rank)?];
            subscripts.push(Some(args[1]));
            x.f_index(&subscripts)?
        }
        Op::IndexSelect(attrs) => x.f_index_select(attrs.axis, &args[1].f_flatten(0, -1)?)?,
        Op::GatherElements(attrs) => x.f_gather(attrs.axis, args[1], false)?,
        Op::GatherNd(_) => x.f_index(&subscripts(args[1])?)?,
        Op::ScatterElements(attrs) => scatter(x, attrs.axis, args[1], args[2], attrs.reduction)?,
        Op::ScatterNd(attrs) => x.f_index_put(&subscripts(args[1])?, args[2], attrs.reduction == Reduction::Add)?,
        Op::Dequantize(attrs) => dequantize(attrs, args)?,
        Op::Add(_) => x.f_add(args[1])?,
        Op::Sub(_) => x.f_sub(args[1])?,
        Op::Mul(_) => x.f_mul(args[1])?,
        Op::Div(_) => x.f_div(args[1])?,
        Op::Expand(attrs) => {
            let target = Tensor::f_empty(&attrs.shape, (Kind::Bool, Device::Cpu))?;
            Tensor::f_broadcast_tensors(&[x, &target])?.swap_remove(0)
        }
        Op::Permute(attrs) => x.f_permute(attrs.perm.clone().unwrap_or_else(|| (0..rank as i64).rev().collect()))?,
        Op::Reshape(attrs) => x.f_reshape(&attrs.shape)?,
        Op::Slice(attrs) => attrs::cuts(attrs, rank)?
            .into_iter()
            .try_fold(x.shallow_clone(), |x, [axis, start, end, step]| x.f_slice(axis, start, end, step))?,
        Op::Flip(attrs) => x.f_flip(&attrs.axes)?,
        Op::Concat(attrs) => Tensor::f_cat(args, attrs.axis)?,
        Op::Tile(attrs) => x.f_repeat(attrs::sized("repeats", &attrs.repeats, rank)?)?,
        Op::Cast(attrs) => x.f_to_kind(convert::kind(attrs.to)?)?,
        Op::MaxPool(attrs) => window::max_pool(attrs, x)?,
        Op::AvgPool(attrs) => window::avg_pool(attrs, x)?,
        Op::AdaptiveAvgPool(attrs) => window::adaptive_avg_pool(attrs, x)?,
        Op::Conv(attrs) => window::conv(attrs, args)?,
        Op::ConvTranspose(attrs) => window::conv_transpose(attrs, args)?,
        Op::Sum(attrs) => x.f_sum_dim_intlist(attrs::reduced_axes(attrs, rank)?, attrs.keepdims, None)?,
        Op::Mean(attrs) => x.f_mean_dim(attrs::reduced_axes(attrs, rank)?, attrs.keepdims, None)?,
        Op::Prod(attrs) => prod(attrs, x)?,
        Op::Max(attrs) => x.f_amax(attrs::reduced_axes(attrs, rank)?, attrs.keepdims)?,
        Op::Min(attrs) => x.f_amin(attrs::reduced_axes(attrs, rank)?, attrs.keepdims)?,
        Op::Cumsum(attrs) => x.f_cumsum(attrs.axis, None)?,
        Op::Cumprod(attrs) => x.f_cumprod(attrs.axis, None)?,
        Op::Softmax(attrs) => x.f_softmax(attrs.axis, None)?,
        Op::LogSoftmax(attrs) => x.f_log_softmax(attrs.axis, None)?,
        Op::Matmul(_) => x.f_matmul(args[1])?,
        Op::GridSample(attrs) => grid_sample(attrs, x, args[1])?,
        Op::Pad(attrs) => pad(attrs, x)?,
        Op::Where(_) => args[1].f_where_self(x, args[2])?,
        Op::Maximum(_) => x.f_maximum(args[1])?,
        Op::Minimum(_) => x.f_minimum(args[1])?,
        Op::Remainder(attrs) if attrs.fmod => x.f_fmod_tensor(args[1])?,
        Op::Remainder(_) => x.f_remainder_tensor(args[1])?,
        other => return Err(unsupported(format!("the op {}", other.name()))),
    })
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
    Ok(match attrs::reduced_axes(attrs, x.dim())?[..] {
        [axis] => x.f_prod_dim_int(axis, attrs.keepdims, None)?,
        _ => x.f_prod(None)?,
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
