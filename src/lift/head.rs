//! Whether a call begins at a place, as far as its first bytes show.

use super::families::{Body, FAMILIES, Family, SECTION_STARTS};
use super::pattern::{Miss, find, first_token, skip_gap, slot};
use crate::json::skip_space;
use crate::tools::Tools;

/// The keys that a call written as an object can start with.
const CALL_KEYS: &[&str] = &["name", "type", "function", "id", "arguments", "parameters"];
/// No more sections than this start before one call.
const MAX_SECTIONS: usize = 3;

/// The start of a call in a family's markup.
pub(super) struct Head<'a> {
    pub family: &'static Family,
    pub name: &'a [u8],
    /// Where its body starts.
    pub body: usize,
}

/// The head at `at`, which may come after the start of a section.
pub(super) fn head_at(text: &[u8], mut at: usize) -> Result<Head<'_>, Miss> {
    let mut miss = Miss::Differs;
    let mut note = |new: Miss| {
        if new == Miss::Unfinished {
            miss = new;
        }
    };
    for _ in 0..=MAX_SECTIONS {
        for family in FAMILIES {
            match family_head(family, text, at) {
                Ok(head) => return Ok(head),
                Err(miss) => note(miss),
            }
        }
        let mut sections = SECTION_STARTS.iter().map(|section| find(section, text, at));
        match sections.find_map(|section| section.map_err(&mut note).ok()) {
            Some(section) => at = section.end,
            None => break,
        }
    }
    Err(miss)
}

fn family_head<'a>(family: &'static Family, text: &'a [u8], at: usize) -> Result<Head<'a>, Miss> {
    let start = find(family.start, text, at)?;
    let opens = |pattern| find(pattern, text, start.end);
    let body = match &family.body {
        Body::CallObjects => opens("?[ {"),
        Body::Arguments => opens("{"),
        Body::Elements(element) => match (opens(first_token(element.start)), opens(family.end)) {
            (Err(Miss::Differs), end) => end,
            (element, end) => end.or(element),
        },
    };
    body.map(|_| Head {
        family,
        name: start.name,
        body: start.end,
    })
}

/// Whether the markup at `at` is plainly meant as a call, even if it is not well formed.
pub(super) fn is_attempt(
    text: &[u8],
    at: usize,
    starts_line: bool,
    tools: &Tools,
) -> Result<bool, Miss> {
    match head_at(text, at) {
        Ok(_) => return Ok(true),
        Err(Miss::Unfinished) => return Err(Miss::Unfinished),
        Err(Miss::Differs) => {}
    }
    // Prose about a marker goes on in words. A broken call goes on with markup, or with a tool's name.
    let markers = FAMILIES
        .iter()
        .map(|family| family.start)
        .chain(SECTION_STARTS.iter().copied());
    let mut own_markers = markers
        .map(first_token)
        .filter(|marker| is_only_for_calls(marker));
    let Some(marker) = own_markers.find(|marker| text[at..].starts_with(marker.as_bytes())) else {
        return Ok(false);
    };
    let rest = &text[skip_gap(text, at + marker.len())..];
    if matches!(rest, [b'<' | b'{' | b'[' | b'`', ..]) {
        return Ok(starts_line);
    }
    match slot(rest, false, true) {
        Ok(word) => Ok(str::from_utf8(word).is_ok_and(|word| tools.resolve(word).is_some())),
        Err(Miss::Differs) => Ok(false),
        Err(Miss::Unfinished) => Err(Miss::Unfinished),
    }
}

/// Tokens such as `<|start|>` begin other messages too.
pub(super) fn is_only_for_calls(marker: &str) -> bool {
    let marker = marker.to_ascii_lowercase();
    ["call", "function", "python_tag", "dsml"]
        .iter()
        .any(|word| marker.contains(word))
}

/// How a reply that is nothing but its calls begins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Bare {
    /// `{"name": …}` or a list of such.
    Objects,
    /// `[name(key=value)]`
    Python,
    /// `name{…}`, which is what is left of Mistral's form without its special tokens.
    Named,
}

/// The form in which the reply that starts at `at` may be a bare call.
pub(super) fn bare_at(text: &[u8], at: usize, tools: &Tools) -> Result<Bare, Miss> {
    let at = find("?<|python_tag|> ?<|python_start|>", text, at)?.end;
    let first_key = match find("?[ { ?\" ?'", text, at) {
        Ok(opening) => Some(&text[opening.end..]),
        Err(Miss::Unfinished) => return Err(Miss::Unfinished),
        Err(Miss::Differs) => None,
    };
    if let Some(rest) = first_key {
        let rest = &rest[skip_gap(rest, 0)..];
        let length = rest
            .iter()
            .take(16)
            .take_while(|byte| byte.is_ascii_lowercase())
            .count();
        let is_call_key = CALL_KEYS
            .iter()
            .any(|key| key.as_bytes() == &rest[..length]);
        return match rest.get(length) {
            None => Err(Miss::Unfinished),
            Some(_) if is_call_key => Ok(Bare::Objects),
            Some(_) => Err(Miss::Differs),
        };
    }
    let at = skip_space(text, at);
    let (form, pattern, name_start) = match text[at..] {
        [b'[', ..] => (Bare::Python, "[ $name (", skip_gap(text, at + 1)),
        _ => (Bare::Named, "$name {", at),
    };
    match find(pattern, text, at) {
        Ok(call) if str::from_utf8(call.name).is_ok_and(|name| tools.offers(name)) => Ok(form),
        Err(Miss::Unfinished)
            if tools.offers_name_starting_with(text[name_start..].trim_ascii_end()) =>
        {
            Err(Miss::Unfinished)
        }
        _ => Err(Miss::Differs),
    }
}
