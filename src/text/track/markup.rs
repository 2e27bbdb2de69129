//! Fences and tags: what models put around a value.

use crate::text::chars::{starts_with_fence, starts_with_ignoring_case};

/// Reasoning blocks whose markers are not a pair of XML tags.
const REASONING_MARKERS: &[(&str, &str)] = &[
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel|>analysis", "<|channel|>final"),
    ("<|channel>thought", "<channel|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
];

const REASONING_TAGS: &[&str] = &[
    "think",
    "thinking",
    "thought",
    "thoughts",
    "reason",
    "reasoning",
    "reflection",
    "scratchpad",
    "analysis",
    "draft",
    "inner_monologue",
    "seed:think",
    "mm:think",
];

/// Tags that hold an answer, or end a turn. Any other tag is prose, or XML data.
const WRAPPER_TAGS: &[&str] = &[
    "json",
    "answer",
    "final",
    "final_answer",
    "output",
    "result",
    "response",
    "tool_call",
    "function_call",
    "code",
    "pre",
    "s",
    "eos",
    "bos",
    "start_of_turn",
    "end_of_turn",
];

/// Fence labels, besides those that start with `json`, under which a fence holds data and not a program.
const DATA_LABELS: &[&str] = &[
    "text",
    "txt",
    "plaintext",
    "plain",
    "markdown",
    "md",
    "output",
    "ndjson",
    "geojson",
];

/// Which kind of reasoning block a marker belongs to.
pub(super) type Block = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tag {
    OpensReasoning(Block),
    ClosesReasoning(Block),
    Wrapper,
}

/// The known tag or special token at `at`, and its end.
pub(super) fn tag_at(text: &[u8], at: usize) -> Option<(Tag, usize)> {
    let rest = &text[at..];
    if !matches!(
        rest,
        [b'<', ..] | [b'[', b'T' | b't' | b'/', ..] | [0xe2, 0x97, ..]
    ) {
        return None;
    }
    for (block, (opener, closer)) in REASONING_MARKERS.iter().enumerate() {
        if starts_with_ignoring_case(rest, opener) {
            return Some((Tag::OpensReasoning(block), at + opener.len()));
        } else if starts_with_ignoring_case(rest, closer) {
            return Some((Tag::ClosesReasoning(block), at + closer.len()));
        }
    }
    let rest = rest.strip_prefix(b"<")?;
    let length = rest
        .iter()
        .take(96)
        .position(|byte| b"<>{[\n".contains(byte))
        .filter(|&length| rest[length] == b'>')?;
    let (inside, end) = (&rest[..length], at + length + 2);
    if inside.starts_with(b"|") || inside.starts_with("｜".as_bytes()) {
        return Some((Tag::Wrapper, end));
    }
    let name = inside
        .strip_prefix(b"/")
        .unwrap_or(inside)
        .split(|&byte| byte == b' ')
        .next()?;
    let position = |names: &[&str]| {
        names
            .iter()
            .position(|known| name.eq_ignore_ascii_case(known.as_bytes()))
    };
    let tag = match position(REASONING_TAGS).map(|index| REASONING_MARKERS.len() + index) {
        Some(block) if inside.starts_with(b"/") => Tag::ClosesReasoning(block),
        Some(block) => Tag::OpensReasoning(block),
        None => position(WRAPPER_TAGS).map(|_| Tag::Wrapper)?,
    };
    Some((tag, end))
}

/// The first byte of the marker that closes `block`.
pub(super) fn closer_lead(block: Block) -> u8 {
    REASONING_MARKERS
        .get(block)
        .map_or(b'<', |(_, closer)| closer.as_bytes()[0])
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holds {
    Data,
    Code,
    Reasoning,
}

/// A run of three or more backticks or tildes, with its label.
#[derive(Clone, Copy)]
pub(super) struct FenceMarker {
    pub end: usize,
    pub holds: Holds,
    pub labelled: bool,
}

#[inline]
pub(super) fn fence_at(text: &[u8], at: usize) -> Option<FenceMarker> {
    if !starts_with_fence(&text[at..]) {
        return None;
    }
    let skip = |from: usize, test: &dyn Fn(u8) -> bool| {
        from + text[from..].iter().take_while(|&&byte| test(byte)).count()
    };
    let run_end = skip(at, &|byte| byte == text[at]);
    if text[run_end..].starts_with(b"json\n") {
        return Some(FenceMarker {
            end: run_end + 4,
            holds: Holds::Data,
            labelled: true,
        });
    }
    let start = skip(run_end, &|byte| byte == b' ');
    let end = skip(start, &|byte| {
        byte.is_ascii_alphanumeric() || b"+#-_".contains(&byte)
    });
    let label = &text[start..end];
    let is = |names: &[&str]| {
        names
            .iter()
            .any(|name| label.eq_ignore_ascii_case(name.as_bytes()))
    };
    // A word is a label only when it is alone on its line: prose often runs straight on from a closing fence.
    let alone = matches!(
        text.get(skip(end, &|byte| byte == b' ')),
        Some(b'\n' | b'\r')
    );
    let holds = match label {
        _ if starts_with_ignoring_case(label, "json") => Holds::Data,
        [first, ..] if alone && first.is_ascii_alphabetic() => {
            match (is(DATA_LABELS), is(REASONING_TAGS)) {
                (true, _) => Holds::Data,
                (_, true) => Holds::Reasoning,
                _ => Holds::Code,
            }
        }
        _ => {
            return Some(FenceMarker {
                end: run_end,
                holds: Holds::Data,
                labelled: false,
            });
        }
    };
    Some(FenceMarker {
        end,
        holds,
        labelled: true,
    })
}
