//! The value of each [`Feature`] at one node.

use super::vocabulary::{MODES, SIZE_STEPS};
use crate::{Feature, Spec, Tensor};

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
    pub(crate) const NONE: Facts = Facts([0; Feature::ALL.len()]);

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

    /// Sets a flag that only some implementations are sent. Where it is not set it has no value, so that one
    /// which never heard of it is not said to lack it.
    pub(crate) fn opt_in(&mut self, flag: Feature, on: bool) {
        if on {
            self.flag(flag, true);
        }
    }

    /// The facts of an op whose operands all broadcast to its result.
    pub(crate) fn elementwise(&mut self, site: &Site) {
        let shapes: smallvec::SmallVec<[&[usize]; 3]> = site.args.iter().map(|spec| &spec.shape[..]).collect();
        self.broadcast(&shapes, &site.out.shape);
        self.set(Feature::Rank, site.out.rank());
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

    pub(crate) fn shapes(&mut self, site: &Site) {
        let tensors = || site.args.iter().copied().chain([site.out]);
        let class = |size: usize| SIZE_STEPS.iter().rposition(|&step| step <= size).unwrap_or(0);
        let first = &site.args.first().unwrap_or(&site.out).shape;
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
}

impl std::fmt::Debug for Facts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map().entries(self.iter().map(|(feature, value)| (feature.name(), feature.values()[value]))).finish()
    }
}
