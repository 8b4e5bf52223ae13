//! The ops that serve to write a formula of one's own.

use super::record::{Record, Takes};
use crate::primitive::{Constant, Primitive};
use crate::tensor::attrs::NoAttrs;

pub(super) const CONSTANT: Record<Constant> =
    Record::<Constant>::primitive("constant", "", |attrs| Primitive::Constant(attrs.clone())).takes(Takes::Anything);
pub(super) const STOP_GRADIENT: Record<NoAttrs> =
    Record::primitive("stop_gradient", "x", |_| Primitive::StopGradient).takes(Takes::Anything).no_gradient();
pub(super) const MAY_ROUND: Record<NoAttrs> = Record::map("may_round", |_, x| x.may_round());
