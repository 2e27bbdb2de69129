//! The spellings of true, false and null.

/// The JSON for a literal of JSON or Python, or for one of JSON's in upper case.
pub(super) fn respell(word: &[u8]) -> Option<&'static [u8]> {
    // Lower-case `none` is not here: it is as likely a word of English as a null.
    match word {
        b"true" | b"True" | b"TRUE" => Some(b"true"),
        b"false" | b"False" | b"FALSE" => Some(b"false"),
        b"null" | b"Null" | b"NULL" | b"None" => Some(b"null"),
        _ => None,
    }
}

pub(super) fn is_python(word: &[u8]) -> bool {
    matches!(word, b"True" | b"False" | b"None")
}

/// Whether a word is meant as a literal, be it one that JSON can spell or not.
pub(super) fn resembles(word: &[u8]) -> bool {
    ["true", "false", "null", "none", "nan"]
        .iter()
        .any(|name| word.eq_ignore_ascii_case(name.as_bytes()))
}
