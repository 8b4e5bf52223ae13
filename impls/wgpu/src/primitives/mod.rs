//! Each primitive as tasks. Its attributes and shapes are valid by the time it gets here.

mod arithmetic;
mod conv;
mod convert;
mod grid_sample;
mod index;
mod layout;
mod line;
mod lowered;
mod matmul;
mod order;
mod pool;
mod reduce;
mod resize;
mod sparse;
mod window;

use opdiff_oracle::internal::Primitive;
use opdiff_oracle::{DType, Failure, Spec};

use self::index::Lookup;
pub(crate) use self::lowered::Lowered;
use crate::batch::Batch;
use crate::view::{View, held};

/// Whether it needs a kernel that has no `f64`.
fn lacks_f64(primitive: &Primitive) -> bool {
    use Primitive::{Conv, ConvTranspose, Function, GridSample, Matmul, Remainder, Softmax, Stairs};
    matches!(
        primitive,
        Function(_) | Stairs(_) | Remainder(_) | Softmax(..) | Matmul | Conv(_) | ConvTranspose(_) | GridSample(_)
    )
}

/// Whether its indices must be checked even if it has nothing to compute.
fn takes_indices(primitive: &Primitive) -> bool {
    use Primitive::{Gather, GatherElements, GatherNd, ScatterElements, ScatterNd};
    matches!(primitive, Gather(..) | GatherElements(_) | GatherNd(_) | ScatterElements(_) | ScatterNd(_))
}

/// `from` is the dtype that the first operand stands for, which a view does not tell.
pub(crate) fn lower(
    batch: &mut Batch,
    primitive: &Primitive,
    args: &[View],
    from: DType,
    out: &Spec,
) -> Result<Lowered, Failure> {
    if from == DType::F64 && lacks_f64(primitive) {
        return Err(Failure::unsupported("f64 in a function, a contraction or a grid"));
    }
    if out.elements() == 0 && !takes_indices(primitive) {
        return Ok(Lowered::flat(batch.zeros(held(out.dtype), &out.shape)));
    }
    Ok(match primitive {
        Primitive::Constant(attrs) => convert::constant(batch, attrs, out),
        Primitive::Cast(attrs) => convert::cast(batch, &args[0], from, out.dtype, attrs.saturate),
        Primitive::Dequantize(attrs) => convert::dequantize(batch, attrs, args),
        Primitive::Leeway(_) | Primitive::StopGradient => Lowered::passing(args[0].clone()),

        Primitive::Arithmetic(operator) => arithmetic::binary(batch, *operator, args),
        Primitive::Negate => Lowered::new(batch.negated(&args[0]), |batch, upstream, _| batch.negated(upstream)),
        Primitive::Remainder(attrs) => arithmetic::remainder(batch, attrs.fmod, args),
        Primitive::Function(function) => arithmetic::function(batch, *function, args),
        Primitive::Stairs(stairs) => arithmetic::stairs(batch, *stairs, args),
        Primitive::Bits(bits) => arithmetic::bits(batch, *bits, args),

        Primitive::Compare(relation) => order::compare(batch, *relation, args),
        Primitive::Kink(kink) => order::kink(batch, *kink, args),
        Primitive::Where => order::select(batch, args),
        Primitive::Extremum(extreme) => order::extremum(batch, *extreme, args),
        Primitive::Order(attrs) => order::order(batch, attrs, &args[0]),

        Primitive::Reduce(fold, attrs) => reduce::reduce(batch, *fold, attrs, &args[0], out),
        Primitive::Scan(multiplies, attrs) => reduce::scan(batch, *multiplies, attrs, &args[0]),
        Primitive::Softmax(log, attrs) => reduce::softmax(batch, *log, attrs.axis, &args[0]),

        Primitive::Matmul => matmul::matmul(batch, args, out),
        Primitive::Conv(attrs) => conv::plain(batch, attrs, args, out)?,
        Primitive::ConvTranspose(attrs) => conv::transposed(batch, attrs, args, out)?,
        Primitive::MaxPool(attrs) => pool::max(batch, attrs, &args[0], out),
        Primitive::AvgPool(attrs) => pool::average(batch, attrs, &args[0], out),
        Primitive::AdaptiveAvgPool(_) => pool::adaptive_average(batch, &args[0], out),
        Primitive::Resize(attrs) => resize::resize(batch, attrs, &args[0], out)?,
        Primitive::GridSample(attrs) => grid_sample::grid_sample(batch, attrs, args, out)?,

        Primitive::Gather(_, attrs) => Lookup::along(batch, attrs.axis, args).gather(batch, &args[0], out),
        Primitive::GatherElements(attrs) => Lookup::elements(batch, attrs.axis, args).gather(batch, &args[0], out),
        Primitive::GatherNd(attrs) => {
            Lookup::tuples(batch, attrs.batch_dims as usize, args).gather(batch, &args[0], out)
        }
        Primitive::ScatterElements(attrs) => {
            Lookup::elements(batch, attrs.axis, args).scatter(batch, attrs.reduction, args)?
        }
        Primitive::ScatterNd(attrs) => Lookup::tuples(batch, 0, args).scatter(batch, attrs.reduction, args)?,

        Primitive::Expand(_) => layout::expand(&args[0], out),
        Primitive::Reshape(_) => layout::reshape(batch, &args[0], out),
        Primitive::Permute(attrs) => layout::permute(attrs.perm.as_deref(), &args[0]),
        Primitive::Slice(attrs) => layout::slice(attrs, &args[0], out),
        Primitive::Flip(attrs) => layout::flip(&attrs.axes, &args[0]),
        Primitive::Concat(attrs) => layout::concat(batch, attrs.axis, args, out),
        Primitive::Tile(attrs) => layout::tile(batch, &attrs.repeats, &args[0], out),
        Primitive::Pad(attrs) => layout::pad(batch, attrs, &args[0], out)?,
    })
}
