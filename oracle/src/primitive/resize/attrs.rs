//! The attributes of `resize`.

use crate::feature::keywords::{AspectPolicy, CoordinateMode, NearestMode, ResizeMode};
use crate::primitive::interpolation::Kernel;
use crate::tensor::attrs::attrs;

attrs! {
    /// The attributes of `resize`, as in ONNX Resize-19.
    pub struct Resize {
        /// The kernel.
        mode: ResizeMode = ResizeMode::Nearest,
        /// The output lengths. Either these or `scales` are given.
        sizes: Option<Vec<i64>> = None => Domain::Lengths,
        /// The scales. A length becomes `floor(n·s)`, and coordinates use `s` as given.
        scales: Option<Vec<f32>> = None,
        /// The axes that `sizes`, `scales` and `roi` speak of. Left out, all.
        axes: Option<Vec<i64>> = None,
        /// Where each output lies on the input.
        coordinate_transformation_mode: CoordinateMode = CoordinateMode::HalfPixel,
        /// The rounding in mode `nearest`.
        nearest_mode: NearestMode = NearestMode::RoundPreferFloor,
        /// The coefficient in mode `cubic`.
        cubic_coeff_a: f32 = -0.75,
        /// Whether taps outside the tensor are dropped, and do not read the edge.
        exclude_outside: bool = false,
        /// Whether the kernel widens by `1/s` where `s` is below 1.
        antialias: bool = false,
        /// For `tf_crop_and_resize`: the start on each axis, then the end on each. Left out, 0 and 1.
        roi: Option<Vec<f32>> = None,
        /// For `tf_crop_and_resize`: the result where a coordinate is outside `[0, n − 1]`.
        extrapolation_value: f32 = 0.0,
        /// How `sizes` are read.
        keep_aspect_ratio_policy: AspectPolicy = AspectPolicy::Stretch,
    }
}

impl Resize {
    pub(super) fn crops(&self) -> bool {
        self.coordinate_transformation_mode == CoordinateMode::TfCropAndResize
    }

    /// `None` in mode `nearest`.
    pub(super) fn kernel(&self) -> Option<Kernel> {
        match self.mode {
            ResizeMode::Nearest => None,
            ResizeMode::Linear => Some(Kernel::Triangle),
            ResizeMode::Cubic => Some(Kernel::Cubic(self.cubic_coeff_a.into())),
            ResizeMode::Lanczos3 => Some(Kernel::Lanczos3),
        }
    }

    pub(crate) fn uses(&self, attr: &str) -> bool {
        match attr {
            "nearest_mode" => self.mode == ResizeMode::Nearest,
            "cubic_coeff_a" => self.mode == ResizeMode::Cubic,
            "exclude_outside" | "antialias" => self.mode != ResizeMode::Nearest,
            "roi" | "extrapolation_value" => self.crops(),
            "keep_aspect_ratio_policy" => self.sizes.is_some(),
            _ => true,
        }
    }
}
