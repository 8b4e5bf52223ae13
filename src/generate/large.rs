//! Cases of the sizes that models have, at which kernels take their fast paths.

use super::builder::Builder;
use super::data::{self, Role, Style};
use super::draw::Draw;
use super::drawn::Drawn;
use super::lengths::Scale;
use super::ops::Terms;
use super::rules::Rules;
use crate::{DType, Family, Feature, Op, Shape, Spec, Tensor};

/// The most work in one, in products, unless the options or the support say otherwise.
pub(super) const MOST_WORK: usize = 1 << 25;
/// In f64 the reference must be wider still, and is much slower.
const MOST_WORK_IN_F64: usize = 1 << 20;
const MOST_ELEMENTS: usize = 1 << 19;

/// What makes a case of an op large.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Bulk {
    Product,
    Convolution,
    /// Many channels of an image.
    Planes,
    /// Long lines along the axis that the op works on.
    Rows,
    Attention,
}

impl Bulk {
    pub fn of(rules: &Rules) -> Option<Self> {
        let has_axis = ["axis", "axes"].iter().any(|name| rules.op.attr_names().contains(name));
        Some(match rules.op {
            Op::Matmul(_) | Op::Gemm(_) | Op::Linear(_) | Op::MatmulInteger(_) => Self::Product,
            Op::Conv(_) | Op::ConvTranspose(_) => Self::Convolution,
            Op::Attention(_) => Self::Attention,
            Op::Sum(_) => Self::Rows,
            _ => match rules.op.family() {
                _ if rules.recipe.terms == Terms::Multiplied => return None,
                Family::Loss => Self::Rows,
                Family::Reduce | Family::Order | Family::Norm | Family::Statistic if has_axis => Self::Rows,
                Family::Pool | Family::Norm | Family::Statistic => Self::Planes,
                _ => return None,
            },
        })
    }
}

/// What was settled for a large case before its op is drawn.
#[derive(Clone, Copy, Default)]
pub(super) struct Plan {
    /// The length that the data does not give: columns, filters or keys.
    pub length: usize,
    /// The style of all operands that are summed or multiplied.
    style: Option<Style>,
    /// How many of the terms of one sum are not zero, and how many it has.
    thinning: Option<(usize, usize)>,
}

/// A length from `least` to about `most`: on, next to or between powers of two, and mostly at the low end.
fn tiled(draw: &mut Draw, least: usize, most: usize) -> usize {
    let mut tile = least;
    while tile < most && draw.chance(38) {
        tile *= 2;
    }
    let odd = draw.between(2, tile.max(3) - 1);
    let under = if tile > least { tile - 1 } else { tile + 3 };
    draw.weighted(&[(3, tile), (2, tile + 1), (2, under), (1, tile + tile / 2), (3, tile + odd)])
}

/// The batches, rows, inner length and columns of a product.
fn product(draw: &mut Draw) -> [usize; 4] {
    let (one, few, some, many) = ((1, 1), (2, 16), (16, 64), (64, 256));
    let ranges = draw.weighted(&[
        (22, [one, some, (16, 256), some]),
        (6, [few, some, some, some]),
        (9, [one, many, many, many]),
        (8, [one, (128, 256), (128, 512), (128, 256)]),
        (10, [one, one, (1024, 4096), (8, 128)]),
        (4, [one, (16, 256), (256, 4096), one]),
        (12, [one, few, (1024, 8192), few]),
        (14, [one, (16, 32), (256, 2048), (16, 32)]),
        (8, [one, (256, 4096), (16, 32), (16, 32)]),
        (7, [(32, 256), (8, 16), (8, 16), (8, 16)]),
    ]);
    ranges.map(|(least, most)| if most == 1 { 1 } else { tiled(draw, least, most) })
}

impl Builder<'_, '_> {
    pub fn is_large(&self) -> bool {
        self.scale == Scale::Model
    }

    /// A large case of the op of the builder's rules.
    pub fn large_case(&mut self, bulk: Bulk, backward: bool) -> Option<Drawn> {
        let (rules, is_wide) = (self.rules, self.generator.support.has_wide_sums);
        let is_half = |dtype| matches!(dtype, DType::F16 | DType::BF16);
        // Without wide sums, a long sum in 16 bits can be judged only if few of its terms are not zero.
        let can_be_thin =
            matches!(bulk, Bulk::Product | Bulk::Convolution) || matches!(rules.op, Op::Sum(_) | Op::Cumsum(_));
        let weight = |dtype| match dtype {
            DType::F32 => 11,
            _ if is_half(dtype) => 4 * usize::from(is_wide || can_be_thin),
            _ => 1,
        };
        let dtypes = if rules.floats.is_empty() { &rules.integers } else { &rules.floats };
        let weights: Vec<_> = dtypes.iter().map(|&dtype| (weight(dtype), dtype)).filter(|each| each.0 > 0).collect();
        let dtype = (!weights.is_empty()).then(|| self.draw.weighted(&weights))?;
        (self.scale, self.budget, self.reuse_rate) = (Scale::Model, MOST_ELEMENTS / 4, 0);
        // A view would gather the terms that are not zero into a few sums, which narrow ones cannot take.
        if (is_wide || !is_half(dtype)) && self.draw.chance(40) {
            (self.spare_nodes, self.view_rate) = (self.generator.max_nodes.min(3) - 1, 70);
        }
        let (shape, depth) = self.large_shape(bulk)?;
        let is_linear = can_be_thin || rules.recipe.role == Role::Any;
        if is_linear && dtype.is_float() {
            let terms = if dtype == DType::BF16 { 12 } else { 40 };
            let (style, terms) = match self.draw.below(10) {
                _ if is_half(dtype) && !is_wide => (Style::Signs, Some(terms)),
                0..5 => (if is_half(dtype) { Style::Signs } else { Style::Integers }, None),
                5 if !is_half(dtype) => (Style::Normal, None),
                // Terms of one sign and of every bit show a narrow accumulator, and rounded factors.
                5..8 => (Style::Fraction, Some(32)),
                _ => (Style::Normal, Some(terms)),
            };
            (self.plan.style, self.plan.thinning) =
                (Some(style), terms.filter(|_| can_be_thin).map(|terms| (terms, depth)));
        }
        (rules.recipe.start)(self, dtype, shape)?;
        let drawn = self.finish(backward && !is_half(dtype))?;
        let most = self.generator.max_work.min(if dtype == DType::F64 { MOST_WORK_IN_F64 } else { usize::MAX });
        (1..=most).contains(&drawn.case.work()).then_some(drawn)
    }

    /// The shape of the data, and about how many terms one sum has. It also plans the other length.
    fn large_shape(&mut self, bulk: Bulk) -> Option<(Shape, usize)> {
        let draw = &mut *self.draw;
        let (mut shape, depth, length) = match bulk {
            Bulk::Product => {
                let [batches, rows, depth, columns] = product(draw);
                (if batches > 1 { vec![batches, rows, depth] } else { vec![rows, depth] }, depth, columns)
            }
            Bulk::Convolution | Bulk::Planes => {
                let (channels, batch) = (tiled(draw, 16, 512), draw.pick(&[1, 1, 1, 2]));
                let (least, most) = if channels > 64 { (3, 9) } else { (5, 18) };
                let mut shape = vec![batch, channels];
                match draw.weighted(&[(86, 2), (10, 1), (4, 3)]) {
                    1 => shape.push(tiled(draw, 32, 256)),
                    2 => shape.extend([0; 2].map(|_| draw.between(least, most))),
                    _ => shape.extend([0; 3].map(|_| draw.between(3, 6))),
                }
                let filters = if draw.chance(35) { channels.min(128) } else { tiled(draw, 16, 256) };
                (shape, 4 * channels, filters)
            }
            Bulk::Rows => {
                let (few, long) = (draw.between(1, 4), tiled(draw, 1024, 8192));
                let tall = [tiled(draw, 32, 128), tiled(draw, 64, 256)];
                let shape = draw.weighted(&[(70, [few, long]), (15, [long, few]), (15, tall)]);
                (shape.to_vec(), shape[0].max(shape[1]), long)
            }
            Bulk::Attention => {
                let queries = if draw.chance(30) { draw.between(1, 4) } else { tiled(draw, 16, 128) };
                let keys = if queries < 24 { tiled(draw, 256, 2048) } else { tiled(draw, 64, 256) };
                (vec![1, draw.pick(&[1, 1, 2, 4]), queries, draw.pick(&[16, 32, 32, 40, 64, 64, 128])], keys, keys)
            }
        };
        self.plan.length = length;
        // An op that has only higher ranks gets axes of length 1 in front.
        let lengthens = matches!(bulk, Bulk::Product | Bulk::Rows) && self.draw.chance(20);
        let least = shape.len() + usize::from(lengthens);
        let rank = self.rules.ranks.iter().copied().find(|&rank| rank >= least)?;
        shape.splice(..0, std::iter::repeat_n(1, rank - shape.len()));
        Some((Shape::from_vec(shape), depth))
    }

    /// The values of an operand. The first input is the data.
    pub fn large_data(&mut self, spec: &Spec, role: Role, is_first: bool) -> Tensor {
        let is_term = matches!(role, Role::Any | Role::Weight | Role::Dividend | Role::Upstream);
        let style = match role {
            Role::Mask if !self.may(Feature::Nonfinite) => Style::Normal,
            _ => self.plan.style.filter(|_| is_term).unwrap_or(data::ordinary_style(role)),
        };
        let tensor = data::fill(spec, style, None, &mut self.draw.bulk);
        let Some(&width) = spec.shape.last().filter(|_| is_first && spec.dtype.is_float()) else { return tensor };
        if let Some((terms, depth)) = self.plan.thinning {
            return data::thinned(&tensor, terms, depth, &mut self.draw.bulk);
        }
        if !matches!(role, Role::Logit | Role::Compared) || width < 128 {
            return tensor;
        }
        // A kernel that goes through a row in blocks must cope with a late maximum, and with blocks that hold nothing.
        let (mut values, masks) = (tensor.to_vec::<f64>(), role == Role::Logit && self.wants(Feature::Nonfinite, 30));
        for row in values.chunks_mut(width) {
            let rng = &mut self.draw.bulk;
            if masks {
                let len = rng.usize(width / 8..width - 8);
                let start = [0, width - len, rng.usize(..width - len)][rng.usize(..3)];
                row[start..start + len].fill(f64::NEG_INFINITY);
            }
            if rng.bool() {
                row[width - 1 - rng.usize(..width / 8)] = 6.0 + 6.0 * rng.f64();
            }
        }
        Tensor::from_f64(spec.dtype, &spec.shape, &values)
    }
}
