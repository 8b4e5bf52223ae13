//! A case as an ONNX model.

use opdiff_oracle::{Case, DType, Failure, Input, Node, Op};

use super::nodes::translate;
use super::proto::{self, Graph};

/// A serialized model, with the tensors to feed it.
pub struct Model<'a> {
    /// The `ModelProto`.
    pub bytes: Vec<u8>,
    /// The graph's inputs, in order.
    pub feeds: Vec<&'a Input>,
    /// The type that the graph declares for its output.
    pub dtype: DType,
}

impl<'a> Model<'a> {
    /// One ONNX node for each node of `case`, under the case's own names.
    pub fn of(case: &'a Case) -> Result<Self, Failure> {
        let mut graph = Graph::default();
        let mut feeds = Vec::new();
        for (input, stored) in case.inputs.iter().zip(weights(case)) {
            if stored {
                graph.initializer(proto::tensor(&input.name, &input.tensor));
            } else {
                graph.input(proto::value_info(&input.name, input.tensor.dtype(), Some(input.tensor.shape())));
                feeds.push(input);
            }
        }

        let mut dtypes: Vec<DType> = case.inputs.iter().map(|input| input.tensor.dtype()).collect();
        for node in &case.nodes {
            let typed_by = usize::from(matches!(node.op, Op::Where(_) | Op::Dequantize(_)));
            let operand = node.args.get(typed_by).and_then(|&arg| dtypes.get(arg));
            let dtype = *operand.ok_or_else(|| Failure::error("an operand is missing"))?;
            let onnx = translate(&spelled_out(case, node), dtype)?;
            let mut inputs: Vec<String> = node.args.iter().map(|&arg| case.name(arg).to_owned()).collect();
            for (role, constant) in &onnx.constants {
                // An empty name skips an optional input.
                inputs.push(constant.as_ref().map_or_else(String::new, |constant| {
                    let name = format!("{}/{role}", node.name);
                    graph.initializer(proto::tensor(&name, constant));
                    name
                }));
            }
            while inputs.pop_if(|name| name.is_empty()).is_some() {}
            graph.node(proto::node(onnx.op_type, &inputs, &node.name, &onnx.attributes));
            dtypes.push(if let Op::Cast(cast) = &node.op { cast.to } else { dtype });
        }

        let (Some(last), Some(&dtype)) = (case.nodes.last(), dtypes.last()) else {
            return Err(Failure::error("the case has no node"));
        };
        let opset = if case.nodes.iter().any(|node| matches!(node.op, Op::Cumprod(_))) { 26 } else { 22 };
        Ok(Self { bytes: graph.into_model(proto::value_info(&last.name, dtype, None), opset), feeds, dtype })
    }
}

/// In ONNX's text, a slice with no `axes` lists every axis. In a case it may list only the first ones.
fn spelled_out(case: &Case, node: &Node) -> Op {
    let mut op = node.op.clone();
    if let Op::Slice(slice) = &mut op
        && slice.axes.is_none()
        && case.specs().is_ok_and(|specs| specs[node.args[0]].rank() != slice.starts.len())
    {
        slice.axes = Some((0..slice.starts.len() as i64).collect());
    }
    op
}

/// For each input, whether an exporter would store it in the model: kernels, biases and quantization
/// parameters. Runtimes prepare those ahead of the run, and some take them in no other way.
fn weights(case: &Case) -> Vec<bool> {
    let mut stored = vec![false; case.inputs.len() + case.nodes.len()];
    for (position, node) in case.nodes.iter().enumerate().rev() {
        let skipped = match node.op {
            _ if stored[case.inputs.len() + position] => 0,
            Op::Conv(_) | Op::ConvTranspose(_) | Op::Dequantize(_) => 1,
            _ => continue,
        };
        for &arg in node.args.iter().skip(skipped) {
            if let Some(flag) = stored.get_mut(arg) {
                *flag = true;
            }
        }
    }
    stored
}
