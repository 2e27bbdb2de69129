//! Policies from requests.

use jsonheal::Dialect::{self, *};
use jsonheal::{Expect, Finish, Policy, RequestError};
use serde_json::{Value, json};

fn policy(dialect: Dialect, request: &Value) -> Result<Option<Policy>, RequestError> {
    Policy::default().for_request(dialect, request.to_string().as_bytes())
}

fn with_schema(schema: Value) -> [(Dialect, Value); 5] {
    [
        (
            OpenAiChat,
            json!({"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}),
        ),
        (
            OpenAiResponses,
            json!({"text": {"format": {"type": "json_schema", "schema": schema}}}),
        ),
        (
            Anthropic,
            json!({"output_config": {"format": {"type": "json_schema", "schema": schema}}}),
        ),
        (
            Gemini,
            json!({"generationConfig": {"responseMimeType": "application/json", "responseJsonSchema": schema}}),
        ),
        (
            Gemini,
            json!({"generation_config": {"response_mime_type": "application/json", "response_schema": schema}}),
        ),
    ]
}

#[test]
fn a_request_says_what_to_expect() {
    let (chat_tool, tool) = (
        json!([{"function": {"name": "f"}}]),
        json!([{"type": "function", "name": "f"}]),
    );
    let gemini_tool = json!([{"functionDeclarations": [{"name": "f"}]}]);
    let any = json!({"functionCallingConfig": {"mode": "ANY"}});
    for (dialect, request, expect) in [
        (
            OpenAiChat,
            json!({"response_format": {"type": "text"}}),
            None,
        ),
        (
            OpenAiChat,
            json!({"response_format": {"type": "json_object"}}),
            Some(Expect::ObjectOrArray),
        ),
        (
            OpenAiChat,
            json!({"tools": chat_tool}),
            Some(Expect::Anything),
        ),
        (
            OpenAiChat,
            json!({"tools": chat_tool, "tool_choice": "required"}),
            Some(Expect::ToolCall),
        ),
        (
            OpenAiResponses,
            json!({"tools": [{"type": "web_search"}], "tool_choice": "required"}),
            None,
        ),
        (
            OpenAiResponses,
            json!({"tools": tool, "tool_choice": tool[0]}),
            Some(Expect::ToolCall),
        ),
        (Anthropic, json!({"messages": []}), None),
        (
            Gemini,
            json!({"tools": gemini_tool}),
            Some(Expect::Anything),
        ),
        (
            Gemini,
            json!({"tools": gemini_tool, "toolConfig": any}),
            Some(Expect::ToolCall),
        ),
    ] {
        assert_eq!(
            policy(dialect, &request)
                .unwrap()
                .map(|policy| policy.expect()),
            expect,
            "{request}"
        );
    }
    assert_eq!(
        policy(OpenAiChat, &json!([])).unwrap_err(),
        RequestError::NotJson
    );
}

#[test]
fn json_mode_wants_a_container_and_stop_sequences_forbid_closers() {
    let policy = policy(
        OpenAiChat,
        &json!({"response_format": {"type": "json_object"}, "stop": "}"}),
    )
    .unwrap()
    .unwrap();
    assert!(policy.heal("[1]", Finish::Stop).is_ok());
    assert!(policy.heal("\"text\"", Finish::Stop).is_err());
    assert!(policy.heal("{\"a\": true", Finish::Stop).is_err());
}

#[cfg(feature = "schema")]
#[test]
fn each_dialect_gives_its_schema_or_says_why_not() {
    for (dialect, request) in with_schema(json!({"type": "object", "required": ["a"]})) {
        let policy = policy(dialect, &request).unwrap().unwrap();
        assert!(
            policy.heal("{a: 1}", Finish::Stop).is_ok()
                && policy.heal("{b: 1}", Finish::Stop).is_err()
        );
    }
    for (dialect, request) in with_schema(json!({"$ref": "https://example.org/schema"})) {
        assert_eq!(
            policy(dialect, &request).unwrap_err(),
            RequestError::Schema(jsonheal::SchemaError::Reference)
        );
    }
}

#[cfg(feature = "schema")]
#[test]
fn a_tools_schema_is_compiled_only_when_it_is_called() {
    use jsonheal_kit::{Reply, run};
    let request = json!({"tools": [{"name": "lookup", "input_schema": {"$ref": "https://example.org/schema"}}]});
    let policy = policy(Anthropic, &request).unwrap().unwrap();
    let rejection = |reply: Reply| run(Anthropic, &policy, [reply.stream(Anthropic)]).rejection;
    assert_eq!(rejection(Reply::text("Hello.")), None);
    assert_eq!(
        rejection(Reply::calls(&["{}"])).unwrap().reason(),
        jsonheal::Reason::BadSchema
    );
}

#[cfg(feature = "schema")]
#[test]
fn local_servers_have_their_own_members_for_a_schema() {
    let schema = json!({"required": ["a"]});
    for request in [
        json!({"structured_outputs": {"json": schema}}),
        json!({"guided_json": schema.to_string()}),
        json!({"json_schema": schema}),
    ] {
        let policy = policy(OpenAiChat, &request).unwrap().unwrap();
        assert!(
            policy.heal("{a: 1}", Finish::Stop).is_ok()
                && policy.heal("{b: 1}", Finish::Stop).is_err()
        );
    }
}

#[cfg(feature = "schema")]
#[test]
fn an_openapi_schema_is_converted() {
    let items = json!({"type": "INTEGER", "enum": ["1", "2"], "nullable": true});
    let [.., (dialect, request)] =
        with_schema(json!({"type": "ARRAY", "items": items, "minItems": "2"}));
    let policy = policy(dialect, &request).unwrap().unwrap();
    let fits = |text| policy.heal(text, Finish::Stop).is_ok();
    assert!(fits("[1, null]") && !fits("[1]") && !fits("[1, 3]") && !fits("[1, \"two\"]"));
}

#[cfg(not(feature = "schema"))]
#[test]
fn a_schema_is_never_skipped_for_want_of_the_feature() {
    for (dialect, request) in with_schema(json!({"type": "object"})) {
        assert_eq!(
            policy(dialect, &request).unwrap_err(),
            RequestError::Schema(jsonheal::SchemaError::FeatureOff)
        );
    }
}
