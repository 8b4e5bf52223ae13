//! Ops that cut, reshape, mask or overwrite.

use super::expr::{Expr, signed};
use super::record::{Operand, Record, Role, Takes};
use crate::feature::keywords::Reduction;
use crate::primitive::{Gather, Primitive, Relation, ScatterElements, Slice};
use crate::tensor::attrs::attrs;
use crate::tensor::{elements, require, shapes};
use crate::{DType, Invalid, MAX_NODES, MAX_RANK, Shape};

attrs! {
    /// The attributes of `split`.
    pub struct Split {
        /// The axis that is cut.
        axis: i64 = 0 => Domain::Axis,
        /// The length of each part.
        split: Option<Vec<i64>> = None => Domain::Lengths,
        /// Or else the number of parts. They are equal, but for a shorter last one.
        num_outputs: Option<i64> = None,
    }
}

pub(super) const SPLIT: Record<Split> = Record::<Split>::formula("split", "x", |attrs, args| {
    let (x, axis) = (args[0], shapes::axis(attrs.axis, args[0].rank())?);
    let len = x.shape()[axis];
    let parts = match (&attrs.split, attrs.num_outputs) {
        (Some(parts), None) => shapes::counts("split", parts, 0)?,
        (None, Some(count)) => {
            let count = shapes::count("num_outputs", count, 1)?.min(MAX_NODES + 1);
            (0..count).map(|part| len.div_ceil(count).min(len.saturating_sub(part * len.div_ceil(count)))).collect()
        }
        _ => return Err(Invalid::new("it needs either split or num_outputs")),
    };
    require!(
        (1..=MAX_NODES).contains(&parts.len()) && parts.iter().sum::<usize>() == len,
        "the parts do not make up a length of {len}"
    );
    let starts = parts.iter().scan(0, |start, &part| Some(std::mem::replace(start, *start + part)));
    Ok(starts.zip(&parts).map(|(start, part)| x.slice(axis, start..start + part, 1)).collect())
})
.onnx("Split")
.takes(Takes::Anything)
.ranks(1, MAX_RANK)
.drawn(|attrs, dice, x| {
    let (len, count) = (x.shape[shapes::axis(attrs.axis, x.rank()).ok()?], 1 + dice.below(3));
    let mut cuts: Vec<usize> = (1..count).map(|_| dice.below(len + 1)).chain([0, len]).collect();
    cuts.sort_unstable();
    let is_even = (count - 1) * len.div_ceil(count) < len && dice.chance(50);
    attrs.split = (!is_even).then(|| cuts.windows(2).map(|pair| (pair[1] - pair[0]) as i64).collect());
    attrs.num_outputs = is_even.then_some(count as i64);
    Some(Vec::new())
});

attrs! {
    /// The attributes of `squeeze`.
    pub struct Squeeze {
        /// The axes of length 1 that go. Left out, all such.
        axes: Option<Vec<i64>> = None,
    }
}

pub(super) const SQUEEZE: Record<Squeeze> = Record::<Squeeze>::formula("squeeze", "x", |attrs, args| {
    let (shape, listed) = (args[0].shape(), shapes::axes(attrs.axes.as_deref(), args[0].rank())?);
    require!(
        attrs.axes.is_none() || listed.iter().all(|&axis| shape[axis] == 1),
        "an axis of {shape:?} does not have length 1"
    );
    let kept = (0..shape.len()).filter(|axis| shape[*axis] != 1 || !listed.contains(axis));
    Ok(vec![args[0].reshape(&kept.map(|axis| shape[axis]).collect::<Shape>())])
})
.onnx("Squeeze")
.takes(Takes::Anything)
.ranks(1, MAX_RANK)
.drawn(|attrs, dice, x| {
    let back = dice.pick(&[0, x.rank() as i64]);
    let axes: Vec<i64> =
        (0..x.rank()).filter(|&axis| x.shape[axis] == 1 && dice.chance(70)).map(|axis| axis as i64 - back).collect();
    attrs.axes = Some(axes).filter(|axes| !axes.is_empty());
    x.shape.contains(&1).then(Vec::new)
});

attrs! {
    /// The attributes of `unsqueeze`.
    pub struct Unsqueeze {
        /// The axes of the result that are new.
        axes: Vec<i64> = Vec::new(),
    } requires axes
}

pub(super) const UNSQUEEZE: Record<Unsqueeze> = Record::<Unsqueeze>::formula("unsqueeze", "x", |attrs, args| {
    let rank = args[0].rank() + attrs.axes.len().min(MAX_RANK + 1);
    let (new, mut lens) = (shapes::axes(Some(&attrs.axes), rank)?, args[0].shape().into_iter());
    Ok(vec![args[0].reshape(
        &(0..rank).filter_map(|axis| if new.contains(&axis) { Some(1) } else { lens.next() }).collect::<Shape>(),
    )])
})
.onnx("Unsqueeze")
.takes(Takes::Anything)
.drawn(|attrs, dice, x| {
    let count = 1 + dice.below(2);
    attrs.axes = (0..count).map(|_| dice.below(2 * (x.rank() + count)) as i64 - (x.rank() + count) as i64).collect();
    Some(Vec::new())
});

attrs! {
    /// The attributes of `flatten`.
    pub struct Flatten {
        /// The first axis of those that become the columns. It may be the rank.
        axis: i64 = 1 => Domain::Axis,
    }
}

pub(super) const FLATTEN: Record<Flatten> = Record::<Flatten>::formula("flatten", "x", |attrs, args| {
    let shape = args[0].shape();
    let axis = if attrs.axis == shape.len() as i64 { shape.len() } else { shapes::axis(attrs.axis, shape.len())? };
    Ok(vec![args[0].reshape(&[elements(&shape[..axis]), elements(&shape[axis..])])])
})
.onnx("Flatten")
.takes(Takes::Anything)
.ranks(1, MAX_RANK);

attrs! {
    /// The attributes of `trilu`.
    pub struct Trilu {
        /// Whether the upper triangle stays, and not the lower.
        upper: bool = true,
        /// The diagonal at which it starts or ends, counted upward from the main one.
        k: i64 = 0 => Domain::Among(&[1.0, -1.0, 2.0, -3.0, 9.0]),
    }
}

pub(super) const TRILU: Record<Trilu> = Record::<Trilu>::formula("trilu", "x", |attrs, args| {
    let (x, k) = (args[0], attrs.k.clamp(i32::MIN.into(), i32::MAX.into()) as f64);
    let [.., rows, columns] = x.shape()[..] else { return Err(Invalid::new("it takes matrices")) };
    let diagonal = x.counting(DType::I32, &[columns]) - x.counting(DType::I32, &[rows, 1]);
    Ok(vec![x.unless(
        if attrs.upper { diagonal.is(Relation::Less, k) } else { diagonal.is(Relation::LessEqual, k).not() },
        0.0,
    )])
})
.onnx("Trilu")
.takes(Takes::Anything)
.ranks(2, MAX_RANK);

attrs! {
    /// The attributes of `one_hot`.
    pub struct OneHot {
        /// The number of classes.
        depth: i64 = 1,
        /// The axis of the result that they lie along.
        axis: i64 = -1 => Domain::Axis,
    } requires depth
}

pub(super) const ONE_HOT: Record<OneHot> = Record::<OneHot>::formula("one_hot", "indices values", |attrs, args| {
    let (depth, mut shape) = (shapes::count("depth", attrs.depth, 1)?, args[0].shape());
    let axis = shapes::axis(attrs.axis, shape.len() + 1)?;
    require!(args[1].shape()[..] == [2], "the values must have shape [2]");
    shape.insert(axis, 1);
    let (indices, classes) =
        (args[0].cast(DType::I64).reshape(&shape), args[0].counting(DType::I64, &[depth]).on_axis(axis, shape.len()));
    let [off, on] = [0, 1].map(|at| args[1].stop_gradient().slice(0, at..at + 1, 1));
    Ok(vec![
        off.unless(indices.is(Relation::Equal, classes), on)
            .unless(indices.is(Relation::Equal, classes - depth as f64), on),
    ])
})
.onnx("OneHot")
.takes(Takes::Numbers)
.on(Role::Count)
.ranks(1, 5)
.no_gradient()
.drawn(|attrs, dice, _| {
    attrs.depth = 1 + dice.below(9) as i64;
    Some(vec![Operand::new(&[2], Role::Weight).of(dice.dtype(DType::FLOATS)?)])
});

attrs! {
    /// The attributes of `masked_fill`.
    pub struct MaskedFill {
        /// What is written where the mask is true.
        value: f32 = 0.0,
    } requires value
}

pub(super) const MASKED_FILL: Record<MaskedFill> =
    Record::<MaskedFill>::formula("masked_fill", "x mask", |attrs, args| {
        let y = args[0].unless(args[1], f64::from(attrs.value));
        require!(y.shape() == args[0].shape(), "the mask must broadcast to {:?}", args[0].shape());
        Ok(vec![y])
    })
    .takes(Takes::Anything)
    .drawn(|attrs, dice, x| {
        attrs.value = dice.pick(&[0.0, 1.0, 7.0, -1.5, -1e4, f32::NEG_INFINITY]);
        Some(vec![Operand::new(&dice.narrowed(&x.shape), Role::Any).of(DType::Bool)])
    });

fn scatter<'a>(x: Expr<'a>, axis: usize, reduction: Reduction, indices: Expr<'a>, updates: Expr<'a>) -> Expr<'a> {
    x.step(
        Primitive::ScatterElements(ScatterElements { axis: axis as i64, reduction }),
        &[x.value, indices.value, updates.value],
    )
}

pub(super) const SLICE_ASSIGN: Record<Slice> = Record::<Slice>::formula("slice_assign", "x values", |attrs, args| {
    let (x, values, shape) = (args[0], args[1], args[0].shape());
    let places = x.counting(DType::I32, &shape).apply(Primitive::Slice(attrs.clone()));
    require!(
        places.shape() == values.shape(),
        "the slice has shape {:?}, and the values {:?}",
        places.shape(),
        values.shape()
    );
    let [x, places, values] = [x, places, values].map(|part| part.reshape(&[elements(&part.shape())]));
    Ok(vec![scatter(x, 0, Reduction::None, places, values).reshape(&shape)])
})
.takes(Takes::Anything)
.ranks(1, MAX_RANK)
.drawn(|attrs, dice, x| {
    let starts: Shape = x.shape.iter().map(|&len| if dice.chance(40) { 0 } else { dice.below(len) }).collect();
    let ends: Shape = x.shape.iter().zip(&starts).map(|(&len, start)| len - dice.below(len - start)).collect();
    let steps: Shape = x.shape.iter().map(|_| dice.pick(&[1, 1, 1, 2, 3])).collect();
    (attrs.starts, attrs.ends, attrs.steps) = (signed(&starts), signed(&ends), Some(signed(&steps)));
    let shape: Shape = (0..x.rank()).map(|axis| (ends[axis] - starts[axis]).div_ceil(steps[axis])).collect();
    Some(vec![Operand::new(&shape, Role::Any)])
});

pub(super) const INDEX_ADD: Record<Gather> =
    Record::<Gather>::formula("index_add", "x indices values", |attrs, args| {
        let (axis, mut shape) = (shapes::axis(attrs.axis, args[0].rank())?, args[0].shape());
        shape[axis] = elements(&args[1].shape());
        require!(
            args[1].rank() == 1 && args[2].shape() == shape,
            "it takes a vector of indices, and values of shape {shape:?}"
        );
        Ok(vec![scatter(args[0], axis, Reduction::Add, args[1].on_axis(axis, shape.len()).expand(&shape), args[2])])
    })
    .on(Role::Dividend)
    .ranks(1, MAX_RANK)
    .summing()
    .drawn(|attrs, dice, x| {
        let (axis, mut shape) = (shapes::axis(attrs.axis, x.rank()).ok()?, x.shape.clone());
        let len = std::mem::replace(&mut shape[axis], dice.length(x.elements() / x.shape[axis].max(1)));
        (len > 0).then(|| vec![dice.indices(&shape[axis..=axis], len), Operand::new(&shape, Role::Dividend)])
    });
