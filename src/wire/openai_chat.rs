//! OpenAI Chat Completions, and its look-alikes.

use serde_json::{Value, json};
use smallvec::SmallVec;

use super::{
    Asks, Edits, Ending, Fact, Form, Format, Framing, Holder, Item, Place, Tell, count, is,
    tell_error,
};
use crate::json::{Kind, Node};
use crate::report::Usage;
use crate::schema::Language::JsonSchema;

pub(super) struct OpenAiChat;

impl Format for OpenAiChat {
    fn serves(&self, path: &str) -> bool {
        path.ends_with("/chat/completions")
    }

    fn recognises(&self, root: Node<'_>) -> bool {
        root.get("choices").kind() == Kind::Array
    }

    fn framing(&self) -> Framing {
        Framing::DataThenDone
    }

    fn read_event<'a>(&self, event: Node<'a>, tell: Tell<'_, 'a>) {
        read(event, true, tell);
    }

    fn read_body<'a>(&self, body: Node<'a>, tell: Tell<'_, 'a>) {
        read(body, false, tell);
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

    fn asks<'a>(&self, request: Node<'a>) -> Asks<'a> {
        let [format, tools, functions, choice, old_choice, stop] = request.pick([
            "response_format",
            "tools",
            "functions",
            "tool_choice",
            "function_call",
            "stop",
        ]);
        let described = |tool: Node<'a>| {
            tool.pick(["function", "custom"])
                .into_iter()
                .find(|kind| kind.exists())
        };
        let functions = tools
            .elements()
            .filter_map(described)
            .chain(functions.elements());
        let named = format.get("json_schema").get("schema");
        Asks {
            json: matches!(&*format.get("type").text(), b"json_object" | b"json_schema"),
            // llama.cpp and Together also take the schema one level up.
            schema: Some((
                if named.exists() {
                    named
                } else {
                    format.get("schema")
                },
                JsonSchema,
            )),
            tools: functions
                .map(|function| {
                    (
                        function.get("name"),
                        (function.get("parameters"), JsonSchema),
                    )
                })
                .collect(),
            forces_tool: matches!(&*choice.text(), b"required" | b"any")
                || matches!(&*choice.get("type").text(), b"function" | b"custom")
                || is(choice.get("allowed_tools").get("mode"), "required")
                || old_choice.kind() == Kind::Object,
            stop_sequences: stop.has_text() || stop.elements().next().is_some(),
        }
    }

    fn supply(&self, message: Node<'_>, _: bool, answer: &str, _: u64, edits: &mut Edits) {
        match message.get("content") {
            parts if parts.kind() == Kind::Array => {
                edits.append(parts, json!({"type": "text", "text": answer}).to_string())
            }
            _ => edits.set(message, "content", json!(answer).to_string()),
        }
    }

    fn cut_short(&self, _: &mut dyn Iterator<Item = Value>, last: &Value, _: &str) -> String {
        let index = last["choices"][0]["index"].as_u64().unwrap_or(0);
        let mut event = last.clone();
        event["choices"] = json!([{"index": index, "delta": {}, "finish_reason": "length"}]);
        self.frame(&event) + "data: [DONE]\n\n"
    }

    fn error(&self, status: u16, message: &str, _: bool) -> Value {
        let kind = if status < 500 {
            "invalid_request_error"
        } else {
            "server_error"
        };
        json!({"error": {"message": message, "type": kind, "param": null, "code": "jsonheal"}})
    }
}

fn read<'a>(root: Node<'a>, in_stream: bool, tell: Tell<'_, 'a>) {
    let [choices, usage, error, object] = root.pick(["choices", "usage", "error", "object"]);
    tell_error(if is(object, "error") { root } else { error }, tell);
    if usage.exists() {
        tell(Fact::Usage(usage));
    }
    for (position, choice) in choices.elements().enumerate() {
        let [
            index,
            delta,
            message,
            mirror,
            logprobs,
            reason,
            error,
            offsets,
        ] = choice.pick([
            "index",
            "delta",
            "message",
            "text",
            "logprobs",
            "finish_reason",
            "error",
            "content_filter_offsets",
        ]);
        let number = index
            .as_u64()
            .unwrap_or(if in_stream { 0 } else { position as u64 });
        let place = Place::of_choice(number);
        read_message(
            if in_stream { delta } else { message },
            number,
            in_stream,
            tell,
        );
        if mirror.is_string() {
            tell(Fact::Answer {
                place,
                node: mirror,
                form: Form::Mirror,
            });
        }
        if in_stream && message.exists() {
            tell(Fact::Answer {
                place,
                node: message.get("content"),
                form: Form::Echo,
            });
        }
        Fact::stale(number, logprobs, "null", tell);
        Fact::stale(number, offsets, "null", tell);
        tell_error(error, tell);
        if reason.has_text() {
            read_finish(choice, number, reason, tell);
        }
    }
}

fn read_message<'a>(message: Node<'a>, choice: u64, in_stream: bool, tell: Tell<'_, 'a>) {
    if message.kind() != Kind::Object {
        return;
    }
    let [
        content,
        refusal,
        calls,
        old_call,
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
    tell(Fact::Vacancy {
        choice,
        node: message,
    });
    if content.is_string() {
        tell(Fact::Answer {
            place,
            node: content,
            form: Form::Delta,
        });
    }
    for part in content.elements() {
        let [kind, text, thinking] = part.pick(["type", "text", "thinking"]);
        match &*kind.text() {
            b"text" => tell(Fact::Answer {
                place,
                node: text,
                form: Form::Delta,
            }),
            b"refusal" => tell(Fact::Refusal { choice }),
            _ => thinking
                .elements()
                .for_each(|thought| tell(Fact::Progress(thought.get("text")))),
        }
    }
    let detail = details.elements().next().map(|detail| detail.get("text"));
    if let Some(node) = [reasoning, other_reasoning]
        .into_iter()
        .chain(detail)
        .find(|node| node.has_text())
    {
        tell(Fact::Progress(node));
    }
    if refusal.has_text() {
        tell(Fact::Refusal { choice });
    }
    for (position, call) in calls.elements().enumerate() {
        let [index, id, function, custom] = call.pick(["index", "id", "function", "custom"]);
        let number = if in_stream {
            index.as_u64()
        } else {
            Some(position as u64)
        };
        let place = Place {
            item: number.map_or(Item::Unnumbered, Item::Numbered),
            ..place
        };
        if function.kind() == Kind::Object {
            read_function(function, place, Some(id), tell);
        } else if custom.exists() {
            tell(Fact::Call {
                place,
                id: Some(id),
                name: custom.get("name"),
                holder: None,
            });
            tell(Fact::Progress(custom.get("input")));
        }
    }
    if old_call
        .members()
        .any(|(_, value)| value.exists() && value.raw() != b"\"\"")
    {
        read_function(
            old_call,
            Place {
                item: Item::Numbered(u64::MAX),
                ..place
            },
            None,
            tell,
        );
    }
    Fact::stale(choice, annotations, "[]", tell);
}

fn read_function<'a>(function: Node<'a>, place: Place, id: Option<Node<'a>>, tell: Tell<'_, 'a>) {
    let [name, node] = function.pick(["name", "arguments"]);
    let holder = Some(Holder {
        object: function,
        key: "arguments",
        form: Form::Delta,
    });
    tell(Fact::Call {
        place,
        id,
        name,
        holder,
    });
    if node.exists() {
        tell(Fact::Arguments {
            place,
            node,
            form: if node.is_string() {
                Form::Delta
            } else {
                Form::Value
            },
        });
    }
}

fn read_finish<'a>(choice: Node<'a>, number: u64, reason: Node<'a>, tell: Tell<'_, 'a>) {
    let lower_case =
        |word: &[u8]| SmallVec::<[u8; 32]>::from_iter(word.iter().map(u8::to_ascii_lowercase));
    let ending_of = |reason: Node<'_>| match &lower_case(&reason.text())[..] {
        b"stop" | b"eos" | b"eos_token" | b"end_turn" | b"tool_calls" | b"function_call" => {
            Some(Ending::Stop)
        }
        b"stop_sequence" => Some(Ending::Unclear),
        b"length" | b"model_length" | b"max_tokens" | b"max_output_tokens" => Some(Ending::Cut),
        b"content_filter" | b"safety" | b"refusal" | b"recitation" | b"sensitive" => {
            Some(Ending::Filtered)
        }
        b"error" | b"insufficient_system_resource" | b"abort" | b"network_error" => {
            Some(Ending::ProviderFailed)
        }
        _ => None,
    };
    // OpenRouter can hide a cut-off behind its own reason, and vLLM names the stop sequence that matched.
    let [native, matched] = choice.pick(["native_finish_reason", "stop_reason"]);
    match (ending_of(reason), ending_of(native)) {
        (Some(Ending::Stop), Some(ending)) if ending != Ending::Stop => {
            Fact::finish(number, ending, native, "\"stop\"", tell)
        }
        (Some(Ending::Stop), _) if matched.has_text() => {
            Fact::finish(number, Ending::Unclear, reason, "", tell)
        }
        (ending, _) => Fact::finish(
            number,
            ending.unwrap_or(Ending::Unclear),
            reason,
            "\"stop\"",
            tell,
        ),
    }
}
