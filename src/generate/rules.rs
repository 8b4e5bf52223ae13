//! What the support and the options leave of each op.

use serde_json::Value;

use super::Options;
use super::ops::{self, Recipe};
use crate::{DType, Feature, MAX_RANK, Op, OpSupport, Spec, Support};

/// A set of flags.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Flags(pub u128);

const _: () = assert!(Feature::ALL.len() <= 128);

impl Flags {
    fn of<'a>(flags: impl IntoIterator<Item = &'a Feature>) -> Self {
        Self(flags.into_iter().fold(0, |bits, &flag| bits | 1 << flag as u32))
    }

    #[inline]
    pub fn has(self, flag: Feature) -> bool {
        self.0 >> flag as u32 & 1 == 1
    }
}

/// One allowed combination of one op: a leaf of its `any_of` tree with all that lies above it.
#[derive(Clone, Debug)]
pub(super) struct Rules {
    pub op: Op,
    pub recipe: Recipe,
    pub floats: Vec<DType>,
    pub integers: Vec<DType>,
    /// Of the indices, or of the quantized data.
    pub index_dtypes: Vec<DType>,
    pub ranks: Vec<usize>,
    pub index_ranks: Vec<usize>,
    pub without: Flags,
    pub with: Flags,
    pub narrowed: OpSupport,
}

fn within<T: PartialEq>(allowed: &Option<Vec<T>>, value: &T) -> bool {
    allowed.as_ref().is_none_or(|allowed| allowed.contains(value))
}

fn both<T: Clone + PartialEq>(outer: &Option<Vec<T>>, inner: &Option<Vec<T>>) -> Option<Vec<T>> {
    let Some(inner) = inner else { return outer.clone() };
    Some(inner.iter().filter(|value| within(outer, value)).cloned().collect())
}

fn leaves(outer: &OpSupport) -> Vec<OpSupport> {
    if outer.any_of.is_empty() {
        return vec![outer.clone()];
    }
    let join = |inner: &OpSupport| {
        let mut joined = inner.clone();
        joined.dtypes = both(&outer.dtypes, &inner.dtypes);
        joined.index_dtypes = both(&outer.index_dtypes, &inner.index_dtypes);
        joined.ranks = both(&outer.ranks, &inner.ranks);
        joined.index_ranks = both(&outer.index_ranks, &inner.index_ranks);
        joined.backward_args = both(&outer.backward_args, &inner.backward_args);
        joined.backward = outer.backward.filter(|&backward| !backward).or(inner.backward);
        joined.without.extend(&outer.without);
        joined.with.extend(&outer.with);
        for (name, values) in &outer.attrs {
            joined.attrs.entry(name.clone()).or_insert_with(|| values.clone());
        }
        leaves(&joined)
    };
    outer.any_of.iter().flat_map(join).collect()
}

impl Rules {
    /// The combinations of an op; none if it is not supported.
    pub fn of(name: &str, support: &Support, options: &Options) -> Vec<Self> {
        let (Some(narrowed), Ok(op)) = (support.ops.get(name), Op::named(name)) else { return Vec::new() };
        let Some(recipe) = ops::recipe(&op) else { return Vec::new() };
        leaves(narrowed).into_iter().map(|leaf| Self::new(op.clone(), recipe, leaf, support, options)).collect()
    }

    fn new(op: Op, recipe: Recipe, narrowed: OpSupport, support: &Support, options: &Options) -> Self {
        let asked = |dtype: &DType| options.dtypes.is_empty() || options.dtypes.contains(dtype);
        let is_cast = matches!(op, Op::Cast(_));
        let usable = |dtypes: &[DType], floats: bool| -> Vec<DType> {
            let is_taken = |dtype: &DType| {
                op.about().takes.has(*dtype) && (!dtype.is_quantized() || is_cast) && within(&narrowed.dtypes, dtype)
            };
            let fits = |dtype: &DType| dtype.is_float() == floats && asked(dtype) && is_taken(dtype);
            DType::ALL.iter().copied().filter(|dtype| dtypes.contains(dtype) && fits(dtype)).collect()
        };
        let takes_integers = recipe.takes_integers || support.also.contains(&Feature::IntegerMath);
        let integers = support.integer_dtypes.as_deref().filter(|_| takes_integers).unwrap_or_default();
        let mut index_dtypes: Vec<DType> = match op {
            Op::Dequantize(_) => {
                let named = support.dtypes.iter().chain(support.integer_dtypes.iter().flatten());
                let later = named.filter(|dtype| dtype.is_quantized() || matches!(dtype, DType::I16 | DType::U16));
                [DType::I8, DType::U8, DType::I32].iter().chain(later).copied().collect()
            }
            _ => [DType::I64, DType::I32].into_iter().filter(|dtype| within(&support.index_dtypes, dtype)).collect(),
        };
        index_dtypes.retain(|dtype| within(&narrowed.index_dtypes, dtype));
        let ranks = |least: usize, most: usize, own: &Option<Vec<usize>>| -> Vec<usize> {
            (least..=most).filter(|rank| within(own, rank) && within(&support.ranks, rank)).collect()
        };
        let mut data_ranks = ranks(recipe.ranks.0, recipe.ranks.1, &narrowed.ranks);
        data_ranks.retain(|&rank| options.rank.is_none_or(|fixed| fixed == rank));
        let unasked = Feature::OPT_IN.iter().filter(|flag| !support.also.contains(flag));
        Self {
            floats: usable(&support.dtypes, true),
            integers: usable(integers, false),
            index_dtypes,
            ranks: data_ranks,
            index_ranks: ranks(0, MAX_RANK, &narrowed.index_ranks),
            without: Flags::of(support.without.iter().chain(&narrowed.without).chain(unasked)),
            with: Flags::of(&narrowed.with),
            op,
            recipe,
            narrowed,
        }
    }

    /// Whether a value can be the op's data.
    pub fn takes(&self, data: &Spec) -> bool {
        self.ranks.contains(&data.rank()) && (self.floats.contains(&data.dtype) || self.integers.contains(&data.dtype))
    }

    /// Whether the operand at this position may take a gradient.
    pub fn differentiates(&self, position: usize) -> bool {
        self.narrowed.backward != Some(false) && within(&self.narrowed.backward_args, &position)
    }

    /// The allowed values of an attribute, if it is narrowed.
    #[inline]
    pub fn listed(&self, name: &str) -> Option<&[Value]> {
        self.narrowed.attrs.get(name).map(Vec::as_slice)
    }
}
