//! Element types of eight bits and fewer, which Rust lacks.

use std::cmp::Ordering;

/// A float of 8 bits, of which `FRACTION` follow the binary point. With two, it has infinities as in IEEE 754.
/// With three it has none, and only the last code is NaN.
#[derive(Clone, Copy, Debug, Default)]
pub struct F8<const FRACTION: u32>(pub(super) u8);

impl<const FRACTION: u32> F8<FRACTION> {
    /// The exponent of the least normal value.
    const LEAST: i32 = 2 - (1 << (6 - FRACTION));
    /// The code after the largest finite value.
    const BEYOND: u8 = if FRACTION == 2 { 0x7c } else { 0x7f };
    const NAN: u8 = 0x7f;

    pub(super) fn nearest(value: f64) -> Self {
        let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).clamp(Self::LEAST, 16);
        let steps = (value.abs() * 2f64.powi(FRACTION as i32 - exponent)).round_ties_even();
        // Codes count the steps from zero, so a step past the last fraction carries into the exponent.
        let code = f64::from((exponent - Self::LEAST) << FRACTION) + steps;
        let code = if value.is_nan() { Self::NAN } else { code.min(Self::BEYOND.into()) as u8 };
        Self(code | u8::from(value.is_sign_negative()) << 7)
    }

    pub(super) fn value(self) -> f64 {
        let code = self.0 & 0x7f;
        let octaves = (code >> FRACTION).saturating_sub(1);
        let size = match code.cmp(&Self::BEYOND) {
            Ordering::Less => {
                f64::from(code - (octaves << FRACTION)) * 2f64.powi(Self::LEAST + i32::from(octaves) - FRACTION as i32)
            }
            Ordering::Equal if code != Self::NAN => f64::INFINITY,
            _ => f64::NAN,
        };
        if self.0 == code { size } else { -size }
    }
}

impl<const FRACTION: u32> PartialEq for F8<FRACTION> {
    fn eq(&self, other: &Self) -> bool {
        self.value() == other.value()
    }
}

impl<const FRACTION: u32> PartialOrd for F8<FRACTION> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.value().partial_cmp(&other.value())
    }
}

/// An integer of 4 bits from `LEAST` on, held in a byte of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Nibble<const LEAST: i8>(pub(super) i8);

impl<const LEAST: i8> Nibble<LEAST> {
    pub(super) fn saturating(value: f64) -> Self {
        Self((value as i8).clamp(LEAST, LEAST + 15))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_code_is_the_nearest_to_its_value() {
        for code in 0..=u8::MAX {
            assert!(F8::<3>(code).value().is_nan() || F8::<3>::nearest(F8::<3>(code).value()).0 == code);
            assert!(F8::<2>(code).value().is_nan() || F8::<2>::nearest(F8::<2>(code).value()).0 == code);
        }
    }

    #[test]
    fn the_ends_are_those_of_the_two_formats() {
        let (fine, wide) = (|value| F8::<3>::nearest(value).value(), |value| F8::<2>::nearest(value).value());
        assert_eq!([464.0, 17.0, 19.0, 0.0015].map(fine), [448.0, 16.0, 20.0, 2f64.powi(-9)]);
        assert_eq!(
            [61439.0, 61440.0, -1e300, 1e-5].map(wide),
            [57344.0, f64::INFINITY, f64::NEG_INFINITY, 2f64.powi(-16)]
        );
        assert!(fine(465.0).is_nan() && fine(f64::INFINITY).is_nan() && wide(f64::NAN).is_nan());
    }
}
