//! Maxima and minima, whose gradient may go to any of several equal elements.

use super::{Backward, Ball, Balls, Context, Extra, Member, Real, SLACK, Store, Sums};
use crate::Spec;

/// A maximum or a minimum.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extreme {
    /// The greatest.
    Max,
    /// The least.
    Min,
}

/// The elements behind each element of a result. They are listed one group at a time, since windows overlap.
pub(crate) trait Groups {
    /// Visits each position in the result with its members.
    fn each(&self, visit: impl FnMut(usize, &[Member]));
    /// The members of all groups, or more.
    fn members(&self) -> usize;
}

impl Extreme {
    #[inline(always)]
    fn oriented<R: Real>(self, ball: Ball<R>) -> Ball<R> {
        if self == Extreme::Max { ball } else { -ball }
    }

    /// The extreme of these values. A NaN among them is the result.
    #[inline(always)]
    fn of<R: Real>(self, values: impl Iterator<Item = Ball<R>> + Clone) -> Ball<R> {
        let values = values.map(|ball| self.oriented(ball));
        let best = values.clone().fold(Ball::exact(f64::NEG_INFINITY), |best: Ball<R>, ball| {
            if ball.mid > best.mid || ball.mid.hi().is_nan() { ball } else { best }
        });
        if values.clone().any(|ball| ball.tainted) {
            return self.oriented(best.unknown());
        }
        let finite = values.filter(|ball| ball.is_finite());
        // A gap and a radius that cancel would leave nothing for what was rounded off the gap.
        let highest = finite.map(|ball| (ball.mid - best.mid).hi() + ball.rad * SLACK).fold(best.rad, f64::max);
        self.oriented(if best.mid.hi().is_finite() { Ball { rad: highest, ..best } } else { best })
    }

    /// The extreme of each group.
    pub(crate) fn forward<R: Real>(self, args: &[&Balls<R>], groups: &impl Groups, out: Spec) -> Balls<R> {
        let mut results = vec![Ball::ZERO; out.elements()];
        groups.each(|at, group| results[at] = self.of(group.iter().map(|&(arg, at)| args[arg].get(at))));
        if args.iter().all(|arg| matches!(arg.store, Store::Exact(_))) && results.iter().all(|ball| ball.is_finite()) {
            return Balls::exact(out, results.iter().map(|ball| ball.mid.hi()).collect());
        }
        Balls::from_vec(out, results)
    }

    /// Sends each group's gradient to the members that may be its extreme.
    pub(crate) fn backward<R: Real>(
        self,
        cx: &mut Context<R>,
        step: &Backward<R>,
        groups: &impl Groups,
        arg: usize,
    ) -> Balls<R> {
        let (mut sums, rounding) = (Sums::new(&step.args[arg].spec), cx.rounding(step.output.dtype()));
        let elements = step.output.len() + step.args.iter().map(|arg| arg.len()).sum::<usize>();
        let may_share = cx.has_room_for_shares(groups.members(), elements);
        let value = |&(arg, at): &Member| self.oriented(step.args[arg].get(at));
        let mut winners = Vec::new();
        groups.each(|out, group| {
            let (upstream, best) = (step.upstream.get(out), step.output.get(out));
            let mut send = |members: &[Member], amount: Ball<R>| {
                members.iter().filter(|member| member.0 == arg).for_each(|member| sums.at(member.1).add(amount));
            };
            // A NaN equals nothing, not even the only member, so it has no gradient to check.
            if !best.is_finite() || (group.len() > 1 && !upstream.is_finite()) {
                return send(group, Ball::ZERO.unknown());
            }
            let lows = group.iter().map(value).map(|ball| ball.mid - ball.rad.into());
            let floor = lows.reduce(|a, b| if b > a { b } else { a });
            let may_win = |ball: Ball<R>| group.len() == 1 || Some(ball.mid + ball.rad.into()) >= floor;
            winners.clear();
            winners.extend(group.iter().filter(|member| may_win(value(member))));
            if winners.len() == 1 {
                send(&winners, upstream);
            } else if !upstream.is_zero() && may_share && cx.share(arg, upstream, &winners) {
                // The share skips the sums on its way to the inputs. They still have one more term, and are not exact.
                send(&winners, Ball::ZERO.widened(f64::MIN_POSITIVE));
            } else if !upstream.is_zero() {
                let part = Ball { mid: upstream.mid / (winners.len() as f64).into(), ..upstream };
                send(&winners, rounding.round(part.covering(upstream), winners.len() as f64 + 2.0, 2));
            }
        });
        sums.finish(&rounding, Extra::NONE)
    }
}
