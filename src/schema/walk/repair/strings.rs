//! Strings that hold the JSON of a value, where the schema allows no string.

use crate::json::{command_at, number_end};
use crate::schema::table::kind::Kind;
use crate::schema::types::Types;

const LITERALS: [(&str, Types); 3] = [
    ("true", Types::BOOLEAN),
    ("false", Types::BOOLEAN),
    ("null", Types::NULL),
];

/// Whether `text` is exactly the JSON of a scalar of one of these types.
pub(crate) fn is_scalar(text: &[u8], types: Types) -> bool {
    if number_end(text, 0) != Some(text.len()) {
        let mut allowed = LITERALS.iter().filter(|(_, of)| types.contains(*of));
        return allowed.any(|(literal, _)| literal.as_bytes() == text);
    }
    // For an integer, the point in `1.000` may separate thousands.
    if !text.iter().any(|byte| b".eE".contains(byte)) {
        return types.intersects(Types::NUMBER);
    }
    let double = String::from_utf8_lossy(text).parse::<f64>();
    types.contains(Types::FRACTION) && double.is_ok_and(f64::is_finite)
}

/// Whether `text` starts as an object or an array of these types does.
pub(crate) fn starts_container(text: &[u8], types: Types) -> bool {
    let kind = text.trim_ascii_start().first().map(|&byte| Kind::of(byte));
    kind.is_some_and(|kind| kind.is_container() && types.contains(kind.types()))
}

/// Whether a string whose contents begin with `start`, still escaped, may turn out to hold a value of these types.
pub(crate) fn may_hold_value(start: &[u8], types: Types) -> bool {
    let mut rest = start;
    while let [b' ', after @ ..] | [b'\\', b'n' | b'r' | b't', after @ ..] = rest {
        rest = after;
    }
    let is_numeric = |byte: &u8| byte.is_ascii_digit() || b"+-.eE".contains(byte);
    let plain = start.split(|&byte| byte == b'\\').next().unwrap_or(start);
    let mut literals = LITERALS.iter().filter(|(_, of)| types.contains(*of));
    matches!(rest, [] | [b'\\'] | [b'\\', b'u', ..])
        || starts_container(rest, types)
        || (types.intersects(Types::NUMBER) && plain.iter().all(is_numeric) && !plain.is_empty())
        || literals.any(|(literal, _)| !plain.is_empty() && literal.as_bytes().starts_with(plain))
}

/// Whether decoded JSON has an escape that may be the backslash of a LaTeX command or of a Windows path. The rules for
/// those have not seen it, so it is refused.
pub(crate) fn has_doubtful_escape(json: &[u8]) -> bool {
    escapes(json).any(|(before, escape)| match escape {
        [b'f' | b'b', ..] | [b'u', b'0', b'0', b'0', b'8' | b'c' | b'C', ..] => true,
        [b'n' | b'r' | b't', ..] => ends_with_drive(before) || command_at(escape).is_some(),
        _ => false,
    })
}

/// Whether some escape may be the start of a LaTeX command, as the `\f` of `\frac` is.
pub(crate) fn may_have_latex(json: &[u8]) -> bool {
    escapes(json).any(|(_, escape)| command_at(escape).is_some())
}

fn ends_with_drive(text: &[u8]) -> bool {
    matches!(
        text,
        [.., b'"', b'a'..=b'z', b':'] | [.., b'"' | b' ', b'A'..=b'Z', b':']
    )
}

/// The text before and after the backslash of each escape.
fn escapes(json: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let backslash = at + memchr::memchr(b'\\', json.get(at..)?)?;
        at = backslash + 2;
        Some((&json[..backslash], &json[backslash + 1..]))
    })
}
