//! How an implementation rounds. The bounds follow from this.

use serde::{Deserialize, Serialize};

use crate::DType;
use crate::tensor::names::keywords;

keywords! {
    /// The type in which part of a computation runs.
    pub enum Width {
        /// The tensor's own dtype.
        Tensor = "tensor",
        /// `f32` or wider.
        F32 = "f32",
        /// `f64` or wider.
        F64 = "f64",
    }
}

keywords! {
    /// What the factors of a matrix product or a convolution are rounded to first.
    pub enum Factors {
        /// Nothing narrower than the tensor's dtype.
        Tensor = "tensor",
        /// 11 significant bits, as on NVIDIA's matrix units.
        Tf32 = "tf32",
        /// 8 significant bits.
        Bf16 = "bf16",
    }
}

keywords! {
    /// The largest output tile of a Winograd convolution.
    pub enum Winograd {
        /// There is none.
        None = "none",
        /// Two along each axis.
        Two = "2x2",
        /// Four along each axis.
        Four = "4x4",
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Width {
    /// The type that this stands for, beside a tensor of this dtype.
    pub(crate) fn dtype(self, tensor: DType) -> DType {
        match self {
            Width::Tensor => tensor,
            Width::F32 => DType::F32,
            Width::F64 => DType::F64,
        }
    }
}

/// What an implementation promises of its floating-point arithmetic.
///
/// The default fits most CPU code. A stronger promise gives tighter bounds, and finds smaller faults.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Arithmetic {
    /// The type of sums and other intermediate values inside one op; never narrower than the tensor.
    pub sums: Width,
    /// The type of sampling coordinates and their weights, whatever the tensor's dtype.
    pub coordinates: Width,
    /// Whether results round to nearest. If not, the unit roundoff doubles and overflow may saturate.
    pub rounds_to_nearest: bool,
    /// Whether subnormal operands and results may become zero.
    pub flushes_subnormals: bool,
    /// The error of a division, in unit roundoffs.
    pub division_error: f64,
    /// The error of `exp`, `log` and `sin`, in unit roundoffs.
    pub function_error: f64,
    /// Whether NaN and infinity behave as in IEEE 754. If not, what they would reach is not judged.
    pub ieee_nonfinite: bool,
    /// What the factors of matrix products and convolutions may be rounded to.
    #[serde(skip_serializing_if = "is_default")]
    pub factors: Factors,
    /// Whether convolutions may go by Winograd's transforms, and with which tiles.
    #[serde(skip_serializing_if = "is_default")]
    pub winograd: Winograd,
    /// Whether convolutions may go by Fourier transforms.
    #[serde(skip_serializing_if = "is_default")]
    pub fft: bool,
    /// Whether average pooling may take differences of running sums.
    #[serde(skip_serializing_if = "is_default")]
    pub running_sums: bool,
    /// Whether a variance may be the mean of the squares less the square of the mean.
    #[serde(skip_serializing_if = "is_default")]
    pub one_pass_variance: bool,
    /// Whether functions may err as far as WGSL lets them, such as `sin` by 2^-11.
    #[serde(skip_serializing_if = "is_default")]
    pub shader_functions: bool,
}

impl Default for Arithmetic {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl Arithmetic {
    pub(crate) const DEFAULT: Self = Self {
        sums: Width::Tensor,
        coordinates: Width::F32,
        rounds_to_nearest: true,
        flushes_subnormals: false,
        division_error: 1.0,
        function_error: 8.0,
        ieee_nonfinite: true,
        factors: Factors::Tensor,
        winograd: Winograd::None,
        fft: false,
        running_sums: false,
        one_pass_variance: false,
        shader_functions: false,
    };

    /// The type of the values inside an op on tensors of this dtype.
    pub(crate) fn working_dtype(&self, tensor: DType) -> DType {
        let sums = self.sums.dtype(tensor);
        if DType::FLOATS.contains(&tensor) && sums.size() > tensor.size() { sums } else { tensor }
    }

    /// IEEE arithmetic with sums and coordinates in these types.
    pub fn ieee(sums: Width, coordinates: Width) -> Self {
        Self { sums, coordinates, ..Self::default() }
    }

    /// What the WGSL standard promises.
    pub fn wgsl() -> Self {
        Self {
            rounds_to_nearest: false,
            flushes_subnormals: true,
            division_error: 2.5,
            ieee_nonfinite: false,
            shader_functions: true,
            ..Self::default()
        }
    }
}
