//! Each op as steps. Its attributes and shapes are valid by the time it gets here.

mod arithmetic;
mod index;
mod layout;
mod line;
mod resize;

use opdiff_oracle::{Failure, Op, Spec};

use self::index::Lookup;
use crate::program::Program;
use crate::shader::elementwise::formula;
use crate::view::View;

/// The families that [`lower`] has.
pub(crate) const FAMILIES: &[&str] = &["resize", "index", "broadcast", "view"];

/// From the gradient of the result to that of the operand at a position.
type Backward = Box<dyn Fn(&mut Program, &View, usize) -> View>;

/// An op whose forward pass is in the program.
pub(crate) struct Lowered {
    pub result: View,
    pub backward: Backward,
    /// The places that its indices name. A `NONE` among them makes the case invalid.
    pub places: Option<View>,
}

impl Lowered {
    fn new(result: View, backward: impl Fn(&mut Program, &View, usize) -> View + 'static) -> Self {
        Self { result, backward: Box::new(backward), places: None }
    }
}

pub(crate) fn lower(program: &mut Program, op: &Op, args: &[View], out: &Spec) -> Result<Lowered, Failure> {
    let x = &args[0];
    Ok(match op {
        Op::Resize(attrs) => resize::resize(program, attrs, x, out)?,
        Op::Gather(attrs) | Op::IndexSelect(attrs) => Lookup::along(program, attrs.axis, args).gather(program, x, out),
        Op::GatherElements(attrs) => Lookup::elements(program, attrs.axis, args).gather(program, x, out),
        Op::GatherNd(attrs) => Lookup::tuples(program, attrs.batch_dims as usize, args).gather(program, x, out),
        Op::ScatterElements(attrs) => {
            Lookup::elements(program, attrs.axis, args).scatter(program, attrs.reduction, args)?
        }
        Op::ScatterNd(attrs) => Lookup::tuples(program, 0, args).scatter(program, attrs.reduction, args)?,
        Op::Dequantize(attrs) => arithmetic::dequantize(program, attrs.axis, args),
        Op::Add(_) => arithmetic::binary(program, formula::ADD, args, out),
        Op::Sub(_) => arithmetic::binary(program, formula::SUB, args, out),
        Op::Mul(_) => arithmetic::binary(program, formula::MUL, args, out),
        Op::Div(_) => arithmetic::binary(program, formula::DIV, args, out),
        Op::Sum(attrs) => arithmetic::sum(program, attrs, x, out),
        Op::Cast(attrs) => arithmetic::cast(program, x, attrs.to),
        Op::Expand(_) => layout::expand(x, out),
        Op::Permute(attrs) => layout::permute(attrs.perm.as_deref(), x),
        Op::Reshape(_) => layout::reshape(program, x, out),
        Op::Slice(attrs) => layout::slice(attrs, x, out),
        Op::Flip(attrs) => layout::flip(&attrs.axes, x),
        Op::Concat(attrs) => layout::concat(program, attrs.axis, args, out),
        Op::Tile(attrs) => layout::tile(program, &attrs.repeats, x, out),
        other => return Err(Failure::unsupported(format!("the op {}", other.name()))),
    })
}
