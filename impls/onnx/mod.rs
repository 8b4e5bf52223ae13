//! What the workers for ONNX runtimes share. Each includes this folder by path.

mod probe;
mod test;

pub use probe::narrow;
pub use test::files;
