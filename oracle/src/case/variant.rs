//! The way in which a case is to be run.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::tensor::names::excerpt;

/// One of the values that a setting can have: a whole number or a word.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub struct Choice(String);

/// Names and words end up in signatures and in source code, so they hold nothing that would need quoting.
pub(crate) fn plain_word(text: &str) -> Result<String, String> {
    let is_plain = (1..=40).contains(&text.len()) && text.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
    is_plain
        .then(|| text.to_ascii_lowercase())
        .ok_or_else(|| format!("{:?} is no word of letters, digits and `_`", excerpt(text)))
}

impl std::str::FromStr for Choice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        plain_word(text).map(Self)
    }
}

impl TryFrom<Value> for Choice {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::String(word) => word.parse(),
            Value::Number(number) if number.is_u64() => Ok(Self(number.to_string())),
            _ => Err("a setting is a word or a whole number".into()),
        }
    }
}

impl From<Choice> for Value {
    fn from(choice: Choice) -> Self {
        choice.0.parse::<u64>().map_or(Value::String(choice.0), Value::from)
    }
}

impl From<u64> for Choice {
    fn from(number: u64) -> Self {
        Self(number.to_string())
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// The settings with which an implementation is to run a case, such as an opset or a number of threads.
///
/// An implementation declares its settings in [`Support::variants`](crate::Support::variants). They change no right answer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "BTreeMap<String, Choice>")]
pub struct Variant(BTreeMap<String, Choice>);

impl TryFrom<BTreeMap<String, Choice>> for Variant {
    type Error = String;

    fn try_from(settings: BTreeMap<String, Choice>) -> Result<Self, String> {
        settings.into_iter().map(|(name, choice)| Ok((plain_word(&name)?, choice))).collect::<Result<_, _>>().map(Self)
    }
}

impl Variant {
    /// The value of a setting.
    pub fn get(&self, name: &str) -> Option<&Choice> {
        self.0.get(name)
    }

    /// Whether a setting is this word.
    pub fn is(&self, name: &str, word: &str) -> bool {
        self.get(name).is_some_and(|choice| choice.0 == word)
    }

    /// The value of a setting that is a number.
    pub fn number(&self, name: &str) -> Option<usize> {
        self.get(name)?.0.parse().ok()
    }

    /// Gives a setting a value.
    pub fn set(&mut self, name: &str, choice: Choice) {
        self.0.insert(name.to_owned(), choice);
    }

    /// Each setting with its value, in the order of their names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Choice)> {
        self.0.iter().map(|(name, choice)| (name.as_str(), choice))
    }

    /// Whether it leaves every setting open.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iter().map(|(name, choice)| format!("{name}={choice}")).collect::<Vec<_>>().join(", "))
    }
}
