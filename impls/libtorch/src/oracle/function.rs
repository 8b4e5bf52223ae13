//! The elementary functions, apart from the operands on which libtorch overflows too early.

use opdiff_oracle::internal::Function;
use tch::Tensor;

use super::wide::has_size_between;
use crate::error::{Result, unsupported};

pub(super) fn apply(which: Function, args: &[&Tensor]) -> Result<Tensor> {
    check_range(which, args)?;
    let x = args[0];
    Ok(match which {
        Function::Sqrt => x.f_sqrt(),
        Function::Rsqrt => x.f_rsqrt(),
        Function::Exp => x.f_exp(),
        Function::Expm1 => x.f_expm1(),
        Function::Log => x.f_log(),
        Function::Log1p => x.f_log1p(),
        Function::Erf => x.f_erf(),
        Function::Sin => x.f_sin(),
        Function::Cos => x.f_cos(),
        Function::Tan => x.f_tan(),
        Function::Asin => x.f_asin(),
        Function::Acos => x.f_acos(),
        Function::Atan => x.f_atan(),
        Function::Sinh => x.f_sinh(),
        Function::Cosh => x.f_cosh(),
        Function::Tanh => x.f_tanh(),
        Function::Asinh => x.f_asinh(),
        Function::Acosh => x.f_acosh(),
        Function::Atanh => x.f_atanh(),
        Function::Sigmoid => x.f_sigmoid(),
        // libtorch's `softplus` gives `x` past 20, which is not right to the last digit.
        Function::Softplus => x.f_neg()?.f_log_sigmoid()?.f_neg(),
        Function::Pow => x.f_pow(args[1]),
        Function::Atan2 => x.f_atan2(args[1]),
    }?)
}

fn check_range(which: Function, args: &[&Tensor]) -> Result<()> {
    const SQUARE: &str = "a gradient for which libtorch squares a value beyond the range of f64";
    let (x, takes_gradient) = (args[0], args.iter().any(|arg| arg.requires_grad()));
    let is_huge = |x: &Tensor| has_size_between(x, 1e150, f64::INFINITY);
    match which {
        Function::Sinh | Function::Cosh if has_size_between(x, 709.0, 711.0)? => {
            Err(unsupported("a sinh or cosh just short of overflow, where libtorch overflows"))
        }
        Function::Asinh | Function::Acosh if takes_gradient && is_huge(x)? => Err(unsupported(SQUARE)),
        Function::Atan2 if takes_gradient => {
            let larger = x.f_abs()?.f_maximum(&args[1].f_abs()?)?;
            if is_huge(&larger)? || has_size_between(&larger, 0.0, 1e-150)? { Err(unsupported(SQUARE)) } else { Ok(()) }
        }
        _ => Ok(()),
    }
}
