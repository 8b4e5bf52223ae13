//! Tensors in JSON.

use serde_json::value::RawValue;

use super::json::Object;
use super::{Source, read_bytes, read_npy};
use crate::tensor::Budget;
use crate::tensor::elements;
use crate::tensor::names::excerpt;
use crate::tensor::text::nonfinite;
use crate::{DType, Element, MAX_RANK, Tensor, with_any_element};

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

fn stated_shape(object: &Object) -> Result<Option<Vec<usize>>, String> {
    let length = |len: f64| {
        (len >= 0.0 && len.fract() == 0.0)
            .then_some(len as usize)
            .ok_or_else(|| format!("shape holds {len}, which is no length"))
    };
    object.optional::<Vec<f64>>("shape")?.map(|shape| shape.into_iter().map(length).collect()).transpose()
}

/// What stands between two commas of nested lists, without its brackets.
fn unbracketed(piece: &str) -> &str {
    piece
        .trim_start_matches(|c: char| c == '[' || c.is_whitespace())
        .trim_end_matches(|c: char| c == ']' || c.is_whitespace())
}

/// The shape of nested lists. A bare number has rank 0.
fn nested_shape(data: &str) -> Result<Vec<usize>, String> {
    let ragged = || "data holds lists of different lengths".to_owned();
    let (mut shape, mut open, mut rank) = ([None; MAX_RANK], Vec::<usize>::new(), None);
    for piece in data.split(',') {
        for _ in piece.matches('[') {
            open.last_mut().into_iter().for_each(|count| *count += 1);
            open.push(0);
        }
        if open.len() > MAX_RANK {
            return Err(format!("the rank of data is over the limit of {MAX_RANK}"));
        }
        let is_value = !unbracketed(piece).is_empty();
        open.last_mut().into_iter().for_each(|count| *count += usize::from(is_value));
        if *rank.get_or_insert(open.len()) != open.len() {
            return Err(ragged());
        }
        for _ in piece.matches(']') {
            let count = open.pop().ok_or_else(ragged)?;
            if *shape[open.len()].get_or_insert(count) != count {
                return Err(ragged());
            }
        }
    }
    Ok(shape.into_iter().flatten().collect())
}

/// The path that stands in place of the data, if one does.
pub(super) fn array_path(object: &Object) -> Option<String> {
    let text: String = serde_json::from_str(object.raw("data").filter(|data| data.starts_with('"'))?).ok()?;
    nonfinite(&text).is_none().then_some(text)
}

fn array(path: &str, dtype: Option<DType>, folder: Option<&std::path::Path>) -> Result<Tensor, String> {
    let path = folder.ok_or("data is a path, which only a case in a file of its own can have")?.join(path);
    // A device or a pipe might never end.
    if path.exists() && !path.is_file() {
        return Err(format!("{}: it is no plain file", path.display()));
    }
    let bytes = read_bytes(&path).map_err(|bad| format!("data must be a list or the path of an .npy file: {bad}"))?;
    read_npy(&bytes, dtype).map_err(|cause| format!("{}: {cause}", path.display()))
}

/// Reads `shape` and `data`. With no dtype, digits are f64, or i64 if that keeps more of them.
pub(crate) fn read(
    object: &Object,
    dtype: Option<DType>,
    budget: &mut Budget,
    source: &mut Source,
) -> Result<Tensor, String> {
    let (stated, data) = (stated_shape(object)?, object.raw("data"));
    // A flat list fills any shape, and data with a shape of its own must have the stated one.
    let mut settle = |own: Option<&[usize]>| {
        let shape = match (&stated, own) {
            (Some(stated), Some(own)) if own.len() > 1 && own != stated => {
                return Err(format!("shape is {stated:?}, but data has shape {own:?}"));
            }
            _ => stated.as_deref().or(own).ok_or("the field \"shape\" is missing")?,
        };
        budget.spend(shape).map(|()| shape.to_vec()).map_err(|over| over.message)
    };
    match (source, data, dtype) {
        (Source::Message { payload: Some(bytes) }, None, Some(dtype)) => {
            let shape = settle(None)?;
            let own = bytes.split_off(..elements(&shape) * dtype.size());
            own.and_then(|own| Tensor::from_le_bytes(dtype, &shape, own))
                .ok_or_else(|| "the payload ends inside this tensor".into())
        }
        (_, None, _) => {
            let runs: Vec<(usize, &RawValue)> = object.optional("runs")?.ok_or("the field \"data\" is missing")?;
            let shape = settle(None)?;
            let count = runs.iter().fold(0, |count: usize, run| count.saturating_add(run.0));
            if count != elements(&shape) {
                return Err(format!("shape {shape:?} needs {} values, but runs has {count}", elements(&shape)));
            }
            let values = from_digits(&[runs.len()], dtype, || runs.iter().map(|run| run.1.get()))?;
            let positions = runs.iter().enumerate().flat_map(|(at, run)| std::iter::repeat_n(at, run.0));
            Ok(values.take(&shape, &positions.collect::<Vec<_>>()))
        }
        (Source::Message { .. }, Some(data), _) => {
            let shape = settle(None)?;
            let list = data.strip_prefix('[').and_then(|list| list.strip_suffix(']')).ok_or("data must be a list")?;
            from_digits(&shape, dtype, || list.split(',').map(str::trim).filter(|token| !token.is_empty()))
        }
        (Source::File { folder, .. }, Some(data), _) => match array_path(object) {
            Some(path) => {
                let array = array(&path, dtype, *folder)?;
                let shape = settle(Some(array.shape()))?;
                if elements(&shape) != array.len() {
                    return Err(format!("shape is {shape:?}, but data has shape {:?}", array.shape()));
                }
                Ok(array.take(&shape, &(0..array.len()).collect::<Vec<_>>()))
            }
            None => {
                let shape = settle(Some(&nested_shape(data)?))?;
                from_digits(&shape, dtype, || data.split(',').map(unbracketed).filter(|token| !token.is_empty()))
            }
        },
    }
}

fn from_digits<'a, I: Iterator<Item = &'a str>>(
    shape: &[usize],
    dtype: Option<DType>,
    tokens: impl Fn() -> I,
) -> Result<Tensor, String> {
    if tokens().count() != elements(shape) {
        tokens().take(1).try_for_each(|token| number(token).map(drop))?;
        return Err(format!("shape {shape:?} needs {} values, but data has {}", elements(shape), tokens().count()));
    }
    // Digits with no dtype are read as integers where f64 would lose some.
    let is_long = |token: &str| token.len() > 15 && token.parse::<i128>().is_ok();
    let fits = |dtype: &DType| tokens().all(|token| token.parse().is_ok_and(|value| dtype.wrap(value) == value));
    let guessed = || [DType::I64, DType::U64].into_iter().filter(|_| tokens().any(is_long)).find(fits);
    match dtype.or_else(guessed).unwrap_or(DType::F64) {
        dtype if dtype.is_long() => {
            let integer = |token: &str| {
                let written =
                    || element::<i64>(token).ok().filter(|value| value.unsigned_abs() <= 1 << 53).map(i128::from);
                let value = token.parse().ok().or_else(written).filter(|&value| dtype.wrap(value) == value);
                value.ok_or_else(|| format!("data holds {}, which is no exact {dtype}", excerpt(token)))
            };
            Ok(Tensor::from_integers(dtype, shape, &tokens().map(integer).collect::<Result<Vec<_>, _>>()?))
        }
        dtype => {
            with_any_element!(dtype, T => Ok(Tensor::new(shape, tokens().map(element::<T>).collect::<Result<_, _>>()?)))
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
    let short = |out: &mut Vec<u8>, at: usize| match tensor.show(at) {
        text if !tensor.get(at).is_finite() => push(out, &text),
        // Many readers take "-0" for the integer 0.
        text if text == "-0" => out.extend(b"-0.0"),
        text => out.extend(text.bytes()),
    };
    if let Some(runs) = matches!(elements, Elements::Short).then(|| runs(tensor)).flatten() {
        out.extend(b", \"runs\": ");
        return push_list(out, runs, |out, run| {
            out.extend(format!("[{}, ", run.len()).bytes());
            short(out, run.start);
            out.push(b']');
        });
    }
    out.extend(b", \"data\": ");
    match elements {
        _ if !tensor.dtype().is_float() => push_list(out, tensor.to_integers(), |out, value| push(out, &value)),
        Elements::Short => push_list(out, 0..tensor.len(), short),
        _ => push_floats(out, &tensor.to_vec()),
    }
}

/// The stretches of equal elements of a large tensor, if they are much shorter to write than the elements.
fn runs(tensor: &Tensor) -> Option<Vec<std::ops::Range<usize>>> {
    const LEAST: usize = 1024;
    (tensor.len() > LEAST && tensor.fits_f64()).then_some(())?;
    let (values, mut end) = (tensor.to_vec::<f64>(), 0);
    let runs = values.chunk_by(|a, b| a.to_bits() == b.to_bits()).map(|run| {
        end += run.len();
        end - run.len()..end
    });
    Some(runs.collect::<Vec<_>>()).filter(|runs| 4 * runs.len() < tensor.len())
}
