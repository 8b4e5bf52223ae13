//! How the right value of one element comes about.

use super::Judge;
use crate::bound::{Ball, Balls, Choices};
use crate::case::Lowered;
use crate::primitive::Definition;
use crate::tensor::shapes;
use crate::tensor::text::{number, printable};
use crate::{Arithmetic, Case, DType, Input, Node, Op, Tensor};

/// The most terms that are listed.
const SHOWN: usize = 16;
/// The elements that may be evaluated to find the terms of a gradient.
const EFFORT: usize = 1 << 22;

/// A weight and the element that it multiplies.
struct Term {
    name: String,
    index: Vec<usize>,
    weight: f64,
    value: f64,
}

impl Judge<'_> {
    /// Lines that derive one element of the output, or of the gradient of the named input.
    ///
    /// # Errors
    /// If the case is invalid, or has no such element.
    pub fn explain(&self, gradient_of: Option<&str>, index: &[usize]) -> Result<Vec<String>, String> {
        let expected = self.expected().map_err(|invalid| format!("the case is invalid: {invalid}"))?;
        let find = |name: &str| {
            let input = self
                .case
                .inputs
                .iter()
                .position(|input| input.name == name)
                .ok_or_else(|| format!("the case has no input {name:?}"))?;
            expected
                .grads
                .get(input)
                .and_then(Option::as_ref)
                .map(|grad| (input, grad))
                .ok_or_else(|| format!("input {name:?} takes no gradient"))
        };
        let gradient = gradient_of.map(find).transpose()?;
        let tensor = gradient.map_or(&expected.values[expected.values.len() - 1], |(_, grad)| grad);
        if index.len() != tensor.shape().len() || index.iter().zip(tensor.shape()).any(|(step, len)| step >= len) {
            return Err(format!("index {index:?} is outside shape {:?}", tensor.shape()));
        }
        let (at, dtype) = (shapes::ravel(index, tensor.shape()), tensor.dtype());
        let mut lines = match gradient {
            Some((input, _)) => self.gradient_lines(input, at),
            None => self.output_lines(&expected.values, index, at),
        };
        let name = gradient_of.map_or_else(|| "output".to_owned(), |name| format!("gradient of {name}"));
        lines.push(format!("{name}{index:?} = {}", result(tensor.get(at), dtype)));
        Ok(lines.iter().map(|line| printable(line)).collect())
    }

    /// The same for an element of any node's value, such as another output.
    ///
    /// # Errors
    /// If the case is invalid, or has no such node or element.
    pub fn explain_node(&self, name: &str, index: &[usize]) -> Result<Vec<String>, String> {
        let position = self.case.nodes.iter().position(|node| node.name == name);
        let nodes = self.case.nodes[..=position.ok_or_else(|| format!("the case has no node {name:?}"))?].to_vec();
        Judge::new(&Case::new(self.case.inputs.clone(), nodes, None), &self.arithmetic).explain(None, index)
    }

    /// The last node alone, with the derivative of the element by each of its operands' elements.
    fn output_lines(&self, values: &[Balls], index: &[usize], at: usize) -> Vec<String> {
        let (Some(node), Some(output)) = (self.case.nodes.last(), values.last()) else { return Vec::new() };
        let args: Vec<&Balls> = node.args.iter().map(|&arg| &values[arg]).collect();
        let mut lines = node.op.primitive().map_or_else(Vec::new, |step| step.describe(&args, &output.spec, index));
        if !(output.dtype().is_float() || node.op.family().is_original()) {
            return vec![format!("{} decides this element, so it has no derivative", node.op.title())];
        }
        // In a product, the derivatives by the first factors already name the second ones.
        let bilinear = matches!(
            node.op,
            Op::Mul(_) | Op::Matmul(_) | Op::Conv(_) | Op::ConvTranspose(_) | Op::GridSample(_) | Op::Div(_)
        );
        let operand = |(position, balls): (usize, &&Balls)| {
            let values: Vec<f64> = balls.iter().map(|ball| ball.mid.hi).collect();
            let is_data = balls.dtype().is_float()
                || (!output.dtype().is_float()
                    && balls.dtype() == output.dtype()
                    && position != usize::from(!matches!(node.op, Op::Where(_))));
            // A formula may hold constants and casts, which rely on the dtypes of its operands.
            let is_widened = node.op.is_primitive() && (is_data || matches!(node.op, Op::Concat(_)));
            let dtype = if is_widened { DType::F64 } else { balls.dtype() };
            Input::new(
                self.case.name(node.args[position]).to_owned(),
                Tensor::from_f64(dtype, balls.shape(), &values),
                dtype.is_float() && !(bilinear && position == 1),
            )
        };
        let inputs: Vec<Input> = args.iter().enumerate().map(operand).collect();
        let alone =
            Node { result: node.result, ..Node::new("y", node.op.clone(), &(0..args.len()).collect::<Vec<_>>()) };
        let alone = Case::new(inputs, vec![alone], None);
        let grads = derivatives(&alone, 0, at);
        let mut terms = Vec::new();
        for (input, grad) in alone.inputs.iter().zip(grads).filter_map(|(input, grad)| Some((input, grad?))) {
            let term = |(at, weight): (usize, Ball)| Term {
                name: input.name.to_string(),
                index: shapes::unravel(at, grad.shape()).to_vec(),
                weight: weight.mid.hi,
                value: input.tensor.get(at),
            };
            terms.extend(grad.iter().enumerate().map(term).filter(|term| term.weight != 0.0));
        }
        let (sum, right) = (terms.iter().map(|term| term.weight * term.value).sum::<f64>(), output.get(at));
        let linear = (sum - right.mid.hi).abs() <= right.rad + 1e-9 * right.mag;
        lines.push(match terms.len() {
            0 => format!("{} reads no element of its operands here", node.op.title()),
            _ if linear => format!("{} gives the sum of:", node.op.title()),
            _ => format!("{} depends on these elements, each shown after the derivative by it:", node.op.title()),
        });
        lines.extend(listed(&terms, output.dtype()));
        lines
    }

    /// Each element of the output that depends on this element of an input sends its upstream gradient.
    fn gradient_lines(&self, input: usize, at: usize) -> Vec<String> {
        let outputs = || self.case.outputs().filter_map(|(position, upstream)| Some((position, upstream?)));
        if outputs().map(|(_, upstream)| upstream.len()).sum::<usize>().saturating_mul(self.lowered.elements()) > EFFORT
        {
            return vec!["the case is too large to list the terms; shrink it first".to_owned()];
        }
        let mut terms = Vec::new();
        for (position, upstream) in outputs() {
            let is_last = position + 1 == self.case.nodes.len();
            let name =
                if is_last { "upstream".into() } else { format!("upstream of {}", self.case.nodes[position].name) };
            terms.extend((0..upstream.len()).filter_map(|out| {
                let weight = derivatives(self.case, position, out).get(input)?.as_ref()?.get(at).mid.hi;
                let (name, index) = (name.clone(), shapes::unravel(out, upstream.shape()).to_vec());
                (weight != 0.0).then(|| Term { name, index, weight, value: upstream.get(out) })
            }));
        }
        let head = if terms.is_empty() {
            "no element of the output depends on this one"
        } else {
            "each output that depends on it sends its derivative times its upstream gradient:"
        };
        [head.to_owned()].into_iter().chain(listed(&terms, self.case.inputs[input].tensor.dtype())).collect()
    }
}

/// The derivatives of one element of the node at `position`.
fn derivatives(case: &Case, position: usize, at: usize) -> Vec<Option<Balls>> {
    let nodes = case.nodes[..=position].iter().map(|node| Node { upstream: None, ..node.clone() });
    let mut case = Case::new(case.inputs.clone(), nodes.collect(), None);
    let Ok(lowered) = Lowered::new(&case, None) else { return Vec::new() };
    let output = lowered.spec(case.inputs.len() + position);
    let one_hot: Vec<f64> = (0..output.elements()).map(|other| f64::from(other == at)).collect();
    case.upstream = Some(Tensor::from_f64(output.dtype, &output.shape, &one_hot));
    lowered
        .evaluate(&case, &Arithmetic::default(), &Choices::default())
        .map_or_else(|_| Vec::new(), |evaluation| evaluation.grads)
}

fn listed(terms: &[Term], dtype: DType) -> Vec<String> {
    let line = |term: &Term| {
        format!("  {} × {}{:?} ({})", number(term.weight, DType::F32), term.name, term.index, number(term.value, dtype))
    };
    let more = (terms.len() > SHOWN).then(|| format!("  and {} more", terms.len() - SHOWN));
    terms.iter().take(SHOWN).map(line).chain(more).collect()
}

fn result(ball: Ball, dtype: DType) -> String {
    let value = number(ball.mid.hi, dtype);
    match ball.rad {
        0.0 => format!("{value} exactly"),
        rad if rad.is_finite() => format!("{value} ± {rad:.1e}"),
        _ => format!("{value}, not judged"),
    }
}
