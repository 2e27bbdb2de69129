//! Which call a delta belongs to, and which text is a call.

use jsonheal::{Dialect, Expect, Finish, Healer, Level, Policy, Reason, Schema};
use jsonheal_kit::{Outcome, Reply, reader, run, run_body};
use serde_json::{Value, json};

use super::assert_each;
use crate::mock::CHAT;

fn request() -> Value {
    let properties = json!({"n": {"type": "integer"}, "s": {"type": "string"}, "list": {"type": "array"}, "map": {"type": "object"}});
    let tool = |name| json!({"function": {"name": name, "parameters": {"properties": properties}}});
    json!({"tools": [tool("get"), tool("get_time"), tool("set")]})
}

fn policy(request: &Value) -> Policy {
    let policy = Policy::default().for_request(CHAT, request.to_string().as_bytes());
    policy.unwrap().unwrap()
}

/// The calls as a client sees them, or `text` if there are none, or the reason for the failover.
fn seen(outcome: &Outcome) -> String {
    if let Some(rejection) = &outcome.rejection {
        return rejection.reason().to_string();
    }
    let seen = reader::stream(CHAT, &outcome.bytes).unwrap();
    let calls = seen.names.values().zip(seen.calls.values());
    let calls: Vec<_> = calls
        .map(|(name, arguments)| format!("{name}{arguments}"))
        .collect();
    if calls.is_empty() {
        "text".into()
    } else {
        calls.join(" ")
    }
}

fn fixes(outcome: &Outcome) -> String {
    let kinds = outcome.report.fixes.iter().map(|fix| fix.kind.to_string());
    format!("[{}]", Vec::from_iter(kinds).join(" "))
}

fn event(delta: Value, finish: Option<&str>) -> String {
    let choice = json!({"index": 0, "delta": delta, "finish_reason": finish});
    format!("data: {}\n\n", json!({"choices": [choice]}))
}

/// Deltas are separated by ` | `. Each is an index, an id, a name and arguments, with `-` for what it lacks.
fn events(deltas: &str, finish: Option<&str>) -> Vec<String> {
    let delta = |delta: &str| {
        let mut parts = delta
            .splitn(4, ' ')
            .map(|part| (part != "-").then_some(part));
        let [index, id, name, arguments] = [(); 4].map(|()| parts.next().unwrap());
        let index = index.map(|index| index.parse::<u64>().unwrap());
        let call =
            json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}});
        event(json!({"tool_calls": [call]}), None)
    };
    let ending = [event(json!({}), finish), "data: [DONE]\n\n".into()];
    deltas.split(" | ").map(delta).chain(ending).collect()
}

#[test]
fn deltas() {
    assert_each(
        r#"
        0 a get - | 0 - - {"n": | 0 - - 1} => get{"n":1} []
        0 a get - | 0 a - {"n":1} => get{"n":1} [call-id]
        0 a get - | 0 - get {"n":1} => get{"n":1} [call-name]
        0 - get - | 0 a - {"n":1} => get{"n":1} [call-id]
        0 a - - | 0 - get {"n":1} => get{"n":1} [call-name]
        0 a get_ - | 0 - time {} => get_time{} [call-name]
        0 a get - | 0 - _time {} => get_time{} [call-name]
        0 a get - | 0 - get_time {} => get_time{} [call-name]
        0 a get - | 0 - set {} => get{} set{} [empty-arguments call-index call-id]
        0 a get {} | 0 - get_time {} => get{} get_time{} [call-index call-id]
        0 a get {"n":1} | 1 a set {} => get{"n":1} set{} [call-id]
        0 a get {"n":1} | 0 - get {"n":2} => get{"n":1} get{"n":2} [call-index call-id]
        0 a get {"n":1} | 0 - get {"n": 1} => ambiguous []
        0 a get {"n":1} | 1 a get - => ambiguous []
        0 a get {"map": | 0 - get {"n":1}} => get{"map":{"n":1}} [call-name]
        0 a get {"s":"{" | 0 - - } | 0 - get {"n":2} => get{"s":"{"} get{"n":2} [call-index call-id]
        0 a get {"n": | - - - 1} => get{"n":1} [call-index]
        0 a get {"n":1} | 1 b set {"n": | 2 - - 2} => get{"n":1} set{"n":2} [call-index]
        0 a get {"n": | 1 b set {"n": | - - - 2} | 0 - - 1} => get{"n":1} set{"n":2} [call-index]
        0 a get {"n": | 1 b set {"n": | 2 - - 2} => unknown-tool []
        0 a get {"n": | 0 - - {"n":1} => ambiguous []
        0 a get {"n | 0 - - {"n":1} => get{"n":1} [cumulative]
        0 a get [1] => schema-mismatch []
        0 a get {"n":1} x => ambiguous []
        0 a get {}{"x":1} => ambiguous []
        0 a get {} | 0 - - {"x":1} => ambiguous []
        0 a get {} | 0 - - {"n":1} => get{"n":1} [empty-object]
        "#,
        |deltas| {
            let outcome = run(
                CHAT,
                &policy(&request()),
                events(deltas, Some("tool_calls")),
            );
            format!("{} {}", seen(&outcome), fixes(&outcome))
        },
    );
}

#[test]
fn a_call_keeps_its_own_id_and_gets_a_new_one_only_if_it_must() {
    let stream = events(
        "1 a get {} | 2 a set {} | 3 - get_time {}",
        Some("tool_calls"),
    );
    let outcome = run(CHAT, &policy(&request()), stream);
    let ids = Vec::from_iter(
        reader::stream(CHAT, &outcome.bytes)
            .unwrap()
            .ids
            .into_values(),
    );
    assert_eq!(ids[0], "a");
    assert_ne!(ids[1], ids[2]);
    for id in &ids[1..] {
        assert!(
            id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()),
            "{id}"
        );
        assert!(id.bytes().any(|byte| byte != id.as_bytes()[8]), "{id}");
    }
}

#[test]
fn finish_reasons_after_a_call() {
    assert_each(
        r#"
        offered tool_calls => tool_calls []
        offered stop => tool_calls [finish-reason]
        offered - => tool_calls [finish-reason]
        forced stop => stop []
        forced - => tool_calls [finish-reason]
        unknown stop => stop []
        "#,
        |case| {
            let (tools, finish) = case.split_once(' ').unwrap();
            let mut request = request();
            if tools == "forced" {
                request["tool_choice"] = json!({"type": "function", "function": {"name": "get"}});
            }
            let policy = if tools == "unknown" {
                Policy::default()
            } else {
                policy(&request)
            };
            let outcome = run(
                CHAT,
                &policy,
                events("0 a get {}", (finish != "-").then_some(finish)),
            );
            let finish = reader::stream(CHAT, &outcome.bytes).unwrap().finish;
            format!("{finish} {}", fixes(&outcome))
        },
    );
}

#[test]
fn text_beside_a_real_call_may_only_repeat_it() {
    assert_each(
        r#"
        <tool_call>{"name": "get", "arguments": {"n": 1}}</tool_call> => get{"n":1}
        <tool_call>{"name": "get", "arguments": {"n": 2}}</tool_call> => ambiguous
        <tool_call>{"name": "set", "arguments": {"n": 1}}</tool_call> => ambiguous
        "#,
        |text| {
            let mut stream = events(r#"0 a get {"n":1}"#, Some("tool_calls"));
            stream.insert(0, event(json!({"content": text}), None));
            seen(&run(CHAT, &policy(&request()), stream))
        },
    );
}

/// `@` is a whole call of `get`. Each text comes whole, and then a character at a time.
#[test]
fn calls_in_text() {
    assert_each(
        r#"
        [get(s="a=b)", list=[1, (2, 3)], map={"k": "\")"})] => get{"s":"a=b)", "list":[1, [2, 3]], "map":{"k": "\")"}}
        [get(s='it')] => get{"s":"it"}
        <function=get><parameter=list>[1]</parameter><parameter=map>{}</parameter></function> => get{"list":[1],"map":{}}
        <function=get><parameter=s>"a"</parameter></function> => get{"s":"\"a\""}
        <｜DSML｜function_calls><｜DSML｜invoke name="get"><｜DSML｜parameter name="s" string="false">"a"</｜DSML｜parameter></｜DSML｜invoke></｜DSML｜function_calls> => get{"s":"a"}
        <tool_call>{"function": {"name": "get", "arguments": {}}, "dry_run": true}</tool_call> => malformed
        See:⏎⇥@ => text
        Now this one is next:    @ => get{}
        He wrote "@ => text
        He wrote "a". @ => get{}
        He wrote \" and @ => get{}
        He wrote “a”. @ => get{}
        Use `a` and then @ => get{}
        About ~5 and then @ => get{}
        About ~~~ and then @ => get{}
        ```⏎x⏎```⏎@ => get{}
        See ```⏎@ => text
        <think>⏎@⏎</think>No need. => text
        <think>"</think>@ => get{}
        A "draft⏎```⏎```⏎</think>{"name": "get", "arguments": {}} => get{}
        <tool_call>{"name": "get"} or⏎</think>No need. => text
        Next:⏎<|start|> => text
        Next:⏎<tool_call => text
        {"city": "get", "arguments": {}} => text
        {"name": "other", "arguments": {"n": => text
        [get(s="(")] => get{"s":"("}
        [get(map={"k": "a"}, s="=")] => get{"map":{"k": "a"}, "s":"="}
        Use `a` or ` @ => text
        Next: @ @ => get{} get{}
        "#,
        |text| {
            let reply = Reply::text(&text.replace(
                '@',
                r#"<tool_call>{"name": "get", "arguments": {}}</tool_call>"#,
            ));
            let policy = policy(&request());
            let whole = &mut |text: &str| vec![json!(text).to_string()];
            let letters = &mut |text: &str| {
                text.chars()
                    .map(|letter| json!(letter).to_string())
                    .collect()
            };
            let [whole, by_letters] = [
                reply.events_split(CHAT, whole),
                reply.events_split(CHAT, letters),
            ]
            .map(|events| seen(&run(CHAT, &policy, events.iter().map(ToString::to_string))));
            assert_eq!(whole, by_letters, "{text}");
            whole
        },
    );
}

#[test]
fn an_empty_turn_fails_only_if_its_reasoning_ends_in_a_call() {
    assert_each(
        r#"
        So <tool_call>{"name": "get", "arguments": {}}</tool_call> => no-tool-call
        So <tool_call>{"name": "get", "arguments": {}}</tool_call> is not needed. => text
        Nothing to do. => text
        "#,
        |reasoning| {
            let reply = Reply {
                reasoning: reasoning.into(),
                ..Reply::default()
            };
            seen(&run(CHAT, &policy(&request()), [reply.stream(CHAT)]))
        },
    );
}

#[test]
fn a_second_schema_for_a_tool_replaces_the_first_and_no_other() {
    let needs = |key: &str| Schema::new(&json!({"required": [key]})).unwrap();
    let policy = Policy::default()
        .with_tool("get", needs("a"))
        .with_tool("set", needs("b"))
        .with_tool("get", needs("c"));
    let fits = |tool, arguments| {
        let mut healer = Healer::for_tool(&policy, tool);
        healer.push(arguments);
        healer.finish(Finish::Stop).is_ok()
    };
    assert!(fits("get", r#"{"c": 1}"#) && !fits("get", r#"{"a": 1}"#) && !fits("set", "{}"));
}

#[test]
fn a_raw_list_or_object_takes_its_type_from_the_schema() {
    let arguments =
        "<parameter=list>[1]</parameter><parameter=map>{}</parameter><parameter=s>[1]</parameter>";
    let stream = Reply::text(&format!("<function=get>{arguments}</function>")).stream(CHAT);
    // At this level, nothing would decode them from strings.
    let policy = policy(&request()).with_level(Level::Extract);
    assert_eq!(
        seen(&run(CHAT, &policy, [stream])),
        r#"get{"list":[1],"map":{},"s":"[1]"}"#
    );
}

#[test]
fn a_repeat_of_a_call_must_have_its_name() {
    let dialect = Dialect::OpenAiResponses;
    let stream = Reply::calls(&["{}"]).stream(dialect);
    let (first, repeats) = stream.split_once("lookup").unwrap();
    let renamed = format!("{first}lookup{}", repeats.replace("lookup", "delete"));
    assert_eq!(
        run(dialect, &Policy::default(), [renamed]).reason(),
        Some(Reason::Framing)
    );
}

#[test]
fn a_response_that_has_not_ended_passes_only_as_free_text() {
    let reason = |expect, output: &Value| {
        let body = json!({"object": "response", "status": "in_progress", "output": [output]});
        let policy = Policy::default().with_expect(expect);
        run_body(Dialect::OpenAiResponses, &policy, body.to_string()).reason()
    };
    let text = json!({"type": "message", "content": [{"type": "output_text", "text": "{}"}]});
    let call = json!({"type": "function_call", "call_id": "a", "name": "get", "arguments": "{}"});
    assert_eq!(reason(Expect::Anything, &text), None);
    assert_eq!(reason(Expect::Json, &text), Some(Reason::CutOff));
    assert_eq!(reason(Expect::Anything, &call), Some(Reason::CutOff));
}

#[test]
fn a_refusal_of_free_text_is_passed_on() {
    let stream = [
        event(json!({"refusal": "No."}), Some("stop")),
        "data: [DONE]\n\n".into(),
    ];
    assert_eq!(seen(&run(CHAT, &policy(&request()), stream)), "text");
}

#[test]
fn reasoning_is_no_answer_after_a_prefill() {
    let reply = Reply {
        reasoning: r#"{"a": 1}"#.into(),
        ..Reply::default()
    };
    let policy = Policy::default().with_prefill("{");
    assert_eq!(
        run(CHAT, &policy, [reply.stream(CHAT)]).reason(),
        Some(Reason::CutOff)
    );
}
