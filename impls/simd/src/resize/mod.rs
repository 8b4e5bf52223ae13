//! `resize`, as one sparse matrix for each axis. The backward pass is the same code on their transposes.
//!
//! Where many elements follow an axis, whole rows are combined. Where few do, as after the last
//! axis, blocks are first turned so that each lane of a vector holds another block.

mod matrix;
mod turn;

use opdiff_oracle::{Shape, Tensor};
use opdiff_scalar::shared::{Plan, Weights, split};
use pulp::{Arch, Simd, WithSimd};
use smallvec::SmallVec;

use self::matrix::Matrix;
use crate::lane::{Lane, MAX_LANES, aligned_room, lanes, room};

/// Blocks of up to this many elements stay turned for all their axes.
const SMALL_BLOCK: usize = 512;
/// The vectors that are turned at a time, to stay in the first-level cache.
const TURNED_VECTORS: usize = 512;
/// The elements that go through all axes at a time, to stay in the second-level cache.
const CHUNK: usize = 1 << 15;
/// The buffers for a longer axis are not kept for the next case.
const KEPT_LENGTH: usize = 1 << 12;

#[derive(Debug, Default)]
pub(crate) struct Resizer<R> {
    /// What `weights` are of: a backward pass mostly follows its own forward pass.
    plan: Option<Plan>,
    weights: Vec<Weights>,
    matrices: Vec<Matrix<R>>,
    /// The values between two axes.
    between: [Vec<R>; 2],
    turned: [Vec<R>; 2],
}

/// The work on one axis of a block: `[outer, len, inner]` becomes `[outer, count, inner]`.
#[derive(Clone, Copy)]
struct AxisPass<'a, R> {
    matrix: &'a Matrix<R>,
    outer: usize,
    inner: usize,
}

impl<R> AxisPass<'_, R> {
    fn reads(&self) -> usize {
        self.outer * self.matrix.columns * self.inner
    }

    fn writes(&self) -> usize {
        self.outer * self.matrix.rows.len() * self.inner
    }
}

impl<R: Lane> Resizer<R> {
    pub fn run(&mut self, arch: Arch, plan: &Plan, values: &Tensor, backward: bool) -> Tensor {
        let shape = if backward { &plan.from } else { &plan.to };
        if plan.to.contains(&0) {
            return Tensor::zeros(values.dtype(), shape);
        }
        let Some(first_axis) = plan.axes.iter().map(|axis| axis.position).min() else { return values.clone() };
        self.prepare(plan, backward);

        // Shrink first and grow last, with the last axis, the dearest, where there is least.
        let mut order: Shape = (0..plan.axes.len()).collect();
        order.sort_unstable_by_key(|&at| {
            let (matrix, position) = (&self.matrices[at], plan.axes[at].position as isize);
            if matrix.rows.len() > matrix.columns { (1, -position) } else { (0, position) }
        });
        let mut block = Shape::from_slice(&values.shape()[first_axis..]);
        let mut passes = SmallVec::<[AxisPass<R>; 4]>::new();
        for at in order {
            let (matrix, axis) = (&self.matrices[at], plan.axes[at].position - first_axis);
            let (outer, _, inner) = split(&block, axis);
            block[axis] = matrix.rows.len();
            passes.push(AxisPass { matrix, outer, inner });
        }
        let mut result = arch.dispatch(AllAxes {
            passes: &passes,
            blocks: shape[..first_axis].iter().product(),
            values: &R::widened(values),
            between: &mut self.between,
            turned: &mut self.turned,
        });
        if !backward {
            for (axis, weights) in plan.axes.iter().zip(&self.weights) {
                weights.extrapolate(&mut result, split(shape, axis.position).2, R::from_f64(plan.fill.into()));
            }
        }
        drop(passes);
        if plan.axes.iter().any(|axis| axis.len.max(axis.count) > KEPT_LENGTH) {
            *self = Self::default();
        }
        R::rounded(result, values.dtype(), shape)
    }

    fn prepare(&mut self, plan: &Plan, backward: bool) {
        if self.weights.len() < plan.axes.len() {
            self.weights.resize_with(plan.axes.len(), Weights::default);
            self.matrices.resize_with(plan.axes.len(), Matrix::default);
        }
        if self.plan.as_ref() != Some(plan) {
            plan.axes.iter().zip(&mut self.weights).for_each(|(axis, weights)| weights.compute(plan, axis));
            self.plan = Some(plan.clone());
        }
        for ((axis, weights), matrix) in plan.axes.iter().zip(&self.weights).zip(&mut self.matrices) {
            if backward { matrix.set_transposed(weights, axis.len) } else { matrix.set(weights, axis.len) }
        }
    }
}

/// The passes over all axes, for each of `blocks` blocks.
struct AllAxes<'a, R> {
    passes: &'a [AxisPass<'a, R>],
    blocks: usize,
    values: &'a [R],
    between: &'a mut [Vec<R>; 2],
    turned: &'a mut [Vec<R>; 2],
}

impl<R: Lane> WithSimd for AllAxes<'_, R> {
    type Output = Vec<R>;

    /// Each target has a spare vector at its end, so that tails are stored whole.
    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<R> {
        let Self { passes, blocks, values, between, turned } = self;
        let (reads, writes) = (passes[0].reads(), passes[passes.len() - 1].writes());
        let largest = reads.max(writes);
        let mut result = Vec::with_capacity(blocks * writes + MAX_LANES);
        if largest <= SMALL_BLOCK {
            in_lanes(simd, passes, blocks, values, room(&mut result, blocks * writes + MAX_LANES), turned);
        } else {
            let at_once = (CHUNK / largest).max(if passes.len() == 1 { MAX_LANES } else { 1 });
            let [mut done, mut next] = between.each_mut();
            for start in (0..blocks).step_by(at_once) {
                let blocks = at_once.min(blocks - start);
                for (number, pass) in passes.iter().enumerate() {
                    let from = if number == 0 { &values[start * reads..] } else { &done[..] };
                    let to = if number + 1 == passes.len() {
                        &mut room(&mut result, (start + blocks) * writes + MAX_LANES)[start * writes..]
                    } else {
                        room(next, blocks * pass.writes() + MAX_LANES)
                    };
                    if pass.inner >= lanes::<R, S>() {
                        pass.matrix.combine_rows(simd, blocks * pass.outer, pass.inner, from, to);
                    } else {
                        in_lanes(simd, &[AxisPass { outer: 1, ..*pass }], blocks * pass.outer, from, to, turned);
                    }
                    std::mem::swap(&mut done, &mut next);
                }
            }
        }
        result.truncate(blocks * writes);
        result
    }
}

/// Runs `passes` with one block in each lane.
#[inline(always)]
fn in_lanes<R: Lane, S: Simd>(
    simd: S,
    passes: &[AxisPass<R>],
    blocks: usize,
    from: &[R],
    to: &mut [R],
    turned: &mut [Vec<R>; 2],
) {
    let (reads, writes, lanes) = (passes[0].reads(), passes[passes.len() - 1].writes(), lanes::<R, S>());
    let largest = reads.max(writes);
    let groups = blocks.div_ceil(lanes);
    let at_once = if groups * largest <= TURNED_VECTORS { groups } else { (TURNED_VECTORS / largest).max(1) };
    let [done, next] = turned;
    let mut done = aligned_room::<R, S>(done, at_once * largest + lanes);
    let mut next = aligned_room::<R, S>(next, at_once * largest + lanes);
    let mut start = 0;
    while start < blocks {
        let count = (blocks - start).min(at_once * lanes);
        turn::into_lanes(simd, &from[start * reads..], count, reads, done);
        for pass in passes {
            pass.matrix.combine_vectors(simd, count.div_ceil(lanes) * pass.outer, pass.inner, done, next);
            std::mem::swap(&mut done, &mut next);
        }
        turn::out_of_lanes(simd, done, count, writes, &mut to[start * writes..]);
        start += count;
    }
}
