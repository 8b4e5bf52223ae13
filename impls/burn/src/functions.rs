//! Arithmetic, and functions of each element.

use burn::tensor::{Tensor, activation};
use opdiff_oracle::DType;
use opdiff_oracle::ops::{Approximation, Direction};

use crate::call::call;
use crate::rows::attrs::{only, refuse};
use crate::rows::rows;
use crate::value::to_burn;

pub const FLOATS: [&str; 4] = ["f16", "bf16", "f32", "f64"];
pub const NUMBERS: [&str; 12] = ["f16", "bf16", "f32", "f64", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64"];
const SIGNED: [&str; 8] = ["f16", "bf16", "f32", "f64", "i8", "i16", "i32", "i64"];

rows! { _ =>
    Add(_) [a b] {} => call!(numbers a, b => a.add(b));
    Sub(_) [a b] {} => call!(numbers a, b => a.sub(b));
    Mul(_) [a b] {} => call!(numbers a, b => a.mul(b));
    Div(_) [a b] {} => call!(numbers a, b => a.div(b));
    Maximum(_) [a b] {} => call!(numbers a, b => a.max_pair(b));
    Minimum(_) [a b] {} => call!(numbers a, b => a.min_pair(b));
    Less(_) [a b] {} => call!(numbers a, b => a.lower(b));
    LessEqual(_) [a b] {} => call!(numbers a, b => a.lower_equal(b));
    Greater(_) [a b] {} => call!(numbers a, b => a.greater(b));
    GreaterEqual(_) [a b] {} => call!(numbers a, b => a.greater_equal(b));
    Equal(_) [a b] {} => call!(anything a, b => a.equal(b));
    NotEqual(_) [a b] {} => call!(anything a, b => a.not_equal(b));
    Pow(_) [a b] {} => call!(floats a, b => a.powf(b));
    Atan2(_) [a b] {} => call!(floats a, b => a.atan2(b));
    And(_) [a b] {} => call!(bools a, b => a.bool_and(b));
    Or(_) [a b] {} => call!(bools a, b => a.bool_or(b));
    Xor(_) [a b] {} => call!(bools a, b => a.bool_xor(b));
    BitwiseAnd(_) [a b] {} => call!(integers a, b => a.bitwise_and(b));
    BitwiseOr(_) [a b] {} => call!(integers a, b => a.bitwise_or(b));
    BitwiseXor(_) [a b] {} => call!(integers a, b => a.bitwise_xor(b));
    Remainder(attrs) [a b] {"any_of": [{"fmod": [0]}, {"dtypes": FLOATS}]} => match attrs.fmod {
        true => call!(floats a, b => a.fmod(b)),
        false => call!(numbers a, b => a.remainder(b)),
    };
    BitShift(attrs) [x places] {} => match attrs.direction {
        Direction::Left => call!(integers x, places => x.bitwise_left_shift(places)),
        _ => call!(integers x, places => x.bitwise_right_shift(places)),
    };
    Not(_) [x] {} => call!(bools x => x.bool_not());
    BitwiseNot(_) [x] {} => call!(integers x => x.bitwise_not());
    IsInf(_) [x] {"detect_negative": [1], "detect_positive": [1]} => call!(floats x => x.is_inf());
    Abs(_) [x] {"dtypes": SIGNED} => call!(numbers x => x.abs());
    Neg(_) [x] {"dtypes": SIGNED} => call!(numbers x => x.neg());
    Sign(_) [x] {"dtypes": SIGNED} => call!(numbers x => x.sign());
    IsNan(_) [x] {} => call!(floats x => x.is_nan());
    Reciprocal(_) [x] {} => call!(floats x => x.recip());
    Floor(_) [x] {} => call!(floats x => x.floor());
    Ceil(_) [x] {} => call!(floats x => x.ceil());
    Round(_) [x] {} => call!(floats x => x.round());
    Trunc(_) [x] {} => call!(floats x => x.trunc());
    Sqrt(_) [x] {} => call!(floats x => x.sqrt());
    Exp(_) [x] {} => call!(floats x => x.exp());
    Log(_) [x] {} => call!(floats x => x.log());
    Log1p(_) [x] {} => call!(floats x => x.log1p());
    Erf(_) [x] {} => call!(floats x => x.erf());
    Sin(_) [x] {} => call!(floats x => x.sin());
    Cos(_) [x] {} => call!(floats x => x.cos());
    Tan(_) [x] {} => call!(floats x => x.tan());
    Asin(_) [x] {} => call!(floats x => x.asin());
    Acos(_) [x] {} => call!(floats x => x.acos());
    Atan(_) [x] {} => call!(floats x => x.atan());
    Sinh(_) [x] {} => call!(floats x => x.sinh());
    Cosh(_) [x] {} => call!(floats x => x.cosh());
    Tanh(_) [x] {} => call!(floats x => x.tanh());
    Asinh(_) [x] {} => call!(floats x => x.asinh());
    Acosh(_) [x] {} => call!(floats x => x.acosh());
    Atanh(_) [x] {} => call!(floats x => x.atanh());
    Relu(_) [x] {} => call!(floats x => activation::relu(x));
    Sigmoid(_) [x] {} => call!(floats x => activation::sigmoid(x));
    LogSigmoid(_) [x] {} => call!(floats x => activation::log_sigmoid(x));
    Softsign(_) [x] {} => call!(floats x => activation::softsign(x));
    Mish(_) [x] {} => call!(floats x => activation::mish(x));
    HardSwish(_) [x] {} => call!(floats x => activation::hard_swish(x));
    AddScalar(attrs) [x] {} => call!(floats x; value = f64::from(attrs.value) => x.add_scalar(value));
    SubScalar(attrs) [x] {} => call!(floats x; value = f64::from(attrs.value) => x.sub_scalar(value));
    MulScalar(attrs) [x] {} => call!(floats x; value = f64::from(attrs.value) => x.mul_scalar(value));
    DivScalar(attrs) [x] {} => call!(floats x; value = f64::from(attrs.value) => x.div_scalar(value));
    LeakyRelu(attrs) [x] {} =>
        call!(floats x; alpha = f64::from(attrs.alpha) => activation::leaky_relu(x, alpha));
    Elu(attrs) [x] {} =>
        call!(floats x; alpha = f64::from(attrs.alpha) => activation::elu(x, alpha));
    Celu(attrs) [x] {} =>
        call!(floats x; alpha = f64::from(attrs.alpha) => activation::celu(x, alpha));
    ThresholdedRelu(attrs) [x] {} =>
        call!(floats x; alpha = f64::from(attrs.alpha) => activation::thresholded_relu(x, alpha));
    PowScalar(attrs) [x] {} => match f64::from(attrs.value) {
        2.0 => call!(floats x => x.square()),
        3.0 => call!(floats x => x.powi_scalar(3)),
        value => call!(floats x; value => x.powf_scalar(value)),
    };
    Clip(attrs) [x] {"dtypes": SIGNED} => match (attrs.min.map(f64::from), attrs.max.map(f64::from)) {
        (Some(min), Some(max)) if min > max => refuse("a least value above the greatest"),
        (Some(min), Some(max)) => call!(numbers x; min, max => x.clamp(min, max)),
        (Some(min), None) => call!(numbers x; min => x.clamp_min(min)),
        (None, Some(max)) => call!(numbers x; max => x.clamp_max(max)),
        (None, None) => Ok(x),
    };
    Cast(attrs) [x] {"dtypes": NUMBERS} => match (x.dtype.is_float(), attrs.to) {
        (_, DType::Bool) => call!(numbers x => x.bool()),
        (true, to) if to.is_float() => call!(floats x; to = to_burn(to)? => x.cast(to)),
        (true, to) => call!(floats x; to = to_burn(to)? => x.cast(burn::tensor::IntDType::from(to))),
        (false, to) if to.is_float() => call!(integers x; to = to_burn(to)? => x.cast(burn::tensor::FloatDType::from(to))),
        (false, to) => call!(integers x; to = to_burn(to)? => x.cast(to)),
    };
    Softplus(_) [x] {"dtypes": ["f32", "f16", "bf16"]} => call!(floats x => activation::softplus(x, 1.0));
    Silu(_) [x] {"alpha": [1]} => call!(floats x => activation::silu(x));
    Selu(_) [x] {"alpha": [1.673_263_2], "gamma": [1.050_701], "dtypes": ["f16", "bf16", "f32"]} =>
        call!(floats x => activation::selu(x));
    HardSigmoid(attrs) [x] {} => call!(
        floats x; alpha = f64::from(attrs.alpha), beta = f64::from(attrs.beta) => activation::hard_sigmoid(x, alpha, beta)
    );
    Gelu(attrs) [x] {} => match attrs.approximate {
        Approximation::Tanh => call!(floats x => activation::gelu_approximate(x)),
        _ => call!(floats x => activation::gelu(x)),
    };
    Glu(attrs) [x] {} => call!(floats x; axis = attrs.axis => activation::glu(x, axis));
    PRelu(_) [x slope] {} => {
        let (slopes, rank, from_channels) = (slope.shape.iter().product(), x.held_rank(), x.rank().saturating_sub(1));
        let by_channel = slope.rank() >= from_channels && rank > 1 && slope.shape[slope.rank() - from_channels] == slopes;
        only(slopes == 1 || by_channel, "a slope that varies along another axis than the channels")?;
        let slope = slope.reshape(&[slopes])?;
        call!(floats(x) [D = rank] x: Tensor<D, K>, slope: Tensor<1> => activation::prelu(x, slope))
    };
}
