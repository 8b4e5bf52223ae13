//! Applying the matrices ball by ball. This takes any values; [`super::lanes`] is the quick way for most.

use super::matrix::{Matrix, Pass, Place, Tap};
use super::work::Work;
use crate::bound::{Ball, Balls, Real};
use crate::tensor::shapes;
use crate::{Shape, Spec};

fn weight<W: Real, R: Real>(tap: &Tap<W>) -> Ball<R> {
    Ball { mid: R::from_wide(tap.weight.into()), rad: tap.error, mag: tap.size, tainted: false }
}

/// One axis, with no rounding yet.
fn along<W: Real, R: Real>(
    from: &[Ball<R>],
    shape: &mut Shape,
    matrix: &Matrix<W>,
    pass: Pass,
    selects: bool,
) -> Vec<Ball<R>> {
    let (outer, len, inner) = shapes::split(shape, matrix.axis);
    let count = if pass == Pass::Forward { matrix.rows.len() } else { matrix.columns };
    shape[matrix.axis] = count;
    let (mut to, mut started) = (vec![Ball::ZERO; outer * count * inner], vec![false; count]);
    for (output, row) in matrix.rows.iter().enumerate() {
        let open = row.place == Place::Either || (selects && row.len > 1);
        for (column, tap) in matrix.row(output) {
            let (source, target) = if pass == Pass::Forward { (column, output) } else { (output, column) };
            let (weight, is_later) = (weight::<W, R>(tap), std::mem::replace(&mut started[target], true));
            for block in 0..outer {
                let sums = &mut to[(block * count + target) * inner..][..inner];
                for (sum, &value) in sums.iter_mut().zip(&from[(block * len + source) * inner..]) {
                    let term = match if selects { value } else { weight.weigh(value) } {
                        term if row.place == Place::Undefined => term.unknown(),
                        term if open && pass == Pass::Backward => term.hull(Ball::ZERO),
                        term => term,
                    };
                    *sum = match is_later {
                        false => term,
                        true if selects && pass == Pass::Forward => sum.hull(term),
                        true => *sum + term,
                    };
                }
            }
        }
    }
    to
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

pub(super) fn apply<W: Real, R: Real>(work: &Work<W, R>) -> Balls<R> {
    let &Work { from, matrices, pass, ref finish, ref rounding, fill } = work;
    let mut shape = from.spec.shape.clone();
    let mut balls = work.in_order().fold(from.iter().collect(), |balls: Vec<Ball<R>>, matrix| {
        along(&balls, &mut shape, matrix, pass, finish.selects)
    });
    if finish.steps > 0.0 {
        let peak = finish.gain * from.iter().filter(|ball| !ball.is_unknown()).map(Ball::reach).fold(0.0, f64::max);
        let integers = finish.selects && from.are_exact_integers();
        for ball in balls.iter_mut().filter(|ball| !(integers && ball.mag <= rounding.exact_up_to)) {
            let underflow = if ball.reach() > 0.0 { finish.steps * finish.gain * rounding.tiny } else { 0.0 };
            *ball = rounding.within_range(rounding.round(*ball, finish.steps, finish.stores).widened(underflow), peak);
        }
    }
    if pass == Pass::Forward {
        each_in(matrices, &shape, Place::Either, |at| balls[at] = balls[at].hull(fill));
        each_in(matrices, &shape, Place::Outside, |at| balls[at] = fill);
    }
    Balls { terms: finish.steps as usize + 1, ..Balls::from_vec(Spec { dtype: from.dtype(), shape }, balls) }
}
