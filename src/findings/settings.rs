//! Which settings of its variant a fault needs.

use std::fmt;
use std::str::FromStr;

use crate::{Choice, Variant};

/// A setting, and the choices with which the fault shows.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Setting {
    pub name: String,
    pub choices: Vec<Choice>,
}

impl Setting {
    /// A case that leaves the setting open may be run with any choice.
    pub fn holds(&self, variant: &Variant) -> bool {
        variant.get(&self.name).is_none_or(|choice| self.choices.contains(choice))
    }

    /// The first and the last choice, if there are many and they are all the numbers between those.
    fn range(&self) -> Option<(u64, u64)> {
        let numbers: Option<Vec<u64>> = self.choices.iter().map(|choice| choice.to_string().parse().ok()).collect();
        let numbers = numbers.filter(|numbers| numbers.len() > 2)?;
        let (least, most) = (*numbers.iter().min()?, *numbers.iter().max()?);
        (most - least == numbers.len() as u64 - 1).then_some((least, most))
    }

    fn listed(&self, through: &str, or: &str) -> String {
        let all = || self.choices.iter().map(Choice::to_string).collect::<Vec<_>>().join(or);
        self.range().map_or_else(all, |(least, most)| format!("{least}{through}{most}"))
    }

    pub fn clause(&self) -> String {
        format!("the setting {} is {}", self.name, self.listed(" to ", " or "))
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.name, self.listed("..", "|"))
    }
}

impl FromStr for Setting {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, values) = text.split_once('=').ok_or("a setting is written as NAME=VALUE")?;
        let number = |text: &str| text.parse::<u16>().map(u64::from).map_err(|error| format!("{name}: {error}"));
        let choices = match values.split_once("..") {
            Some((least, most)) => (number(least)?..=number(most)?).map(Choice::from).collect(),
            None => values.split('|').map(str::parse).collect::<Result<_, _>>()?,
        };
        Ok(Self { name: name.to_owned(), choices })
    }
}
