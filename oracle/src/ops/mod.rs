//! The ops and their attributes.
//!
//! Each op's file holds its attributes, its validation, its reference and its bound.

pub(crate) mod attrs;
mod cast;
mod conv;
mod dequantize;
mod elementwise;
mod gather;
mod grid_sample;
mod interpolation;
mod matmul;
mod pad;
mod pool;
mod reduce;
mod remainder;
pub(crate) mod resize;
mod scan;
mod scatter;
mod select;
pub(crate) mod shapes;
mod softmax;
mod table;
mod view;
mod window;

pub use cast::Cast;
pub use conv::{Conv, ConvTranspose};
pub use dequantize::Dequantize;
pub use elementwise::NoAttrs;
pub use gather::{Gather, GatherNd};
pub use grid_sample::{GridSample, PaddingMode, SampleMode};
pub use pad::{Pad, PadMode};
pub use pool::{AdaptiveAvgPool, AvgPool, MaxPool};
pub use reduce::Reduce;
pub use remainder::Remainder;
pub use resize::{AspectPolicy, CoordinateMode, NearestMode, Resize, ResizeMode};
pub use scan::Scan;
pub use scatter::{Reduction, ScatterElements, ScatterNd};
pub use softmax::Softmax;
pub use table::{Family, Op};
pub use view::{Concat, Flip, Permute, Slice, TargetShape, Tile};
pub use window::AutoPad;

use crate::facts::Site;
use crate::reference::{Balls, Context, Source, Step};
use crate::{Facts, Invalid, Spec};

/// What an op means. `args` have passed [`Definition::infer`] before any other method sees them.
pub(crate) trait Definition {
    /// Validates the operands and gives the result's type and shape.
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid>;

    /// Adds what is true of this node beyond what is true of any.
    fn facts(&self, site: &Site, facts: &mut Facts);

    /// For an op that only moves data, where each element of the result comes from.
    /// Such an op needs neither of the two passes.
    fn sources(&self, _args: &[&Balls], _out: &Spec) -> Result<Option<Vec<Source>>, Invalid> {
        Ok(None)
    }

    /// The result, with the radius within which a sound implementation's lies.
    fn forward(&self, _cx: &mut Context, _args: &[&Balls], _out: Spec) -> Result<Balls, Invalid> {
        unreachable!("an op has either sources or a forward pass")
    }

    /// The gradient of the float operand at position `arg`.
    fn backward(&self, _cx: &mut Context, _step: &Step, _arg: usize) -> Balls {
        unreachable!("an op has either sources or a backward pass")
    }

    /// What a list of weights does not show about one element of the result.
    fn describe(&self, _args: &[&Balls], _out: &Spec, _index: &[usize]) -> Vec<String> {
        Vec::new()
    }
}
