//! Attributes by name, for files, workers and the shrinker.

use serde_json::Value;

use super::names::Keyword;
use crate::DType;

/// A type that an attribute can have.
pub(crate) trait AttrValue: Sized {
    /// The names of its values, for a keyword.
    const CHOICES: &'static [&'static str] = &[];
    fn to_json(&self) -> Value;
    fn from_json(value: &Value) -> Result<Self, String>;
    /// Whether `value` is what [`AttrValue::to_json`] gives. It allocates nothing, and may say no to another spelling.
    fn is(&self, value: &Value) -> bool;
    /// The same for a support's list, in which an attribute that is left out has no entry.
    fn is_listed(&self, allowed: &[Value]) -> bool {
        allowed.iter().any(|value| self.is(value))
    }
}

impl<T: Keyword> AttrValue for T {
    const CHOICES: &'static [&'static str] = T::KEYWORDS;
    fn to_json(&self) -> Value {
        self.keyword().into()
    }
    fn from_json(value: &Value) -> Result<Self, String> {
        value.as_str().ok_or_else(|| format!("expected one of {}", T::KEYWORDS.join(", ")))?.parse()
    }
    fn is(&self, value: &Value) -> bool {
        value.as_str() == Some(self.keyword())
    }
}

impl AttrValue for String {
    fn to_json(&self) -> Value {
        self.as_str().into()
    }
    fn from_json(value: &Value) -> Result<Self, String> {
        value.as_str().map(str::to_owned).ok_or_else(|| "expected a text".into())
    }
    fn is(&self, value: &Value) -> bool {
        value.as_str() == Some(self)
    }
}

impl AttrValue for i64 {
    fn to_json(&self) -> Value {
        (*self).into()
    }
    fn from_json(value: &Value) -> Result<Self, String> {
        let whole = value.as_f64().filter(|number| number.fract() == 0.0).map(|number| number as i64);
        value.as_i64().or(whole).ok_or_else(|| "expected a whole number".into())
    }
    fn is(&self, value: &Value) -> bool {
        value.as_i64() == Some(*self)
    }
}

impl AttrValue for bool {
    const CHOICES: &'static [&'static str] = &["0", "1"];
    fn to_json(&self) -> Value {
        u8::from(*self).into()
    }
    fn from_json(value: &Value) -> Result<Self, String> {
        let number = i64::from_json(value).ok().filter(|number| matches!(number, 0 | 1));
        value.as_bool().or(number.map(|number| number == 1)).ok_or_else(|| "expected 0 or 1".into())
    }
    fn is(&self, value: &Value) -> bool {
        i64::from(*self).is(value)
    }
}

impl AttrValue for f64 {
    fn to_json(&self) -> Value {
        if self.is_finite() { (*self).into() } else { super::text::number(*self, DType::F64).into() }
    }
    fn from_json(value: &Value) -> Result<Self, String> {
        let number = value.as_f64().or_else(|| value.as_str().and_then(super::text::nonfinite));
        number.ok_or_else(|| "expected a number".into())
    }
    fn is(&self, value: &Value) -> bool {
        value.as_f64() == Some(*self)
    }
}

impl AttrValue for f32 {
    fn to_json(&self) -> Value {
        f64::from(*self).to_json()
    }
    fn from_json(value: &Value) -> Result<Self, String> {
        f64::from_json(value).map(|number| number as f32)
    }
    fn is(&self, value: &Value) -> bool {
        f64::from(*self).is(value)
    }
}

impl<T: AttrValue> AttrValue for Vec<T> {
    fn to_json(&self) -> Value {
        self.iter().map(T::to_json).collect()
    }
    fn from_json(value: &Value) -> Result<Self, String> {
        value.as_array().ok_or("expected a list")?.iter().map(T::from_json).collect()
    }
    fn is(&self, value: &Value) -> bool {
        value.as_array().is_some_and(|items| items.len() == self.len() && self.iter().zip(items).all(|(a, b)| a.is(b)))
    }
}

impl<T: AttrValue> AttrValue for Option<T> {
    fn to_json(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::to_json)
    }
    fn from_json(value: &Value) -> Result<Self, String> {
        if value.is_null() { Ok(None) } else { T::from_json(value).map(Some) }
    }
    fn is(&self, value: &Value) -> bool {
        self.as_ref().map_or(value.is_null(), |stated| stated.is(value))
    }
    fn is_listed(&self, allowed: &[Value]) -> bool {
        (self.is_none() && allowed.is_empty()) || allowed.iter().any(|value| self.is(value))
    }
}

/// The values that an attribute is drawn from, and shrunk within.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Domain {
    /// Any value of a flag or a keyword. An attribute of another type is left to its op's record.
    #[default]
    Choices,
    /// An axis of the first operand.
    Axis,
    /// Some axes of the first operand.
    Axes,
    /// One of these numbers, or the default.
    Among(&'static [f64]),
    /// A list of lengths, each of which may have to equal that of some axis.
    Lengths,
    /// Part of what the op is, so that nothing changes it.
    Fixed,
}

/// A struct of attributes. `at` is a position in [`Attrs::names`].
pub(crate) trait Attrs {
    fn names(&self) -> &'static [&'static str];
    fn required(&self) -> &'static [&'static str];
    fn choices(&self, at: usize) -> &'static [&'static str];
    fn domain(&self, at: usize) -> Domain;
    fn get(&self, at: usize) -> Value;
    fn is_default(&self, at: usize) -> bool;
    fn is_listed(&self, name: &str, allowed: &[Value]) -> bool;
    /// `null` restores the default.
    fn set(&mut self, at: usize, value: &Value) -> Result<(), String>;
}

/// Declares the attributes of an op: each with its type, its default and perhaps its [`Domain`].
/// Then come those that a file must state, and a field that is no attribute.
macro_rules! attrs {
    ($(#[$meta:meta])* pub struct $name:ident {
        $($(#[$field_meta:meta])* $field:ident: $type:ty = $default:expr $(=> $domain:expr)?,)*
    } $(requires $($required:ident),+)? $(; carries $carried:ident: $carried_type:ty)?) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$field_meta])* pub $field: $type,)*
            $(pub(crate) $carried: $carried_type,)?
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* $($carried: Default::default(),)? }
            }
        }

        impl $crate::tensor::attrs::Attrs for $name {
            fn names(&self) -> &'static [&'static str] {
                &[$(stringify!($field)),*]
            }
            fn required(&self) -> &'static [&'static str] {
                &[$($(stringify!($required)),+)?]
            }
            fn choices(&self, at: usize) -> &'static [&'static str] {
                let all: &[&[&str]] = &[$(<$type as $crate::tensor::attrs::AttrValue>::CHOICES),*];
                all[at]
            }
            fn domain(&self, at: usize) -> $crate::tensor::attrs::Domain {
                use $crate::tensor::attrs::Domain;
                let all: &[&[Domain]] = &[$(&[$($domain)?]),*];
                all[at].first().copied().unwrap_or_default()
            }
            fn get(&self, at: usize) -> serde_json::Value {
                let getters: &[fn(&Self) -> serde_json::Value] =
                    &[$(|attrs| $crate::tensor::attrs::AttrValue::to_json(&attrs.$field)),*];
                getters[at](self)
            }
            fn is_default(&self, at: usize) -> bool {
                let tests: &[fn(&Self) -> bool] = &[$(|attrs| attrs.$field == Self::default().$field),*];
                tests[at](self)
            }
            fn is_listed(&self, name: &str, _allowed: &[serde_json::Value]) -> bool {
                match name {
                    $(stringify!($field) => $crate::tensor::attrs::AttrValue::is_listed(&self.$field, _allowed),)*
                    _ => false,
                }
            }
            fn set(&mut self, at: usize, value: &serde_json::Value) -> Result<(), String> {
                type Setter = fn(&mut $name, &serde_json::Value) -> Result<(), String>;
                let setters: &[Setter] = &[$(|attrs, value| {
                    attrs.$field = if value.is_null() { $default } else { $crate::tensor::attrs::AttrValue::from_json(value)? };
                    Ok(())
                }),*];
                setters[at](self, value)
            }
        }
    };
}
pub(crate) use attrs;

attrs! {
    /// The attributes of an op that has none.
    pub struct NoAttrs {}
}

/// Whether two attribute values mean the same: `2` and `2.0` do, and floats compare as f32.
pub(crate) fn same_value(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_value(a, b)),
        (Value::Number(x), Value::Number(y)) if x.is_f64() || y.is_f64() => {
            x.as_f64().map(|x| x as f32) == y.as_f64().map(|y| y as f32)
        }
        _ => a == b,
    }
}

/// An attribute's value for people: no quotes, and floats in the digits of an f32.
pub(crate) fn show(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[{}]", items.iter().map(show).collect::<Vec<_>>().join(", ")),
        Value::Number(number) if number.is_f64() => {
            crate::tensor::text::number(number.as_f64().unwrap_or_default(), DType::F32)
        }
        other => other.to_string(),
    }
}
