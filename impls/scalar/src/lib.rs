//! Every opdiff primitive as plain loops, forward and backward, and so every op.
//!
//! Each primitive validates its operands and prepares a kernel, which then runs either pass. `f64` is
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
mod compare;
mod concat;
mod conv;
mod convert;
mod fold;
mod formula;
mod graph;
mod grid_sample;
mod index;
mod integer;
mod kernel;
mod map;
mod matmul;
mod moves;
mod pad;
mod pool;
mod products;
mod reduce;
mod resize;
mod rows;
mod scan;
mod select;
mod shape;
mod view;
mod window;

use opdiff_oracle::internal::{Function, Primitive};
use opdiff_oracle::{Answer, Arithmetic, Backend, Case, Failure, Info, Support, Tensor, Width};

use crate::broadcast::Work;
use crate::check::{Result, gradient_fits};
use crate::formula::Primitives;
use crate::kernel::{Kernel, Known};

/// The validation, the formulas, the windows and the sampling weights, which `opdiff-simd` builds on. No part of the stable interface.
#[doc(hidden)]
pub mod shared {
    pub use crate::check::{floats, gradient_fits, one_dtype, run_case};
    pub use crate::conv::Convolution;
    pub use crate::convert::Dequantizing;
    pub use crate::formula::{Primitives, backward, backward_all, forward, forward_all};
    pub use crate::graph::run_taped;
    pub use crate::grid_sample::Sampler;
    pub use crate::index::Lookup;
    pub use crate::matmul::Matmul;
    pub use crate::pool::{Pooling, Window};
    pub use crate::reduce::reduced_shapes;
    pub use crate::resize::{Axis, Plan, Row, Weights};
    pub use crate::rows::Rows;
    pub use crate::select::chosen_shape;
    pub use crate::shape::{axis, broadcast, elements, split};
    pub use crate::view::expanded;
    pub use crate::window::Slide;
}

/// The implementation named `scalar`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scalar;

fn prepare(primitive: &Primitive, args: &[&Tensor]) -> Result<Box<dyn Kernel>> {
    if let Primitive::Constant(attrs) = primitive {
        return Ok(Box::new(convert::constant(attrs)?));
    }
    let x = args[0];
    if let Some(result) = integer::computed(primitive, args)? {
        return Ok(Box::new(result));
    }
    Ok(match primitive {
        Primitive::Constant(_) | Primitive::Bits(_) => return Err(Failure::error("expected integers or bools")),
        Primitive::Arithmetic(operator) => Box::new(broadcast::Binary::new(Work::Arithmetic(*operator), args)?),
        Primitive::Remainder(attrs) => Box::new(broadcast::Binary::new(Work::Remainder { fmod: attrs.fmod }, args)?),
        Primitive::Function(Function::Pow) => Box::new(broadcast::Binary::new(Work::Pow, args)?),
        Primitive::Function(Function::Atan2) => Box::new(broadcast::Binary::new(Work::Atan2, args)?),
        Primitive::Function(function) => Box::new(map::Map::function(*function, x)?),
        Primitive::Stairs(stairs) => Box::new(map::Map::stairs(*stairs, x)?),
        Primitive::Negate => Box::new(map::Map::negation(x)?),
        Primitive::Cast(attrs) => Box::new(convert::Casting::new(attrs, x)),
        Primitive::Dequantize(attrs) => Box::new(convert::Dequantizing::new(attrs, args)?),
        Primitive::Compare(relation) => Box::new(compare::compare(*relation, args)?),
        Primitive::Kink(kink) => Box::new(compare::kink(*kink, args)?),
        Primitive::Order(order) => Box::new(compare::order(*order, x)?),
        Primitive::Where => Box::new(select::choose(args)?),
        Primitive::Extremum(extreme) => select::extreme((*extreme).into(), args)?,
        Primitive::Reduce(fold, attrs) => reduce::reduce(attrs, *fold, x)?,
        Primitive::Scan(false, attrs) => Box::new(scan::Lines::cumsum(attrs, x)?),
        Primitive::Scan(true, attrs) => Box::new(scan::Lines::cumprod(attrs, x)?),
        Primitive::Softmax(false, attrs) => Box::new(scan::Lines::softmax(attrs.axis, x)?),
        Primitive::Softmax(true, attrs) => Box::new(scan::Lines::log_softmax(attrs.axis, x)?),
        Primitive::Matmul => Box::new(matmul::Matmul::new(args)?),
        Primitive::Conv(attrs) => Box::new(conv::Convolution::plain(attrs, args)?),
        Primitive::ConvTranspose(attrs) => Box::new(conv::Convolution::transposed(attrs, args)?),
        Primitive::MaxPool(attrs) => pool::Pooling::max(attrs, x)?.greatest(x),
        Primitive::AvgPool(attrs) => pool::Pooling::average(attrs, x)?.means(x),
        Primitive::AdaptiveAvgPool(attrs) => pool::Pooling::adaptive(&attrs.output_size, x)?.means(x),
        Primitive::Resize(attrs) => Box::new(resize::Plan::new(attrs, x)?),
        Primitive::GridSample(attrs) => Box::new(grid_sample::Sampler::new(attrs, args)?),
        Primitive::Gather(false, attrs) => Box::new(index::Lookup::gather(attrs.axis, args)?.moves()),
        Primitive::Gather(true, attrs) => Box::new(index::Lookup::index_select(attrs.axis, args)?.moves()),
        Primitive::GatherElements(attrs) => Box::new(index::Lookup::elements(attrs.axis, args)?.moves()),
        Primitive::GatherNd(attrs) => Box::new(index::Lookup::tuples(attrs.batch_dims, args)?.moves()),
        Primitive::ScatterElements(attrs) => {
            index::Lookup::elements(attrs.axis, args)?.scatter(attrs.reduction, args)?
        }
        Primitive::ScatterNd(attrs) => index::Lookup::tuples(0, args)?.scatter(attrs.reduction, args)?,
        Primitive::Expand(attrs) => Box::new(view::expand(&attrs.shape, x)?),
        Primitive::Reshape(attrs) => Box::new(view::reshape(&attrs.shape, x)?),
        Primitive::Permute(attrs) => Box::new(view::permute(attrs.perm.as_deref(), x)?),
        Primitive::Slice(attrs) => Box::new(view::slice(attrs, x)?),
        Primitive::Flip(attrs) => Box::new(view::flip(&attrs.axes, x)?),
        Primitive::Concat(attrs) => Box::new(concat::Concatenation::new(attrs.axis, args)?),
        Primitive::Tile(attrs) => Box::new(view::tile(&attrs.repeats, x)?),
        Primitive::Pad(attrs) => Box::new(pad::pad(attrs, x)?),
        Primitive::Leeway(_) => Box::new(view::expand(&[], x)?),
        Primitive::StopGradient => Box::new(Known(x.clone())),
    })
}

impl Primitives for Scalar {
    fn value(&mut self, primitive: &Primitive, args: &[&Tensor]) -> Result<Tensor> {
        Ok(prepare(primitive, args)?.forward(args))
    }

    fn gradient(
        &mut self,
        primitive: &Primitive,
        args: &[&Tensor],
        _: &Tensor,
        upstream: &Tensor,
        arg: usize,
    ) -> Result<Tensor> {
        let kernel = prepare(primitive, args)?;
        gradient_fits(args, kernel.shape(), upstream, arg)?;
        Ok(kernel.backward(args, upstream, arg))
    }
}

kernels_from_primitives!(Scalar);

impl Backend for Scalar {
    fn info(&self) -> Info {
        Info::new("scalar", env!("CARGO_PKG_VERSION"), Support::latest())
            .with_arithmetic(Arithmetic::ieee(Width::F32, Width::F64))
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        graph::run_taped(self, case)
    }
}
