//! `attention` by libtorch's fused op, and `rotary_embedding` as a product of complex numbers.

use opdiff_oracle::ops::{Attention, Rotary};
use tch::{Device, Kind, Tensor};

use crate::error::Result;

/// Applies `work` to `x` as `[batch, heads, length, size]`, and gives the result in the layout of `x`.
fn on_heads(x: &Tensor, heads: Option<i64>, work: impl FnOnce(Tensor) -> Result<Tensor>) -> Result<Tensor> {
    let y = work(by_head(x, heads)?)?;
    Ok(if x.dim() == 4 { y } else { y.f_transpose(1, 2)?.f_flatten(2, 3)? })
}

fn by_head(x: &Tensor, heads: Option<i64>) -> Result<Tensor> {
    Ok(match heads.filter(|_| x.dim() == 3) {
        Some(heads) => x.f_unflatten(2, [heads, -1])?.f_transpose(1, 2)?,
        None => x.shallow_clone(),
    })
}

/// The first result, without a soft cap.
pub(super) fn attention(attrs: &Attention, args: &[&Tensor]) -> Result<Tensor> {
    let after_past = |new: usize, past: usize| -> Result<Tensor> {
        let new = by_head(args[new], attrs.kv_num_heads)?;
        Ok(if let Some(&past) = args.get(past) { Tensor::f_cat(&[past, &new], 2)? } else { new })
    };
    let (k, v, past) = (after_past(1, 4)?, after_past(2, 5)?, args.get(4).map_or(0, |keys| keys.size()[2]));
    on_heads(args[0], attrs.q_num_heads, |q| {
        let mask = mask(attrs, args.get(3).copied(), [q.size()[2], k.size()[2]], past)?;
        let (scale, is_grouped) = (attrs.scale.map(f64::from), q.size()[1] != k.size()[1]);
        Ok(Tensor::f_scaled_dot_product_attention(&q, &k, &v, Some(&mask), 0.0, false, scale, is_grouped)?)
    })
}

/// The given mask, the causal one and the window, as one term of the scores.
fn mask(attrs: &Attention, given: Option<&Tensor>, [queries, keys]: [i64; 2], past: i64) -> Result<Tensor> {
    let mut seen = Tensor::f_ones([queries, keys], (Kind::Bool, Device::Cpu))?;
    if attrs.is_causal {
        seen = seen.f_tril(past)?;
    }
    if attrs.right_window_size >= 0 {
        seen = seen.f_tril(past + attrs.right_window_size.min(keys))?;
    }
    if attrs.left_window_size >= 0 {
        seen = seen.f_triu(past - attrs.left_window_size.min(past + queries))?;
    }
    let as_term = |seen: &Tensor| seen.f_to_kind(Kind::Double)?.f_log();
    let Some(given) = given else { return Ok(as_term(&seen)?) };
    let mut term = if given.f_is_floating_point()? { given.shallow_clone() } else { as_term(given)? };
    if let Some(&width) = term.size().last().filter(|&&width| width > 1 && width < keys) {
        term = term.f_pad([0, keys - width], "constant", f64::NEG_INFINITY)?;
    }
    Ok(term.f_add(&as_term(&seen)?)?)
}

pub(super) fn rotary_embedding(attrs: &Rotary, args: &[&Tensor]) -> Result<Tensor> {
    let mut turns = Tensor::f_complex(args[1], args[2])?;
    if let Some(&positions) = args.get(3) {
        turns = turns.f_index(&[Some(positions)])?;
    }
    on_heads(args[0], attrs.num_heads, |x| {
        let (size, half) = (x.size()[3], turns.size()[2]);
        let (pairs, part_axis) = if attrs.interleaved { ([half, 2], 4) } else { ([2, half], 3) };
        let parts = x.f_narrow(3, 0, 2 * half)?.f_unflatten(3, pairs)?.f_unbind(part_axis)?;
        let turned = Tensor::f_complex(&parts[0], &parts[1])?.f_mul(&turns.f_unsqueeze(1)?)?;
        let rotated = Tensor::f_stack(&[turned.f_real()?, turned.f_imag()?], part_axis)?.f_flatten(3, 4)?;
        Ok(Tensor::f_cat(&[rotated, x.f_narrow(3, 2 * half, size - 2 * half)?], 3)?)
    })
}
