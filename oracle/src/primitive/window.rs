//! Sliding windows, as pooling and convolution place them.

use crate::feature::Site;
use crate::feature::keywords::AutoPad;
use crate::tensor::require;
use crate::tensor::shapes;
use crate::{Facts, Feature, Invalid, Shape, Spec};

/// The attributes that place windows, as stated.
pub(crate) struct Placement<'a> {
    pub strides: &'a Option<Vec<i64>>,
    pub dilations: &'a Option<Vec<i64>>,
    pub pads: &'a Option<Vec<i64>>,
    pub auto_pad: AutoPad,
}

/// The windows along one axis.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Windows {
    /// The length of the axis that they slide over.
    pub len: usize,
    pub count: usize,
    pub kernel: usize,
    pub stride: usize,
    pub dilation: usize,
    pub before: usize,
    pub after: usize,
}

/// The lengths after the batch and the channels.
pub(super) fn spatial(x: &Spec) -> Result<&[usize], Invalid> {
    require!((3..=5).contains(&x.rank()), "it takes a batch, channels and 1 to 3 more axes, not shape {:?}", x.shape);
    Ok(&x.shape[2..])
}

/// An attribute with `count` entries, each at least `least`, which is also their default.
pub(super) fn listed(name: &str, stated: &Option<Vec<i64>>, count: usize, least: usize) -> Result<Shape, Invalid> {
    let Some(stated) = stated else { return Ok(Shape::from_elem(least, count)) };
    require!(stated.len() == count, "{name} has {} entries, and needs {count}", stated.len());
    shapes::counts(name, stated, least as i64)
}

impl Placement<'_> {
    /// The windows as stated, with no count yet.
    pub fn stated(&self, lens: &[usize], kernel: &[usize]) -> Result<Vec<Windows>, Invalid> {
        let axes = lens.len();
        require!(kernel.len() == axes && !kernel.contains(&0), "a kernel of shape {kernel:?} does not fit {axes} axes");
        let (strides, dilations, pads) = (
            listed("strides", self.strides, axes, 1)?,
            listed("dilations", self.dilations, axes, 1)?,
            listed("pads", self.pads, 2 * axes, 0)?,
        );
        require!(
            self.auto_pad == AutoPad::NotSet || pads.iter().all(|&pad| pad == 0),
            "pads and auto_pad cannot both be given"
        );
        let windows = |at: usize| Windows {
            len: lens[at],
            count: 0,
            kernel: kernel[at],
            stride: strides[at],
            dilation: dilations[at],
            before: pads[at],
            after: pads[at + axes],
        };
        Ok((0..axes).map(windows).collect())
    }

    /// The windows that fit over these lengths.
    pub fn sliding(&self, lens: &[usize], kernel: &[usize], ceil_mode: bool) -> Result<Vec<Windows>, Invalid> {
        let mut all = self.stated(lens, kernel)?;
        for windows in &mut all {
            require!(windows.len > 0, "it cannot slide over an empty axis");
            if matches!(self.auto_pad, AutoPad::SameUpper | AutoPad::SameLower) {
                windows.count = windows.len.div_ceil(windows.stride);
                windows.pad_by(windows.span().saturating_sub(windows.len), self.auto_pad == AutoPad::SameUpper);
                continue;
            }
            let padded = windows.before + windows.len + windows.after;
            require!(
                windows.extent() <= padded,
                "a window of {} does not fit a padded length of {padded}",
                windows.extent()
            );
            let room = padded - windows.extent();
            windows.count = room / windows.stride + 1;
            // The extra window must start before the padding at the end.
            if ceil_mode
                && self.auto_pad == AutoPad::NotSet
                && room % windows.stride > 0
                && windows.count * windows.stride < windows.before + windows.len
            {
                windows.count += 1;
            }
        }
        Ok(all)
    }

    pub fn facts(&self, all: &[Windows], site: &Site, facts: &mut Facts) {
        let any = |test: fn(&Windows) -> bool| all.iter().any(test);
        let key = |windows: &Windows| (windows.kernel, windows.stride, windows.dilation, windows.before, windows.after);
        facts.set(Feature::AutoPad, self.auto_pad as usize);
        facts.flag(Feature::Strided, any(|windows| windows.stride > 1));
        facts.flag(Feature::Dilated, any(|windows| windows.dilation > 1));
        facts.flag(Feature::Padded, any(|windows| windows.before + windows.after > 0));
        facts.flag(Feature::UnevenPads, any(|windows| windows.before != windows.after));
        facts.flag(Feature::WidePads, any(|windows| windows.before.max(windows.after) > windows.kernel / 2));
        facts.flag(Feature::Untiled, any(|windows| windows.span() != windows.before + windows.len + windows.after));
        facts.flag(Feature::Overlapping, any(|windows| windows.count > 1 && windows.extent() > windows.stride));
        facts.flag(Feature::UnequalAxes, all.iter().any(|windows| key(windows) != key(&all[0])));
        image_facts(site, facts);
    }
}

/// The facts of an op on `[batch, channels, …]`.
pub(super) fn image_facts(site: &Site, facts: &mut Facts) {
    let (x, out) = (&site.args[0].shape, &site.out.shape);
    facts.flag(Feature::Batched, x[0] > 1);
    facts.flag(Feature::Channels, x[1].max(out[1]) > 1);
    facts.flag(Feature::UnitInput, x[2..].contains(&1));
    facts.flag(Feature::UnitOutput, out[2..].contains(&1));
}

impl Windows {
    /// The length that one window covers.
    pub fn extent(&self) -> usize {
        (self.kernel - 1) * self.dilation + 1
    }

    /// The length that all of them cover.
    pub fn span(&self) -> usize {
        self.count.saturating_sub(1) * self.stride + self.extent()
    }

    pub fn pad_by(&mut self, total: usize, odd_at_end: bool) {
        self.before = if odd_at_end { total / 2 } else { total - total / 2 };
        self.after = total - self.before;
    }

    /// The taps of a window that lie inside the axis: each as its place in the kernel and on the axis.
    pub fn taps(self, window: usize) -> impl ExactSizeIterator<Item = Tap> + Clone {
        let start = window * self.stride;
        let first = self.before.saturating_sub(start).div_ceil(self.dilation);
        let end = (self.before + self.len).saturating_sub(start).div_ceil(self.dilation).min(self.kernel);
        (first..end).map(move |tap| (tap, start + tap * self.dilation - self.before))
    }
}

/// A tap of a window, as its row-major place in the kernel and in the image.
pub(super) type Tap = (usize, usize);

/// Visits the windows in row-major order, each with its taps over all axes.
#[inline(always)]
pub(super) fn each_window(all: &[Windows], mut visit: impl FnMut(usize, &[Tap])) {
    let (counts, mut taps, mut outer): (Shape, _, _) =
        (all.iter().map(|windows| windows.count).collect(), Vec::new(), Vec::new());
    for window in 0..counts.iter().product() {
        taps.clear();
        taps.push((0, 0));
        for (windows, step) in all.iter().zip(shapes::unravel(window, &counts)) {
            std::mem::swap(&mut taps, &mut outer);
            taps.clear();
            let inner = windows.taps(step);
            for &(kernel, image) in &outer {
                taps.extend(inner.clone().map(|(tap, at)| (kernel * windows.kernel + tap, image * windows.len + at)));
            }
        }
        visit(window, &taps);
    }
}

/// The taps of all windows over one image, padding included.
pub(super) fn all_taps(all: &[Windows]) -> usize {
    all.iter().fold(1, |taps: usize, windows| taps.saturating_mul(windows.count).saturating_mul(windows.kernel))
}
