//! Applying the matrices ball by ball. This takes any values; [`super::lanes`] is the quick way for most.

use super::matrix::{Matrix, Place, Tap};
use super::{Finish, Pass};
use crate::ops::shapes;
use crate::reference::{Ball, Balls, Rounding, Wide};
use crate::{Shape, Spec};

fn weight(tap: &Tap<Wide>) -> Ball {
    Ball { mid: tap.weight, rad: tap.error, mag: tap.size, wild: false }
}

/// One axis, with no rounding yet.
fn along(from: &[Ball], shape: &mut Shape, matrix: &Matrix<Wide>, pass: Pass, selects: bool) -> Vec<Ball> {
    let (outer, len, inner) = shapes::split(shape, matrix.axis);
    let count = if pass == Pass::Forward { matrix.rows.len() } else { matrix.columns };
    shape[matrix.axis] = count;
    let mut to: Vec<Option<Ball>> = vec![None; outer * count * inner];
    for (output, row) in matrix.rows.iter().enumerate() {
        let open = row.place == Place::Either || (selects && row.len > 1);
        for (column, tap) in matrix.row(output) {
            let (source, target) = if pass == Pass::Forward { (column, output) } else { (output, column) };
            for (block, at) in (0..outer).flat_map(|block| (0..inner).map(move |at| (block, at))) {
                let value = from[(block * len + source) * inner + at];
                let term = match if selects { value } else { weight(tap).weigh(value) } {
                    term if row.place == Place::Undefined => term.unknown(),
                    term if open && pass == Pass::Backward => term.hull(Ball::ZERO),
                    term => term,
                };
                let sum = &mut to[(block * count + target) * inner + at];
                *sum = Some(
                    sum.map_or(term, |sum| if selects && pass == Pass::Forward { sum.hull(term) } else { sum + term }),
                );
            }
        }
    }
    to.into_iter().map(Option::unwrap_or_default).collect()
}

/// Calls `visit` with each element of the result whose row is in `place` on some axis.
pub(super) fn each_in<R>(matrices: &[Matrix<R>], shape: &[usize], place: Place, mut visit: impl FnMut(usize)) {
    for matrix in matrices {
        let (outer, count, inner) = shapes::split(shape, matrix.axis);
        for (output, _) in matrix.rows.iter().enumerate().filter(|(_, row)| row.place == place) {
            (0..outer)
                .flat_map(|block| (block * count + output) * inner..(block * count + output + 1) * inner)
                .for_each(&mut visit);
        }
    }
}

pub(super) fn apply(
    from: &Balls,
    matrices: &[Matrix<Wide>],
    pass: Pass,
    finish: &Finish,
    rounding: &Rounding,
    fill: Ball,
) -> Balls {
    let mut shape = from.spec.shape.clone();
    let mut balls = matrices.iter().fold(from.iter().collect(), |balls: Vec<Ball>, matrix| {
        along(&balls, &mut shape, matrix, pass, finish.selects)
    });
    if finish.steps > 0.0 {
        let peak = finish.gain * from.iter().filter(|ball| !ball.is_unknown()).map(Ball::reach).fold(0.0, f64::max);
        let integers = finish.selects && from.iter().all(Ball::is_exact_integer);
        for ball in balls.iter_mut().filter(|ball| !(integers && ball.mag <= rounding.exact_up_to)) {
            let underflow = if ball.reach() > 0.0 { finish.steps * finish.gain * rounding.tiny } else { 0.0 };
            *ball = rounding.within_range(rounding.round(*ball, finish.steps, finish.stores).widened(underflow), peak);
        }
    }
    if pass == Pass::Forward {
        each_in(matrices, &shape, Place::Either, |at| balls[at] = balls[at].hull(fill));
        each_in(matrices, &shape, Place::Outside, |at| balls[at] = fill);
    }
    Balls { terms: finish.steps as usize + 1, ..Balls::new(Spec { dtype: from.dtype(), shape }, balls) }
}
