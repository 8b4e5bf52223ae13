//! libtorch in f64 as a second oracle. Unlike the native role, it composes what libtorch lacks.

mod adapted;
mod attention;
mod axes;
mod call;
mod function;
mod index;
mod integer;
mod primitive;
mod reduce;
mod resize;
mod sample;
mod wide;
mod window;

use std::sync::LazyLock;

use opdiff_oracle::{Answer, Arithmetic, Backend, Case, Failure, Info, Spec, Support, Tensor, Width};

use self::call::Route;
use crate::error::Result;
use crate::graph;

static SUPPORT: LazyLock<Support> = LazyLock::new(Support::latest);

/// libtorch's f64 values and gradients, for [`Judge::use_values`](opdiff_oracle::Judge::use_values).
///
/// Float inputs are widened, so every float in an answer is f64. A case that it cannot judge, be it
/// invalid or one that libtorch gets wrong, is [`Failure::Unsupported`]; there is no other failure.
#[derive(Debug)]
#[non_exhaustive]
pub struct LibtorchOracle;

impl Default for LibtorchOracle {
    fn default() -> Self {
        tch::set_num_threads(1);
        Self
    }
}

impl Backend for LibtorchOracle {
    fn info(&self) -> Info {
        Info::new("libtorch-oracle", crate::VERSION, SUPPORT.clone())
            .with_arithmetic(Arithmetic::ieee(Width::F64, Width::F64))
    }

    fn run(&mut self, case: &Case) -> std::result::Result<Answer, Failure> {
        // The code below trusts the attributes.
        let specs = case.specs().map_err(|_| Failure::unsupported("an invalid case"))?;
        trusted_answer(case, &specs).map_err(|stop| match stop.0 {
            Failure::Error(message) => Failure::Unsupported(message),
            other => other,
        })
    }
}

/// A fused kernel may spread a NaN further than its formula does, mishandle an extreme upstream gradient, or refuse
/// its backward pass. The formulas then answer.
fn trusted_answer(case: &Case, specs: &[Spec]) -> Result<Answer> {
    let has_formulas = !case.nodes.iter().all(|node| node.op.is_primitive());
    if has_formulas
        && case.outputs().filter_map(|(_, upstream)| upstream).flat_map(Tensor::to_vec).all(call::is_ordinary)
        && let Some(own) = answer(case, specs, Route::OwnOps).ok().filter(is_finite)
    {
        return Ok(own);
    }
    answer(case, specs, Route::Formulas)
}

fn answer(case: &Case, specs: &[Spec], route: Route) -> Result<Answer> {
    let mut answer = graph::run(case, wide::load, |node, args| call::results(node, args, specs, route))?;
    let outputs = [&mut answer.output].into_iter().chain(&mut answer.more_outputs);
    for (output, (position, _)) in outputs.zip(case.outputs()) {
        wide::restore_integers(output, specs[case.inputs.len() + position].dtype);
    }
    Ok(answer)
}

fn is_finite(answer: &Answer) -> bool {
    let outputs = [&answer.output].into_iter().chain(&answer.more_outputs);
    outputs.chain(answer.grads.iter().flatten()).all(Tensor::is_finite)
}
