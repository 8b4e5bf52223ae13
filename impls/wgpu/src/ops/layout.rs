//! Ops that rearrange data. Most only make a view, which the next step reads through its strides.

use opdiff_oracle::ops::Slice;
use opdiff_oracle::{Shape, Spec};

use super::Lowered;
use crate::program::Program;
use crate::view::{self, View};

pub(super) fn expand(x: &View, out: &Spec) -> Lowered {
    let x = x.clone();
    Lowered::new(x.stretched(&out.shape), move |program, upstream, _| program.unbroadcast(upstream, &x))
}

pub(super) fn permute(perm: Option<&[i64]>, x: &View) -> Lowered {
    let order = if perm.is_some() { view::axes(perm, x.rank()) } else { (0..x.rank()).rev().collect() };
    let mut inverse: Shape = (0..x.rank()).collect();
    inverse.sort_by_key(|&axis| order[axis]);
    Lowered::new(x.permuted(&order), move |_, upstream, _| upstream.permuted(&inverse))
}

pub(super) fn reshape(program: &mut Program, x: &View, out: &Spec) -> Lowered {
    let shape = x.shape.clone();
    Lowered::new(program.dense(x, &out.shape), move |program, upstream, _| program.dense(upstream, &shape))
}

pub(super) fn flip(axes: &[i64], x: &View) -> Lowered {
    let axes = view::axes(Some(axes), x.rank());
    let flipped = move |whole: &View| {
        let reverse = |view: View, &axis: &usize| {
            let len = view.shape[axis];
            view.sliced(axis, len.saturating_sub(1), -1, len)
        };
        axes.iter().fold(whole.clone(), reverse)
    };
    Lowered::new(flipped(x), move |_, upstream, _| flipped(upstream))
}

pub(super) fn slice(attrs: &Slice, x: &View, out: &Spec) -> Lowered {
    let cut = |(at, &start): (usize, &i64)| {
        let axis = attrs.axes.as_ref().map_or(at, |axes| view::axis(axes[at], x.rank()));
        let len = x.shape[axis] as i64;
        let start = if start < 0 { start + len } else { start }.min(len - 1).max(0);
        (axis, start as usize, attrs.steps.as_ref().map_or(1, |steps| steps[at]), out.shape[axis])
    };
    let cuts: Vec<_> = attrs.starts.iter().enumerate().map(cut).collect();
    let part = move |whole: &View| {
        cuts.iter().fold(whole.clone(), |view, &(axis, start, step, len)| view.sliced(axis, start, step, len))
    };
    let shape = x.shape.clone();
    Lowered::new(part(x), move |program, upstream, _| {
        let grad = program.zeros(upstream.dtype, &shape);
        View { ready: program.copy_into(upstream, &part(&grad)), ..grad }
    })
}

pub(super) fn concat(program: &mut Program, axis: i64, args: &[View], out: &Spec) -> Lowered {
    let (axis, mut starts) = (view::axis(axis, out.rank()), vec![0]);
    for (arg, view) in args.iter().enumerate() {
        starts.push(starts[arg] + view.shape[axis]);
    }
    let part =
        move |whole: &View, arg: usize| whole.clone().sliced(axis, starts[arg], 1, starts[arg + 1] - starts[arg]);
    let whole = program.zeros(out.dtype, &out.shape);
    let ready = args.iter().enumerate().map(|(arg, view)| program.copy_into(view, &part(&whole, arg))).max();
    Lowered::new(View { ready: ready.unwrap_or(0), ..whole }, move |_, upstream, arg| part(upstream, arg))
}

pub(super) fn tile(program: &mut Program, repeats: &[i64], x: &View, out: &Spec) -> Lowered {
    let shape = x.shape.clone();
    if out.elements() == 0 {
        let result = program.zeros(out.dtype, &out.shape);
        return Lowered::new(result, move |program, upstream, _| program.zeros(upstream.dtype, &shape));
    }
    // Each axis gets one in front of it that counts its copies.
    let copies =
        repeats.iter().enumerate().fold(x.clone(), |view, (axis, &times)| view.repeated(2 * axis, times as usize));
    Lowered::new(program.dense(&copies, &out.shape), move |program, upstream, _| {
        let grads = program.dense(upstream, &copies.shape);
        program.sum(&grads, |axis| axis % 2 == 0, grads.dtype, &shape)
    })
}
