//! Gemini `generateContent`. Each event of a stream has the shape of a whole body.

use serde_json::{Value, json};

use super::{
    Asks, Edits, Ending, Fact, Form, Format, Framing, Holder, Place, SchemaSource, Tell, count,
    tell_error,
};
use crate::json::{Kind, Node};
use crate::report::Usage;
use crate::schema::Language::{JsonSchema, OpenApi};

pub(super) struct Gemini;

impl Format for Gemini {
    fn serves(&self, path: &str) -> bool {
        path.ends_with(":generateContent") || path.ends_with(":streamGenerateContent")
    }

    fn recognises(&self, root: Node<'_>) -> bool {
        let response = root.elements().next().unwrap_or(root);
        response
            .pick(["candidates", "promptFeedback", "usageMetadata"])
            .iter()
            .any(|member| member.exists())
    }

    fn framing(&self) -> Framing {
        Framing::DataOnly
    }

    fn read_event<'a>(&self, event: Node<'a>, tell: Tell<'_, 'a>) {
        let [candidates, usage, feedback, error] =
            event.pick(["candidates", "usageMetadata", "promptFeedback", "error"]);
        tell_error(error, tell);
        if usage.exists() {
            tell(Fact::Usage(usage));
        }
        if feedback.get("blockReason").exists() {
            tell(Fact::Finish {
                choice: 0,
                ending: Ending::Filtered,
                reason: feedback.get("blockReason"),
            });
        }
        candidates
            .elements()
            .for_each(|candidate| read_candidate(candidate, tell));
    }

    /// Without `alt=sse`, a stream is one array of its events.
    fn read_body<'a>(&self, body: Node<'a>, tell: Tell<'_, 'a>) {
        body.elements()
            .chain([body])
            .for_each(|event| self.read_event(event, tell));
    }

    fn usage(&self, usage: Node<'_>, _: Usage) -> Usage {
        let of = |key| count(usage.get(key));
        Usage {
            input_tokens: of("promptTokenCount").saturating_add(of("toolUsePromptTokenCount")),
            output_tokens: of("candidatesTokenCount").saturating_add(of("thoughtsTokenCount")),
            cached_tokens: of("cachedContentTokenCount"),
            reasoning_tokens: of("thoughtsTokenCount"),
        }
    }

    fn asks<'a>(&self, request: Node<'a>) -> Asks<'a> {
        let config = field(request, "generationConfig");
        let names_json = |mime: Node<'_>| mime.text().to_ascii_lowercase().ends_with(b"json");
        let format = one_or_many(field(config, "responseFormat")).map(|format| format.get("text"));
        let format = format
            .into_iter()
            .find(|&text| names_json(field(text, "mimeType")));
        let functions = one_or_many(request.get("tools"))
            .flat_map(|tool| field(tool, "functionDeclarations").elements());
        let mode = field(field(request, "toolConfig"), "functionCallingConfig").get("mode");
        Asks {
            json: format.is_some() || names_json(field(config, "responseMimeType")),
            schema: Some(match format {
                Some(format) => (format.get("schema"), JsonSchema),
                None => schema(config, "responseJsonSchema", "responseSchema"),
            }),
            tools: functions
                .map(|function| {
                    (
                        function.get("name"),
                        schema(function, "parametersJsonSchema", "parameters"),
                    )
                })
                .collect(),
            forces_tool: mode.text().eq_ignore_ascii_case(b"ANY"),
            stop_sequences: field(config, "stopSequences").elements().next().is_some(),
        }
    }

    fn supply(&self, candidate: Node<'_>, _: bool, answer: &str, _: u64, edits: &mut Edits) {
        let part = json!({"text": answer});
        match candidate.get("content") {
            content if content.kind() == Kind::Object => {
                edits.push_to(content, "parts", part.to_string())
            }
            _ => edits.set(
                candidate,
                "content",
                json!({"role": "model", "parts": [part]}).to_string(),
            ),
        }
    }

    fn cut_short(&self, _: &mut dyn Iterator<Item = Value>, last: &Value, _: &str) -> String {
        let index = last["candidates"][0]["index"].as_u64().unwrap_or(0);
        let content = json!({"role": "model", "parts": [{"text": ""}]});
        let mut event = last.clone();
        event["candidates"] =
            json!([{"index": index, "content": content, "finishReason": "MAX_TOKENS"}]);
        self.frame(&event)
    }

    fn error(&self, code: u16, message: &str, _: bool) -> Value {
        let status = match code {
            401 => "UNAUTHENTICATED",
            403 => "PERMISSION_DENIED",
            404 => "NOT_FOUND",
            ..500 => "INVALID_ARGUMENT",
            _ => "UNAVAILABLE",
        };
        json!({"error": {"code": code, "message": message, "status": status}})
    }
}

fn read_candidate<'a>(candidate: Node<'a>, tell: Tell<'_, 'a>) {
    let [index, content, reason, grounding, citations, logprobs] = candidate.pick([
        "index",
        "content",
        "finishReason",
        "groundingMetadata",
        "citationMetadata",
        "logprobsResult",
    ]);
    let choice = count(index);
    let place = Place::of_choice(choice);
    for part in content.get("parts").elements() {
        let [text, thought, call, code, tool] = part.pick([
            "text",
            "thought",
            "functionCall",
            "executableCode",
            "toolCall",
        ]);
        if text.is_string() && thought.kind() == Kind::True {
            tell(Fact::Progress(text));
        } else if text.is_string() {
            tell(Fact::Answer {
                place,
                node: text,
                form: Form::Delta,
            });
        } else if call.kind() == Kind::Object {
            let [name, node, pairs, continues] =
                call.pick(["name", "args", "partialArgs", "willContinue"]);
            tell(Fact::Call {
                place,
                id: None,
                name,
                holder: Some(Holder {
                    object: call,
                    key: "args",
                    form: Form::Value,
                }),
            });
            if node.exists() {
                tell(Fact::Arguments {
                    place,
                    node,
                    form: Form::Value,
                });
            }
            tell(Fact::ArgumentPairs {
                place,
                pairs,
                continues: continues.kind() == Kind::True,
            });
        } else if code.exists() || tool.exists() {
            tell(Fact::ServerTool { place });
        }
    }
    Fact::stale(choice, grounding.get("groundingSupports"), "[]", tell);
    Fact::stale(choice, citations, "{}", tell);
    Fact::stale(choice, logprobs, "{}", tell);
    if candidate.kind() == Kind::Object && reason.exists() {
        tell(Fact::Vacancy {
            choice,
            node: candidate,
        });
        // Vertex sends the numbers of its enums on request.
        let ending = match (&*reason.text(), reason.as_u64()) {
            (b"STOP", _) | (_, Some(1)) => Ending::Stop,
            (b"MAX_TOKENS" | b"CONTINUATION", _) | (_, Some(2)) => Ending::Cut,
            (name, _)
                if FILTERS
                    .iter()
                    .any(|filter| name.ends_with(filter.as_bytes())) =>
            {
                Ending::Filtered
            }
            (_, Some(3 | 4 | 6..=8 | 10)) => Ending::Filtered,
            (b"OTHER", _) | (_, Some(5)) => Ending::ProviderFailed,
            _ => Ending::ModelFailed,
        };
        Fact::finish(
            choice,
            ending,
            reason,
            if reason.is_string() { "\"STOP\"" } else { "1" },
            tell,
        );
    }
}

/// The ends of the finish reasons that mean a filter; some also come with `IMAGE_` in front.
const FILTERS: &[&str] = &[
    "SAFETY",
    "RECITATION",
    "LANGUAGE",
    "BLOCKLIST",
    "PROHIBITED_CONTENT",
    "SPII",
    "MODEL_ARMOR",
    "ESCALATION",
    "PUP_LIMITED_DISABLED",
];

/// A member of a request, which may be spelled in snake case.
fn field<'a>(object: Node<'a>, camel_case: &str) -> Node<'a> {
    let snake_case = |letter: char| {
        letter
            .is_ascii_uppercase()
            .then_some('_')
            .into_iter()
            .chain([letter.to_ascii_lowercase()])
    };
    let [camel, snake] = object.pick([
        camel_case,
        &camel_case.chars().flat_map(snake_case).collect::<String>(),
    ]);
    if camel.exists() { camel } else { snake }
}

fn schema<'a>(object: Node<'a>, json_schema: &str, open_api: &str) -> SchemaSource<'a> {
    match field(object, json_schema) {
        schema if schema.exists() => (schema, JsonSchema),
        _ => (field(object, open_api), OpenApi),
    }
}

fn one_or_many(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    node.elements().chain([node])
}
