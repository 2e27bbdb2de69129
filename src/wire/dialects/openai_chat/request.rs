//! The paths and the requests of OpenAI Chat Completions.

use serde_json::{Value, json};

use super::OpenAiChat;
use crate::json::{Kind, Node, Outline};
use crate::wire::asks::{Asks, OfferedTool, SchemaSource, ToolChoice, prefill};
use crate::wire::correction::{Correction, texts};
use crate::wire::edit::Edits;
use crate::wire::format::Endpoint;

impl Endpoint for OpenAiChat {
    fn name(&self) -> &'static str {
        "openai-chat"
    }

    fn api(&self) -> &'static str {
        "openai"
    }

    fn generates_at(&self, path: &str) -> bool {
        path.ends_with("/chat/completions")
    }

    /// It gets what no other dialect claims.
    fn claims(&self, _: &str, _: &dyn Fn(&str) -> bool) -> bool {
        false
    }

    fn names_stored(&self, path: &str) -> bool {
        path.contains("/chat/completions/")
    }

    fn model_list(&self, models: &[&str]) -> Value {
        let model = |id| json!({"id": id, "object": "model", "created": 0, "owned_by": "jsonheal"});
        json!({"object": "list", "data": Vec::from_iter(models.iter().map(model))})
    }

    fn correct(&self, body: Node<'_>, correction: &Correction<'_>, edits: &mut Edits) {
        // DeepSeek, Kimi and Gemini want the reasoning of a turn with calls back.
        if !correction.has_calls_with_ids()
            || correction.has_reasoning
            || body.get("functions").exists()
        {
            return correction.add_to(body, "messages", &correction.plain_messages(), edits);
        }
        let mut calls = Vec::new();
        let mut messages = Vec::new();
        for call in &correction.calls {
            let function = json!({"name": call.name, "arguments": call.arguments});
            calls.push(json!({"id": call.id, "type": "function", "function": function}));
            messages.push(json!({"role": "tool", "tool_call_id": call.id, "content": call.result}));
        }
        let turn = json!({"role": "assistant", "content": correction.text, "tool_calls": calls});
        messages.insert(0, turn);
        correction.add_to(body, "messages", &texts(&messages), edits);
    }

    fn request_outline(&self) -> Outline {
        Outline {
            members_of: &[
                "function",
                "tools",
                "custom",
                "functions",
                "tool_choice",
                "allowed_tools",
                "function_call",
                "response_format",
                "json_schema",
                "structured_outputs",
            ],
            elements_of: &["messages", "stop"],
        }
    }

    fn read_request<'a>(&self, _: &str, body: Node<'a>) -> Asks<'a> {
        let [model, stream, messages, stop, continues] = body.pick([
            "model",
            "stream",
            "messages",
            "stop",
            "continue_final_message",
        ]);
        let mut asks = Asks {
            model: Some(model),
            is_stream: stream.kind() == Kind::True,
            stop_sequences: stop.has_text() || stop.elements().next().is_some(),
            ..Asks::default()
        };
        if continues.kind() == Kind::True {
            asks.prefill = prefill(messages);
        }
        read_format(body, &mut asks);
        read_tools(body, &mut asks);
        asks
    }
}

fn read_format<'a>(body: Node<'a>, asks: &mut Asks<'a>) {
    let [format, structured, guided, own] = body.pick([
        "response_format",
        "structured_outputs",
        "guided_json",
        "json_schema",
    ]);
    if matches!(&*format.get("type").text(), b"json_object" | b"json_schema") {
        asks.json = true;
        // llama.cpp and Together also take the schema one level up.
        asks.schema = SchemaSource::first_of([
            format.get("json_schema").get("schema"),
            format.get("schema"),
        ]);
    }
    // vLLM and llama.cpp have members of their own.
    asks.schema = asks.schema.or(SchemaSource::first_of([
        structured.get("json"),
        guided,
        own,
    ]));
    asks.json |= asks.schema.is_some() || structured.get("json_object").kind() == Kind::True;
}

/// Reads `tools`, a shape that other APIs have taken over, and the older `functions`.
pub(in crate::wire::dialects) fn read_tools<'a>(body: Node<'a>, asks: &mut Asks<'a>) {
    let [tools, functions, choice, legacy_choice] =
        body.pick(["tools", "functions", "tool_choice", "function_call"]);
    let definition = |tool: Node<'a>| {
        tool.pick(["function", "custom"])
            .into_iter()
            .find(|node| node.exists())
    };
    asks.tools.reserve(tools.elements().count());
    for tool in tools
        .elements()
        .map(definition)
        .chain(functions.elements().map(Some))
    {
        let Some(tool) = tool else {
            asks.has_unlisted_tools = true;
            continue;
        };
        let [name, parameters] = tool.pick(["name", "parameters"]);
        asks.tools.push(OfferedTool {
            namespace: None,
            name,
            schema: SchemaSource::first_of([parameters]),
        });
    }
    asks.has_legacy_calls = functions.elements().next().is_some();

    let allowed = choice.get("allowed_tools");
    let mode = [choice, allowed.get("mode"), legacy_choice]
        .into_iter()
        .find(|mode| mode.is_string());
    asks.tool_choice = match &*mode.map(Node::text).unwrap_or_default() {
        b"none" => ToolChoice::None,
        b"required" | b"any" if !asks.has_unlisted_tools => ToolChoice::Required,
        _ => ToolChoice::Auto,
    };
    let names = allowed.get("tools").elements().filter_map(definition);
    asks.allowed_tools
        .extend(names.map(|tool| tool.get("name")));
    let forced = definition(choice).unwrap_or(legacy_choice).get("name");
    if forced.has_text() {
        asks.tool_choice = ToolChoice::Named;
        asks.allowed_tools.push(forced);
    }
}
