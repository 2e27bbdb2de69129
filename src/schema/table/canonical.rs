//! A form in which values that JSON Schema calls equal have equal bytes.

use super::number::Number;
use crate::json::{Kind, Node, Tree};

/// The form of valid JSON, or `None` if it is too large to parse.
pub(crate) fn of_text(json: &[u8]) -> Option<Vec<u8>> {
    Some(of_value(Tree::default().parse(json, usize::MAX).ok()?))
}

/// Each value is a tag and a length before its contents, so the form needs no closers.
pub(crate) fn of_value(value: Node<'_>) -> Vec<u8> {
    let (mut out, mut pending) = (Vec::new(), vec![value]);
    while let Some(value) = pending.pop() {
        out.push(value.kind() as u8);
        match value.kind() {
            Kind::Number => Number::parse(value.raw()).write_canonical(&mut out),
            Kind::String => {
                let text = value.text();
                out.extend(text.len().to_le_bytes());
                out.extend_from_slice(&text);
            }
            Kind::Array => {
                out.extend(value.elements().count().to_le_bytes());
                pending.extend(value.elements());
            }
            Kind::Object => {
                let mut members = Vec::from_iter(value.members());
                members.sort_by_cached_key(|(key, _)| key.text());
                out.extend(members.len().to_le_bytes());
                pending.extend(members.into_iter().flat_map(|(key, value)| [key, value]));
            }
            _ => {}
        }
    }
    out
}
