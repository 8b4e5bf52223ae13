//! The value of each [`Feature`] at one node.

use smallvec::SmallVec;

use crate::feature::{MODES, SIZE_STEPS};
use crate::{Case, Feature, Op, Spec, Tensor};

/// What is true of one node. A feature that does not apply to its op has no value.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Facts([u8; Feature::ALL.len()]);

/// A node as its op's definition sees it.
pub(crate) struct Site<'a> {
    pub args: &'a [&'a Spec],
    pub out: &'a Spec,
    /// For each operand, the input that it is, or is a view of.
    pub roots: &'a [Option<&'a Tensor>],
}

impl Facts {
    /// The facts of the node at `position`, given the specs of the case's values.
    ///
    /// Of the data, only whether it is finite is looked at; see [`Facts::with_data`]. `specs` may stop
    /// short of an invalid node, which then has only the facts that need no shapes.
    pub fn of(case: &Case, specs: &[Spec], position: usize) -> Self {
        let mut facts = Self([0; Feature::ALL.len()]);
        let node = &case.nodes[position];
        facts.graph(case, specs, position);
        let Some(args) = node.args.iter().map(|&arg| specs.get(arg)).collect::<Option<SmallVec<[_; 3]>>>() else {
            return facts;
        };
        if let Some(data) = args.get(node.op.data_arg()) {
            facts.set(Feature::DType, data.dtype as usize);
        }
        let Some(out) = specs.get(case.inputs.len() + position) else { return facts };
        let roots: SmallVec<[_; 3]> = node.args.iter().map(|&arg| root(case, arg)).collect();
        let site = Site { args: &args, out, roots: &roots };
        facts.shapes(&site);
        facts.flag(Feature::Nonfinite, case.inputs.iter().any(|input| !input.tensor.is_finite()));
        node.op.with_definition(|op| op.facts(&site, &mut facts));
        facts
    }

    /// Adds the facts that take a closer look at the values of the case's float inputs.
    #[must_use]
    pub fn with_data(mut self, case: &Case) -> Self {
        let floats = case.inputs.iter().filter(|input| input.tensor.dtype().is_float());
        let mut values: Vec<f64> =
            floats.flat_map(|input| input.tensor.to_vec::<f64>()).filter(|v| v.is_finite()).collect();
        values.sort_unstable_by(f64::total_cmp);
        self.flag(Feature::Zeros, values.contains(&0.0));
        self.flag(Feature::Negatives, values.first().is_some_and(|&least| least < 0.0));
        self.flag(Feature::EqualValues, values.windows(2).any(|pair| pair[0] == pair[1]));
        self.flag(Feature::LargeValues, values.iter().any(|v| v.abs() >= 64.0));
        self.flag(Feature::TinyValues, values.iter().any(|&v| v != 0.0 && v.abs() < 1e-4));
        self
    }

    /// The position of the feature's value among [`Feature::values`].
    #[inline]
    pub fn get(&self, feature: Feature) -> Option<usize> {
        self.0[feature as usize].checked_sub(1).map(usize::from)
    }

    /// Whether a flag applies and is set.
    #[inline]
    pub fn has(&self, flag: Feature) -> bool {
        self.get(flag) == Some(1)
    }

    /// Each feature that applies, with its value.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (Feature, usize)> + '_ {
        Feature::ALL.iter().filter_map(|&feature| Some((feature, self.get(feature)?)))
    }

    pub(crate) fn set(&mut self, feature: Feature, value: usize) {
        self.0[feature as usize] = value as u8 + 1;
    }

    pub(crate) fn flag(&mut self, feature: Feature, on: bool) {
        self.set(feature, on.into());
    }

    pub(crate) fn mode(&mut self, name: &str) {
        self.set(Feature::Mode, MODES.iter().position(|&mode| mode == name).expect("every mode is listed"));
    }

    /// Notes which axes of a tensor of this rank the op works on, as the attribute states them.
    pub(crate) fn axes(&mut self, stated: &[i64], rank: usize) {
        let from_front = |&axis: &i64| (axis + if axis < 0 { rank as i64 } else { 0 }) as usize;
        self.flag(Feature::NegativeAxis, stated.iter().any(|&axis| axis < 0));
        self.flag(Feature::FirstAxis, stated.iter().map(from_front).any(|axis| axis == 0));
        self.flag(Feature::LastAxis, stated.iter().map(from_front).any(|axis| Some(axis) == rank.checked_sub(1)));
    }

    /// The same for an attribute that lists axes, and means all of them when left out.
    pub(crate) fn axis_list(&mut self, stated: Option<&[i64]>, rank: usize) {
        let all = &[0, 1, 2, 3, 4, 5, 6, 7][..rank];
        let axes = stated.filter(|axes| !axes.is_empty()).unwrap_or(all);
        self.axes(axes, rank);
        self.flag(Feature::SeveralAxes, axes.len() > 1);
        self.flag(
            Feature::UnsortedAxes,
            !axes.iter().map(|&axis| axis + if axis < 0 { rank as i64 } else { 0 }).is_sorted(),
        );
    }

    /// Notes which of these shapes are stretched to `out`.
    pub(crate) fn broadcast(&mut self, shapes: &[&[usize]], out: &[usize]) {
        let stretched = |shape: &&[usize]| crate::tensor::elements(shape) != crate::tensor::elements(out);
        self.flag(Feature::Broadcast, shapes.iter().any(stretched));
        self.flag(Feature::RanksDiffer, shapes.iter().any(|shape| shape.len() != out.len()));
        if shapes.len() > 1 {
            self.flag(Feature::BroadcastLeft, stretched(&shapes[0]));
            self.flag(Feature::BroadcastRight, shapes[1..].iter().any(stretched));
        }
    }

    fn shapes(&mut self, site: &Site) {
        let tensors = || site.args.iter().copied().chain([site.out]);
        let class = |size: usize| SIZE_STEPS.iter().rposition(|&step| step <= size).unwrap_or(0);
        let first = &site.args[0].shape;
        self.set(Feature::Rank, first.len());
        self.set(Feature::Length, class(tensors().flat_map(|spec| spec.shape.iter().copied()).max().unwrap_or(0)));
        self.set(Feature::Elements, class(tensors().map(Spec::elements).max().unwrap_or(0)));
        self.flag(Feature::Empty, tensors().any(|spec| spec.shape.contains(&0)));
        self.flag(Feature::UnitAxis, site.args.iter().any(|spec| spec.shape.contains(&1)));
        self.flag(
            Feature::EqualLengths,
            (1..first.len()).any(|axis| first[axis] > 1 && first[..axis].contains(&first[axis])),
        );
    }

    fn graph(&mut self, case: &Case, specs: &[Spec], position: usize) {
        use Feature::{Computed, Expanded, Flipped, Permuted, Reshaped, Sliced};
        let node = &case.nodes[position];
        let users = |value: usize| case.nodes.iter().flat_map(|node| &node.args).filter(|&&arg| arg == value).count();
        for flag in [Permuted, Sliced, Flipped, Expanded, Reshaped, Computed, Feature::FanOut] {
            self.flag(flag, false);
        }
        for mut value in node.args.iter().copied() {
            // Each step goes to an earlier value, unless the graph is malformed; the count ends that.
            for _ in 0..=case.nodes.len() {
                if users(value) > 1 {
                    self.flag(Feature::FanOut, true);
                }
                let Some(producer) = case.producer(value) else { break };
                let layout = match producer.op {
                    Op::Permute(_) => Permuted,
                    Op::Slice(_) => Sliced,
                    Op::Flip(_) => Flipped,
                    Op::Expand(_) => Expanded,
                    Op::Reshape(_) => Reshaped,
                    _ => Computed,
                };
                self.flag(layout, true);
                match producer.args.first() {
                    Some(&source) if layout != Computed => value = source,
                    _ => break,
                }
            }
        }
        self.flag(Feature::Consumed, position + 1 < case.nodes.len());
        let tracked = case.tracked();
        let is_float = |arg: usize| specs.get(arg).is_some_and(|spec| spec.dtype.is_float());
        let backward = tracked[case.inputs.len() + position];
        self.flag(Feature::Backward, backward);
        if node.args.iter().filter(|&&arg| is_float(arg)).count() > 1 {
            self.flag(Feature::Untracked, backward && node.args.iter().any(|&arg| is_float(arg) && !tracked[arg]));
        }
    }
}

fn root(case: &Case, value: usize) -> Option<&Tensor> {
    match case.producer(value) {
        None => case.inputs.get(value).map(|input| &input.tensor),
        Some(node) if node.op.is_view() => root(case, node.args[0]),
        Some(_) => None,
    }
}

impl std::fmt::Debug for Facts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map().entries(self.iter().map(|(feature, value)| (feature.name(), feature.values()[value]))).finish()
    }
}
