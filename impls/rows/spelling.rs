//! A call as source code.

use std::ops::Range;

use crate::rust_test::float;

/// A value that can be written in a test.
pub trait Literal {
    fn literal(&self) -> String;
}

macro_rules! literals {
    ($($type:ty => $spell:expr;)*) => {$(
        impl Literal for $type {
            fn literal(&self) -> String {
                $spell(self)
            }
        }
    )*};
}

literals! {
    bool => ToString::to_string;
    u8 => ToString::to_string;
    usize => ToString::to_string;
    i64 => ToString::to_string;
    f32 => |value: &f32| float((*value).into(), "f32");
    f64 => |value: &f64| float(*value, "f64");
    &str => |text: &&str| format!("{text:?}");
    Range<usize> => |range: &Range<usize>| format!("{range:?}");
}

fn list(items: &[impl Literal]) -> String {
    items.iter().map(Literal::literal).collect::<Vec<_>>().join(", ")
}

impl<T: Literal> Literal for Vec<T> {
    fn literal(&self) -> String {
        format!("vec![{}]", list(self))
    }
}

impl<T: Literal, const N: usize> Literal for [T; N] {
    fn literal(&self) -> String {
        format!("[{}]", list(self))
    }
}

impl<T: Literal> Literal for (T, T) {
    fn literal(&self) -> String {
        format!("({}, {})", self.0.literal(), self.1.literal())
    }
}

impl<T: Literal> Literal for Option<T> {
    fn literal(&self) -> String {
        self.as_ref().map_or_else(|| "None".into(), |value| format!("Some({})", value.literal()))
    }
}

/// `text` on one line, with each of these variables replaced by its code.
pub fn spelled(text: &str, variables: &[(&str, String)]) -> String {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let (mut code, mut rest) = (String::new(), text.as_str());
    while let Some(start) = rest.find(is_word) {
        let (word, after) = rest[start..].split_at(rest[start..].find(|c| !is_word(c)).unwrap_or(rest.len() - start));
        code += &rest[..start];
        // The same word may name a method, a function or a field.
        let is_variable = !code.ends_with('.') && !code.ends_with("::") && !after.starts_with(['(', ':']);
        code += variables.iter().find(|(name, _)| is_variable && *name == word).map_or(word, |(_, code)| code);
        rest = after;
    }
    code + rest
}
