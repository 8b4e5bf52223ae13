//! The ops that rearrange data of any kind.

use burn::tensor::ops::PadMode;
use burn::tensor::{Bool, Slice, Tensor};
use opdiff_oracle::ops;

use crate::Result;
use crate::call::call;
use crate::functions::NUMBERS;
use crate::rows::attrs::{axes, axis, count, counts, expanded, margins, only, permutation, ranges, refuse, require};
use crate::rows::{Literal, rows};

/// burn has no scalars. Ops without an axis take one as a tensor of shape `[1]`.
const RANKS: [usize; 6] = [1, 2, 3, 4, 5, 6];

rows! { _ =>
    Reshape(attrs) [x] {} => x.reshape(&counts(&attrs.shape)?);
    Expand(attrs) [x] {} => {
        let shape = expanded(&x.shape, &counts(&attrs.shape)?);
        x.expand(&shape)
    };
    Permute(attrs) [x] {"ranks": RANKS} => {
        let order = permutation(&attrs.perm, x.rank())?;
        require(order.len() == x.rank(), "it takes each axis once")?;
        let (rank, order) = (x.rank(), attrs.perm.clone().unwrap_or(order.iter().map(|&axis| axis as i64).collect()));
        call!(anything(x) [D = rank] x: Tensor<D, K>; order => x.permute::<i64>(order.try_into().unwrap()))
    };
    Flip(attrs) [x] {"ranks": RANKS} => {
        let (rank, count, axes) = (x.rank(), attrs.axes.len(), attrs.axes.clone());
        call!(
            anything(x) [D = rank, N = count in 0 1 2 3 4 5 6] x: Tensor<D, K>;
            axes => x.flip(<[i64; N]>::try_from(axes).unwrap())
        )
    };
    Slice(attrs) [x] {"ranks": RANKS} => call!(anything x; slices = slices(attrs, &x.shape)? => x.slice(&slices));
    SliceAssign(attrs) [x new] {} =>
        call!(anything x, new; slices = slices(attrs, &x.shape)? => x.slice_assign(&slices, new));
    Concat(attrs) [* parts] {} => {
        let rank = parts[0].rank();
        call!(anything(parts[0]) [D = rank] parts: Vec<Tensor<D, K>>; axis = attrs.axis => Tensor::cat(parts, axis))
    };
    Split(attrs) [x] {"without": ["empty"]} => match (&attrs.split, attrs.num_outputs) {
        (Some(sizes), _) => call!(anything x; sizes = counts(sizes)?, axis = attrs.axis => x.split_with_sizes(sizes, axis)),
        (None, parts) => call!(anything x; parts = count(parts.unwrap_or(1))?, axis = attrs.axis => x.chunk(parts, axis)),
    };
    Tile(attrs) [x] {"ranks": RANKS} => {
        require(attrs.repeats.len() == x.rank(), "it takes a count for each axis")?;
        call!(anything x; repeats = counts(&attrs.repeats)? => x.repeat(&repeats))
    };
    Squeeze(attrs) [x] {} => {
        let mut axes = axes(attrs.axes.as_deref(), x.rank())?;
        axes.retain(|&axis| x.shape[axis] == 1);
        only(!axes.is_empty(), "nothing to squeeze")?;
        let (from, to) = (x.rank(), x.rank() - axes.len());
        call!(anything(x) [D = from, E = to] x: Tensor<D, K>; axes => x.squeeze_dims::<E>(&axes))
    };
    Unsqueeze(attrs) [x] {"ranks": RANKS} => {
        let (from, to) = (x.rank(), x.rank() + attrs.axes.len());
        let axes = axes(Some(&attrs.axes), to)?;
        call!(anything(x) [D = from, E = to] x: Tensor<D, K>; axes => x.unsqueeze_dims::<E>(&axes))
    };
    Flatten(attrs) [x] {"ranks": [2, 3, 4, 5, 6], "axis": [1]} => {
        let (rank, first) = (x.rank(), axis(attrs.axis, x.rank())?);
        call!(anything(x) [D = rank] x: Tensor<D, K>; first => x.flatten::<2>(first, -1))
    };
    Where(_) [condition a b] {} => {
        let rank = condition.held_rank().max(a.rank()).max(b.rank());
        let (condition, a, b) = (condition.unsqueezed(rank)?, a.unsqueezed(rank)?, b.unsqueezed(rank)?);
        call!(anything(a) [D = rank] condition: Tensor<D, Bool>, a: Tensor<D, K>, b: Tensor<D, K> => b.mask_where(condition, a))
    };
    MaskedFill(attrs) [x mask] {"dtypes": NUMBERS} => {
        let rank = x.held_rank();
        let (mask, value) = (mask.unsqueezed(rank)?, f64::from(attrs.value));
        call!(numbers(x) [D = rank] x: Tensor<D, K>, mask: Tensor<D, Bool>; value => x.mask_fill(mask, value))
    };
    Trilu(attrs) [x] {"dtypes": NUMBERS} => match attrs.upper {
        true => call!(numbers x; diagonal = attrs.k => x.triu(diagonal)),
        false => call!(numbers x; diagonal = attrs.k => x.tril(diagonal)),
    };
    Pad(attrs) [x] {
        "dtypes": NUMBERS, "ranks": RANKS, "without": ["negative_pad"],
        "any_of": [{"mode": ["constant", "edge"]}, {"mode": ["reflect"], "without": ["wide_pads"]}],
    } => match (attrs.mode, margins(attrs, x.rank())?) {
        (ops::PadMode::Constant, pairs) =>
            call!(numbers x; pairs, value = attrs.constant_value => x.pad(pairs, PadMode::Constant(value))),
        (ops::PadMode::Reflect, pairs) => call!(numbers x; pairs => x.pad(pairs, PadMode::Reflect)),
        (ops::PadMode::Edge, pairs) => call!(numbers x; pairs => x.pad(pairs, PadMode::Edge)),
        _ => refuse("this padding mode"),
    };
}

impl Literal for Slice {
    fn literal(&self) -> String {
        format!("Slice::new({}, {:?}, {})", self.start, self.end, self.step)
    }
}

fn slices(attrs: &ops::Slice, shape: &[usize]) -> Result<Vec<Slice>> {
    let slice = |(range, step): (std::ops::Range<usize>, i64)| {
        Slice::new(range.start as isize, Some(range.end as isize), step as isize)
    };
    Ok(ranges(attrs, shape)?.into_iter().map(slice).collect())
}
