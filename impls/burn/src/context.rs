//! What a row can ask of the run that it is part of.

use burn::tensor::Device;
use opdiff_oracle::Case;

pub struct Context {
    pub device: Device,
    /// The setting `way`, from 0.
    way: usize,
    /// The statements so far, if the run is being written as a test.
    pub lines: Option<Vec<String>>,
}

impl Context {
    /// The choices of the setting `way`. Wherever burn has several ways to say the same thing, each takes another.
    pub const WAYS: [usize; 4] = [1, 2, 3, 4];

    pub fn new(device: &Device, case: &Case) -> Self {
        let device = if case.upstream.is_some() { device.clone().autodiff() } else { device.clone() };
        Self { device, way: case.variant.number("way").unwrap_or(1).saturating_sub(1), lines: None }
    }

    /// The one of `count` ways to take in this run. The first is the most explicit.
    pub fn choose(&self, count: usize) -> usize {
        self.way % count
    }
}
