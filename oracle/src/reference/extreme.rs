//! Maxima and minima, whose gradient may go to any of several equal elements.

use super::{Ball, Balls, Context, Extra, Step, Sums};
use crate::Spec;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Extreme {
    Max,
    Min,
}

/// An element of an operand: the operand's position, then the element's.
pub(crate) type Member = (usize, usize);

impl Extreme {
    fn oriented(self, ball: Ball) -> Ball {
        if self == Extreme::Max { ball } else { -ball }
    }

    /// The extreme of these values. A NaN among them is the result.
    fn of(self, values: impl Iterator<Item = Ball> + Clone) -> Ball {
        let values = values.map(|ball| self.oriented(ball));
        let best = values.clone().fold(Ball::exact(f64::NEG_INFINITY), |best, ball| {
            if ball.mid > best.mid || ball.mid.hi.is_nan() { ball } else { best }
        });
        let highest = values
            .clone()
            .filter(|ball| ball.is_tame())
            .map(|ball| (ball.mid - best.mid).hi + ball.rad)
            .fold(best.rad, f64::max);
        let result = if best.mid.hi.is_finite() { Ball { rad: highest, ..best } } else { best };
        self.oriented(if values.clone().any(|ball| ball.wild) { result.unknown() } else { result })
    }

    /// The extreme of each group.
    pub fn forward(self, args: &[&Balls], groups: &[Vec<Member>], out: Spec) -> Balls {
        Balls::new(out, groups.iter().map(|group| self.of(group.iter().map(|&(arg, at)| args[arg].get(at)))))
    }

    /// Sends each group's gradient to the members that may be its extreme.
    pub fn backward(self, cx: &mut Context, step: &Step, groups: &[Vec<Member>], arg: usize) -> Balls {
        let mut sums = Sums::new(&step.args[arg].spec);
        let value = |&(arg, at): &Member| self.oriented(step.args[arg].get(at));
        for (out, group) in groups.iter().enumerate() {
            let (upstream, best) = (step.upstream.get(out), step.output.get(out));
            let mut send = |members: &[Member], amount: Ball| {
                members.iter().filter(|member| member.0 == arg).for_each(|member| sums.at(member.1).add(amount));
            };
            // A NaN equals nothing, not even the only member, so it has no gradient to check.
            if !best.is_tame() || (group.len() > 1 && !upstream.is_tame()) {
                send(group, Ball::ZERO.unknown());
                continue;
            }
            let floor =
                group.iter().map(value).map(|ball| ball.mid - ball.rad.into()).reduce(|a, b| if b > a { b } else { a });
            let may_win =
                |member: &&Member| group.len() == 1 || Some(value(member).mid + value(member).rad.into()) >= floor;
            let winners: Vec<Member> = group.iter().filter(may_win).copied().collect();
            if winners.len() == 1 {
                send(&winners, upstream);
            } else if !upstream.is_zero() && !cx.share(step, arg, upstream, &winners) {
                let rounding = cx.rounding(step.output.dtype());
                let part = Ball { mid: upstream.mid / (winners.len() as f64).into(), ..upstream };
                send(&winners, rounding.round(part.covering(upstream), winners.len() as f64 + 2.0, 2));
            }
        }
        sums.finish(&cx.rounding(step.output.dtype()), Extra::NONE)
    }
}
