//! Gathers and scatters that add. Each is the other's backward pass.

use opdiff_oracle::{DType, Element, Tensor, with_any_element};
use opdiff_scalar::shared::Lookup;
use pulp::{Arch, Simd, WithSimd};

use crate::lane::{Lane, lanes, load, store};

pub(crate) fn gather(lookup: &Lookup, data: &Tensor) -> Tensor {
    with_any_element!(data.dtype(), T => Tensor::new(&lookup.shape, copy_runs::<T>(lookup, data.as_slice().unwrap_or_default())))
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

pub(crate) fn scatter_add(arch: Arch, lookup: &Lookup, data: &Tensor, updates: &Tensor) -> Tensor {
    match data.dtype() {
        DType::F64 => added(arch, lookup, f64::widened(data).into_owned(), data.shape(), updates),
        _ => added(arch, lookup, f32::widened(data).into_owned(), data.shape(), updates),
    }
}

pub(crate) fn gather_gradient(arch: Arch, lookup: &Lookup, data: &Tensor, upstream: &Tensor) -> Tensor {
    match data.dtype() {
        DType::F64 => added(arch, lookup, vec![0f64; data.len()], data.shape(), upstream),
        _ => added(arch, lookup, vec![0f32; data.len()], data.shape(), upstream),
    }
}

fn added<R: Lane>(arch: Arch, lookup: &Lookup, mut sums: Vec<R>, shape: &[usize], updates: &Tensor) -> Tensor {
    arch.dispatch(AddRuns { lookup, sums: &mut sums, updates: &R::widened(updates) });
    R::rounded(sums, updates.dtype(), shape)
}

struct AddRuns<'a, R> {
    lookup: &'a Lookup,
    sums: &'a mut [R],
    updates: &'a [R],
}

impl<R: Lane> WithSimd for AddRuns<'_, R> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (run, lanes) = (self.lookup.run, lanes::<R, S>());
        for (&start, updates) in self.lookup.starts.iter().zip(self.updates.chunks_exact(run.max(1))) {
            let sums = &mut self.sums[start..start + run];
            for at in (0..run / lanes).map(|vector| vector * lanes) {
                let sum = R::add(simd, load::<R, S>(sums, at), load::<R, S>(updates, at));
                store::<R, S>(sums, at, sum);
            }
            for at in run - run % lanes..run {
                sums[at] += updates[at];
            }
        }
    }
}
