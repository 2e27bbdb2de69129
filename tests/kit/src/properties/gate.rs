//! Properties of streams and bodies.

use jsonheal::{Budget, Dialect, Expect, Finish, FixKind, Limits, Policy, Reason, Verdict};
use serde_json::{Value, json};

use super::{is_json, mutate};
use crate::reader::{self, Seen};
use crate::{Dice, End, Event, Outcome, Reply, damage, run, run_body};

/// A response is released exactly when its texts heal, and a client then sees the healed texts and nothing else changed.
pub fn responses_get_the_text_verdict(dialect: Dialect, dice: &mut Dice) {
    let (reply, policy) = (reply(dialect, dice), Policy::default());
    let (stream, outcome) = judge_every_way(dialect, &events(&reply, dialect, dice), &policy, dice);
    check_release(&reply, &stream, &outcome, |bytes| {
        reader::stream(dialect, bytes)
    });

    if dialect != Dialect::Anthropic || reply.calls.is_empty() {
        let body = reply.body(dialect);
        let outcome = run_body(dialect, &policy, &body);
        check_release(&reply, body.as_bytes(), &outcome, |bytes| {
            reader::body(dialect, bytes)
        });
        let at_once = policy
            .heal_body(dialect, body.as_bytes())
            .map(|healed| healed.to_string());
        assert_eq!(at_once.unwrap_or_default(), outcome.text());
    }
}

/// Whatever is done to a response, it is judged alike every way, within its limits, and a healed one is well formed.
pub fn damaged_responses_are_safe(dialect: Dialect, dice: &mut Dice) {
    let (reply, budget) = (reply(dialect, dice), Budget::new(usize::MAX));
    let mut events = events(&reply, dialect, dice);
    (0..=dice.below(3)).for_each(|_| mutate::events(&mut events, dice));
    let expect = dice.pick(&[
        Expect::Json,
        Expect::Json,
        Expect::ObjectOrArray,
        Expect::ToolCall,
    ]);
    let mut policy = Policy::default()
        .with_budget(budget.clone())
        .with_expect(expect);
    if dice.one_in(3) {
        policy = policy.with_repair(|_, _| async { Some(json!({"from": "hook"})) });
    }
    let (stream, outcome) = judge_every_way(dialect, &events, &policy, dice);
    if let (None, Some(sent)) = (outcome.reason(), reader::documents(&stream)) {
        let seen =
            reader::stream(dialect, &outcome.bytes).expect("a readable stream stays readable");
        assert!(
            is_usable(&seen, &sent),
            "{seen:?}\n{}",
            String::from_utf8_lossy(&stream)
        );
    }

    let limit = 4000 + 40 * dice.below(256);
    let limits = Limits::default()
        .held_bytes(limit)
        .whitespace_run(dice.pick(&[8192, 2]))
        .prose_bytes(50);
    let tight = policy
        .clone()
        .with_limits(limits)
        .with_expect(dice.pick(&[expect, Expect::Anything]));
    let chunks = dice
        .chunks(&stream)
        .into_iter()
        .map(|chunk| Ok::<_, ()>(bytes::Bytes::copy_from_slice(chunk)));
    let mut pieces = futures::executor::block_on_stream(jsonheal::HealExt::heal(
        futures::stream::iter(chunks),
        dialect,
        &tight,
    ));
    assert!(pieces.any(|piece| piece.is_err()) || pieces.report().bytes_held <= limit);
    drop(pieces);

    if dialect != Dialect::Anthropic || reply.calls.is_empty() {
        let mut body = reply.body(dialect).parse().expect("a body is JSON");
        (0..=dice.below(3)).for_each(|_| mutate::document(&mut body, dice));
        let outcome = run_body(dialect, &policy, body.to_string());
        assert!(
            outcome.reason().is_some() || is_json(outcome.text()),
            "{body}"
        );
    }
    assert_eq!(budget.used(), 0);
}

/// Bytes that only resemble a stream are judged alike however they are chunked.
pub fn any_bytes_are_framed_alike(dice: &mut Dice) {
    let (dialect, policy) = (dice.pick(Dialect::ALL), Policy::default());
    let mut stream =
        Style::pick(dialect, dice).write(&events(&reply(dialect, dice), dialect, dice), false);
    let pieces: &[&[u8]] = &[
        b"\n",
        b"\r",
        b"\r\n",
        b"\n\n",
        b"",
        b":",
        b" ",
        b"data:",
        b"data\n",
        b"event: error\n",
        b"id: 1\n",
        b"\xef\xbb\xbf",
        b"\xff",
        b"\xe6",
        b"\0",
        b"\\",
        b"\"",
        b"\\ud83d",
        b"data: [DONE]\n\n",
        b"{\"error\":{}}",
        b"<html>",
        b"error: x\n",
    ];
    for _ in 0..dice.below(4) {
        let mut start = dice.below(stream.len());
        if dice.one_in(2) {
            start += stream[start..]
                .iter()
                .position(|byte| b"\r\n".contains(byte))
                .unwrap_or(0);
        }
        let end = (start + dice.pick(&[0, 0, 1, 2, 1 << 20])).min(stream.len());
        stream.splice(start..end, dice.pick(pieces).iter().copied());
    }
    let outcome = run(dialect, &policy, [&stream]);
    outcome.assert_same(&run(dialect, &policy, dice.chunks(&stream)), &stream);
    assert!(outcome.report.verdict != Verdict::Clean || outcome.bytes == stream);
    assert_eq!(outcome.reason().is_some(), outcome.bytes.is_empty());
}

pub(super) fn reply(dialect: Dialect, dice: &mut Dice) -> Reply {
    let text = |dice: &mut Dice| match dice.below(4) {
        0 => damage::value(dice).to_string(),
        1 | 2 => damage::damaged(&damage::value(dice), dice),
        _ => damage::noise(dice),
    };
    let arguments = |dice: &mut Dice| match text(dice) {
        _ if matches!(dialect, Dialect::Gemini | Dialect::Ollama) => {
            json!({"value": damage::value(dice)}).to_string()
        }
        text if matches!(text.trim_ascii(), "" | "null") => "{}".into(),
        text => text,
    };
    let (answer, calls) = (text(dice), dice.pick(&[0, 0, 0, 1, 2]));
    let most = dice.pick(&[1 << 20, 1 << 20, 40]);
    Reply {
        reasoning: dice.pick(&["", "Let me think: {\"draft\": 1} 🙂"]).into(),
        blocks: dice
            .deltas(&answer, most)
            .into_iter()
            .map(String::from)
            .collect(),
        calls: (0..calls).map(|_| arguments(dice)).collect(),
        end: dice.pick(&[
            End::Stop,
            End::Stop,
            End::Stop,
            End::Stop,
            End::Length,
            End::Length,
            End::Filter,
        ]),
    }
}

pub(super) fn events(reply: &Reply, dialect: Dialect, dice: &mut Dice) -> Vec<Event> {
    let (most, as_code_units) = (dice.pick(&[7, 1, 50, 400]), dice.one_in(8));
    reply.events_split(dialect, &mut |text| {
        if as_code_units && text != reply.reasoning {
            let escape = |units: &[u16]| {
                units
                    .iter()
                    .map(|unit| format!("\\u{unit:04x}"))
                    .collect::<String>()
            };
            return Vec::from_iter(text.encode_utf16())
                .chunks(3)
                .map(|units| format!("\"{}\"", escape(units)))
                .collect();
        }
        dice.deltas(text, most)
            .into_iter()
            .map(|delta| json!(delta).to_string())
            .collect()
    })
}

/// One of the ways to write the same events.
#[derive(Clone, Copy)]
struct Style {
    line_end: &'static str,
    start: &'static str,
    /// What comes after the first key of the data.
    after_key: &'static str,
    ping: &'static str,
    lacks_last_line: bool,
    is_lines: bool,
}

/// A comment that no other event has, so that no event is like an earlier one and each is parsed in full.
const SPOILER: &str = ": spoiler ";

impl Style {
    fn pick(dialect: Dialect, dice: &mut Dice) -> Self {
        if dialect == Dialect::Ollama {
            return Self {
                line_end: dice.pick(&["\n", "\r\n"]),
                start: dice.pick(&["", "", "", "\u{feff}"]),
                after_key: "",
                ping: dice.pick(&["", "", "\n"]),
                lacks_last_line: dice.one_in(5),
                is_lines: true,
            };
        }
        Self {
            is_lines: false,
            line_end: dice.pick(&["\n", "\n", "\r\n", "\r"]),
            start: dice.pick(&["", "", "", "\u{feff}"]),
            after_key: dice.pick(&["", "", "", "", "\ndata: "]),
            ping: dice.pick(&["", "", ": ping\n\n", "id: 7\n"]),
            lacks_last_line: dice.one_in(5),
        }
    }

    fn write(self, events: &[Event], spoil: bool) -> Vec<u8> {
        let written = events.iter().enumerate().map(|(nth, event)| {
            let spoiler = if spoil && self.is_lines {
                // Lines have no comments, so the number is spelled in white space.
                format!("\t{nth:b}").replace('0', " ").replace('1', "\t")
            } else if spoil {
                format!("{SPOILER}{nth}\n")
            } else {
                String::new()
            };
            let ping = if nth % 5 == 2 { self.ping } else { "" };
            format!(
                "{ping}{spoiler}{}",
                event
                    .to_string()
                    .replacen("\":", &format!("\":{}", self.after_key), 1)
            )
        });
        let mut stream: String = written.collect();
        stream.truncate(stream.len() - usize::from(self.lacks_last_line));
        (self.start.to_owned() + &stream.replace('\n', self.line_end)).into()
    }

    fn unspoil(self, released: &str) -> Vec<u8> {
        if self.is_lines {
            let rest = released.trim_prefix(self.start);
            let lines = rest
                .split_inclusive('\n')
                .map(|line| line.trim_start_matches([' ', '\t']));
            return [&released[..released.len() - rest.len()]]
                .into_iter()
                .chain(lines)
                .collect::<String>()
                .into();
        }
        let mut parts = released.split(SPOILER);
        let first = parts.next().into_iter();
        first
            .chain(parts.filter_map(|part| Some(part.split_once(self.line_end)?.1)))
            .collect::<String>()
            .into()
    }
}

/// Checks that chunks and the fast path change nothing, and gives the stream and its outcome.
pub(super) fn judge_every_way(
    dialect: Dialect,
    events: &[Event],
    policy: &Policy,
    dice: &mut Dice,
) -> (Vec<u8>, Outcome) {
    let style = Style::pick(dialect, dice);
    let stream = style.write(events, false);
    let outcome = run(dialect, policy, [&stream]);
    outcome.assert_same(&run(dialect, policy, dice.chunks(&stream)), &stream);

    let mut parsed_in_full = run(dialect, policy, [style.write(events, true)]);
    parsed_in_full.bytes = style.unspoil(parsed_in_full.text());
    outcome.assert_same(&parsed_in_full, &stream);
    assert!(outcome.report.verdict != Verdict::Clean || outcome.bytes == stream);
    (stream, outcome)
}

fn check_release(
    reply: &Reply,
    input: &[u8],
    outcome: &Outcome,
    read: impl Fn(&[u8]) -> Option<Seen>,
) {
    let (policy, answer) = (Policy::default(), reply.blocks.concat());
    let finish = if reply.end == End::Stop {
        Finish::Stop
    } else {
        Finish::Length
    };
    let heal = |text: &String| {
        let healed = if reply.calls.is_empty() {
            policy.heal(text, finish)
        } else {
            let mut healer = jsonheal::Healer::for_tool(&policy, "f");
            healer.push(text);
            healer.finish(Finish::Stop)
        };
        healed.ok().map(|healed| healed.to_string())
    };
    let judged = if reply.calls.is_empty() {
        std::slice::from_ref(&answer)
    } else {
        &reply.calls
    };
    if is_read_as_cumulative(outcome) {
        let repeats_its_start =
            |text: &[u8]| (1..text.len()).any(|at| text[at..].starts_with(&text[..at]));
        return assert!(
            judged.iter().any(|text| repeats_its_start(text.as_bytes())),
            "{reply:?}"
        );
    }
    let may_go = reply.end == End::Stop || (reply.end == End::Length && reply.calls.is_empty());
    let healed: Option<Vec<_>> = judged.iter().map(heal).collect();
    let Some(healed) = healed.filter(|_| may_go) else {
        let reason = outcome
            .reason()
            .unwrap_or_else(|| panic!("{reply:?} is released"));
        return assert!(
            reply.end != End::Filter || matches!(reason, Reason::Filtered | Reason::TooDeep),
            "{reason}"
        );
    };
    if is_refused_as_two_calls(outcome) {
        let follows_empty_object = |arguments: &String| {
            let rest = arguments.trim_ascii().strip_prefix("{}");
            rest.is_some_and(|rest| rest.trim_ascii().starts_with('{'))
        };
        return assert!(reply.calls.iter().any(follows_empty_object), "{reply:?}");
    }
    assert_eq!(outcome.reason(), None, "{reply:?}: {:?}", outcome.rejection);
    assert_eq!(
        outcome
            .report
            .usage
            .map(|usage| (usage.input_tokens, usage.output_tokens)),
        Some((10, 20))
    );
    assert_eq!(
        outcome.bytes == input,
        healed == judged && reply.end == End::Stop,
        "{reply:?}"
    );

    let Some(seen) = read(&outcome.bytes) else {
        return assert!(read(input).is_none(), "{reply:?}");
    };
    assert_eq!(seen.reasoning, reply.reasoning);
    assert!(
        [
            "stop",
            "tool_calls",
            "completed",
            "end_turn",
            "tool_use",
            "STOP"
        ]
        .contains(&&*seen.finish),
        "{seen:?}"
    );
    if !reply.calls.is_empty() {
        assert_eq!(seen.calls(), healed, "{reply:?}");
        assert_eq!(seen.texts().concat(), answer);
    } else if healed == judged {
        assert_eq!(seen.texts().concat(), answer);
    } else {
        assert_eq!(seen.texts(), healed, "{reply:?}");
        assert!(
            seen.texts
                .keys()
                .all(|&index| index <= u64::from(!reply.reasoning.is_empty())),
            "{seen:?}"
        );
    }
    let is_current =
        |repeat: &String| healed.contains(repeat) || seen.texts.values().any(|text| text == repeat);
    assert!(seen.repeats.iter().all(is_current), "{seen:?}");
}

/// Deltas that each begin with the one before have a reading that their joined text lacks.
fn is_read_as_cumulative(outcome: &Outcome) -> bool {
    match &outcome.rejection {
        Some(rejection) => rejection.to_string().contains("or all the text so far"),
        None => outcome
            .report
            .fixes
            .iter()
            .any(|fix| fix.kind == FixKind::Cumulative),
    }
}

/// Only the deltas tell whether an empty object before another is a server's opening or a call of its own.
fn is_refused_as_two_calls(outcome: &Outcome) -> bool {
    let rejection = outcome.rejection.as_ref();
    rejection.is_some_and(|rejection| rejection.to_string().contains("the arguments of two calls"))
}

/// Whether a client that joins the deltas gets JSON: for each call, or else for the answer if there is any text.
fn is_usable(seen: &Seen, sent: &[Value]) -> bool {
    if !seen.calls.is_empty() || !seen.names.is_empty() {
        let named = seen
            .calls
            .iter()
            .filter(|(index, _)| seen.names.contains_key(index));
        return named
            .map(|(_, arguments)| arguments)
            .all(|arguments| arguments.is_empty() || is_json(arguments));
    }
    // The reader knows nothing of commentary, nor of a call that only a closing event tells of.
    let items = sent.iter().flat_map(|event| {
        event["response"]["output"]
            .as_array()
            .into_iter()
            .flatten()
            .chain([&event["item"]])
    });
    let mut unread =
        items.filter(|item| item["phase"] == "commentary" || item["type"] == "function_call");
    let joined = seen.texts().concat();
    joined.is_empty()
        || is_json(&joined)
        || seen.texts().into_iter().all(is_json)
        || unread.next().is_some()
}
