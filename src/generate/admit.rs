//! Whether a case that was made by changing another is one that the generator may give.

use super::Generator;
use super::ops::crops_and_overreaches;
use crate::ops::AutoPad;
use crate::{Arithmetic, Case, Family, Judge, Node, Op, Spec};

impl Generator {
    /// Whether a case is valid, and inside both the support and the options.
    pub(crate) fn admits(&self, case: &Case) -> bool {
        let Ok(specs) = case.specs() else { return false };
        let is_asked = |node: &Node| self.rules_of(node.op.name()).is_some();
        let has_rank = |node: &Node| {
            self.options.rank.is_none_or(|rank| node.args.first().is_some_and(|&data| specs[data].rank() == rank))
        };
        case.nodes.iter().all(|node| node.op.is_view() || is_asked(node))
            && case.nodes.iter().any(|node| is_asked(node) && has_rank(node))
            && self.is_within_limits(case, &specs)
            && self.is_supported_and_valid(case)
    }

    pub(super) fn is_within_limits(&self, case: &Case, specs: &[Spec]) -> bool {
        let has_dtype = |spec: &Spec| !spec.dtype.is_float() || self.floats().any(|dtype| dtype == spec.dtype);
        specs.iter().all(|spec| has_dtype(spec) && self.holds(spec))
            && case.nodes.iter().all(|node| node.args.first().is_none_or(|&data| is_plain(&node.op, &specs[data])))
    }

    pub(super) fn is_supported_and_valid(&self, case: &Case) -> bool {
        // Only evaluation shows whether the indices still lie inside their axis.
        let indexes = case.nodes.iter().any(|node| node.op.family() == Family::Index || !node.op.is_primitive());
        self.support.check(case).is_ok() && (!indexes || Judge::new(case, &Arithmetic::default()).invalid().is_none())
    }
}

/// Whether an op states only attributes that apply, in a combination that libraries agree on.
fn is_plain(op: &Op, data: &Spec) -> bool {
    let agreed = match op {
        Op::MaxPool(attrs) => !attrs.ceil_mode || attrs.auto_pad == AutoPad::NotSet,
        Op::AvgPool(attrs) => !attrs.ceil_mode || attrs.auto_pad == AutoPad::NotSet,
        Op::Conv(attrs) => attrs.pads.is_none() || attrs.auto_pad == AutoPad::NotSet,
        Op::ConvTranspose(attrs) => {
            attrs.auto_pad == AutoPad::NotSet
                || (attrs.pads.is_none() && attrs.output_shape.is_none() && attrs.output_padding.is_none())
        }
        Op::Cast(attrs) => attrs.to.is_float() || !data.dtype.is_float(),
        Op::Pad(attrs) => {
            !crops_and_overreaches(attrs, &data.shape) && (data.dtype.is_float() || attrs.constant_value == 0.0)
        }
        _ => true,
    };
    agreed && op.stated_attrs().iter().all(|(name, _)| op.uses_attr(name))
}
