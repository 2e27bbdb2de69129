//! Strings, numbers and literals: where one ends, and how text goes into and out of a string.

use super::simd::{Specials, find_in_string, skip_indent};

#[inline(always)]
pub(crate) const fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\n' | b'\r' | b'\t')
}

#[inline(always)]
pub(crate) fn skip_space(text: &[u8], mut at: usize) -> usize {
    loop {
        match text.get(at) {
            Some(b'\n') => at = skip_indent(text, at + 1),
            Some(b' ' | b'\r' | b'\t') => at += 1,
            _ => return at,
        }
    }
}

/// The end of the string, number or literal at `at`. A string with half a surrogate pair is refused, as most parsers
/// would refuse it.
pub(crate) fn scalar_end(text: &[u8], at: usize) -> Option<usize> {
    match text.get(at)? {
        b'"' => {
            let mut at = at + 1;
            loop {
                at = find_in_string(text, at, b'"');
                at = match text[at..] {
                    [b'"', ..] => return Some(at + 1),
                    [b'\\', b'u', ..] => unicode_escape_end(text, at)?,
                    [b'\\', ..] => escape_end(text, at)?,
                    _ => return None,
                };
            }
        }
        b't' => text[at..].starts_with(b"true").then_some(at + 4),
        b'f' => text[at..].starts_with(b"false").then_some(at + 5),
        b'n' => text[at..].starts_with(b"null").then_some(at + 4),
        _ => number_end(text, at),
    }
}

/// The offset of the closing quote of a string whose contents go on at `at`, and whether an escape came before it.
/// Half a surrogate pair is allowed: the other half may be in the next event.
#[inline(always)]
pub(crate) fn string_end(text: &[u8], at: usize) -> Option<(usize, bool)> {
    let at = find_in_string(text, at, b'"');
    if *text.get(at)? == b'"' {
        Some((at, false))
    } else {
        Some((escaped_string_end(text, at)?, true))
    }
}

#[inline(never)]
fn escaped_string_end(text: &[u8], mut at: usize) -> Option<usize> {
    let mut specials = Specials::of(text);
    while *text.get(at)? == b'\\' {
        at = specials.next_from(escape_end(text, at)?);
    }
    (text[at] == b'"').then_some(at)
}

/// The end of the escape whose backslash is at `at`.
#[inline(always)]
pub(crate) fn escape_end(text: &[u8], at: usize) -> Option<usize> {
    match *text.get(at + 1)? {
        b'u' => code_unit(text, at).map(|_| at + 6),
        letter => (UNESCAPED[usize::from(letter)] != 0).then_some(at + 2),
    }
}

/// The end of the `\u` escape, or pair of them, that spells one whole character at `at`.
pub(crate) fn unicode_escape_end(text: &[u8], at: usize) -> Option<usize> {
    match code_unit(text, at)? {
        0xd800..0xdc00 => matches!(code_unit(text, at + 6)?, 0xdc00..0xe000).then_some(at + 12),
        0xdc00..0xe000 => None,
        _ => Some(at + 6),
    }
}

fn code_unit(text: &[u8], at: usize) -> Option<u16> {
    let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
    digits.iter().try_fold(0, |unit, &digit| {
        Some(unit << 4 | char::from(digit).to_digit(16)? as u16)
    })
}

/// What each one-letter escape stands for, or 0.
const UNESCAPED: [u8; 256] = {
    let (mut table, letters, bytes) = ([0; 256], b"\"\\/bfnrt", b"\"\\/\x08\x0c\n\r\t");
    let mut index = 0;
    while index < letters.len() {
        table[letters[index] as usize] = bytes[index];
        index += 1;
    }
    table
};

#[inline(always)]
pub(crate) fn number_end(text: &[u8], at: usize) -> Option<usize> {
    let digits = |from: usize| {
        let count = text
            .get(from..)?
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        (count > 0).then_some(from + count)
    };
    let at = at + usize::from(text.get(at) == Some(&b'-'));
    let mut end = if text.get(at) == Some(&b'0') {
        at + 1
    } else {
        digits(at)?
    };
    if text.get(end) == Some(&b'.') {
        end = digits(end + 1)?;
    }
    if matches!(text.get(end), Some(b'e' | b'E')) {
        end = digits(end + 1 + usize::from(matches!(text.get(end + 1), Some(b'+' | b'-'))))?;
    }
    Some(end)
}

/// Decodes the contents of valid strings, joining a surrogate pair that is split between two of them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Unescaper {
    high: Option<u16>,
    saw_half_pair: bool,
}

impl Unescaper {
    /// Whether plain text can be appended without this decoder.
    #[inline(always)]
    pub fn is_idle(&self) -> bool {
        self.high.is_none()
    }

    /// Whether some escape stood for no character and was left out.
    pub fn lost_text(&self) -> bool {
        self.saw_half_pair || self.high.is_some()
    }

    /// Appends the text that `source[range]` stands for.
    #[inline]
    pub fn decode(&mut self, source: &[u8], range: std::ops::Range<usize>, out: &mut Vec<u8>) {
        let (mut at, mut specials) = (
            range.start,
            Specials::of(&source[..source.len().min(range.end + 16)]),
        );
        while at < range.end {
            let stop = specials.next_from(at).min(range.end);
            if self.high.is_some() && (stop > at || source[stop + 1] != b'u') {
                (self.high, self.saw_half_pair) = (None, true);
            }
            super::append(out, source, at..stop);
            if stop == range.end {
                return;
            }
            at = stop + 2;
            match source[stop + 1] {
                b'u' => {
                    self.push_unit(code_unit(source, stop).unwrap_or_default(), out);
                    at += 4;
                }
                letter => out.push(UNESCAPED[usize::from(letter)]),
            }
        }
    }

    fn push_unit(&mut self, unit: u16, out: &mut Vec<u8>) {
        if self.high.is_none() && (0xd800..0xdc00).contains(&unit) {
            self.high = Some(unit);
            return;
        }
        for decoded in char::decode_utf16(self.high.take().into_iter().chain([unit])) {
            match decoded {
                Ok(character) => {
                    out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes())
                }
                Err(_) => self.saw_half_pair = true,
            }
        }
    }
}

/// Appends `text` as the contents of a string. It may begin or end in the middle of a character.
pub(crate) fn escape_into(text: &[u8], out: &mut Vec<u8>) {
    let (mut at, mut specials) = (0, Specials::of(text));
    loop {
        let stop = specials.next_from(at);
        super::append(out, text, at..stop);
        match text.get(stop) {
            None => return,
            Some(&byte @ (b'"' | b'\\')) => out.extend_from_slice(&[b'\\', byte]),
            Some(b'\n') => out.extend_from_slice(b"\\n"),
            Some(b'\r') => out.extend_from_slice(b"\\r"),
            Some(b'\t') => out.extend_from_slice(b"\\t"),
            Some(byte) => out.extend_from_slice(format!("\\u{byte:04x}").as_bytes()),
        }
        at = stop + 1;
    }
}

/// `text` as a JSON string.
pub(crate) fn quoted(text: &[u8]) -> String {
    serde_json::Value::from(to_string(text)).to_string()
}

pub(crate) fn to_string(text: &[u8]) -> String {
    simdutf8::basic::from_utf8(text).map_or_else(
        |_| String::from_utf8_lossy(text).into_owned(),
        str::to_owned,
    )
}

pub(crate) fn into_string(text: Vec<u8>) -> String {
    String::from_utf8(text).unwrap_or_else(|error| to_string(error.as_bytes()))
}
