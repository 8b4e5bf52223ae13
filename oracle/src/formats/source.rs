//! Where a case or an answer comes from, which decides how freely it may be written.

use std::path::Path;

use super::json::Object;
use super::strays::Place;
use crate::DType;
use crate::tensor::names::excerpt;

/// The most warnings about one file.
const MAX_WARNINGS: usize = 20;

/// What other libraries and languages call each dtype.
const DTYPE_ALIASES: &[(&str, &[&str])] = &[
    ("f32", &["float32", "float", "fp32", "single"]),
    ("f64", &["float64", "double", "fp64"]),
    ("f16", &["float16", "half", "fp16"]),
    ("bf16", &["bfloat16"]),
    ("f8e4m3", &["float8_e4m3fn", "float8e4m3fn"]),
    ("f8e5m2", &["float8_e5m2", "float8e5m2"]),
    ("i64", &["int64", "long"]),
    ("i32", &["int32"]),
    ("i16", &["int16", "short"]),
    ("i8", &["int8"]),
    ("i4", &["int4"]),
    ("u64", &["uint64"]),
    ("u32", &["uint32"]),
    ("u16", &["uint16"]),
    ("u8", &["uint8"]),
    ("u4", &["uint4"]),
    ("bool", &["boolean", "bool_"]),
];

/// A program's message keeps to the protocol. A file may be as people type it.
pub(crate) enum Source<'a> {
    /// `payload` holds the elements, little-endian, of tensors that have no `data`.
    Message { payload: Option<&'a [u8]> },
    /// `folder` is where the paths of arrays start from. A text that was in no file has none.
    File { folder: Option<&'a Path>, warnings: Vec<String> },
}

impl Source<'_> {
    pub fn is_file(&self) -> bool {
        matches!(self, Source::File { .. })
    }

    pub fn warn(&mut self, warning: String) {
        if let Source::File { warnings, .. } = self
            && warnings.len() < MAX_WARNINGS
            && !warnings.contains(&warning)
        {
            warnings.push(warning);
        }
    }

    /// Refuses the fields of a file that would change its meaning if they were read, and warns of other unknown ones.
    pub(super) fn check_fields(&mut self, object: &Object, place: Place) -> Result<(), String> {
        object.check_spelling(place.fields())?;
        if !self.is_file() {
            return Ok(());
        }
        for name in object.unknown(place.fields()).filter(|name| object.raw(name).is_some()) {
            match place.advice(&name.to_ascii_lowercase()) {
                Some(advice) => return Err(format!("the field {:?} is not read here; {advice}", excerpt(name))),
                None => self.warn(format!("the unknown field {:?} of {} is ignored", excerpt(name), place.name())),
            }
        }
        Ok(())
    }

    /// An object with the fields of this place.
    pub(super) fn object<'t>(&mut self, text: &'t str, place: Place) -> Result<Object<'t>, String> {
        let object = Object::parse(text)?;
        self.check_fields(&object, place).map(|()| object)
    }

    /// opdiff's name for a dtype, such as `f32` for `torch.float32`.
    pub fn dtype_name<'n>(&self, name: &'n str) -> &'n str {
        let bare = name.rsplit('.').next().unwrap_or(name).trim().to_ascii_lowercase();
        let known = DTYPE_ALIASES.iter().find(|(own, aliases)| *own == bare || aliases.contains(&&*bare));
        known.filter(|_| self.is_file()).map_or(name, |(own, _)| own)
    }

    /// The field `dtype`.
    pub fn dtype(&self, object: &Object) -> Result<Option<DType>, String> {
        let parse = |name: String| self.dtype_name(&name).parse().map_err(|error| format!("dtype: {error}"));
        object.optional("dtype")?.map(parse).transpose()
    }
}
