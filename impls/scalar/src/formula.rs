//! Running any op on an implementation of the primitives.

use std::borrow::Cow;

use opdiff_oracle::internal::{Operator, Primitive, Program};
use opdiff_oracle::{DType, Failure, Op, Spec, Tensor};

use crate::check::{Result, ensure};

/// A forward and a backward kernel for each primitive.
pub trait Primitives {
    /// The result.
    fn value(&mut self, primitive: &Primitive, args: &[&Tensor]) -> Result<Tensor>;

    /// The gradient of the operand at position `arg`.
    fn gradient(
        &mut self,
        primitive: &Primitive,
        args: &[&Tensor],
        output: &Tensor,
        upstream: &Tensor,
        arg: usize,
    ) -> Result<Tensor>;

    /// The type in which the steps of a formula hand on values of this dtype.
    fn held(&self, dtype: DType) -> DType {
        if matches!(dtype, DType::F16 | DType::BF16) { DType::F32 } else { dtype }
    }
}

/// Implements `Kernels` for a type that implements [`Primitives`].
#[doc(hidden)]
#[macro_export]
macro_rules! kernels_from_primitives {
    ($type:ty) => {
        const _: () = {
            use opdiff_oracle::{Failure, Kernels, Op, Tensor};

            impl Kernels for $type {
                fn forward(&mut self, op: &Op, args: &[&Tensor]) -> Result<Tensor, Failure> {
                    $crate::shared::forward(self, op, args)
                }

                fn backward(
                    &mut self,
                    op: &Op,
                    args: &[&Tensor],
                    output: &Tensor,
                    upstream: &Tensor,
                    arg: usize,
                ) -> Result<Tensor, Failure> {
                    $crate::shared::backward(self, op, args, output, upstream, arg)
                }

                fn forward_all(&mut self, op: &Op, args: &[&Tensor]) -> Result<Vec<Tensor>, Failure> {
                    $crate::shared::forward_all(self, op, args)
                }

                fn backward_all(
                    &mut self,
                    op: &Op,
                    args: &[&Tensor],
                    _: &[Tensor],
                    upstreams: &[Option<Tensor>],
                    wanted: &[bool],
                ) -> Result<Vec<Option<Tensor>>, Failure> {
                    $crate::shared::backward_all(self, op, args, upstreams, wanted)
                }
            }
        };
    };
}

fn primitive(op: &Op, args: &[&Tensor]) -> Result<Option<Primitive>> {
    ensure!(op.arity().contains(&args.len()), "{} cannot take {} operands", op.name(), args.len());
    Ok(op.primitive())
}

/// The first result of an op.
pub fn forward(kernels: &mut impl Primitives, op: &Op, args: &[&Tensor]) -> Result<Tensor> {
    match primitive(op, args)? {
        Some(primitive) => kernels.value(&primitive, args),
        None => Ok(forward_all(kernels, op, args)?.swap_remove(0)),
    }
}

/// The gradient of one operand, from the one that arrives at the first result.
pub fn backward(
    kernels: &mut impl Primitives,
    op: &Op,
    args: &[&Tensor],
    output: &Tensor,
    upstream: &Tensor,
    arg: usize,
) -> Result<Tensor> {
    if let Some(primitive) = primitive(op, args)? {
        return kernels.gradient(&primitive, args, output, upstream, arg);
    }
    ensure!(args.get(arg).is_some_and(|x| x.dtype().is_float()), "operand {arg} has no gradient");
    let wanted: Vec<bool> = (0..args.len()).map(|other| other == arg).collect();
    let grad = backward_all(kernels, op, args, &[Some(upstream.clone())], &wanted)?.swap_remove(arg);
    Ok(grad.unwrap_or_else(|| Tensor::zeros(args[arg].dtype(), args[arg].shape())))
}

/// A formula whose forward pass has run.
struct Run<'a> {
    program: Program,
    results: Vec<usize>,
    values: Vec<Cow<'a, Tensor>>,
}

fn converted(tensor: Cow<Tensor>, dtype: DType) -> Cow<Tensor> {
    if tensor.dtype() == dtype { tensor } else { Cow::Owned(tensor.cast(dtype)) }
}

impl<'a> Run<'a> {
    fn new(kernels: &mut impl Primitives, op: &Op, args: &[&'a Tensor]) -> Result<Self> {
        let specs: Vec<&Spec> = args.iter().map(|arg| arg.spec()).collect();
        let (mut program, results) = op.program(&specs).map_err(Failure::error)?;
        let mut values: Vec<Cow<Tensor>> =
            args.iter().map(|&arg| converted(Cow::Borrowed(arg), kernels.held(arg.dtype()))).collect();
        for step in &mut program.steps {
            if let Primitive::Constant(attrs) = &mut step.primitive {
                attrs.dtype = kernels.held(attrs.dtype);
            }
            let value =
                kernels.value(&step.primitive, &step.args.iter().map(|&arg| &*values[arg]).collect::<Vec<_>>())?;
            let held = kernels.held(value.dtype());
            values.push(converted(Cow::Owned(value), held));
        }
        Ok(Self { program, results: results.to_vec(), values })
    }
}

/// Every result of an op.
pub fn forward_all(kernels: &mut impl Primitives, op: &Op, args: &[&Tensor]) -> Result<Vec<Tensor>> {
    let Run { program, results, values } = Run::new(kernels, op, args)?;
    Ok(results.iter().map(|&result| values[result].cast(program.specs[result].dtype)).collect())
}

/// The gradient of each operand that is `wanted`, from those that arrive at the results.
pub fn backward_all(
    kernels: &mut impl Primitives,
    op: &Op,
    args: &[&Tensor],
    upstreams: &[Option<Tensor>],
    wanted: &[bool],
) -> Result<Vec<Option<Tensor>>> {
    let Run { program, results, values } = Run::new(kernels, op, args)?;
    let (tracked, mut grads) = (program.tracked(wanted.iter().copied()), vec![None; values.len()]);
    let add = Primitive::Arithmetic(Operator::Add);
    let arrive = |kernels: &mut dyn Primitives, grads: &mut [Option<Tensor>], value: usize, part: Tensor| {
        let part = converted(Cow::Owned(part), values[value].dtype()).into_owned();
        grads[value] = Some(match grads[value].take() {
            Some(earlier) => kernels.value(&add, &[&earlier, &part])?,
            None => part,
        });
        Ok::<_, Failure>(())
    };
    for (&result, upstream) in
        results.iter().zip(upstreams).filter_map(|(result, upstream)| Some((result, upstream.as_ref()?)))
    {
        ensure!(
            upstream.shape() == values[result].shape(),
            "upstream has shape {:?}, unlike its result",
            upstream.shape()
        );
        arrive(kernels, &mut grads, result, upstream.clone())?;
    }
    for (value, step) in (args.len()..values.len()).zip(&program.steps).rev().filter(|&(value, _)| tracked[value]) {
        let Some(upstream) = grads[value].take() else { continue };
        let operands: Vec<&Tensor> = step.args.iter().map(|&arg| &*values[arg]).collect();
        for (arg, &operand) in step.args.iter().enumerate().filter(|&(_, &operand)| tracked[operand]) {
            let part = kernels.gradient(&step.primitive, &operands, &values[value], &upstream, arg)?;
            arrive(kernels, &mut grads, operand, part)?;
        }
    }
    let grad = |(arg, grad): (usize, Option<Tensor>)| Some(grad.filter(|_| wanted[arg])?.cast(args[arg].dtype()));
    Ok(grads.into_iter().take(args.len()).enumerate().map(grad).collect())
}
