//! Tags and special tokens. They are told apart by the words in their names, so a new model's markers need no entry.

use std::hash::{DefaultHasher, Hasher};

use bstr::ByteSlice;

use super::chars::starts_with_ignoring_case;
use super::vocabulary::{Phrases, is_one_of, mentions};

/// No tag is longer.
pub(crate) const LONGEST_TAG: usize = 96;

/// Markers of reasoning whose names do not pair up. A closer counts without its opener too.
const REASONING_PAIRS: &[(&str, &str)] = &[
    ("<|channel|>analysis", "<|channel|>final"),
    ("<|channel>thought", "<channel|>"),
    ("<|open|>think<|sep|>", "<|close|>think<|sep|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
    ("<unused94>", "<unused95>"),
];

/// Plain words that open reasoning at the very start of a reply, and those that close it.
const REASONING_PHRASES: &[(&str, &str)] = &[
    ("analysis", "assistantfinal"),
    ("Thinking...", "...done thinking."),
    ("Here is my thought process:", "Here is my response:"),
    ("Here's my thought process:", "Here's my response:"),
];

/// A name with a word that starts with one of these speaks of thinking.
const THINKING: &[&str] = &[
    "think",
    "thought",
    "reason",
    "reflect",
    "scratch",
    "analysis",
    "draft",
    "monologue",
];
/// The words in which the two markers of a pair differ.
const OPENING: &[&str] = &["begin", "start", "of"];
const HEADER: &Phrases = &Phrases::new(&["header"]);
const CLOSING: &Phrases = &Phrases::new(&["end", "stop"]);
/// A name that has only these words, and those above, is of a tag that holds the answer or starts the model's turn.
const WRAPPERS: &[&str] = &[
    "answer",
    "assistant",
    "bos",
    "box",
    "channel",
    "chatbot",
    "close",
    "constrain",
    "content",
    "final",
    "header",
    "id",
    "im",
    "json",
    "message",
    "model",
    "open",
    "output",
    "response",
    "result",
    "s",
    "sentence",
    "sep",
    "solution",
    "text",
    "token",
    "turn",
];
/// Of those, the ones that an XML tag needs, since `<id>` or `<message>` is more likely data.
const ANSWER_TAGS: &Phrases = &Phrases::new(&[
    "answer", "bos", "final", "json", "output", "response", "result", "s", "solution", "turn",
]);
/// A name with one of these belongs to a tool call.
const CALLS: &Phrases = &Phrases::new(&[
    "arg",
    "args",
    "call",
    "calls",
    "function",
    "invoke",
    "parameter",
    "python",
    "tool",
    "tools",
]);
/// Tags whose content is a whole call as one JSON value.
const WHOLE_CALL_TAGS: &[&str] = &["tool_call", "function_call"];
/// What follows one of these, as a token or after one, is not the model's.
const OTHER_SPEAKERS: &[&str] = &["user", "human", "system", "tool", "observation", "ipython"];
/// The tokens that end a turn, without their brackets and bars.
const END_TOKENS: &[&str] = &[
    "/s",
    "end",
    "end_message",
    "end_of_text",
    "end_of_turn",
    "end_of_turn_token",
    "end▁of▁sentence",
    "endofturn",
    "endoftext",
    "eom",
    "eom_id",
    "eos",
    "eot",
    "eot_id",
    "im_end",
    "return",
    "turn",
];

/// A hash of the words in a tag's name, which its opener and its closer share.
pub(crate) type Name = u64;

/// What closes a block of reasoning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Closer {
    /// The closing tag of this name, which starts with this byte.
    Named(Name, u8),
    Exactly(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tag {
    OpensReasoning(Closer),
    ClosesReasoning(Closer),
    OpensWrapper,
    ClosesWrapper,
    EndsTurn,
    /// It names a tool, or starts another speaker's turn.
    LeavesReply,
    /// An XML tag that is not known, and so may be data.
    Opens(Name),
    Closes(Name),
    UnknownToken,
}

impl Tag {
    pub fn is_closing(self) -> bool {
        matches!(self, Self::ClosesWrapper | Self::EndsTurn | Self::Closes(_))
    }
}

impl Closer {
    pub fn first_byte(self) -> u8 {
        match self {
            Self::Named(_, byte) => byte,
            Self::Exactly(marker) => marker.as_bytes()[0],
        }
    }

    /// Its end, if it stands at `at`.
    pub fn end(self, text: &[u8], at: usize) -> Option<usize> {
        match self {
            Self::Exactly(marker) => marker_end(text, at, marker),
            Self::Named(..) => match tag_at(text, at)? {
                (Tag::ClosesReasoning(closer), end) if closer == self => Some(end),
                _ => None,
            },
        }
    }
}

/// Whether `text` starts as a closing tag or a special token does, even one that is cut off.
pub(super) fn starts_like_end_tag(text: &[u8]) -> bool {
    ["</", "<|", "<｜", "<end", "<eos"]
        .iter()
        .any(|start| text.starts_with_str(start))
}

/// The closer of the reasoning that a reply opens in plain words at `at`.
pub(crate) fn reasoning_phrase(text: &[u8], at: usize) -> Option<Closer> {
    let &(opener, closer) = REASONING_PHRASES
        .iter()
        .find(|(opener, _)| text[at..].starts_with_str(opener))?;
    // A channel's name runs straight into its text once the special tokens are stripped.
    let is_prose = opener == "analysis"
        && !text
            .get(at + opener.len())
            .is_some_and(u8::is_ascii_alphanumeric);
    (!is_prose).then_some(Closer::Exactly(closer))
}

pub(super) fn speaks_of_thinking(name: &[u8]) -> bool {
    words(name).any(|word| {
        THINKING
            .iter()
            .any(|stem| starts_with_ignoring_case(word, stem))
    })
}

/// The tag or special token at `at`, and its end.
#[inline]
pub(crate) fn tag_at(text: &[u8], at: usize) -> Option<(Tag, usize)> {
    match text[at..] {
        [b'<', ..] => angle_tag(text, at),
        [b'[', b'A'..=b'Z' | b'/', ..] => other_tag(text, at, "[", "]"),
        [0xe2, 0x97, ..] => other_tag(text, at, "◁", "▷"),
        _ => None,
    }
}

/// Mistral's `[THINK]` and `[TOOL_CALLS]`, and Kimi's `◁think▷`.
fn other_tag(text: &[u8], at: usize, open: &str, close: &str) -> Option<(Tag, usize)> {
    let rest = text[at..].strip_prefix(open.as_bytes())?;
    let is_name = |byte: &&u8| byte.is_ascii_alphabetic() || b"/_".contains(byte);
    let name = &rest[..rest.iter().take(LONGEST_TAG).take_while(is_name).count()];
    let is_prose = open == "[" && name.iter().any(u8::is_ascii_lowercase);
    if is_prose || !rest[name.len()..].starts_with_str(close) {
        return None;
    }
    let tag = if speaks_of_thinking(name) {
        reasoning(name, text[at])
    } else if mentions(name, CALLS) {
        Tag::LeavesReply
    } else {
        return None;
    };
    Some((tag, at + open.len() + name.len() + close.len()))
}

fn angle_tag(text: &[u8], at: usize) -> Option<(Tag, usize)> {
    for &(opener, closer) in REASONING_PAIRS {
        if let Some(end) = marker_end(text, at, opener) {
            return Some((Tag::OpensReasoning(Closer::Exactly(closer)), end));
        } else if let Some(end) = marker_end(text, at, closer) {
            return Some((Tag::ClosesReasoning(Closer::Exactly(closer)), end));
        }
    }
    let rest = &text[at + 1..];
    let length = rest
        .iter()
        .take(LONGEST_TAG)
        .position(|byte| b"<>{[\n".contains(byte));
    let inside = &rest[..length.filter(|&length| rest[length] == b'>')?];
    let end = at + inside.len() + 2;
    let bare = inside.trim_with(|character| "|｜".contains(character));
    let tag = if bare.len() < inside.len() {
        special_token(
            bare,
            &text[at.saturating_sub(LONGEST_TAG)..at],
            &text[end..],
        )
    } else {
        xml_tag(inside, &text[..at], &text[end..])?
    };
    Some((tag, end))
}

fn special_token(name: &[u8], before: &[u8], after: &[u8]) -> Tag {
    // gpt-oss names the addressee of a message before this token.
    let addressee = before
        .rsplit_once_str("to=")
        .filter(|_| name == b"message")
        .map(|(_, rest)| rest);
    let addressee =
        addressee.filter(|rest| !rest.contains_str("<|message|>") && !rest.contains(&b'\n'));
    if addressee == Some(b"self") {
        Tag::OpensReasoning(Closer::Exactly("<|eom|>"))
    } else if name == b"content_thinking" {
        Tag::OpensReasoning(Closer::Exactly("<|end_message|>"))
    } else if speaks_of_thinking(name) {
        reasoning(name, b'<')
    } else if is_one_of(name, END_TOKENS) && !(name == b"turn" && starts_word(after)) {
        // One message of the model's may follow another.
        let goes_on =
            after.starts_with(b"<|start|>assistant") || after.starts_with(b"<|message_model|>");
        if goes_on {
            Tag::ClosesWrapper
        } else {
            Tag::EndsTurn
        }
    } else if is_closing(name) && mentions(name, CALLS) {
        Tag::ClosesWrapper
    } else if addressee.is_some() || mentions(name, CALLS) || is_one_of(name, OTHER_SPEAKERS) {
        Tag::LeavesReply
    } else if is_wrapper(name) {
        wrapper(name, after)
    } else {
        Tag::UnknownToken
    }
}

/// Whether `tag` opens one of the [`WHOLE_CALL_TAGS`].
pub(super) fn opens_whole_call(tag: &[u8]) -> bool {
    matches!(tag, [b'<', name @ .., b'>'] if is_one_of(name, WHOLE_CALL_TAGS))
}

fn xml_tag(inside: &[u8], before: &[u8], after: &[u8]) -> Option<Tag> {
    let name = &inside[..inside.find_byteset(b" =").unwrap_or(inside.len())];
    let word = name.trim_prefix(b"/");
    if !word.chars().next()?.is_alphabetic() || inside.ends_with(b"/") {
        return None;
    }
    let closes = name.starts_with(b"/");
    let is_block = closes || matches!(before.last(), None | Some(b'\n' | b'>'));
    let holds_whole_call = is_one_of(word, WHOLE_CALL_TAGS)
        && inside == name
        && (closes || matches!(after.trim_ascii_start().first(), Some(b'{' | b'[' | b'`')));
    Some(if speaks_of_thinking(name) {
        reasoning(name, b'<')
    } else if is_one_of(name, END_TOKENS) && name != b"turn" {
        Tag::EndsTurn
    } else if holds_whole_call
        || (is_wrapper(name) && mentions(name, ANSWER_TAGS))
        || (is_block && is_one_of(word, &["code", "pre"]))
    {
        wrapper(name, after)
    } else if closes {
        Tag::Closes(hash(name))
    } else if mentions(name, CALLS) {
        Tag::LeavesReply
    } else {
        Tag::Opens(hash(name))
    })
}

fn reasoning(name: &[u8], first_byte: u8) -> Tag {
    let closer = Closer::Named(hash(name), first_byte);
    if is_closing(name) {
        Tag::ClosesReasoning(closer)
    } else {
        Tag::OpensReasoning(closer)
    }
}

fn wrapper(name: &[u8], after: &[u8]) -> Tag {
    let speaker = &after[..after
        .iter()
        .take(LONGEST_TAG)
        .take_while(|byte| byte.is_ascii_alphabetic())
        .count()];
    if is_closing(name) {
        Tag::ClosesWrapper
    } else if is_one_of(speaker, OTHER_SPEAKERS) || speaker == b"tools" {
        Tag::LeavesReply
    } else {
        Tag::OpensWrapper
    }
}

fn is_wrapper(name: &[u8]) -> bool {
    words(name).next().is_some()
        && words(name).all(|word| {
            [WRAPPERS, OPENING, CLOSING.all]
                .iter()
                .any(|list| is_one_of(word, list))
        })
}

/// The end of a header is where the message starts.
fn is_closing(name: &[u8]) -> bool {
    name.starts_with(b"/") || (mentions(name, CLOSING) && !mentions(name, HEADER))
}

fn starts_word(text: &[u8]) -> bool {
    text.first().is_some_and(u8::is_ascii_alphabetic)
}

fn words(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    name.fields_with(|character| !character.is_alphanumeric())
}

fn hash(name: &[u8]) -> Name {
    let mut hasher = DefaultHasher::new();
    for word in
        words(name).filter(|word| !is_one_of(word, OPENING) && !is_one_of(word, CLOSING.all))
    {
        for byte in word {
            hasher.write_u8(byte.to_ascii_lowercase());
        }
    }
    hasher.finish()
}

/// The end of `marker` if it stands at `at`. Some servers put a space on each side of a special token.
fn marker_end(text: &[u8], mut at: usize, marker: &str) -> Option<usize> {
    let start = at;
    for byte in marker.bytes() {
        let is_gap =
            at > start && text.get(at) == Some(&b' ') && (byte == b'<' || text[at - 1] == b'>');
        at += usize::from(is_gap);
        if text.get(at) != Some(&byte) {
            return None;
        }
        at += 1;
    }
    Some(at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_marker_of_reasoning_finds_its_own_closer() {
        let pairs = [
            ("<think>", "</think>"),
            ("<seed:think>", "</seed:think>"),
            ("<think:6124c78e>", "</think:6124c78e>"),
            ("<ifm|think_fast>", "</ifm|think_fast>"),
            ("[THINK]", "[/THINK]"),
            ("◁think▷", "◁/think▷"),
            ("<|thinking|>", "<|/thinking|>"),
            ("<|START_THINKING|>", "<|END_THINKING|>"),
            ("<|begin_of_thought|>", "<|end_of_thought|>"),
            ("<|plamo:begin_think:plamo|>", "<|plamo:end_think:plamo|>"),
            ("<|open|> think <|sep|>", "<|close|> think <|sep|>"),
            ("<|content_thinking|>", "<|end_message|>"),
        ];
        for (opener, closer) in pairs {
            let Some((Tag::OpensReasoning(wanted), _)) = tag_at(opener.as_bytes(), 0) else {
                panic!("{opener} opens nothing");
            };
            assert_eq!(
                wanted.end(closer.as_bytes(), 0),
                Some(closer.len()),
                "{opener}"
            );
            assert_eq!(wanted.end(b"</analysis>", 0), None);
        }
    }

    #[test]
    fn other_tags_are_told_by_their_words() {
        for (text, expected) in [
            ("<final_answer>", Tag::OpensWrapper),
            ("<tool_call>\n{", Tag::OpensWrapper),
            ("<tool_call>search", Tag::LeavesReply),
            ("<function=search>", Tag::LeavesReply),
            ("<|im_start|>user", Tag::LeavesReply),
            ("<｜end▁of▁sentence｜>", Tag::EndsTurn),
            ("<|next_year|>", Tag::UnknownToken),
        ] {
            let (tag, _) = tag_at(text.as_bytes(), 0).unwrap();
            assert_eq!(tag, expected, "{text}");
        }
    }
}
