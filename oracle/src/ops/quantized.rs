//! Quantization, and products of quantized matrices.

use super::expr::Expr;
use super::record::{Dice, Operand, Record, Role, Takes};
use crate::bound::Extreme;
use crate::primitive::{Cast, Fold, Gather, Primitive, Reduce, Relation, Stairs};
use crate::tensor::attrs::{NoAttrs, attrs};
use crate::tensor::{require, shapes};
use crate::{DType, Feature, Invalid, Shape, Spec};

type Plain = Record<NoAttrs>;

/// The level nearest to `steps` from the zero point, within the range of `dtype`.
fn level<'a>(steps: Expr<'a>, zero: Option<Expr<'a>>, dtype: DType) -> Expr<'a> {
    let (whole, (least, greatest)) = (steps.apply(Primitive::Stairs(Stairs::Round)).cast(DType::F32), dtype.range());
    zero.map_or(whole, |zero| whole + zero.cast(DType::F32)).clamp(least as f64, greatest as f64).cast(dtype)
}

attrs! {
    /// The attributes of `quantize`.
    pub struct Quantize {
        /// The axis along which the scale varies. Without effect if there is one scale.
        axis: i64 = 1 => Domain::Axis,
        /// If above 0, the scale has the rank of `x`, and one value for each block of this many along the axis.
        block_size: i64 = 0,
        /// The dtype of the levels where there is no zero point. Left out, `u8`.
        output_dtype: Option<DType> = None => Domain::Fixed,
        /// For an 8-bit float: whether a value beyond its range becomes the largest one.
        saturate: bool = true,
    }
}

impl Quantize {
    /// A scale or a zero point, in a shape that broadcasts to that of `x`.
    fn spread<'a>(&self, values: Expr<'a>, x: &[usize]) -> Result<Expr<'a>, Invalid> {
        let (block, given) = (shapes::count("block_size", self.block_size, 0)?, values.shape());
        if block == 0 && given.iter().all(|&len| len == 1) {
            return Ok(values.reshape(&[]));
        }
        let (axis, mut blocks) = (shapes::axis(self.axis, x.len())?, Shape::from_slice(x));
        if block == 0 {
            require!(given[..] == x[axis..=axis], "shape {given:?} does not fit an axis of length {}", x[axis]);
            return Ok(values.on_axis(axis, x.len()));
        }
        blocks[axis] = x[axis].div_ceil(block);
        require!(given == blocks, "blocks of {block} need shape {blocks:?}, not {given:?}");
        let numbers =
            values.constant(DType::I32, &x[axis..=axis], (0..x[axis]).map(|step| (step / block) as f64).collect());
        Ok(values.with(Primitive::Gather(false, Gather { axis: axis as i64 }), numbers))
    }
}

pub(super) const QUANTIZE: Record<Quantize> =
    Record::<Quantize>::formula("quantize", "x scale zero_point?", |attrs, args| {
        let (x, to) = (args[0], args.get(2).map(|zero| zero.dtype()).or(attrs.output_dtype).unwrap_or(DType::U8));
        require!(to.is_quantized() || (to.is_integer() && to.size() <= 2), "{to} is no dtype of levels");
        let steps = x / attrs.spread(args[1], &x.shape())?;
        let zero = args.get(2).map(|&zero| attrs.spread(zero, &x.shape())).transpose()?;
        if !to.is_float() {
            return Ok(vec![level(steps, zero, to)]);
        }
        let shifted = zero.map_or(steps, |zero| steps + zero.cast(x.dtype()));
        Ok(vec![shifted.apply(Primitive::Cast(Cast { to, saturate: attrs.saturate }))])
    })
    .onnx("QuantizeLinear")
    .on(Role::Argument)
    .no_gradient()
    .drawn(|attrs, dice, x| {
        use DType::{F8E4M3, F8E5M2, I4, I8, I16, U4, U8, U16};
        let levels = dice.dtype(&[I8, U8, I8, U8, I16, U16, I4, U4, F8E4M3, F8E5M2])?;
        let mut shape = Shape::new();
        if let Some(axis) = shapes::axis(attrs.axis, x.rank()).ok().filter(|_| dice.wants(Feature::PerAxis, 60)) {
            shape.push(x.shape[axis]);
            if dice.wants(Feature::Blocked, 40) {
                let block = 1 + dice.below(x.shape[axis]);
                (attrs.block_size, shape) = (block as i64, x.shape.clone());
                shape[axis] = shape[axis].div_ceil(block);
            }
        }
        let zero = (!levels.is_float() && dice.chance(75)).then(|| Operand::new(&shape, Role::Weight).of(levels));
        (attrs.output_dtype, attrs.saturate) = (zero.is_none().then_some(levels), attrs.saturate || !levels.is_float());
        Some([scales(dice, &shape)].into_iter().chain(zero).collect())
    });

/// Powers of two, which make exact halves, or else any positive values.
fn scales(dice: &mut dyn Dice, shape: &[usize]) -> Operand {
    let values = dice
        .chance(50)
        .then(|| (0..shape.iter().product()).map(|_: usize| dice.pick(&[0.03125, 0.25, 0.5, 1.0, 2.0])).collect());
    Operand { values, ..Operand::new(shape, Role::Fraction) }
}

pub(super) const DYNAMIC_QUANTIZE: Plain = Plain::formula("dynamic_quantize", "x", |_, args| {
    let x = args[0].cast(DType::F32);
    let [low, high] = [Extreme::Min, Extreme::Max].map(|end| {
        x.reduce(Fold::Extreme(end), &Reduce { axes: None, keepdims: false }).with(Primitive::Extremum(end), 0.0)
    });
    let scale = ((high - low) / 255.0).unless(high.is(Relation::Equal, low), 1.0);
    let zero = level(-low / scale, None, DType::U8);
    Ok(vec![level(x / scale, Some(zero), DType::U8), scale, zero])
})
.onnx("DynamicQuantizeLinear")
.on(Role::Dividend)
.no_gradient();

/// One value, or one for each row of a left operand.
fn by_row(values: Expr) -> Expr {
    if let [rows @ (2..)] = values.shape()[..] { values.reshape(&[rows, 1]) } else { values }
}

/// The product of two matrices of levels, each less its zero point. `f64` holds it exactly.
fn exact_product<'a>(
    a: Expr<'a>,
    a_zero: Option<Expr<'a>>,
    b: Expr<'a>,
    b_zero: Option<Expr<'a>>,
) -> Result<Expr<'a>, Invalid> {
    require!(Takes::Bytes.has(b.dtype()), "it takes i8 or u8, not {}", b.dtype());
    let sides = [(a, a_zero.map(by_row)), (b, b_zero)];
    require!(
        sides.iter().all(|(x, zero)| zero.is_none_or(|zero| zero.dtype() == x.dtype())),
        "a zero point must have its matrix's dtype"
    );
    let [a, b] =
        sides.map(|(x, zero)| zero.map_or(x.cast(DType::F64), |zero| x.cast(DType::F64) - zero.cast(DType::F64)));
    Ok(a.matmul(b))
}

/// The right matrix, and the shape of its zero point: one value, or one for each column.
fn right_matrix(dice: &mut dyn Dice, a: &Spec) -> Option<(Operand, Shape)> {
    let depth = a.shape[a.rank() - 1];
    let columns = dice.length(depth.max(a.elements() / depth.max(1)));
    let shape = [&dice.narrowed(&a.shape[..a.rank() - 2])[..], &[depth, columns]].concat();
    let by_column = (shape.len() == 2 && dice.chance(40)).then_some(columns);
    Some((Operand::new(&shape, Role::Any).of(dice.dtype(&[DType::I8, DType::U8])?), by_column.into_iter().collect()))
}

pub(super) const MATMUL_INTEGER: Plain =
    Plain::formula("matmul_integer", "a b a_zero_point? b_zero_point?", |_, args| {
        Ok(vec![exact_product(args[0], args.get(2).copied(), args[1], args.get(3).copied())?.cast(DType::I32)])
    })
    .onnx("MatMulInteger")
    .takes(Takes::Bytes)
    .ranks(2, 4)
    .summing()
    .no_gradient()
    .drawn(|_, dice, a| {
        let (b, columns) = right_matrix(dice, a)?;
        let zeros = [Operand::new(&[], Role::Any), Operand::new(&columns, Role::Any).of(b.dtype?)];
        Some([b].into_iter().chain(zeros.into_iter().take(dice.pick(&[0, 1, 2, 2]))).collect())
    });

pub(super) const QLINEAR_MATMUL: Plain = Plain::formula(
    "qlinear_matmul",
    "a a_scale a_zero_point b b_scale b_zero_point y_scale y_zero_point",
    |_, args| {
        require!(args[1].dtype() != DType::F64, "its scales cannot be f64");
        require!(Takes::Bytes.has(args[7].dtype()), "it gives i8 or u8, not {}", args[7].dtype());
        let product = exact_product(args[0], Some(args[2]), args[3], Some(args[5]))?.cast(DType::F32);
        let factor = (by_row(args[1]) * args[4] / args[6]).may_round().cast(DType::F32);
        Ok(vec![level((product * factor).rounded(2), Some(args[7]), args[7].dtype())])
    },
)
.onnx("QLinearMatMul")
.takes(Takes::Bytes)
.ranks(2, 4)
.summing()
.no_gradient()
.drawn(|_, dice, a| {
    let ((b, columns), float) = (right_matrix(dice, a)?, dice.dtype(&[DType::F32])?);
    let (zero, b_zero) = (Operand::new(&[], Role::Any), Operand::new(&columns, Role::Any).of(b.dtype?));
    let [a_scale, b_scale] = [&[][..], &columns].map(|shape| scales(dice, shape).of(float));
    // Large enough that not every result saturates.
    let y_scale =
        Operand { values: Some(vec![dice.pick(&[16.0, 50.0, 128.0])]), ..Operand::new(&[], Role::Fraction).of(float) };
    Some(vec![a_scale, zero.clone(), b, b_scale, b_zero, y_scale, zero])
});
