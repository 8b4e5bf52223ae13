//! libtorch in two roles: [`Libtorch`] is an implementation under test, and [`LibtorchOracle`] is a
//! second opinion on the reference. `docs/libtorch.md` says what each takes.

mod attrs;
mod convert;
mod error;
mod graph;
mod native;
mod oracle;

pub use native::Libtorch;
pub use oracle::LibtorchOracle;

const VERSION: &str = env!("LIBTORCH_VERSION");
