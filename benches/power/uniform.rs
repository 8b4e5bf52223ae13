//! Random cases as a hand-written test draws them: one op in f32, with every choice uniform.

use fastrand::Rng;
use opdiff::{Arithmetic, Case, Input, Judge, Node, Op, Tensor, json};

const LONGEST: usize = 16;
const MOST_ELEMENTS: usize = 1024;

/// A valid case of one of `ops`, with the gradient of every float input.
pub fn case(rng: &mut Rng, ops: &[&str]) -> Case {
    let name = ops[rng.usize(..ops.len())];
    loop {
        let mut op = Op::named(name).expect("a family lists ops that exist");
        for attr in op.attr_names() {
            if let Some(value) = rng.choice(op.attr_choices(attr)) {
                op.set_attr(attr, &value).expect("the op lists this value");
            }
        }
        let mut draw = Draw { range: if rng.bool() { (-1.0, 1.0) } else { (0.0, 255.0) }, rng, op };
        let input = |(at, tensor): (usize, Tensor)| {
            let grad = tensor.dtype().is_float();
            Input::new(format!("x{at}"), tensor, grad)
        };
        let inputs: Vec<Input> = draw.operands().into_iter().enumerate().map(input).collect();
        let node = Node::new("y", draw.op.clone(), &(0..inputs.len()).collect::<Vec<_>>());
        let mut case = Case::new(inputs, vec![node], None);
        let small = |specs: &Vec<opdiff::Spec>| specs.iter().all(|spec| (1..=MOST_ELEMENTS).contains(&spec.elements()));
        let Some(output) = case.specs().ok().filter(small).and_then(|mut specs| specs.pop()) else { continue };
        case.upstream = Some(draw.floats(&output.shape, (-1.0, 1.0)));
        if output.dtype == opdiff::DType::F32 && Judge::new(&case, &Arithmetic::default()).invalid().is_none() {
            return case;
        }
    }
}

struct Draw<'a> {
    rng: &'a mut Rng,
    op: Op,
    /// Where the data lies.
    range: (f32, f32),
}

impl Draw<'_> {
    fn list(&mut self, count: usize, least: usize, most: usize) -> Vec<usize> {
        (0..count).map(|_| self.rng.usize(least..=most)).collect()
    }

    fn floats(&mut self, shape: &[usize], (low, high): (f32, f32)) -> Tensor {
        Tensor::new(shape, (0..shape.iter().product()).map(|_: usize| low + (high - low) * self.rng.f32()).collect())
    }

    fn data(&mut self, shape: &[usize]) -> Tensor {
        self.floats(shape, self.range)
    }

    fn indices(&mut self, shape: &[usize], len: usize) -> Tensor {
        Tensor::new(shape, (0..shape.iter().product()).map(|_: usize| self.rng.i64(0..len as i64)).collect())
    }

    /// Sets an attribute, if the op has it.
    fn set(&mut self, name: &str, value: impl serde::Serialize) {
        if self.op.attr(name).is_some() {
            self.op.set_attr(name, &json!(value)).expect("the value has the attribute's type");
        }
    }

    fn set_list(&mut self, name: &str, count: usize, least: usize, most: usize) {
        let list = self.list(count, least, most);
        self.set(name, list);
    }

    /// The last axes of `shape`, some with length 1.
    fn broadcastable(&mut self, shape: &[usize]) -> Vec<usize> {
        shape[self.rng.usize(..shape.len())..].iter().map(|&len| if self.rng.bool() { len } else { 1 }).collect()
    }

    fn operands(&mut self) -> Vec<Tensor> {
        use opdiff::Family::{Conv, Pool, Resize};
        if matches!(self.op.family(), Resize | Pool | Conv) || self.op.name() == "grid_sample" {
            return self.image_operands();
        }
        let rank = self.rng.usize(1..=4);
        let (shape, axis) = (self.list(rank, 1, LONGEST), self.rng.usize(..rank));
        let mut order: Vec<usize> = (0..rank).collect();
        self.rng.shuffle(&mut order);
        let some_axes = order[..self.rng.usize(1..=rank)].to_vec();
        let mut resized = shape.clone();
        resized[axis] = self.rng.usize(1..=LONGEST);
        self.set("axis", axis);
        self.set("perm", order);
        self.set("axes", &some_axes);
        self.set("shape", &shape);
        self.set_list("repeats", rank, 1, 3);
        self.set_list("pads", 2 * some_axes.len(), 0, 3);
        self.set_list("starts", some_axes.len(), 0, 3);
        self.set_list("ends", some_axes.len(), 1, LONGEST);
        self.set_list("steps", some_axes.len(), 1, 3);
        let (x, narrow) = (self.data(&shape), self.broadcastable(&shape));
        let index_rank = self.rng.usize(1..=3);
        let (index_shape, rows) = (self.list(index_rank, 1, 4), resized[axis]);
        match self.op.name() {
            "gather" | "index_select" => vec![x, self.indices(&index_shape, shape[axis])],
            "gather_elements" => vec![x, self.indices(&resized, shape[axis])],
            "gather_nd" => vec![x, self.indices(&[rows, 1], shape[0])],
            "scatter_elements" => vec![x, self.indices(&resized, shape[axis]), self.data(&resized)],
            "scatter_nd" => vec![x, self.indices(&[rows, 1], shape[0]), self.data(&[&[rows], &shape[1..]].concat())],
            "dequantize" => {
                let [levels, zero] = [&shape[..], &[shape[axis]]].map(|shape| self.indices(shape, 256));
                vec![levels.cast(opdiff::DType::U8), self.data(&[shape[axis]]), zero.cast(opdiff::DType::U8)]
            }
            "expand" => vec![self.data(&narrow)],
            "reshape" => vec![self.data(&[x.len()])],
            "concat" => vec![x, self.data(&resized)],
            "matmul" => {
                let batch = narrow[..narrow.len().saturating_sub(2)].to_vec();
                vec![x, self.data(&[&batch[..], &[shape[rank - 1], rows]].concat())]
            }
            "where" => vec![self.indices(&narrow, 2).cast(opdiff::DType::Bool), x, self.data(&shape)],
            _ if *self.op.arity().start() == 1 => vec![x],
            _ => {
                let other = self.broadcastable(&shape);
                vec![self.data(&narrow), self.data(&other)]
            }
        }
    }

    fn image_operands(&mut self) -> Vec<Tensor> {
        let group = self.rng.usize(1..=2);
        let (batch, depth, filters) = (self.rng.usize(1..=2), self.rng.usize(1..=2), self.rng.usize(1..=2));
        let (lens, kernel, sizes) = (self.list(2, 1, LONGEST), self.list(2, 1, 3), self.list(2, 1, LONGEST));
        let x = self.data(&[batch, group * depth, lens[0], lens[1]]);
        self.set("group", group);
        self.set("kernel_shape", &kernel);
        self.set("output_size", &sizes);
        self.set_list("strides", 2, 1, 3);
        self.set_list("dilations", 2, 1, 2);
        self.set_list("output_padding", 2, 0, 1);
        if self.op.attr("auto_pad").is_some_and(|mode| mode == "notset") {
            self.set_list("pads", 4, 0, 2);
        }
        let (scales, roi) = (self.floats(&[2], (0.25, 3.0)), self.floats(&[4], (0.0, 1.0)));
        self.set("axes", [2, 3]);
        self.set("roi", roi.to_vec::<f32>());
        if self.rng.bool() {
            self.set("sizes", &sizes)
        } else {
            self.set("scales", scales.to_vec::<f32>())
        }
        let weight = match self.op.name() {
            "grid_sample" => return vec![x, self.floats(&[batch, sizes[0], sizes[1], 2], (-1.2, 1.2))],
            "conv" => [group * filters, depth, kernel[0], kernel[1]],
            "conv_transpose" => [group * depth, filters, kernel[0], kernel[1]],
            _ => return vec![x],
        };
        vec![x, self.data(&weight), self.data(&[group * filters])]
    }
}
