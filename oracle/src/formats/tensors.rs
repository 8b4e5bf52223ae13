//! Tensors in JSON.

use super::json::Object;
use crate::tensor::Budget;
use crate::tensor::elements;
use crate::tensor::names::excerpt;
use crate::tensor::text::nonfinite;
use crate::{DType, Element, Tensor, with_element};

fn number(token: &str) -> Result<f64, String> {
    let value = match token {
        "true" => Some(1.0),
        "false" => Some(0.0),
        _ => token.strip_prefix('"').map_or_else(|| token.parse().ok(), |quoted| nonfinite(quoted.strip_suffix('"')?)),
    };
    let hint = if token.starts_with('[') { "; data is one flat list" } else { "" };
    value.ok_or_else(|| format!("data holds {}, which is not a number{hint}", excerpt(token)))
}

fn element<T: Element>(token: &str) -> Result<T, String> {
    let value = number(token)?;
    let held = T::from_f64(value);
    if T::DTYPE.is_float() || held.to_f64() == value {
        Ok(held)
    } else {
        Err(format!("data holds {}, which is no {}", excerpt(token), T::DTYPE))
    }
}

/// Reads `shape` and `data`. With no dtype, the data are f64, or i64 if that keeps more of their digits.
///
/// `payload` holds the elements, little-endian, of tensors that have no `data`.
pub(crate) fn read(
    object: &Object,
    dtype: Option<DType>,
    budget: &mut Budget,
    payload: &mut Option<&[u8]>,
) -> Result<Tensor, String> {
    let length = |len: f64| {
        (len >= 0.0 && len.fract() == 0.0)
            .then_some(len as usize)
            .ok_or_else(|| format!("shape holds {len}, which is no length"))
    };
    let shape: Vec<usize> = object.required::<Vec<f64>>("shape")?.into_iter().map(length).collect::<Result<_, _>>()?;
    budget.spend(&shape).map_err(|over| over.message)?;
    if let (None, Some(bytes), Some(dtype)) = (object.raw("data"), payload.as_mut(), dtype) {
        let own = bytes.split_off(..elements(&shape) * dtype.size());
        return own
            .and_then(|own| Tensor::from_le_bytes(dtype, &shape, own))
            .ok_or_else(|| "the payload ends inside this tensor".into());
    }
    let list = object.raw("data").ok_or("the field \"data\" is missing")?;
    let list = list.strip_prefix('[').and_then(|list| list.strip_suffix(']')).ok_or("data must be a list")?.trim();
    let tokens = || list.split(',').map(str::trim).filter(|_| !list.is_empty());
    if tokens().count() != elements(&shape) {
        tokens().take(1).try_for_each(|token| number(token).map(drop))?;
        return Err(format!("shape {shape:?} needs {} values, but data has {}", elements(&shape), tokens().count()));
    }
    let long_integer = |token: &str| token.len() > 15 && token.parse::<i64>().is_ok();
    let all_integers = || tokens().any(long_integer) && tokens().all(|token| token.parse::<i64>().is_ok());
    match dtype.unwrap_or_else(|| if all_integers() { DType::I64 } else { DType::F64 }) {
        DType::I64 => {
            let in_range = |token: &str| {
                element::<i64>(token).and_then(|value| {
                    if value.unsigned_abs() <= 1 << 53 {
                        Ok(value)
                    } else {
                        Err(format!("data holds {}, which is no exact i64", excerpt(token)))
                    }
                })
            };
            Ok(Tensor::new(
                &shape,
                tokens().map(|token| token.parse().or_else(|_| in_range(token))).collect::<Result<Vec<i64>, _>>()?,
            ))
        }
        dtype => {
            with_element!(dtype, T => Ok(Tensor::new(&shape, tokens().map(element::<T>).collect::<Result<_, _>>()?)))
        }
    }
}

/// Where the elements of the tensors in a message go.
pub(crate) enum Elements<'a> {
    /// Into the text, in the digits that give each exactly as an f64.
    Exact,
    /// Into the text, in the fewest digits that round to each in its dtype.
    Short,
    /// Into this payload, little-endian.
    Binary(&'a mut Vec<u8>),
}

pub(crate) fn push(out: &mut Vec<u8>, value: &(impl serde::Serialize + ?Sized)) {
    serde_json::to_writer(out, value).expect("plain data is written to memory");
}

pub(crate) fn push_floats(out: &mut Vec<u8>, values: &[f64]) {
    push_list(out, values, |out, &value| {
        if value.is_finite() { push(out, &value) } else { push(out, &crate::tensor::text::number(value, DType::F64)) }
    });
}

pub(crate) fn push_list<T>(
    out: &mut Vec<u8>,
    items: impl IntoIterator<Item = T>,
    mut each: impl FnMut(&mut Vec<u8>, T),
) {
    out.push(b'[');
    for (at, item) in items.into_iter().enumerate() {
        if at > 0 {
            out.extend(b", ");
        }
        each(out, item);
    }
    out.push(b']');
}

/// Writes the fields `dtype`, `shape` and `data`.
pub(crate) fn write(out: &mut Vec<u8>, tensor: &Tensor, elements: &mut Elements) {
    out.extend(b"\"dtype\": ");
    push(out, tensor.dtype().name());
    out.extend(b", \"shape\": ");
    push_list(out, tensor.shape(), push);
    if let Elements::Binary(payload) = elements {
        return tensor.write_le_bytes(payload);
    }
    out.extend(b", \"data\": ");
    match elements {
        _ if !tensor.dtype().is_float() => push_list(out, tensor.to_vec::<i64>(), |out, value| push(out, &value)),
        Elements::Short => push_list(out, 0..tensor.len(), |out, at| match tensor.show(at) {
            text if !tensor.get(at).is_finite() => push(out, &text),
            // Many readers take "-0" for the integer 0.
            text if text == "-0" => out.extend(b"-0.0"),
            text => out.extend(text.bytes()),
        }),
        _ => push_floats(out, &tensor.to_vec()),
    }
}
