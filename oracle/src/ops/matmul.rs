//! `matmul`.

use super::{Definition, shapes};
use crate::case::require;
use crate::facts::Site;
use crate::reference::{Balls, Context, Extra, Step, Sums};
use crate::tensor::elements;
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

    /// Visits each product as its positions in the result and in the two operands.
    fn each_product(args: &[&Balls], mut visit: impl FnMut(usize, [usize; 2])) {
        let Layout { batches, batch, rows, depth, columns } =
            Layout::of(args[0].shape(), args[1].shape()).expect("the shapes were validated");
        let matrices = shapes::stretched(batches[0], &batch).into_iter().zip(shapes::stretched(batches[1], &batch));
        for (out, (left, right)) in matrices.enumerate() {
            for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
                for step in 0..depth {
                    visit(
                        (out * rows + row) * columns + column,
                        [(left * rows + row) * depth + step, (right * depth + step) * columns + column],
                    );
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

    fn forward(&self, cx: &mut Context, args: &[&Balls], out: Spec) -> Result<Balls, Invalid> {
        let mut sums = Sums::new(&out);
        Layout::each_product(args, |out, [a, b]| sums.at(out).add_product(args[0].get(a), args[1].get(b)));
        Ok(sums.finish(&cx.rounding(out.dtype), Extra::PRODUCT))
    }

    fn backward(&self, cx: &mut Context, step: &Step, arg: usize) -> Balls {
        let (mut sums, other) = (Sums::new(&step.args[arg].spec), 1 - arg);
        Layout::each_product(step.args, |out, at| {
            sums.at(at[arg]).add_product(step.upstream.get(out), step.args[other].get(at[other]))
        });
        // Each matrix product may be stored before the broadcast axes are summed.
        sums.finish(
            &cx.rounding(step.output.dtype()),
            Extra { stores: step.output.spec.rank().max(2), ..Extra::PRODUCT },
        )
    }
}
