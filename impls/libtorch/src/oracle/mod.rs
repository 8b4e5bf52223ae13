//! libtorch in f64 as a second oracle. Unlike the native role, it composes what libtorch lacks.

mod index;
mod reduce;
mod resize;
mod sample;
mod window;

use std::sync::LazyLock;

use opdiff_oracle::{Answer, Arithmetic, Backend, Case, DType, Failure, Info, Op, Support, Width};
use tch::{Kind, Tensor};

use crate::error::Result;
use crate::{convert, graph, native};

static SUPPORT: LazyLock<Support> = LazyLock::new(Support::everything);

/// libtorch's f64 values and gradients, for [`Judge::use_values`](opdiff_oracle::Judge::use_values).
///
/// Float inputs are widened, so every float in an answer is f64. A case that it cannot judge, be it
/// invalid or one that libtorch gets wrong, is [`Failure::Unsupported`]; there is no other failure.
#[derive(Debug)]
#[non_exhaustive]
pub struct LibtorchOracle;

impl Default for LibtorchOracle {
    fn default() -> Self {
        tch::set_num_threads(1);
        Self
    }
}

impl Backend for LibtorchOracle {
    fn info(&self) -> Info {
        Info::new("libtorch-oracle", crate::VERSION, SUPPORT.clone())
            .with_arithmetic(Arithmetic::ieee(Width::F64, Width::F64))
    }

    fn run(&mut self, case: &Case) -> std::result::Result<Answer, Failure> {
        // The code below trusts the attributes. It takes no length or value from this check.
        case.specs().map_err(|_| Failure::unsupported("an invalid case"))?;
        SUPPORT.check(case).map_err(Failure::Unsupported)?;
        graph::run(case, widened, |op, args| Ok(vec![apply(op, args)?])).map_err(|stop| match stop.0 {
            Failure::Error(message) => Failure::Unsupported(message),
            other => other,
        })
    }
}

fn widened(tensor: &opdiff_oracle::Tensor) -> Result<Tensor> {
    if tensor.dtype().is_float() { convert::to_torch(&tensor.cast(DType::F64)) } else { convert::to_torch(tensor) }
}

fn apply(op: &Op, args: &[&Tensor]) -> Result<Tensor> {
    let x = args[0];
    match op {
        Op::Resize(attrs) => resize::resize(attrs, x),
        Op::IndexSelect(attrs) | Op::GatherElements(attrs) => {
            natively(op, &[x, &index::from_front(args[1], x, attrs.axis)?])
        }
        Op::ScatterElements(attrs) => natively(op, &[x, &index::from_front(args[1], x, attrs.axis)?, args[2]]),
        Op::GatherNd(attrs) => index::gather_nd(x, args[1], attrs.batch_dims),
        Op::ScatterNd(attrs) => index::scatter_nd(x, args[1], args[2], attrs.reduction),
        Op::Dequantize(attrs) => index::dequantize(attrs, args),
        Op::Slice(attrs) => index::slice(attrs, x),
        // The bound of a cast covers its rounding.
        Op::Cast(_) => Ok(x.f_to_kind(Kind::Double)?),
        Op::MaxPool(attrs) => window::max_pool(attrs, x),
        Op::AvgPool(attrs) => window::avg_pool(attrs, x),
        Op::Conv(attrs) => window::conv(attrs, args),
        Op::ConvTranspose(attrs) => window::conv_transpose(attrs, args),
        Op::Prod(attrs) => reduce::prod(attrs, x),
        Op::Cumsum(attrs) => reduce::scan(attrs, x, 0.0, |x| x.f_cumsum(-1, None)),
        Op::Cumprod(attrs) => reduce::scan(attrs, x, 1.0, |x| x.f_cumprod(-1, None)),
        Op::GridSample(attrs) => sample::grid_sample(attrs, x, args[1]),
        Op::Pad(attrs) => sample::pad(attrs, x),
        _ => natively(op, args),
    }
}

fn natively(op: &Op, args: &[&Tensor]) -> Result<Tensor> {
    Ok(native::apply(op, args)?.swap_remove(0))
}

/// `0..len`, as indices.
fn steps(len: i64) -> Result<Tensor> {
    Ok(Tensor::f_arange(len, (Kind::Int64, tch::Device::Cpu))?)
}

/// A vector as a tensor of this rank that lies along one axis.
fn along(vector: &Tensor, axis: usize, rank: usize) -> Result<Tensor> {
    let mut shape = vec![1; rank];
    shape[axis] = vector.numel() as i64;
    Ok(vector.f_reshape(shape)?)
}
