//! What becomes of one primitive.

use crate::batch::Batch;
use crate::view::View;

/// From the gradient of the result to that of the operand at a position, which is not empty.
type Backward = Box<dyn Fn(&mut Batch, &View, usize) -> View>;

/// A primitive whose forward pass is in the batch.
pub(crate) struct Lowered {
    pub result: View,
    /// Without it, the gradients are zero.
    pub backward: Option<Backward>,
    /// The places that its indices name. A `NONE` among them makes the case invalid.
    pub places: Option<View>,
}

impl Lowered {
    pub(super) fn new(result: View, backward: impl Fn(&mut Batch, &View, usize) -> View + 'static) -> Self {
        Self { result, backward: Some(Box::new(backward)), places: None }
    }

    /// A result that small changes of the operands do not change.
    pub(super) fn flat(result: View) -> Self {
        Self { result, backward: None, places: None }
    }

    /// A result whose gradient goes to the operand as it is.
    pub(super) fn passing(result: View) -> Self {
        Self::new(result, |_, upstream, _| upstream.clone())
    }
}
