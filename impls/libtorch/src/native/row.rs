//! The form of the tables: one row for each op, with its limits and its call.

use opdiff_oracle::Op;
use tch::Tensor;

use crate::error::Result;

pub(super) struct Row {
    pub op: fn() -> Op,
    pub is: fn(&Op) -> bool,
    pub limits: fn() -> serde_json::Value,
    /// The node lies within the limits.
    pub call: fn(&Op, &[&Tensor]) -> Result<Vec<Tensor>>,
}

/// What a call can give.
pub(super) trait Results {
    fn listed(self) -> Vec<Tensor>;
}

impl Results for Tensor {
    fn listed(self) -> Vec<Tensor> {
        vec![self]
    }
}

impl Results for (Tensor, Tensor) {
    fn listed(self) -> Vec<Tensor> {
        vec![self.0, self.1]
    }
}

impl Results for Vec<Tensor> {
    fn listed(self) -> Vec<Tensor> {
        self
    }
}

/// Declares `ROWS`, given names for the first operand and for all. Each reads `Op(attributes) limits => call;`.
macro_rules! rows {
    ($x:ident, $args:ident => $($op:ident($attrs:pat) $limits:tt => $call:expr;)*) => {
        pub(super) const ROWS: &[super::row::Row] = &[$(super::row::Row {
            op: || opdiff_oracle::Op::$op(Default::default()),
            is: |op| matches!(op, opdiff_oracle::Op::$op(_)),
            limits: || opdiff_oracle::json!($limits),
            call: |op, $args| {
                let opdiff_oracle::Op::$op($attrs) = op else { unreachable!("the row was found by its op") };
                #[allow(unused_variables, reason = "a few calls take only the list")]
                let $x = $args[0];
                Ok(super::row::Results::listed($call?))
            },
        }),*];
    };
}
pub(super) use rows;
