//! The list of ops, with the nodes and formulas that an op can be made of.

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::SmallVec;

use super::record::{About, Dice, Operand, Record, Takes};
use super::{
    Family, activation, attention, basic, blocks, dense, elementwise, formula, logic, loss, moves, norm, order,
};
use super::{quantized, statistic};
use crate::primitive::*;
use crate::reference::Program;
use crate::tensor::attrs::{Attrs, NoAttrs, attrs};
use crate::{Invalid, Spec, Tensor};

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
    ($($family:ident { $(#[doc = $summary:literal] $variant:ident($attrs:ty) = $record:expr;)* })*) => {
        /// An op with its attributes. `docs/ops.md` defines each.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Op {
            $($(#[doc = $summary] $variant($attrs),)*)*
        }

        enum Position {
            $($($variant,)*)*
        }

        impl Op {
            /// The name of every op.
            pub const NAMES: &'static [&'static str] = &[$($($record.about.name,)*)*];
            pub(super) const ABOUT: &'static [(Family, About)] = &[$($((Family::$family, $record.about),)*)*];
            /// One line on what each op means.
            #[doc(hidden)]
            pub const SUMMARIES: &'static [&'static str] = &[$($($summary,)*)*];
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
            pub fn draw(&mut self, dice: &mut dyn Dice, data: &Spec) -> Option<Vec<Operand>> {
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
        /// `x + value`.
        AddScalar(elementwise::Number) = elementwise::ADD_SCALAR;
        /// `x − value`.
        SubScalar(elementwise::Number) = elementwise::SUB_SCALAR;
        /// `x · value`.
        MulScalar(elementwise::Number) = elementwise::MUL_SCALAR;
        /// `x / value`.
        DivScalar(elementwise::Number) = elementwise::DIV_SCALAR;
        /// `x` to the power `value`.
        PowScalar(elementwise::Number) = elementwise::POW_SCALAR;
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
        /// `x`, or `slope·x` below zero.
        PRelu(NoAttrs) = activation::PRELU;
        /// `x`, or `alpha·(exp(x) − 1)` below zero.
        Elu(activation::Alpha) = activation::ELU;
        /// `x`, or `alpha·(exp(x/alpha) − 1)` below zero.
        Celu(activation::Alpha) = activation::CELU;
        /// `x` above `alpha`, and else 0.
        ThresholdedRelu(activation::Alpha) = activation::THRESHOLDED_RELU;
        /// `gamma` times `elu`.
        Selu(activation::Selu) = activation::SELU;
        /// `x·sigmoid(alpha·x)`.
        Silu(activation::Alpha) = activation::SILU;
        /// `log(sigmoid(x))`.
        LogSigmoid(NoAttrs) = activation::LOG_SIGMOID;
        /// `x/(1 + |x|)`.
        Softsign(NoAttrs) = activation::SOFTSIGN;
        /// `x·tanh(softplus(x))`.
        Mish(NoAttrs) = activation::MISH;
        /// `alpha·x + beta`, within 0 and 1.
        HardSigmoid(activation::HardSigmoid) = activation::HARD_SIGMOID;
        /// `x` times `x/6 + ½` within 0 and 1.
        HardSwish(NoAttrs) = activation::HARD_SWISH;
        /// The first half of an axis times the sigmoid of the second.
        Glu(activation::Glu) = activation::GLU;
        /// `silu(a)·b`.
        SwiGlu(activation::Alpha) = activation::SWIGLU;
        /// `gelu(a)·b`.
        GeGlu(activation::Gelu) = activation::GEGLU;
    }
    Norm {
        /// ONNX LayerNormalization of `x, scale` and an optional `bias`.
        LayerNorm(norm::LayerNorm) = norm::LAYER_NORM;
        /// ONNX RMSNormalization of `x, scale`.
        RmsNorm(norm::LayerNorm) = norm::RMS_NORM;
        /// ONNX GroupNormalization of `x, scale, bias`, which have one value for each channel.
        GroupNorm(norm::GroupNorm) = norm::GROUP_NORM;
        /// ONNX InstanceNormalization of `x, scale, bias`.
        InstanceNorm(norm::InstanceNorm) = norm::INSTANCE_NORM;
        /// ONNX BatchNormalization of `x, scale, bias, mean, variance`.
        BatchNorm(norm::BatchNorm) = norm::BATCH_NORM;
        /// ONNX LpNormalization: `x` over its norm along an axis, or 0 where that is 0.
        LpNorm(norm::LpNorm) = norm::LP_NORM;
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
        /// The greatest element along an axis, and its position.
        MaxWithIndex(order::ArgExtreme) = order::MAX_WITH_INDEX;
        /// The least element along an axis, and its position.
        MinWithIndex(order::ArgExtreme) = order::MIN_WITH_INDEX;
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
        /// The bits of `x`, moved by `places`. A shift by the width or more is not judged.
        BitShift(logic::BitShift) = logic::BIT_SHIFT;
    }
    Statistic {
        /// The variance over axes.
        Variance(statistic::Variance) = statistic::VARIANCE;
        /// ONNX ReduceL1 of `x`.
        L1(Reduce) = statistic::L1;
        /// ONNX ReduceL2 of `x`.
        L2(Reduce) = statistic::L2;
        /// ONNX ReduceSumSquare of `x`.
        SumSquare(Reduce) = statistic::SUM_SQUARE;
        /// ONNX ReduceLogSum of `x`.
        LogSum(Reduce) = statistic::LOG_SUM;
        /// ONNX ReduceLogSumExp of `x`.
        LogSumExp(Reduce) = statistic::LOGSUMEXP;
        /// The logarithm of the running sum of `exp(x)`.
        LogCumSumExp(statistic::LogScan) = statistic::LOGCUMSUMEXP;
        /// The mean of each channel of each image.
        GlobalAvgPool(NoAttrs) = statistic::GLOBAL_AVG_POOL;
        /// The maximum of each channel of each image.
        GlobalMaxPool(NoAttrs) = statistic::GLOBAL_MAX_POOL;
        /// ONNX LpPool of `x`.
        LpPool(statistic::LpPool) = statistic::LP_POOL;
    }
    Attention {
        /// ONNX Attention of `q, k, v`, an optional `mask`, and then optional `past_key, past_value`.
        Attention(attention::Attention) = attention::ATTENTION;
        /// ONNX RotaryEmbedding of `x, cos, sin` and optional `positions`.
        RotaryEmbedding(attention::Rotary) = attention::ROTARY_EMBEDDING;
    }
    Dense {
        /// ONNX Gemm: `alpha·a·b + beta·c`.
        Gemm(dense::Gemm) = dense::GEMM;
        /// `x·weightᵀ + bias`.
        Linear(NoAttrs) = dense::LINEAR;
        /// NumPy's `einsum` of one or more operands.
        Einsum(dense::Einsum) = dense::EINSUM;
    }
    Loss {
        /// ONNX NegativeLogLikelihoodLoss of `x, targets` and an optional `weight`.
        NllLoss(loss::ClassLoss) = loss::NLL_LOSS;
        /// ONNX SoftmaxCrossEntropyLoss of `scores, targets` and an optional `weight`.
        CrossEntropy(loss::ClassLoss) = loss::CROSS_ENTROPY;
        /// The squared difference of `x` and `target`.
        MseLoss(loss::Loss) = loss::MSE_LOSS;
        /// `−target·log(x) − (1 − target)·log(1 − x)`, with each logarithm at least −100.
        BinaryCrossEntropy(loss::Loss) = loss::BINARY_CROSS_ENTROPY;
        /// The same of `sigmoid(x)`.
        BinaryCrossEntropyWithLogits(loss::Loss) = loss::BINARY_CROSS_ENTROPY_WITH_LOGITS;
        /// `target·(log(target) − x)`, where `x` is a logarithm; 0 where the target is 0.
        KlDiv(loss::Loss) = loss::KL_DIV;
    }
    Quantized {
        /// ONNX QuantizeLinear of `x, scale` and an optional `zero_point`.
        Quantize(quantized::Quantize) = quantized::QUANTIZE;
        /// ONNX DynamicQuantizeLinear of `x`: the levels, the scale and the zero point.
        DynamicQuantize(NoAttrs) = quantized::DYNAMIC_QUANTIZE;
        /// ONNX MatMulInteger of `a, b` and their optional zero points.
        MatmulInteger(NoAttrs) = quantized::MATMUL_INTEGER;
        /// ONNX QLinearMatMul: each of `a`, `b` and the result has a scale and a zero point.
        QLinearMatmul(NoAttrs) = quantized::QLINEAR_MATMUL;
    }
    Move {
        /// ONNX Split of `x`, with one result for each part.
        Split(moves::Split) = moves::SPLIT;
        /// ONNX Squeeze of `x`.
        Squeeze(moves::Squeeze) = moves::SQUEEZE;
        /// ONNX Unsqueeze of `x`.
        Unsqueeze(moves::Unsqueeze) = moves::UNSQUEEZE;
        /// ONNX Flatten: `x` as a matrix.
        Flatten(moves::Flatten) = moves::FLATTEN;
        /// ONNX Trilu: one triangle of each matrix, and zeros elsewhere.
        Trilu(moves::Trilu) = moves::TRILU;
        /// ONNX OneHot of `indices`. `values` holds what is off and what is on.
        OneHot(moves::OneHot) = moves::ONE_HOT;
        /// `x`, with `value` where `mask` is true.
        MaskedFill(moves::MaskedFill) = moves::MASKED_FILL;
        /// `x`, with `values` in the place of a slice.
        SliceAssign(Slice) = moves::SLICE_ASSIGN;
        /// `x`, with each slice of `values` added at its index along an axis.
        IndexAdd(Gather) = moves::INDEX_ADD;
        /// ONNX DepthToSpace of `x`.
        DepthToSpace(blocks::Blocks) = blocks::DEPTH_TO_SPACE;
        /// ONNX SpaceToDepth of `x`.
        SpaceToDepth(blocks::Blocks) = blocks::SPACE_TO_DEPTH;
        /// ONNX Col2Im: each column of `x` is a block, and is added into an image.
        Col2Im(blocks::Col2Im) = blocks::COL2IM;
    }
    Formula {
        /// Given values.
        Constant(Constant) = formula::CONSTANT;
        /// `x`, with no gradient.
        StopGradient(NoAttrs) = formula::STOP_GRADIENT;
        /// `x`, which a kernel may round to its dtype at this point of a formula.
        MayRound(formula::MayRound) = formula::MAY_ROUND;
        /// An op that carries its own formula.
        Custom(Custom) = CUSTOM;
    }
}
