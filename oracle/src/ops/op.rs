//! What can be asked of an op by name: its family, its operands and its attributes.

use serde_json::Value;

use super::{About, Family, Op};
use crate::feature::keywords::PadMode;
use crate::tensor::attrs::Domain;
use crate::tensor::names::find;

impl Family {
    /// The names of its ops.
    pub fn ops(self) -> impl Iterator<Item = &'static str> {
        Op::ABOUT.iter().filter(move |(family, _)| *family == self).map(|(_, about)| about.name)
    }

    /// The ops that a name stands for: a family's, or else the op of that name.
    ///
    /// # Errors
    /// If it is neither.
    pub fn expand(name: &str) -> Result<Vec<&'static str>, String> {
        let known = [Family::NAMES, Op::NAMES].concat();
        let at = find("op or family", name, &known)?;
        Ok(Family::ALL.get(at).map_or_else(|| vec![known[at]], |family| family.ops().collect()))
    }
}

impl Op {
    /// The op of this name, with default attributes.
    ///
    /// # Errors
    /// If there is none; the message names the nearest.
    pub fn named(name: &str) -> Result<Op, String> {
        find("op", name, Self::NAMES).map(|at| Self::DEFAULTS[at]())
    }

    /// Its name in a case file.
    pub fn name(&self) -> &'static str {
        Self::NAMES[self.position()]
    }

    /// What people call it: its name, or that of an op with its own formula.
    pub fn title(&self) -> &str {
        if let Op::Custom(custom) = self { &custom.name } else { self.name() }
    }

    /// Its family.
    pub fn family(&self) -> Family {
        Self::ABOUT[self.position()].0
    }

    /// Whether a strided tensor library can do it without copying.
    pub fn is_view(&self) -> bool {
        matches!(self, Op::Permute(_) | Op::Slice(_) | Op::Flip(_) | Op::Expand(_) | Op::Reshape(_))
    }

    /// What its record says, apart from its meaning.
    #[doc(hidden)]
    pub fn about(&self) -> &'static About {
        &Self::ABOUT[self.position()].1
    }

    /// The least and the most operands that it takes.
    pub fn arity(&self) -> std::ops::RangeInclusive<usize> {
        match self {
            Op::Custom(custom) => custom.formula.operands.len()..=custom.formula.operands.len(),
            _ => self.about().arity.0..=self.about().arity.1,
        }
    }

    /// The names of its attributes.
    pub fn attr_names(&self) -> &'static [&'static str] {
        self.attrs().names()
    }

    pub(crate) fn required_attrs(&self) -> &'static [&'static str] {
        self.attrs().required()
    }

    fn attr_position(&self, name: &str) -> Option<usize> {
        self.attr_names().iter().position(|&known| known == name)
    }

    /// An attribute as JSON: `null` if it is left out and has no default value, `None` if the op has no such attribute.
    pub fn attr(&self, name: &str) -> Option<Value> {
        self.attr_position(name).map(|at| self.attrs().get(at))
    }

    /// The values that an attribute is drawn from.
    #[doc(hidden)]
    pub fn attr_domain(&self, name: &str) -> Domain {
        self.attr_position(name).map_or(Domain::Fixed, |at| self.attrs().domain(at))
    }

    /// Whether it has this attribute, at its default.
    pub fn is_default(&self, name: &str) -> bool {
        self.attr_position(name).is_some_and(|at| self.attrs().is_default(at))
    }

    /// A quick test that is enough for a support to allow the attribute.
    pub(crate) fn attr_is_listed(&self, name: &str, allowed: &[Value]) -> bool {
        self.attrs().is_listed(name, allowed)
    }

    /// Every value of an attribute that is a keyword or a flag; none for any other.
    pub fn attr_choices(&self, name: &str) -> Vec<Value> {
        let choices = self.attr_position(name).map_or(&[][..], |at| self.attrs().choices(at));
        choices.iter().map(|&choice| choice.parse::<u8>().map_or_else(|_| choice.into(), Value::from)).collect()
    }

    /// Sets an attribute from JSON. `null` restores its default.
    ///
    /// # Errors
    /// If the op has no such attribute, or the value has the wrong type.
    pub fn set_attr(&mut self, name: &str, value: &Value) -> Result<(), String> {
        let at = find("attribute", name, self.attr_names())?;
        self.attrs_mut().set(at, value).map_err(|error| format!("attribute {}: {error}", self.attr_names()[at]))
    }

    /// The attributes that a file states: those off their default, and those that a reader looks for first.
    pub fn stated_attrs(&self) -> Vec<(&'static str, Value)> {
        let attrs = self.attrs();
        let stated = |&(at, name): &(usize, &&str)| {
            !attrs.is_default(at) || attrs.required().contains(name) || matches!(*name, "axis" | "mode")
        };
        attrs.names().iter().enumerate().filter(stated).map(|(at, &name)| (name, attrs.get(at))).collect()
    }

    /// Whether an attribute has any effect, given the others.
    pub fn uses_attr(&self, name: &str) -> bool {
        match self {
            Op::Resize(resize) => resize.uses(name),
            Op::Pad(pad) => name != "constant_value" || pad.mode == PadMode::Constant,
            Op::Dequantize(attrs) => name != "block_size" || attrs.block_size != 0,
            Op::Cast(cast) => name != "saturate" || (cast.to.is_float() && cast.to.is_quantized()),
            _ => true,
        }
    }
}
