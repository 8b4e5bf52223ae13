//! The ops and their attributes.
//!
//! Each op is one record: its name, operands, attributes and meaning. Most meanings are a formula over the
//! primitives, from which the gradient and the bound follow.

mod activation;
mod attention;
mod basic;
mod blocks;
mod dense;
mod elementwise;
mod expr;
mod family;
mod formula;
mod logic;
mod loss;
pub(crate) mod lower;
mod moves;
mod norm;
mod op;
mod order;
mod quantized;
pub(crate) mod record;
mod statistic;
mod table;

pub use activation::{Alpha, Approximation, Gelu, Glu, HardSigmoid, LeakyRelu, Selu};
pub use attention::{Attention, Rotary};
pub use blocks::{BlockOrder, Blocks, Col2Im};
pub use dense::{Einsum, Gemm};
pub use elementwise::{Clip, Number};
pub use family::Family;
pub use formula::MayRound;
pub use logic::{BitShift, Direction, IsInf};
pub use loss::{ClassLoss, Loss, LossReduction};
pub use moves::{Flatten, MaskedFill, OneHot, Split, Squeeze, Trilu, Unsqueeze};
pub use norm::{BatchNorm, GroupNorm, InstanceNorm, LayerNorm, LpNorm};
pub use order::{ArgExtreme, Sort, TopK};
pub use quantized::Quantize;
pub(crate) use record::About;
pub use statistic::{LogScan, LpPool, Variance};
pub use table::{Custom, Formula, Node, Op};

pub use crate::feature::keywords::{
    AspectPolicy, AutoPad, CoordinateMode, NearestMode, PadMode, PaddingMode, Reduction, ResizeMode, SampleMode,
};
pub use crate::primitive::{
    AdaptiveAvgPool, AvgPool, Cast, Concat, Constant, Conv, ConvTranspose, Dequantize, Flip, Gather, GatherNd,
    GridSample, MaxPool, Pad, Permute, Reduce, Remainder, Resize, Scan, ScatterElements, ScatterNd, Slice, Softmax,
    TargetShape, Tile,
};
pub use crate::tensor::attrs::NoAttrs;
