//! `dequantize`.

use opdiff_oracle::Tensor;
use opdiff_oracle::ops::Dequantize;
use opdiff_scalar::shared::Dequantizing;

use crate::call::{Call, Result};
use crate::fold::multiplied;
use crate::lane::Lane;

const SCALE: usize = 1;

pub(crate) fn run<R: Lane>(call: &Call<R>, attrs: &Dequantize) -> Result<Tensor> {
    let (terms, scales) = (Dequantizing::new(attrs, call.args)?.terms, call.values(SCALE));
    let levels = terms.iter().map(|&(level, _)| R::of(level)).collect();
    let values = match call.upstream(call.shape(0))? {
        None => multiplied(call.arch, levels, &terms.iter().map(|&(_, scale)| scales[scale]).collect::<Vec<_>>()),
        Some((upstream, SCALE)) => {
            let mut grad = vec![R::default(); scales.len()];
            let parts = multiplied(call.arch, levels, &upstream);
            terms.iter().zip(parts).for_each(|(&(_, scale), part)| grad[scale] += part);
            grad
        }
        Some((_, arg)) => vec![R::default(); call.args[arg].len()],
    };
    Ok(call.finish(values, call.shape(0)))
}
