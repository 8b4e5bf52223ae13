//! The ops and their attributes.
//!
//! Each op is one record: its name, operands, attributes and meaning. Most meanings are a formula over the
//! primitives, from which the gradient and the bound follow.

mod activation;
mod basic;
mod elementwise;
mod expr;
mod family;
mod formula;
mod logic;
pub(crate) mod lower;
mod norm;
mod op;
mod order;
pub(crate) mod record;
mod table;

pub use activation::{Approximation, Gelu, LeakyRelu};
pub use elementwise::Clip;
pub use family::Family;
pub use logic::IsInf;
pub use norm::LayerNorm;
pub use order::{ArgExtreme, Sort, TopK};
pub(crate) use record::About;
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
