//! `matmul`.

use ndarray::{ArrayView2, ArrayViewMut2};

use super::definition::Definition;
use super::leeway::factor;
use crate::bound::{Backward, Balls, Context, Extra, Products, Real, Side, contract, multiply_into};
use crate::feature::Site;
use crate::tensor::{elements, require, shapes, span};
use crate::{Facts, Feature, Invalid, Shape, Spec};

pub(crate) struct Multiplying;

/// `[…, rows, depth] × […, depth, columns]`, with a vector read as one row or one column.
struct Layout<'a> {
    batches: [&'a [usize]; 2],
    batch: Shape,
    rows: usize,
    depth: usize,
    columns: usize,
}

impl<'a> Layout<'a> {
    fn of(a: &'a [usize], b: &'a [usize]) -> Result<Self, Invalid> {
        require!(!a.is_empty() && !b.is_empty(), "it takes no scalars");
        let (left, rows, depth) =
            if let [batch @ .., rows, depth] = a { (batch, *rows, *depth) } else { (&a[..0], 1, a[0]) };
        let (right, inner, columns) =
            if let [batch @ .., inner, columns] = b { (batch, *inner, *columns) } else { (&b[..0], b[0], 1) };
        require!(depth == inner, "the inner lengths of {a:?} and {b:?} differ");
        Ok(Self { batches: [left, right], batch: shapes::broadcast(left, right)?, rows, depth, columns })
    }

    fn valid<R: Real>(args: &[&'a Balls<R>]) -> Self {
        Self::of(args[0].shape(), args[1].shape()).expect("the shapes were validated")
    }

    /// The numbers of each matrix of the result, and of the two that it is the product of.
    fn matrices(&self) -> impl Iterator<Item = [usize; 3]> + use<> {
        let [left, right] = self.batches.map(|batch| shapes::stretched(batch, &self.batch));
        left.into_iter().zip(right).enumerate().map(|(out, (left, right))| [out, left as usize, right as usize])
    }
}

impl Products for Layout<'_> {
    #[inline(always)]
    fn each(&self, mut visit: impl FnMut(usize, usize, usize)) {
        let Self { rows, depth, columns, .. } = *self;
        for [out, left, right] in self.matrices() {
            for row in 0..rows {
                for step in 0..depth {
                    let (out, left, right) =
                        ((out * rows + row) * columns, (left * rows + row) * depth, right * depth + step);
                    for column in 0..columns {
                        visit(out + column, left + step, right * columns + column);
                    }
                }
            }
        }
    }

    fn suits_gemm(&self) -> bool {
        self.rows.min(self.depth).min(self.columns) >= 4 && self.rows * self.depth * self.columns >= 2048
    }

    fn gemm<'p>(&self, side: Side, [first, second]: [&'p [f64]; 2], sums: &mut [f64]) {
        let sizes = [(self.rows, self.columns), (self.rows, self.depth), (self.depth, self.columns)];
        for numbers in self.matrices() {
            let start = |of: Side| numbers[of as usize] * sizes[of as usize].0 * sizes[of as usize].1;
            let matrix = |of: Side, values: &'p [f64]| {
                ArrayView2::from_shape(sizes[of as usize], &values[start(of)..]).expect("it holds the matrix")
            };
            let sums =
                ArrayViewMut2::from_shape(sizes[side as usize], &mut sums[start(side)..]).expect("it holds the matrix");
            match side {
                Side::Result => multiply_into(matrix(Side::Left, first), matrix(Side::Right, second), sums),
                Side::Left => {
                    multiply_into(matrix(Side::Result, first), matrix(Side::Right, second).reversed_axes(), sums)
                }
                Side::Right => {
                    multiply_into(matrix(Side::Left, second).reversed_axes(), matrix(Side::Result, first), sums)
                }
            }
        }
    }
}

impl Definition for Multiplying {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        shapes::same_float(args)?;
        let Layout { batch: mut shape, rows, columns, .. } = Layout::of(&args[0].shape, &args[1].shape)?;
        shape.extend((args[0].rank() > 1).then_some(rows));
        shape.extend((args[1].rank() > 1).then_some(columns));
        Ok(Spec { dtype: args[0].dtype, shape })
    }

    fn work(&self, args: &[&Spec], out: &Spec) -> usize {
        span(&out.shape).saturating_mul(args[0].shape[args[0].rank() - 1])
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        let Ok(layout) = Layout::of(&site.args[0].shape, &site.args[1].shape) else { return };
        facts.broadcast(&layout.batches, &layout.batch);
        facts.set(Feature::Rank, site.args[0].rank().max(site.args[1].rank()));
        facts.flag(Feature::RanksDiffer, site.args[0].rank() != site.args[1].rank());
        facts.flag(Feature::VectorOperand, site.args.iter().any(|spec| spec.rank() == 1));
        facts.flag(Feature::Batched, elements(&layout.batch) > 1);
        facts.flag(Feature::EmptyReduction, layout.depth == 0);
        facts.flag(Feature::UnitInput, layout.depth == 1);
        facts.flag(Feature::UnitOutput, layout.rows == 1 || layout.columns == 1);
    }

    fn forward<R: Real>(&self, cx: &mut Context<R>, args: &[&Balls<R>], out: Spec) -> Result<Balls<R>, Invalid> {
        let sums = contract(&Layout::valid(args), Side::Result, [&factor(cx, args[0]), &factor(cx, args[1])], &out);
        Ok(sums.finish(&cx.rounding(out.dtype), Extra::PRODUCT))
    }

    fn backward<R: Real>(&self, cx: &mut Context<R>, step: &Backward<R>, arg: usize) -> Balls<R> {
        let (side, factors) =
            ([Side::Left, Side::Right][arg], [&*factor(cx, step.upstream), &*factor(cx, step.args[1 - arg])]);
        let sums = contract(&Layout::valid(step.args), side, factors, &step.args[arg].spec);
        // Each matrix product may be stored before the broadcast axes are summed.
        sums.finish(
            &cx.rounding(step.output.dtype()),
            Extra { stores: step.output.spec.rank().max(2), ..Extra::PRODUCT },
        )
    }
}
