//! OpenAI Responses. A stream repeats each text in four more events, and the SDKs build their result from the last.

mod request;

use serde_json::{Value, json};

use super::openai_chat::OpenAiChat;
use super::{count, quoted, with_member};
use crate::finish::Finish;
use crate::json::{Kind, Node};
use crate::report::Usage;
use crate::wire::edit::Edits;
use crate::wire::fact::{
    Emit, Fact, Form, Grouping, Input, Item, Mention, Place, emit_error, emit_stale, emit_usage,
};
use crate::wire::field::Field;
use crate::wire::format::{Addition, Format, MendedCall, NewCall, OpenChoice, Sent, Shape};
use crate::wire::framing::{Framing, Sse};

pub(super) struct OpenAiResponses;

impl Format for OpenAiResponses {
    fn framing(&self) -> &'static dyn Framing {
        &Sse {
            names_events: true,
            ends_with_done: false,
            allows_comments: true,
        }
    }

    fn needs_terminator(&self) -> bool {
        true
    }

    fn recognises(&self, root: Node<'_>) -> bool {
        let [kind, object, output] = root.pick(["type", "object", "output"]);
        kind.text().starts_with(b"response.")
            || object.is("response")
            || output.kind() == Kind::Array
    }

    fn read<'a>(&self, root: Field<'a>, shape: Shape, emit: Emit<'_, 'a>) {
        match shape {
            Shape::Stream => read_event(root, emit),
            Shape::Body => read_response(root, None, emit),
        }
    }

    fn varying_members(&self) -> &'static [&'static str] {
        &["obfuscation", "sequence_number"]
    }

    fn usage(&self, usage: Node<'_>, _: Usage) -> Usage {
        Usage {
            input_tokens: count(usage.get("input_tokens")),
            output_tokens: count(usage.get("output_tokens")),
            cached_tokens: count(usage.get("input_tokens_details").get("cached_tokens")),
            reasoning_tokens: count(usage.get("output_tokens_details").get("reasoning_tokens")),
        }
    }

    fn mend_call(&self, mention: &Mention<'_>, call: &MendedCall<'_>, edits: &mut Edits) {
        if mention.input == Input::Other {
            return;
        }
        edits.set(mention.object, "call_id", quoted(call.id));
        edits.set(mention.object, "name", quoted(call.name));
        if let Some(arguments) = call.missing_arguments {
            edits.set(mention.object, "arguments", quoted(arguments));
        }
    }

    fn add(&self, vacancy: Field<'_>, shape: Shape, addition: &Addition<'_>, edits: &mut Edits) {
        let answer = addition
            .answer
            .map(|answer| message("msg_jsonheal".into(), answer));
        let items: Vec<_> = answer
            .into_iter()
            .chain(addition.calls.iter().map(function_call))
            .collect();
        let listed: Vec<_> = items.iter().map(Value::to_string).collect();
        if shape == Shape::Body {
            return edits.extend(vacancy, "output", &listed);
        }
        edits.extend(vacancy.get("response"), "output", &listed);
        let mut events = Vec::new();
        for (item, nth) in items.iter().zip(0..) {
            let about_item = opening_events(item).into_iter().chain(closing_events(item));
            events.extend(
                about_item.map(|event| address(event, item, addition.number.saturating_add(nth))),
            );
        }
        let sequence = vacancy.get("sequence_number");
        let next = number_events(&mut events, count(sequence.node()));
        edits.replace(sequence, next.to_string());
        edits.before = events;
    }

    fn delta(&self, last: &Value, text: &str) -> Value {
        with_member(last, "delta", text.into())
    }

    fn ending(&self, sent: &Sent, choice: &OpenChoice<'_>) -> Vec<Value> {
        let item = message(sent.last["item_id"].clone(), choice.answer);
        let mut events: Vec<_> = closing_events(&item)
            .into_iter()
            .map(|event| address(event, &item, choice.number))
            .collect();
        let mut response = sent.first["response"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        response.insert("status".into(), "completed".into());
        response.insert(
            "output".into(),
            sent.items.iter().cloned().chain([item]).collect(),
        );
        events.push(json!({"type": "response.completed", "response": response}));
        number_events(
            &mut events,
            sent.last["sequence_number"]
                .as_u64()
                .unwrap_or(0)
                .saturating_add(1),
        );
        events
    }

    fn error(&self, status: u16, code: &str, message: &str, shape: Shape) -> Value {
        let mut error = OpenAiChat.error(status, code, message, shape);
        if shape == Shape::Stream {
            // The API documents these at the top, while the SDKs raise on the nested form.
            error["type"] = "error".into();
            error["code"] = code.into();
            error["message"] = message.into();
        }
        error
    }
}

fn message(id: Value, text: &str) -> Value {
    let part = json!({"type": "output_text", "text": text, "annotations": [], "logprobs": []});
    json!({"id": id, "type": "message", "role": "assistant", "status": "completed", "content": [part]})
}

fn function_call(call: &NewCall) -> Value {
    json!({
        "id": format!("fc_{}", call.id), "type": "function_call", "status": "completed",
        "call_id": call.id, "name": call.name, "arguments": call.arguments,
    })
}

/// The events that announce an item and bring its text.
fn opening_events(item: &Value) -> Vec<Value> {
    let mut empty = item.clone();
    empty["status"] = "in_progress".into();
    if item["type"] == "function_call" {
        empty["arguments"] = "".into();
        return vec![
            json!({"type": "response.output_item.added", "item": empty}),
            json!({"type": "response.function_call_arguments.delta", "delta": item["arguments"]}),
        ];
    }
    let mut part = empty["content"][0].take();
    let text = std::mem::replace(&mut part["text"], "".into());
    empty["content"] = json!([]);
    vec![
        json!({"type": "response.output_item.added", "item": empty}),
        json!({"type": "response.content_part.added", "content_index": 0, "part": part}),
        json!({"type": "response.output_text.delta", "content_index": 0, "delta": text, "logprobs": []}),
    ]
}

fn closing_events(item: &Value) -> Vec<Value> {
    let part = &item["content"][0];
    let mut events = if item["type"] == "function_call" {
        vec![
            json!({"type": "response.function_call_arguments.done", "name": item["name"], "arguments": item["arguments"]}),
        ]
    } else {
        vec![
            json!({"type": "response.output_text.done", "content_index": 0, "text": part["text"], "logprobs": []}),
            json!({"type": "response.content_part.done", "content_index": 0, "part": part}),
        ]
    };
    events.push(json!({"type": "response.output_item.done", "item": item}));
    events
}

/// Says which item an event is about.
fn address(mut event: Value, item: &Value, number: u64) -> Value {
    event["output_index"] = number.into();
    if event.get("item").is_none() {
        event["item_id"] = item["id"].clone();
    }
    event
}

/// Gives the events sequence numbers from `next` on, and returns the one after them.
fn number_events(events: &mut [Value], mut next: u64) -> u64 {
    for event in events {
        event["sequence_number"] = next.into();
        next = next.saturating_add(1);
    }
    next
}

fn read_event<'a>(event: Field<'a>, emit: Emit<'_, 'a>) {
    let [kind, item_number, part_number, delta, logprobs, error] = event.pick([
        "type",
        "output_index",
        "content_index",
        "delta",
        "logprobs",
        "error",
    ]);
    emit_error(
        if kind.reads_as("error") && !error.exists() {
            event
        } else {
            error
        },
        emit,
    );
    let item = Place::of_item(Item::Numbered(item_number.read_u64().unwrap_or(0)));
    let part = Place {
        part: Some(part_number.read_u64().unwrap_or(0)),
        ..item
    };
    if item_number.exists() {
        emit(Fact::About(if part_number.exists() { part } else { item }));
        emit(Fact::Number {
            place: item,
            field: item_number,
        });
        emit(Fact::Number {
            place: part,
            field: part_number,
        });
    }
    match kind
        .read_text()
        .strip_prefix(b"response.")
        .unwrap_or_default()
    {
        b"output_text.delta" => emit(Fact::Answer {
            place: part,
            field: delta,
            form: Form::Delta,
        }),
        b"output_text.done" => emit(Fact::Answer {
            place: part,
            field: event.get("text"),
            form: Form::Whole,
        }),
        b"output_text.annotation.added" => emit(Fact::Stale {
            choice: 0,
            field: event,
            with: None,
        }),
        b"function_call_arguments.delta" => emit(Fact::Arguments {
            place: item,
            field: delta,
            form: Form::Delta,
        }),
        b"function_call_arguments.done" => emit(Fact::Arguments {
            place: item,
            field: event.get("arguments"),
            form: Form::Whole,
        }),
        b"reasoning_text.delta" => emit(Fact::Reasoning {
            choice: 0,
            field: delta,
        }),
        b"refusal.delta" | b"refusal.done" => emit(Fact::Refusal { choice: 0 }),
        b"content_part.added" => read_part(event.get("part"), part, Form::Mirror, emit),
        b"content_part.done" => read_part(event.get("part"), part, Form::Whole, emit),
        b"output_item.added" => read_item(event.get("item"), item, Form::Mirror, emit),
        b"output_item.done" => {
            let done = event.get("item");
            read_item(done, item, Form::Whole, emit);
            if !done.get("type").reads_as("message") {
                emit(Fact::Summarised(done));
            }
        }
        b"completed" | b"incomplete" | b"failed" => {
            read_response(event.get("response"), Some(event), emit);
            emit(Fact::End);
        }
        _ if delta.is_string() => emit(Fact::Progress(delta)),
        _ => {}
    }
    if logprobs.elements().next().is_some() {
        emit_stale(0, logprobs, "[]", emit);
    }
}

/// Reads a body, or the `response` of the terminal `event`.
fn read_response<'a>(response: Field<'a>, event: Option<Field<'a>>, emit: Emit<'_, 'a>) {
    let [output, error, usage, joined] = response.pick(["output", "error", "usage", "output_text"]);
    emit_error(error, emit);
    emit_usage(usage, emit);
    if response.kind() == Kind::Object {
        emit(Fact::Vacancy {
            choice: 0,
            field: event.unwrap_or(response),
        });
    }
    let (mut messages, mut calls) = (0.., 0..);
    for (field, position) in output.elements().zip(0..) {
        let item = match role_of(field) {
            _ if event.is_none() => Some(Item::Numbered(position)),
            Role::Message => messages.next().map(Item::NthMessage),
            Role::ClientCall(_) => calls.next().map(Item::NthCall),
            Role::ServerTool | Role::Other => None,
        };
        if let Some(place) = item.map(Place::of_item) {
            emit(Fact::Listed { place, field });
            read_item(field, place, Form::Whole, emit);
        }
        if event.is_none() && field.get("type").reads_as("reasoning") {
            for part in field.get("content").elements() {
                emit(Fact::Reasoning {
                    choice: 0,
                    field: part.get("text"),
                });
            }
        }
    }
    if joined.is_string() {
        emit(Fact::Answer {
            place: Place::of_choice(0),
            field: joined,
            form: Form::Echo,
        });
    }
    read_status(response, event, emit);
}

fn read_status<'a>(response: Field<'a>, event: Option<Field<'a>>, emit: Emit<'_, 'a>) {
    let [status, details] = response.pick(["status", "incomplete_details"]);
    let reason = details.get("reason");
    let said = match event {
        Some(event) if !status.is_string() => event.get("type").read_text(),
        _ => status.read_text(),
    };
    let finish = match (said.trim_prefix(b"response."), &*reason.read_text()) {
        (b"failed", _) => Finish::Error,
        (_, b"content_filter") => Finish::Filtered,
        (_, b"max_output_tokens" | b"max_tokens") => Finish::Length,
        (b"completed", _) => Finish::Stop,
        (b"queued" | b"in_progress", _) if event.is_none() => return emit(Fact::Queued),
        // Whatever else stopped it, what it has is a draft.
        (b"incomplete" | b"cancelled" | b"queued" | b"in_progress", _) => Finish::Paused,
        (b"", _) => Finish::Unstated,
        _ => Finish::Length,
    };
    emit(Fact::Finish {
        choice: 0,
        finish,
        reason: if reason.is_string() { reason } else { status },
    });
    if finish == Finish::Length {
        emit_finish_mark(response, "status", "\"completed\"", emit);
        emit_finish_mark(response, "incomplete_details", "null", emit);
        if let Some(event) = event {
            emit_finish_mark(event, "type", "\"response.completed\"", emit);
        }
    }
}

fn emit_finish_mark<'a>(
    object: Field<'a>,
    key: &'static str,
    normal: &'static str,
    emit: Emit<'_, 'a>,
) {
    emit(Fact::FinishMark {
        choice: 0,
        object,
        key,
        normal,
        with_calls: normal,
    });
}

/// What an output item is to the client.
enum Role {
    Message,
    ClientCall(Input),
    ServerTool,
    Other,
}

fn role_of(item: Field<'_>) -> Role {
    match &*item.get("type").read_text() {
        b"message" => Role::Message,
        b"function_call" => Role::ClientCall(Input::Json),
        b"shell_call"
            if item
                .get("environment")
                .get("type")
                .reads_as("container_reference") =>
        {
            Role::ServerTool
        }
        b"custom_tool_call"
        | b"computer_call"
        | b"local_shell_call"
        | b"shell_call"
        | b"apply_patch_call"
        | b"mcp_approval_request" => Role::ClientCall(Input::Other),
        _ if item.get("execution").reads_as("client") => Role::ClientCall(Input::Other),
        kind if kind.ends_with(b"_call") || kind == b"program" => Role::ServerTool,
        _ => Role::Other,
    }
}

fn read_item<'a>(object: Field<'a>, place: Place, form: Form, emit: Emit<'_, 'a>) {
    let [id, name, arguments, content, phase, status] =
        object.pick(["call_id", "name", "arguments", "content", "phase", "status"]);
    match role_of(object) {
        Role::Message => {
            emit(Fact::Message {
                place,
                commentary: phase.reads_as("commentary"),
            });
            for (field, number) in content.elements().zip(0..) {
                let place = Place {
                    part: Some(number),
                    ..place
                };
                emit(Fact::Listed { place, field });
                read_part(field, place, form, emit);
            }
            if status.reads_as("incomplete") {
                emit_finish_mark(object, "status", "\"completed\"", emit);
            }
        }
        Role::ClientCall(input) => {
            let id = (input == Input::Json).then_some(id);
            let namespace = Some(object.get("namespace"));
            emit(Fact::Call(Mention {
                place,
                object,
                id,
                name,
                namespace,
                input,
                grouping: Grouping::ByPlace,
            }));
            if input == Input::Json {
                emit(Fact::Arguments {
                    place,
                    field: arguments,
                    form,
                });
            }
        }
        Role::ServerTool => emit(Fact::ServerTool { place }),
        Role::Other => {}
    }
}

fn read_part<'a>(part: Field<'a>, place: Place, form: Form, emit: Emit<'_, 'a>) {
    let [kind, text, logprobs, annotations] =
        part.pick(["type", "text", "logprobs", "annotations"]);
    match &*kind.read_text() {
        b"output_text" => {
            emit(Fact::Answer {
                place,
                field: text,
                form,
            });
            emit_stale(0, logprobs, "[]", emit);
            emit_stale(0, annotations, "[]", emit);
        }
        b"refusal" => emit(Fact::Refusal { choice: 0 }),
        _ => {}
    }
}
