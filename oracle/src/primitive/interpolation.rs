//! Interpolation kernels, and how far an implementation's weights may lie from them.

use crate::bound::{Real, Rounding};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kernel {
    Triangle,
    /// Keys' cubic with this coefficient.
    Cubic(f64),
    Lanczos3,
}

impl Kernel {
    /// The kernel is zero from this distance on.
    pub fn radius(self) -> f64 {
        match self {
            Kernel::Triangle => 1.0,
            Kernel::Cubic(_) => 2.0,
            Kernel::Lanczos3 => 3.0,
        }
    }

    #[inline]
    pub fn at<R: Real>(self, offset: R) -> R {
        let (t, of) = (if offset.hi() < 0.0 { -offset } else { offset }, R::from);
        match self {
            _ if (t - of(self.radius())).hi() >= 0.0 => of(0.0),
            Kernel::Triangle => of(1.0) - t,
            Kernel::Cubic(a) if (t - of(1.0)).hi() <= 0.0 => {
                (t - of(1.0)) * (((of(a) + of(2.0)) * t - of(1.0)) * t - of(1.0))
            }
            Kernel::Cubic(a) => of(a) * (t - of(1.0)) * (t - of(2.0)) * (t - of(2.0)),
            Kernel::Lanczos3 => t.sinc() * (t / of(3.0)).sinc(),
        }
    }

    /// An upper limit of the kernel's slope.
    pub fn slope(self) -> f64 {
        match self {
            Kernel::Triangle => 1.0,
            // On [0, 1] the slope is 6t(t − 1) + a·t(3t − 2), on [1, 2] it is a(t − 2)(3t − 4).
            Kernel::Cubic(a) => 1.5 + a.abs(),
            Kernel::Lanczos3 => 1.5,
        }
    }

    /// The error of evaluating the kernel at distance `t`, in unit roundoffs.
    #[inline]
    pub fn evaluation_error(self, t: f64, rounding: &Rounding) -> f64 {
        match self {
            Kernel::Triangle => 2.0,
            // Three roundings of each power of t, whatever the form. Near 1 either piece may be in use.
            Kernel::Cubic(a) if t < 0.999 => {
                3.0 * ((a.abs() + 2.0) * t * t * t + (a.abs() + 3.0) * t * t + 1.0 + a.abs())
            }
            Kernel::Cubic(a) => 3.0 * (a.abs() * (((t + 5.0) * t + 8.0) * t + 4.0)).max(2.0 * a.abs() + 6.0),
            Kernel::Lanczos3 => {
                // The two sines are divided by πt and by πt/3. At 0 no code takes them.
                let from_sines = if t > 0.0 { 4.0 * rounding.sine / (std::f64::consts::PI * t) } else { 0.0 };
                2.0 * (rounding.function + rounding.division + 3.0) + from_sines / rounding.coordinate
            }
        }
    }

    /// What a weight may lose in the precision of sums, in unit roundoffs and whatever its size:
    /// `a + t·(b − a)` rounds three times at the size of `a`, also where `a` has no weight.
    pub fn blending_error(self) -> f64 {
        if self == Kernel::Triangle { 3.0 } else { 1.0 }
    }
}
