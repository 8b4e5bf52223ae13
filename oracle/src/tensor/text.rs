//! Numbers and text as people read them.

use crate::DType;

/// A value in the fewest digits that round back to it in `dtype`.
pub fn number(value: f64, dtype: DType) -> String {
    if value.is_nan() {
        return "nan".into();
    }
    let rounded = dtype.round(value);
    let short = if dtype.is_float()
        && dtype != DType::F64
        && rounded.is_finite()
        && rounded.abs() >= dtype.min_normal() / 1024.0
    {
        let in_digits = |digits: usize| format!("{value:.digits$e}").parse().unwrap_or(value);
        // Whole numbers keep all their digits: 65504 in f16 is not to read as 65500.
        let whole = value.fract() == 0.0 && value.abs() < 1e7;
        (0..9).map(in_digits).find(|&short| !whole && dtype.round(short) == rounded).unwrap_or(value)
    } else {
        value
    };
    if short == 0.0 || (1e-5..1e16).contains(&short.abs()) { format!("{short}") } else { format!("{short:e}") }
}

/// The value that a string stands for in a list of floats.
pub(crate) fn nonfinite(text: &str) -> Option<f64> {
    text.parse::<f64>().ok().filter(|value| !value.is_finite() && !text.contains(|c: char| c.is_ascii_digit()))
}

/// Text from a file or a worker with its control characters spelled out, safe for a terminal.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() { out.extend(c.escape_default()) } else { out.push(c) }
    }
    out
}
