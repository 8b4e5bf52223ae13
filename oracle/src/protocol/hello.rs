//! A worker's first line.

use std::io::BufRead;

use serde_json::{Map, Value, json};

use super::Framing;
use super::frame::{self, Limit, Log, ReadError};
use crate::tensor::names::{excerpt, find};
use crate::{Info, OpSupport, VERSION};

const FIELDS: &[&str] = &[
    "opdiff",
    "framings",
    "name",
    "version",
    "device",
    "arithmetic",
    "dtypes",
    "backward",
    "ops",
    "integer_dtypes",
    "index_dtypes",
    "ranks",
    "max_len",
    "max_elements",
    "max_nodes",
    "max_work",
    "onnx",
    "without",
    "also",
    "valid_only",
    "variants",
    "constants",
    "data_sets",
    "writes_tests",
];

/// What a worker said first.
#[derive(Clone, Debug)]
pub struct Hello {
    /// What it is and what it takes.
    pub info: Info,
    /// The fastest framing that both sides have.
    pub framing: Framing,
    /// What was passed over or filled in, such as an op that this version lacks.
    pub remarks: Vec<String>,
    /// What a worker for an ONNX runtime says of the models that it takes.
    pub onnx: Option<Value>,
}

pub(super) fn write_hello(info: &Info) -> Vec<u8> {
    #[derive(serde::Serialize)]
    struct Line<'a> {
        opdiff: u32,
        framings: [&'a str; 1],
        #[serde(flatten)]
        info: &'a Info,
    }
    let mut out = Vec::new();
    crate::formats::tensors::push(&mut out, &Line { opdiff: VERSION, framings: ["binary"], info });
    out.push(b'\n');
    out
}

/// Reads a worker's first message.
///
/// # Errors
/// If there is none, or it cannot be used.
pub fn read_hello(input: &mut impl BufRead, log: Log) -> Result<Hello, ReadError> {
    const MOST: usize = 8 << 20;
    let line = frame::line(input, &Limit { always: MOST, most: &|| MOST }, log)?;
    let fields: Map<String, Value> = serde_json::from_str(&line).map_err(|error| frame::not_json(&line, error))?;
    parse(tidy(fields)).map_err(ReadError::Nonsense)
}

/// Names match in any letter case, and `null` counts as absent.
fn tidy(fields: Map<String, Value>) -> Map<String, Value> {
    fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.to_lowercase(), value)).collect()
}

fn parse(mut fields: Map<String, Value>) -> Result<Hello, String> {
    match fields.get("opdiff") {
        None => return Err(format!("the field \"opdiff\" is missing; begin with {{\"opdiff\": {VERSION}, …")),
        Some(version) if version.as_f64() != Some(VERSION.into()) => {
            let version = excerpt(&version.to_string());
            return Err(format!("it has protocol version {version}, and this opdiff speaks version {VERSION}"));
        }
        Some(_) => {}
    }
    let mut remarks: Vec<String> = fields.keys().filter_map(|name| find("field", name, FIELDS).err()).collect();
    for (name, example) in [("dtypes", "[\"f32\"]"), ("ops", "{\"gather\": {}}")] {
        if !fields.contains_key(name) {
            return Err(format!("the field {name:?} is missing; add one such as {name:?}: {example}"));
        }
    }
    if fields.get("name").is_none_or(|name| name == "") {
        remarks.push("the field \"name\" is missing, so it is called \"worker\"".into());
        fields.insert("name".into(), "worker".into());
    }
    if let Some(version) = fields.get_mut("version").filter(|version| version.is_number()) {
        *version = version.to_string().into();
    }
    for (name, narrowed) in fields.get_mut("ops").and_then(Value::as_object_mut).into_iter().flatten() {
        // A later version's op may be narrowed in ways that this one cannot read.
        if narrowed.is_null() || crate::Op::named(name).is_err() {
            *narrowed = json!({});
        } else if let Value::Object(attrs) = narrowed {
            *attrs = tidy(std::mem::take(attrs));
        }
        serde_json::from_value::<OpSupport>(narrowed.clone()).map_err(|error| {
            let error = excerpt(&error.to_string());
            format!("op {}: {error}; write {{}} or lists, such as {{\"axis\": [0]}}", excerpt(name))
        })?;
    }
    let framing = match fields.get("framings") {
        Some(Value::Array(names)) if names.iter().any(|name| name == "binary") => Framing::Binary,
        None | Some(Value::Array(_)) => Framing::Line,
        Some(_) => {
            remarks.push("the field \"framings\" is no list, so only lines are used".into());
            Framing::Line
        }
    };
    let mut info = info(&fields)?;
    remarks.extend(info.support.normalize()?);
    if info.support.dtypes.iter().any(|dtype| !dtype.is_float()) {
        remarks.push("\"dtypes\" is for float dtypes; the others belong in \"integer_dtypes\"".into());
        info.support.dtypes.retain(|dtype| dtype.is_float());
    }
    if info.arithmetic.division_error < 0.0 || info.arithmetic.function_error < 0.0 {
        return Err("arithmetic: an error cannot be negative".into());
    }
    Ok(Hello { info, framing, remarks, onnx: fields.remove("onnx") })
}

fn info(fields: &Map<String, Value>) -> Result<Info, String> {
    serde_json::from_value(Value::Object(fields.clone())).map_err(|error| {
        // serde does not name the field at fault, so each is tried alone.
        let at_fault = fields.iter().find_map(|(name, value)| {
            let mut alone = json!({"name": "", "dtypes": [], "ops": {}});
            alone[name] = value.clone();
            serde_json::from_value::<Info>(alone).err().map(|error| format!("{name}: {error}"))
        });
        at_fault.unwrap_or_else(|| error.to_string()).chars().take(400).collect()
    })
}
