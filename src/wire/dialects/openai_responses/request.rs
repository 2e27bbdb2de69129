//! The paths and the requests of OpenAI Responses.

use memchr::memmem;
use serde_json::{Value, json};

use super::OpenAiResponses;
use crate::json::{Kind, Node, Outline};
use crate::wire::asks::{Asks, OfferedTool, SchemaSource, ToolChoice};
use crate::wire::correction::{Correction, texts};
use crate::wire::dialects::openai_chat::OpenAiChat;
use crate::wire::edit::Edits;
use crate::wire::format::Endpoint;

impl Endpoint for OpenAiResponses {
    fn name(&self) -> &'static str {
        "openai-responses"
    }

    fn api(&self) -> &'static str {
        OpenAiChat.api()
    }

    fn generates_at(&self, path: &str) -> bool {
        path.ends_with("/responses")
    }

    fn claims(&self, path: &str, _: &dyn Fn(&str) -> bool) -> bool {
        self.names_stored(path)
    }

    fn names_stored(&self, path: &str) -> bool {
        path.contains("/responses/") || path.contains("/conversations/")
    }

    fn model_list(&self, models: &[&str]) -> Value {
        OpenAiChat.model_list(models)
    }

    fn correct(&self, body: Node<'_>, correction: &Correction<'_>, edits: &mut Edits) {
        let mut items = correction.plain_messages();
        if correction.has_calls_with_ids() {
            // An item without an `id` needs no reasoning item before it.
            let calls = correction.calls.iter().map(|call| {
                json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments})
            });
            let results = correction.calls.iter().map(|call| {
                json!({"type": "function_call_output", "call_id": call.id, "output": call.result})
            });
            items = texts(&Vec::from_iter(calls.chain(results)));
        }
        let input = body.get("input");
        if input.is_string() {
            let text = String::from_utf8_lossy(input.raw());
            items.insert(0, format!(r#"{{"role":"user","content":{text}}}"#));
        }
        correction.add_to(body, "input", &items, edits);
    }

    fn request_outline(&self) -> Outline {
        Outline {
            members_of: &[
                "tools",
                "text",
                "format",
                "tool_choice",
                "prompt_cache_options",
            ],
            elements_of: &[],
        }
    }

    fn read_request<'a>(&self, _: &str, body: Node<'a>) -> Asks<'a> {
        let [model, stream, text, cache] =
            body.pick(["model", "stream", "text", "prompt_cache_options"]);
        let format = text.get("format");
        let json = matches!(&*format.get("type").text(), b"json_object" | b"json_schema");
        let [previous, conversation] = body.pick(["previous_response_id", "conversation"]);
        let mut asks = Asks {
            names_stored: previous.exists() || conversation.exists(),
            changes_stored: conversation.exists(),
            model: Some(model),
            is_stream: stream.kind() == Kind::True,
            json,
            schema: SchemaSource::first_of([format.get("schema")]).filter(|_| json),
            wants_no_answer: cache.get("prewarm").kind() == Kind::True,
            ..Asks::default()
        };
        read_tools(body, &mut asks);
        asks
    }
}

fn read_tools<'a>(body: Node<'a>, asks: &mut Asks<'a>) {
    let [tools, choice, input, prompt] = body.pick(["tools", "tool_choice", "input", "prompt"]);
    let is_clients = |tool: Node<'_>| matches!(&*tool.get("type").text(), b"function" | b"custom");
    let mut has_server_tools = false;
    for entry in tools.elements() {
        let kind = entry.get("type");
        has_server_tools |= !is_clients(entry) && !kind.is("namespace");
        asks.has_unlisted_tools |= kind.is("tool_search");
        // A namespace holds its tools.
        for tool in entry
            .get("tools")
            .elements()
            .chain([entry])
            .filter(|&tool| is_clients(tool))
        {
            let [name, parameters] = tool.pick(["name", "parameters"]);
            let namespace = kind.is("namespace").then(|| entry.get("name"));
            asks.tools.push(OfferedTool {
                name,
                namespace,
                schema: SchemaSource::first_of([parameters]),
            });
        }
    }
    // A stored prompt and some items of the input can bring tools along.
    asks.has_unlisted_tools |= prompt.exists() || memmem::find(input.raw(), b"\"tools\"").is_some();

    let mode = if choice.is_string() {
        choice
    } else {
        choice.get("mode")
    };
    let allowed = choice
        .get("tools")
        .elements()
        .chain([choice])
        .filter(|&tool| is_clients(tool));
    asks.allowed_tools
        .extend(allowed.map(|tool| tool.get("name")));
    asks.tool_choice = match &*mode.text() {
        _ if is_clients(choice) => ToolChoice::Named,
        b"none" => ToolChoice::None,
        // A server tool satisfies `required` too.
        b"required" if !has_server_tools => ToolChoice::Required,
        _ => ToolChoice::Auto,
    };
}
