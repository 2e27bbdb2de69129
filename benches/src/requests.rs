//! The case of reading an agent's request.

use std::hint::black_box;
use std::rc::Rc;

use bytes::Bytes;
use jsonheal::{Dialect, Policy, Request};
use serde::Deserialize;
use serde_json::{Value, json};
use sonic_rs::LazyValue;

use crate::pipelines::Text;
use crate::{Case, Contender, Plan, documents};

/// What a gateway reads of a request to know what to enforce. It compiles nothing.
#[derive(Deserialize)]
struct Outline<'a> {
    #[serde(borrow)]
    model: Text<'a>,
    stream: bool,
    #[serde(borrow)]
    tools: Vec<Tool<'a>>,
}

#[derive(Deserialize)]
struct Tool<'a> {
    #[serde(borrow)]
    function: Function<'a>,
}

#[derive(Deserialize)]
struct Function<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    #[serde(borrow)]
    parameters: LazyValue<'a>,
}

/// A conversation with tool results, and this many tools.
pub fn agent_request(seed: u64, tools: usize, turns: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut sentence = |words| documents::sentence(&mut rng, words);
    let mut messages = vec![json!({"role": "system", "content": sentence(300)})];
    for turn in 0..turns {
        let (id, result) = (
            format!("call_{turn}"),
            documents::value(seed + turn as u64, 900).to_string(),
        );
        let function =
            json!({"name": "tool_0", "arguments": json!({"query": sentence(6)}).to_string()});
        messages.push(json!({"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": function}]}));
        messages.push(json!({"role": "tool", "tool_call_id": id, "content": result}));
    }
    let tool = |number| {
        let properties = json!({
            "query": {"type": "string", "description": sentence(12)},
            "limit": {"type": "integer", "minimum": 1, "description": sentence(8)},
            "order": {"type": "string", "enum": ["new", "old", "best"]},
        });
        let parameters = json!({"type": "object", "properties": properties, "required": ["query"]});
        let function = json!({"name": format!("tool_{number}"), "description": sentence(30), "parameters": parameters});
        json!({"type": "function", "function": function})
    };
    let tools: Vec<Value> = (0..tools).map(tool).collect();
    json!({"model": "m", "stream": true, "messages": messages, "tools": tools}).to_string()
}

pub fn plan() -> Plan {
    ("Request, 30 tools, 41 KB".into(), Box::new(case))
}

fn case(name: String) -> Case {
    let bodies: Rc<Vec<Bytes>> = Rc::new(
        (0..12)
            .map(|seed| agent_request(seed, 30, 15).into())
            .collect(),
    );
    let base = Policy::default();
    let ours = move |body: &Bytes| {
        let request = Request::parse(Dialect::OpenAiChat, "", body.clone()).expect("a request");
        assert!(
            request.is_stream()
                && black_box(request.policy(&base)).is_ok_and(|policy| policy.is_some())
        );
    };
    let theirs = |body: &Bytes| {
        let outline: Outline = sonic_rs::from_slice(body).expect("a request");
        assert!(outline.stream);
        black_box(outline.model);
        for Tool { function } in outline.tools {
            black_box((function.name, function.parameters));
        }
    };
    let contenders = vec![
        Contender::new("jsonheal", &bodies, ours),
        Contender::new("sonic-rs", &bodies, theirs),
    ];
    Case {
        name,
        goal: 1.5,
        bytes: bodies.iter().map(Bytes::len).sum(),
        contenders,
    }
}
