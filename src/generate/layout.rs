//! Views in front of an operand.
//!
//! The operand's shape is given, so each view is drawn backwards: from its result to its source.

use smallvec::SmallVec;

use super::builder::{Builder, Content, Value};
use super::lengths::count;
use super::rules::Rules;
use super::switches::signed;
use crate::internal::unravel;
use crate::ops::{Flip, Permute, Slice, TargetShape};
use crate::{Feature, Op, Shape, Spec, Tensor};

/// A view, and where its result lies in its source.
struct View {
    op: Op,
    source: Shape,
    offset: isize,
    strides: Vec<isize>,
}

/// The flag that a view gives its consumer, and its share of the views.
fn layout(view: &Op) -> (Feature, usize) {
    match view {
        Op::Permute(_) => (Feature::Permuted, 32),
        Op::Slice(_) => (Feature::Sliced, 28),
        Op::Flip(_) => (Feature::Flipped, 14),
        Op::Expand(_) => (Feature::Expanded, 20),
        _ => (Feature::Reshaped, 6),
    }
}

fn strides(shape: &[usize]) -> Vec<isize> {
    (0..shape.len()).map(|axis| count(&shape[axis + 1..]) as isize).collect()
}

impl View {
    /// A source whose view is `result`. What the view skips holds other elements of it.
    fn source_of(&self, result: &Tensor, rng: &mut fastrand::Rng) -> Tensor {
        if result.is_empty() {
            return Tensor::zeros(result.dtype(), &self.source);
        }
        let mut positions: Vec<usize> =
            (0..count(&self.source)).map(|_| rng.u32(..result.len() as u32) as usize).collect();
        for at in 0..result.len() {
            let index = unravel(at, result.shape());
            let steps = index.iter().zip(&self.strides).map(|(&step, stride)| step as isize * stride);
            positions[(self.offset + steps.sum::<isize>()) as usize] = at;
        }
        result.take(&self.source, &positions)
    }
}

impl<'a> Builder<'a, '_> {
    /// A new input that holds `content`, perhaps behind views.
    pub fn viewed(&mut self, spec: Spec, content: Content) -> Option<Value> {
        self.behind_views(spec, content, self.view_rate)
    }

    fn behind_views(&mut self, spec: Spec, content: Content, rate: usize) -> Option<Value> {
        let wanted = self.spare_nodes > 0 && !self.generator.views.is_empty() && self.draw.chance(rate);
        let keeps_last = matches!(content, Content::Tuples(_));
        let tries = if wanted { 4 } else { 0 };
        let Some((view, rules)) = (0..tries).find_map(|_| self.view(&spec.shape, keeps_last)) else {
            return self.input(spec, content);
        };
        self.spare_nodes -= 1;
        let source = Spec::new(spec.dtype, &view.source);
        let source = match content {
            Content::Drawn(role) => self.behind_views(source, Content::Drawn(role), rate / 4),
            Content::Given(tensor) => {
                let tensor = view.source_of(&tensor, &mut self.draw.bulk);
                self.behind_views(source, Content::Given(tensor), rate / 4)
            }
            // A second view would not know which axis holds the tuples.
            Content::Tuples(tensor) => {
                let tensor = view.source_of(&tensor, &mut self.draw.bulk);
                self.input(source, Content::Given(tensor))
            }
        }?;
        let consumer = std::mem::replace(&mut self.rules, rules);
        let value = self.push(view.op, &[source]);
        self.rules = consumer;
        value.filter(|&value| *self.spec(value) == spec)
    }

    /// Some view whose result has this shape, with the rules of its op.
    fn view(&mut self, shape: &[usize], keeps_last: bool) -> Option<(View, &'a Rules)> {
        let (views, consumer) = (&self.generator.views, self.rules);
        // Models transpose their operands more often than all else.
        let weight = |op: &Op| layout(op).1 * if self.is_large() && matches!(op, Op::Permute(_)) { 5 } else { 1 };
        let weights: SmallVec<[_; 5]> = views.iter().map(|options| (weight(&options[0].op), options)).collect();
        let options = self.draw.weighted(&weights);
        let rules = &options[self.draw.below(options.len())];
        if !self.may(layout(&rules.op).0) {
            return None;
        }
        self.rules = rules;
        let view = match rules.op {
            Op::Permute(_) => self.permuted(shape),
            Op::Slice(_) => self.sliced(shape),
            Op::Flip(_) => self.flipped(shape),
            Op::Expand(_) => self.expanded(shape, keeps_last),
            _ => self.reshaped(shape),
        };
        self.rules = consumer;
        view.filter(|view| count(&view.source) <= self.most_elements()).map(|view| (view, rules))
    }

    /// An order of the axes that is not the identity, if there is one.
    pub fn permutation(&mut self, rank: usize) -> Shape {
        let mut order: Shape = (0..rank).collect();
        if rank > 2 && self.wants(Feature::SeveralAxes, 60) {
            match self.draw.below(4) {
                // Channels last, as a view of channels first.
                0 if rank > 3 => order[1..].rotate_right(1),
                _ => self.draw.shuffle(&mut order),
            }
        }
        if rank > 1 && order.is_sorted() {
            let pair = if self.draw.chance(50) { self.draw.subset(rank, 2) } else { (rank - 2..rank).collect() };
            order.swap(pair[0], pair[1]);
        }
        order
    }

    fn permuted(&mut self, shape: &[usize]) -> Option<View> {
        // Moving only axes of length 1 leaves the elements in their order.
        let reorders = |order: &Shape| !order.iter().zip(shape).filter(|(_, len)| **len != 1).is_sorted();
        let order = Some(self.permutation(shape.len()));
        let order = order.filter(|order| reorders(order) || (order.len() > 1 && self.draw.chance(15)))?;
        let mut source = Shape::from_slice(shape);
        order.iter().zip(shape).for_each(|(&axis, &len)| source[axis] = len);
        let (mut attrs, steps) = (Permute::default(), strides(&source));
        attrs.perm = Some(signed(&order));
        Some(View {
            op: Op::Permute(attrs),
            source,
            offset: 0,
            strides: order.iter().map(|&axis| steps[axis]).collect(),
        })
    }

    fn sliced(&mut self, shape: &[usize]) -> Option<View> {
        let axes = Some(self.some_axes(shape, 35)).filter(|axes| !axes.is_empty() && !shape.contains(&0))?;
        let (mut attrs, mut source, mut steps) = (Slice::default(), Shape::from_slice(shape), Vec::new());
        for &axis in &axes {
            let size = if self.wants(Feature::Strided, 55) { self.draw.pick(&[2, 2, 3]) } else { 1 };
            let step = if self.wants(Feature::NegativeStep, 15) { -size } else { size };
            let step = self.number("steps", step);
            let span = (shape[axis] as i64 - 1) * step.abs() + 1;
            let spare = (self.generator.max_len.min(1 << 20) as i64 - span).min(4);
            let before = self.draw.pick(&[0, 1, 1, 2]).min(spare);
            let after = self.draw.pick(&[0, 1, 2]).min(spare - before);
            if spare < 0 {
                return None;
            }
            let len = before + span + after;
            source[axis] = len as usize;
            attrs.starts.push(if step > 0 { before } else { before + span - 1 });
            attrs.ends.push(if step > 0 { before + span } else { before - 1 - if before == 0 { len } else { 0 } });
            steps.push(step);
        }
        let (mut strides, mut offset) = (strides(&source), 0);
        for (at, &axis) in axes.iter().enumerate() {
            offset += attrs.starts[at] as isize * strides[axis];
            strides[axis] *= steps[at] as isize;
        }
        attrs.axes = Some(signed(&axes));
        attrs.steps = steps.iter().any(|&step| step != 1).then_some(steps);
        Some(View { op: Op::Slice(attrs), source, offset, strides })
    }

    fn flipped(&mut self, shape: &[usize]) -> Option<View> {
        let axes = Some(self.some_axes(shape, 35)).filter(|axes| !axes.is_empty())?;
        let (mut attrs, mut strides, mut offset) = (Flip::default(), strides(shape), 0);
        for &axis in &axes {
            offset += (shape[axis] as isize - 1) * strides[axis];
            strides[axis] = -strides[axis];
        }
        attrs.axes = signed(&axes);
        Some(View { op: Op::Flip(attrs), source: Shape::from_slice(shape), offset, strides })
    }

    fn expanded(&mut self, shape: &[usize], keeps_last: bool) -> Option<View> {
        let free = shape.len().checked_sub(keeps_last.into())?;
        let mut long = (0..free).filter(|&axis| shape[axis] > 1);
        // Inner loops assume most about the last stride.
        let sure = if self.draw.chance(40) { long.next_back() } else { self.draw.among(long) }?;
        let stretched =
            |axis: usize| if axis == sure || (axis < free && self.draw.chance(25)) { 1 } else { shape[axis] };
        let mut source: Shape = (0..shape.len()).map(stretched).collect();
        let strides =
            strides(&source).iter().zip(&source).map(|(&step, &len)| if len == 1 { 0 } else { step }).collect();
        let may_drop = self.generator.options.rank.is_none() && self.generator.has_rank(shape.len() - 1);
        if source[0] == 1 && may_drop && self.wants(Feature::RanksDiffer, 40) {
            source.remove(0);
        }
        let mut attrs = TargetShape::default();
        attrs.shape = signed(shape);
        Some(View { op: Op::Expand(attrs), source, offset: 0, strides })
    }

    fn reshaped(&mut self, shape: &[usize]) -> Option<View> {
        let same = self.generator.options.rank.is_some() || !self.wants(Feature::RanksDiffer, 75);
        let rank = if same { shape.len() } else { self.rank(0, 5)? };
        let mut attrs = TargetShape::default();
        attrs.shape = signed(shape);
        Some(View { op: Op::Reshape(attrs), source: self.regrouped(shape, rank)?, offset: 0, strides: strides(shape) })
    }

    /// A shape of this rank with as many elements.
    pub fn regrouped(&mut self, shape: &[usize], rank: usize) -> Option<Shape> {
        let (mut lens, longest) = (Shape::from_elem(1, rank), self.generator.max_len);
        for &len in shape.iter().filter(|&&len| len != 1) {
            let factor = [2, 3, 5].into_iter().find(|&factor| len > factor && len % factor == 0).unwrap_or(1);
            for part in [len / factor, factor] {
                let axis = self.draw.among((0..rank).filter(|&axis| lens[axis] * part <= longest))?;
                lens[axis] *= part;
            }
        }
        Some(lens)
    }
}
