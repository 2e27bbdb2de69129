//! Properties of tool calls: a client assembles exactly the calls that the model meant, or gets none.

use jsonheal::{Dialect, Expect, Policy, Schema};
use serde_json::{Value, json};

use super::gate::{events, judge_every_way};
use crate::reader::{self, Seen};
use crate::{Dice, End, Event, Frame, Reply, damage, run_body};

const TOOLS: [&str; 2] = ["save_note", "search"];

#[derive(Clone, Debug, PartialEq)]
struct Call {
    name: String,
    arguments: Value,
}

/// Each call has a number of its own, so that no two are alike.
fn calls(dice: &mut Dice) -> Vec<Call> {
    let texts = [
        "Paris",
        "a \"quote\" and a }",
        "two\nlines",
        "é🙂",
        "<b>12</b>",
        "007",
        "",
    ];
    let call = |n| Call {
        name: dice.pick(&TOOLS).into(),
        arguments: json!({"n": n, "text": dice.pick(&texts)}),
    };
    let mut calls: Vec<_> = (0..3).map(call).collect();
    calls.truncate(1 + dice.below(3));
    calls
}

fn assembled(seen: &Seen) -> Vec<Call> {
    assert!(seen.calls.keys().eq(seen.names.keys()), "{seen:?}");
    let ids: std::collections::BTreeSet<_> =
        seen.ids.values().filter(|id| !id.is_empty()).collect();
    assert!(
        ids.len() == seen.calls.len() || seen.ids.is_empty(),
        "{seen:?}"
    );
    let call = |(name, arguments): (&String, &String)| Call {
        name: name.clone(),
        arguments: arguments.parse().unwrap_or_else(|_| panic!("{seen:?}")),
    };
    seen.names
        .values()
        .zip(seen.calls.values())
        .map(call)
        .collect()
}

/// The habits of one server that streams calls wrongly.
struct Server {
    index: Numbering,
    id: Numbering,
    repeats_head: bool,
    splits_name: bool,
    is_cumulative: bool,
    starts_with_seed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Numbering {
    Right,
    Missing,
    Shared,
    Drifting,
}

impl Server {
    fn pick(dice: &mut Dice) -> Self {
        use Numbering::*;
        let is_cumulative = dice.one_in(8);
        let repeats_head = dice.one_in(5);
        Self {
            index: dice.pick(&[Right, Right, Missing, Shared, Drifting]),
            id: dice.pick(&[Right, Right, Right, Missing, Shared]),
            repeats_head,
            splits_name: !repeats_head && dice.one_in(5),
            is_cumulative,
            starts_with_seed: !is_cumulative && !repeats_head && dice.one_in(8),
        }
    }

    fn deltas(&self, calls: &[Call], dice: &mut Dice) -> Vec<Value> {
        let mut deltas = Vec::new();
        for (number, call) in calls.iter().enumerate() {
            let arguments = call.arguments.to_string();
            let mut pieces = vec![if self.starts_with_seed {
                "{}".to_owned()
            } else {
                String::new()
            }];
            for piece in dice.deltas(&arguments, 9) {
                let so_far = if self.is_cumulative {
                    &pieces[pieces.len() - 1]
                } else {
                    ""
                };
                pieces.push(format!("{so_far}{piece}"));
            }
            for (nth, piece) in pieces.iter().enumerate() {
                let mut delta = json!({"function": {"arguments": piece}});
                match self.index {
                    Numbering::Right => delta["index"] = number.into(),
                    Numbering::Shared => delta["index"] = 0.into(),
                    Numbering::Drifting => delta["index"] = deltas.len().into(),
                    Numbering::Missing => {}
                }
                if nth == 0 || self.repeats_head {
                    delta["function"]["name"] = call.name.as_str().into();
                    match self.id {
                        Numbering::Right => delta["id"] = format!("call_{number}").into(),
                        Numbering::Shared => delta["id"] = "call".into(),
                        Numbering::Missing | Numbering::Drifting => {}
                    }
                }
                if nth == 0 && self.splits_name {
                    let mut start = delta.clone();
                    start["function"] = json!({"name": call.name[..3]});
                    delta["function"]["name"] = call.name[3..].into();
                    deltas.push(start);
                }
                deltas.push(delta);
            }
        }
        deltas
    }
}

/// Whatever a server does to indexes, ids, names and deltas, and wherever the arguments break off. Returns whether the
/// response was released.
pub fn mended_calls_are_the_calls_meant(dice: &mut Dice) -> bool {
    let (calls, server) = (calls(dice), Server::pick(dice));
    let mut deltas = server.deltas(&calls, dice);
    let is_cut = dice.one_in(10);
    if is_cut {
        deltas.pop();
    }
    let reason = dice
        .pick(&[json!("tool_calls"), json!("stop"), Value::Null].each_ref())
        .clone();
    let choices = deltas
        .iter()
        .map(|delta| json!({"delta": {"tool_calls": [delta]}}));
    let choices = choices.chain([json!({"delta": {}, "finish_reason": reason})]);
    let data = choices
        .map(|choice| json!({"choices": [choice]}).to_string())
        .chain(["[DONE]".into()]);
    let events: Vec<_> = data
        .map(|data| Event {
            frame: Frame::Data,
            data,
        })
        .collect();

    let request = json!({"tools": TOOLS.map(|name| json!({"function": {"name": name}})), "tool_choice": "required"});
    let policy = Policy::default().for_request(Dialect::OpenAiChat, request.to_string().as_bytes());
    let (stream, outcome) = judge_every_way(
        Dialect::OpenAiChat,
        &events,
        &policy.unwrap().unwrap(),
        dice,
    );
    if outcome.reason().is_some() {
        return false;
    }
    let seen =
        reader::stream(Dialect::OpenAiChat, &outcome.bytes).expect("what is released can be read");
    assert_eq!(
        assembled(&seen),
        calls,
        "{}",
        String::from_utf8_lossy(&stream)
    );
    assert!(
        seen.finish == "tool_calls" && seen.calls.keys().copied().eq(0..calls.len() as u64),
        "{seen:?}"
    );
    true
}

/// How families write a call, with `NAME`, `ARGUMENTS` and the raw values `#` and `TEXT`.
const MARKUP: &[&str] = &[
    "<tool_call>\n{\"name\": \"NAME\", \"arguments\": ARGUMENTS}\n</tool_call>",
    "<tool_call>\n<function=NAME>\n<parameter=n>\n#\n</parameter>\n<parameter=text>\nTEXT\n</parameter>\n</function>\n</tool_call>",
    "<tool_call>NAME<arg_key>n</arg_key><arg_value>#</arg_value><arg_key>text</arg_key><arg_value>TEXT</arg_value></tool_call>",
    "<|python_tag|>{\"name\": \"NAME\", \"parameters\": ARGUMENTS}",
    "[TOOL_CALLS]NAME[ARGS]ARGUMENTS",
    "<｜tool▁call▁begin｜>NAME<｜tool▁sep｜>ARGUMENTS<｜tool▁call▁end｜>",
    "<|tool_call_begin|>functions.NAME:0<|tool_call_argument_begin|>ARGUMENTS<|tool_call_end|>",
    "<invoke name=\"NAME\"><parameter name=\"n\">#</parameter><parameter name=\"text\">TEXT</parameter></invoke>",
];

/// In any dialect, calls in text become those calls, unless they are quoted or damaged. Then no other call comes of it.
pub fn calls_in_text_are_lifted_only_whole(dice: &mut Dice) {
    let (dialect, calls, markup) = (dice.pick(Dialect::ALL), calls(dice), dice.pick(MARKUP));
    let write = |call: &Call| {
        let Call { name, arguments } = call;
        let markup = markup
            .replace('#', &arguments["n"].to_string())
            .replace("NAME", name);
        markup
            .replace("TEXT", arguments["text"].as_str().unwrap_or_default())
            .replace("ARGUMENTS", &arguments.to_string())
    };
    let written = calls.iter().map(write).collect::<Vec<_>>().join("\n");
    let prose = dice.pick(&[
        "",
        "I will look.\n",
        "<think>Is a < b? [1]</think>\n",
        "One moment. ",
    ]);
    let (text, is_whole, is_quoted) = match dice.below(8) {
        0 => (format!("{prose}```\n{written}\n```"), false, true),
        1 => (format!("<think>{written}</think>No need."), false, true),
        2 => (
            prose.to_owned() + &String::from_iter(written.chars().take(dice.below(written.len()))),
            false,
            false,
        ),
        3 => (damage::noise(dice), false, false),
        _ => (format!("{prose}{written}"), true, false),
    };
    let end = if dice.one_in(8) {
        End::Length
    } else {
        End::Stop
    };
    let reply = Reply {
        reasoning: dice.pick(&["", "Hm."]).into(),
        ..Reply::text(&text).ending(end)
    };

    let properties = json!({"n": {"type": "integer"}, "text": {"type": "string"}});
    let schema = Schema::new(&json!({"properties": properties, "required": ["n", "text"]}))
        .expect("a valid schema");
    let policy = Policy::default()
        .with_expect(Expect::Anything)
        .with_closed_tools();
    let policy = TOOLS.iter().fold(policy, |policy, name| {
        policy.with_tool(name, schema.clone())
    });

    let (stream, streamed) =
        judge_every_way(dialect, &events(&reply, dialect, dice), &policy, dice);
    let body = run_body(dialect, &policy, reply.body(dialect));
    assert_eq!(streamed.report.verdict, body.report.verdict, "{text}");
    assert!(!is_quoted || streamed.bytes == stream, "{text}");
    assert!(
        !is_whole || streamed.rejection.is_some() == (end == End::Length),
        "{text}: {:?}",
        streamed.rejection
    );
    // A reader cannot parse a stream that splits a surrogate pair.
    let seen_streamed = reader::documents(&stream)
        .map(|_| reader::stream(dialect, &streamed.bytes).expect("it stays readable"));
    for seen in seen_streamed
        .into_iter()
        .chain(reader::body(dialect, &body.bytes))
    {
        let lifted = assembled(&seen);
        assert!(calls.starts_with(&lifted), "{text}: {seen:?}");
        assert!(
            lifted.is_empty()
                || (end == End::Stop && seen.texts().concat().trim_end() == prose.trim_end()),
            "{text}: {seen:?}"
        );
        assert!(
            !is_whole || end == End::Length || lifted == calls,
            "{text}: {seen:?}"
        );
    }
}
