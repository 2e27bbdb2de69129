//! Ollama's own API. `/api/chat` has its text and calls in `message`, and `/api/generate` has them at the top.

use bstr::ByteSlice;
use serde_json::{Value, json};

use super::{count, openai_chat, quoted};
use crate::finish::Finish;
use crate::json::{Kind, Node, Outline, to_string};
use crate::report::Usage;
use crate::wire::asks::{Asks, SchemaSource, ToolChoice};
use crate::wire::correction::{Correction, texts};
use crate::wire::edit::Edits;
use crate::wire::fact::{
    Emit, Fact, Form, Grouping, Input, Mention, Place, emit_error, emit_stale,
};
use crate::wire::field::Field;
use crate::wire::format::{Addition, Endpoint, Format, MendedCall, OpenChoice, Sent, Shape};
use crate::wire::framing::{Framing, JsonLines};

pub(super) struct Ollama;

impl Endpoint for Ollama {
    fn name(&self) -> &'static str {
        "ollama"
    }

    fn generates_at(&self, path: &str) -> bool {
        path.ends_with("/api/chat") || path.ends_with("/api/generate")
    }

    fn claims(&self, path: &str, _: &dyn Fn(&str) -> bool) -> bool {
        path.starts_with("/api/") && !path.starts_with("/api/v1/")
    }

    fn has_versions(&self) -> bool {
        false
    }

    fn lists_models_at(&self, endpoint: &str) -> bool {
        endpoint == "/api/tags"
    }

    fn model_list(&self, models: &[&str]) -> Value {
        let models: Vec<_> = models
            .iter()
            .map(|name| json!({"name": name, "model": name}))
            .collect();
        json!({"models": models})
    }

    fn correct(&self, body: Node<'_>, correction: &Correction<'_>, edits: &mut Edits) {
        if !body.get("messages").exists() {
            // `/api/generate` has one prompt, and no turns.
            let mut prompt = to_string(&body.get("prompt").text());
            for message in correction.plain_messages() {
                let message: Value = message.parse().unwrap_or_default();
                let heading = if message["role"] == "assistant" {
                    "Your reply was:\n"
                } else {
                    ""
                };
                prompt += &format!(
                    "\n\n{heading}{}",
                    message["content"].as_str().unwrap_or_default()
                );
            }
            return edits.set(body, "prompt", quoted(&prompt));
        }
        let (mut calls, mut messages) = (Vec::new(), Vec::new());
        for call in &correction.calls {
            let Ok(Value::Object(arguments)) = call.arguments.parse() else {
                break;
            };
            calls.push(json!({"function": {"name": call.name, "arguments": arguments}}));
            messages.push(json!({"role": "tool", "tool_name": call.name, "content": call.result}));
        }
        if calls.is_empty() || calls.len() < correction.calls.len() {
            return correction.add_to(body, "messages", &correction.plain_messages(), edits);
        }
        messages.insert(
            0,
            json!({"role": "assistant", "content": correction.text, "tool_calls": calls}),
        );
        correction.add_to(body, "messages", &texts(&messages), edits);
    }

    fn request_outline(&self) -> Outline {
        Outline {
            members_of: &["tools", "function", "options"],
            elements_of: &["stop", "messages"],
        }
    }

    fn read_request<'a>(&self, _: &str, body: Node<'a>) -> Asks<'a> {
        let [model, stream, format, options] = body.pick(["model", "stream", "format", "options"]);
        let schema = SchemaSource::first_of([format]).filter(|_| format.kind() == Kind::Object);
        let mut asks = Asks {
            model: Some(model),
            is_stream: stream.kind() != Kind::False,
            json: schema.is_some() || format.is("json"),
            schema,
            stop_sequences: options.get("stop").elements().next().is_some(),
            ..Asks::default()
        };
        openai_chat::read_tools(body, &mut asks);
        // The server does not know `tool_choice`.
        asks.tool_choice = ToolChoice::Auto;
        asks.allowed_tools.clear();
        asks
    }
}

impl Format for Ollama {
    fn framing(&self) -> &'static dyn Framing {
        &JsonLines {
            empty_event: b"{\"message\":{\"role\":\"assistant\",\"content\":\"\"},\"response\":\"\",\"done\":false}\n",
        }
    }

    fn needs_terminator(&self) -> bool {
        true
    }

    fn recognises(&self, root: Node<'_>) -> bool {
        matches!(root.get("done").kind(), Kind::True | Kind::False)
    }

    fn read<'a>(&self, root: Field<'a>, _: Shape, emit: Emit<'_, 'a>) {
        let [message, done, error, logprobs, context] =
            root.pick(["message", "done", "error", "logprobs", "context"]);
        // The server reports a call that its own parser cannot read as an error of its own.
        if error.has_text() && error.read_text().contains_str("error parsing tool call") {
            return emit(Fact::Finish {
                choice: 0,
                finish: Finish::Failed,
                reason: error,
            });
        }
        emit_error(error, emit);
        if root.kind() == Kind::Object {
            read_generated(
                if message.kind() == Kind::Object {
                    message
                } else {
                    root
                },
                emit,
            );
        }
        emit_stale(0, logprobs, "null", emit);
        emit_stale(0, context, "null", emit);
        if done.kind() == Kind::True {
            emit(Fact::Usage(root));
            read_finish(root, emit);
            emit(Fact::End);
        }
    }

    fn varying_members(&self) -> &'static [&'static str] {
        &["created_at"]
    }

    fn usage(&self, last_line: Node<'_>, _: Usage) -> Usage {
        Usage {
            input_tokens: count(last_line.get("prompt_eval_count")),
            output_tokens: count(last_line.get("eval_count")),
            ..Usage::default()
        }
    }

    fn mend_call(&self, mention: &Mention<'_>, call: &MendedCall<'_>, edits: &mut Edits) {
        edits.set(mention.object, "name", quoted(call.name));
        if let Some(arguments) = call.missing_arguments {
            edits.set(mention.object, "arguments", arguments.to_owned());
        }
    }

    fn add(&self, vacancy: Field<'_>, _: Shape, addition: &Addition<'_>, edits: &mut Edits) {
        if let Some(answer) = addition.answer {
            edits.set(vacancy, text_key(vacancy), quoted(answer));
        }
        let mut calls = Vec::new();
        for (index, call) in addition.calls.iter().enumerate() {
            let (id, name, arguments) = (quoted(&call.id), quoted(&call.name), &call.arguments);
            calls.push(format!(r#"{{"id":{id},"function":{{"index":{index},"name":{name},"arguments":{arguments}}}}}"#));
        }
        edits.extend(vacancy, "tool_calls", &calls);
    }

    fn delta(&self, last: &Value, text: &str) -> Value {
        line_with_text(last, text)
    }

    fn ending(&self, sent: &Sent, _: &OpenChoice<'_>) -> Vec<Value> {
        let mut event = line_with_text(&sent.last, "");
        event["done"] = true.into();
        event["done_reason"] = "stop".into();
        vec![event]
    }

    fn error(&self, _: u16, _: &str, message: &str, _: Shape) -> Value {
        json!({"error": message})
    }
}

/// A line like `last` that has only this text.
fn line_with_text(last: &Value, text: &str) -> Value {
    let mut line = json!({"model": last["model"], "created_at": last["created_at"], "done": false});
    if last["message"].is_object() {
        line["message"] = json!({"role": "assistant", "content": text});
    } else {
        line["response"] = text.into();
    }
    line
}

/// The member of a message, or of a line of `/api/generate`, that has the text.
fn text_key(generated: Field<'_>) -> &'static str {
    if generated.get("done").exists() {
        "response"
    } else {
        "content"
    }
}

fn read_generated<'a>(generated: Field<'a>, emit: Emit<'_, 'a>) {
    let [text, thinking, calls] = generated.pick([text_key(generated), "thinking", "tool_calls"]);
    let place = Place::of_choice(0);
    emit(Fact::Vacancy {
        choice: 0,
        field: generated,
    });
    if thinking.has_text() {
        emit(Fact::Reasoning {
            choice: 0,
            field: thinking,
        });
    }
    if text.is_string() {
        emit(Fact::Answer {
            place,
            field: text,
            form: Form::Delta,
        });
    }
    for call in calls.elements() {
        let object = call.get("function");
        let [name, field] = object.pick(["name", "arguments"]);
        let (input, grouping) = (Input::Json, Grouping::Whole);
        emit(Fact::Call(Mention {
            place,
            object,
            id: None,
            name,
            namespace: None,
            input,
            grouping,
        }));
        emit(Fact::Arguments {
            place,
            field,
            form: Form::Value,
        });
    }
}

fn read_finish<'a>(object: Field<'a>, emit: Emit<'_, 'a>) {
    let reason = object.get("done_reason");
    let finish = match &*reason.read_text() {
        // These answer a request that has no prompt.
        b"load" | b"unload" => return emit(Fact::Queued),
        // The connection to the model's runner closed.
        b"" => Finish::Length,
        word => Finish::from_bytes(word),
    };
    emit(Fact::Finish {
        choice: 0,
        finish,
        reason,
    });
    emit(Fact::FinishMark {
        choice: 0,
        object,
        key: "done_reason",
        normal: "\"stop\"",
        with_calls: "\"stop\"",
    });
}
