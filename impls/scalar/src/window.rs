//! Windows that slide over the spatial axes of `[batch, channels, spatial…]`.

use std::ops::Range;

use opdiff_oracle::ops::AutoPad;
use opdiff_oracle::{Shape, Tensor};

use crate::check::{Result, ensure};
use crate::shape::counts;

/// The windows along one axis.
#[derive(Clone, Copy)]
pub struct Slide {
    /// The length that they slide over.
    pub len: usize,
    /// How many there are.
    pub windows: usize,
    /// The taps of each.
    pub kernel: usize,
    /// The distance between two windows.
    pub stride: usize,
    /// The distance between two taps.
    pub dilation: usize,
    /// The padding in front.
    pub before: usize,
    pub(crate) after: usize,
}

/// The attributes that pooling and convolution have in common.
pub(crate) struct Placement<'a> {
    pub strides: &'a Option<Vec<i64>>,
    pub dilations: &'a Option<Vec<i64>>,
    pub pads: &'a Option<Vec<i64>>,
    pub auto_pad: AutoPad,
}

/// One tap of one window, as row-major positions over the spatial axes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tap {
    pub window: usize,
    pub in_kernel: usize,
    pub in_image: usize,
}

/// The lengths after the batch and the channels.
pub(crate) fn spatial(x: &Tensor) -> Result<&[usize]> {
    ensure!((3..=5).contains(&x.rank()), "expected a batch, channels and 1 to 3 more axes, not {:?}", x.shape());
    Ok(&x.shape()[2..])
}

/// An attribute of `entries` values, each `least` unless it says more.
pub(crate) fn per_axis(name: &str, stated: &Option<Vec<i64>>, entries: usize, least: usize) -> Result<Shape> {
    let Some(stated) = stated else { return Ok(Shape::from_elem(least, entries)) };
    ensure!(stated.len() == entries, "{name} needs {entries} entries, not {}", stated.len());
    counts(name, stated, least as i64)
}

impl Placement<'_> {
    pub fn pads_itself(&self) -> bool {
        matches!(self.auto_pad, AutoPad::SameUpper | AutoPad::SameLower)
    }

    /// Each axis as the attributes state it, with one window for each element.
    pub fn stated(&self, lens: &[usize], kernel: &[usize]) -> Result<Vec<Slide>> {
        let axes = lens.len();
        ensure!(kernel.len() == axes && !kernel.contains(&0), "a kernel of {kernel:?} does not fit {axes} axes");
        ensure!(!lens.contains(&0), "a spatial axis is empty");
        let strides = per_axis("strides", self.strides, axes, 1)?;
        let dilations = per_axis("dilations", self.dilations, axes, 1)?;
        let pads = per_axis("pads", self.pads, 2 * axes, 0)?;
        ensure!(self.auto_pad == AutoPad::NotSet || pads.iter().all(|&pad| pad == 0), "pads come with auto_pad");
        let slide = |axis: usize| Slide {
            len: lens[axis],
            windows: lens[axis],
            kernel: kernel[axis],
            stride: strides[axis],
            dilation: dilations[axis],
            before: pads[axis],
            after: pads[axes + axis],
        };
        Ok((0..axes).map(slide).collect())
    }

    /// Each axis with as many windows as fit.
    pub fn fitted(&self, lens: &[usize], kernel: &[usize], ceil_mode: bool) -> Result<Vec<Slide>> {
        let mut slides = self.stated(lens, kernel)?;
        for slide in &mut slides {
            if self.pads_itself() {
                slide.windows = slide.len.div_ceil(slide.stride);
                slide.share_padding(slide.covered().saturating_sub(slide.len), self.auto_pad);
                continue;
            }
            let (padded, extent) = (slide.before + slide.len + slide.after, slide.extent());
            ensure!(extent <= padded, "a window of {extent} is longer than the padded axis of {padded}");
            slide.windows = (padded - extent) / slide.stride + 1;
            let next_starts_inside = slide.windows * slide.stride < slide.before + slide.len;
            if ceil_mode && self.auto_pad == AutoPad::NotSet && slide.covered() < padded && next_starts_inside {
                slide.windows += 1;
            }
        }
        Ok(slides)
    }
}

impl Slide {
    /// From the first tap of a window to its last.
    fn extent(&self) -> usize {
        (self.kernel - 1) * self.dilation + 1
    }

    /// From the first tap of the first window to the last of the last.
    pub(crate) fn covered(&self) -> usize {
        (self.windows - 1) * self.stride + self.extent()
    }

    pub(crate) fn share_padding(&mut self, total: usize, auto_pad: AutoPad) {
        self.after = if auto_pad == AutoPad::SameUpper { total.div_ceil(2) } else { total / 2 };
        self.before = total - self.after;
    }

    /// The taps of a window that lie in a stretch, which is counted from the start of the padding.
    pub(crate) fn within(&self, window: usize, stretch: Range<usize>) -> Range<usize> {
        let taps_before =
            |end: usize| end.saturating_sub(window * self.stride).div_ceil(self.dilation).min(self.kernel);
        taps_before(stretch.start)..taps_before(stretch.end)
    }

    /// Where a tap that is not in the padding lies in the image.
    pub(crate) fn place(&self, window: usize, tap: usize) -> usize {
        window * self.stride + tap * self.dilation - self.before
    }
}

/// Visits the taps of all windows over all axes, some thousands at a time.
pub(crate) fn all_taps(slides: &[Slide], mut visit: impl FnMut(&[Tap])) {
    fn descend(slides: &[Slide], outer: Tap, taps: &mut Vec<Tap>, visit: &mut impl FnMut(&[Tap])) {
        let Some((slide, rest)) = slides.split_first() else {
            if taps.len() == 4096 {
                visit(&std::mem::take(taps));
            }
            return taps.push(outer);
        };
        for window in 0..slide.windows {
            for tap in slide.within(window, slide.before..slide.before + slide.len) {
                let tap = Tap {
                    window: outer.window * slide.windows + window,
                    in_kernel: outer.in_kernel * slide.kernel + tap,
                    in_image: outer.in_image * slide.len + slide.place(window, tap),
                };
                descend(rest, tap, taps, visit);
            }
        }
    }
    let mut taps = Vec::new();
    descend(slides, Tap::default(), &mut taps, &mut visit);
    visit(&taps);
}
