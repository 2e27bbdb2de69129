//! Anthropic Messages.

use std::ops::Range;

use serde_json::{Value, json};

use super::{count, quoted};
use crate::finish::Finish;
use crate::json::{Kind, Node, Outline};
use crate::report::Usage;
use crate::wire::asks::{Asks, OfferedTool, SchemaSource, ToolChoice, prefill};
use crate::wire::correction::Correction;
use crate::wire::destination::Hop;
use crate::wire::edit::Edits;
use crate::wire::fact::{
    Emit, Fact, Form, Grouping, Input, Item, Mention, Place, emit_error, emit_usage,
};
use crate::wire::field::Field;
use crate::wire::format::{Addition, Endpoint, Format, MendedCall, OpenChoice, Sent, Shape};
use crate::wire::framing::{Framing, Sse};

pub(super) struct Anthropic;

/// The built-in tools that the client runs start with these. They have a name and no schema.
const CLIENT_TOOLS: &[&str] = &["bash_", "text_editor_", "computer_", "memory_"];

impl Endpoint for Anthropic {
    fn name(&self) -> &'static str {
        "anthropic"
    }

    fn generates_at(&self, path: &str) -> bool {
        // OpenAI has `/threads/{id}/messages`.
        (path.ends_with("/messages") && !path.contains("/threads/"))
            || self.model_in_path(path).is_some()
    }

    fn claims(&self, _: &str, has_header: &dyn Fn(&str) -> bool) -> bool {
        has_header("anthropic-version")
    }

    fn key_header(&self) -> &'static str {
        "x-api-key"
    }

    /// On Vertex.
    fn model_in_path(&self, path: &str) -> Option<Range<usize>> {
        let (resource, verb) = path.rsplit_once(':')?;
        let (_, model) = resource.rsplit_once("/anthropic/models/")?;
        let generates =
            matches!(verb, "rawPredict" | "streamRawPredict") && model != "count-tokens";
        generates.then(|| resource.len() - model.len()..resource.len())
    }

    /// Vertex has the model in the path and the version in the body, and Anthropic the other way round.
    fn adapt(&self, hop: &mut Hop<'_>) {
        let Some(model) = hop.model else { return };
        if let Some(base) = hop.path.strip_suffix("/messages") {
            if base.ends_with("/publishers/anthropic") {
                let verb = if hop.is_stream {
                    "streamRawPredict"
                } else {
                    "rawPredict"
                };
                hop.path = format!("{base}/models/{}:{verb}", path_segment(model));
                hop.set = vec![("anthropic_version", "vertex-2023-10-16")];
                hop.omit.push("model");
            }
        } else if !hop.path.contains("/publishers/anthropic/")
            && let Some((base, _)) = hop.path.rsplit_once("/models/")
        {
            hop.path = format!("{base}/messages");
            hop.set = vec![("model", model)];
            hop.omit.push("anthropic_version");
            hop.header = Some(("anthropic-version", "2023-06-01"));
        }
    }

    fn model_list(&self, models: &[&str]) -> Value {
        let model = |id| json!({"type": "model", "id": id, "display_name": id, "created_at": "1970-01-01T00:00:00Z"});
        let data = Vec::from_iter(models.iter().map(model));
        json!({"data": data, "has_more": false, "first_id": null, "last_id": null})
    }

    fn correct(&self, body: Node<'_>, correction: &Correction<'_>, edits: &mut Edits) {
        // With thinking on, a turn with calls must start with its signed thinking block.
        let thinking = body.get("thinking");
        let thinks = thinking.exists() && !thinking.get("type").is("disabled");
        if !correction.has_calls_with_ids() || correction.has_reasoning || thinks {
            return correction.add_to(body, "messages", &correction.plain_messages(), edits);
        }
        let mut blocks = Vec::new();
        let mut results = Vec::new();
        if !correction.text.is_empty() {
            blocks.push(json!({"type": "text", "text": correction.text}).to_string());
        }
        for call in &correction.calls {
            blocks.push(tool_use(call.id, call.name, call.arguments));
            results.push(json!({"type": "tool_result", "tool_use_id": call.id, "is_error": true, "content": call.result}));
        }
        let messages = [
            format!(r#"{{"role":"assistant","content":[{}]}}"#, blocks.join(",")),
            json!({"role": "user", "content": results}).to_string(),
        ];
        correction.add_to(body, "messages", &messages, edits);
    }

    fn request_outline(&self) -> Outline {
        Outline {
            members_of: &[
                "tools",
                "tool_choice",
                "output_config",
                "format",
                "output_format",
                "thinking",
            ],
            elements_of: &["messages"],
        }
    }

    fn read_request<'a>(&self, _: &str, body: Node<'a>) -> Asks<'a> {
        let [model, stream, messages, max_tokens, config, old_format] = body.pick([
            "model",
            "stream",
            "messages",
            "max_tokens",
            "output_config",
            "output_format",
        ]);
        let format = if config.get("format").exists() {
            config.get("format")
        } else {
            old_format
        };
        let json = format.get("type").is("json_schema");
        // A stop sequence has a finish reason of its own, so the request's list does not matter.
        let mut asks = Asks {
            model: Some(model),
            is_stream: stream.kind() == Kind::True,
            json,
            schema: SchemaSource::first_of([format.get("schema")]).filter(|_| json),
            prefill: prefill(messages),
            wants_no_answer: max_tokens.as_u64() == Some(0),
            ..Asks::default()
        };
        read_tools(body, &mut asks);
        asks
    }
}

fn tool_use(id: &str, name: &str, input: &str) -> String {
    let (id, name) = (quoted(id), quoted(name));
    format!(r#"{{"type":"tool_use","id":{id},"name":{name},"input":{input}}}"#)
}

/// A client's name for a model, without anything that could lead elsewhere in a path.
fn path_segment(model: &str) -> String {
    model.replace(
        |c: char| !c.is_ascii_alphanumeric() && !"-_.@".contains(c),
        "_",
    )
}

fn read_tools<'a>(body: Node<'a>, asks: &mut Asks<'a>) {
    let [tools, choice] = body.pick(["tools", "tool_choice"]);
    for tool in tools.elements() {
        let [kind, name, schema] = tool.pick(["type", "name", "input_schema"]);
        if schema.exists()
            || CLIENT_TOOLS
                .iter()
                .any(|start| kind.text().starts_with(start.as_bytes()))
        {
            asks.tools.push(OfferedTool {
                namespace: None,
                name,
                schema: SchemaSource::first_of([schema]),
            });
        } else {
            // It is the provider's to run, or a kind of tool whose calls are not known here.
            asks.has_unlisted_tools = true;
        }
    }
    let forced = choice.get("name");
    asks.tool_choice = match &*choice.get("type").text() {
        b"none" => ToolChoice::None,
        b"any" if !asks.has_unlisted_tools => ToolChoice::Required,
        b"tool"
            if asks
                .tools
                .iter()
                .any(|tool| tool.name.text() == forced.text()) =>
        {
            asks.allowed_tools.push(forced);
            ToolChoice::Named
        }
        _ => ToolChoice::Auto,
    };
}

impl Format for Anthropic {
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
        let kind = root.get("type").text();
        kind.starts_with(b"message") || kind.starts_with(b"content_block_")
    }

    fn read<'a>(&self, root: Field<'a>, shape: Shape, emit: Emit<'_, 'a>) {
        if shape == Shape::Stream {
            return read_event(root, emit);
        }
        emit_error(root.get("error"), emit);
        emit(Fact::Vacancy {
            choice: 0,
            field: root,
        });
        read_message(root, emit);
    }

    /// Each event has a random run of spaces before its last brace.
    fn padding(&self, event: Node<'_>) -> Option<Range<usize>> {
        let closer = event.span().end - 1;
        let spaces = event.source()[..closer]
            .iter()
            .rev()
            .take_while(|&&byte| byte == b' ')
            .count();
        Some(closer - spaces..closer)
    }

    fn usage(&self, usage: Node<'_>, earlier: Usage) -> Usage {
        let [fresh, read, written, output] = usage.pick([
            "input_tokens",
            "cache_read_input_tokens",
            "cache_creation_input_tokens",
            "output_tokens",
        ]);
        // The last event may leave the input out, or give it without its cached parts.
        let input = count(fresh)
            .saturating_add(count(read))
            .saturating_add(count(written));
        Usage {
            input_tokens: input.max(earlier.input_tokens),
            output_tokens: output.as_u64().unwrap_or(earlier.output_tokens),
            cached_tokens: count(read).max(earlier.cached_tokens),
            reasoning_tokens: count(usage.get("output_tokens_details").get("thinking_tokens")),
        }
    }

    fn mend_call(&self, mention: &Mention<'_>, call: &MendedCall<'_>, edits: &mut Edits) {
        edits.set(mention.object, "id", quoted(call.id));
        edits.set(mention.object, "name", quoted(call.name));
        if let Some(arguments) = call.missing_arguments {
            edits.set(mention.object, "input", arguments.to_owned());
        }
    }

    fn add(&self, vacancy: Field<'_>, shape: Shape, addition: &Addition<'_>, edits: &mut Edits) {
        if shape == Shape::Body {
            let mut blocks = Vec::new();
            blocks.extend(
                addition
                    .answer
                    .map(|answer| json!({"type": "text", "text": answer}).to_string()),
            );
            for call in addition.calls {
                blocks.push(tool_use(&call.id, &call.name, &call.arguments));
            }
            return edits.extend(vacancy, "content", &blocks);
        }
        let mut index = addition.number;
        let mut add_block = |block: Value, delta: Value| {
            edits.before.extend([
                json!({"type": "content_block_start", "index": index, "content_block": block}),
                json!({"type": "content_block_delta", "index": index, "delta": delta}),
                json!({"type": "content_block_stop", "index": index}),
            ]);
            index = index.saturating_add(1);
        };
        if let Some(answer) = addition.answer {
            add_block(
                json!({"type": "text", "text": ""}),
                json!({"type": "text_delta", "text": answer}),
            );
        }
        for call in addition.calls {
            add_block(
                json!({"type": "tool_use", "id": call.id, "name": call.name, "input": {}}),
                json!({"type": "input_json_delta", "partial_json": call.arguments}),
            );
        }
    }

    fn delta(&self, last: &Value, text: &str) -> Value {
        let delta = json!({"type": "text_delta", "text": text});
        json!({"type": "content_block_delta", "index": last["index"], "delta": delta})
    }

    fn ending(&self, sent: &Sent, choice: &OpenChoice<'_>) -> Vec<Value> {
        // The SDKs need a count, and the one from the start is the only one known.
        let output_tokens = sent.first["message"]["usage"]["output_tokens"]
            .as_u64()
            .unwrap_or(0);
        let delta = json!({"stop_reason": "end_turn", "stop_sequence": null});
        vec![
            json!({"type": "content_block_stop", "index": choice.number}),
            json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": output_tokens}}),
            json!({"type": "message_stop"}),
        ]
    }

    fn error(&self, status: u16, code: &str, message: &str, _: Shape) -> Value {
        let kind = match status {
            401 => "authentication_error",
            403 => "permission_error",
            404 => "not_found_error",
            413 => "request_too_large",
            ..500 => "invalid_request_error",
            _ => "api_error",
        };
        json!({"type": "error", "error": {"type": kind, "code": code, "message": message}})
    }
}

fn read_event<'a>(event: Field<'a>, emit: Emit<'_, 'a>) {
    let [kind, index, delta, error] = event.pick(["type", "index", "delta", "error"]);
    emit_error(
        if kind.reads_as("error") && !error.exists() {
            event
        } else {
            error
        },
        emit,
    );
    let place = Place::of_item(Item::Numbered(index.read_u64().unwrap_or(0)));
    if index.exists() {
        emit(Fact::About(place));
        emit(Fact::Number {
            place,
            field: index,
        });
    }
    match &*kind.read_text() {
        b"content_block_delta" => {
            let [kind, text, arguments, thinking] =
                delta.pick(["type", "text", "partial_json", "thinking"]);
            match &*kind.read_text() {
                b"text_delta" => emit(Fact::Answer {
                    place,
                    field: text,
                    form: Form::Delta,
                }),
                b"input_json_delta" => emit(Fact::Arguments {
                    place,
                    field: arguments,
                    form: Form::Delta,
                }),
                b"thinking_delta" => emit(Fact::Reasoning {
                    choice: 0,
                    field: thinking,
                }),
                _ => {}
            }
        }
        b"content_block_start" => read_block(event.get("content_block"), place, emit),
        b"message_start" => read_message(event.get("message"), emit),
        b"message_delta" => {
            emit(Fact::Vacancy {
                choice: 0,
                field: event,
            });
            emit_usage(event.get("usage"), emit);
            read_stop_reason(delta, emit);
        }
        b"message_stop" => emit(Fact::End),
        _ => {}
    }
}

fn read_message<'a>(message: Field<'a>, emit: Emit<'_, 'a>) {
    for (field, number) in message.get("content").elements().zip(0..) {
        let place = Place::of_item(Item::Numbered(number));
        emit(Fact::Listed { place, field });
        read_block(field, place, emit);
    }
    emit_usage(message.get("usage"), emit);
    read_stop_reason(message, emit);
}

fn read_block<'a>(object: Field<'a>, place: Place, emit: Emit<'_, 'a>) {
    let [kind, text, thinking, id, name, field] =
        object.pick(["type", "text", "thinking", "id", "name", "input"]);
    match &*kind.read_text() {
        b"text" => {
            emit(Fact::Message {
                place,
                commentary: false,
            });
            emit(Fact::Answer {
                place,
                field: text,
                form: Form::Delta,
            });
        }
        b"thinking" => emit(Fact::Reasoning {
            choice: 0,
            field: thinking,
        }),
        b"tool_use" => {
            let (id, input, grouping) = (Some(id), Input::Json, Grouping::ByPlace);
            emit(Fact::Call(Mention {
                place,
                object,
                id,
                name,
                namespace: None,
                input,
                grouping,
            }));
            if field.kind() == Kind::Object && !field.has_members() {
                emit(Fact::Arguments {
                    place,
                    field,
                    form: Form::Placeholder,
                });
            } else if field.exists() {
                emit(Fact::Arguments {
                    place,
                    field,
                    form: Form::Value,
                });
            }
        }
        b"fallback" => emit(Fact::Restart { place }),
        kind if kind.ends_with(b"_tool_use") => emit(Fact::ServerTool { place }),
        _ => {}
    }
}

fn read_stop_reason<'a>(object: Field<'a>, emit: Emit<'_, 'a>) {
    let reason = object.get("stop_reason");
    if !reason.has_text() {
        return;
    }
    if reason.reads_as("tool_use") {
        emit(Fact::ClaimsCalls { choice: 0 });
    }
    let finish = Finish::from_bytes(&reason.read_text());
    if finish == Finish::Paused {
        emit(Fact::Paused);
    }
    emit(Fact::Finish {
        choice: 0,
        finish,
        reason,
    });
    emit(Fact::FinishMark {
        choice: 0,
        object,
        key: "stop_reason",
        normal: "\"end_turn\"",
        with_calls: "\"tool_use\"",
    });
}
