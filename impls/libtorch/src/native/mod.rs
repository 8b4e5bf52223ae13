//! libtorch's own ops, as they are.

pub(crate) mod basic;
mod layers;
mod resize;
mod row;
pub(crate) mod window;

use std::sync::LazyLock;

use opdiff_oracle::{Answer, Backend, Case, DType, Failure, Info, Input, Node, Op, Support, json};
use tch::Tensor;

use crate::error::{Result, unsupported};
use crate::{convert, graph};

/// libtorch's native CPU ops and autograd, on its own strided views and on one thread.
#[derive(Debug)]
#[non_exhaustive]
pub struct Libtorch;

impl Default for Libtorch {
    fn default() -> Self {
        tch::set_num_threads(1);
        Self
    }
}

impl Backend for Libtorch {
    fn info(&self) -> Info {
        Info::new("libtorch", crate::VERSION, SUPPORT.clone())
    }

    fn run(&mut self, case: &Case) -> std::result::Result<Answer, Failure> {
        SUPPORT.check(case).map_err(Failure::Unsupported)?;
        graph::run(case, convert::to_torch, |node, args| apply(&node.op, args)).map_err(|stop| stop.0)
    }
}

fn rows() -> impl Iterator<Item = &'static row::Row> {
    basic::ROWS.iter().chain(layers::ROWS)
}

static SUPPORT: LazyLock<Support> = LazyLock::new(|| {
    let support = json!({
        "dtypes": ["f32", "f64", "f16", "bf16"],
        "integer_dtypes": ["i64", "i32", "i16", "i8", "u8", "bool"],
        "backward": true,
        "also": ["integer_math"],
        "ops": (rows().map(|row| ((row.op)().name(), (row.limits)())).collect::<serde_json::Value>()),
    });
    Support::from_json(support).expect("the rows name only what exists")
});

/// Whether one call lies within the declared support.
pub(crate) fn takes(op: &Op, args: &[&Tensor]) -> Result<bool> {
    let input = |arg: &&Tensor| Ok(Input::new("x", convert::from_torch(arg)?, arg.requires_grad()));
    let inputs = args.iter().map(input).collect::<Result<_>>()?;
    let node = Node::new("y", op.clone(), &(0..args.len()).collect::<Vec<_>>());
    // The check asks only whether there is an upstream gradient.
    let upstream = args.iter().any(|arg| arg.requires_grad()).then(|| opdiff_oracle::Tensor::zeros(DType::F64, &[]));
    Ok(SUPPORT.check(&Case::new(inputs, vec![node], upstream)).is_ok())
}

/// The results of one call that lies within the declared support.
pub(crate) fn apply(op: &Op, args: &[&Tensor]) -> Result<Vec<Tensor>> {
    let row = rows().find(|row| (row.is)(op)).ok_or_else(|| unsupported(format!("the op {}", op.name())))?;
    (row.call)(op, args)
}
