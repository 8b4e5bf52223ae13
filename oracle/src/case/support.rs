//! The cases that an implementation takes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::variant::plain_word;
use crate::tensor::attrs::same_value;
use crate::{Case, Choice, DType, Facts, Family, Feature, Node, Op, Spec};

/// The cases that an implementation takes. The generator stays inside it.
///
/// Its JSON form is the body of a worker's first line, and often the shortest way to write one:
///
/// ```
/// use opdiff_oracle::{Support, json};
/// let support = Support::from_json(json!({
///     "dtypes": ["f32"], "backward": true, "without": ["empty"],
///     "ops": {"gather": {"axis": [0]}, "resize": {"mode": ["nearest", "linear"], "ranks": [4]}},
/// }))?;
/// # Ok::<(), String>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Support {
    /// The float dtypes.
    pub dtypes: Vec<DType>,
    /// Whether it computes gradients.
    #[serde(default)]
    pub backward: bool,
    /// The ops, by name.
    pub ops: BTreeMap<String, OpSupport>,
    /// The integer and bool dtypes that its data-moving ops take. Left out, such cases are
    /// replayed but not generated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub integer_dtypes: Option<Vec<DType>>,
    /// The dtypes of indices. Left out, `i32` and `i64`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index_dtypes: Option<Vec<DType>>,
    /// The ranks of all tensors, computed ones included. Left out, any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ranks: Option<Vec<usize>>,
    /// The longest axis of any tensor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_len: Option<usize>,
    /// The most elements in any tensor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_elements: Option<usize>,
    /// The most work in a model-sized case that is drawn for it, in products. With 0, none is drawn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_work: Option<usize>,
    /// Whether long sums in 16 bits can be judged. A run sets it from the implementation's arithmetic.
    #[doc(hidden)]
    #[serde(skip)]
    pub has_wide_sums: bool,
    /// The most nodes in a case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_nodes: Option<usize>,
    /// Flags that no node may have, such as `empty` or `negative_index`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub without: Vec<Feature>,
    /// Those of the flags in [`Feature::OPT_IN`] that a node may have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<Feature>,
    /// Whether it trusts its caller, and so must not be given invalid cases.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub valid_only: bool,
    /// The settings of a case's [`Variant`](crate::Variant), each with its choices. The first is the default, and one
    /// that is listed twice is drawn twice as often.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub variants: BTreeMap<String, Vec<Choice>>,
    /// Whether it runs a case otherwise if an input is [constant](crate::Input::constant).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub constants: bool,
    /// For one that compiles: how many cases in a row are to differ only in their data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data_sets: Option<u16>,
}

/// The nodes of one op that an implementation takes. The default is all of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct OpSupport {
    /// The dtypes of the data, of those that the implementation has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dtypes: Option<Vec<DType>>,
    /// The dtypes of the indices, or of the quantized data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index_dtypes: Option<Vec<DType>>,
    /// The ranks of the data; for an op that broadcasts, of the result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranks: Option<Vec<usize>>,
    /// The ranks of the indices.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index_ranks: Option<Vec<usize>>,
    /// `false` if this op has no backward pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backward: Option<bool>,
    /// The positions of the operands that can take a gradient. Left out, all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backward_args: Option<Vec<usize>>,
    /// Flags that the node may not have.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub without: Vec<Feature>,
    /// Flags that the node must have.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub with: Vec<Feature>,
    /// Allowed combinations: the node must also fit one of these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub any_of: Vec<OpSupport>,
    /// The allowed values of attributes. For an attribute that is a list, an entry is either a whole
    /// list or a value that its items may take. An empty list means that it must be left out.
    #[serde(flatten)]
    pub attrs: BTreeMap<String, Vec<Value>>,
}

impl Support {
    /// Every op of the families from `resize` to `select`, in the nine dtypes from `f32` to `bool`, forward and backward.
    ///
    /// It never grows, so an implementation that says this is not sent what a later version adds. See [`Support::latest`].
    pub fn everything() -> Self {
        use DType::{BF16, Bool, F16, F32, F64, I8, I32, I64, U8};
        Self { integer_dtypes: Some(vec![I64, I32, I8, U8, Bool]), ..Self::of(Op::NAMES, &[F32, F64, F16, BF16], true) }
    }

    /// Every op, dtype and flag of this version, forward and backward. It grows with each later one.
    pub fn latest() -> Self {
        let (dtypes, integers) = DType::ALL.iter().partition(|dtype| dtype.is_float());
        let ops = Op::NAMES.iter().map(|&op| (op.to_owned(), OpSupport::default())).collect();
        Self {
            dtypes,
            backward: true,
            ops,
            integer_dtypes: Some(integers),
            also: Feature::OPT_IN.to_vec(),
            ..Self::default()
        }
    }

    /// All of the named ops and families, in these float dtypes.
    ///
    /// The list of all ops, or of all families, stands for the ops of [`Support::everything`], so that it does not grow either.
    ///
    /// # Panics
    /// On an unknown name.
    pub fn of(names: &[&str], dtypes: &[DType], backward: bool) -> Self {
        let is_meant = |name: &&str| {
            ![Op::NAMES, Family::NAMES].contains(&names) || Op::named(name).is_ok_and(|op| op.family().is_original())
        };
        let ops = names
            .iter()
            .flat_map(|name| Family::expand(name).unwrap_or_else(|error| panic!("{error}")))
            .filter(is_meant);
        let ops = ops.map(|op| (op.to_owned(), OpSupport::default())).collect();
        Self { dtypes: dtypes.to_vec(), backward, ops, ..Self::default() }
    }

    /// Reads the JSON form.
    ///
    /// # Errors
    /// If it is malformed, or names an op, an attribute or a value that does not exist.
    pub fn from_json(value: Value) -> Result<Self, String> {
        let mut support: Self = serde_json::from_value(value).map_err(|error| error.to_string())?;
        match support.normalize()?.into_iter().next() {
            Some(unknown) => Err(unknown),
            None => Ok(support),
        }
    }

    /// Puts names into lower case and drops the ops that this version lacks, with a message for each.
    ///
    /// # Errors
    /// If a known op is narrowed by an attribute or a value that it does not have.
    pub fn normalize(&mut self) -> Result<Vec<String>, String> {
        only_flags(&self.without)?;
        for (name, choices) in std::mem::take(&mut self.variants) {
            let name = plain_word(&name).map_err(|error| format!("variants: {error}"))?;
            lacks(choices.is_empty(), || format!("variants: {name} has no choice"))?;
            self.variants.insert(name, choices);
        }
        let mut unknown = Vec::new();
        for (name, mut narrowed) in std::mem::take(&mut self.ops) {
            match Op::named(&name) {
                Ok(op) => {
                    narrowed.normalize(&op).map_err(|error| format!("op {}: {error}", op.name()))?;
                    self.ops.insert(op.name().to_owned(), narrowed);
                }
                Err(message) => unknown.push(message),
            }
        }
        Ok(unknown)
    }

    /// Whether the implementation takes `case`.
    ///
    /// # Errors
    /// The first thing that it lacks.
    pub fn check(&self, case: &Case) -> Result<(), String> {
        let (specs, validity) = case.specs_so_far();
        if self.valid_only && validity.is_err() {
            return Err("invalid cases".into());
        }
        let facts: smallvec::SmallVec<[Facts; 2]> =
            (0..case.nodes.len()).map(|position| Facts::of(case, &specs, position)).collect();
        self.check_with(case, &specs, &facts)
    }

    /// The same, for a caller that has the case's specs and the facts of its nodes.
    #[doc(hidden)]
    pub fn check_with(&self, case: &Case, specs: &[Spec], facts: &[Facts]) -> Result<(), String> {
        lacks(case.upstream.is_some() && !self.backward, || "the backward pass".into())?;
        lacks(self.max_nodes.is_some_and(|most| case.nodes.len() > most), || "this many nodes".into())?;
        specs.iter().try_for_each(|spec| self.check_spec(spec))?;
        let tracked = case.tracked();
        for (node, facts) in case.nodes.iter().zip(facts) {
            let name = node.op.name();
            let narrowed = self.ops.get(name).ok_or_else(|| format!("the op {name}"))?;
            self.check_node(node, facts)
                .and_then(|()| narrowed.check(node, facts, &tracked))
                .map_err(|what| format!("{name} with {what}"))?;
        }
        Ok(())
    }

    fn check_spec(&self, spec: &Spec) -> Result<(), String> {
        let over = |most: Option<usize>, size: usize| most.is_some_and(|most| size > most);
        lacks(spec.dtype.is_float() && !self.dtypes.contains(&spec.dtype), || format!("dtype {}", spec.dtype))?;
        let is_named = spec.dtype.is_float() || self.integer_dtypes.iter().flatten().any(|&dtype| dtype == spec.dtype);
        lacks(!spec.dtype.is_original() && !is_named, || format!("dtype {}", spec.dtype))?;
        lacks(excludes(&self.ranks, &spec.rank()), || format!("rank {}", spec.rank()))?;
        lacks(spec.shape.iter().any(|&len| over(self.max_len, len)), || "an axis this long".into())?;
        lacks(over(self.max_elements, spec.elements()), || "a tensor this large".into())
    }

    fn check_node(&self, node: &Node, facts: &Facts) -> Result<(), String> {
        if let Some(dtype) = dtype_of(facts, Feature::DType).filter(|dtype| !dtype.is_float()) {
            // Views also stand in front of indices and conditions.
            let is_index = matches!(dtype, DType::I32 | DType::I64) && !excludes(&self.index_dtypes, &dtype);
            let is_operand = node.op.is_view() && facts.has(Feature::Consumed) && (is_index || dtype == DType::Bool);
            let allowed = is_operand || matches!(node.op, Op::Dequantize(_)) || !excludes(&self.integer_dtypes, &dtype);
            lacks(!allowed, || format!("dtype {dtype}"))?;
        }
        if let Some(dtype) = dtype_of(facts, Feature::IndexDType).filter(|_| facts.get(Feature::IndexRank).is_some()) {
            lacks(excludes(&self.index_dtypes, &dtype), || format!("{dtype} indices"))?;
        }
        for flag in Feature::OPT_IN.iter().filter(|flag| !self.also.contains(flag)) {
            lacks(facts.has(*flag), || flag.name().into())?;
        }
        check_without(&self.without, facts)
    }
}

impl OpSupport {
    /// Whether this value of the attribute is allowed, apart from [`OpSupport::any_of`].
    /// `Value::Null` stands for an attribute that is left out.
    pub fn allows(&self, name: &str, value: &Value) -> bool {
        let Some(allowed) = self.attrs.get(name) else { return true };
        let listed = |value: &Value| allowed.iter().any(|entry| same_value(entry, value));
        match value {
            // Left out, these two mean every axis, which a list of some axes does not allow.
            Value::Null => allowed.is_empty() || !matches!(name, "axes" | "perm") || listed(value),
            Value::Array(items) => listed(value) || (!allowed.is_empty() && items.iter().all(listed)),
            _ => listed(value),
        }
    }

    fn normalize(&mut self, op: &Op) -> Result<(), String> {
        only_flags(&self.without)?;
        only_flags(&self.with)?;
        for (name, mut values) in std::mem::take(&mut self.attrs) {
            let name = op.attr_names()[crate::tensor::names::find("attribute", &name, op.attr_names())?];
            for value in values.iter_mut().filter(|value| !value.is_null()) {
                let mut probe = op.clone();
                if let Err(error) = probe.set_attr(name, value) {
                    probe.set_attr(name, &Value::Array(vec![value.clone()])).map_err(|_| error)?;
                } else {
                    *value = probe.attr(name).unwrap_or_default();
                }
            }
            self.attrs.insert(name.to_owned(), values);
        }
        self.any_of.iter_mut().try_for_each(|option| option.normalize(op))
    }

    fn check(&self, node: &Node, facts: &Facts, tracked: &[bool]) -> Result<(), String> {
        for (allowed, feature) in [(&self.dtypes, Feature::DType), (&self.index_dtypes, Feature::IndexDType)] {
            if let Some(dtype) = dtype_of(facts, feature) {
                lacks(excludes(allowed, &dtype), || format!("{feature} {dtype}"))?;
            }
        }
        for (allowed, feature) in [(&self.ranks, Feature::Rank), (&self.index_ranks, Feature::IndexRank)] {
            if let Some(rank) = facts.get(feature) {
                lacks(excludes(allowed, &rank), || format!("{feature} {rank}"))?;
            }
        }
        for (position, _) in node.args.iter().enumerate().filter(|&(_, &arg)| tracked.get(arg) == Some(&true)) {
            lacks(self.backward == Some(false), || "a backward pass".into())?;
            lacks(excludes(&self.backward_args, &position), || format!("a gradient for operand {position}"))?;
        }
        check_without(&self.without, facts)?;
        for &flag in &self.with {
            lacks(facts.get(flag) == Some(0), || format!("no {flag}"))?;
        }
        for (name, _) in self.attrs.iter().filter(|(name, allowed)| !node.op.attr_is_listed(name, allowed)) {
            let value = node.op.attr(name).unwrap_or_default();
            let matters = || node.op.uses_attr(name) || node.op.stated_attrs().iter().any(|(stated, _)| stated == name);
            lacks(!self.allows(name, &value) && matters(), || {
                if value.is_array() { format!("these {name}") } else { format!("{name} {value}") }
            })?;
        }
        let fits = |option: &OpSupport| option.check(node, facts, tracked).is_ok();
        lacks(!self.any_of.is_empty() && !self.any_of.iter().any(fits), || "this combination of attributes".into())
    }
}

fn lacks(missing: bool, what: impl FnOnce() -> String) -> Result<(), String> {
    if missing { Err(what()) } else { Ok(()) }
}

fn excludes<T: PartialEq>(allowed: &Option<Vec<T>>, value: &T) -> bool {
    allowed.as_ref().is_some_and(|allowed| !allowed.contains(value))
}

fn dtype_of(facts: &Facts, feature: Feature) -> Option<DType> {
    facts.get(feature).map(|at| DType::ALL[at])
}

fn check_without(flags: &[Feature], facts: &Facts) -> Result<(), String> {
    flags.iter().try_for_each(|&flag| lacks(facts.has(flag), || flag.name().into()))
}

fn only_flags(features: &[Feature]) -> Result<(), String> {
    let usable = |feature: Feature| {
        feature.is_flag() && (feature.aspect() != crate::Aspect::Data || feature == Feature::Nonfinite)
    };
    features
        .iter()
        .try_for_each(|&feature| lacks(!usable(feature), || format!("{feature} cannot stand in `with` or `without`")))
}
