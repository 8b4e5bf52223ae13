//! The line on which the outputs of a resized axis lie, in the fixed-point form that the shader evaluates.

use num_bigint::BigInt;
use num_integer::Integer;
use opdiff_oracle::Failure;
use opdiff_oracle::ops::CoordinateMode;

use crate::shader::taps::{DIGIT_BITS, GUARD_DIGITS, SPLIT_BITS};

/// The bits of a fraction that are kept at least, so that a small one still fills an `f32`.
const LEAST_FRACTION_BITS: u64 = 64;
/// Enough for an output's number and a sign.
const COUNT_BITS: u64 = 32;

/// An exact fraction with a positive denominator.
#[derive(Clone, Debug)]
pub(super) struct Ratio {
    pub up: BigInt,
    pub down: BigInt,
}

impl Ratio {
    pub fn new(up: usize, down: usize) -> Self {
        Self { up: up.into(), down: down.into() }
    }

    /// The value of a finite float.
    pub fn of(value: f32) -> Self {
        let (mut whole, mut shift) = (f64::from(value), 0usize);
        while whole.fract() != 0.0 {
            (whole, shift) = (2.0 * whole, shift + 1);
        }
        let size = BigInt::from(whole.abs() as u128);
        Self { up: if whole < 0.0 { -size } else { size }, down: BigInt::from(1) << shift }
    }
}

/// What decides the coordinates of one axis.
pub(super) struct Geometry {
    pub len: usize,
    pub count: usize,
    pub scale: Ratio,
    pub roi: [f32; 2],
}

/// The digits that [`Taps::line`](crate::shader::taps::Taps::line) describes.
pub(super) struct Line {
    pub words: Vec<u32>,
    pub digits: u32,
    pub point: u32,
}

impl Geometry {
    /// Output `j` lies at `(first + j·step) / unit`.
    fn exact(&self, mode: CoordinateMode) -> Result<[BigInt; 3], Failure> {
        let (gaps_in, gaps_out, Ratio { up, down }) = (self.len - 1, self.count - 1, &self.scale);
        Ok(match mode {
            CoordinateMode::AlignCorners | CoordinateMode::PytorchHalfPixel if gaps_out == 0 => {
                [0, 0, 1].map(BigInt::from)
            }
            CoordinateMode::AlignCorners => [0, gaps_in, gaps_out].map(BigInt::from),
            CoordinateMode::Asymmetric => [BigInt::ZERO, down.clone(), up.clone()],
            CoordinateMode::HalfPixel | CoordinateMode::PytorchHalfPixel => [down - up, down * 2, up * 2],
            CoordinateMode::HalfPixelSymmetric => [up * gaps_in - down * gaps_out, down * 2, up * 2],
            CoordinateMode::TfCropAndResize => {
                let [start, end] = self.roi.map(Ratio::of);
                let (from, to, unit) =
                    (start.up * &end.down * gaps_in, end.up * &start.down * gaps_in, start.down * end.down);
                if gaps_out == 0 {
                    [from + to, BigInt::ZERO, unit * 2]
                } else {
                    [&from * gaps_out, to - from, unit * gaps_out]
                }
            }
            other => return Err(Failure::unsupported(format!("the transform {other}"))),
        })
    }

    /// The line, with so many digits that every tie comes out exactly.
    ///
    /// A coordinate lies on a multiple of ½ or at least `1/(2·unit)` from it, and the digits that the shader
    /// keeps resolve that distance. The start and the step are rounded up, below those by the guard digits.
    /// So their errors, over fewer than 2^32 outputs, add less than one in the last digit kept: a tie
    /// stays a tie, and nothing else becomes one or changes sides.
    pub fn line(&self, mode: CoordinateMode) -> Result<Line, Failure> {
        let [first, step, unit] = self.exact(mode)?;
        let digits_for = |bits: u64| bits.div_ceil(DIGIT_BITS.into()) as u32;
        let point = GUARD_DIGITS + digits_for((unit.bits() + 1).max(LEAST_FRACTION_BITS));
        let [first, step] = [first, step].map(|part| (part << (point * DIGIT_BITS)).div_ceil(&unit));
        let digits = digits_for(first.bits().max(step.bits()) + COUNT_BITS).max(point + 2);
        let leap = &step << SPLIT_BITS;
        let bytes = [first, step, leap].map(|part| {
            let (mut bytes, sign) = (part.to_signed_bytes_le(), if part < BigInt::ZERO { u8::MAX } else { 0 });
            bytes.resize(2 * digits as usize, sign);
            bytes
        });
        let digit =
            |at: usize| bytes.each_ref().map(|bytes| u16::from_le_bytes([bytes[2 * at], bytes[2 * at + 1]]).into());
        Ok(Line { words: (0..digits as usize).flat_map::<[u32; 3], _>(digit).collect(), digits, point })
    }
}
