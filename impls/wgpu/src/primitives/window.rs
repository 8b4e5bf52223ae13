//! Where the windows of a pooling or a convolution lie.

use opdiff_oracle::ops::AutoPad;

/// The windows along one axis. Tap `t` of window `w` reads pixel `w·stride + t·dilation − before`.
#[derive(Clone, Copy)]
pub(super) struct Windows {
    pub pixels: usize,
    pub count: usize,
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    pub before: usize,
    pub after: usize,
}

/// The attributes that place windows.
pub(super) struct Placement<'a> {
    pub strides: &'a Option<Vec<i64>>,
    pub dilations: &'a Option<Vec<i64>>,
    pub pads: &'a Option<Vec<i64>>,
    pub auto_pad: AutoPad,
    /// Whether the padding follows from the lengths, whatever `auto_pad` says.
    pub is_fitted: bool,
    /// The pixels that a transposed convolution has after its last window.
    pub extra: &'a Option<Vec<i64>>,
}

impl Placement<'_> {
    /// The windows of each spatial axis, from the lengths of the image, of the windows and of one window.
    pub fn windows(&self, pixels: &[usize], counts: &[usize], taps: &[usize]) -> Vec<Windows> {
        let entry =
            |list: &Option<Vec<i64>>, at: usize, default| list.as_ref().map_or(default, |list| list[at] as usize);
        let along = |axis: usize| {
            let (stride, dilation) = (entry(self.strides, axis, 1), entry(self.dilations, axis, 1));
            let (mut before, mut after) = (entry(self.pads, axis, 0), entry(self.pads, pixels.len() + axis, 0));
            if self.is_fitted || matches!(self.auto_pad, AutoPad::SameUpper | AutoPad::SameLower) {
                let covered = (counts[axis] - 1) * stride + (taps[axis] - 1) * dilation + 1;
                let padding = (covered + entry(self.extra, axis, 0)).saturating_sub(pixels[axis]);
                before = if self.auto_pad == AutoPad::SameUpper { padding / 2 } else { padding.div_ceil(2) };
                after = padding - before;
            }
            Windows { pixels: pixels[axis], count: counts[axis], taps: taps[axis], stride, dilation, before, after }
        };
        (0..pixels.len()).map(along).collect()
    }
}

impl Windows {
    /// How many taps of a window lie before `end`, which counts from the start of the padding.
    pub fn taps_before(&self, window: usize, end: usize) -> usize {
        end.saturating_sub(window * self.stride).div_ceil(self.dilation).min(self.taps)
    }
}
