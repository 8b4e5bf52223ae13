//! A case on candle's tensors and autograd, or as the statements that do the same.

use candle_core::Var;
use opdiff_oracle::internal::calls;
use opdiff_oracle::{Answer, Case, Failure, Tensor};

use crate::refusal::Result;
use crate::rows::attrs::only;
use crate::rows::{self, Row};
use crate::value::{Operand, Value, call, download, upload};

/// Makes a value of a case's tensor.
type Load = fn(&Tensor) -> Result<Value>;

/// Each input, and the result of each node. What is code adds its statements to `lines`.
pub fn values(tables: &[&[Row]], case: &Case, load: Load, lines: &mut Vec<String>) -> Result<Vec<Value>> {
    let mut values = Vec::new();
    for input in &case.inputs {
        let x = load(&input.tensor)?;
        let x = if input.grad && case.upstream.is_some() { call!(x => Var::from_tensor(&x)?.into_inner())? } else { x };
        values.push(match x {
            Value::Code { code, .. } => {
                lines.push(format!("let {} = {code};", input.name));
                Value::Code { code: input.name.to_string(), shape: input.tensor.shape().to_vec() }
            }
            held => held,
        });
    }
    for nodes in calls(&case.nodes).map(|call| &case.nodes[call]) {
        let args: Option<Vec<Value>> = nodes[0].args.iter().map(|&arg| values.get(arg).cloned()).collect();
        let args = args.ok_or_else(|| Failure::error("an operand is not computed before its user"))?;
        match rows::apply(tables, &nodes[0].op, args, &mut ())? {
            Value::Held(results) => {
                only(nodes[0].result < results.len(), "this result")?;
                values.extend(nodes.iter().map(|node| Value::Held(vec![results[node.result].clone()])));
            }
            Value::Code { code, .. } => {
                lines.extend(rows::bindings(nodes, &code));
                let specs = case.specs_so_far().0;
                for node in nodes {
                    let shape = specs.get(values.len()).map_or_else(Vec::new, |spec| spec.shape.to_vec());
                    values.push(Value::Code { code: node.name.to_string(), shape });
                }
            }
        }
    }
    Ok(values)
}

/// The value whose `backward`, which starts from ones, hands each output exactly its upstream gradient.
pub fn objective(case: &Case, values: &[Value], load: Load) -> Result<Option<Value>> {
    let mut total: Option<Value> = None;
    for (position, given) in case.outputs().filter_map(|(position, given)| Some((position, given?))) {
        let (y, upstream) = (&values[case.inputs.len() + position], load(given)?);
        // With a wrong shape there is no backward pass to run, and the shape is the finding.
        if y.shape() != given.shape() {
            return Ok(None);
        }
        let part = call!(y, upstream => y.mul(&upstream)?)?;
        total = Some(match total {
            Some(total) => call!(total, part => total.sum_all()?.add(&part.sum_all()?)?)?,
            None => part,
        });
    }
    Ok(total)
}

/// The outputs of `case` and, if it has an upstream gradient, the gradients.
pub fn run(tables: &[&[Row]], case: &Case) -> Result<Answer> {
    let values = values(tables, case, upload, &mut Vec::new())?;
    let tensors: Vec<_> = values.iter().filter_map(Value::held).collect();
    let mut grads = Vec::new();
    if let Some(objective) = objective(case, &values, upload)?.and_then(|objective| objective.held()) {
        let store = objective.backward()?;
        for (input, tensor) in case.inputs.iter().zip(&tensors) {
            grads.push(store.get(tensor).filter(|_| input.grad).map(download).transpose()?);
        }
    }
    let mut outputs = case.outputs().map(|(position, _)| download(&tensors[case.inputs.len() + position]));
    let output = outputs.next().ok_or_else(|| Failure::error("the case is empty"))??;
    Ok(Answer::new(output, grads).with_more_outputs(outputs.collect::<Result<_>>()?))
}
