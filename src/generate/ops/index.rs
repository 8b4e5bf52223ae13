//! Gathers, scatters and `dequantize`.

use crate::generate::builder::{Builder, Content, Value};
use crate::generate::data::Role;
use crate::generate::lengths::{Scale, count};
use crate::internal::unravel;
use crate::ops::{Dequantize, Gather, GatherNd, Reduction, ScatterElements, ScatterNd};
use crate::{DType, Feature, Op, Shape, Tensor};

/// How the indices of one node are spread.
#[derive(Clone, Copy, PartialEq)]
enum Spread {
    Uniform,
    /// No place twice, as far as there are places.
    Distinct,
    /// The last place and one other, so that threads meet.
    Crowded,
    /// Places in a row, which invites a block copy.
    Consecutive,
}

fn spread(b: &mut Builder, repeats: usize) -> Spread {
    if b.wants(Feature::RepeatedIndex, repeats) {
        b.draw.weighted(&[(7, Spread::Uniform), (3, Spread::Crowded)])
    } else {
        b.draw.weighted(&[(7, Spread::Distinct), (3, Spread::Consecutive)])
    }
}

/// `count` places below `len`.
fn places(b: &mut Builder, spread: Spread, len: usize, count: usize) -> Option<Vec<usize>> {
    if len == 0 {
        return (count == 0).then(Vec::new);
    }
    let rng = &mut b.draw.bulk;
    let first = rng.u32(..len as u32) as usize;
    let mut places: Vec<usize> = match spread {
        Spread::Uniform => (0..count).map(|_| rng.u32(..len as u32) as usize).collect(),
        Spread::Crowded => (0..count).map(|_| if rng.bool() { first } else { len - 1 }).collect(),
        Spread::Consecutive => (0..count).map(|at| (first + at) % len).collect(),
        Spread::Distinct => {
            let mut all: Vec<usize> = (0..len).collect();
            (0..count.min(len)).for_each(|at| all.swap(at, rng.u32(at as u32..len as u32) as usize));
            all.into_iter().cycle().take(count).collect()
        }
    };
    // On a long axis, chance alone would rarely reach the far end.
    if spread == Spread::Uniform && count > 0 && len > 16 {
        places[first % count] = len - 1;
    }
    Some(places)
}

/// The operand for these indices. `lens` holds the axis length for each item of a tuple.
fn indices(b: &mut Builder, shape: &[usize], places: &[usize], lens: &[usize]) -> Option<Value> {
    let negative = b.wants(Feature::NegativeIndex, 35);
    let dtype = b.draw.among(b.rules.index_dtypes.iter().copied())?;
    let rng = &mut b.draw.bulk;
    let state =
        |(&place, &len): (&usize, &usize)| place as i64 - if negative && rng.u8(..3) > 0 { len as i64 } else { 0 };
    let stated = places.iter().zip(lens.iter().cycle()).map(state);
    let tensor = match dtype {
        DType::I32 => Tensor::new(shape, stated.map(|index| index as i32).collect()),
        _ => Tensor::new(shape, stated.collect::<Vec<i64>>()),
    };
    if lens.len() > 1 { b.viewed(tensor.spec().clone(), Content::Tuples(tensor)) } else { b.given(tensor) }
}

/// A shape for up to `most` places, each of which stands for `behind` elements.
fn index_shape(b: &mut Builder, rank: usize, behind: usize, most: usize) -> Shape {
    if b.wants(Feature::SingleIndex, 10) {
        return Shape::from_elem(1, rank);
    }
    let mut shape = b.full_shape(rank, 0, (b.most_elements() / 2 / behind).min(most).max(1));
    if rank > 0 && (most == 0 || b.wants_empty()) {
        shape[b.draw.below(rank)] = 0;
    }
    shape
}

/// The most places to draw on an axis of this length.
fn most_places(b: &Builder, len: usize, spread: Spread) -> usize {
    let distinct = matches!(spread, Spread::Distinct | Spread::Consecutive);
    if len == 0 || distinct { len } else { b.budget }
}

fn index_rank(b: &mut Builder, least: usize, most: usize) -> Option<usize> {
    let rules = b.rules;
    b.rank_among(rules.index_ranks.iter().copied().filter(|rank| (least..=most).contains(rank)))
}

/// `gather` and `index_select`.
pub(super) fn take(b: &mut Builder, x: Value, op: fn(Gather) -> Op) -> Option<Value> {
    let (data, mut attrs) = (b.shape(x), Gather::default());
    let (axis, stated) = b.axis(&data)?;
    let flattens = matches!(b.rules.op, Op::IndexSelect(_));
    let scalar = b.rules.index_ranks.contains(&0) && b.draw.chance(5);
    let rank = if scalar { 0 } else { index_rank(b, 0, if flattens { 5 } else { (9 - data.len()).min(5) })? };
    let (len, spread) = (data[axis], spread(b, 75));
    let most = most_places(b, len, spread).min(if flattens { b.generator.max_len } else { usize::MAX });
    let shape = index_shape(b, rank, count(&data) / len.max(1), most);
    let places = places(b, spread, len, shape.iter().product())?;
    let indices = indices(b, &shape, &places, &[len])?;
    attrs.axis = stated;
    b.push(op(attrs), &[x, indices])
}

/// The stated axis, and one index along it for each element.
fn element_indices(b: &mut Builder, data: &[usize], repeats: usize) -> Option<(i64, Value)> {
    let (axis, stated) = b.axis(data)?;
    let (mut shape, len, spread) = (Shape::from_slice(data), data[axis], spread(b, repeats));
    if b.wants(Feature::NarrowIndices, 30) {
        shape.iter_mut().for_each(|len| *len = b.draw.between(1, *len).min(*len));
    }
    shape[axis] = 1;
    let along = if b.draw.chance(30) { len } else { index_shape(b, 1, count(&shape), most_places(b, len, spread))[0] };
    shape[axis] = along;
    let (lines, inner) = (count(&shape) / along.max(1), count(&shape[axis + 1..]));
    let mut all = vec![0; shape.iter().product()];
    for line in 0..if all.is_empty() { 0 } else { lines } {
        for (step, place) in places(b, spread, len, along)?.into_iter().enumerate() {
            all[(line / inner * along + step) * inner + line % inner] = place;
        }
    }
    Some((stated, indices(b, &shape, &all, &[len])?))
}

/// Tuples of indices into the axes after the first `batch`.
fn tuple_indices(b: &mut Builder, data: &[usize], batch: usize, repeats: usize) -> Option<Value> {
    let free = data.len().checked_sub(batch).filter(|&free| free > 0)?;
    let width = if b.wants(Feature::SeveralAxes, 65) { b.draw.between(2, free).min(free) } else { 1 };
    let (lens, spread) = (&data[batch..batch + width], spread(b, repeats));
    let rank = index_rank(b, batch + 1, (batch + 3).max(5))?;
    let (slots, behind) = (lens.iter().product(), count(data) / count(lens));
    let middle =
        index_shape(b, rank - batch - 1, behind.max(width * count(&data[..batch])), most_places(b, slots, spread));
    let shape: Shape = data[..batch].iter().chain(&middle).chain([&width]).copied().collect();
    let tuples = places(b, spread, slots, shape[..rank - 1].iter().product())?;
    let all: Vec<usize> = tuples.into_iter().flat_map(|place| unravel(place, lens)).collect();
    indices(b, &shape, &all, lens)
}

pub(super) fn gather_elements(b: &mut Builder, x: Value) -> Option<Value> {
    let mut attrs = Gather::default();
    let (axis, indices) = element_indices(b, &b.shape(x), 75)?;
    attrs.axis = axis;
    b.push(Op::GatherElements(attrs), &[x, indices])
}

pub(super) fn gather_nd(b: &mut Builder, x: Value) -> Option<Value> {
    let (data, mut attrs) = (b.shape(x), GatherNd::default());
    let batch = if data.len() > 1 && b.wants(Feature::BatchDims, 40) { b.draw.between(1, data.len() - 1) } else { 0 };
    attrs.batch_dims = b.number("batch_dims", batch as i64);
    let indices = tuple_indices(b, &data, attrs.batch_dims.try_into().ok()?, 75)?;
    b.push(Op::GatherNd(attrs), &[x, indices])
}

/// The reduction, and how often indices repeat under it.
fn reduction(b: &mut Builder, x: Value) -> (Reduction, usize) {
    use Reduction::{Add, Max, Min, Mul};
    let weights = [(30, Reduction::None), (34, Add), (12, Mul), (12, Max), (12, Min)];
    let reduction = if b.dtype(x).is_float() { b.keyword("reduction", &weights) } else { Reduction::None };
    (reduction, if reduction == Reduction::None { 30 } else { 80 })
}

fn updates(b: &mut Builder, x: Value, shape: &[usize], reduction: Reduction) -> Option<Value> {
    let role = match reduction {
        // Each member of a product has a gradient that is a product of all the others.
        Reduction::Mul if b.scale == Scale::Giant => return None,
        Reduction::Mul => Role::Factor,
        Reduction::Max | Reduction::Min => Role::Compared,
        _ => Role::Any,
    };
    b.operand(b.dtype(x), shape, role)
}

pub(super) fn scatter_elements(b: &mut Builder, x: Value) -> Option<Value> {
    let ((reduction, repeats), mut attrs) = (reduction(b, x), ScatterElements::default());
    let (axis, indices) = element_indices(b, &b.shape(x), repeats)?;
    let updates = updates(b, x, &b.shape(indices), reduction)?;
    (attrs.axis, attrs.reduction) = (axis, reduction);
    b.push(Op::ScatterElements(attrs), &[x, indices, updates])
}

pub(super) fn scatter_nd(b: &mut Builder, x: Value) -> Option<Value> {
    let ((reduction, repeats), mut attrs) = (reduction(b, x), ScatterNd::default());
    let indices = tuple_indices(b, &b.shape(x), 0, repeats)?;
    let addressed = Op::GatherNd(GatherNd::default()).infer(&[b.spec(x), b.spec(indices)]).ok()?;
    let updates = updates(b, x, &addressed.shape, reduction)?;
    attrs.reduction = reduction;
    b.push(Op::ScatterNd(attrs), &[x, indices, updates])
}

/// A `dequantize` whose result has this dtype and shape.
pub(super) fn dequantize(b: &mut Builder, dtype: DType, shape: Shape) -> Option<Value> {
    let (levels, mut attrs) = (b.draw.among(b.rules.index_dtypes.iter().copied())?, Dequantize::default());
    let mut scale_shape = Shape::new();
    if !shape.is_empty() && b.wants(Feature::PerAxis, 55) {
        let (axis, stated) = b.axis(&shape)?;
        attrs.axis = stated;
        scale_shape.push(shape[axis]);
        if b.wants(Feature::Blocked, 35) {
            let block = b.draw.between(1, shape[axis]);
            (attrs.block_size, scale_shape) = (block as i64, shape.clone());
            scale_shape[axis] = shape[axis].div_ceil(block);
        }
    }
    // Views of narrow integers are no index arithmetic, and need a support for such data.
    let is_moved = b.generator.views.iter().flatten().all(|rules| rules.integers.contains(&levels));
    let rate = b.view_rate;
    let integer_rate = if is_moved { rate } else { 0 };
    b.view_rate = integer_rate;
    // In this role an `i32` is never so large that it overflows the narrow floats.
    let data = b.operand(levels, &shape, Role::Factor)?;
    b.view_rate = rate;
    let scale = b.operand(dtype, &scale_shape, Role::Divisor)?;
    b.view_rate = integer_rate;
    // ONNX has no zero point for `i32` and for floats.
    let shifted = levels != DType::I32 && !levels.is_float() && b.wants(Feature::Bias, 70);
    let zero_point = if shifted { Some(b.operand(levels, &scale_shape, Role::Factor)?) } else { None };
    b.view_rate = rate;
    b.push(Op::Dequantize(attrs), &[data, scale].into_iter().chain(zero_point).collect::<Shape>())
}
