//! Every opdiff primitive, and so every op, as CubeCL kernels on wgpu, forward and backward.
//!
//! The host checks shapes and turns each case into tasks. The device computes all coordinates, weights and
//! values, and checks the indices. A batch of cases shares one upload, its launches and one read-back.
//!
//! ```no_run
//! use opdiff_oracle::Backend;
//! let gpu = opdiff_wgpu::Wgpu::open(None)?;
//! println!("{}", gpu.info().device);
//! # Ok::<(), String>(())
//! ```

mod adapter;
mod batch;
mod device;
mod formula;
mod graph;
mod primitives;
mod shader;
mod support;
mod tasks;
mod view;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use opdiff_oracle::{Answer, Backend, Case, Failure, Info};

pub use crate::adapter::adapters;
use crate::batch::{Batch, Image};
use crate::device::{Abilities, Device, Settings};

/// A batch is sent off once it has this many words: past that, sharing saves nothing.
const FULL_BATCH: usize = 1 << 22;

/// The implementation named `wgpu`.
///
/// Opening a device and compiling its shaders is slow, so clones share one. Nothing stays on it between batches.
#[derive(Clone)]
pub struct Wgpu {
    settings: Settings,
    abilities: Abilities,
    /// `None` from its loss until the next batch.
    device: Arc<Mutex<Option<Device>>>,
}

impl Wgpu {
    /// Opens the adapter with this number among [`adapters`], or with this text in its description. Without
    /// either it opens the first, which is a real GPU if there is one.
    ///
    /// # Errors
    /// If there is no such adapter, or it does not start. The message says what to install or to choose.
    pub fn open(adapter: Option<&str>) -> Result<Self, String> {
        Self::with(Settings { adapter: adapter.map(str::to_owned), ..Settings::default() })
    }

    fn with(settings: Settings) -> Result<Self, String> {
        let device = Device::open(&settings)?;
        Ok(Self { settings, abilities: device.abilities.clone(), device: Arc::new(Mutex::new(Some(device))) })
    }

    fn device(&self) -> MutexGuard<'_, Option<Device>> {
        self.device.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn execute(&self, image: Image) -> Result<Vec<u32>, Failure> {
        if image.launches.is_empty() {
            return Ok(image.memory);
        }
        let mut slot = self.device();
        let device = slot.take().map_or_else(|| Device::open(&self.settings), Ok).map_err(Failure::Unavailable)?;
        let memory = device.run(image)?;
        *slot = Some(device);
        Ok(memory)
    }

    /// Runs as many of the first cases as make one batch, and at least one.
    fn run_some(&self, cases: &[&Case]) -> Vec<Result<Answer, Failure>> {
        let (mut batch, mut lowered) = (Batch::new(self.abilities.capacity), Vec::new());
        for case in cases {
            let mark = batch.mark();
            let mut results = graph::lower(&mut batch, case, &self.abilities.dtypes);
            if !batch.fits() {
                if !lowered.is_empty() {
                    batch.rewind(mark);
                    break;
                }
                results = Err(Failure::unsupported("a case too large for the adapter's largest buffer"));
            }
            if results.is_err() {
                batch.rewind(mark);
            }
            lowered.push(results);
            if batch.words() >= FULL_BATCH {
                break;
            }
        }
        match self.execute(batch.finish()) {
            Ok(memory) => lowered.into_iter().zip(cases).map(|(results, case)| results?.read(case, &memory)).collect(),
            Err(failure @ Failure::Unavailable(_)) => vec![Err(failure); lowered.len()],
            Err(failure) if lowered.len() == 1 => vec![Err(failure)],
            Err(failure) => self.blame(&cases[..lowered.len()], failure),
        }
    }

    /// Runs each case of a batch that lost the device on its own. If none does it again, the first
    /// that has an answer takes the failure, so that a loss is always reported.
    fn blame(&self, cases: &[&Case], failure: Failure) -> Vec<Result<Answer, Failure>> {
        let mut outcomes: Vec<_> = cases.iter().flat_map(|case| self.run_some(&[case])).collect();
        if !outcomes.iter().any(|outcome| matches!(outcome, Err(Failure::Crash(_) | Failure::Timeout(_)))) {
            let first = outcomes.iter().position(Result::is_ok).unwrap_or(0);
            outcomes[first] = Err(failure);
        }
        outcomes
    }
}

/// For opdiff's own tests. No part of the stable interface.
#[doc(hidden)]
impl Wgpu {
    /// The first adapter, opened without 64-bit types.
    pub fn narrow() -> Result<Self, String> {
        Self::with(Settings { narrow: true, ..Settings::default() })
    }

    /// The same, with a shader whose cubic taps past the end of an axis read its start.
    pub fn with_planted_fault() -> Result<Self, String> {
        Self::with(Settings { narrow: true, flawed: true, ..Settings::default() })
    }

    /// Destroys the device behind the implementation's back.
    pub fn lose_device(&self) {
        self.device().iter().for_each(Device::destroy);
    }
}

impl Backend for Wgpu {
    fn info(&self) -> Info {
        Info::new("wgpu", env!("CARGO_PKG_VERSION"), support::support(&self.abilities.dtypes))
            .with_arithmetic(support::arithmetic())
            .with_device(&self.abilities.description)
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        self.run_some(&[case]).remove(0)
    }

    fn run_batch(&mut self, cases: &[&Case]) -> Vec<Result<Answer, Failure>> {
        let mut outcomes = Vec::with_capacity(cases.len());
        while outcomes.len() < cases.len() {
            outcomes.extend(self.run_some(&cases[outcomes.len()..]));
        }
        outcomes
    }
}
