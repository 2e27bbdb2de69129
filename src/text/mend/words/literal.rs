//! Python's literals, and JSON's in upper case.

use std::borrow::Cow;

pub(super) fn respell(word: &[u8]) -> Option<Cow<'static, [u8]>> {
    // Lower-case `none` is not here: it is as likely a word of English as a null.
    let json: &[u8] = match word {
        b"true" | b"True" | b"TRUE" => b"true",
        b"false" | b"False" | b"FALSE" => b"false",
        b"null" | b"Null" | b"NULL" | b"None" => b"null",
        _ => return None,
    };
    Some(json.into())
}
