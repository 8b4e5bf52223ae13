//! Every opdiff op as plain loops, forward and backward.
//!
//! Each op validates its operands and prepares a kernel, which then runs either pass. `f64` is
//! computed in `f64` and the other floats in `f32`. Whatever decides between two elements is exact.
//!
//! ```
//! use opdiff_oracle::{Kernels, Op, Tensor};
//! let (a, b) = (Tensor::new(&[2], vec![1f32, 2.0]), Tensor::new(&[], vec![10f32]));
//! let sum = opdiff_scalar::Scalar.forward(&Op::named("add").unwrap(), &[&a, &b]).unwrap();
//! assert_eq!(sum.to_vec::<f32>(), [11.0, 12.0]);
//! ```

mod broadcast;
mod check;
mod conv;
mod convert;
mod fold;
mod grid_sample;
mod index;
mod kernel;
mod matmul;
mod moves;
mod pad;
mod pool;
mod products;
mod reduce;
mod resize;
mod scan;
mod select;
mod shape;
mod view;
mod window;

use opdiff_oracle::{Answer, Arithmetic, Backend, Case, Failure, Info, Kernels, Op, Support, Tensor, Width};

use crate::broadcast::Operator;
use crate::check::{Result, ensure, unknown};
use crate::fold::Fold;
use crate::kernel::Kernel;

/// The validation and the resize weights, which `opdiff-simd` builds on. No part of the stable interface.
#[doc(hidden)]
pub mod shared {
    pub use crate::check::{floats, run_case};
    pub use crate::index::Lookup;
    pub use crate::resize::{Axis, Plan, Row, Weights};
    pub use crate::shape::{broadcast, split};
}

/// The implementation named `scalar`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scalar;

fn prepare(op: &Op, args: &[&Tensor]) -> Result<Box<dyn Kernel>> {
    ensure!(op.arity().contains(&args.len()), "{} cannot take {} operands", op.name(), args.len());
    let x = args[0];
    Ok(match op {
        Op::Resize(attrs) => Box::new(resize::Plan::new(attrs, x)?),
        Op::Gather(attrs) => Box::new(index::Lookup::gather(attrs.axis, args)?.moves()),
        Op::IndexSelect(attrs) => Box::new(index::Lookup::index_select(attrs.axis, args)?.moves()),
        Op::GatherElements(attrs) => Box::new(index::Lookup::elements(attrs.axis, args)?.moves()),
        Op::GatherNd(attrs) => Box::new(index::Lookup::tuples(attrs.batch_dims, args)?.moves()),
        Op::ScatterElements(attrs) => index::Lookup::elements(attrs.axis, args)?.scatter(attrs.reduction, args)?,
        Op::ScatterNd(attrs) => index::Lookup::tuples(0, args)?.scatter(attrs.reduction, args)?,
        Op::Dequantize(attrs) => Box::new(convert::Dequantizing::new(attrs.axis, args)?),
        Op::Add(_) => Box::new(broadcast::Binary::new(Operator::Add, args)?),
        Op::Sub(_) => Box::new(broadcast::Binary::new(Operator::Sub, args)?),
        Op::Mul(_) => Box::new(broadcast::Binary::new(Operator::Mul, args)?),
        Op::Div(_) => Box::new(broadcast::Binary::new(Operator::Div, args)?),
        Op::Remainder(attrs) => Box::new(broadcast::Binary::new(Operator::Remainder { fmod: attrs.fmod }, args)?),
        Op::Expand(attrs) => Box::new(view::expand(&attrs.shape, x)?),
        Op::Permute(attrs) => Box::new(view::permute(attrs.perm.as_deref(), x)?),
        Op::Reshape(attrs) => Box::new(view::reshape(&attrs.shape, x)?),
        Op::Slice(attrs) => Box::new(view::slice(attrs, x)?),
        Op::Flip(attrs) => Box::new(view::flip(&attrs.axes, x)?),
        Op::Concat(attrs) => Box::new(view::concat(attrs.axis, args)?),
        Op::Tile(attrs) => Box::new(view::tile(&attrs.repeats, x)?),
        Op::Cast(attrs) => Box::new(convert::Casting::new(attrs.to, x)?),
        Op::MaxPool(attrs) => pool::max(attrs, x)?,
        Op::AvgPool(attrs) => pool::average(attrs, x)?,
        Op::AdaptiveAvgPool(attrs) => pool::adaptive_average(&attrs.output_size, x)?,
        Op::Conv(attrs) => Box::new(conv::Convolution::plain(attrs, args)?),
        Op::ConvTranspose(attrs) => Box::new(conv::Convolution::transposed(attrs, args)?),
        Op::Sum(attrs) => reduce::reduce(attrs, Fold::Sum, x)?,
        Op::Mean(attrs) => reduce::mean(attrs, x)?,
        Op::Prod(attrs) => reduce::reduce(attrs, Fold::Product, x)?,
        Op::Max(attrs) => reduce::reduce(attrs, Fold::Max, x)?,
        Op::Min(attrs) => reduce::reduce(attrs, Fold::Min, x)?,
        Op::Cumsum(attrs) => Box::new(scan::Lines::cumsum(attrs, x)?),
        Op::Cumprod(attrs) => Box::new(scan::Lines::cumprod(attrs, x)?),
        Op::Softmax(attrs) => Box::new(scan::Lines::softmax(attrs.axis, x)?),
        Op::LogSoftmax(attrs) => Box::new(scan::Lines::log_softmax(attrs.axis, x)?),
        Op::Matmul(_) => Box::new(matmul::Matmul::new(args)?),
        Op::GridSample(attrs) => Box::new(grid_sample::Sampler::new(attrs, args)?),
        Op::Pad(attrs) => Box::new(pad::pad(attrs, x)?),
        Op::Where(_) => Box::new(select::choose(args)?),
        Op::Maximum(_) => select::extreme(Fold::Max, args)?,
        Op::Minimum(_) => select::extreme(Fold::Min, args)?,
        other => return Err(unknown("op", other.name())),
    })
}

impl Kernels for Scalar {
    fn forward(&mut self, op: &Op, args: &[&Tensor]) -> Result<Tensor> {
        Ok(prepare(op, args)?.forward(args))
    }

    fn backward(&mut self, op: &Op, args: &[&Tensor], _: &Tensor, upstream: &Tensor, arg: usize) -> Result<Tensor> {
        let kernel = prepare(op, args)?;
        ensure!(args.get(arg).is_some_and(|x| x.dtype().is_float()), "operand {arg} has no gradient");
        ensure!(
            upstream.shape() == kernel.shape(),
            "the result has shape {:?}, but upstream has {:?}",
            kernel.shape(),
            upstream.shape()
        );
        Ok(kernel.backward(args, upstream, arg))
    }
}

impl Backend for Scalar {
    fn info(&self) -> Info {
        Info::new("scalar", env!("CARGO_PKG_VERSION"), Support::everything())
            .with_arithmetic(Arithmetic::ieee(Width::F32, Width::F64))
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        check::run_case(self, case)
    }
}
