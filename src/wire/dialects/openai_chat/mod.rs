//! OpenAI Chat Completions, and its look-alikes.

mod request;

pub(super) use request::read_tools;
use serde_json::{Value, json};

use super::{count, quoted, with_member};
use crate::finish::Finish;
use crate::json::{Kind, Node};
use crate::report::Usage;
use crate::wire::edit::Edits;
use crate::wire::fact::{
    Emit, Fact, Form, Grouping, Input, Item, Mention, Place, emit_error, emit_stale, emit_usage,
};
use crate::wire::field::Field;
use crate::wire::format::{Addition, Format, MendedCall, OpenChoice, Sent, Shape};
use crate::wire::framing::{Framing, Sse};

pub(super) struct OpenAiChat;

/// The item of the one call that the old `function_call` member can hold.
const LEGACY_CALL: Item = Item::Numbered(u64::MAX);

impl Format for OpenAiChat {
    fn framing(&self) -> &'static dyn Framing {
        &Sse {
            names_events: false,
            ends_with_done: true,
            allows_comments: true,
        }
    }

    fn needs_terminator(&self) -> bool {
        false
    }

    fn recognises(&self, root: Node<'_>) -> bool {
        root.get("choices").kind() == Kind::Array
    }

    fn read<'a>(&self, root: Field<'a>, shape: Shape, emit: Emit<'_, 'a>) {
        let [choices, usage, error, object, groq] =
            root.pick(["choices", "usage", "error", "object", "x_groq"]);
        emit_error(
            if object.reads_as("error") {
                root
            } else {
                error
            },
            emit,
        );
        emit_error(groq.get("error"), emit);
        emit_usage(usage, emit);
        for (choice, position) in choices.elements().zip(0..) {
            read_choice(choice, position, shape, emit);
        }
    }

    fn varying_members(&self) -> &'static [&'static str] {
        &["obfuscation"]
    }

    fn usage(&self, usage: Node<'_>, _: Usage) -> Usage {
        let [input, output, total, input_details, output_details] = usage.pick([
            "prompt_tokens",
            "completion_tokens",
            "total_tokens",
            "prompt_tokens_details",
            "completion_tokens_details",
        ]);
        Usage {
            input_tokens: count(input),
            // xAI counts reasoning only in the total.
            output_tokens: count(output).max(count(total).saturating_sub(count(input))),
            cached_tokens: count(input_details.get("cached_tokens")),
            reasoning_tokens: count(output_details.get("reasoning_tokens")),
        }
    }

    fn mend_call(&self, mention: &Mention<'_>, call: &MendedCall<'_>, edits: &mut Edits) {
        let object = mention.object;
        let kind = if mention.input == Input::Json {
            "function"
        } else {
            "custom"
        };
        let is_legacy = mention.place.item == LEGACY_CALL;
        let function = if is_legacy { object } else { object.get(kind) };
        if matches!(mention.grouping, Grouping::ByIndex(_)) && !is_legacy {
            edits.set(object, "index", call.position.to_string());
        }
        // Some SDKs join every string that comes twice.
        if !call.is_first_mention {
            edits.remove_member(object, "id");
            edits.remove_member(function, "name");
            return;
        }
        if !is_legacy {
            edits.set(object, "id", quoted(call.id));
            edits.set(object, "type", quoted(kind));
        }
        let arguments = call.missing_arguments;
        if function.kind() != Kind::Object {
            let function = json!({"name": call.name, "arguments": arguments.unwrap_or_default()});
            return edits.set(object, kind, function.to_string());
        }
        edits.set(function, "name", quoted(call.name));
        if let Some(arguments) = arguments {
            edits.set(function, "arguments", quoted(arguments));
        }
    }

    fn add(&self, message: Field<'_>, shape: Shape, addition: &Addition<'_>, edits: &mut Edits) {
        if let Some(answer) = addition.answer {
            match message.get("content") {
                parts if parts.kind() == Kind::Array => {
                    edits.append(parts, json!({"type": "text", "text": answer}).to_string());
                }
                _ => edits.set(message, "content", quoted(answer)),
            }
        }
        let mut calls = Vec::new();
        for (index, call) in addition.calls.iter().enumerate() {
            let function = json!({"name": call.name, "arguments": call.arguments});
            let mut call = json!({"id": call.id, "type": "function", "function": function});
            if shape == Shape::Stream {
                call["index"] = index.into();
            }
            calls.push(call.to_string());
        }
        edits.extend(message, "tool_calls", &calls);
    }

    fn delta(&self, last: &Value, text: &str) -> Value {
        let index = last["choices"][0]["index"].as_u64().unwrap_or(0);
        let choices = json!([{"index": index, "delta": {"content": text}, "finish_reason": null}]);
        with_member(last, "choices", choices)
    }

    fn ending(&self, sent: &Sent, choice: &OpenChoice<'_>) -> Vec<Value> {
        let reason = if choice.has_calls {
            "tool_calls"
        } else {
            "stop"
        };
        let choices = json!([{"index": choice.index, "delta": {}, "finish_reason": reason}]);
        vec![with_member(&sent.last, "choices", choices)]
    }

    fn error(&self, status: u16, code: &str, message: &str, _: Shape) -> Value {
        let kind = if status < 500 {
            "invalid_request_error"
        } else {
            "server_error"
        };
        json!({"error": {"message": message, "type": kind, "param": null, "code": code}})
    }
}

fn read_choice<'a>(object: Field<'a>, position: u64, shape: Shape, emit: Emit<'_, 'a>) {
    let [
        index,
        delta,
        message,
        mirror,
        logprobs,
        reason,
        error,
        offsets,
    ] = object.pick([
        "index",
        "delta",
        "message",
        "text",
        "logprobs",
        "finish_reason",
        "error",
        "content_filter_offsets",
    ]);
    let (choice, generated) = match shape {
        Shape::Stream => (index.read_u64().unwrap_or(0), delta),
        Shape::Body => (index.read_u64().unwrap_or(position), message),
    };
    let place = Place::of_choice(choice);
    if generated.kind() == Kind::Object {
        read_message(generated, choice, shape, emit);
    }
    if mirror.is_string() {
        emit(Fact::Answer {
            place,
            field: mirror,
            form: Form::Mirror,
        });
    }
    if shape == Shape::Stream && message.exists() {
        emit(Fact::Answer {
            place,
            field: message.get("content"),
            form: Form::Echo,
        });
    }
    emit_stale(choice, logprobs, "null", emit);
    emit_stale(choice, offsets, "null", emit);
    emit_error(error, emit);
    if reason.has_text() || shape == Shape::Body {
        read_finish(object, choice, reason, emit);
    }
}

fn read_message<'a>(message: Field<'a>, choice: u64, shape: Shape, emit: Emit<'_, 'a>) {
    let [
        content,
        refusal,
        calls,
        legacy_call,
        annotations,
        reasoning,
        other_reasoning,
        details,
    ] = message.pick([
        "content",
        "refusal",
        "tool_calls",
        "function_call",
        "annotations",
        "reasoning_content",
        "reasoning",
        "reasoning_details",
    ]);
    let place = Place::of_choice(choice);
    emit(Fact::Vacancy {
        choice,
        field: message,
    });
    let detail = details.elements().next().map(|detail| detail.get("text"));
    if let Some(field) = [reasoning, other_reasoning]
        .into_iter()
        .chain(detail)
        .find(|field| field.has_text())
    {
        emit(Fact::Reasoning { choice, field });
    }
    // Cloudflare's JSON mode gives the value itself.
    if matches!(content.kind(), Kind::String | Kind::Object) {
        emit(Fact::Answer {
            place,
            field: content,
            form: Form::Delta,
        });
    }
    for part in content.elements() {
        read_part(part, place, emit);
    }
    if refusal.has_text() {
        emit(Fact::Refusal { choice });
    }
    for (call, position) in calls.elements().zip(0..) {
        if call.kind() == Kind::Object {
            read_call(call, choice, position, shape, emit);
        }
    }
    if legacy_call
        .pick(["name", "arguments"])
        .into_iter()
        .any(|field| field.has_text() || field.has_members())
    {
        let place = Place {
            item: LEGACY_CALL,
            ..place
        };
        let [name, arguments] = legacy_call.pick(["name", "arguments"]);
        let (input, grouping) = (Input::Json, Grouping::ByPlace);
        emit(Fact::Call(Mention {
            place,
            object: legacy_call,
            id: None,
            name,
            namespace: None,
            input,
            grouping,
        }));
        read_arguments(arguments, place, emit);
    }
    emit_stale(choice, annotations, "[]", emit);
}

fn read_part<'a>(part: Field<'a>, place: Place, emit: Emit<'_, 'a>) {
    let [kind, text, thinking] = part.pick(["type", "text", "thinking"]);
    match &*kind.read_text() {
        b"text" => emit(Fact::Answer {
            place,
            field: text,
            form: Form::Delta,
        }),
        b"refusal" => emit(Fact::Refusal {
            choice: place.choice,
        }),
        _ => {
            for thought in thinking.elements() {
                emit(Fact::Reasoning {
                    choice: place.choice,
                    field: thought.get("text"),
                });
            }
        }
    }
}

fn read_call<'a>(object: Field<'a>, choice: u64, position: u64, shape: Shape, emit: Emit<'_, 'a>) {
    let [index, id, function, custom] = object.pick(["index", "id", "function", "custom"]);
    let (input, [name, arguments]) = if custom.exists() && !function.exists() {
        (Input::Other, custom.pick(["name", "input"]))
    } else {
        (Input::Json, function.pick(["name", "arguments"]))
    };
    let (item, grouping) = match shape {
        Shape::Stream => (
            index.read_u64().map_or(Item::Unnumbered, Item::Numbered),
            Grouping::ByIndex(arguments),
        ),
        Shape::Body => (Item::Numbered(position), Grouping::ByPlace),
    };
    let place = Place {
        choice,
        item,
        part: None,
    };
    emit(Fact::Call(Mention {
        place,
        object,
        id: Some(id),
        name,
        namespace: None,
        input,
        grouping,
    }));
    match input {
        Input::Json => read_arguments(arguments, place, emit),
        Input::Other => emit(Fact::Progress(arguments)),
    }
}

fn read_arguments<'a>(field: Field<'a>, place: Place, emit: Emit<'_, 'a>) {
    if field.exists() {
        emit(Fact::Arguments {
            place,
            field,
            form: Form::Delta,
        });
    }
}

fn read_finish<'a>(object: Field<'a>, choice: u64, mut reason: Field<'a>, emit: Emit<'_, 'a>) {
    let [native, stop_reason, matched_stop] =
        object.pick(["native_finish_reason", "stop_reason", "matched_stop"]);
    let mut finish = Finish::from_bytes(&reason.read_text());
    if reason.reads_as("tool_calls") || reason.reads_as("function_call") {
        emit(Fact::ClaimsCalls { choice });
    }
    // OpenRouter can hide a cut-off behind its own reason. It has normalised words that are not known here, though.
    let hidden = Finish::recognise(&native.read_text()).filter(|_| native.has_text());
    if finish == Finish::Stop
        && let Some(hidden) = hidden.filter(|&hidden| hidden != Finish::Stop)
    {
        (finish, reason) = (hidden, native);
        let normal = "\"stop\"";
        emit(Fact::FinishMark {
            choice,
            object,
            key: "native_finish_reason",
            normal,
            with_calls: normal,
        });
    }
    // vLLM and SGLang name the stop string or token that matched.
    let names_stop = |field: Field<'_>| field.has_text() || field.kind() == Kind::Number;
    if finish == Finish::Stop && (names_stop(stop_reason) || names_stop(matched_stop)) {
        finish = Finish::StopSequence;
    }
    emit(Fact::Finish {
        choice,
        finish,
        reason,
    });
    emit(Fact::FinishMark {
        choice,
        object,
        key: "finish_reason",
        normal: "\"stop\"",
        with_calls: "\"tool_calls\"",
    });
}
