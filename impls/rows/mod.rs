//! An adapter as a table with one row for each op. The workers for candle and burn include this folder by path.
//!
//! A row gives the op's limits and its call. The call is written once: it runs on tensors, and on operands that
//! are source code it gives its own text.

pub mod attrs;
mod refusals;
mod spelling;
mod statements;

use opdiff_oracle::{Failure, Op, Support};
pub use refusals::is_refusal;
use serde_json::Value as Json;
pub use spelling::{Literal, spelled};
pub use statements::{bindings, gradients};

use crate::{Context, Result, Value};

pub struct Row {
    pub op: fn() -> Op,
    pub is: fn(&Op) -> bool,
    pub limits: fn() -> Json,
    pub call: fn(&Op, Vec<Value>, &mut Context) -> Result<Value>,
}

/// Declares `ROWS`. Each reads `Op(attributes) [operands ? optional ones * the rest] limits => call;`.
macro_rules! rows {
    ($cx:pat => $(
        $op:ident($attrs:pat) [$($arg:ident)* $(? $($optional:ident)+)? $(* $rest:ident)?] $limits:tt => $call:expr;
    )*) => {
        #[allow(unused_variables, reason = "not every row of a table needs the context")]
        pub const ROWS: &[$crate::rows::Row] = &[$($crate::rows::Row {
            op: || opdiff_oracle::Op::$op(Default::default()),
            is: |op| matches!(op, opdiff_oracle::Op::$op(_)),
            limits: || opdiff_oracle::json!($limits),
            call: |op, args, $cx| {
                let opdiff_oracle::Op::$op($attrs) = op else { unreachable!("the row was found by its op") };
                let mut args = args.into_iter();
                $(let $arg = args.next().expect("the operands were counted");)*
                $($(let $optional = args.next();)+)?
                $(let $rest: Vec<_> = args.by_ref().collect();)?
                $crate::rows::attrs::only(args.len() == 0, "this many operands")?;
                $call
            },
        }),*];
    };
}
pub(crate) use rows;

/// The value of a call of `op`.
pub fn apply(tables: &[&[Row]], op: &Op, args: Vec<Value>, cx: &mut Context) -> Result<Value> {
    attrs::require(op.arity().contains(&args.len()), "the op has the wrong number of operands")?;
    let row = tables.iter().copied().flatten().find(|row| (row.is)(op));
    (row.ok_or_else(|| Failure::unsupported(op.name()))?.call)(op, args, cx)
}

/// `general` with the limits of each row.
pub fn support(tables: &[&[Row]], mut general: Json) -> Support {
    general["ops"] = tables.iter().copied().flatten().map(|row| ((row.op)().name(), (row.limits)())).collect();
    Support::from_json(general).expect("the rows name only what exists")
}
