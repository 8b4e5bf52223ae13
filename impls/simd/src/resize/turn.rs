//! Turning blocks of elements into vectors that hold one block in each lane, and back.
//!
//! Both work in square tiles, and both touch up to a tile more than they were asked for. The order
//! of their writes is such that whatever spills over is overwritten by the right values.

use bytemuck::Zeroable;
use pulp::Simd;

use crate::lane::{Lane, MAX_LANES, lanes, load_padded, store};

/// From `[blocks, len]` elements to `[blocks / lanes, len]` vectors. Spare lanes hold anything.
#[inline(always)]
pub(super) fn into_lanes<R: Lane, S: Simd>(simd: S, from: &[R], blocks: usize, len: usize, to: &mut [R::Vector<S>]) {
    let lanes = lanes::<R, S>();
    for group in 0..blocks.div_ceil(lanes) {
        for at in (0..len.div_ceil(lanes)).map(|tile| tile * lanes) {
            let mut tile = [R::Vector::<S>::zeroed(); MAX_LANES];
            for (lane, vector) in tile[..lanes].iter_mut().enumerate() {
                *vector = load_padded(simd, from, (group * lanes + lane).min(blocks - 1) * len + at);
            }
            transpose::<R, S>(simd, &mut tile[..lanes]);
            for (to, &vector) in to[group * len + at..][..lanes].iter_mut().zip(&tile) {
                *to = vector;
            }
        }
    }
}

/// The inverse of [`into_lanes`].
#[inline(always)]
pub(super) fn out_of_lanes<R: Lane, S: Simd>(simd: S, from: &[R::Vector<S>], blocks: usize, len: usize, to: &mut [R]) {
    let lanes = lanes::<R, S>();
    for group in 0..blocks.div_ceil(lanes) {
        // The last tile spills into the next block, so it goes first. Spare lanes go just past the end.
        for at in (0..len.div_ceil(lanes)).rev().map(|tile| tile * lanes) {
            let mut tile = [R::Vector::<S>::zeroed(); MAX_LANES];
            for (vector, &from) in tile.iter_mut().zip(&from[group * len + at..][..lanes]) {
                *vector = from;
            }
            transpose::<R, S>(simd, &mut tile[..lanes]);
            for (lane, &vector) in tile[..lanes].iter().enumerate() {
                store::<R, S>(to, ((group * lanes + lane) * len + at).min(blocks * len), vector);
            }
        }
    }
}

#[inline(always)]
fn transpose<R: Lane, S: Simd>(simd: S, tile: &mut [R::Vector<S>]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(&avx2) = (&simd as &dyn std::any::Any).downcast_ref::<pulp::x86::V3>()
        && size_of::<R>() == size_of::<f32>()
    {
        return transpose_8x8(avx2, bytemuck::cast_slice_mut(tile));
    }
    let (_, lanes, values) = (simd, lanes::<R, S>(), bytemuck::cast_slice_mut::<_, R>(tile));
    for row in 0..lanes {
        for column in 0..row {
            values.swap(row * lanes + column, column * lanes + row);
        }
    }
}

/// Interleaves single elements, then pairs, then halves. `pulp` has no portable shuffle for this.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn transpose_8x8(simd: pulp::x86::V3, rows: &mut [pulp::f32x8]) {
    use pulp::cast;
    let avx = simd.avx;
    let mut quads = [avx._mm256_setzero_ps(); 8];
    for half in [0, 4] {
        let [a, b, c, d] = [cast(rows[half]), cast(rows[half + 1]), cast(rows[half + 2]), cast(rows[half + 3])];
        let low = [avx._mm256_unpacklo_ps(a, b), avx._mm256_unpacklo_ps(c, d)];
        let high = [avx._mm256_unpackhi_ps(a, b), avx._mm256_unpackhi_ps(c, d)];
        quads[half] = avx._mm256_shuffle_ps::<0x44>(low[0], low[1]);
        quads[half + 1] = avx._mm256_shuffle_ps::<0xEE>(low[0], low[1]);
        quads[half + 2] = avx._mm256_shuffle_ps::<0x44>(high[0], high[1]);
        quads[half + 3] = avx._mm256_shuffle_ps::<0xEE>(high[0], high[1]);
    }
    for at in 0..4 {
        rows[at] = cast(avx._mm256_permute2f128_ps::<0x20>(quads[at], quads[at + 4]));
        rows[at + 4] = cast(avx._mm256_permute2f128_ps::<0x31>(quads[at], quads[at + 4]));
    }
}
