//! What a row can ask of the run that it is part of.

use burn::tensor::Device;
use opdiff_oracle::Case;

pub struct Context {
    pub device: Device,
    /// The number of the run. Wherever burn has several ways to say the same thing, each run takes another.
    pub turn: usize,
    pub ways: usize,
    /// The statements so far, if the run is being written as a test.
    pub lines: Option<Vec<String>>,
}

impl Context {
    /// No op has more ways.
    pub const MOST_WAYS: usize = 4;

    pub fn new(device: &Device, case: &Case) -> Self {
        let device = if case.upstream.is_some() { device.clone().autodiff() } else { device.clone() };
        Self { device, turn: 0, ways: 1, lines: None }
    }

    /// The one of `count` ways to take in this run.
    pub fn choose(&mut self, count: usize) -> usize {
        self.ways = self.ways.max(count);
        self.turn % count
    }
}
