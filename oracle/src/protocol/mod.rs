//! The worker protocol, apart from processes and pipes. `docs/workers.md` is its contract.

mod frame;
mod hello;
mod message;
mod serve;
mod test;

pub use frame::{Log, ReadError};
pub use hello::{Hello, read_hello};
pub use message::{Framing, read_answer, write_request};
pub use serve::{serve, serve_on};
pub use test::{read_test, write_test_request};
