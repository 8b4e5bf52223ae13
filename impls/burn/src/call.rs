//! Calling burn, whose ranks and kinds are part of a tensor's type, on values that have them at run time.

use burn::tensor::{Shape, Tensor};

use crate::Result;
use crate::rows::Literal;
use crate::value::Value;

/// Evaluates a `Result` with each constant bound to its rank, by default one of 1 to 6.
macro_rules! with_ranks {
    (=> $body:expr) => { $body };
    ($d:ident = $rank:ident [] $($rest:tt)*) => { $crate::call::with_ranks!($d = $rank [1 2 3 4 5 6] $($rest)*) };
    ($d:ident = $rank:ident [$($n:literal)+] $($rest:tt)*) => { $crate::call::with_ranks!(@$d $rank [$($n)+] {$($rest)*}) };
    (@$d:ident $rank:ident [$($n:literal)+] $rest:tt) => {
        match $rank {
            $($n => {
                const $d: usize = $n;
                $crate::call::with_ranks! $rest
            })+
            other => $crate::rows::attrs::refuse(&format!("rank {other} here")),
        }
    };
}

/// Evaluates a `Result` with `K` bound to burn's kind for a dtype, of those that an op takes.
macro_rules! with_kind {
    (@$kind:ident $body:expr) => {{
        type K = burn::tensor::$kind;
        $body
    }};
    (floats $dtype:expr => $body:expr) => { $crate::call::with_kind!(@Float $body) };
    (integers $dtype:expr => $body:expr) => { $crate::call::with_kind!(@Int $body) };
    (bools $dtype:expr => $body:expr) => { $crate::call::with_kind!(@Bool $body) };
    (numbers $dtype:expr => $body:expr) => {
        if $dtype.is_float() { $crate::call::with_kind!(@Float $body) } else { $crate::call::with_kind!(@Int $body) }
    };
    (anything $dtype:expr => $body:expr) => {
        match $dtype {
            opdiff_oracle::DType::Bool => $crate::call::with_kind!(@Bool $body),
            number => $crate::call::with_kind!(numbers number => $body),
        }
    };
}

/// Evaluates an expression of burn, or spells it if the operands are code. The kind `K` is that of the value in front.
///
/// `call!(numbers a, b; parameters => …)` brings operands of one kind to one rank.
/// `call!(numbers(x) [D = rank] x: Tensor<D, K>, …; parameters => …)` states the type of each.
macro_rules! call {
    ($kinds:ident $first:ident $(, $other:ident)* $(; $($parameter:ident $(= $value:expr)?),+)? => $body:expr) => {{
        $($($(let $parameter = $value;)?)+)?
        let rank = $first.held_rank()$(.max($other.rank()))*;
        let $first = $first.unsqueezed(rank)?;
        $(let $other = $other.unsqueezed(rank)?;)*
        $crate::call::call!(
            $kinds($first) [D = rank] $first: burn::tensor::Tensor<D, K> $(, $other: burn::tensor::Tensor<D, K>)*
            $(; $($parameter),+)? => $body
        )
    }};
    (
        $kinds:ident($lead:expr) [$($d:ident = $rank:ident $(in $($n:literal)+)?),*] $($operand:ident: $type:ty),+
        $(; $($parameter:ident $(= $value:expr)?),+)? => $body:expr
    ) => {{
        $($($(let $parameter = $value;)?)+)?
        let (is_code, dtype) = ($lead.is_code(), $lead.dtype);
        if is_code {
            use $crate::rows::Literal;
            let variables = [
                $((stringify!($operand), $operand.literal()),)+
                $((stringify!($d), $rank.literal()),)*
                $($((stringify!($parameter), $parameter.literal()),)+)?
            ];
            Ok($crate::value::Value::code($crate::rows::spelled(stringify!($body), &variables), &[], dtype))
        } else {
            $crate::call::with_kind!($kinds dtype => $crate::call::with_ranks!($($d = $rank [$($($n)+)?])* => {
                $(let $operand: $type = $crate::value::Typed::typed($operand)?;)+
                $crate::Result::<_>::Ok($crate::value::Value::from($body))
            }))
        }
    }};
}
pub(crate) use {call, with_kind, with_ranks};

/// In an array, burn would read a length of 0 as "unchanged".
impl Literal for Shape {
    fn literal(&self) -> String {
        format!("Shape::new({:?})", self.to_vec())
    }
}

/// A shape as burn holds it.
pub fn held(shape: &[usize]) -> Shape {
    Shape::from(if shape.is_empty() { vec![1] } else { shape.to_vec() })
}

impl Value {
    /// The same elements in another shape.
    pub fn reshape(self, lengths: &[usize]) -> Result<Self> {
        let (x, shape) = (self, held(lengths));
        let (from, to) = (x.held_rank(), shape.num_dims());
        let mut y: Value = call!(anything(x) [D = from, E = to] x: Tensor<D, K>; shape => x.reshape::<E, _>(shape))?;
        y.shape = lengths.to_vec();
        Ok(y)
    }

    /// The tensor with leading axes of length 1 up to `rank`: burn broadcasts lengths, but not ranks.
    pub fn unsqueezed(self, rank: usize) -> Result<Self> {
        if self.held_rank() >= rank {
            return Ok(self);
        }
        let shape = [&vec![1; rank - self.rank()][..], &self.shape].concat();
        self.reshape(&shape)
    }

    /// The tensor, broadcast to a shape.
    pub fn expand(self, lengths: &[usize]) -> Result<Self> {
        let (x, shape) = (self, held(lengths));
        let (from, to) = (x.held_rank(), shape.num_dims());
        call!(anything(x) [D = from, E = to] x: Tensor<D, K>; shape => x.expand::<E, _>(shape))
    }
}
