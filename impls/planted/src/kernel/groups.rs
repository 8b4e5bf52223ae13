//! Ops that join a group of elements into each result: reductions, pooling, scatters and maxima.

use opdiff_oracle::ops::{Gather, GatherNd};
use opdiff_oracle::{Failure, Kernels, Op, Shape};
use opdiff_scalar::Scalar;

use super::numbers::Numbers;
use super::{Kernel, Winner};
use crate::flaw::Flaw;
use crate::tensors::{elements, numbered, positions, stretched};

/// The elements behind one result.
#[derive(Clone, Debug, Default)]
pub struct Group {
    /// Their positions in the float operands, laid end to end.
    pub members: Vec<usize>,
    /// What a mean divides by.
    pub divisor: usize,
}

impl Group {
    fn of(members: Vec<usize>) -> Self {
        Self { divisor: members.len(), members }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Join {
    Sum,
    Mean,
    Product,
    Max,
    Min,
    /// One of the members after the first stays, if there is one.
    Replace,
}

impl Kernel<'_> {
    pub(super) fn reduction(&self) -> Vec<f64> {
        let shape = self.call.shape(0);
        let mut kept = Shape::from_slice(shape);
        self.call.reduced_axes().into_iter().for_each(|axis| kept[axis] = 1);
        let mut members = vec![Vec::new(); elements(&kept)];
        stretched(&kept, shape).into_iter().enumerate().for_each(|(at, group)| members[group].push(at));
        let join = match self.call.op {
            Op::Sum(_) => Join::Sum,
            Op::Mean(_) => Join::Mean,
            Op::Prod(_) => Join::Product,
            Op::Max(_) => Join::Max,
            _ => Join::Min,
        };
        self.joined(join, members.into_iter().map(Group::of).collect())
    }

    pub(super) fn pooling(&self) -> Vec<f64> {
        let call = self.call;
        let (lens, counts) = (&call.shape(0)[2..], &call.output.shape()[2..]);
        let in_image: Vec<Group> = if let Op::AdaptiveAvgPool(_) = call.op {
            adaptive_windows(lens, counts).into_iter().map(Group::of).collect()
        } else {
            let kernel: Shape = call.ints("kernel_shape").iter().map(|&taps| taps as usize).collect();
            let counts_pads = call.int("count_include_pad") == 1;
            let groups = self.windows(lens, counts, &kernel).into_iter().map(|window| Group {
                divisor: if counts_pads { window.padded_taps } else { window.taps.len() },
                members: window.taps.into_iter().map(|(_, place)| place).collect(),
            });
            groups.collect()
        };
        let groups = (0..call.output.len()).map(|at| {
            let (start, group) = (at / in_image.len() * elements(lens), &in_image[at % in_image.len()]);
            Group { members: group.members.iter().map(|place| start + place).collect(), ..*group }
        });
        self.joined(if let Op::MaxPool(_) = call.op { Join::Max } else { Join::Mean }, groups.collect())
    }

    pub(super) fn extremum(&self) -> Vec<f64> {
        let call = self.call;
        let [a, b] = [0, 1].map(|arg| stretched(call.shape(arg), call.output.shape()));
        let groups = a.into_iter().zip(b).map(|(a, b)| Group::of(vec![a, call.args[0].len() + b]));
        self.joined(if let Op::Maximum(_) = call.op { Join::Max } else { Join::Min }, groups.collect())
    }

    pub(super) fn scatter(&self) -> Result<Vec<f64>, Failure> {
        let (call, data) = (self.call, &self.call.args[0]);
        let mut along = Gather::default();
        along.axis = call.int("axis");
        let gather =
            if let Op::ScatterNd(_) = call.op { Op::GatherNd(GatherNd::default()) } else { Op::GatherElements(along) };
        let places = positions(&Scalar.forward(&gather, &[&numbered(data.shape(), 0), &call.args[1]])?);
        let mut groups: Vec<Group> = (0..data.len()).map(|at| Group::of(vec![at])).collect();
        places.into_iter().enumerate().for_each(|(update, place)| groups[place].members.push(data.len() + update));
        let joins = [("add", Join::Sum), ("mul", Join::Product), ("max", Join::Max), ("min", Join::Min)];
        let join = joins.into_iter().find(|(name, _)| call.is("reduction", name)).map_or(Join::Replace, |join| join.1);
        Ok(self.joined(join, groups))
    }

    fn joined(&self, join: Join, mut groups: Vec<Group>) -> Vec<f64> {
        let call = self.call;
        for flaw in self.flaws {
            if let Flaw::Members(change) = flaw {
                groups.iter_mut().for_each(|group| change(call, group));
            }
        }
        let floats = |count: usize| call.args.iter().take(count).filter(|arg| arg.dtype().is_float());
        let all: Vec<f64> = floats(call.args.len()).flat_map(|arg| arg.to_vec::<f64>()).collect();
        let values = |group: &Group| group.members.iter().map(|&member| all[member]).collect::<Vec<_>>();
        let Some(arg) = call.wanted else {
            return groups.iter().map(|group| self.join(join, &values(group), group.divisor)).collect();
        };
        let start: usize = floats(arg).map(|arg| arg.len()).sum();
        let parts = groups.iter().enumerate().flat_map(|(at, group)| {
            group.members.iter().zip(self.parts(join, &values(group), group.divisor, call.upstream.get(at)))
        });
        let own = parts.filter(|(member, _)| (start..start + call.args[arg].len()).contains(member));
        self.scattered_sums(own.map(|(member, part)| (member - start, part)))
    }

    fn join(&self, join: Join, values: &[f64], divisor: usize) -> f64 {
        let numbers = self.numbers;
        match join {
            Join::Sum => numbers.sum(values),
            Join::Mean => numbers.div(numbers.sum(values), numbers.round(divisor as f64)),
            Join::Product => numbers.product(values),
            Join::Max if values.is_empty() => f64::NEG_INFINITY,
            Join::Min if values.is_empty() => f64::INFINITY,
            _ => values[self.winners(join, values)[0]],
        }
    }

    /// The gradient of each member.
    fn parts(&self, join: Join, values: &[f64], divisor: usize, upstream: f64) -> Vec<f64> {
        let numbers = self.numbers;
        match join {
            _ if values.is_empty() => Vec::new(),
            Join::Sum => vec![upstream; values.len()],
            Join::Mean => vec![numbers.div(upstream, numbers.round(divisor as f64)); values.len()],
            Join::Product => {
                let mut before: Vec<f64> = [upstream].iter().chain(values).copied().collect();
                let mut after: Vec<f64> = [1.0].iter().chain(values.iter().rev()).copied().collect();
                numbers.scan(&mut before, Numbers::mul);
                numbers.scan(&mut after, Numbers::mul);
                (0..values.len()).map(|at| numbers.mul(before[at], after[values.len() - 1 - at])).collect()
            }
            _ => {
                let (winners, mut parts) = (self.winners(join, values), vec![0.0; values.len()]);
                let share = if winners.len() == 1 { upstream } else { numbers.div(upstream, winners.len() as f64) };
                winners.into_iter().for_each(|winner| parts[winner] = share);
                parts
            }
        }
    }

    /// The members that are the result. There is at least one.
    fn winners(&self, join: Join, values: &[f64]) -> Vec<usize> {
        let mut winners: Vec<usize> = if join == Join::Replace {
            (usize::from(values.len() > 1)..values.len()).collect()
        } else {
            let better = |best: f64, value: f64| if join == Join::Max { value > best } else { value < best };
            let best = values.iter().fold(values[0], |best, &v| if v.is_nan() || better(best, v) { v } else { best });
            (0..values.len()).filter(|&at| values[at] == best || values[at].is_nan()).collect()
        };
        match self.style.winner {
            Winner::First => vec![winners[0]],
            Winner::Last => winners.split_off(winners.len() - 1),
            Winner::Shared if join == Join::Replace => vec![winners[winners.len() / 2]],
            Winner::Shared => winners,
        }
    }
}

fn adaptive_windows(lens: &[usize], counts: &[usize]) -> Vec<Vec<usize>> {
    lens.iter().zip(counts).fold(vec![vec![0]], |outer, (&len, &count)| {
        let widen = |rows: &[usize], step: usize| {
            let (first, end) = (step * len / count, ((step + 1) * len).div_ceil(count));
            rows.iter().flat_map(|row| row * len + first..row * len + end).collect()
        };
        outer.iter().flat_map(|rows| (0..count).map(|step| widen(rows, step))).collect()
    })
}
