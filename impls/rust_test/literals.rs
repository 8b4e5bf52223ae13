//! Values as Rust source.

use opdiff_oracle::{DType, Tensor};

/// A float of the type `f32` or `f64`, with no suffix.
pub fn float(value: f64, kind: &str) -> String {
    match value {
        f64::INFINITY => format!("{kind}::INFINITY"),
        f64::NEG_INFINITY => format!("{kind}::NEG_INFINITY"),
        _ if value.is_nan() => format!("{kind}::NAN"),
        _ if kind == "f32" => format!("{:?}", value as f32),
        _ => format!("{value:?}"),
    }
}

/// The Rust type in which the values of a dtype are written. Rust has no 16-bit floats, and `f32` holds them all.
pub fn primitive(dtype: DType) -> &'static str {
    if matches!(dtype, DType::F16 | DType::BF16) { "f32" } else { dtype.name() }
}

/// The elements of a tensor as an array of the Rust type `kind`.
pub fn elements(tensor: &Tensor, kind: &str) -> String {
    let mut items: Vec<String> = match kind {
        "f32" | "f64" => tensor.to_vec::<f64>().into_iter().map(|value| float(value, kind)).collect(),
        "bool" => tensor.to_vec::<bool>().iter().map(bool::to_string).collect(),
        "u32" => tensor.to_integers().into_iter().map(|value| (value as u32).to_string()).collect(),
        _ => tensor.to_integers().iter().map(i128::to_string).collect(),
    };
    match items.first_mut() {
        None if kind == "bool" => return "[false; 0]".into(),
        None => return format!("[0{kind}; 0]"),
        Some(first) if first.ends_with(|c: char| c.is_ascii_digit()) => *first += kind,
        Some(_) => {}
    }
    format!("[{}]", items.join(", "))
}
