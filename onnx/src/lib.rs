//! Reads ONNX models, and the data that comes with them, as opdiff cases, and writes cases as models.
//! `docs/onnx.md` is the manual.
//!
//! A [`Model`] is read once. With a tensor for each input it gives a case, in which constants and shape arithmetic
//! are folded and functions are inlined.
//!
//! ```no_run
//! let imported = opdiff_onnx::Model::read("test_relu/model.onnx")?.with_data_set("test_relu/test_data_set_0")?;
//! println!("{}", imported.file);
//! # Ok::<(), opdiff_oracle::BadFile>(())
//! ```

// Each uses only those before it.
mod opsets;
mod proto;
mod tensor;

mod graph;

mod node;
mod record;

mod attention;
mod compose;
mod rewrite;

mod walk;

mod export;
mod layers;
mod model;

mod data;

mod variants;

mod support;

mod write;

pub use export::Imported;
pub use layers::{Layer, Layers, ModelNode};
pub use model::{Length, Model, ModelInput};
pub use support::complete;
pub use write::{Feed, Written, tensor_file};
