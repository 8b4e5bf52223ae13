//! Gathers, and scatters that add or multiply. A gather and a scatter that adds are each other's backward pass.

use opdiff_oracle::ops::Reduction;
use opdiff_oracle::{Element, Tensor, with_any_element};
use opdiff_scalar::shared::Lookup;
use pulp::Arch;

use crate::call::{Call, Result};
use crate::fold::{Join, multiplied};
use crate::lane::Lane;
use crate::vector::vectorized;

const DATA: usize = 0;
const UPDATES: usize = 2;

pub(crate) fn gather<R: Lane>(call: &Call<R>, lookup: &Lookup) -> Result<Tensor> {
    let data = call.args[DATA];
    let Some((upstream, _)) = call.upstream(&lookup.shape)? else {
        return Ok(with_any_element!(data.dtype(), T => {
            Tensor::new(&lookup.shape, copy_runs::<T>(lookup, data.as_slice().unwrap_or_default()))
        }));
    };
    Ok(call.finish(joined(call.arch, Join::Sum, lookup, vec![R::default(); data.len()], &upstream), &lookup.shape))
}

pub(crate) fn scatter<R: Lane>(call: &Call<R>, lookup: &Lookup, reduction: Reduction) -> Result<Tensor> {
    lookup.check_updates(reduction, call.args)?;
    let (arch, shape, updates) = (call.arch, call.shape(DATA), call.values(UPDATES));
    let join = if reduction == Reduction::Mul { Join::Product } else { Join::Sum };
    let values = match (call.upstream(shape)?, join) {
        (None, _) => joined(arch, join, lookup, call.values(DATA).into_owned(), &updates),
        (Some((upstream, DATA)), Join::Sum) => upstream.into_owned(),
        (Some((upstream, _)), Join::Sum) => copy_runs(lookup, &upstream),
        (Some((upstream, DATA)), _) => joined(arch, join, lookup, upstream.into_owned(), &updates),
        (Some((upstream, _)), _) => {
            // Each update's gradient is the product of the factors before it, times that of those after it.
            let before = multiplied(arch, upstream.into_owned(), &call.values(DATA));
            let after = vec![R::of(1.0); before.len()];
            let before = products_met(arch, lookup, before, &updates, false);
            multiplied(arch, before, &products_met(arch, lookup, after, &updates, true))
        }
    };
    Ok(call.finish(values, shape))
}

fn copy_runs<T: Element>(lookup: &Lookup, data: &[T]) -> Vec<T> {
    if lookup.run == 1 {
        return lookup.starts.iter().map(|&at| data[at]).collect();
    }
    // `memcpy` picks the widest vectors by itself, for every dtype.
    let mut out = Vec::with_capacity(lookup.starts.len() * lookup.run);
    lookup.starts.iter().for_each(|&start| out.extend_from_slice(&data[start..start + lookup.run]));
    out
}

/// Joins each run of `updates` into its place in `totals`.
fn joined<R: Lane>(arch: Arch, join: Join, lookup: &Lookup, mut totals: Vec<R>, updates: &[R]) -> Vec<R> {
    vectorized!(arch, |simd| {
        for (number, &start) in lookup.starts.iter().enumerate() {
            join.into_each(simd, &mut totals[start..][..lookup.run], &updates[number * lookup.run..]);
        }
    });
    totals
}

/// Multiplies the updates into `totals` in turn, and gives what each of them found there.
fn products_met<R: Lane>(arch: Arch, lookup: &Lookup, mut totals: Vec<R>, updates: &[R], reverse: bool) -> Vec<R> {
    let (mut met, count, run) = (vec![R::default(); updates.len()], lookup.starts.len(), lookup.run);
    vectorized!(arch, |simd| {
        for number in (0..count).map(|turn| if reverse { count - 1 - turn } else { turn }) {
            let totals = &mut totals[lookup.starts[number]..][..run];
            met[number * run..][..run].copy_from_slice(totals);
            Join::Product.into_each(simd, totals, &updates[number * run..]);
        }
    });
    met
}
