//! Telling what a file is, so that one of another kind is refused as that.

use std::path::Path;

/// How an `.npy` file starts.
pub(super) const NPY: &[u8] = b"\x93NUMPY";

/// Each kind with how its files start, if they have a mark, and its extensions.
const KINDS: &[(&str, &[u8], &[&str])] = &[
    ("a NumPy array", NPY, &["npy"]),
    ("an archive of NumPy arrays", b"", &["npz"]),
    ("an ONNX model", b"", &["onnx"]),
    ("a protobuf message, such as a tensor of an ONNX test", b"", &["pb"]),
    ("a model in ONNX Runtime's own format", b"", &["ort"]),
    ("a PyTorch file", b"", &["pt", "pth", "pt2", "ckpt"]),
    ("a safetensors file", b"", &["safetensors"]),
    ("a TensorFlow Lite model", b"", &["tflite"]),
    ("a GGUF model", b"GGUF", &["gguf"]),
    ("an HDF5 file", b"\x89HDF", &["h5", "hdf5"]),
    ("a Python pickle", b"\x80\x04\x95", &["pkl", "pickle"]),
    ("a zip archive", b"PK\x03\x04", &["zip"]),
    ("a gzip archive", b"\x1f\x8b", &["gz", "tgz"]),
    ("a PNG image", b"\x89PNG", &["png"]),
    ("a program", b"\x7fELF", &[]),
    ("a Git LFS pointer (`git lfs pull` fetches the file)", b"version https://git-lfs", &[]),
    ("an HTML page", b"<!DOCTYPE html", &["html", "htm"]),
    ("YAML", b"", &["yaml", "yml"]),
    ("TOML", b"", &["toml"]),
    ("a CSV table", b"", &["csv"]),
    ("Python source", b"", &["py"]),
    ("Rust source", b"", &["rs"]),
];

/// What a file that starts with these bytes is.
pub fn by_content(bytes: &[u8]) -> Option<&'static str> {
    KINDS.iter().find(|(_, start, _)| !start.is_empty() && bytes.starts_with(start)).map(|(kind, ..)| *kind)
}

/// What a file of this name is, if it is of some known kind other than JSON.
pub fn by_name(path: &Path) -> Option<&'static str> {
    let extension = path.extension()?.to_str()?.to_ascii_lowercase();
    KINDS.iter().find(|(.., extensions)| extensions.contains(&&*extension)).map(|(kind, ..)| *kind)
}

/// What a file is that was to be a case file, if it plainly is none.
pub(super) fn other_than_case(path: &Path, bytes: &[u8]) -> Option<&'static str> {
    let text = super::json::decode(bytes);
    let is_binary = text.is_err() && bytes.contains(&0);
    let is_object = text.is_ok_and(|text| super::json::unfenced(&text).trim_start().starts_with('{'));
    by_name(path).or_else(|| by_content(bytes)).or(is_binary.then_some("a binary file")).filter(|_| !is_object)
}
