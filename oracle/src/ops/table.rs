//! The list of ops, with the nodes and formulas that an op can be made of.

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::SmallVec;

use super::record::{About, Dice, Operand, Record, Takes};
use super::{Family, activation, basic, elementwise, formula, logic, norm, order};
use crate::primitive::*;
use crate::reference::Program;
use crate::tensor::attrs::{Attrs, NoAttrs, attrs};
use crate::{Invalid, Tensor};

/// One result of one use of an op.
///
/// An op with several results has one node for each that is needed. They stand next to each other, with equal ops and
/// operands, and the first result last. Together they are one call.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Node {
    /// The name of its result, unique in the case.
    pub name: Cow<'static, str>,
    /// The op with its attributes.
    pub op: Op,
    /// The numbers of its operands; see [`Case`](crate::Case).
    pub args: SmallVec<[usize; 3]>,
    /// Which of the op's results it is, counted from 0.
    pub result: usize,
    /// Whether it is an output of the case, as those of the last call are in any event.
    pub is_output: bool,
    /// The gradient that arrives at it, if it is an output but not the last node.
    pub upstream: Option<Box<Tensor>>,
}

/// What an op of one's own computes, as a graph of other ops. Its values are numbered as those of a case.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Formula {
    /// The names of the operands.
    pub operands: Vec<String>,
    /// The ops, each after those that it uses.
    pub nodes: Vec<Node>,
    /// The numbers of the results.
    pub results: Vec<usize>,
}

attrs! {
    /// The attributes of `custom`.
    pub struct Custom {
        /// What the implementation calls the op.
        name: String = String::new() => Domain::Fixed,
    } requires name; carries formula: Arc<Formula>
}

const CUSTOM: Record<Custom> =
    Record::formula("custom", "x*", |_, _| unreachable!("it is lowered from the formula that it carries"))
        .takes(Takes::Anything);

macro_rules! ops {
    ($($family:ident { $($(#[$meta:meta])* $variant:ident($attrs:ty) = $record:expr;)* })*) => {
        /// An op with its attributes. `docs/ops.md` defines each.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Op {
            $($($(#[$meta])* $variant($attrs),)*)*
        }

        enum Position {
            $($($variant,)*)*
        }

        impl Op {
            /// The name of every op.
            pub const NAMES: &'static [&'static str] = &[$($($record.about.name,)*)*];
            pub(super) const ABOUT: &'static [(Family, About)] = &[$($((Family::$family, $record.about),)*)*];
            pub(super) const DEFAULTS: &'static [fn() -> Op] = &[$($(|| Op::$variant(<$attrs>::default()),)*)*];

            /// The position of this op's name in [`Op::NAMES`].
            pub fn position(&self) -> usize {
                match self { $($(Op::$variant(_) => Position::$variant as usize,)*)* }
            }

            pub(super) fn attrs(&self) -> &dyn Attrs {
                match self { $($(Op::$variant(attrs) => attrs,)*)* }
            }

            pub(super) fn attrs_mut(&mut self) -> &mut dyn Attrs {
                match self { $($(Op::$variant(attrs) => attrs,)*)* }
            }

            /// Whether it is one primitive, and no formula.
            #[doc(hidden)]
            pub fn is_primitive(&self) -> bool {
                match self { $($(Op::$variant(_) => $record.is_primitive(),)*)* }
            }

            /// The primitive that it is, if it is one.
            #[doc(hidden)]
            pub fn primitive(&self) -> Option<Primitive> {
                match self { $($(Op::$variant(attrs) => Record::as_primitive(&$record, attrs),)*)* }
            }

            /// Sets the attributes that depend on the data's shape, and gives the further operands that fit them.
            #[doc(hidden)]
            pub fn draw(&mut self, dice: &mut dyn Dice, data: &[usize]) -> Option<Vec<Operand>> {
                match self { $($(Op::$variant(attrs) => ($record.draw)(attrs, dice, data),)*)* }
            }

            pub(super) fn record_passes_gradient(&self, result: usize) -> bool {
                match self { $($(Op::$variant(attrs) => ($record.passes_gradient)(attrs, result),)*)* }
            }

            pub(super) fn lower_record(&self, program: &mut Program, args: &[usize]) -> Result<SmallVec<[usize; 2]>, Invalid> {
                match self { $($(Op::$variant(attrs) => Record::lower(&$record, attrs, program, args),)*)* }
            }
        }
    };
}

ops! {
    Resize {
        /// ONNX Resize of `x`.
        Resize(Resize) = basic::RESIZE;
    }
    Index {
        /// ONNX Gather of `data, indices`: the index shape replaces the axis.
        Gather(Gather) = basic::GATHER;
        /// A gather of `data, indices` with the indices flattened.
        IndexSelect(Gather) = basic::INDEX_SELECT;
        /// ONNX GatherElements of `data, indices`.
        GatherElements(Gather) = basic::GATHER_ELEMENTS;
        /// ONNX GatherND of `data, indices`.
        GatherNd(GatherNd) = basic::GATHER_ND;
        /// ONNX ScatterElements of `data, indices, updates`.
        ScatterElements(ScatterElements) = basic::SCATTER_ELEMENTS;
        /// ONNX ScatterND of `data, indices, updates`.
        ScatterNd(ScatterNd) = basic::SCATTER_ND;
        /// ONNX DequantizeLinear of `q, scale` and an optional `zero_point`.
        Dequantize(Dequantize) = basic::DEQUANTIZE;
    }
    Broadcast {
        /// `a + b`.
        Add(NoAttrs) = basic::ADD;
        /// `a - b`.
        Sub(NoAttrs) = basic::SUB;
        /// `a * b`.
        Mul(NoAttrs) = basic::MUL;
        /// `a / b`.
        Div(NoAttrs) = basic::DIV;
        /// ONNX Expand of `x`: it and the shape broadcast to each other.
        Expand(TargetShape) = basic::EXPAND;
        /// ONNX ReduceSum of `x`.
        Sum(Reduce) = basic::SUM;
    }
    View {
        /// ONNX Transpose of `x`.
        Permute(Permute) = basic::PERMUTE;
        /// `x` in another shape, with every length written out.
        Reshape(TargetShape) = basic::RESHAPE;
        /// ONNX Slice of `x`.
        Slice(Slice) = basic::SLICE;
        /// `x` with some axes reversed.
        Flip(Flip) = basic::FLIP;
        /// ONNX Concat of one or more operands.
        Concat(Concat) = basic::CONCAT;
        /// ONNX Tile of `x`.
        Tile(Tile) = basic::TILE;
        /// `x` in another dtype.
        Cast(Cast) = basic::CAST;
    }
    Pool {
        /// ONNX MaxPool of `x`.
        MaxPool(MaxPool) = basic::MAX_POOL;
        /// ONNX AveragePool of `x`.
        AvgPool(AvgPool) = basic::AVG_POOL;
        /// PyTorch's adaptive average pooling of `x`.
        AdaptiveAvgPool(AdaptiveAvgPool) = basic::ADAPTIVE_AVG_POOL;
    }
    Conv {
        /// ONNX Conv of `x, weight` and an optional `bias`.
        Conv(Conv) = basic::CONV;
        /// ONNX ConvTranspose of `x, weight` and an optional `bias`.
        ConvTranspose(ConvTranspose) = basic::CONV_TRANSPOSE;
    }
    Reduce {
        /// ONNX ReduceMean of `x`.
        Mean(Reduce) = basic::MEAN;
        /// ONNX ReduceProd of `x`.
        Prod(Reduce) = basic::PROD;
        /// ONNX ReduceMax of `x`.
        Max(Reduce) = basic::MAX;
        /// ONNX ReduceMin of `x`.
        Min(Reduce) = basic::MIN;
        /// ONNX CumSum of `x`.
        Cumsum(Scan) = basic::CUMSUM;
        /// ONNX CumProd of `x`.
        Cumprod(Scan) = basic::CUMPROD;
        /// ONNX Softmax of `x`.
        Softmax(Softmax) = basic::SOFTMAX;
        /// ONNX LogSoftmax of `x`.
        LogSoftmax(Softmax) = basic::LOG_SOFTMAX;
    }
    Matmul {
        /// NumPy's `matmul` of `a, b`.
        Matmul(NoAttrs) = basic::MATMUL;
    }
    Sample {
        /// ONNX GridSample of `x, grid`.
        GridSample(GridSample) = basic::GRID_SAMPLE;
        /// ONNX Pad of `x`.
        Pad(Pad) = basic::PAD;
    }
    Select {
        /// ONNX Where of `condition, a, b`.
        Where(NoAttrs) = basic::WHERE;
        /// The greater of `a, b`.
        Maximum(NoAttrs) = basic::MAXIMUM;
        /// The lesser of `a, b`.
        Minimum(NoAttrs) = basic::MINIMUM;
        /// The remainder of `a / b`.
        Remainder(Remainder) = basic::REMAINDER;
    }
    Elementwise {
        /// `|x|`.
        Abs(NoAttrs) = elementwise::ABS;
        /// `−x`.
        Neg(NoAttrs) = elementwise::NEG;
        /// −1, 0 or 1.
        Sign(NoAttrs) = elementwise::SIGN;
        /// `x` rounded down.
        Floor(NoAttrs) = elementwise::FLOOR;
        /// `x` rounded up.
        Ceil(NoAttrs) = elementwise::CEIL;
        /// `x` rounded to the nearest whole number, and a half to the even one.
        Round(NoAttrs) = elementwise::ROUND;
        /// `x` rounded toward zero.
        Trunc(NoAttrs) = elementwise::TRUNC;
        /// `1/x`.
        Reciprocal(NoAttrs) = elementwise::RECIPROCAL;
        /// `√x`.
        Sqrt(NoAttrs) = elementwise::SQRT;
        /// `1/√x`.
        Rsqrt(NoAttrs) = elementwise::RSQRT;
        /// `exp(x)`.
        Exp(NoAttrs) = elementwise::EXP;
        /// `exp(x) − 1`, exact near 0.
        Expm1(NoAttrs) = elementwise::EXPM1;
        /// `log(x)`.
        Log(NoAttrs) = elementwise::LOG;
        /// `log(1 + x)`, exact near 0.
        Log1p(NoAttrs) = elementwise::LOG1P;
        /// `erf(x)`.
        Erf(NoAttrs) = elementwise::ERF;
        /// `sin(x)`.
        Sin(NoAttrs) = elementwise::SIN;
        /// `cos(x)`.
        Cos(NoAttrs) = elementwise::COS;
        /// `tan(x)`.
        Tan(NoAttrs) = elementwise::TAN;
        /// `asin(x)`.
        Asin(NoAttrs) = elementwise::ASIN;
        /// `acos(x)`.
        Acos(NoAttrs) = elementwise::ACOS;
        /// `atan(x)`.
        Atan(NoAttrs) = elementwise::ATAN;
        /// `sinh(x)`.
        Sinh(NoAttrs) = elementwise::SINH;
        /// `cosh(x)`.
        Cosh(NoAttrs) = elementwise::COSH;
        /// `tanh(x)`.
        Tanh(NoAttrs) = elementwise::TANH;
        /// `asinh(x)`.
        Asinh(NoAttrs) = elementwise::ASINH;
        /// `acosh(x)`.
        Acosh(NoAttrs) = elementwise::ACOSH;
        /// `atanh(x)`.
        Atanh(NoAttrs) = elementwise::ATANH;
        /// `base` to the power `exponent`.
        Pow(NoAttrs) = elementwise::POW;
        /// The angle of the point `(x, y)`.
        Atan2(NoAttrs) = elementwise::ATAN2;
        /// `x` within limits.
        Clip(elementwise::Clip) = elementwise::CLIP;
    }
    Activation {
        /// `max(x, 0)`.
        Relu(NoAttrs) = activation::RELU;
        /// `x`, or `alpha·x` below zero.
        LeakyRelu(activation::LeakyRelu) = activation::LEAKY_RELU;
        /// `1/(1 + exp(−x))`.
        Sigmoid(NoAttrs) = activation::SIGMOID;
        /// `log(1 + exp(x))`.
        Softplus(NoAttrs) = activation::SOFTPLUS;
        /// `x` times the normal distribution at `x`.
        Gelu(activation::Gelu) = activation::GELU;
    }
    Norm {
        /// ONNX LayerNormalization of `x, scale` and an optional `bias`.
        LayerNorm(norm::LayerNorm) = norm::LAYER_NORM;
    }
    Order {
        /// The position of the greatest element along an axis.
        ArgMax(order::ArgExtreme) = order::ARGMAX;
        /// The position of the least element along an axis.
        ArgMin(order::ArgExtreme) = order::ARGMIN;
        /// The positions that sort `x` along an axis.
        ArgSort(order::Sort) = order::ARGSORT;
        /// The sorted values, and their positions.
        Sort(order::Sort) = order::SORT;
        /// The first `k` of the sorted values, and their positions.
        TopK(order::TopK) = order::TOP_K;
    }
    Logic {
        /// `a = b`.
        Equal(NoAttrs) = logic::EQUAL;
        /// `a ≠ b`.
        NotEqual(NoAttrs) = logic::NOT_EQUAL;
        /// `a < b`.
        Less(NoAttrs) = logic::LESS;
        /// `a ≤ b`.
        LessEqual(NoAttrs) = logic::LESS_EQUAL;
        /// `a > b`.
        Greater(NoAttrs) = logic::GREATER;
        /// `a ≥ b`.
        GreaterEqual(NoAttrs) = logic::GREATER_EQUAL;
        /// Whether `x` is NaN.
        IsNan(NoAttrs) = logic::ISNAN;
        /// Whether `x` is infinite.
        IsInf(logic::IsInf) = logic::ISINF;
        /// Both of two bools.
        And(NoAttrs) = logic::AND;
        /// Either of two bools.
        Or(NoAttrs) = logic::OR;
        /// Just one of two bools.
        Xor(NoAttrs) = logic::XOR;
        /// The other bool.
        Not(NoAttrs) = logic::NOT;
        /// The bits that are set in both integers.
        BitwiseAnd(NoAttrs) = logic::BITWISE_AND;
        /// The bits that are set in either integer.
        BitwiseOr(NoAttrs) = logic::BITWISE_OR;
        /// The bits that are set in just one integer.
        BitwiseXor(NoAttrs) = logic::BITWISE_XOR;
        /// The bits that are not set.
        BitwiseNot(NoAttrs) = logic::BITWISE_NOT;
    }
    Formula {
        /// Given values.
        Constant(Constant) = formula::CONSTANT;
        /// `x`, with no gradient.
        StopGradient(NoAttrs) = formula::STOP_GRADIENT;
        /// `x`, which a kernel may round to its dtype at this point of a formula.
        MayRound(NoAttrs) = formula::MAY_ROUND;
        /// An op that carries its own formula.
        Custom(Custom) = CUSTOM;
    }
}
