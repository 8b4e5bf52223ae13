//! `resize` through the kernels that `torch.nn.functional.interpolate` calls.

use opdiff_oracle::ops::{CoordinateMode, Resize, ResizeMode};
use tch::Tensor;

use crate::attrs;
use crate::error::{Result, invalid, unsupported};

pub(super) fn interpolate(attrs: &Resize, x: &Tensor) -> Result<Tensor> {
    use ResizeMode::{Cubic, Lanczos3, Linear, Nearest};
    let (size, scales) = target(attrs, &x.size())?;
    let corners = attrs.coordinate_transformation_mode == CoordinateMode::AlignCorners;
    let exact = attrs.coordinate_transformation_mode == CoordinateMode::HalfPixel;
    Ok(match (attrs.mode, &scales[..]) {
        (Nearest, &[w]) if exact => x.f_internal_upsample_nearest_exact1d(size, w),
        (Nearest, &[h, w]) if exact => x.f_internal_upsample_nearest_exact2d(size, h, w),
        (Nearest, &[d, h, w]) if exact => x.f_internal_upsample_nearest_exact3d(size, d, h, w),
        (Nearest, &[w]) => x.f_upsample_nearest1d(size, w),
        (Nearest, &[h, w]) => x.f_upsample_nearest2d(size, h, w),
        (Nearest, &[d, h, w]) => x.f_upsample_nearest3d(size, d, h, w),
        (Linear, &[h, w]) if attrs.antialias => x.f_internal_upsample_bilinear2d_aa(size, corners, h, w),
        (Cubic, &[h, w]) if attrs.antialias => x.f_internal_upsample_bicubic2d_aa(size, corners, h, w),
        (Lanczos3, &[h, w]) => x.f_internal_upsample_lanczos2d_aa(size, corners, h, w),
        (Linear, &[w]) => x.f_upsample_linear1d(size, corners, w),
        (Linear, &[h, w]) => x.f_upsample_bilinear2d(size, corners, h, w),
        (Linear, &[d, h, w]) => x.f_upsample_trilinear3d(size, corners, d, h, w),
        (Cubic, &[h, w]) => x.f_upsample_bicubic2d(size, corners, h, w),
        (mode, _) => return Err(unsupported(format!("resize in mode {mode} at rank {}", x.dim()))),
    }?)
}

/// The output length of each spatial axis and, as `interpolate` passes on its `scale_factor`, the scale.
fn target(attrs: &Resize, shape: &[i64]) -> Result<(Vec<i64>, Vec<Option<f64>>)> {
    let listed = attrs::axes(attrs.axes.as_deref(), shape.len())?;
    let mut size = shape.to_vec();
    let mut factors = vec![attrs.scales.as_ref().map(|_| 1.0); shape.len()];
    match (&attrs.sizes, &attrs.scales) {
        (Some(sizes), None) => {
            listed.iter().zip(attrs::sized("sizes", sizes, listed.len())?).for_each(|(&axis, &len)| size[axis] = len);
        }
        (None, Some(scales)) => {
            for (&axis, &scale) in listed.iter().zip(attrs::sized("scales", scales, listed.len())?) {
                factors[axis] = Some(scale.into());
                size[axis] = (shape[axis] as f64 * f64::from(scale)) as i64;
            }
        }
        _ => return Err(invalid("exactly one of sizes and scales must be given")),
    }
    if shape.len() < 3 || size[..2] != shape[..2] {
        return Err(unsupported("resize of the batch or the channels"));
    }
    Ok((size.split_off(2), factors.split_off(2)))
}
