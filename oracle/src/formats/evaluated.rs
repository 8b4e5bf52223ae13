//! The reference's answer as JSON.

use super::tensors::{push, push_floats, push_list};
use super::write::answer_fields;
use crate::{Answer, Judge, Tensor};

impl Judge<'_> {
    /// The reference's answer as one line of JSON: a worker's answer with `bound` beside each `data`.
    pub fn to_json(&self) -> String {
        let (answer, bounds) = match self.answer().and_then(|answer| Ok((answer, self.bounds()?))) {
            Ok(both) => both,
            Err(invalid) => return serde_json::json!({"error": invalid.message}).to_string(),
        };
        let outputs = |answer: &Answer| [answer.output.clone()].into_iter().chain(answer.more_outputs.clone());
        let outputs: Vec<(Tensor, Tensor)> = outputs(&answer).zip(outputs(&bounds)).collect();
        let grads: Vec<_> = answer.grads.into_iter().zip(bounds.grads).map(|(grad, bound)| grad.zip(bound)).collect();
        let mut out = b"{".to_vec();
        answer_fields(&mut out, self.case, (&outputs[0], &outputs[1..]), &grads, |out, (data, bound)| {
            out.extend(b"{\"shape\": ");
            push_list(out, data.shape(), push);
            out.extend(b", \"data\": ");
            if data.dtype().is_float() {
                push_floats(out, &data.to_vec())
            } else {
                push_list(out, data.to_integers(), |out, value| push(out, &value))
            }
            out.extend(b", \"bound\": ");
            push_floats(out, &bound.to_vec());
            out.push(b'}');
        });
        out.push(b'}');
        String::from_utf8(out).expect("JSON is UTF-8")
    }
}
