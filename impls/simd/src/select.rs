//! Comparisons of floats, and `where`.

use opdiff_oracle::Tensor;
use opdiff_oracle::internal::{Kink, Relation};
use opdiff_scalar::shared::{broadcast, chosen_shape, floats};

use crate::call::{Call, Result};
use crate::fold::unbroadcast;
use crate::lane::Lane;
use crate::map::{Shaped, map_broadcast};

pub(crate) fn compare<R: Lane>(call: &Call<R>, relation: Relation) -> Result<Tensor> {
    related(call, relation, [0, call.args.len() - 1])
}

/// At the kink itself, the piece that has most of the reference's gradient takes all of it.
pub(crate) fn kink<R: Lane>(call: &Call<R>, kink: Kink) -> Result<Tensor> {
    related(call, if kink.at_equal > 0.5 { Relation::LessEqual } else { Relation::Less }, [1, 0])
}

fn related<R: Lane>(call: &Call<R>, relation: Relation, [left, right]: [usize; 2]) -> Result<Tensor> {
    floats(call.args)?;
    let shape = &broadcast(call.shape(left), call.shape(right))?;
    if let Some((_, arg)) = call.upstream(shape)? {
        return Ok(Tensor::zeros(call.args[arg].dtype(), call.shape(arg)));
    }
    let (a, b) = (call.values(left), call.values(right));
    let holds = map_broadcast!(call.arch, shape, [(&*a, call.shape(left)), (&*b, call.shape(right))], |[a, b]| {
        match relation {
            Relation::Equal => a.equal(b).select(1.0, 0.0),
            Relation::Less => a.less(b).select(1.0, 0.0),
            Relation::LessEqual => a.at_most(b).select(1.0, 0.0),
            Relation::IsNan => a.equal(a).select(0.0, 1.0),
        }
    });
    Ok(Tensor::new(shape, holds.iter().map(|&holds| holds != R::default()).collect()))
}

pub(crate) fn choose<R: Lane>(call: &Call<R>) -> Result<Tensor> {
    let (arch, shape) = (call.arch, &chosen_shape(call.args)?[..]);
    let conditions = call.args[0].as_slice::<bool>().unwrap_or_default();
    let holds: Vec<R> = conditions.iter().map(|&holds| R::of(f64::from(holds))).collect();
    let chosen = |a: Shaped<R>, b: Shaped<R>| {
        map_broadcast!(arch, shape, [(&holds[..], call.shape(0)), a, b], |[holds, a, b]| holds.equal(0.0).select(b, a))
    };
    let Some((upstream, arg)) = call.upstream(shape)? else {
        let (a, b) = (call.values(1), call.values(2));
        return Ok(call.finish(chosen((&a, call.shape(1)), (&b, call.shape(2))), shape));
    };
    let zero = [R::default()];
    let (arriving, nothing) = ((&*upstream, shape), (&zero[..], &[][..]));
    let terms = if arg == 1 { chosen(arriving, nothing) } else { chosen(nothing, arriving) };
    Ok(call.finish(unbroadcast(arch, terms.into(), shape, call.shape(arg)), shape))
}
