//! The opdiff ops in vector code, chosen at run time: AVX2, NEON, or plain code where there is neither.
//!
//! All arithmetic on floats has kernels of its own, forward and backward. Validation, the formulas, the places of
//! windows and the weights of samples are those of [`Scalar`]. So are most moves of data and all work on integers;
//! `opdiff list` names them.
//!
//! ```
//! use opdiff_oracle::{Kernels, Op, Tensor};
//! let (a, b) = (Tensor::new(&[2], vec![1f32, 2.0]), Tensor::new(&[], vec![10f32]));
//! let product = opdiff_simd::Simd::default().forward(&Op::named("mul").unwrap(), &[&a, &b]).unwrap();
//! assert_eq!(product.to_vec::<f32>(), [10.0, 20.0]);
//! ```

mod binary;
mod call;
mod conv;
mod dequantize;
mod dispatch;
mod elementary;
mod fold;
mod gemm;
mod grid_sample;
mod index;
mod lane;
mod lines;
mod map;
mod matmul;
mod norm;
mod pool;
mod reduce;
mod resize;
mod scan;
mod select;
mod softmax;
mod unary;
mod vector;

use opdiff_oracle::internal::Primitive;
use opdiff_oracle::{Answer, Backend, Case, DType, Failure, Info, Op, Tensor};
use opdiff_scalar::shared::{Primitives, run_taped};
use opdiff_scalar::{Scalar, kernels_from_primitives};
use pulp::Arch;

use crate::call::Backward;
use crate::dispatch::Dispatcher;
#[doc(hidden)]
pub use crate::dispatch::{PREPARED_BY_SCALAR, SHARED_WITH_SCALAR};
use crate::norm::Norm;

/// The implementation named `simd`. It keeps its buffers from one case to the next.
#[derive(Debug, Default)]
pub struct Simd(Dispatcher);

impl Simd {
    /// One that runs the same kernels in plain code, as on a processor with no vector unit.
    #[doc(hidden)]
    pub fn without_vector_unit() -> Self {
        let mut simd = Self::default();
        simd.0.arch = Arch::Scalar;
        simd
    }
}

impl Primitives for Simd {
    fn value(&mut self, primitive: &Primitive, args: &[&Tensor]) -> Result<Tensor, Failure> {
        self.0.run(primitive, args, None)
    }

    fn gradient(
        &mut self,
        primitive: &Primitive,
        args: &[&Tensor],
        output: &Tensor,
        upstream: &Tensor,
        arg: usize,
    ) -> Result<Tensor, Failure> {
        self.0.run(primitive, args, Some(Backward { output, upstream, arg }))
    }

    fn fused_results(&mut self, op: &Op, args: &[&Tensor]) -> Option<Vec<Tensor>> {
        let (norm, arch) = (Norm::new(op, args)?, self.0.arch);
        Some(if args[0].dtype() == DType::F64 { norm.results::<f64>(arch) } else { norm.results::<f32>(arch) })
    }

    fn fused_gradients(
        &mut self,
        op: &Op,
        args: &[&Tensor],
        upstreams: &[Option<Tensor>],
        wanted: &[bool],
    ) -> Option<Vec<Option<Tensor>>> {
        let (norm, arch) = (Norm::new(op, args)?, self.0.arch);
        // The further results of a norm send no gradient.
        let upstream = upstreams.first()?.as_ref().filter(|upstream| upstream.shape() == args[0].shape())?;
        Some(match args[0].dtype() {
            DType::F64 => norm.gradients::<f64>(arch, upstream, wanted),
            _ => norm.gradients::<f32>(arch, upstream, wanted),
        })
    }
}

kernels_from_primitives!(Simd);

impl Backend for Simd {
    fn info(&self) -> Info {
        let Info { support, arithmetic, .. } = Scalar.info();
        Info::new("simd", env!("CARGO_PKG_VERSION"), support).with_arithmetic(arithmetic).with_device(
            match self.0.arch {
                Arch::Scalar => "no vector unit",
                _ if cfg!(any(target_arch = "x86", target_arch = "x86_64")) => "AVX2",
                _ if cfg!(target_arch = "aarch64") => "NEON",
                _ => "SIMD128",
            },
        )
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        run_taped(self, case)
    }
}
