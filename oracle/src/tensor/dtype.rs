//! Element types.

use half::{bf16, f16};

use crate::tensor::names::keywords;

keywords! {
    /// The type of a tensor's elements.
    pub enum DType {
        /// IEEE binary32.
        F32 = "f32",
        /// IEEE binary64.
        F64 = "f64",
        /// IEEE binary16.
        F16 = "f16",
        /// The upper half of an `f32`.
        BF16 = "bf16",
        /// Signed, 64 bits.
        I64 = "i64",
        /// Signed, 32 bits.
        I32 = "i32",
        /// Signed, 8 bits.
        I8 = "i8",
        /// Unsigned, 8 bits.
        U8 = "u8",
        /// True or false, stored in one byte.
        Bool = "bool",
    }
}

impl DType {
    /// The floating-point types.
    pub const FLOATS: &'static [DType] = &[DType::F32, DType::F64, DType::F16, DType::BF16];

    /// Whether this is a floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, DType::F16 | DType::BF16 | DType::F32 | DType::F64)
    }

    /// Whether this is an integer type. `bool` is none.
    pub fn is_integer(self) -> bool {
        !self.is_float() && self != DType::Bool
    }

    /// The least and the greatest value of a type that is no float.
    pub(crate) fn range(self) -> (i128, i128) {
        let bits = if self == DType::Bool { 1 } else { 8 * self.size() };
        if self.round(-1.0) < 0.0 { (-(1 << (bits - 1)), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) }
    }

    /// Bytes in one element.
    pub fn size(self) -> usize {
        match self {
            DType::I8 | DType::U8 | DType::Bool => 1,
            DType::F16 | DType::BF16 => 2,
            DType::F32 | DType::I32 => 4,
            DType::F64 | DType::I64 => 8,
        }
    }

    /// The value of this type that is nearest to `value`. Integer types truncate and saturate.
    pub fn round(self, value: f64) -> f64 {
        crate::with_element!(self, T => Element::to_f64(<T as Element>::from_f64(value)))
    }

    /// The relative error of rounding to nearest; 0 for integer types.
    pub fn unit_roundoff(self) -> f64 {
        match self {
            DType::F16 => 1.0 / 2048.0,
            DType::BF16 => 1.0 / 256.0,
            DType::F32 => f64::from(f32::EPSILON) / 2.0,
            DType::F64 => f64::EPSILON / 2.0,
            _ => 0.0,
        }
    }

    /// The largest finite value.
    pub fn max_value(self) -> f64 {
        match self {
            DType::F16 => 65504.0,
            DType::BF16 => bf16::MAX.to_f64_const(),
            DType::F32 => f32::MAX.into(),
            DType::F64 => f64::MAX,
            integer => integer.round(f64::INFINITY),
        }
    }

    /// The smallest positive value that has full precision.
    pub fn min_normal(self) -> f64 {
        match self {
            DType::F16 => f16::MIN_POSITIVE.to_f64_const(),
            DType::BF16 | DType::F32 => f32::MIN_POSITIVE.into(),
            DType::F64 => f64::MIN_POSITIVE,
            _ => 1.0,
        }
    }
}

/// Evaluates an expression with `T` bound to the Rust type of a [`DType`].
///
/// ```
/// use opdiff_oracle::{DType, with_element};
/// assert_eq!(with_element!(DType::F16, T => size_of::<T>()), 2);
/// ```
#[macro_export]
macro_rules! with_element {
    ($dtype:expr, $t:ident => $body:expr) => {
        $crate::with_element!(@arms $dtype, $t, $body,
            F32 f32, F64 f64, F16 $crate::half::f16, BF16 $crate::half::bf16,
            I64 i64, I32 i32, I8 i8, U8 u8, Bool bool)
    };
    (@arms $dtype:expr, $t:ident, $body:expr, $($variant:ident $rust:ty),*) => {
        match $dtype {
            $($crate::DType::$variant => { type $t = $rust; $body })*
            #[allow(unreachable_patterns)]
            other => unreachable!("{other} is missing from with_element!"),
        }
    };
}

#[derive(Clone, PartialEq)]
pub enum Data {
    F32(Vec<f32>),
    F64(Vec<f64>),
    F16(Vec<f16>),
    BF16(Vec<bf16>),
    I64(Vec<i64>),
    I32(Vec<i32>),
    I8(Vec<i8>),
    U8(Vec<u8>),
    Bool(Vec<bool>),
}

pub(crate) mod sealed {
    use super::Data;

    pub trait Stored: Sized {
        fn wrap(values: Vec<Self>) -> Data;
        fn unwrap(data: &Data) -> Option<&[Self]>;
        fn write_le(self, out: &mut [u8]);
        fn read_le(bytes: &[u8]) -> Self;
    }
}

/// A Rust type that a tensor can hold.
pub trait Element: sealed::Stored + Copy + Default + PartialOrd + Send + Sync + 'static {
    /// The matching [`DType`].
    const DTYPE: DType;
    /// The nearest value: floats round once, to even; integers truncate and saturate.
    fn from_f64(value: f64) -> Self;
    /// Exact, apart from an `i64` beyond 2^53.
    fn to_f64(self) -> f64;
}

/// Rounds to odd, so that a second rounding to a narrower type gives the correctly rounded value.
fn to_f32_odd(value: f64) -> f32 {
    let near = value as f32;
    if f64::from(near) == value || !near.is_finite() {
        return near;
    }
    let toward_zero = near.to_bits() - u32::from(f64::from(near).abs() > value.abs());
    f32::from_bits(toward_zero | 1)
}

macro_rules! elements {
    ($($rust:ty, $variant:ident, $from:expr, $to:expr, $write:expr, $read:expr;)*) => {$(
        impl sealed::Stored for $rust {
            fn wrap(values: Vec<Self>) -> Data {
                Data::$variant(values)
            }
            fn unwrap(data: &Data) -> Option<&[Self]> {
                if let Data::$variant(values) = data { Some(values) } else { None }
            }
            #[inline]
            fn write_le(self, out: &mut [u8]) {
                out.copy_from_slice(&$write(self));
            }
            #[inline]
            fn read_le(bytes: &[u8]) -> Self {
                $read(bytes.try_into().expect("one element's bytes"))
            }
        }
        impl Element for $rust {
            const DTYPE: DType = DType::$variant;
            #[inline]
            fn from_f64(value: f64) -> Self {
                $from(value)
            }
            #[inline]
            fn to_f64(self) -> f64 {
                $to(self)
            }
        }
    )*};
}

elements! {
    f32, F32, |v| v as f32, f64::from, f32::to_le_bytes, f32::from_le_bytes;
    f64, F64, |v| v, |v| v, f64::to_le_bytes, f64::from_le_bytes;
    f16, F16, |v| f16::from_f32(to_f32_odd(v)), f16::to_f64, f16::to_le_bytes, f16::from_le_bytes;
    bf16, BF16, |v| bf16::from_f32(to_f32_odd(v)), |v: bf16| f64::from(v.to_f32()), bf16::to_le_bytes, bf16::from_le_bytes;
    i64, I64, |v| v as i64, |v| v as f64, i64::to_le_bytes, i64::from_le_bytes;
    i32, I32, |v| v as i32, f64::from, i32::to_le_bytes, i32::from_le_bytes;
    i8, I8, |v| v as i8, f64::from, i8::to_le_bytes, i8::from_le_bytes;
    u8, U8, |v| v as u8, f64::from, u8::to_le_bytes, u8::from_le_bytes;
    bool, Bool, |v| v != 0.0, f64::from, |v| [u8::from(v)], |bytes: [u8; 1]| bytes[0] != 0;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrow_floats_round_once() {
        let just_over = |u: f64| 1.0 + u + 1e-12;
        for dtype in [DType::F16, DType::BF16] {
            let u = dtype.unit_roundoff();
            assert_eq!(dtype.round(1.0 + u), 1.0);
            assert_eq!(dtype.round(just_over(u)), 1.0 + 2.0 * u);
            assert_eq!(dtype.round(-just_over(u)), -1.0 - 2.0 * u);
            assert_eq!(dtype.round(1e-300), 0.0);
            assert_eq!(dtype.round(1e300), f64::INFINITY);
        }
    }
}
