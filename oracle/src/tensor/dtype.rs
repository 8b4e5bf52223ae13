//! Element types.

use half::{bf16, f16};

use super::narrow::{F8, Nibble};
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
        /// Signed, 16 bits.
        I16 = "i16",
        /// Unsigned, 16 bits.
        U16 = "u16",
        /// Unsigned, 32 bits.
        U32 = "u32",
        /// Unsigned, 64 bits.
        U64 = "u64",
        /// An 8-bit float up to 448, with no infinity.
        F8E4M3 = "f8e4m3",
        /// An 8-bit float up to 57,344: the upper half of an `f16`.
        F8E5M2 = "f8e5m2",
        /// Signed, 4 bits, stored in one byte.
        I4 = "i4",
        /// Unsigned, 4 bits, stored in one byte.
        U4 = "u4",
    }
}

impl DType {
    /// The floating-point types that ops compute in.
    pub const FLOATS: &'static [DType] = &[DType::F32, DType::F64, DType::F16, DType::BF16];

    /// Whether this is a floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, DType::F16 | DType::BF16 | DType::F32 | DType::F64 | DType::F8E4M3 | DType::F8E5M2)
    }

    /// Whether it only stores quantized values. Those are moved, cast and dequantized, and not computed with.
    pub fn is_quantized(self) -> bool {
        self >= DType::F8E4M3 && self <= DType::U4
    }

    /// Whether it is one of the nine that protocol version 1 began with. An implementation gets any other only if it
    /// names it.
    pub(crate) fn is_original(self) -> bool {
        self <= DType::Bool
    }

    /// Whether this is an integer type. `bool` is none.
    pub fn is_integer(self) -> bool {
        !self.is_float() && self != DType::Bool
    }

    /// The least and the greatest value of a type that is no float.
    pub(crate) fn range(self) -> (i128, i128) {
        let bits = match self {
            DType::Bool => 1,
            DType::I4 | DType::U4 => 4,
            _ => 8 * self.size(),
        };
        if matches!(self, DType::I4 | DType::I8 | DType::I16 | DType::I32 | DType::I64) {
            (-(1 << (bits - 1)), (1 << (bits - 1)) - 1)
        } else {
            (0, (1 << bits) - 1)
        }
    }

    /// The value of a type that is no float that has the low bits of `value`.
    pub(crate) fn wrap(self, value: i128) -> i128 {
        let (least, greatest) = self.range();
        (value.wrapping_sub(least) & (greatest - least)) + least
    }

    /// Whether it is an integer type of which `f64` cannot hold every value.
    pub(crate) fn is_long(self) -> bool {
        matches!(self, DType::I64 | DType::U64)
    }

    /// Bytes in one element.
    pub fn size(self) -> usize {
        match self {
            DType::I8 | DType::U8 | DType::Bool | DType::F8E4M3 | DType::F8E5M2 | DType::I4 | DType::U4 => 1,
            DType::F16 | DType::BF16 | DType::I16 | DType::U16 => 2,
            DType::F32 | DType::I32 | DType::U32 => 4,
            DType::F64 | DType::I64 | DType::U64 => 8,
        }
    }

    /// The value of this type that is nearest to `value`. Integer types truncate and saturate.
    pub fn round(self, value: f64) -> f64 {
        crate::with_any_element!(self, T => Element::to_f64(<T as Element>::from_f64(value)))
    }

    /// The relative error of rounding to nearest; 0 for integer types.
    pub fn unit_roundoff(self) -> f64 {
        match self {
            DType::F16 => 1.0 / 2048.0,
            DType::BF16 => 1.0 / 256.0,
            DType::F32 => f64::from(f32::EPSILON) / 2.0,
            DType::F64 => f64::EPSILON / 2.0,
            DType::F8E4M3 => 1.0 / 16.0,
            DType::F8E5M2 => 1.0 / 8.0,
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
            DType::F8E4M3 => 448.0,
            DType::F8E5M2 => 57344.0,
            integer => integer.round(f64::INFINITY),
        }
    }

    /// The smallest positive value that has full precision.
    pub fn min_normal(self) -> f64 {
        match self {
            DType::F8E4M3 => 1.0 / 64.0,
            DType::F16 | DType::F8E5M2 => f16::MIN_POSITIVE.to_f64_const(),
            DType::BF16 | DType::F32 => f32::MIN_POSITIVE.into(),
            DType::F64 => f64::MIN_POSITIVE,
            _ => 1.0,
        }
    }
}

/// Evaluates an expression with `T` bound to the Rust type of a [`DType`].
///
/// It has an arm for each of the nine dtypes from `f32` to `bool`, and no more, so that an expression which compiles
/// for those always will. It panics on any other.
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

/// The same for every dtype of this version.
#[doc(hidden)]
#[macro_export]
macro_rules! with_any_element {
    ($dtype:expr, $t:ident => $body:expr) => {
        $crate::with_element!(@arms $dtype, $t, $body,
            F32 f32, F64 f64, F16 $crate::half::f16, BF16 $crate::half::bf16,
            I64 i64, I32 i32, I8 i8, U8 u8, Bool bool, I16 i16, U16 u16, U32 u32, U64 u64,
            F8E4M3 $crate::internal::F8<3>, F8E5M2 $crate::internal::F8<2>,
            I4 $crate::internal::Nibble<-8>, U4 $crate::internal::Nibble<0>)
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
    I16(Vec<i16>),
    U16(Vec<u16>),
    U32(Vec<u32>),
    U64(Vec<u64>),
    F8E4M3(Vec<F8<3>>),
    F8E5M2(Vec<F8<2>>),
    I4(Vec<Nibble<-8>>),
    U4(Vec<Nibble<0>>),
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
    /// Exact, apart from a 64-bit integer beyond 2^53.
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
    i16, I16, |v| v as i16, f64::from, i16::to_le_bytes, i16::from_le_bytes;
    u16, U16, |v| v as u16, f64::from, u16::to_le_bytes, u16::from_le_bytes;
    u32, U32, |v| v as u32, f64::from, u32::to_le_bytes, u32::from_le_bytes;
    u64, U64, |v| v as u64, |v| v as f64, u64::to_le_bytes, u64::from_le_bytes;
    F8<3>, F8E4M3, F8::nearest, F8::value, |v: Self| [v.0], |[code]: [u8; 1]| F8(code);
    F8<2>, F8E5M2, F8::nearest, F8::value, |v: Self| [v.0], |[code]: [u8; 1]| F8(code);
    Nibble<-8>, I4, Nibble::saturating, |v: Self| f64::from(v.0), |v: Self| [v.0 as u8], |[byte]: [u8; 1]| Nibble((byte << 4) as i8 >> 4);
    Nibble<0>, U4, Nibble::saturating, |v: Self| f64::from(v.0), |v: Self| [v.0 as u8], |[byte]: [u8; 1]| Nibble(byte as i8 & 15);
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
