//! What the workers for ONNX runtimes share. Each includes this folder by path.

mod model;
mod nodes;
mod probe;
mod proto;
mod test;

pub use model::Model;
pub use probe::narrow;
pub use test::files;
