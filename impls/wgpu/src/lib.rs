//! The opdiff ops as CubeCL kernels on wgpu.
