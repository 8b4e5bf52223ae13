//! The list of primitives.

use super::conv::Convolution;
use super::definition::{Definition, Sources};
use super::pool::Pool;
use super::{AdaptiveAvgPool, AvgPool, Bits, Cast, Concat, Constant, Conv, ConvTranspose, Dequantize, Flip, Fold};
use super::{
    Function, Gather, GatherNd, GridSample, Kink, Leeway, MaxPool, Operator, Order, Pad, Permute, Reduce, Relation,
};
use super::{Remainder, Resize, Scan, ScatterElements, ScatterNd, Slice, Softmax, Stairs, TargetShape, Tile};
use super::{arithmetic, gather, matmul, reduce, scan, scatter, select, softmax, view};
use crate::bound::{Backward, Balls, Context, Extreme, Real};
use crate::feature::Site;
use crate::{Facts, Invalid, Spec};

macro_rules! primitives {
    ($($(#[$meta:meta])* $variant:ident $(($($field:ident: $type:ty),+))? => $definition:expr;)*) => {
        /// One step of a formula.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Primitive {
            $($(#[$meta])* $variant $(($($type),+))?,)*
        }

        impl Definition for Primitive {
            fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
                match self { $(Self::$variant $(($($field),+))? => $definition.infer(args),)* }
            }

            fn work(&self, args: &[&Spec], out: &Spec) -> usize {
                match self { $(Self::$variant $(($($field),+))? => $definition.work(args, out),)* }
            }

            fn facts(&self, site: &Site, facts: &mut Facts) {
                match self { $(Self::$variant $(($($field),+))? => $definition.facts(site, facts),)* }
            }

            fn sources<R: Real>(&self, args: &[&Balls<R>], out: &Spec) -> Sources {
                match self { $(Self::$variant $(($($field),+))? => $definition.sources(args, out),)* }
            }

            fn forward<R: Real>(&self, cx: &mut Context<R>, args: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
                match self { $(Self::$variant $(($($field),+))? => $definition.forward(cx, args, out),)* }
            }

            fn backward<R: Real>(&self, cx: &mut Context<R>, step: &Backward<R>, arg: usize) -> Balls<R> {
                match self { $(Self::$variant $(($($field),+))? => $definition.backward(cx, step, arg),)* }
            }

            fn describe(&self, args: &[&Balls], out: &Spec, index: &[usize]) -> Vec<String> {
                match self { $(Self::$variant $(($($field),+))? => $definition.describe(args, out, index),)* }
            }
        }
    };
}

primitives! {
    /// Given values.
    Constant(attrs: Constant) => attrs;
    /// `a + b`, `a − b`, `a·b` or `a/b`.
    Arithmetic(operator: Operator) => operator;
    /// `−x`.
    Negate => arithmetic::Negating;
    /// The remainder of `a/b`.
    Remainder(attrs: Remainder) => attrs;
    /// An elementary function of one operand, or of two.
    Function(function: Function) => function;
    /// A function whose values are whole numbers.
    Stairs(stairs: Stairs) => stairs;
    /// Bits of integers or bools.
    Bits(bits: Bits) => bits;
    /// `x` in another dtype.
    Cast(attrs: Cast) => attrs;
    /// Levels times their scales.
    Dequantize(attrs: Dequantize) => attrs;
    /// A test of one operand, or of two.
    Compare(relation: Relation) => relation;
    /// `a > b`, where a continuous function changes from one piece to the next.
    Kink(kink: Kink) => kink;
    /// `a` where the condition holds, and else `b`.
    Where => select::Choosing;
    /// The greater or the lesser of two.
    Extremum(extreme: Extreme) => select::Extremum(*extreme);
    /// The positions of the first keys along an axis.
    Order(order: Order) => order;
    /// A reduction over axes.
    Reduce(fold: Fold, attrs: Reduce) => reduce::Reducing(attrs, *fold);
    /// A running sum, or with `true` a running product.
    Scan(multiplies: bool, attrs: Scan) => scan::Scanning { attrs, multiplies: *multiplies };
    /// Softmax, or with `true` its logarithm.
    Softmax(log: bool, attrs: Softmax) => softmax::Normalizing { attrs, log: *log };
    /// The product of matrices.
    Matmul => matmul::Multiplying;
    /// A convolution.
    Conv(attrs: Conv) => Convolution::Plain(attrs);
    /// Its transpose.
    ConvTranspose(attrs: ConvTranspose) => Convolution::Transposed(attrs);
    /// The maximum of each window.
    MaxPool(attrs: MaxPool) => Pool::Max(attrs);
    /// The mean of each window.
    AvgPool(attrs: AvgPool) => Pool::Avg(attrs);
    /// The same, with windows that follow from the output lengths.
    AdaptiveAvgPool(attrs: AdaptiveAvgPool) => Pool::Adaptive(attrs);
    /// Sampling on a regular grid.
    Resize(attrs: Resize) => attrs;
    /// Sampling at given points.
    GridSample(attrs: GridSample) => attrs;
    /// Slices by index; with `true`, the indices are flattened.
    Gather(flatten: bool, attrs: Gather) => gather::Take { attrs, flatten: *flatten };
    /// Elements by index.
    GatherElements(attrs: Gather) => gather::Reading(gather::Elements(attrs));
    /// Slices by tuples of indices.
    GatherNd(attrs: GatherNd) => gather::Reading(gather::Tuples(attrs));
    /// Writes elements by index.
    ScatterElements(attrs: ScatterElements) => scatter::Scatter::elements(attrs);
    /// Writes slices by tuples of indices.
    ScatterNd(attrs: ScatterNd) => scatter::Scatter::tuples(attrs);
    /// Broadcasts.
    Expand(attrs: TargetShape) => view::Expanding(attrs);
    /// Another shape.
    Reshape(attrs: TargetShape) => view::Reshaping(attrs);
    /// Another order of the axes.
    Permute(attrs: Permute) => view::Permuting(attrs);
    /// A strided part.
    Slice(attrs: Slice) => view::Slicing(attrs);
    /// Reversed axes.
    Flip(attrs: Flip) => view::Flipping(attrs);
    /// Operands side by side.
    Concat(attrs: Concat) => view::Joining(attrs);
    /// Copies side by side.
    Tile(attrs: Tile) => view::Tiling(attrs);
    /// Padding.
    Pad(attrs: Pad) => attrs;
    /// `x`, with a wider radius.
    Leeway(leeway: Leeway) => leeway;
    /// `x`, but no gradient goes back through it.
    StopGradient => view::Copying;
}

impl Primitive {
    /// Whether its second operand holds indices.
    pub(crate) fn takes_indices(&self) -> bool {
        use Primitive::{Gather, GatherElements, GatherNd, ScatterElements, ScatterNd};
        matches!(self, Gather(..) | GatherElements(_) | GatherNd(_) | ScatterElements(_) | ScatterNd(_))
    }

    /// Whether it sums products of its first two operands. Matrix units take those in the tensor's dtype.
    pub(crate) fn is_contraction(&self) -> bool {
        matches!(self, Primitive::Matmul | Primitive::Conv(_) | Primitive::ConvTranspose(_))
    }
}
