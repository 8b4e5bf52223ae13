//! How each op is drawn. Most are drawn from their records; those with intricate shapes have a file here.

mod broadcast;
mod conv;
mod index;
mod matmul;
mod pool;
mod record;
mod reduce;
mod resize;
mod sample;
mod select;
mod solve;
mod view;
mod window;

pub(super) use self::sample::crops_and_overreaches;
use super::builder::{Builder, Value};
use super::data::Role;
use crate::{DType, Family, MAX_RANK, Op, Shape};

/// How many values go into one result, which limits the size at which it can be judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Terms {
    Few,
    Summed,
    Multiplied,
}

/// Draws the attributes and the other operands for the given data, and adds the node.
type DrawNode = fn(&mut Builder, Value) -> Option<Value>;
/// The same for the first op of a case, which also makes its data, of about this type and shape.
type DrawStart = fn(&mut Builder, DType, Shape) -> Option<Value>;

/// What the generator knows of one op.
#[derive(Clone, Copy, Debug)]
pub(super) struct Recipe {
    pub node: DrawNode,
    pub start: DrawStart,
    /// The least and the greatest rank of its data.
    pub ranks: (usize, usize),
    /// Its share of the cases.
    pub weight: usize,
    pub role: Role,
    pub terms: Terms,
    /// Whether its data is a batch, channels and spatial axes.
    pub image: bool,
    /// Whether it takes the integers that its record names without the flag `integer_math`.
    pub takes_integers: bool,
    /// Whether it can join two branches of a graph.
    pub joins: bool,
    /// The weight of the medium scale, and the percentage of empty data.
    pub medium: usize,
    pub empty: usize,
    /// The weight of cases that are the op behind views, and the percentage of cases with a twin.
    pub viewed: usize,
    pub twins: usize,
}

impl Recipe {
    fn new(least_rank: usize, weight: usize, node: DrawNode) -> Self {
        Self {
            node,
            start: |b, dtype, shape| {
                let data = b.operand(dtype, &shape, b.rules.recipe.role)?;
                (b.rules.recipe.node)(b, data)
            },
            ranks: (least_rank, MAX_RANK),
            weight,
            role: Role::Any,
            terms: Terms::Summed,
            image: false,
            takes_integers: false,
            joins: false,
            medium: 110,
            empty: 5,
            viewed: 45,
            twins: 4,
        }
    }

    fn moving(self) -> Self {
        Self { takes_integers: true, ..self }
    }

    fn view(self) -> Self {
        Self { terms: Terms::Few, ..self.moving() }
    }

    fn joining(self) -> Self {
        Self { joins: true, empty: 8, ..self }
    }

    fn on_images(self) -> Self {
        Self { image: true, ranks: (3, 5), empty: 2, viewed: 25, ..self }
    }

    fn of(self, role: Role) -> Self {
        Self { role, terms: if role == Role::Factor { Terms::Multiplied } else { self.terms }, ..self }
    }
}

/// The recipe of an op; `None` for one that is only a part of formulas.
pub(super) fn recipe(op: &Op) -> Option<Recipe> {
    let (new, about) = (Recipe::new, op.about());
    Some(match op {
        Op::Resize(_) => Recipe {
            start: resize::start,
            image: true,
            medium: 150,
            empty: 2,
            viewed: 12,
            twins: 14,
            ..new(1, 24, resize::resize)
        },
        Op::Gather(_) => new(1, 4, |b, x| index::take(b, x, Op::Gather)).moving(),
        Op::IndexSelect(_) => new(1, 3, |b, x| index::take(b, x, Op::IndexSelect)).moving(),
        Op::GatherElements(_) => new(1, 3, index::gather_elements).moving(),
        Op::GatherNd(_) => new(1, 2, index::gather_nd).moving(),
        Op::ScatterElements(_) => new(1, 3, index::scatter_elements).moving().of(Role::Dividend),
        Op::ScatterNd(_) => new(1, 3, index::scatter_nd).moving().of(Role::Dividend),
        // Its data is no float, so it only ever starts a graph.
        Op::Dequantize(_) => Recipe { start: index::dequantize, ..new(0, 2, |_, _| None) },
        Op::Add(_) | Op::Sub(_) => new(0, 2, |b, x| broadcast::binary(b, x, Role::Any)).joining(),
        Op::Mul(_) => new(0, 2, |b, x| broadcast::binary(b, x, Role::Weight)).joining(),
        Op::Div(_) => Recipe { empty: 7, ..new(0, 2, broadcast::div).of(Role::Dividend) },
        Op::Expand(_) => new(0, 2, broadcast::expand).moving(),
        Op::Sum(_) => new(0, 2, |b, x| reduce::fold(b, x, Op::Sum)),
        Op::Permute(_) => new(0, 1, view::permute).view(),
        Op::Reshape(_) => new(0, 1, view::reshape).view(),
        Op::Slice(_) => new(1, 2, view::slice).view(),
        Op::Flip(_) => new(1, 1, view::flip).view(),
        Op::Concat(_) => new(1, 2, view::concat).view().joining(),
        Op::Tile(_) => new(0, 1, view::tile).moving(),
        Op::Cast(_) => Recipe { terms: Terms::Few, ..new(0, 1, view::cast) },
        Op::MaxPool(_) => new(3, 3, pool::max_pool).on_images().of(Role::Compared),
        Op::AvgPool(_) => new(3, 3, pool::avg_pool).on_images(),
        Op::AdaptiveAvgPool(_) => new(3, 2, pool::adaptive).on_images(),
        Op::Conv(_) => new(3, 4, conv::conv).on_images(),
        Op::ConvTranspose(_) => new(3, 4, conv::conv_transpose).on_images(),
        Op::Mean(_) => new(0, 1, |b, x| reduce::fold(b, x, Op::Mean)),
        Op::Prod(_) => new(0, 1, |b, x| reduce::fold(b, x, Op::Prod)).of(Role::Factor),
        Op::Max(_) => new(0, 1, |b, x| reduce::fold(b, x, Op::Max)).of(Role::Compared),
        Op::Min(_) => new(0, 1, |b, x| reduce::fold(b, x, Op::Min)).of(Role::Compared),
        Op::Cumsum(_) => new(1, 1, |b, x| reduce::scan(b, x, Op::Cumsum)),
        Op::Cumprod(_) => new(1, 1, |b, x| reduce::scan(b, x, Op::Cumprod)).of(Role::Factor),
        Op::Softmax(_) => new(1, 1, |b, x| reduce::softmax(b, x, Op::Softmax)).of(Role::Logit),
        Op::LogSoftmax(_) => new(1, 1, |b, x| reduce::softmax(b, x, Op::LogSoftmax)).of(Role::Logit),
        Op::Matmul(_) => new(1, 5, matmul::matmul),
        Op::GridSample(_) => new(3, 4, sample::grid_sample).on_images(),
        Op::Pad(_) => new(1, 3, sample::pad).moving(),
        Op::Where(_) => new(0, 2, select::choose).moving().joining(),
        Op::Maximum(_) | Op::Minimum(_) => {
            new(0, 1, |b, x| broadcast::binary(b, x, Role::Compared)).joining().of(Role::Compared)
        }
        Op::Remainder(_) => new(0, 2, select::remainder).of(Role::Dividend),
        _ if op.family() == Family::Formula => return None,
        _ => Recipe {
            ranks: about.ranks,
            terms: if about.sums { Terms::Summed } else { Terms::Few },
            takes_integers: true,
            ..new(0, if about.sums { 2 } else { 1 }, record::node).of(about.role)
        },
    })
}

/// A value for an attribute that fills what lies outside the tensor.
fn fill_value(b: &mut Builder, name: &str) -> f32 {
    let drawn = if b.wants(crate::Feature::FillValue, 60) { b.draw.pick(&[1.0, -1.5, 10.0, 0.1, -7.0]) } else { 0.0 };
    b.number(name, drawn)
}
