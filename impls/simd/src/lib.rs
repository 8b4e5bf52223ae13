//! The opdiff ops in vector code, chosen at run time: AVX2, NEON, or plain code where there is neither.
//!
//! `resize`, the gathers, scatters that add, and `add`, `sub`, `mul` and `div` have kernels of their
//! own, forward and backward. Validation and all other ops are [`Scalar`]'s.
//!
//! ```
//! use opdiff_oracle::{Kernels, Op, Tensor};
//! let (a, b) = (Tensor::new(&[2], vec![1f32, 2.0]), Tensor::new(&[], vec![10f32]));
//! let product = opdiff_simd::Simd::default().forward(&Op::named("mul").unwrap(), &[&a, &b]).unwrap();
//! assert_eq!(product.to_vec::<f32>(), [10.0, 20.0]);
//! ```

mod broadcast;
mod index;
mod lane;
mod resize;

use opdiff_oracle::internal::Primitive;
use opdiff_oracle::ops::Reduction;
use opdiff_oracle::{Answer, Backend, Case, DType, Failure, Info, Tensor};
use opdiff_scalar::shared::{Lookup, Plan, Primitives, run_case};
use opdiff_scalar::{Scalar, kernels_from_primitives};
use pulp::Arch;

use crate::broadcast::{Binary, Operator};
use crate::resize::Resizer;

/// The implementation named `simd`. It keeps its buffers from one case to the next.
#[derive(Debug, Default)]
pub struct Simd {
    arch: Arch,
    narrow: Resizer<f32>,
    wide: Resizer<f64>,
}

/// The places that a gather reads, or that a scatter adds to. `None` for any other op.
fn lookup(primitive: &Primitive, args: &[&Tensor]) -> Result<Option<Lookup>, Failure> {
    let lookup = match primitive {
        Primitive::Gather(false, attrs) => Lookup::gather(attrs.axis, args)?,
        Primitive::Gather(true, attrs) => Lookup::index_select(attrs.axis, args)?,
        Primitive::GatherElements(attrs) => Lookup::elements(attrs.axis, args)?,
        Primitive::GatherNd(attrs) => Lookup::tuples(attrs.batch_dims, args)?,
        Primitive::ScatterElements(attrs) if attrs.reduction == Reduction::Add => Lookup::elements(attrs.axis, args)?,
        Primitive::ScatterNd(attrs) if attrs.reduction == Reduction::Add => Lookup::tuples(0, args)?,
        _ => return Ok(None),
    };
    if is_scatter(primitive) {
        lookup.check_updates(Reduction::Add, args)?;
    }
    Ok(Some(lookup))
}

fn is_scatter(primitive: &Primitive) -> bool {
    matches!(primitive, Primitive::ScatterElements(_) | Primitive::ScatterNd(_))
}

impl Simd {
    fn resize(&mut self, plan: &Plan, values: &Tensor, backward: bool) -> Tensor {
        match values.dtype() {
            DType::F64 => self.wide.run(self.arch, plan, values, backward),
            _ => self.narrow.run(self.arch, plan, values, backward),
        }
    }

    /// `None` where there is no vector kernel, or `upstream` does not fit.
    fn vector_backward(
        &mut self,
        primitive: &Primitive,
        args: &[&Tensor],
        upstream: &Tensor,
        arg: usize,
    ) -> Result<Option<Tensor>, Failure> {
        let fits = |shape: &[usize]| upstream.shape() == shape;
        if let Primitive::Resize(attrs) = primitive {
            let plan = Plan::new(attrs, args[0])?;
            return Ok(fits(&plan.to).then(|| self.resize(&plan, upstream, true)));
        }
        if let Some(operator) = Operator::of(primitive) {
            let binary = Binary::new(operator, args)?;
            return Ok(fits(&binary.shape).then(|| binary.backward(self.arch, upstream, arg)));
        }
        Ok(lookup(primitive, args)?.and_then(|lookup| match (is_scatter(primitive), arg) {
            (true, 0) => fits(args[0].shape()).then(|| upstream.clone()),
            (true, _) => fits(args[0].shape()).then(|| index::gather(&lookup, upstream)),
            (false, _) => fits(&lookup.shape).then(|| index::gather_gradient(self.arch, &lookup, args[0], upstream)),
        }))
    }
}

impl Primitives for Simd {
    fn value(&mut self, primitive: &Primitive, args: &[&Tensor]) -> Result<Tensor, Failure> {
        if let Primitive::Resize(attrs) = primitive {
            return Ok(self.resize(&Plan::new(attrs, args[0])?, args[0], false));
        }
        if let Some(operator) = Operator::of(primitive).filter(|_| args[0].dtype().is_float()) {
            return Ok(Binary::new(operator, args)?.forward(self.arch));
        }
        match lookup(primitive, args)? {
            Some(lookup) if is_scatter(primitive) => Ok(index::scatter_add(self.arch, &lookup, args[0], args[2])),
            Some(lookup) => Ok(index::gather(&lookup, args[0])),
            None => Scalar.value(primitive, args),
        }
    }

    fn gradient(
        &mut self,
        primitive: &Primitive,
        args: &[&Tensor],
        output: &Tensor,
        upstream: &Tensor,
        arg: usize,
    ) -> Result<Tensor, Failure> {
        let dtype = upstream.dtype();
        if dtype.is_float()
            && args.get(arg).is_some_and(|x| x.dtype() == dtype)
            && let Some(grad) = self.vector_backward(primitive, args, upstream, arg)?
        {
            return Ok(grad);
        }
        Scalar.gradient(primitive, args, output, upstream, arg)
    }
}

kernels_from_primitives!(Simd);

impl Backend for Simd {
    fn info(&self) -> Info {
        let Info { support, arithmetic, .. } = Scalar.info();
        Info::new("simd", env!("CARGO_PKG_VERSION"), support).with_arithmetic(arithmetic).with_device(match self.arch {
            Arch::Scalar => "no vector unit",
            _ if cfg!(any(target_arch = "x86", target_arch = "x86_64")) => "AVX2",
            _ if cfg!(target_arch = "aarch64") => "NEON",
            _ => "SIMD128",
        })
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        run_case(self, case)
    }
}
