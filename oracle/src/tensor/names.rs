//! Looking up the names that people type.

/// An enum that `keywords!` has declared.
pub(crate) trait Keyword: std::str::FromStr<Err = String> {
    const KEYWORDS: &'static [&'static str];
    fn keyword(&self) -> &'static str;
}

/// Declares an enum whose variants have fixed names in files. The first variant is the default.
macro_rules! keywords {
    ($(#[$meta:meta])* pub enum $name:ident {
        $(#[$first_meta:meta])* $first:ident = $first_text:literal,
        $($(#[$variant_meta:meta])* $variant:ident = $text:literal,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[$first_meta])* #[default] $first,
            $($(#[$variant_meta])* $variant,)*
        }

        impl $name {
            /// Every variant.
            pub const ALL: &'static [Self] = &[Self::$first, $(Self::$variant),*];
            pub(crate) const NAMES: &'static [&'static str] = &[$first_text, $($text),*];

            /// The name in files and on the command line.
            pub fn name(self) -> &'static str {
                Self::NAMES[self as usize]
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;
            fn from_str(text: &str) -> Result<Self, String> {
                $crate::tensor::names::find("name", text, Self::NAMES).map(|at| Self::ALL[at])
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                out.serialize_str(self.name())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl $crate::tensor::names::Keyword for $name {
            const KEYWORDS: &'static [&'static str] = Self::NAMES;
            fn keyword(&self) -> &'static str {
                self.name()
            }
        }
    };
}
pub(crate) use keywords;

/// The position of `text` among `known`, in any letter case, or an error with a name that is close, if one is.
pub fn find(what: &str, text: &str, known: &[&str]) -> Result<usize, String> {
    const MOST_LISTED: usize = 20;
    let wanted = text.trim();
    known.iter().position(|name| name.eq_ignore_ascii_case(wanted)).ok_or_else(|| {
        let shown = excerpt(text);
        let help = match (nearest(&shown, known), known.len()) {
            (Some(name), _) => format!("; the nearest known one is {name:?}"),
            (None, 0) => "; there is none here".into(),
            (None, ..=MOST_LISTED) => format!("; the known ones are {}", known.join(", ")),
            (None, _) => String::new(),
        };
        format!("unknown {what} {shown:?}{help}")
    })
}

/// The name that `text` most looks like a slip for, if it looks like one at all.
pub(crate) fn nearest<'a>(text: &str, known: &[&'a str]) -> Option<&'a str> {
    let text = excerpt(text).to_ascii_lowercase();
    let is_close = |name: &&str| {
        let edits = strsim::damerau_levenshtein(&text, &excerpt(name));
        edits <= text.len().max(name.len()) / 4 || strsim::jaro_winkler(&text, name) > 0.88
    };
    let likeness = |name: &str| strsim::jaro_winkler(&text, name) + strsim::normalized_damerau_levenshtein(&text, name);
    known.iter().copied().filter(is_close).max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// The start of a text that may be of any length, for a message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
