//! ONNX models for a worker that asks for them. `docs/workers.md` has their form.

use serde_json::Value;

use crate::internal::Hello;
use crate::{Case, Failure};

/// Gives a worker that says `"onnx"` the ops that ONNX has.
#[cfg(feature = "onnx")]
pub(super) fn complete(hello: &mut Hello) -> Result<(), String> {
    #[derive(serde::Deserialize)]
    struct Runtime {
        opset: i64,
        #[serde(default)]
        dtypes: std::collections::BTreeMap<String, Vec<crate::DType>>,
    }
    let Some(said) = hello.onnx.clone() else { return Ok(()) };
    let runtime: Runtime = serde_json::from_value(said).map_err(|error| format!("onnx: {error}"))?;
    let dtypes = |kind: &str| runtime.dtypes.get(kind).cloned().or((!runtime.dtypes.is_empty()).then(Vec::new));
    opdiff_onnx::complete(&mut hello.info.support, runtime.opset, dtypes);
    Ok(())
}

/// The field `model` of a request.
#[cfg(feature = "onnx")]
pub(super) fn of(case: &Case) -> Result<Value, Failure> {
    let model = opdiff_onnx::Written::new(case)?;
    let spelt = |tensor: &crate::Tensor| {
        let mut bytes = Vec::new();
        tensor.write_le_bytes(&mut bytes);
        crate::json!({"dtype": tensor.dtype(), "shape": tensor.shape(), "hex": hex::encode(bytes)})
    };
    let feed = |feed: &opdiff_onnx::Feed| {
        crate::json!([feed.name, feed.input.map_or_else(|| spelt(&feed.tensor), Value::from)])
    };
    let feeds: Vec<Value> = model.feeds.iter().map(feed).collect();
    let mut field = crate::json!({"hex": hex::encode(&model.bytes), "fixed": model.is_fixed, "feeds": feeds});
    if let Some(earlier) = &model.earlier {
        field["earlier"] = earlier.iter().map(spelt).collect();
    }
    Ok(field)
}

#[cfg(not(feature = "onnx"))]
pub(super) fn complete(hello: &mut Hello) -> Result<(), String> {
    hello.onnx.as_ref().map_or(Ok(()), |_| Err("it takes ONNX models, which need opdiff's feature `onnx`".into()))
}

#[cfg(not(feature = "onnx"))]
pub(super) fn of(_: &Case) -> Result<Value, Failure> {
    Err(Failure::unsupported("ONNX models"))
}
