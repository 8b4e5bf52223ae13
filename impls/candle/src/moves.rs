//! Ops that move data. candle's indexing asks for contiguous operands; `contiguous` leaves an offset as it is.

use candle_core::{Module, Tensor};
use candle_nn::{Embedding, ops};
use opdiff_oracle::ops::{PadMode, Reduction};

use crate::rows::attrs::{axes, axis, count, counts, expanded, margins, only, permutation, ranges, refuse, require};
use crate::rows::rows;
use crate::value::call;

rows! { _ =>
    Gather(attrs) [x indices] {
        "without": ["negative_index"], "any_of": [{"index_ranks": [1]}, {"ranks": [2], "axis": [0, -2]}],
    } => match (x.shape(), axis(attrs.axis, x.rank())?) {
        (&[_, width], 0) => call!(x, indices; width => Embedding::new(x.contiguous()?, width).forward(&indices)?),
        (_, axis) if indices.rank() == 1 => call!(x, indices; axis => x.contiguous()?.index_select(&indices, axis)?),
        _ => refuse("indices of a rank other than 1, outside an embedding"),
    };
    IndexSelect(attrs) [x indices] {"without": ["negative_index"]} => call!(
        x, indices; axis = axis(attrs.axis, x.rank())? => x.contiguous()?.index_select(&indices.flatten_all()?, axis)?
    );
    GatherElements(attrs) [x indices] {"without": ["negative_index"]} =>
        call!(x, indices; axis = axis(attrs.axis, x.rank())? => x.contiguous()?.gather(&indices.contiguous()?, axis)?);
    ScatterElements(attrs) [x indices new] {
        "reduction": ["none", "add"], "without": ["negative_index", "narrow_indices"],
    } => match (attrs.reduction, axis(attrs.axis, x.rank())?) {
        (Reduction::Add, axis) =>
            call!(x, indices, new; axis => x.scatter_add(&indices.contiguous()?, &new.contiguous()?, axis)?),
        (_, axis) => call!(x, indices, new; axis => x.scatter(&indices.contiguous()?, &new.contiguous()?, axis)?),
    };
    IndexAdd(attrs) [x indices new] {} => call!(
        x, indices, new; axis = axis(attrs.axis, x.rank())? => x.index_add(&indices, &new.contiguous()?, axis)?
    );
    Expand(attrs) [x] {} => call!(x; shape = expanded(x.shape(), &counts(&attrs.shape)?) => x.expand(shape)?);
    Permute(attrs) [x] {} => match permutation(&attrs.perm, x.rank())? {
        order if order == [1, 0] => call!(x => x.t()?),
        order => call!(x; order => x.permute(order)?),
    };
    Reshape(attrs) [x] {} => call!(x; shape = counts(&attrs.shape)? => x.reshape(shape)?);
    Slice(attrs) [x] {"steps": [1]} => {
        let ranges = ranges(attrs, x.shape())?.into_iter().enumerate();
        let cuts: Vec<_> = ranges.filter(|(axis, (range, _))| range.len() < x.shape()[*axis]).collect();
        cuts.into_iter().try_fold(call!(x => x.clone())?, |x, (axis, (range, _))| {
            call!(x; axis, start = range.start, len = range.len() => x.narrow(axis, start, len)?)
        })
    };
    SliceAssign(attrs) [x new] {"steps": [1], "without": ["empty"]} => {
        let (ranges, steps): (Vec<_>, Vec<_>) = ranges(attrs, x.shape())?.into_iter().unzip();
        only(steps.iter().all(|&step| step == 1), "a step other than 1")?;
        call!(x, new; ranges => x.slice_assign(&ranges, &new)?)
    };
    Flip(attrs) [x] {} => call!(x; axes = axes(Some(&attrs.axes), x.rank())? => x.contiguous()?.flip(&axes)?);
    Concat(attrs) [* parts] {} => call!(parts; axis = axis(attrs.axis, parts[0].rank())? => Tensor::cat(&parts, axis)?);
    Split(attrs) [x] {"without": ["empty"]} => {
        let axis = axis(attrs.axis, x.rank())?;
        let count = attrs.num_outputs.map(count).transpose()?.filter(|&count| x.shape()[axis].is_multiple_of(count));
        count.map_or_else(|| refuse("parts of unequal length"), |count| call!(x; count, axis => x.chunk(count, axis)?))
    };
    Tile(attrs) [x] {} => {
        require(attrs.repeats.len() == x.rank(), "it takes a count for each axis")?;
        call!(x; repeats = counts(&attrs.repeats)? => x.repeat(repeats)?)
    };
    Pad(attrs) [x] {
        "without": ["negative_pad"],
        "any_of": [{"mode": ["constant"], "constant_value": [0]}, {"mode": ["edge"], "without": ["empty"]}],
    } => {
        let mut padded = margins(attrs, x.rank())?.into_iter().enumerate().filter(|(_, pair)| *pair != (0, 0));
        padded.try_fold(call!(x => x.clone())?, |x, (axis, (before, after))| match attrs.mode {
            PadMode::Edge => call!(x; axis, before, after => x.pad_with_same(axis, before, after)?),
            _ => call!(x; axis, before, after => x.pad_with_zeros(axis, before, after)?),
        })
    };
    Squeeze(attrs) [x] {} => {
        let mut axes = axes(attrs.axes.as_deref(), x.rank())?;
        axes.sort_unstable();
        axes.into_iter().rev().try_fold(x, |x, axis| call!(x; axis => x.squeeze(axis)?))
    };
    Unsqueeze(attrs) [x] {} => {
        let mut axes = axes(Some(&attrs.axes), x.rank() + attrs.axes.len())?;
        axes.sort_unstable();
        axes.into_iter().try_fold(x, |x, axis| call!(x; axis => x.unsqueeze(axis)?))
    };
    Flatten(attrs) [x] {"without": ["first_axis"]} => {
        only(attrs.axis < x.rank() as i64, "a matrix of one column")?;
        call!(x; last = axis(attrs.axis, x.rank())? - 1 => x.flatten_to(last)?.flatten_from(1)?)
    };
    DepthToSpace(attrs) [x] {"mode": ["crd"]} =>
        call!(x; side = count(attrs.blocksize)? => ops::pixel_shuffle(&x, side)?);
    SpaceToDepth(attrs) [x] {"mode": ["crd"]} =>
        call!(x; side = count(attrs.blocksize)? => ops::pixel_unshuffle(&x, side)?);
}
