//! Running a model on tract.

use opdiff_onnx::Written;
use opdiff_oracle::{Answer, Case, DType, Failure, Tensor};
use tract_onnx::prelude::{self as tract, DatumType, Framework, InferenceModelExt, IntoRunnable, TractResult};

use crate::onnx;

pub const TYPES: [(DType, DatumType); 12] = [
    (DType::F32, DatumType::F32),
    (DType::F64, DatumType::F64),
    (DType::F16, DatumType::F16),
    (DType::I64, DatumType::I64),
    (DType::I32, DatumType::I32),
    (DType::I8, DatumType::I8),
    (DType::U8, DatumType::U8),
    (DType::Bool, DatumType::Bool),
    (DType::I16, DatumType::I16),
    (DType::U16, DatumType::U16),
    (DType::U32, DatumType::U32),
    (DType::U64, DatumType::U64),
];

/// tract's errors are text. These are the words in which it refuses a feature on purpose.
const REFUSALS: &[&str] = &[
    "Translating node * Unimplemented(*) ToTypedTranslator",
    "Failed analyse for node * Unimplemented(*)",
    "* does not support *",
    "Unsupported mode *",
    "Unsupported type *",
    "unsupported dtype *",
    "unsupported per-axis output type *",
    "blocked quantization is not supported",
    "coordinate_transformation_mode: *",
    "Params are not const",
    "y_scale must be a const",
    "y_zero_point must be a const",
    "* must be floating point",
    "Undetermined symbol in expression: *",
    "Streaming dimensions with strides are not supported for now",
    "Resize scale * is not a ratio of integers that matches floor(n * scale) up to *",
    "Can not compute a shape with square of symbols",
    "expects concrete dim for deconv",
    "Expected dim and value to be determined, got *",
];

/// How far tract transforms a model before it runs it.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Plain,
    Decluttered,
    Optimized,
}

impl Mode {
    pub fn of(case: &Case) -> Self {
        match () {
            () if case.variant.is("optimization", "off") => Self::Plain,
            () if case.variant.is("optimization", "declutter") => Self::Decluttered,
            () => Self::Optimized,
        }
    }
}

pub struct Runtime(tract_onnx::Onnx);

impl Runtime {
    pub fn new() -> Self {
        Self(tract_onnx::onnx())
    }

    pub fn run(&self, model: &Written, mode: Mode) -> Result<Answer, Failure> {
        self.evaluate(model, mode).map_err(|error| {
            let cause = error.root_cause().to_string();
            let text = error.chain().map(ToString::to_string).collect::<Vec<_>>().join(": ");
            if let Some(refusal) = error.chain().map(ToString::to_string).find(|part| onnx::is_refusal(REFUSALS, part))
            {
                Failure::Unsupported(refusal)
            } else {
                // The cause comes first: the context around it holds names and shapes.
                Failure::Error(format!("{cause}\n{text}"))
            }
        })
    }

    fn evaluate(&self, model: &Written, mode: Mode) -> TractResult<Answer> {
        let parsed = self.0.model_for_read(&mut model.bytes.as_slice())?;
        let typed = match mode {
            Mode::Plain => parsed.into_typed()?,
            Mode::Decluttered => parsed.into_typed()?.into_decluttered()?,
            Mode::Optimized => parsed.into_optimized()?,
        };
        let (mut state, mut outputs) = (typed.into_runnable()?.spawn()?, tract::TVec::new());
        for feeds in onnx::calls(model) {
            outputs =
                state.run(feeds.iter().map(|feed| to_tract(feed.1).map(Into::into)).collect::<TractResult<_>>()?)?;
        }
        let more = outputs.iter().zip(&model.dtypes).skip(1).map(|(output, &dtype)| from_tract(output, dtype));
        Ok(Answer::new(from_tract(&outputs[0], model.dtypes[0])?, Vec::new())
            .with_more_outputs(more.collect::<TractResult<_>>()?))
    }
}

pub fn datum_type(dtype: DType) -> TractResult<DatumType> {
    let pair = TYPES.iter().find(|pair| pair.0 == dtype);
    pair.map(|pair| pair.1).ok_or_else(|| tract::TractError::msg(format!("unsupported dtype {dtype}")))
}

fn to_tract(tensor: &Tensor) -> TractResult<tract::Tensor> {
    let mut bytes = Vec::new();
    tensor.write_le_bytes(&mut bytes);
    let mut converted = tract::Tensor::zero_dt(datum_type(tensor.dtype())?, tensor.shape())?;
    if !bytes.is_empty() {
        converted.as_bytes_mut().copy_from_slice(&bytes);
    }
    Ok(converted)
}

fn from_tract(tensor: &tract::Tensor, declared: DType) -> TractResult<Tensor> {
    // tract holds some `int64` values as symbolic lengths.
    let tensor = if tensor.datum_type() == DatumType::TDim { &*tensor.cast_to::<i64>()? } else { tensor };
    let bytes = if tensor.shape().contains(&0) { &[] } else { tensor.as_bytes() };
    let same_type = tensor.datum_type() == datum_type(declared)?;
    let output = Tensor::from_le_bytes(declared, tensor.shape(), bytes).filter(|_| same_type);
    output.ok_or_else(|| tract::TractError::msg(format!("the output is {:?}, not {declared}", tensor.datum_type())))
}
