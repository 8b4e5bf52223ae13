//! Pooling and convolution.

use opdiff_oracle::Op;
use opdiff_oracle::ops::AutoPad;

use super::operand::Operand;
use crate::Result;
use crate::attrs::{pad_pairs, refuse};

pub fn call(op: &Op, args: &[Operand], lines: &mut Vec<String>) -> Result<String> {
    let (x, spatial) = (&args[0], args[0].rank().saturating_sub(2));
    let list =
        |stated: &Option<Vec<i64>>, default: i64| format!("{:?}", stated.clone().unwrap_or(vec![default; spatial]));
    let pairs = |pads: &Option<Vec<i64>>| pad_pairs(pads.as_deref(), spatial);
    let pool = |kind: &str, kernel: &[i64], strides, dilations, pads, ceil_mode: bool| -> Result<String> {
        Ok(format!(
            "{kind}PoolOptions::new({kernel:?})\n    .with_stride({})\n    .with_dilation({})\n    \
            .with_padding_pairs({:?})\n    .with_ceil_mode({ceil_mode})",
            list(strides, 1),
            list(dilations, 1),
            pairs(pads)?,
        ))
    };
    let options = match op {
        Op::AdaptiveAvgPool(attrs) => {
            let size =
                if let [len] = attrs.output_size[..] { len.to_string() } else { format!("{:?}", attrs.output_size) };
            return Ok(format!("module::adaptive_avg_pool{spatial}d({x}, {size})"));
        }
        Op::MaxPool(attrs) => {
            let ceil_mode = attrs.ceil_mode && attrs.auto_pad == AutoPad::NotSet;
            pool("Max", &attrs.kernel_shape, &attrs.strides, &attrs.dilations, &attrs.pads, ceil_mode)?
        }
        Op::AvgPool(attrs) => {
            let ceil_mode = attrs.ceil_mode && attrs.auto_pad == AutoPad::NotSet;
            let options = pool("Avg", &attrs.kernel_shape, &attrs.strides, &attrs.dilations, &attrs.pads, ceil_mode)?;
            format!("{options}\n    .with_count_include_pad({})", attrs.count_include_pad)
        }
        Op::Conv(attrs) => {
            let (strides, dilations) = (list(&attrs.strides, 1), list(&attrs.dilations, 1));
            format!("ConvOptions::new_with_padding({strides}, {:?}, {dilations}, {})", pairs(&attrs.pads)?, attrs.group)
        }
        Op::ConvTranspose(attrs) => {
            let pads: Vec<usize> = pairs(&attrs.pads)?.into_iter().map(|(before, _)| before).collect();
            let (strides, extra, dilations) =
                (list(&attrs.strides, 1), list(&attrs.output_padding, 0), list(&attrs.dilations, 1));
            format!("ConvTransposeOptions::new({strides}, {pads:?}, {extra}, {dilations}, {})", attrs.group)
        }
        _ => return refuse(op.name()),
    };
    lines.push(format!("let options = {options};"));
    let operands = match args {
        [_, weight] => format!("{x}, {weight}, None"),
        [_, weight, bias] => format!("{x}, {weight}, Some({bias})"),
        _ => x.code.clone(),
    };
    Ok(format!("module::{}{spatial}d({operands}, options)", op.name()))
}
