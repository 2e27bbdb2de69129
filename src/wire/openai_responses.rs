//! OpenAI Responses. A stream repeats each text in four more events, and the SDKs build their result from the last.

use serde_json::{Value, json};

use super::openai_chat::OpenAiChat;
use super::{
    Asks, Edits, Ending, Fact, Form, Format, Framing, Holder, Item, Place, Tell, count, is,
    tell_error,
};
use crate::json::{Kind, Node};
use crate::report::Usage;
use crate::schema::Language::JsonSchema;

pub(super) struct OpenAiResponses;

/// Calls that the client runs, but whose input is not a JSON text.
const OTHER_CLIENT_CALLS: &[&str] = &[
    "custom_tool_call",
    "computer_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
    "mcp_approval_request",
];

impl Format for OpenAiResponses {
    fn serves(&self, path: &str) -> bool {
        path.ends_with("/responses")
    }

    fn recognises(&self, root: Node<'_>) -> bool {
        let [kind, object, output] = root.pick(["type", "object", "output"]);
        kind.text().starts_with(b"response.")
            || is(object, "response")
            || output.kind() == Kind::Array
    }

    fn framing(&self) -> Framing {
        Framing::NamedEvents
    }

    fn read_event<'a>(&self, event: Node<'a>, tell: Tell<'_, 'a>) {
        let [kind, item_number, part_number, delta, logprobs, error] = event.pick([
            "type",
            "output_index",
            "content_index",
            "delta",
            "logprobs",
            "error",
        ]);
        tell_error(
            if is(kind, "error") && !error.exists() {
                event
            } else {
                error
            },
            tell,
        );
        let item = Place::of_item(Item::Numbered(count(item_number)));
        let part = Place {
            part: Some(count(part_number)),
            ..item
        };
        if item_number.exists() {
            tell(Fact::About(if part_number.exists() { part } else { item }));
            tell(Fact::Number {
                place: item,
                node: item_number,
            });
            tell(Fact::Number {
                place: part,
                node: part_number,
            });
        }
        match kind.text().strip_prefix(b"response.").unwrap_or_default() {
            b"output_text.delta" => tell(Fact::Answer {
                place: part,
                node: delta,
                form: Form::Delta,
            }),
            b"output_text.done" => tell(Fact::Answer {
                place: part,
                node: event.get("text"),
                form: Form::Whole,
            }),
            b"output_text.annotation.added" => tell(Fact::Stale {
                choice: 0,
                node: event,
                with: None,
            }),
            b"function_call_arguments.delta" => tell(Fact::Arguments {
                place: item,
                node: delta,
                form: Form::Delta,
            }),
            b"function_call_arguments.done" => {
                tell(Fact::Arguments {
                    place: item,
                    node: event.get("arguments"),
                    form: Form::Whole,
                });
            }
            b"refusal.delta" | b"refusal.done" => tell(Fact::Refusal { choice: 0 }),
            b"content_part.added" => read_part(event.get("part"), part, Form::Mirror, tell),
            b"content_part.done" => read_part(event.get("part"), part, Form::Whole, tell),
            b"output_item.added" => read_item(event.get("item"), item, Form::Mirror, tell),
            b"output_item.done" => read_item(event.get("item"), item, Form::Whole, tell),
            b"completed" | b"incomplete" | b"failed" => {
                read_response(event.get("response"), Some(event), tell);
                tell(Fact::End);
            }
            _ if delta.is_string() => tell(Fact::Progress(delta)),
            _ => {}
        }
        if logprobs.elements().next().is_some() {
            Fact::stale(0, logprobs, "[]", tell);
        }
    }

    fn read_body<'a>(&self, body: Node<'a>, tell: Tell<'_, 'a>) {
        read_response(body, None, tell);
    }

    fn usage(&self, usage: Node<'_>, _: Usage) -> Usage {
        Usage {
            input_tokens: count(usage.get("input_tokens")),
            output_tokens: count(usage.get("output_tokens")),
            cached_tokens: count(usage.get("input_tokens_details").get("cached_tokens")),
            reasoning_tokens: count(usage.get("output_tokens_details").get("reasoning_tokens")),
        }
    }

    fn asks<'a>(&self, request: Node<'a>) -> Asks<'a> {
        let (format, choice) = (
            request.get("text").get("format"),
            request.get("tool_choice"),
        );
        let is_ours = |tool: Node<'_>| matches!(&*tool.get("type").text(), b"function" | b"custom");
        let tools = || request.get("tools").elements();
        let requires_any = is(choice, "required") || is(choice.get("mode"), "required");
        Asks {
            json: matches!(&*format.get("type").text(), b"json_object" | b"json_schema"),
            schema: Some((format.get("schema"), JsonSchema)),
            tools: tools()
                .filter(|&tool| is_ours(tool))
                .map(|tool| (tool.get("name"), (tool.get("parameters"), JsonSchema)))
                .collect(),
            // A server tool satisfies `required` too.
            forces_tool: is_ours(choice) || (requires_any && tools().all(is_ours)),
            stop_sequences: false,
        }
    }

    fn supply(
        &self,
        vacancy: Node<'_>,
        in_stream: bool,
        answer: &str,
        number: u64,
        edits: &mut Edits,
    ) {
        let item = message("msg_jsonheal".into(), answer, "completed");
        edits.push_to(
            if in_stream {
                vacancy.get("response")
            } else {
                vacancy
            },
            "output",
            item.to_string(),
        );
        if in_stream {
            let (mut empty_item, mut empty_part) = (item.clone(), item["content"][0].clone());
            (
                empty_item["content"],
                empty_item["status"],
                empty_part["text"],
            ) = (json!([]), json!("in_progress"), json!(""));
            let opening = [
                json!({"type": "response.output_item.added", "item": empty_item}),
                json!({"type": "response.content_part.added", "part": empty_part}),
                json!({"type": "response.output_text.delta", "delta": answer, "logprobs": []}),
            ];
            let sequence = vacancy.get("sequence_number");
            edits.before = self.about(
                opening.into_iter().chain(closing(&item)),
                &item,
                (number, 0),
                count(sequence),
            );
            edits.replace(sequence, count(sequence).saturating_add(6).to_string());
        }
    }

    fn cut_short(
        &self,
        earlier: &mut dyn Iterator<Item = Value>,
        last: &Value,
        answer: &str,
    ) -> String {
        let (mut response, mut output) = (json!({}), Vec::new());
        for mut event in earlier {
            match event["type"].as_str() {
                Some("response.created") if event["response"].is_object() => {
                    response = event["response"].take()
                }
                Some("response.output_item.done") => output.push(event["item"].take()),
                _ => {}
            }
        }
        let number = |key: &str| last[key].as_u64().unwrap_or(0);
        let (item, sequence) = (
            message(last["item_id"].clone(), answer, "incomplete"),
            number("sequence_number").saturating_add(1),
        );
        let closing = self.about(
            closing(&item),
            &item,
            (number("output_index"), number("content_index")),
            sequence,
        );
        output.push(item);
        (response["output"], response["status"]) = (output.into(), json!("incomplete"));
        response["incomplete_details"] = json!({"reason": "max_output_tokens"});
        let terminal = json!({"type": "response.incomplete", "response": response, "sequence_number": sequence.saturating_add(3)});
        closing + &self.frame(&terminal)
    }

    fn error(&self, status: u16, message: &str, in_stream: bool) -> Value {
        let mut error = OpenAiChat.error(status, message, in_stream);
        if in_stream {
            // The API documents these at the top, while the SDKs raise on the nested form.
            (error["type"], error["code"], error["message"]) =
                (json!("error"), json!("jsonheal"), json!(message));
        }
        error
    }
}

impl OpenAiResponses {
    /// Writes events about one part of one item.
    fn about(
        &self,
        events: impl IntoIterator<Item = Value>,
        item: &Value,
        (index, part): (u64, u64),
        sequence: u64,
    ) -> String {
        let framed = events.into_iter().zip(0..).map(|(mut event, nth)| {
            (event["output_index"], event["sequence_number"]) =
                (json!(index), json!(sequence.saturating_add(nth)));
            if event.get("item").is_none() {
                (event["item_id"], event["content_index"]) = (item["id"].clone(), json!(part));
            }
            self.frame(&event)
        });
        framed.collect()
    }
}

fn message(id: Value, text: &str, status: &str) -> Value {
    let part = json!({"type": "output_text", "text": text, "annotations": [], "logprobs": []});
    json!({"id": id, "type": "message", "role": "assistant", "status": status, "content": [part]})
}

fn closing(item: &Value) -> [Value; 3] {
    let part = &item["content"][0];
    [
        json!({"type": "response.output_text.done", "text": part["text"], "logprobs": []}),
        json!({"type": "response.content_part.done", "part": part}),
        json!({"type": "response.output_item.done", "item": item}),
    ]
}

/// Reads a body, or the `response` of the terminal `event`.
fn read_response<'a>(response: Node<'a>, event: Option<Node<'a>>, tell: Tell<'_, 'a>) {
    let [output, status, details, error, usage, joined] = response.pick([
        "output",
        "status",
        "incomplete_details",
        "error",
        "usage",
        "output_text",
    ]);
    tell_error(error, tell);
    if usage.exists() {
        tell(Fact::Usage(usage));
    }
    if response.kind() == Kind::Object {
        tell(Fact::Vacancy {
            choice: 0,
            node: event.unwrap_or(response),
        });
    }
    let (mut messages, mut calls) = (0.., 0..);
    for (position, node) in output.elements().enumerate() {
        let kind = node.get("type").text();
        let item = match &*kind {
            _ if event.is_none() => Some(Item::Numbered(position as u64)),
            b"message" => messages.next().map(Item::NthMessage),
            _ if is_client_call(&kind) => calls.next().map(Item::NthCall),
            _ => None,
        };
        if let Some(place) = item.map(Place::of_item) {
            tell(Fact::Listed { place, node });
            read_item(node, place, Form::Whole, tell);
        }
    }
    if joined.is_string() {
        tell(Fact::Answer {
            place: Place::of_choice(0),
            node: joined,
            form: Form::Echo,
        });
    }

    let reason = details.get("reason");
    let kind = event.map(|event| event.get("type"));
    let said = if status.is_string() {
        status.text()
    } else {
        kind.map(Node::text).unwrap_or_default()
    };
    let ending = match (
        said.strip_prefix(b"response.").unwrap_or(&said),
        &*reason.text(),
    ) {
        (b"failed", _) => Ending::ProviderFailed,
        (_, b"content_filter") => Ending::Filtered,
        (_, b"max_output_tokens" | b"max_tokens") => Ending::Cut,
        (b"completed", _) => Ending::Stop,
        (b"incomplete", _) => Ending::Paused,
        (b"queued" | b"in_progress" | b"cancelled", _) => Ending::Queued,
        _ => Ending::Unclear,
    };
    tell(Fact::Finish {
        choice: 0,
        ending,
        reason: if reason.is_string() { reason } else { status },
    });
    if ending == Ending::Cut {
        let marks = [(status, "\"completed\""), (details, "null")]
            .into_iter()
            .chain(kind.zip(Some("\"response.completed\"")));
        marks.for_each(|(node, with)| {
            tell(Fact::CutMark {
                choice: 0,
                node,
                with,
            })
        });
    }
}

fn is_client_call(kind: &[u8]) -> bool {
    kind == b"function_call"
        || OTHER_CLIENT_CALLS
            .iter()
            .any(|other| other.as_bytes() == kind)
}

fn read_item<'a>(item: Node<'a>, place: Place, form: Form, tell: Tell<'_, 'a>) {
    let [kind, name, arguments, content, phase, status] =
        item.pick(["type", "name", "arguments", "content", "phase", "status"]);
    match &*kind.text() {
        b"message" => {
            tell(Fact::Message {
                place,
                commentary: is(phase, "commentary"),
            });
            for (node, number) in content.elements().zip(0..) {
                let place = Place {
                    part: Some(number),
                    ..place
                };
                tell(Fact::Listed { place, node });
                read_part(node, place, form, tell);
            }
            if is(status, "incomplete") {
                tell(Fact::CutMark {
                    choice: 0,
                    node: status,
                    with: "\"completed\"",
                });
            }
        }
        b"function_call" => {
            let holder = Some(Holder {
                object: item,
                key: "arguments",
                form: Form::Whole,
            });
            tell(Fact::Call {
                place,
                id: None,
                name,
                holder,
            });
            tell(Fact::Arguments {
                place,
                node: arguments,
                form,
            });
        }
        kind if is_client_call(kind) => tell(Fact::Call {
            place,
            id: None,
            name,
            holder: None,
        }),
        kind if kind.ends_with(b"_call") => tell(Fact::ServerTool { place }),
        _ => {}
    }
}

fn read_part<'a>(part: Node<'a>, place: Place, form: Form, tell: Tell<'_, 'a>) {
    let [kind, text, logprobs, annotations] =
        part.pick(["type", "text", "logprobs", "annotations"]);
    match &*kind.text() {
        b"output_text" => {
            tell(Fact::Answer {
                place,
                node: text,
                form,
            });
            Fact::stale(0, logprobs, "[]", tell);
            Fact::stale(0, annotations, "[]", tell);
        }
        b"refusal" => tell(Fact::Refusal { choice: 0 }),
        _ => {}
    }
}
