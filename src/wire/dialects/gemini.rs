//! Gemini `generateContent`. Each event of a stream has the shape of a whole body.

use std::ops::Range;

use serde_json::{Value, json};

use super::{count, gemini_pairs, quoted, with_member};
use crate::finish::Finish;
use crate::json::{Kind, Node, Outline};
use crate::report::Usage;
use crate::schema::Language;
use crate::wire::asks::{Asks, OfferedTool, SchemaSource, ToolChoice};
use crate::wire::correction::Correction;
use crate::wire::edit::Edits;
use crate::wire::fact::{
    Emit, Fact, Form, Grouping, Input, Mention, Place, emit_error, emit_stale, emit_usage,
};
use crate::wire::field::Field;
use crate::wire::format::{Addition, Endpoint, Format, MendedCall, OpenChoice, Sent, Shape};
use crate::wire::framing::{Framing, Sse};

pub(super) struct Gemini;

/// What Google documents as the signature of a call whose own is not at hand.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

impl Endpoint for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn generates_at(&self, path: &str) -> bool {
        self.model_in_path(path).is_some()
    }

    fn claims(&self, path: &str, has_header: &dyn Fn(&str) -> bool) -> bool {
        has_header("x-goog-api-key") || path.contains("/v1beta/")
    }

    fn key_header(&self) -> &'static str {
        "x-goog-api-key"
    }

    fn model_in_path(&self, path: &str) -> Option<Range<usize>> {
        let (resource, verb) = path.rsplit_once(':')?;
        let start = resource.rfind('/')? + 1;
        matches!(verb, "generateContent" | "streamGenerateContent").then_some(start..resource.len())
    }

    fn names_stored(&self, path: &str) -> bool {
        path.contains("/cachedContents/")
    }

    fn model_list(&self, models: &[&str]) -> Value {
        let model = |name| json!({"name": format!("models/{name}"), "supportedGenerationMethods": ["generateContent"]});
        json!({"models": Vec::from_iter(models.iter().map(model))})
    }

    fn correct(&self, body: Node<'_>, correction: &Correction<'_>, edits: &mut Edits) {
        let mut said = Vec::new();
        let mut answered = Vec::new();
        for call in &correction.calls {
            let (name, arguments) = (quoted(call.name), call.arguments);
            said.push(format!(
                r#"{{"functionCall":{{"name":{name},"args":{arguments}}},"thoughtSignature":"{NO_SIGNATURE}"}}"#
            ));
            answered.push(json!({"functionResponse": {"name": call.name, "response": {"error": call.result}}}));
        }
        if said.is_empty() {
            said.push(json!({"text": correction.reply}).to_string());
            answered.push(json!({"text": correction.feedback}));
        }
        let mut contents = vec![
            format!(r#"{{"role":"model","parts":[{}]}}"#, said.join(",")),
            json!({"role": "user", "parts": answered}).to_string(),
        ];
        let lone = body.get("contents");
        if lone.kind() == Kind::Object {
            contents.insert(0, String::from_utf8_lossy(lone.raw()).into());
        }
        correction.add_to(body, "contents", &contents, edits);
    }

    fn request_outline(&self) -> Outline {
        Outline {
            members_of: &[
                "tools",
                "functionDeclarations",
                "function_declarations",
                "generationConfig",
                "generation_config",
                "responseFormat",
                "response_format",
                "text",
                "toolConfig",
                "tool_config",
                "functionCallingConfig",
                "function_calling_config",
            ],
            elements_of: &[
                "stopSequences",
                "stop_sequences",
                "allowedFunctionNames",
                "allowed_function_names",
            ],
        }
    }

    fn read_request<'a>(&self, target: &str, body: Node<'a>) -> Asks<'a> {
        let (_, query) = target.split_once('?').unwrap_or_default();
        let config = member(body, ["generationConfig", "generation_config"]);
        let mut asks = Asks {
            names_stored: member(body, ["cachedContent", "cached_content"]).exists(),
            // Without `alt=sse`, a stream is one array of its events, and counts as a body.
            is_stream: query.split('&').any(|pair| pair == "alt=sse"),
            stop_sequences: member(config, ["stopSequences", "stop_sequences"])
                .elements()
                .next()
                .is_some(),
            ..Asks::default()
        };
        read_format(config, &mut asks);
        read_tools(body, &mut asks);
        asks
    }
}

fn read_format<'a>(config: Node<'a>, asks: &mut Asks<'a>) {
    let names_json = |mime: Node<'_>| mime.text().to_ascii_lowercase().ends_with(b"json");
    let formats = one_or_many(member(config, ["responseFormat", "response_format"]));
    let mut texts = formats.map(|format| format.get("text"));
    if let Some(text) = texts.find(|&text| names_json(member(text, ["mimeType", "mime_type"]))) {
        asks.json = true;
        asks.schema = source(text.get("schema"), Language::GeminiJsonSchema);
    } else if names_json(member(config, ["responseMimeType", "response_mime_type"])) {
        asks.json = true;
        asks.schema = schema(
            member(config, ["responseJsonSchema", "response_json_schema"]),
            member(config, ["responseSchema", "response_schema"]),
        );
    }
}

fn read_tools<'a>(body: Node<'a>, asks: &mut Asks<'a>) {
    // A cache can hold tools, and computer use brings its own functions.
    asks.has_unlisted_tools = asks.names_stored;
    for tool in one_or_many(body.get("tools")) {
        asks.has_unlisted_tools |= member(tool, ["computerUse", "computer_use"]).exists();
        for function in member(tool, ["functionDeclarations", "function_declarations"]).elements() {
            let json_schema = member(function, ["parametersJsonSchema", "parameters_json_schema"]);
            let schema = schema(json_schema, function.get("parameters"));
            asks.tools.push(OfferedTool {
                namespace: None,
                name: function.get("name"),
                schema,
            });
        }
    }
    let config = member(body, ["toolConfig", "tool_config"]);
    let config = member(config, ["functionCallingConfig", "function_calling_config"]);
    asks.allowed_tools
        .extend(member(config, ["allowedFunctionNames", "allowed_function_names"]).elements());
    asks.tool_choice = match &config.get("mode").text().to_ascii_uppercase()[..] {
        b"ANY" => ToolChoice::Required,
        b"NONE" => ToolChoice::None,
        _ => ToolChoice::Auto,
    };
}

/// A member of a request, which may be spelled in camel case or in snake case.
fn member<'a>(object: Node<'a>, spellings: [&str; 2]) -> Node<'a> {
    let [camel, snake] = object.pick(spellings);
    if camel.exists() { camel } else { snake }
}

fn schema<'a>(json_schema: Node<'a>, open_api: Node<'a>) -> Option<SchemaSource<'a>> {
    source(json_schema, Language::GeminiJsonSchema).or(source(open_api, Language::OpenApi))
}

fn source(node: Node<'_>, language: Language) -> Option<SchemaSource<'_>> {
    node.exists().then_some(SchemaSource { node, language })
}

fn one_or_many(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    node.elements().chain([node])
}

impl Format for Gemini {
    fn framing(&self) -> &'static dyn Framing {
        &Sse {
            names_events: false,
            ends_with_done: false,
            allows_comments: false,
        }
    }

    fn needs_terminator(&self) -> bool {
        false
    }

    fn recognises(&self, root: Node<'_>) -> bool {
        let response = root.elements().next().unwrap_or(root);
        response
            .pick(["candidates", "promptFeedback", "usageMetadata"])
            .iter()
            .any(|member| member.exists())
    }

    fn read<'a>(&self, root: Field<'a>, _: Shape, emit: Emit<'_, 'a>) {
        for response in root.elements().chain([root]) {
            let [candidates, usage, feedback, error] =
                response.pick(["candidates", "usageMetadata", "promptFeedback", "error"]);
            emit_error(error, emit);
            emit_usage(usage, emit);
            let reason = feedback.get("blockReason");
            if reason.exists() {
                emit(Fact::Finish {
                    choice: 0,
                    finish: Finish::Filtered,
                    reason,
                });
            }
            for candidate in candidates.elements() {
                read_candidate(candidate, emit);
            }
        }
    }

    fn assemble(&self, pieces: &[u8]) -> Option<Vec<u8>> {
        gemini_pairs::assemble(pieces)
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

    fn mend_call(&self, mention: &Mention<'_>, call: &MendedCall<'_>, edits: &mut Edits) {
        if call.is_first_mention {
            edits.set(mention.object, "name", quoted(call.name));
            if let Some(arguments) = call.missing_arguments {
                edits.set(mention.object, "args", arguments.to_owned());
            }
        }
    }

    fn add(&self, candidate: Field<'_>, _: Shape, addition: &Addition<'_>, edits: &mut Edits) {
        let mut parts = Vec::new();
        parts.extend(
            addition
                .answer
                .map(|answer| json!({"text": answer}).to_string()),
        );
        for call in addition.calls {
            let (name, arguments) = (quoted(&call.name), &call.arguments);
            parts.push(format!(
                r#"{{"functionCall":{{"name":{name},"args":{arguments}}}}}"#
            ));
        }
        match candidate.get("content") {
            content if content.kind() == Kind::Object => edits.extend(content, "parts", &parts),
            _ => edits.set(
                candidate,
                "content",
                format!(r#"{{"role":"model","parts":[{}]}}"#, parts.join(",")),
            ),
        }
    }

    fn delta(&self, last: &Value, text: &str) -> Value {
        let index = last["candidates"][0]["index"].as_u64().unwrap_or(0);
        let content = json!({"role": "model", "parts": [{"text": text}]});
        with_member(
            last,
            "candidates",
            json!([{"index": index, "content": content}]),
        )
    }

    fn ending(&self, sent: &Sent, choice: &OpenChoice<'_>) -> Vec<Value> {
        let content = json!({"role": "model", "parts": [{"text": ""}]});
        let candidates =
            json!([{"index": choice.index, "content": content, "finishReason": "STOP"}]);
        vec![with_member(&sent.last, "candidates", candidates)]
    }

    fn error(&self, status: u16, code: &str, message: &str, _: Shape) -> Value {
        let name = match status {
            401 => "UNAUTHENTICATED",
            403 => "PERMISSION_DENIED",
            404 => "NOT_FOUND",
            ..500 => "INVALID_ARGUMENT",
            _ => "UNAVAILABLE",
        };
        let details =
            json!([{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": code}]);
        json!({"error": {"code": status, "message": message, "status": name, "details": details}})
    }
}

fn read_candidate<'a>(candidate: Field<'a>, emit: Emit<'_, 'a>) {
    let [index, content, reason, grounding, citations, logprobs] = candidate.pick([
        "index",
        "content",
        "finishReason",
        "groundingMetadata",
        "citationMetadata",
        "logprobsResult",
    ]);
    let choice = index.read_u64().unwrap_or(0);
    for part in content.get("parts").elements() {
        read_part(part, Place::of_choice(choice), emit);
    }
    emit_stale(choice, grounding.get("groundingSupports"), "[]", emit);
    emit_stale(choice, citations, "{}", emit);
    emit_stale(choice, logprobs, "{}", emit);
    if let Some(finish) = finish_of(reason) {
        let normal = if reason.is_string() { "\"STOP\"" } else { "1" };
        emit(Fact::Vacancy {
            choice,
            field: candidate,
        });
        emit(Fact::Finish {
            choice,
            finish,
            reason,
        });
        emit(Fact::FinishMark {
            choice,
            object: candidate,
            key: "finishReason",
            normal,
            with_calls: normal,
        });
    }
}

fn read_part<'a>(part: Field<'a>, place: Place, emit: Emit<'_, 'a>) {
    let [text, thought, call, code, tool] = part.pick([
        "text",
        "thought",
        "functionCall",
        "executableCode",
        "toolCall",
    ]);
    if text.is_string() && thought.kind() == Kind::True {
        emit(Fact::Reasoning {
            choice: place.choice,
            field: text,
        });
    } else if text.is_string() {
        emit(Fact::Answer {
            place,
            field: text,
            form: Form::Delta,
        });
    } else if call.kind() == Kind::Object {
        let [name, arguments, pairs, continues] =
            call.pick(["name", "args", "partialArgs", "willContinue"]);
        let (input, grouping) = (Input::Json, Grouping::ByName);
        emit(Fact::Call(Mention {
            place,
            object: call,
            id: None,
            name,
            namespace: None,
            input,
            grouping,
        }));
        if arguments.exists() {
            emit(Fact::Arguments {
                place,
                field: arguments,
                form: Form::Value,
            });
        }
        if pairs.exists() {
            emit(Fact::Arguments {
                place,
                field: pairs,
                form: Form::Notation,
            });
        }
        emit(Fact::Continues {
            place,
            continues: continues.kind() == Kind::True,
        });
    } else if code.exists() || tool.exists() {
        emit(Fact::ServerTool { place });
    }
}

/// `None` where the candidate goes on.
fn finish_of(reason: Field<'_>) -> Option<Finish> {
    // Vertex sends the numbers of its enums on request.
    match (&*reason.read_text(), reason.read_u64()) {
        (b"" | b"FINISH_REASON_UNSPECIFIED", None | Some(0)) => None,
        (name, None) => Some(Finish::from_bytes(name)),
        (_, Some(1)) => Some(Finish::Stop),
        (_, Some(3 | 4 | 6..=8 | 10)) => Some(Finish::Filtered),
        (_, Some(5)) => Some(Finish::Error),
        (_, Some(9)) => Some(Finish::Failed),
        (_, Some(_)) => Some(Finish::Length),
    }
}
