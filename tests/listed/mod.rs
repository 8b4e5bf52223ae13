//! What the corpus says of a framework's fault.

use opdiff::{CaseFile, Severity};

/// A case's note, which reads `NAME VERSION, SEVERITY: SENTENCE`.
pub struct Listed {
    pub version: String,
    pub severity: String,
    pub sentence: String,
}

impl Listed {
    pub fn of(file: &CaseFile) -> Self {
        let note = file.note.as_deref().unwrap_or_default();
        let parts = note
            .split_once(": ")
            .and_then(|(head, sentence)| Some((head.split_once(' ')?.1.split_once(", ")?, sentence)));
        let ((version, severity), sentence) =
            parts.unwrap_or_else(|| panic!("the note {note:?} is not NAME VERSION, SEVERITY: SENTENCE"));
        let severity = severity.parse::<Severity>().unwrap().to_string();
        Self { version: version.into(), severity, sentence: sentence.into() }
    }
}
