//! Which kernel runs a primitive.

use opdiff_oracle::internal::{Function, Primitive};
use opdiff_oracle::ops::{Reduction, ScatterElements, ScatterNd};
use opdiff_oracle::{DType, Failure, Tensor};
use opdiff_scalar::Scalar;
use opdiff_scalar::shared::{Convolution, Lookup, Plan, Pooling, Primitives, gradient_fits};
use pulp::Arch;

use crate::binary::Binary;
use crate::call::{Backward, Call, Result};
use crate::fold::Join;
use crate::gemm::Gemm;
use crate::lane::Lane;
use crate::resize::Resizer;
use crate::{binary, conv, dequantize, grid_sample, index, matmul, pool, reduce, scan, select, softmax, unary};

/// One table gives both the test that sends a call to `scalar` and the list that tells the user so.
macro_rules! shared_with_scalar {
    ($($name:literal: $pattern:pat $(if $guard:expr)?,)*) => {
        /// What runs the code of `scalar`, so that their agreement there says nothing.
        #[doc(hidden)]
        pub const SHARED_WITH_SCALAR: &[&str] = &[$($name),*];

        /// The entry that a call falls under, given its primitive, the dtype of its data and its direction.
        fn shared_entry(call: (&Primitive, DType, Direction)) -> Option<&'static str> {
            match call {
                $($pattern $(if $guard)? => Some($name),)*
                _ => None,
            }
        }
    };
}

#[derive(Clone, Copy)]
enum Direction {
    Forward,
    Backward,
}

shared_with_scalar! {
    "reshape": (Primitive::Reshape(_), ..),
    "permute": (Primitive::Permute(_), ..),
    "slice": (Primitive::Slice(_), ..),
    "flip": (Primitive::Flip(_), ..),
    "concat": (Primitive::Concat(_), ..),
    "tile": (Primitive::Tile(_), ..),
    "pad": (Primitive::Pad(_), ..),
    "expand (forward)": (Primitive::Expand(_), _, Direction::Forward),
    "scatters that replace or take an extreme": (
        Primitive::ScatterElements(ScatterElements { reduction: Reduction::None | Reduction::Max | Reduction::Min, .. })
            | Primitive::ScatterNd(ScatterNd { reduction: Reduction::None | Reduction::Max | Reduction::Min, .. }),
        ..
    ),
    "sorting and argmax": (Primitive::Order(_), ..),
    "cast": (Primitive::Cast(_), ..),
    "constants and copies": (Primitive::Constant(_) | Primitive::Leeway(_) | Primitive::StopGradient, ..),
    "bitwise ops": (Primitive::Bits(_), ..),
    "all work on integers, bools and 8-bit floats but dequantize": (_, dtype, _) if !DType::FLOATS.contains(&dtype),
}

/// What the other kernels take from `scalar` before they compute.
#[doc(hidden)]
pub const PREPARED_BY_SCALAR: &[&str] = &[
    "validation",
    "the running of formulas",
    "the places of windows and indices",
    "the levels of dequantize",
    "the weights of resize and grid_sample",
];

/// The buffers that are kept from one case to the next, for one type of lane.
#[derive(Debug, Default)]
struct Buffers<R> {
    resizer: Resizer<R>,
    gemm: Gemm<R>,
}

#[derive(Debug, Default)]
pub(crate) struct Dispatcher {
    pub arch: Arch,
    narrow: Buffers<f32>,
    wide: Buffers<f64>,
}

impl Dispatcher {
    pub fn run(&mut self, primitive: &Primitive, args: &[&Tensor], backward: Option<Backward>) -> Result<Tensor> {
        let data = usize::from(matches!(primitive, Primitive::Where | Primitive::Dequantize(_)));
        let dtype = args.get(data).map_or(DType::F32, |data| data.dtype());
        let direction = if backward.is_some() { Direction::Backward } else { Direction::Forward };
        match (shared_entry((primitive, dtype, direction)), backward) {
            (Some(_), None) => Scalar.value(primitive, args),
            (Some(_), Some(Backward { output, upstream, arg })) => {
                Scalar.gradient(primitive, args, output, upstream, arg)
            }
            (None, _) if dtype == DType::F64 => self.wide.run(primitive, &Call::new(self.arch, args, backward, dtype)),
            (None, _) => self.narrow.run(primitive, &Call::new(self.arch, args, backward, dtype)),
        }
    }
}

impl<R: Lane> Buffers<R> {
    fn run(&mut self, primitive: &Primitive, call: &Call<R>) -> Result<Tensor> {
        let (args, x) = (call.args, call.args[0]);
        let missing = || Failure::Unsupported(format!("the primitive {primitive:?}"));
        match primitive {
            Primitive::Arithmetic(operator) => binary::run(call, Binary::Arithmetic(*operator)),
            Primitive::Extremum(extreme) => binary::run(call, Binary::Extremum(*extreme)),
            Primitive::Remainder(attrs) => binary::run(call, Binary::Remainder { fmod: attrs.fmod }),
            Primitive::Function(Function::Pow) => binary::run(call, Binary::Pow),
            Primitive::Function(Function::Atan2) => binary::run(call, Binary::Atan2),
            Primitive::Function(function) => unary::function(call, *function),
            Primitive::Stairs(stairs) => unary::stairs(call, *stairs),
            Primitive::Negate => unary::negate(call),
            Primitive::Dequantize(attrs) => dequantize::run(call, attrs),
            Primitive::Compare(relation) => select::compare(call, *relation),
            Primitive::Kink(kink) => select::kink(call, *kink),
            Primitive::Where => select::choose(call),
            Primitive::Reduce(fold, attrs) => reduce::run(call, *fold, attrs),
            Primitive::Expand(attrs) => reduce::expand_gradient(call, &attrs.shape)?.ok_or_else(missing),
            Primitive::Scan(multiplies, attrs) => scan::run(call, *multiplies, attrs),
            Primitive::Softmax(is_log, attrs) => softmax::run(call, *is_log, attrs.axis),
            Primitive::Matmul => matmul::run(call, &mut self.gemm),
            Primitive::Conv(attrs) => conv::run(call, &Convolution::plain(attrs, args)?, &mut self.gemm),
            Primitive::ConvTranspose(attrs) => conv::run(call, &Convolution::transposed(attrs, args)?, &mut self.gemm),
            Primitive::MaxPool(attrs) => pool::run(call, Join::Max, &Pooling::max(attrs, x)?),
            Primitive::AvgPool(attrs) => pool::run(call, Join::Sum, &Pooling::average(attrs, x)?),
            Primitive::AdaptiveAvgPool(attrs) => pool::run(call, Join::Sum, &Pooling::adaptive(&attrs.output_size, x)?),
            Primitive::Resize(attrs) => self.resize(call, &Plan::new(attrs, x)?),
            Primitive::GridSample(attrs) => grid_sample::run(call, attrs),
            Primitive::Gather(false, attrs) => index::gather(call, &Lookup::gather(attrs.axis, args)?),
            Primitive::Gather(true, attrs) => index::gather(call, &Lookup::index_select(attrs.axis, args)?),
            Primitive::GatherElements(attrs) => index::gather(call, &Lookup::elements(attrs.axis, args)?),
            Primitive::GatherNd(attrs) => index::gather(call, &Lookup::tuples(attrs.batch_dims, args)?),
            Primitive::ScatterElements(attrs) => {
                index::scatter(call, &Lookup::elements(attrs.axis, args)?, attrs.reduction)
            }
            Primitive::ScatterNd(attrs) => index::scatter(call, &Lookup::tuples(0, args)?, attrs.reduction),
            _ => Err(missing()),
        }
    }

    fn resize(&mut self, call: &Call<R>, plan: &Plan) -> Result<Tensor> {
        let Some(Backward { upstream, arg, .. }) = call.backward else {
            return Ok(self.resizer.run(call.arch, plan, call.args[0], false));
        };
        gradient_fits(call.args, &plan.to, upstream, arg)?;
        let dtype = call.args[0].dtype();
        let converted = (upstream.dtype() != dtype).then(|| upstream.cast(dtype));
        Ok(self.resizer.run(call.arch, plan, converted.as_ref().unwrap_or(upstream), true))
    }
}
