//! ONNX's element types and stored tensors.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path};

use opdiff_oracle::{DType, MAX_ELEMENTS, MAX_RANK, Tensor};

use crate::proto;

/// By ONNX's number, the name of opdiff's dtype, or ONNX's own if there is none.
const TYPES: &[&str] = &[
    "UNDEFINED",
    "f32",
    "u8",
    "i8",
    "u16",
    "i16",
    "i32",
    "i64",
    "STRING",
    "bool",
    "f16",
    "f64",
    "u32",
    "u64",
    "COMPLEX64",
    "COMPLEX128",
    "bf16",
    "f8e4m3",
    "FLOAT8E4M3FNUZ",
    "f8e5m2",
    "FLOAT8E5M2FNUZ",
    "u4",
    "i4",
    "FLOAT4E2M1",
    "FLOAT8E8M0",
    "UINT2",
    "INT2",
    "FLOAT6E2M3",
    "FLOAT6E3M2",
];

pub fn dtype(number: i64) -> Result<DType, String> {
    let name = usize::try_from(number).ok().and_then(|at| TYPES.get(at));
    let name = name.map_or_else(|| number.to_string(), |name| (*name).to_owned());
    name.parse().map_err(|_| format!("opdiff has no dtype for the element type {name}"))
}

/// Lengths that are within the limits of a case, so that their elements may be made.
pub fn shape(lengths: &[i64]) -> Result<Vec<usize>, String> {
    if lengths.len() > MAX_RANK {
        return Err(format!("rank {} is over the limit of {MAX_RANK}", lengths.len()));
    }
    let shape: Result<Vec<usize>, _> = lengths.iter().map(|&length| usize::try_from(length)).collect();
    let shape = shape.map_err(|_| format!("shape {lengths:?} holds a negative length"))?;
    if shape.iter().fold(1, |span: usize, &length| span.saturating_mul(length.max(1))) > MAX_ELEMENTS {
        return Err(format!("shape {shape:?} is over the limit of 2^26 ({MAX_ELEMENTS}) elements"));
    }
    Ok(shape)
}

/// At most `size` bytes of the file that the tensor points to, which must lie under `folder`.
fn external(stored: &proto::Tensor, folder: &Path, size: usize) -> Result<Vec<u8>, String> {
    let entry = |key: &str| stored.external_data.iter().find(|entry| entry.key == key).map(|entry| &*entry.value);
    let number = |key: &str| {
        let parse =
            |text: &str| text.parse::<u64>().map_err(|_| format!("the {key} of its external data is no number"));
        entry(key).map(parse).transpose()
    };
    let location = Path::new(entry("location").ok_or("its external data has no location")?);
    if !location.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(format!("its external data {} lies outside the model's folder", location.display()));
    }
    if let Some(length) = number("length")?.filter(|&length| length != size as u64) {
        return Err(format!("it needs {size} bytes, but its external data has {length}"));
    }
    let (path, offset, mut bytes) = (folder.join(location), number("offset")?.unwrap_or(0), Vec::new());
    if !path.is_file() {
        return Err(format!("its external data {} is missing", path.display()));
    }
    let read = File::open(&path).and_then(|mut file| {
        file.seek(SeekFrom::Start(offset))?;
        file.take(size as u64).read_to_end(&mut bytes)
    });
    read.map(|_| bytes).map_err(|error| format!("its external data {}: {error}", path.display()))
}

/// The elements of the typed fields as raw data. A narrow type has its bits in the low end of each entry.
fn typed_fields(stored: &proto::Tensor, width: usize) -> Vec<u8> {
    let floats = stored.float_data.iter().flat_map(|value| value.to_le_bytes());
    let doubles = stored.double_data.iter().flat_map(|value| value.to_le_bytes());
    let signed = stored.int32_data.iter().map(|&value| value.into()).chain(stored.int64_data.iter().copied());
    let integers = signed.map(i64::to_le_bytes).chain(stored.uint64_data.iter().map(|value| value.to_le_bytes()));
    floats.chain(doubles).chain(integers.flat_map(|bytes| bytes.into_iter().take(width))).collect()
}

/// `folder` is where the paths of external data start from.
pub fn decode(stored: &proto::Tensor, folder: &Path) -> Result<Tensor, String> {
    let (dtype, shape) = (dtype(stored.data_type.into())?, shape(&stored.dims)?);
    let (count, is_packed) = (shape.iter().product::<usize>(), matches!(dtype.name(), "i4" | "u4"));
    let size = if is_packed { count.div_ceil(2) } else { count * dtype.size() };
    let bytes = match (stored.data_location, stored.raw_data.is_empty()) {
        (1, _) => external(stored, folder, size)?.into(),
        (_, true) => typed_fields(stored, dtype.size()).into(),
        (_, false) => stored.raw_data.clone(),
    };
    let wrong_size = || format!("{dtype}{shape:?} needs {size} bytes, but it has {}", bytes.len());
    if !is_packed {
        return Tensor::from_le_bytes(dtype, &shape, &bytes).ok_or_else(wrong_size);
    }
    // Two values share a byte, the first in its low half.
    let value = |half: u8| f64::from(half) - if dtype.name() == "i4" && half > 7 { 16.0 } else { 0.0 };
    let values: Vec<f64> = bytes.iter().flat_map(|byte| [byte & 15, byte >> 4]).map(value).take(count).collect();
    (bytes.len() == size).then(|| Tensor::from_f64(dtype, &shape, &values)).ok_or_else(wrong_size)
}

/// ONNX's number for a dtype.
pub fn number(dtype: DType) -> i32 {
    TYPES.iter().position(|&name| name == dtype.name()).map_or(0, |number| number as i32)
}

pub fn encode(name: &str, tensor: &Tensor) -> proto::Tensor {
    let mut raw = Vec::new();
    tensor.write_le_bytes(&mut raw);
    if matches!(tensor.dtype(), DType::I4 | DType::U4) {
        raw = raw.chunks(2).map(|pair| pair[0] & 15 | pair.get(1).map_or(0, |high| high << 4)).collect();
    }
    proto::Tensor {
        dims: tensor.shape().iter().map(|&len| len as i64).collect(),
        data_type: number(tensor.dtype()),
        name: name.to_owned(),
        raw_data: raw.into(),
        ..Default::default()
    }
}
