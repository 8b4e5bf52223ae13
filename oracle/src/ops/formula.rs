//! The ops that serve to write a formula of one's own.

use super::record::{Record, Takes};
use crate::primitive::{Constant, Primitive};
use crate::tensor::attrs::{NoAttrs, attrs};

pub(super) const CONSTANT: Record<Constant> =
    Record::<Constant>::primitive("constant", "", |attrs| Primitive::Constant(attrs.clone())).takes(Takes::Anything);
pub(super) const STOP_GRADIENT: Record<NoAttrs> =
    Record::primitive("stop_gradient", "x", |_| Primitive::StopGradient).takes(Takes::Anything).no_gradient();

attrs! {
    /// The attributes of `may_round`.
    pub struct MayRound {
        /// Whether a value beyond the dtype's range may overflow there. If not, a kernel must hold it in a wider type.
        overflows: bool = true => Domain::Fixed,
    }
}

pub(super) const MAY_ROUND: Record<MayRound> =
    Record::<MayRound>::map(
        "may_round",
        |attrs, x| if attrs.overflows { x.may_round() } else { x.may_round_in_range() },
    );
