//! The cases of streams and bodies.

use std::hint::black_box;
use std::rc::Rc;

use bytes::Bytes;
use futures::executor::block_on;
use futures::{StreamExt, stream};
use jsonheal::{Dialect, Expect, HealExt, Policy, Release, Schema};
use jsonheal_kit::{Event, Reply, reader};
use serde_json::{Value, json};

use crate::documents::{self, Layout};
use crate::texts::{Repair, plain_check};
use crate::{Case, Contender, Plan, pipelines, size_name};

const CALL_START: &str = r#"<tool_call>{"name": "lookup", "arguments": "#;
const CALL_END: &str = "}</tool_call>";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Clean,
    Fenced,
    Repaired,
    ToolCall,
    /// A call that is written as text. The rivals only cut its arguments out.
    LiftedCall,
    /// Text that flows on, and is searched for such calls.
    Flowing,
    Reasoning,
    /// Clean, and checked against a schema. The rivals check none.
    WithSchema,
    Live,
    LiveFenced,
    /// Each delta has its log probability.
    Logprobs,
    /// 30 events.
    Short,
    /// Each event has a member that no other has.
    NeverRepeating,
}

pub fn plans() -> Vec<Plan> {
    use Dialect::*;
    let mut plans: Vec<Plan> = Vec::new();
    let mut add = |name: &str, dialect, kind, size, chunk: Option<usize>, goal| {
        let chunking = chunk.map_or("an event a chunk".into(), |chunk| {
            format!("{} chunks", size_name(chunk))
        });
        let size_and_chunking = if kind == Kind::Short {
            chunking
        } else {
            format!("{}, {chunking}", size_name(size))
        };
        let build = move |name| stream_case(name, goal, dialect, kind, size, chunk);
        plans.push((format!("{name}, {size_and_chunking}"), Box::new(build)));
    };
    for (name, kind) in [
        ("Chat, clean", Kind::Clean),
        ("Chat, fenced", Kind::Fenced),
        ("Chat, with a schema", Kind::WithSchema),
    ] {
        for size in [4 << 10, 64 << 10] {
            [None, Some(16 << 10)]
                .into_iter()
                .for_each(|chunk| add(name, OpenAiChat, kind, size, chunk, 5.0));
        }
    }
    for (name, dialect, kind) in [
        ("Chat, tool call", OpenAiChat, Kind::ToolCall),
        ("Chat, reasoning first", OpenAiChat, Kind::Reasoning),
        ("Chat, trailing commas", OpenAiChat, Kind::Repaired),
        ("Responses, clean", OpenAiResponses, Kind::Clean),
        ("Responses, fenced", OpenAiResponses, Kind::Fenced),
        ("Responses, tool call", OpenAiResponses, Kind::ToolCall),
        ("Anthropic, clean", Anthropic, Kind::Clean),
        ("Anthropic, fenced", Anthropic, Kind::Fenced),
        ("Anthropic, tool call", Anthropic, Kind::ToolCall),
        ("Gemini, clean", Gemini, Kind::Clean),
        ("Gemini, fenced", Gemini, Kind::Fenced),
        ("Ollama, fenced", Ollama, Kind::Fenced),
    ] {
        add(name, dialect, kind, 4 << 10, None, 3.0);
    }
    for (name, dialect, kind, goal) in [
        ("Ollama, clean", Ollama, Kind::Clean, 3.0),
        ("Chat, live, clean", OpenAiChat, Kind::Live, 2.0),
        ("Chat, live, fenced", OpenAiChat, Kind::LiveFenced, 2.0),
        ("Chat, call in text", OpenAiChat, Kind::LiftedCall, 2.0),
        ("Chat, tools only offered", OpenAiChat, Kind::Flowing, 2.0),
        ("Chat, log probabilities", OpenAiChat, Kind::Logprobs, 1.0),
    ] {
        for size in [300, 4 << 10, 64 << 10] {
            add(name, dialect, kind, size, None, goal);
        }
    }
    add("Chat, 30 events", OpenAiChat, Kind::Short, 0, None, 1.0);
    add(
        "Chat, never repeating",
        OpenAiChat,
        Kind::NeverRepeating,
        4 << 10,
        None,
        1.0,
    );
    for (kind, is_fenced) in [("clean", false), ("fenced", true)] {
        for size in [300, 4 << 10, 64 << 10] {
            let build = move |name| body_case(name, size, is_fenced);
            plans.push((
                format!("Chat body, {kind}, {}", size_name(size)),
                Box::new(build),
            ));
        }
    }
    plans
}

/// The stream in chunks of this size, or else with an event in each.
pub fn chunks(events: &[Event], size: Option<usize>) -> Vec<Bytes> {
    let (events, mut rest) = (events.iter().map(Event::to_string), Vec::new());
    let lengths: Vec<_> = events
        .inspect(|event| rest.extend_from_slice(event.as_bytes()))
        .map(|event| event.len())
        .collect();
    let mut rest = Bytes::from(rest);
    let take = |length: usize| {
        Some(rest.split_to(size.unwrap_or(length).min(rest.len())))
            .filter(|chunk| !chunk.is_empty())
    };
    lengths.into_iter().map_while(take).collect()
}

/// Runs jsonheal from the first poll to the last byte released.
fn release(chunks: &[Bytes], dialect: Dialect, policy: &Policy, mut send: impl FnMut(Bytes)) {
    let mut healed = stream::iter(chunks.iter().cloned())
        .map(Ok::<_, ()>)
        .heal(dialect, policy);
    block_on(async {
        while let Some(piece) = healed.next().await {
            send(piece.expect("the stream is released"));
        }
    });
}

fn input(kind: Kind, dialect: Dialect, seed: usize, value: &mut Value, text: &str) -> Vec<Event> {
    let mut rng = fastrand::Rng::with_seed(seed as u64);
    let reply = match kind {
        Kind::Fenced | Kind::LiveFenced => Reply::text(&documents::fenced(text)),
        Kind::ToolCall => Reply::calls(&[text]),
        Kind::LiftedCall => Reply::text(&format!("{CALL_START}{text}{CALL_END}")),
        Kind::Reasoning => Reply {
            reasoning: documents::sentence(&mut rng, text.len() / 3),
            ..Reply::text(text)
        },
        Kind::Short => {
            *value = json!({"id": seed, "summary": documents::sentence(&mut rng, 13)});
            Reply::text(&value.to_string())
        }
        _ => Reply::text(text),
    };
    let mut events = reply.events(dialect);
    for (nth, event) in events
        .iter_mut()
        .enumerate()
        .filter(|_| kind == Kind::NeverRepeating)
    {
        event.data = event
            .data
            .replacen("\"object\"", &format!("\"x{nth}\":0,\"object\""), 1);
    }
    if kind == Kind::Logprobs {
        for event in &mut events {
            let delta: Value = event.data.parse().unwrap_or_default();
            if let Some(token) = delta["choices"][0]["delta"]["content"].as_str() {
                let entry = json!({"token": token, "logprob": -rng.f64(), "bytes": token.as_bytes(), "top_logprobs": []});
                let logprobs = json!({"content": [entry], "refusal": null});
                event.data = event.data.replacen(
                    "\"logprobs\":null",
                    &format!("\"logprobs\":{logprobs}"),
                    1,
                );
            }
        }
    }
    events
}

fn policy_for(kind: Kind) -> Policy {
    match kind {
        Kind::Live | Kind::LiveFenced => Policy::default().with_release(Release::Live),
        Kind::LiftedCall | Kind::Flowing => {
            Policy::default().with_expect(Expect::Anything).with_tool(
                "lookup",
                Schema::new(&json!({"type": "object"})).expect("a schema"),
            )
        }
        Kind::WithSchema => {
            Policy::default().with_schema(Schema::new(&documents::schema()).expect("a schema"))
        }
        _ => Policy::default(),
    }
}

fn stream_case(
    name: String,
    goal: f64,
    dialect: Dialect,
    kind: Kind,
    size: usize,
    chunk: Option<usize>,
) -> Case {
    let (layout, check): (_, Repair) = match kind {
        Kind::Repaired => (Layout::TrailingCommas, |text| {
            plain_check(text).or_else(|| {
                Some(
                    plain_check(&llm_json_repair::repair(text))?
                        .into_owned()
                        .into(),
                )
            })
        }),
        Kind::Fenced | Kind::LiveFenced => (Layout::Pretty, plain_check),
        Kind::LiftedCall => (Layout::Minified, |text| {
            plain_check(text.strip_prefix(CALL_START)?.strip_suffix(CALL_END)?)
        }),
        _ => (Layout::Minified, plain_check),
    };
    let mut documents = documents::many(((48 << 10) / size.max(128)).max(2), size, layout);
    let chunked = |(seed, (value, text)): (_, &mut (_, String))| {
        chunks(&input(kind, dialect, seed, value, text), chunk)
    };
    let inputs = Rc::new(
        documents
            .iter_mut()
            .enumerate()
            .map(chunked)
            .collect::<Vec<_>>(),
    );

    let policy = policy_for(kind);
    let send = |piece| drop(black_box(piece));
    let fastest = move |chunks: &Vec<_>| {
        block_on(pipelines::fastest(
            stream::iter(chunks.iter().cloned()),
            dialect,
            check,
            send,
        ))
    };
    let usual = move |chunks: &Vec<_>| {
        block_on(pipelines::usual(
            stream::iter(chunks.iter().cloned()),
            check,
            send,
        ))
    };
    for (chunks, (value, _)) in inputs.iter().zip(&documents) {
        let mut released = Vec::new();
        release(chunks, dialect, &policy, |piece| {
            released.extend_from_slice(&piece)
        });
        let seen = reader::stream(dialect, &released)
            .map(|seen| seen.texts().concat() + &seen.calls().concat());
        for json in [seen, fastest(chunks)]
            .into_iter()
            .chain((dialect == Dialect::OpenAiChat).then(|| usual(chunks)))
        {
            assert_eq!(
                json.and_then(|json| json.parse::<Value>().ok()).as_ref(),
                Some(value),
                "{name}"
            );
        }
    }
    let mut contenders = vec![
        Contender::new("jsonheal", &inputs, move |chunks| {
            release(chunks, dialect, &policy, send)
        }),
        Contender::new("sse-core + sonic-rs", &inputs, move |chunks| {
            drop(black_box(fastest(chunks)))
        }),
    ];
    if dialect == Dialect::OpenAiChat {
        contenders.push(Contender::new(
            "eventsource-stream",
            &inputs,
            move |chunks| drop(black_box(usual(chunks))),
        ));
    }
    Case {
        name,
        goal,
        bytes: inputs.iter().flatten().map(Bytes::len).sum(),
        contenders,
    }
}

fn body_case(name: String, size: usize, is_fenced: bool) -> Case {
    let (dialect, policy) = (Dialect::OpenAiChat, Policy::default());
    let documents = documents::many(
        (1 << 19) / size,
        size,
        if is_fenced {
            Layout::Pretty
        } else {
            Layout::Minified
        },
    );
    let body = |(_, text): &(_, String)| {
        Reply::text(&if is_fenced {
            documents::fenced(text)
        } else {
            text.clone()
        })
        .body(dialect)
    };
    let bodies = Rc::new(Vec::from_iter(
        documents.iter().map(body).map(String::into_bytes),
    ));
    for (body, (value, _)) in bodies.iter().zip(&documents) {
        let ours = policy
            .heal_body(dialect, body)
            .expect("the body is released");
        for released in [
            ours.as_str().as_bytes(),
            &pipelines::body(body).expect("the body is released"),
        ] {
            let json = reader::body(dialect, released).map(|seen| seen.texts().concat());
            assert_eq!(
                json.and_then(|json| json.parse::<Value>().ok()).as_ref(),
                Some(value),
                "{name}"
            );
        }
    }
    let contenders = vec![
        Contender::new("jsonheal", &bodies, move |body| {
            drop(black_box(policy.heal_body(dialect, body)))
        }),
        Contender::new("sonic-rs", &bodies, |body| {
            drop(black_box(pipelines::body(body)))
        }),
    ];
    Case {
        name,
        goal: 1.0,
        bytes: bodies.iter().map(Vec::len).sum(),
        contenders,
    }
}
