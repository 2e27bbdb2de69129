//! The way to an offset in a value. It is worked out only for a mismatch, so that the walk need not keep it.

use std::borrow::Cow;

use super::check::unquoted;
use crate::json::string_end;

pub(super) enum Step<'a> {
    Key(Cow<'a, [u8]>),
    Index(usize),
}

/// The steps to the value that starts at `offset`, or to the member whose key does. `json` is valid that far.
pub(super) fn to(json: &[u8], offset: usize) -> Vec<Step<'_>> {
    let (mut steps, mut at, mut expects_key) = (Vec::new(), 0, false);
    while at < offset || (at == offset && expects_key) {
        match (json.get(at), steps.last_mut()) {
            (Some(b'"'), last) => {
                let Some((quote, _)) = string_end(json, at + 1) else {
                    break;
                };
                if let Some(last) = last.filter(|_| expects_key) {
                    *last = Step::Key(unquoted(&json[at..=quote]));
                }
                (at, expects_key) = (quote, false);
            }
            (Some(b'{'), _) => {
                steps.push(Step::Key(Cow::Borrowed(b"")));
                expects_key = true;
            }
            (Some(b'['), _) => steps.push(Step::Index(0)),
            (Some(b'}' | b']'), _) => {
                steps.pop();
                expects_key = false;
            }
            (Some(b','), Some(Step::Index(index))) => *index += 1,
            (Some(b','), _) => expects_key = true,
            _ => {}
        }
        at += 1;
    }
    steps
}

/// The steps as a JSON Pointer.
pub(super) fn pointer(steps: &[Step<'_>]) -> String {
    let mut pointer = String::new();
    for step in steps {
        pointer.push('/');
        match step {
            Step::Key(key) => {
                referencing::write_escaped_str(&mut pointer, &String::from_utf8_lossy(key));
            }
            Step::Index(index) => pointer += &index.to_string(),
        }
    }
    pointer
}
