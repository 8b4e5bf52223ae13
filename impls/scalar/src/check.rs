//! Rejecting invalid cases.

use std::fmt::Display;

use opdiff_oracle::{Answer, Case, DType, Failure, Kernels, Tensor, run_graph};

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// Returns a [`Failure::Error`] with this message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(opdiff_oracle::Failure::Error(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

/// For an op or a keyword that is newer than this crate.
pub(crate) fn unknown(what: &str, name: impl Display) -> Failure {
    Failure::Unsupported(format!("{what} {name}"))
}

/// Checks that the operands have one dtype.
pub fn one_dtype(args: &[&Tensor]) -> Result<()> {
    for other in args {
        ensure!(other.dtype() == args[0].dtype(), "the operands mix {} and {}", args[0].dtype(), other.dtype());
    }
    Ok(())
}

/// Checks that the operands are floats of one dtype.
pub fn floats(args: &[&Tensor]) -> Result<()> {
    ensure!(DType::FLOATS.contains(&args[0].dtype()), "expected floats, not {}", args[0].dtype());
    one_dtype(args)
}

/// Checks that operand `arg` has a gradient, and that `upstream` has the shape of the result.
pub fn gradient_fits(args: &[&Tensor], shape: &[usize], upstream: &Tensor, arg: usize) -> Result<()> {
    ensure!(args.get(arg).is_some_and(|x| x.dtype().is_float()), "operand {arg} has no gradient");
    ensure!(upstream.shape() == shape, "the result has shape {shape:?}, but upstream has {:?}", upstream.shape());
    Ok(())
}

/// [`run_graph`], with the checks that belong to no single op.
pub fn run_case(kernels: &mut impl Kernels, case: &Case) -> Result<Answer> {
    for input in &case.inputs {
        let dtype = input.tensor.dtype();
        ensure!(!input.grad || dtype.is_float(), "input {:?} is {dtype}, and so has no gradient", input.name);
    }
    let answer = run_graph(kernels, case)?;
    if let Some(upstream) = &case.upstream {
        let (given, needed) = (upstream.dtype(), answer.output.dtype());
        ensure!(needed.is_float(), "the output is {needed}, and so has no gradient");
        ensure!(given == needed, "the output is {needed}, but upstream is {given}");
    }
    Ok(answer)
}
