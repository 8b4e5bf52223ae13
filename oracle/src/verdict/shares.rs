//! Whether some way of dividing each shared gradient gives the answer.
//!
//! A set of elements can get at most the positive shares that reach into it, and must take the
//! negative ones that lie wholly inside it. Holding that for every set is exactly the condition.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;

use super::received::{mismatch, received, values};
use super::{Class, Fault, Mismatch};
use crate::bound::{Ball, Real, SLACK, Share, Wide};
use crate::reference::Evaluation;
use crate::{Answer, Case};

/// Every subset of a group of linked elements is tried up to this size.
const EXHAUSTIVE: usize = 8;
/// Up to this size, the sets that lie furthest off are tried; beyond it, each element and the whole.
const SORTED: usize = 128;

pub(crate) struct Shares<'a, R = Wide> {
    shares: &'a [Share<R>],
    /// For each input element that has a part in some, which ones.
    holders: BTreeMap<(usize, usize), SmallVec<[usize; 2]>>,
}

/// An element, with how far its gradient is from an even division, and how far rounding explains.
#[derive(Clone, Copy)]
struct Holder {
    element: (usize, usize),
    ball: Ball,
    actual: f64,
    off: f64,
}

impl<'a, R: Real> Shares<'a, R> {
    pub fn new(shares: &'a [Share<R>]) -> Self {
        let mut holders: BTreeMap<_, SmallVec<_>> = BTreeMap::new();
        for (number, share) in shares.iter().enumerate() {
            share.among.iter().flatten().for_each(|&element| holders.entry(element).or_default().push(number));
        }
        Self { shares, holders }
    }

    pub fn holds(&self, input: usize, at: usize) -> bool {
        self.holders.contains_key(&(input, at))
    }

    /// How far below and above an even division the sum over `elements` may lie.
    pub fn leeway(&self, elements: impl Iterator<Item = (usize, usize)>) -> (f64, f64) {
        let mut parts: SmallVec<[usize; 16]> =
            elements.flat_map(|element| self.holders.get(&element)).flatten().copied().collect();
        parts.sort_unstable();
        parts.chunk_by(usize::eq).fold((0.0, 0.0), |(low, high), part| {
            let (number, inside) = (part[0], part.len());
            let Share { amount, among } = &self.shares[number];
            let even = inside as f64 / among.len() as f64;
            let (none, all) = if inside == among.len() {
                (0.0, 0.0)
            } else {
                (-even * amount.mid.hi(), (1.0 - even) * amount.mid.hi())
            };
            (low + none.min(all) * SLACK, high + none.max(all) * SLACK)
        })
    }

    /// The groups of elements that shares link.
    pub fn groups(&self) -> Vec<Vec<(usize, usize)>> {
        let (mut seen, mut placed, mut groups) = (vec![false; self.shares.len()], BTreeSet::new(), Vec::new());
        for start in 0..self.shares.len() {
            let (mut queue, mut group) = (vec![start], Vec::new());
            while let Some(number) = queue.pop() {
                if std::mem::replace(&mut seen[number], true) {
                    continue;
                }
                for &element in self.shares[number].among.iter().flatten().filter(|&&element| placed.insert(element)) {
                    group.push(element);
                    queue.extend(&self.holders[&element]);
                }
            }
            groups.extend((!group.is_empty()).then_some(group));
        }
        groups
    }

    fn fits(&self, set: &[Holder]) -> bool {
        let (low, high) = self.leeway(set.iter().map(|holder| holder.element));
        let (off, rad) = set.iter().fold((0.0, 0.0), |(off, rad), holder| {
            (off + holder.off, rad + holder.ball.rad + holder.off.abs() * f64::EPSILON)
        });
        !off.is_finite() || !rad.is_finite() || (low - rad..=high + rad).contains(&off)
    }

    fn misfit(&self, mut group: Vec<Holder>) -> Option<Vec<Holder>> {
        group.sort_by(|a, b| a.off.total_cmp(&b.off));
        let wrong = |set: &[Holder]| (!self.fits(set)).then(|| set.to_vec());
        let subset = |mask: usize| {
            wrong(
                &(0..group.len())
                    .filter(|at| mask >> at & 1 == 1)
                    .map(|at| group[at])
                    .collect::<SmallVec<[_; EXHAUSTIVE]>>(),
            )
        };
        let cut = |at: usize| wrong(&group[..at]).or_else(|| wrong(&group[at..]));
        group.chunks(1).find_map(wrong).or_else(|| wrong(&group)).or_else(|| match group.len() {
            ..=2 => None,
            len if len <= EXHAUSTIVE => (1..1usize << group.len()).find_map(subset),
            len if len <= SORTED => (2..group.len() - 1).find_map(cut),
            _ => None,
        })
    }

    /// A fault if no division gives the gradients of `answer`, which have the right shapes.
    pub(super) fn check(&self, case: &Case, expected: &Evaluation<R>, answer: &Answer) -> Option<Fault> {
        if self.holders.is_empty() {
            return None;
        }
        let grad = |input: usize| expected.grads[input].as_ref().expect("a share goes to inputs that take a gradient");
        let given =
            |input: usize| Some(values(&received(answer.grads.get(input)?.as_ref()?, expected.grads[input].as_ref()?)));
        let actual: Vec<Option<Vec<R>>> = (0..case.inputs.len()).map(given).collect();
        let holder = |(input, at): (usize, usize)| {
            let (ball, actual) = (grad(input).get(at), actual[input].as_ref().map_or(R::ZERO, |values| values[at]));
            Holder { element: (input, at), ball: ball.to(), actual: actual.hi(), off: (actual - ball.mid).hi() }
        };
        let set = self.groups().into_iter().find_map(|group| self.misfit(group.into_iter().map(holder).collect()))?;
        let worst = set.iter().max_by(|a, b| a.off.abs().total_cmp(&b.off.abs()))?;
        let (input, at) = worst.element;
        let (due, got) =
            set.iter().fold((0.0, 0.0), |(due, got), holder| (due + holder.ball.mid.hi(), got + holder.actual));
        let (low, high) = self.leeway(set.iter().map(|holder| holder.element));
        let show = |value: f64| crate::tensor::text::number(value, grad(input).dtype());
        let range = if low == high {
            show(due)
        } else {
            format!("between {} and {}", show(due + low / SLACK), show(due + high / SLACK))
        };
        let message = format!(
            "equal extremes may divide a gradient in any way, but {} of them should get {range} in all, and got {}",
            set.len(),
            show(got)
        );
        let mismatch = Mismatch {
            gradient_of: Some(case.inputs[input].name.to_string()),
            ..mismatch(grad(input), at, worst.ball.to(), worst.actual.into(), set.len())
        };
        Some(Fault { mismatch: Some(mismatch), ..Fault::new(Class::Gradient, message) })
    }
}
