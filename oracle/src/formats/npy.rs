//! NumPy's `.npy` files. The oracle is built into every worker, so it takes no crate for this one header.

use super::kinds;
use crate::tensor::names::excerpt;
use crate::tensor::shapes::{ravel, unravel};
use crate::tensor::{Budget, elements};
use crate::{DType, Tensor};

/// The header, which is a Python dict, and the elements after it.
fn split(bytes: &[u8]) -> Option<(&str, &[u8])> {
    let (length, rest) = match bytes.strip_prefix(kinds::NPY)? {
        [1, _, a, b, rest @ ..] => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        [2 | 3, _, a, b, c, d, rest @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => return None,
    };
    let (header, data) = rest.split_at_checked(length as usize)?;
    Some((std::str::from_utf8(header).ok()?, data))
}

/// The header from the value of `key` on.
fn entry<'a>(header: &'a str, key: &str) -> Option<&'a str> {
    Some(header.split_once(key)?.1.split_once(':')?.1.trim_start())
}

fn shape(header: &str) -> Option<Vec<usize>> {
    let lengths = entry(header, "shape")?.strip_prefix('(')?.split_once(')')?.0.split(',').map(str::trim);
    lengths.filter(|length| !length.is_empty()).map(|length| length.parse().ok()).collect()
}

/// The dtype of a type code such as `f4`. NumPy saves a type that it lacks, such as bfloat16, as so many bytes.
fn dtype(code: &str, wanted: Option<DType>) -> Result<DType, String> {
    let (kind, size) = code.split_at_checked(1).unwrap_or_default();
    let size = size.parse::<u8>().map_or(0, usize::from);
    let unheld = |what: &str| format!("it holds {what} ({}), which no dtype of opdiff does", excerpt(code));
    match (kind, size) {
        ("b", 1) => Ok(DType::Bool),
        ("V", _) | ("f", 1) => wanted.filter(|wanted| wanted.size() == size && wanted.is_float()).ok_or_else(|| {
            format!("it holds raw elements of {size} bytes, which need a float dtype of that size to be stated")
        }),
        ("f" | "i" | "u", _) => format!("{kind}{}", 8 * size).parse().map_err(|_| unheld("numbers")),
        ("c", _) => Err(unheld("complex numbers")),
        ("O", _) => Err(unheld("pickled objects")),
        ("U" | "S", _) => Err(unheld("text")),
        _ => Err(unheld("elements")),
    }
}

/// Floats are rounded, as the digits in a case file are. Any other dtype must hold each value.
fn converted(tensor: Tensor, dtype: DType) -> Result<Tensor, String> {
    if tensor.dtype() == dtype {
        return Ok(tensor);
    }
    let cast = tensor.cast(dtype);
    let is_changed = |&at: &usize| cast.get(at) != tensor.get(at) || tensor.get(at).abs() >= 2f64.powi(53);
    match (0..tensor.len()).filter(|_| !dtype.is_float()).find(is_changed) {
        Some(at) => Err(format!("it holds the {} {}, which is no exact {dtype}", tensor.dtype(), tensor.show(at))),
        None => Ok(cast),
    }
}

/// The array in the bytes of an `.npy` file, in the `wanted` dtype or else in its own.
///
/// # Errors
/// If it is malformed or over a limit, or if its values do not suit the dtype.
pub fn read_npy(bytes: &[u8], wanted: Option<DType>) -> Result<Tensor, String> {
    if !bytes.starts_with(kinds::NPY) {
        let kind = kinds::by_content(bytes);
        return Err(kind.map_or("it is no .npy file".into(), |kind| format!("it is {kind}, not an .npy file")));
    }
    let malformed = || "its .npy header is malformed".to_owned();
    let (header, data) = split(bytes).ok_or_else(malformed)?;
    let descr = entry(header, "descr").ok_or_else(malformed)?;
    let descr = descr.strip_prefix(['\'', '"']).ok_or("it holds records, not numbers")?;
    let descr = descr.split(['\'', '"']).next().unwrap_or_default();
    let dtype = dtype(descr.trim_start_matches(['<', '>', '|', '=']), wanted)?;
    let shape = shape(header).ok_or_else(malformed)?;
    Budget::default().spend(&shape).map_err(|over| over.message)?;
    let swapped: Option<Vec<u8>> = descr
        .starts_with('>')
        .then(|| data.chunks(dtype.size()).flat_map(|element| element.iter().rev().copied()).collect());
    let mut tensor = Tensor::from_le_bytes(dtype, &shape, swapped.as_deref().unwrap_or(data)).ok_or_else(|| {
        format!("{dtype}{shape:?} needs {} bytes, but it has {}", elements(&shape) * dtype.size(), data.len())
    })?;
    if entry(header, "fortran_order").ok_or_else(malformed)?.starts_with("True") {
        let reversed = |list: &[usize]| list.iter().rev().copied().collect::<Vec<_>>();
        let stored_shape = reversed(&shape);
        let stored_at = |at| ravel(&reversed(&unravel(at, &shape)), &stored_shape);
        tensor = tensor.take(&shape, &(0..tensor.len()).map(stored_at).collect::<Vec<_>>());
    }
    converted(tensor, wanted.unwrap_or(dtype))
}
