//! Views in front of an operand.
//!
//! The operand's shape is given, so each view is drawn backwards: from its result to its source.

use super::builder::{Builder, Content, Value};
use super::lengths::count;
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

impl Builder<'_, '_> {
    /// A new input that holds `content`, perhaps behind views.
    pub fn viewed(&mut self, spec: Spec, content: Content) -> Option<Value> {
        if self.spare_nodes == 0 || self.generator.views.is_empty() || !self.draw.chance(self.view_rate) {
            return self.input(spec, content);
        }
        let (generator, consumer) = (self.generator, self.rules);
        let options = &generator.views[self.draw.below(generator.views.len())];
        let rules = &options[self.draw.below(options.len())];
        self.rules = rules;
        let view = match rules.op {
            Op::Permute(_) if !consumer.without.has(Feature::Permuted) => self.permuted(&spec.shape),
            Op::Slice(_) if !consumer.without.has(Feature::Sliced) => self.sliced(&spec.shape),
            Op::Flip(_) if !consumer.without.has(Feature::Flipped) => self.flipped(&spec.shape),
            Op::Expand(_) if !consumer.without.has(Feature::Expanded) => {
                self.expanded(&spec.shape, matches!(content, Content::Tuples(_)))
            }
            Op::Reshape(_) if !consumer.without.has(Feature::Reshaped) => self.reshaped(&spec.shape),
            _ => None,
        };
        self.rules = consumer;
        let Some(view) = view.filter(|view| count(&view.source) <= self.most_elements()) else {
            return self.input(spec, content);
        };
        self.spare_nodes -= 1;
        let source = Spec::new(spec.dtype, &view.source);
        let source = match content {
            Content::Drawn(role) => self.viewed(source, Content::Drawn(role)),
            Content::Given(tensor) => {
                let tensor = view.source_of(&tensor, &mut self.draw.bulk);
                self.given(tensor)
            }
            // A second view would not know which axis holds the tuples.
            Content::Tuples(tensor) => {
                let tensor = view.source_of(&tensor, &mut self.draw.bulk);
                self.input(source, Content::Given(tensor))
            }
        }?;
        self.rules = rules;
        let value = self.push(view.op, &[source]);
        self.rules = consumer;
        value.filter(|&value| *self.spec(value) == spec)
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
        let order = Some(self.permutation(shape.len())).filter(|order| order.len() > 1)?;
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
            let size = if self.wants(Feature::Strided, 45) { self.draw.pick(&[2, 2, 3]) } else { 1 };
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
        let sure = self.draw.among((0..free).filter(|&axis| shape[axis] > 1))?;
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
