//! One value of one feature, and whether an implementation has ruled it out.

use serde_json::Value;

use crate::findings::Cause;
use crate::{Aspect, DType, Feature, Op, OpSupport, Support};

/// The value is a position among [`Feature::values`].
#[derive(Clone, Copy)]
pub(super) struct FeatureValue {
    pub feature: Feature,
    pub value: usize,
}

impl FeatureValue {
    fn name(self) -> &'static str {
        self.feature.values()[self.value]
    }

    pub fn json(self) -> Value {
        if self.feature.is_flag() { self.value.into() } else { self.name().into() }
    }

    /// The row that it stands in: its feature, or for a flag what the flag looks at.
    pub fn row(self) -> &'static str {
        match self.feature.aspect() {
            Aspect::Size if self.feature == Feature::Length => "longest axis, from",
            Aspect::Size => "elements, from",
            _ if !self.feature.is_flag() => self.feature.name(),
            Aspect::Attribute => "attributes",
            Aspect::Data => "data",
            Aspect::Graph => "graph",
            _ => "shapes",
        }
    }

    pub fn label(self) -> String {
        match (self.feature.is_flag(), self.value) {
            (true, 0) => format!("no {}", self.feature),
            (true, _) => self.feature.to_string(),
            _ => self.name().to_owned(),
        }
    }

    /// The attribute that it depends on, where an op has one of that name.
    fn attribute(self, op: &Op) -> &'static str {
        match self.feature {
            Feature::InvertedRoi | Feature::RoiOutside => "roi",
            Feature::FillValue if matches!(op, Op::Pad(_)) => "constant_value",
            Feature::FillValue => "extrapolation_value",
            // It matters wherever sizes are given, which no mode decides.
            Feature::Policy => "sizes",
            feature => feature.name(),
        }
    }

    pub fn is_needed_by(self, cause: &Cause) -> bool {
        cause
            .conditions
            .iter()
            .any(|condition| condition.feature == self.feature && condition.values >> self.value & 1 == 1)
    }

    /// Whether the implementation rules this out for every op.
    pub fn is_outside(self, support: &Support) -> bool {
        let is_set = self.feature.is_flag() && self.value == 1;
        let is_under =
            |most: Option<usize>| most.is_some_and(|most| self.name().parse().is_ok_and(|least: usize| most < least));
        match self.feature {
            flag if is_set && support.without.contains(&flag) => true,
            Feature::DType | Feature::To if DType::ALL[self.value].is_float() => {
                !support.dtypes.contains(&DType::ALL[self.value])
            }
            Feature::DType => lacks(&support.integer_dtypes, DType::ALL[self.value]),
            Feature::IndexDType if matches!(DType::ALL[self.value], DType::I32 | DType::I64) => {
                lacks(&support.index_dtypes, DType::ALL[self.value])
            }
            Feature::Rank | Feature::IndexRank => lacks(&support.ranks, self.value),
            Feature::Length => is_under(support.max_len),
            Feature::Elements => is_under(support.max_elements),
            Feature::Backward | Feature::Untracked => is_set && !support.backward,
            Feature::Permuted => is_set && lacks_view(support, "permute"),
            Feature::Sliced => is_set && lacks_view(support, "slice"),
            Feature::Flipped => is_set && lacks_view(support, "flip"),
            Feature::Expanded => is_set && lacks_view(support, "expand"),
            Feature::Reshaped => is_set && lacks_view(support, "reshape"),
            Feature::Computed | Feature::Consumed => is_set && support.max_nodes == Some(1),
            _ => false,
        }
    }

    /// Whether the implementation rules this out for the op.
    pub fn is_outside_op(self, op: &Op, support: &OpSupport) -> bool {
        let (name, is_set) = (self.feature.name(), self.feature.is_flag() && self.value == 1);
        let is_ruled_out = match self.feature {
            flag if (if is_set { &support.without } else { &support.with }).contains(&flag) => true,
            Feature::DType => lacks(&support.dtypes, DType::ALL[self.value]),
            Feature::IndexDType => lacks(&support.index_dtypes, DType::ALL[self.value]),
            Feature::Rank => lacks(&support.ranks, self.value),
            Feature::IndexRank => lacks(&support.index_ranks, self.value),
            Feature::Backward | Feature::Untracked => is_set && support.backward == Some(false),
            _ if (is_set || !self.feature.is_flag()) && !can_matter(op, self.attribute(op), support) => true,
            _ if op.attr_choices(name).contains(&self.json()) => !support.allows(name, &self.json()),
            // The flag says that the attribute is other than its default.
            _ => {
                let is_default = |value: &Value| value.is_null() || op.attr(name).as_ref() == Some(value);
                is_set && support.attrs.get(name).is_some_and(|allowed| allowed.iter().all(is_default))
            }
        };
        is_ruled_out || (!support.any_of.is_empty() && support.any_of.iter().all(|each| self.is_outside_op(op, each)))
    }
}

/// Whether an attribute has any effect in a mode that is allowed, as `antialias` has none in `nearest`.
fn can_matter(op: &Op, attribute: &str, support: &OpSupport) -> bool {
    let keyword =
        if matches!(attribute, "roi" | "extrapolation_value") { "coordinate_transformation_mode" } else { "mode" };
    let matters_with = |choice: &Value| {
        let mut changed = op.clone();
        support.allows(keyword, choice) && changed.set_attr(keyword, choice).is_ok() && changed.uses_attr(attribute)
    };
    let choices = op.attr_choices(keyword);
    choices.is_empty() || choices.iter().any(matters_with)
}

fn lacks<T: PartialEq>(allowed: &Option<Vec<T>>, value: T) -> bool {
    allowed.as_ref().is_some_and(|allowed| !allowed.contains(&value))
}

fn lacks_view(support: &Support, op: &str) -> bool {
    support.max_nodes == Some(1) || !support.ops.contains_key(op)
}
