//! Pooling and convolution with any padding.

use opdiff_oracle::ops::{AutoPad, AvgPool, Conv, ConvTranspose, MaxPool};
use tch::{TchError, Tensor};

use crate::attrs::{self, Placement, placement};
use crate::error::{Result, unsupported};
use crate::native::window as native;

/// The padding before and after each spatial axis of `x`.
fn margins(placement: &Placement, x: &Tensor, kernel: &[i64]) -> Vec<[i64; 2]> {
    let margin = |(axis, &len): (usize, &i64)| match placement.auto_pad {
        AutoPad::SameUpper | AutoPad::SameLower => {
            let last_start = len - 1 - (len - 1) % placement.strides[axis];
            split((last_start + placement.extent(axis, kernel[axis]) - len).max(0), placement.auto_pad)
        }
        _ => [placement.before[axis], placement.after[axis]],
    };
    x.size()[2..].iter().enumerate().map(margin).collect()
}

fn split(total: i64, auto_pad: AutoPad) -> [i64; 2] {
    let (less, more) = (total / 2, (total + 1) / 2);
    if auto_pad == AutoPad::SameUpper { [less, more] } else { [more, less] }
}

fn padded(x: &Tensor, margins: &[[i64; 2]], value: f64) -> Result<Tensor> {
    Ok(x.f_pad(attrs::last_axis_first(margins), "constant", value)?)
}

struct Pool<'a> {
    placement: Placement,
    kernel: &'a [i64],
    margins: Vec<[i64; 2]>,
    /// How far the last window of `ceil_mode` hangs over the padding.
    overhang: Vec<[i64; 2]>,
}

impl<'a> Pool<'a> {
    fn new(placement: Placement, x: &Tensor, kernel: &'a [i64], ceil_mode: bool) -> Self {
        let margins = margins(&placement, x, kernel);
        let overhang = |(axis, &len): (usize, &i64)| {
            let ([before, after], stride) = (margins[axis], placement.strides[axis]);
            let room = before + len + after - placement.extent(axis, kernel[axis]);
            let short = (-room).rem_euclid(stride);
            let hangs = ceil_mode && placement.auto_pad == AutoPad::NotSet && room + short < before + len;
            [0, if hangs { short } else { 0 }]
        };
        let overhang = x.size()[2..].iter().enumerate().map(overhang).collect();
        Self { placement, kernel, margins, overhang }
    }

    /// Whether libtorch's own op takes the padding. It then works out the lengths and divisors too.
    fn is_native(&self, x: &Tensor) -> bool {
        let Placement { before, after, auto_pad, .. } = &self.placement;
        let fits = |(axis, &len): (usize, &i64)| before[axis] <= self.kernel[axis] / 2 && self.kernel[axis] <= len;
        *auto_pad == AutoPad::NotSet && before == after && x.numel() > 0 && x.size()[2..].iter().enumerate().all(fits)
    }

    /// Applies `fold` to the taps of each window, one axis at a time. They lie along its operand's last axis.
    fn fold(
        &self,
        x: &Tensor,
        [in_padding, beyond]: [f64; 2],
        fold: impl Fn(&Tensor) -> std::result::Result<Tensor, TchError>,
    ) -> Result<Tensor> {
        let mut x = padded(&padded(x, &self.margins, in_padding)?, &self.overhang, beyond)?;
        for (axis, &taps) in self.kernel.iter().enumerate() {
            let windows =
                x.f_unfold(axis as i64 + 2, self.placement.extent(axis, taps), self.placement.strides[axis])?;
            x = fold(&windows.f_slice(-1, None, None, self.placement.dilations[axis])?)?;
        }
        Ok(x)
    }
}

pub(super) fn max_pool(attrs: &MaxPool, x: &Tensor) -> Result<Tensor> {
    let pool = Pool::new(placement!(attrs, x)?, x, &attrs.kernel_shape, attrs.ceil_mode);
    if pool.is_native(x) {
        return native::max_pool(attrs, x);
    }
    pool.fold(x, [f64::NEG_INFINITY; 2], |taps| Ok(taps.f_max_dim(-1, false)?.0))
}

pub(super) fn avg_pool(attrs: &AvgPool, x: &Tensor) -> Result<Tensor> {
    let pool = Pool::new(placement!(attrs, x)?, x, &attrs.kernel_shape, attrs.ceil_mode);
    if pool.is_native(x) && pool.placement.dilations.iter().all(|&dilation| dilation == 1) {
        return native::avg_pool(attrs, x);
    }
    let sum = |taps: &Tensor| taps.f_sum_dim_intlist(-1, false, None);
    let counts = pool.fold(&x.f_ones_like()?, [attrs.count_include_pad.into(), 0.0], sum)?;
    Ok(pool.fold(x, [0.0; 2], sum)?.f_div(&counts)?)
}

fn check_channels(weight: &Tensor) -> Result<()> {
    if weight.numel() == 0 { Err(unsupported("a convolution without channels")) } else { Ok(()) }
}

pub(super) fn conv(attrs: &Conv, args: &[&Tensor]) -> Result<Tensor> {
    check_channels(args[1])?;
    let x = padded(args[0], &margins(&placement!(attrs, args[0])?, args[0], &args[1].size()[2..]), 0.0)?;
    let mut unpadded = attrs.clone();
    unpadded.pads = None;
    native::conv(&unpadded, &[&[&x], &args[1..]].concat())
}

pub(super) fn conv_transpose(attrs: &ConvTranspose, args: &[&Tensor]) -> Result<Tensor> {
    check_channels(args[1])?;
    let placement = placement!(attrs, args[0])?;
    let mut uncut = attrs.clone();
    uncut.pads = None;
    let full = native::conv_transpose(&uncut, args)?;
    let cut = |(axis, &len): (usize, &i64)| match (&attrs.output_shape, attrs.auto_pad) {
        (Some(shape), _) => split(len - shape[axis], attrs.auto_pad),
        (None, AutoPad::SameUpper | AutoPad::SameLower) => {
            split(len - args[0].size()[axis + 2] * placement.strides[axis], attrs.auto_pad)
        }
        (None, _) => [placement.before[axis], placement.after[axis]],
    };
    let cuts: Vec<_> = full.size()[2..].iter().enumerate().map(|axis| cut(axis).map(|amount| -amount)).collect();
    padded(&full, &cuts, 0.0)
}
