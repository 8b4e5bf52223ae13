//! Reading JSON as people and other languages write it.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::tensor::names::{excerpt, nearest};

/// The text of a file in UTF-8 or UTF-16, without a byte order mark.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = bytes.chunks_exact(2).map(|pair| unit([pair[0], pair[1]])).collect();
        String::from_utf16(&units).map(Cow::Owned).map_err(|_| "it is not valid UTF-16".to_owned())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => std::str::from_utf8(rest)
            .map(Cow::Borrowed)
            .map_err(|error| format!("it is not UTF-8 from byte {} on; save it as UTF-8", error.valid_up_to())),
    }
}

/// The text inside a Markdown fence, as copied from an issue. Lines keep their numbers.
pub(super) fn unfenced(text: &str) -> &str {
    let inside = text.trim().strip_prefix("```").and_then(|rest| rest[rest.find('\n')?..].strip_suffix("```"));
    inside.map_or(text, |inside| inside.trim_end_matches('`'))
}

/// Why a text that a person wrote is no JSON, where the parser's own words do not say it.
pub(super) fn syntax_hint(text: &str) -> Option<&'static str> {
    if text.trim().is_empty() {
        return Some("the file is empty");
    }
    let error = serde_json::from_str::<IgnoredAny>(text).err()?;
    let line = text.lines().nth(error.line().checked_sub(1)?)?;
    match line.get(error.column().checked_sub(1)?..)?.chars().next()? {
        '/' | '#' => Some("JSON has no comments, but a case may have a \"note\""),
        '\'' | '‘' | '’' | '“' | '”' => Some("JSON needs straight double quotes"),
        '\u{a0}' => Some("there is a no-break space"),
        _ => None,
    }
}

/// Puts quotes around bare `NaN`, `Infinity` and `-Infinity`, as Python writes them.
pub(crate) fn quote_nonfinite(text: &str) -> Cow<'_, str> {
    if !text.contains("NaN") && !text.contains("Infinity") {
        return text.into();
    }
    let (mut out, mut rest) = (String::with_capacity(text.len() + 16), text);
    let (mut in_string, mut escaped) = (false, false);
    while let Some(next) = rest.chars().next() {
        let bare = ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| !in_string && rest.starts_with(word));
        match bare {
            Some(word) => out.extend(["\"", word, "\""]),
            None => out.push(next),
        }
        in_string ^= next == '"' && !escaped;
        escaped = in_string && next == '\\' && !escaped;
        rest = &rest[bare.map_or(next.len_utf8(), str::len)..];
    }
    out.into()
}

/// An object's fields, not yet parsed. Their names match in any letter case, and `null` counts as absent.
pub(crate) struct Object<'a>(pub Vec<(Cow<'a, str>, &'a RawValue)>);

impl<'a> Object<'a> {
    pub fn parse(text: &'a str) -> Result<Self, String> {
        serde_json::from_str(text).map_err(|error| error.to_string())
    }

    /// The names of its fields that are none of these.
    pub fn unknown(&self, known: &[&str]) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| &**name).filter(|name| !known.iter().any(|own| own.eq_ignore_ascii_case(name)))
    }

    /// Refuses a known field that is misspelt or given twice.
    pub fn check_spelling(&self, known: &[&str]) -> Result<(), String> {
        for name in self.unknown(known) {
            let name = excerpt(name).to_ascii_lowercase();
            let slip = |known: &&str| {
                strsim::damerau_levenshtein(&name, known) <= known.len() / 3
                    || strsim::jaro_winkler(&name, known) > 0.85
            };
            if let Some(meant) = nearest(&name, known).into_iter().chain(known.iter().copied()).find(slip) {
                return Err(format!("unknown field {name:?}; the nearest known one is {meant:?}"));
            }
        }
        match known
            .iter()
            .find(|&&known| self.0.iter().filter(|(name, _)| name.eq_ignore_ascii_case(known)).count() > 1)
        {
            Some(twice) => Err(format!("the field {twice:?} is given twice")),
            None => Ok(()),
        }
    }

    pub fn raw(&self, name: &str) -> Option<&'a str> {
        self.0
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.get())
            .filter(|&text| text != "null")
    }

    pub fn optional<T: Deserialize<'a>>(&self, name: &str) -> Result<Option<T>, String> {
        // The position that serde_json gives counts from the start of the field, which would mislead.
        let cause = |error: serde_json::Error| {
            format!("{name}: {}", excerpt(error.to_string().split(" at line ").next().unwrap_or_default()))
        };
        self.raw(name).map(|text| serde_json::from_str(text).map_err(cause)).transpose()
    }

    pub fn required<T: Deserialize<'a>>(&self, name: &str) -> Result<T, String> {
        self.optional(name)?.ok_or_else(|| format!("the field {name:?} is missing"))
    }
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        #[derive(serde::Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);
        struct Fields;
        impl<'de> Visitor<'de> for Fields {
            type Value = Object<'de>;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }
            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut fields = Vec::new();
                while let Some((Key(name), value)) = map.next_entry()? {
                    fields.push((name, value));
                }
                Ok(Object(fields))
            }
        }
        input.deserialize_map(Fields)
    }
}
