//! What is to be checked: the operands, their lengths and their domains.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::domain::Domain;
use crate::generate::formula::View;
use crate::{Arithmetic, DType, Shape, Spec, Width};

/// How the names of the lengths that `...` stands for begin. Such an axis is left out when its length is 0.
pub(super) const LEADING: &str = "...";
/// The longest that an axis gets unless `dims` asks for more.
pub(super) const LONGEST: usize = 8300;

/// `factor` times the named length, or just `factor`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Axis {
    #[serde(default)]
    pub name: Option<String>,
    pub factor: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Parameter {
    pub name: String,
    pub axes: Vec<Axis>,
    /// Its own dtype, if that is not the one being checked.
    pub dtype: Option<DType>,
    pub domain: Domain,
    pub grad: bool,
    pub is_weight: bool,
}

/// The values that a named length may take, in rising order.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Allowed {
    Listed { listed: Vec<usize> },
    Stepped { first: usize, last: usize, step: usize },
}

impl Allowed {
    /// The least value that is `wanted` or more, or else the greatest.
    pub fn nearest(&self, wanted: usize) -> usize {
        match self {
            Self::Listed { listed } => {
                listed.iter().find(|&&len| len >= wanted).or(listed.last()).map_or(1, |&len| len)
            }
            &Self::Stepped { first, last, step } => {
                (first + (wanted.clamp(first, last) - first).next_multiple_of(step)).min(last)
            }
        }
    }

    /// The greatest value below `len`.
    pub fn before(&self, len: usize) -> Option<usize> {
        match self {
            Self::Listed { listed } => listed.iter().rfind(|&&other| other < len).copied(),
            &Self::Stepped { first, step, .. } => len.checked_sub(step).filter(|&other| other >= first),
        }
    }
}

/// The value of each named length.
pub(super) type Lengths = BTreeMap<String, usize>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Plan {
    /// What findings and `opdiff.toml` call the kernel.
    pub name: String,
    /// Tells this check from others of the same name and operands.
    pub key: String,
    pub operands: Vec<Parameter>,
    pub dims: BTreeMap<String, Allowed>,
    /// Lengths that the formula is known to take.
    pub example: Lengths,
    pub dtypes: Vec<DType>,
    pub views: Vec<View>,
    /// Whether a kernel without a backward pass is at fault.
    pub requires_gradients: bool,
    pub deterministic: bool,
    pub compiles: Option<bool>,
    #[serde(deserialize_with = "sums_in_f32")]
    pub arithmetic: Arithmetic,
    pub seed: Option<u64>,
    pub cases: Option<u64>,
    pub time: Option<String>,
}

fn sums_in_f32<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Arithmetic, D::Error> {
    let mut fields = serde_json::Map::deserialize(input)?;
    fields.entry("sums").or_insert("f32".into());
    serde_json::from_value(fields.into()).map_err(|error| serde::de::Error::custom(format!("arithmetic: {error}")))
}

/// The dtype of the sums of a kernel that works in `dtype`.
pub(super) fn sums(arithmetic: &Arithmetic, dtype: DType) -> DType {
    match arithmetic.sums {
        Width::F64 => DType::F64,
        Width::F32 if dtype != DType::F64 => DType::F32,
        _ => dtype,
    }
}

impl Axis {
    pub(super) fn length(&self, lengths: &Lengths) -> usize {
        self.factor.saturating_mul(self.name.as_ref().map_or(1, |name| lengths.get(name).map_or(1, |&len| len)))
    }
}

impl Parameter {
    pub(super) fn spec(&self, dtype: DType, lengths: &Lengths) -> Spec {
        let shape: Shape = self.axes.iter().map(|axis| axis.length(lengths)).filter(|&len| len > 0).collect();
        Spec::new(self.dtype.unwrap_or(dtype), &shape)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.axes.iter().any(|axis| axis.name.as_deref() == Some(name))
    }
}

impl Plan {
    /// The named lengths, in the order in which they first stand.
    pub(super) fn names(&self) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for name in self.operands.iter().flat_map(|operand| &operand.axes).filter_map(|axis| axis.name.as_ref()) {
            names.extend((!names.contains(name)).then(|| name.clone()));
        }
        names
    }

    pub(super) fn allowed(&self, name: &str) -> Allowed {
        let last = self.example.get(name).map_or(LONGEST, |&len| len.max(LONGEST));
        let any = Allowed::Stepped { first: usize::from(!name.starts_with(LEADING)), last, step: 1 };
        self.dims.get(name).cloned().unwrap_or(any)
    }

    /// The allowed lengths that are nearest to what `wanted` gives for each name and its position.
    pub(super) fn lengths(&self, mut wanted: impl FnMut(usize, &str) -> usize) -> Lengths {
        let nearest = |(at, name): (usize, String)| (self.allowed(&name).nearest(wanted(at, &name)), name);
        self.names().into_iter().enumerate().map(nearest).map(|(len, name)| (name, len)).collect()
    }

    pub(super) fn specs(&self, dtype: DType, lengths: &Lengths) -> Vec<Spec> {
        self.operands.iter().map(|operand| operand.spec(dtype, lengths)).collect()
    }

    /// The lengths as a user knows them, in order.
    pub(super) fn shown(&self, lengths: &Lengths) -> Vec<(String, usize)> {
        let shown = |name: String| {
            let len = *lengths.get(&name).filter(|&&len| len > 0)?;
            Some((name.strip_prefix(LEADING).map_or(name.clone(), |at| format!("...[{at}]")), len))
        };
        self.names().into_iter().filter_map(shown).collect()
    }

    /// Such as `b = 2, n = 5`.
    pub(super) fn show(&self, lengths: &Lengths) -> String {
        let all: Vec<_> = self.shown(lengths).iter().map(|(name, len)| format!("{name} = {len}")).collect();
        if all.is_empty() { "its fixed lengths".into() } else { all.join(", ") }
    }
}
