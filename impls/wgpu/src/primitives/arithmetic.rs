//! Arithmetic and functions, with broadcasting.

use opdiff_oracle::internal::{Bits, Function, Operator, Stairs};

use super::lowered::Lowered;
use crate::batch::Batch;
use crate::shader::buffer::kind;
use crate::shader::elementwise::operator;
use crate::view::View;

pub(super) fn binary(batch: &mut Batch, which: Operator, args: &[View]) -> Lowered {
    let how = match which {
        Operator::Add => operator::ADD,
        Operator::Sub => operator::SUB,
        Operator::Mul => operator::MUL,
        Operator::Div => operator::DIV,
    };
    let (result, args) = (batch.map(how, &args[0], &args[1]), args.to_vec());
    Lowered::new(result.clone(), move |batch, upstream, arg| {
        let terms = match (which, arg) {
            (Operator::Add | Operator::Sub, _) => upstream.clone(),
            (Operator::Div, 1) => {
                let slope = batch.map(operator::DIV, &result, &args[1]);
                batch.map(operator::MUL, upstream, &slope)
            }
            _ => batch.map(how, upstream, &args[1 - arg]),
        };
        let total = batch.unbroadcast(&terms, &args[arg]);
        if arg == 1 && matches!(which, Operator::Sub | Operator::Div) { batch.negated(&total) } else { total }
    })
}

pub(super) fn remainder(batch: &mut Batch, is_fmod: bool, args: &[View]) -> Lowered {
    if !args[0].dtype.is_float() {
        return Lowered::flat(batch.map(if is_fmod { operator::FMOD } else { operator::MODULO }, &args[0], &args[1]));
    }
    with_slopes(batch, kind::REMAINDER, is_fmod.into(), args)
}

pub(super) fn function(batch: &mut Batch, function: Function, args: &[View]) -> Lowered {
    with_slopes(batch, kind::FUNCTION, function as u32, args)
}

fn with_slopes(batch: &mut Batch, kind: u32, function: u32, args: &[View]) -> Lowered {
    let args = args.to_vec();
    Lowered::new(batch.call(kind, function, &args, None), move |batch, upstream, arg| {
        let terms = if (kind, arg) == (kind::REMAINDER, 0) {
            upstream.clone()
        } else {
            let slopes = batch.call(kind, function, &args, Some(arg));
            batch.map(operator::MUL, upstream, &slopes)
        };
        batch.unbroadcast(&terms, &args[arg])
    })
}

pub(super) fn stairs(batch: &mut Batch, stairs: Stairs, args: &[View]) -> Lowered {
    Lowered::flat(match stairs {
        _ if args[0].dtype.is_float() => batch.call(kind::STAIRS, stairs as u32, args, None),
        // For an unsigned integer, the lower limit saturates to zero.
        Stairs::Sign => {
            let capped = batch.map_with(operator::MIN, &args[0], 1.0);
            batch.map_with(operator::MAX, &capped, -1.0)
        }
        _ => args[0].clone(),
    })
}

pub(super) fn bits(batch: &mut Batch, bits: Bits, args: &[View]) -> Lowered {
    let how = match bits {
        Bits::And => operator::AND,
        Bits::Or => operator::OR,
        Bits::Xor => operator::XOR,
        Bits::ShiftLeft => operator::SHIFT_LEFT,
        Bits::ShiftRight => operator::SHIFT_RIGHT,
    };
    Lowered::flat(batch.map(how, &args[0], &args[1]))
}
