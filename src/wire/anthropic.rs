//! Anthropic Messages.

use serde_json::{Value, json};

use super::{
    Asks, Edits, Ending, Fact, Form, Format, Framing, Holder, Item, Place, Tell, count, is,
    tell_error,
};
use crate::json::{Kind, Node};
use crate::report::Usage;
use crate::schema::Language::JsonSchema;

pub(super) struct Anthropic;

impl Format for Anthropic {
    fn serves(&self, path: &str) -> bool {
        // OpenAI has `/threads/{id}/messages`.
        path.ends_with("/messages") && !path.contains("/threads/")
    }

    fn recognises(&self, root: Node<'_>) -> bool {
        let kind = root.get("type").text();
        kind.starts_with(b"message") || kind.starts_with(b"content_block_")
    }

    fn framing(&self) -> Framing {
        Framing::NamedEvents
    }

    fn read_event<'a>(&self, event: Node<'a>, tell: Tell<'_, 'a>) {
        let [kind, index, delta, error] = event.pick(["type", "index", "delta", "error"]);
        tell_error(
            if is(kind, "error") && !error.exists() {
                event
            } else {
                error
            },
            tell,
        );
        let place = Place::of_item(Item::Numbered(count(index)));
        if index.exists() {
            tell(Fact::About(place));
            tell(Fact::Number { place, node: index });
        }
        match &*kind.text() {
            b"content_block_delta" => {
                let [kind, text, arguments, thinking] =
                    delta.pick(["type", "text", "partial_json", "thinking"]);
                tell(match &*kind.text() {
                    b"text_delta" => Fact::Answer {
                        place,
                        node: text,
                        form: Form::Delta,
                    },
                    b"input_json_delta" => Fact::Arguments {
                        place,
                        node: arguments,
                        form: Form::Delta,
                    },
                    _ => Fact::Progress(thinking),
                });
            }
            b"content_block_start" => read_block(event.get("content_block"), place, tell),
            b"message_start" => read_message(event.get("message"), tell),
            b"message_delta" => {
                tell(Fact::Vacancy {
                    choice: 0,
                    node: event,
                });
                read_usage_and_stop(event.get("usage"), delta.get("stop_reason"), tell);
            }
            b"message_stop" => tell(Fact::End),
            _ => {}
        }
    }

    fn read_body<'a>(&self, body: Node<'a>, tell: Tell<'_, 'a>) {
        tell_error(body.get("error"), tell);
        tell(Fact::Vacancy {
            choice: 0,
            node: body,
        });
        read_message(body, tell);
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

    fn asks<'a>(&self, request: Node<'a>) -> Asks<'a> {
        let [config, old_format, tools, choice] =
            request.pick(["output_config", "output_format", "tools", "tool_choice"]);
        let format = Some(config.get("format"))
            .filter(|format| format.exists())
            .unwrap_or(old_format);
        let is_ours = |tool: &Node<'_>| tool.get("input_schema").exists();
        let forces_tool = match &*choice.get("type").text() {
            b"any" => tools.elements().all(|tool| is_ours(&tool)),
            b"tool" => tools
                .elements()
                .filter(is_ours)
                .any(|tool| tool.get("name").text() == choice.get("name").text()),
            _ => false,
        };
        Asks {
            json: is(format.get("type"), "json_schema"),
            schema: Some((format.get("schema"), JsonSchema)),
            tools: tools
                .elements()
                .filter(is_ours)
                .map(|tool| (tool.get("name"), (tool.get("input_schema"), JsonSchema)))
                .collect(),
            forces_tool,
            // A stop sequence has a finish reason of its own.
            stop_sequences: false,
        }
    }

    fn supply(
        &self,
        vacancy: Node<'_>,
        in_stream: bool,
        answer: &str,
        index: u64,
        edits: &mut Edits,
    ) {
        if !in_stream {
            return edits.push_to(
                vacancy,
                "content",
                json!({"type": "text", "text": answer}).to_string(),
            );
        }
        let events = [
            json!({"type": "content_block_start", "index": index, "content_block": {"type": "text", "text": ""}}),
            json!({"type": "content_block_delta", "index": index, "delta": {"type": "text_delta", "text": answer}}),
            json!({"type": "content_block_stop", "index": index}),
        ];
        edits.before = events.iter().map(|event| self.frame(event)).collect();
    }

    fn cut_short(&self, earlier: &mut dyn Iterator<Item = Value>, last: &Value, _: &str) -> String {
        // The SDKs need a count, and the one from the start is the only one known.
        let output_tokens = earlier
            .filter_map(|event| event["message"]["usage"]["output_tokens"].as_u64())
            .next()
            .unwrap_or(0);
        let delta = json!({"stop_reason": "max_tokens", "stop_sequence": null});
        let events = [
            json!({"type": "content_block_stop", "index": last["index"]}),
            json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": output_tokens}}),
            json!({"type": "message_stop"}),
        ];
        events.iter().map(|event| self.frame(event)).collect()
    }

    fn error(&self, status: u16, message: &str, _: bool) -> Value {
        let kind = match status {
            401 => "authentication_error",
            403 => "permission_error",
            404 => "not_found_error",
            413 => "request_too_large",
            ..500 => "invalid_request_error",
            _ => "api_error",
        };
        json!({"type": "error", "error": {"type": kind, "message": message}})
    }
}

fn read_message<'a>(message: Node<'a>, tell: Tell<'_, 'a>) {
    let [content, usage, reason] = message.pick(["content", "usage", "stop_reason"]);
    for (node, number) in content.elements().zip(0..) {
        let place = Place::of_item(Item::Numbered(number));
        tell(Fact::Listed { place, node });
        read_block(node, place, tell);
    }
    read_usage_and_stop(usage, reason, tell);
}

fn read_block<'a>(block: Node<'a>, place: Place, tell: Tell<'_, 'a>) {
    let [kind, text, name, input] = block.pick(["type", "text", "name", "input"]);
    match &*kind.text() {
        b"text" => {
            tell(Fact::Message {
                place,
                commentary: false,
            });
            tell(Fact::Answer {
                place,
                node: text,
                form: Form::Delta,
            });
        }
        b"tool_use" => {
            let holder = Some(Holder {
                object: block,
                key: "input",
                form: Form::Value,
            });
            tell(Fact::Call {
                place,
                id: None,
                name,
                holder,
            });
            // In a stream, `{}` only holds the place of the deltas.
            if input.exists() && (input.kind() != Kind::Object || input.members().next().is_some())
            {
                tell(Fact::Arguments {
                    place,
                    node: input,
                    form: Form::Value,
                });
            }
        }
        kind if kind.ends_with(b"_tool_use") => tell(Fact::ServerTool { place }),
        _ => {}
    }
}

fn read_usage_and_stop<'a>(usage: Node<'a>, reason: Node<'a>, tell: Tell<'_, 'a>) {
    if usage.exists() {
        tell(Fact::Usage(usage));
    }
    let ending = match &*reason.text() {
        b"" => return,
        b"end_turn" | b"tool_use" => Ending::Stop,
        b"max_tokens" | b"model_context_window_exceeded" => Ending::Cut,
        b"refusal" => Ending::Filtered,
        b"pause_turn" | b"compaction" => Ending::Paused,
        b"schema_enforcement_failed" => Ending::ModelFailed,
        _ => Ending::Unclear,
    };
    Fact::finish(0, ending, reason, "\"end_turn\"", tell);
}
