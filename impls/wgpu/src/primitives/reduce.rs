//! Reductions, scans and softmax.

use opdiff_oracle::internal::{Fold, Function};
use opdiff_oracle::ops::{Reduce, Scan};
use opdiff_oracle::{Shape, Spec};

use super::lowered::Lowered;
use super::order::join_of;
use crate::batch::Batch;
use crate::shader::elementwise::operator;
use crate::shader::join;
use crate::view::{self, View};

pub(super) fn reduce(batch: &mut Batch, fold: Fold, attrs: &Reduce, x: &View, out: &Spec) -> Lowered {
    let (axes, x) = (view::axes(attrs.axes.as_deref().filter(|axes| !axes.is_empty()), x.rank()), x.clone());
    let how = match fold {
        Fold::Sum | Fold::Mean => join::ADD,
        Fold::Prod => join::MUL,
        Fold::Extreme(extreme) => join_of(extreme),
    };
    let count = (x.len() / out.elements()) as f64;
    let averaged = move |batch: &mut Batch, view: View| {
        if fold == Fold::Mean { batch.map_with(operator::DIV, &view, count) } else { view }
    };
    let joined = batch.reduce(&x, how, |axis| axes.contains(&axis));
    let result = averaged(batch, joined);
    Lowered::new(result.reshaped(&out.shape), move |batch, upstream, _| {
        let upstream = batch.dense(upstream, &result.shape);
        match fold {
            Fold::Sum | Fold::Mean => averaged(batch, upstream).stretched(&x.shape),
            Fold::Extreme(_) => batch.extreme_gradient(&x, &result, &upstream),
            Fold::Prod => {
                let others = products_of_others(batch, &x, &axes);
                batch.map(operator::MUL, &others, &upstream)
            }
        }
    })
}

/// For each factor, those before it times those after. With no division, a zero is no special case.
fn products_of_others(batch: &mut Batch, x: &View, axes: &[usize]) -> View {
    let order: Shape = (0..x.rank()).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied()).collect();
    let (gathered, len): (View, usize) = (x.permuted(&order), axes.iter().map(|&axis| x.shape[axis]).product());
    let lines = batch.dense(&gathered, &[x.len() / len, len]);
    let before = batch.scan(&lines, 1, join::MUL, true);
    let after = batch.scan(&lines.flipped(1), 1, join::MUL, true).flipped(1);
    batch.map(operator::MUL, &before, &after).reshaped(&gathered.shape).permuted(&view::inverse(&order))
}

pub(super) fn scan(batch: &mut Batch, multiplies: bool, attrs: &Scan, x: &View) -> Lowered {
    let (axis, &Scan { exclusive, reverse, .. }) = (view::axis(attrs.axis, x.rank()), attrs);
    let turned = move |view: &View, turns: bool| if turns { view.clone().flipped(axis) } else { view.clone() };
    let x = turned(x, reverse);
    let totals = batch.scan(&x, axis, if multiplies { join::MUL } else { join::ADD }, exclusive);
    Lowered::new(turned(&totals, reverse), move |batch, upstream, _| {
        let backward = turned(upstream, !reverse);
        if !multiplies {
            return turned(&batch.scan(&backward, axis, join::ADD, exclusive), !reverse);
        }
        // The gradient of `x[i]` is the product before it, times `g[i] + x[i+1]·(g[i+1] + …)`.
        let terms = if exclusive { batch.shifted(&backward, axis, 1, join::ADD) } else { backward };
        let factors = batch.shifted(&turned(&x, true), axis, 1, join::MUL);
        let tails = recurrence(batch, terms, factors, axis).flipped(axis);
        let before = if exclusive { totals.clone() } else { batch.shifted(&totals, axis, 1, join::MUL) };
        turned(&batch.map(operator::MUL, &before, &tails), reverse)
    })
}

/// `y[i] = terms[i] + factors[i]·y[i−1]` along an axis. Each pass doubles how far back the two reach.
fn recurrence(batch: &mut Batch, mut terms: View, mut factors: View, axis: usize) -> View {
    let mut covered = 1;
    while covered < terms.shape[axis] {
        let (earlier, earlier_factors) =
            (batch.shifted(&terms, axis, covered, join::ADD), batch.shifted(&factors, axis, covered, join::MUL));
        let carried = batch.map(operator::MUL, &factors, &earlier);
        terms = batch.map(operator::ADD, &terms, &carried);
        factors = batch.map(operator::MUL, &factors, &earlier_factors);
        covered *= 2;
    }
    terms
}

pub(super) fn softmax(batch: &mut Batch, is_log: bool, axis: i64, x: &View) -> Lowered {
    let axis = view::axis(axis, x.rank());
    let is_line = move |other: usize| other == axis;
    let top = batch.reduce(x, join::MAX, is_line);
    let lowered = batch.map(operator::SUB, x, &top);
    let powers = batch.function(Function::Exp, &lowered);
    let total = batch.sum(&powers, is_line);
    let result = if is_log {
        let log_total = batch.function(Function::Log, &total);
        batch.map(operator::SUB, &lowered, &log_total)
    } else {
        batch.map(operator::DIV, &powers, &total)
    };
    Lowered::new(result.clone(), move |batch, upstream, _| {
        let (shares, own) = if is_log {
            (batch.map(operator::DIV, &powers, &total), upstream.clone())
        } else {
            (result.clone(), batch.map(operator::MUL, upstream, &result))
        };
        let all = batch.sum(&own, is_line);
        let through_total = batch.map(operator::MUL, &shares, &all);
        batch.map(operator::SUB, &own, &through_total)
    })
}
