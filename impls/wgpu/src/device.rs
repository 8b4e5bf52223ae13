//! An open device: one upload, the launches, and one read-back.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use cubecl_core::future::block_on;
use cubecl_core::prelude::{BufferArg, Client, CubeCount, CubeDim};
use cubecl_runtime::runtime::Runtime;
use cubecl_wgpu::{AutoCompiler, RuntimeOptions, WgpuRuntime, WgpuSetup, wgpu};
use opdiff_oracle::{DType, Failure, catch_panic};

use crate::adapter;
use crate::batch::{Image, Launch};
use crate::shader::buffer::GROUP;
use crate::shader::entry::{self, Shader};

/// Addresses must stay below `NONE`, and the host holds the buffer several times over.
const MOST_BYTES: u64 = 1 << 30;
/// The time that a device has for a small batch, which may include compiling the shaders.
const PATIENCE: Duration = Duration::from_secs(60);
/// It has a further second for this many words.
const WORDS_A_SECOND: usize = 100_000;

/// What an adapter can do.
#[derive(Clone)]
pub(crate) struct Abilities {
    pub description: String,
    pub dtypes: Vec<DType>,
    /// The words in its largest buffer.
    pub capacity: usize,
}

/// A device, driven by a thread of its own so that a driver that hangs can be left behind.
pub(crate) struct Device {
    pub abilities: Abilities,
    raw: wgpu::Device,
    requests: Sender<Image>,
    replies: Receiver<Result<Vec<u32>, Failure>>,
}

/// How a device is opened.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub adapter: Option<String>,
    /// Whether to leave 64-bit types unused, as most GPUs must.
    pub narrow: bool,
    /// Whether the shader has the planted fault.
    pub flawed: bool,
}

impl Device {
    pub fn open(settings: &Settings) -> Result<Self, String> {
        let (instance, adapter) = adapter::choose(settings.adapter.as_deref())?;
        let description = adapter::describe(&adapter);
        let failed = |error: &dyn std::fmt::Display| format!("{description} does not start: {error}");
        // An f64 gets out of the buffer's words by way of a u64.
        let wide = wgpu::Features::SHADER_F64 | wgpu::Features::SHADER_INT64;
        let has_f64 = adapter.features().contains(wide) && !settings.narrow;
        // CubeCL uses timestamps if the adapter has them, whatever the device was opened with.
        let timestamps = adapter.features() & wgpu::Features::TIMESTAMP_QUERY;
        let limits = adapter.limits();
        let (raw, queue) = block_on(adapter.request_device(&wgpu::DeviceDescriptor {
            required_features: if has_f64 { wide | timestamps } else { timestamps },
            required_limits: limits.clone(),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        }))
        .map_err(|error| failed(&error))?;
        let setup = WgpuSetup { backend: adapter.get_info().backend, instance, adapter, device: raw.clone(), queue };
        let registered = RuntimeOptions::try_default()
            .and_then(|options| cubecl_wgpu::try_init_device(setup, options))
            .map_err(|error| failed(&error))?;
        let launcher = Launcher {
            client: WgpuRuntime::<AutoCompiler>::client(&registered),
            widest: limits.max_compute_workgroups_per_dimension.min(u16::MAX.into()),
            has_f64,
            flawed: settings.flawed,
        };
        let ((requests, images), (results, replies)) = (channel::<Image>(), channel());
        let serve = move || images.iter().try_for_each(|image| results.send(catch_panic(|| launcher.run(&image))));
        std::thread::Builder::new().name("wgpu".into()).spawn(serve).map_err(|error| failed(&error))?;
        let dtypes = DType::ALL.iter().copied().filter(|&dtype| has_f64 || dtype != DType::F64).collect();
        let bytes = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(MOST_BYTES);
        let abilities = Abilities { description, dtypes, capacity: bytes as usize / size_of::<u32>() };
        Ok(Self { abilities, raw, requests, replies })
    }

    /// Runs an image, and gives the memory after it. After a failure the device is of no more use.
    pub fn run(&self, image: Image) -> Result<Vec<u32>, Failure> {
        let patience = PATIENCE + Duration::from_secs((image.memory.len() / WORDS_A_SECOND) as u64);
        // If the thread is gone, the reply says so.
        self.requests.send(image).ok();
        reply(&self.replies, patience)
    }

    pub fn destroy(&self) {
        self.raw.destroy();
        // This delivers the news of the loss, and so may well fail.
        self.raw.poll(wgpu::PollType::wait_indefinitely()).ok();
    }
}

fn reply(replies: &Receiver<Result<Vec<u32>, Failure>>, patience: Duration) -> Result<Vec<u32>, Failure> {
    match replies.recv_timeout(patience) {
        Ok(Ok(memory)) => Ok(memory),
        // Never `Failure::Error`, which would pass as the rejection of an invalid case.
        Ok(Err(cause)) => Err(Failure::Crash(format!("the device was lost\n{cause}"))),
        Err(RecvTimeoutError::Disconnected) => Err(Failure::Crash("the device was lost\nits thread ended".into())),
        Err(RecvTimeoutError::Timeout) => Err(Failure::Timeout("the device did not answer in time".into())),
    }
}

struct Launcher {
    client: Client,
    /// The most workgroups along one dimension of a launch.
    widest: u32,
    has_f64: bool,
    flawed: bool,
}

impl Launcher {
    fn run(&self, image: &Image) -> Result<Vec<u32>, Failure> {
        let buffer = self.client.create_from_slice(bytemuck::cast_slice(&image.memory));
        for &Launch { shader, table, groups } in &image.launches {
            let rows = groups.div_ceil(self.widest);
            let count = CubeCount::Static(groups.div_ceil(rows), rows, 1);
            // SAFETY: the buffer was made from exactly this many words.
            let memory = unsafe { BufferArg::from_raw_parts(buffer.clone(), image.memory.len()) };
            let (Self { client, has_f64, flawed, .. }, size) = (self, CubeDim::new_1d(GROUP));
            match shader {
                Shader::Basic => entry::basic::launch(client, count, size, memory, table, groups, *has_f64, *flawed),
                Shader::Functions => entry::functions::launch(client, count, size, memory, table, groups),
                Shader::Reductions => entry::reductions::launch(client, count, size, memory, table, groups, *has_f64),
                Shader::Contractions => entry::contractions::launch(client, count, size, memory, table, groups),
            }
        }
        let bytes = self.client.read_one(buffer).map_err(Failure::error)?;
        Ok(bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silent_device_times_out_and_a_dead_one_is_a_crash() {
        let (results, replies) = channel();
        assert!(matches!(reply(&replies, Duration::from_millis(1)), Err(Failure::Timeout(_))));
        drop(results);
        assert!(matches!(reply(&replies, PATIENCE), Err(Failure::Crash(_))));
    }
}
