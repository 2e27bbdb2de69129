//! What is particular to each dialect, and to tool calls, several choices and bodies.

use jsonheal::Dialect::{self, *};
use jsonheal::{Expect, FixKind, Policy, Reason, Verdict};
use jsonheal_kit::{DIALECTS, End, Outcome, Reply, reader, run, run_body};
use serde_json::{Value, json};

fn judge(dialect: Dialect, events: &[Value]) -> Outcome {
    run(
        dialect,
        &Policy::default(),
        events.iter().map(|event| format!("data: {event}\n\n")),
    )
}

fn released(outcome: &Outcome) -> Vec<Value> {
    assert_eq!(outcome.rejection, None);
    reader::documents(&outcome.bytes).unwrap()
}

fn chat(choices: impl IntoIterator<Item = Value>) -> Outcome {
    judge(
        OpenAiChat,
        &Vec::from_iter(
            choices
                .into_iter()
                .map(|choice| json!({"choices": [choice]})),
        ),
    )
}

#[test]
fn the_wrong_dialect_is_named() {
    for (sent, expected) in DIALECTS
        .into_iter()
        .flat_map(|sent| DIALECTS.map(|expected| (sent, expected)))
    {
        let reply = Reply::text("[1]");
        let policy = Policy::default();
        for outcome in [
            run(expected, &policy, [reply.stream(sent)]),
            run_body(expected, &policy, reply.body(sent)),
        ] {
            let message = outcome.rejection.map(|rejection| rejection.to_string());
            assert_eq!(
                message.map(|message| message.ends_with(&format!("looks like {sent}"))),
                (sent != expected).then_some(true)
            );
        }
    }
}

#[test]
fn a_body_that_is_not_one_says_why() {
    let body = Reply::text("[1]").body(OpenAiChat);
    for (input, cause) in [
        (&b" "[..], "empty"),
        (b"<html>", "HTML"),
        (b"HTTP/2 200\r\n\r\n{}", "curl -i"),
        (b"data: {}\n\n", "event stream"),
        (b"{}", "none of that dialect's members"),
        (b"{\"a\":\"\xff\"}", "not UTF-8"),
        (&body.as_bytes()[..50], "cut short"),
        (b"{\"error\":{\"code\":429}}", "(429)"),
    ] {
        let rejection = Policy::default().heal_body(OpenAiChat, input).unwrap_err();
        assert!(rejection.to_string().contains(cause), "{rejection}");
    }
    assert_eq!(
        run_body(OpenAiChat, &Policy::default(), format!("\u{feff}{body}")).text(),
        body
    );
}

#[test]
fn choices_are_judged_one_by_one() {
    let delta = |index: u64, text: &str| json!({"index": index, "delta": {"content": text}});
    let stop = |index: u64| json!({"index": index, "delta": {}, "finish_reason": "stop"});
    let choices = |last| {
        [
            delta(u64::MAX, "So: "),
            delta(0, "[1"),
            delta(u64::MAX, "{'a'"),
            delta(0, "]"),
            delta(u64::MAX, last),
            stop(0),
            stop(u64::MAX),
        ]
    };
    let outcome = chat(choices(": 2}"));
    assert_eq!(
        reader::stream(OpenAiChat, &outcome.bytes).unwrap().texts(),
        ["[1]", "{\"a\": 2}"]
    );
    assert!(outcome.report.fixes.iter().all(|fix| fix.choice == 1));
    assert_eq!(chat(choices(": }")).reason(), Some(Reason::MissingValue));
    assert_eq!(
        chat(choices(": 2}").into_iter().take(6)).reason(),
        Some(Reason::Dropped)
    );
}

#[test]
fn one_choice_may_call_a_tool_while_another_answers() {
    let call = json!({"index": 1, "delta": {"tool_calls": [{"index": 0, "id": "a", "function": {"name": "f", "arguments": "{a: 1}"}}]}, "finish_reason": "tool_calls"});
    let outcome = chat([
        json!({"index": 0, "delta": {"content": "[1,]"}, "finish_reason": "stop"}),
        call,
    ]);
    assert_eq!(
        Vec::from_iter(
            outcome
                .report
                .fixes
                .iter()
                .map(|fix| (fix.choice, fix.call))
        ),
        [(0, None), (1, Some(0))]
    );
}

#[test]
fn a_text_that_comes_only_in_repeats_is_not_doubled() {
    let done = json!({"type": "response.output_text.done", "text": "[1]"});
    let events = [
        json!({"type": "response.created"}),
        done.clone(),
        done.clone(),
        done,
        json!({"type": "response.completed"}),
    ];
    assert_eq!(
        judge(OpenAiResponses, &events).report.verdict,
        Verdict::Clean
    );

    let in_deltas = json!({"type": "response.output_text.delta", "output_index": 0, "delta": "1"});
    let only_whole = json!({"type": "response.output_text.done", "output_index": 1, "text": "2"});
    assert_eq!(
        judge(OpenAiResponses, &[in_deltas, only_whole, events[4].clone()]).reason(),
        Some(Reason::Framing)
    );
}

#[test]
fn an_echo_is_rewritten_by_what_it_holds_in_each_event() {
    let deltas = [
        ("So", "So"),
        (":", ":"),
        (" ", " "),
        ("{'a'", "{'a'"),
        (":1}", "So: {'a':1}"),
    ];
    let choices = deltas
        .map(|(delta, echo)| json!({"delta": {"content": delta}, "message": {"content": echo}}));
    let events = released(&chat(
        choices
            .into_iter()
            .chain([json!({"finish_reason": "stop"})]),
    ));
    assert_eq!(
        [3, 4].map(|nth| &events[nth]["choices"][0]["message"]["content"]),
        ["", "{\"a\":1}"]
    );
}

#[test]
fn cut_off_calls_fail_over_whatever_the_finish_reason() {
    for dialect in &DIALECTS[..3] {
        let reason =
            |reply: Reply| run(*dialect, &Policy::default(), [reply.stream(*dialect)]).reason();
        assert_eq!(
            reason(Reply::calls(&["{}", "{\"a\": [1]"])),
            Some(Reason::CutOff)
        );
        assert_eq!(
            reason(Reply::calls(&["{\"a\": [1]}"]).ending(End::Length)),
            Some(Reason::CutOff)
        );
        assert_eq!(reason(Reply::calls(&["", "null"])), None);
    }
    let unfinished = json!({"content": {"parts": [{"functionCall": {"name": "f", "willContinue": true}}]}, "finishReason": "STOP"});
    assert_eq!(
        judge(Gemini, &[json!({"candidates": [unfinished]})]).reason(),
        Some(Reason::CutOff)
    );
}

#[test]
fn a_forced_call_must_come() {
    let policy = Policy::default().with_expect(Expect::ToolCall);
    for dialect in DIALECTS {
        let reason = |reply: Reply| run(dialect, &policy, [reply.stream(dialect)]).reason();
        assert_eq!(reason(Reply::calls(&["{\"a\": 1}"])), None);
        assert_eq!(reason(Reply::text("[1]")), Some(Reason::NoToolCall));
        assert_eq!(
            reason(Reply::text("[1]").ending(End::Length)),
            Some(Reason::CutOff)
        );
    }
}

#[test]
fn each_ending_has_its_reason() {
    let chat_ending = |ending: Value| chat([json!({"delta": {"content": "[1]"}}), ending]).reason();
    assert_eq!(
        chat_ending(json!({"delta": {"refusal": "No."}, "finish_reason": "stop"})),
        Some(Reason::Refused)
    );
    assert_eq!(
        chat_ending(json!({"delta": {"refusal": ""}, "finish_reason": "new_word"})),
        None
    );
    assert_eq!(
        chat_ending(json!({"finish_reason": "error"})),
        Some(Reason::ErrorEvent)
    );
    let cut_then_stop = [
        json!({"delta": {"content": "[true"}, "finish_reason": "length"}),
        json!({"finish_reason": "stop"}),
    ];
    assert_eq!(chat(cut_then_stop).reason(), Some(Reason::CutOff));

    let body =
        |dialect, body: Value| run_body(dialect, &Policy::default(), body.to_string()).reason();
    let paused = json!({"type": "message", "content": [{"type": "text", "text": "[1]"}], "stop_reason": "pause_turn"});
    assert_eq!(body(Anthropic, paused), None);
    assert_eq!(
        body(Gemini, json!({"promptFeedback": {"blockReason": "SAFETY"}})),
        Some(Reason::Filtered)
    );
    assert_eq!(
        body(
            Gemini,
            json!({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]})
        ),
        Some(Reason::GenerationFailed)
    );
    assert_eq!(
        body(OpenAiResponses, json!({"status": "queued", "output": []})),
        None
    );
    let message = json!({"type": "message", "content": [{"type": "output_text", "text": "[1]"}]});
    assert_eq!(
        body(
            OpenAiResponses,
            json!({"status": "cancelled", "output": [message]})
        ),
        Some(Reason::CutOff)
    );
}

#[test]
fn a_released_cut_off_keeps_its_real_ending_in_the_report() {
    let choice = |index, reason| json!({"index": index, "delta": {"content": "[1]"}, "finish_reason": reason});
    let outcome = chat([choice(0, "stop"), choice(1, "length")]);
    assert_eq!(released(&outcome)[1]["choices"][0]["finish_reason"], "stop");
    assert_eq!(
        (
            outcome.report.finish,
            outcome.report.finish_reason.as_deref()
        ),
        (jsonheal::Finish::Length, Some("length"))
    );
    assert_eq!(
        Vec::from_iter(
            outcome
                .report
                .fixes
                .iter()
                .map(|fix| (fix.kind, fix.choice))
        ),
        [(FixKind::FinishReason, 1)]
    );

    let stream = Reply::text("[1]")
        .ending(End::Length)
        .stream(OpenAiResponses);
    assert!(
        !run(OpenAiResponses, &Policy::default(), [stream])
            .text()
            .contains("incomplete\n")
    );
}

#[test]
fn no_stale_copy_of_the_text_survives() {
    for is_cumulative in [true, false] {
        let deltas = ["Voila", " Voila:", " {'a'", ": 1}", " Voila"];
        let choice = |nth: usize| {
            let echo = if is_cumulative {
                deltas[..=nth].concat()
            } else {
                deltas[nth].into()
            };
            let delta = json!({"content": deltas[nth], "annotations": [{"title": "Voila"}]});
            json!({"delta": delta, "text": deltas[nth], "message": {"content": echo}, "logprobs": {"content": [{"token": deltas[nth]}]}})
        };
        let outcome = chat((0..5).map(choice).chain([json!({"finish_reason": "stop"})]));
        assert!(!outcome.text().contains("Voila"));
        let copies = |pointer| {
            Vec::from_iter(
                released(&outcome)
                    .iter()
                    .filter_map(|event| Some(event.pointer(pointer)?.as_str()?.to_owned())),
            )
        };
        assert_eq!(copies("/choices/0/text").concat(), "{\"a\": 1}");
        assert_eq!(
            copies("/choices/0/message/content").concat(),
            "{\"a\": 1}".repeat(if is_cumulative { 5 } else { 1 })
        );
    }
    let untouched = json!({"index": 1, "delta": {"content": "[1]"}, "logprobs": {"content": []}, "finish_reason": "stop"});
    let outcome = chat([
        json!({"delta": {"content": " [2]"}, "finish_reason": "stop"}),
        untouched.clone(),
    ]);
    assert_eq!(released(&outcome)[1]["choices"][0], untouched);
}

#[test]
fn text_before_a_server_tool_is_no_answer() {
    let block = |index: u64, block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let text = |index, text: &str| block(index, json!({"type": "text", "text": text}));
    let tool = json!({"type": "server_tool_use", "name": "web_search"});
    let end = [
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
        json!({"type": "message_stop"}),
    ];
    let blocks = [
        text(0, "I will search {\"q\": 1}"),
        block(1, tool.clone()),
        text(2, "{\"a\""),
        text(3, ": 1}"),
    ];
    let outcome = judge(Anthropic, &[&blocks[..], &end].concat());
    assert_eq!(
        released(&outcome),
        [&[block(0, tool), text(1, "{\"a\": 1}")], &end[..]].concat()
    );
    assert_eq!(outcome.report.fixes[0].kind, FixKind::Preamble);
    assert_eq!(
        judge(Anthropic, &[&blocks[..2], &end].concat()).reason(),
        Some(Reason::Empty)
    );
}

#[test]
fn commentary_and_surplus_parts_are_removed() {
    let part = |text: &str| json!({"type": "output_text", "text": text});
    let message =
        |phase: &str, parts: Value| json!({"type": "message", "phase": phase, "content": parts});
    let output = [
        message("commentary", json!([part("{\"q\": 1}")])),
        message(
            "final_answer",
            json!([part("So: "), part("{\"a\": 1}"), part("")]),
        ),
    ];
    let response = json!({"status": "completed", "output": output});
    let expected = json!([message("final_answer", json!([part("{\"a\": 1}")]))]);
    assert_eq!(
        run_body(OpenAiResponses, &Policy::default(), response.to_string())
            .text()
            .parse::<Value>()
            .unwrap()["output"],
        expected
    );

    let added = |index: u64, phase| json!({"type": "response.output_item.added", "output_index": index, "item": message(phase, json!([]))});
    let delta = |item: u64, part: u64, text: &str| json!({"type": "response.output_text.delta", "output_index": item, "content_index": part, "delta": text});
    let end = json!({"type": "response.completed", "response": response});
    let events = [
        added(0, "commentary"),
        delta(0, 0, "{\"q\": 1}"),
        added(1, "final_answer"),
        delta(1, 0, "So: "),
        delta(1, 1, "{\"a\": 1}"),
        end,
    ];
    let events = released(&judge(OpenAiResponses, &events));
    assert_eq!(
        events[..2],
        [added(0, "final_answer"), delta(0, 0, "{\"a\": 1}")]
    );
    assert_eq!(
        (events.len(), &events[2]["response"]["output"]),
        (3, &expected)
    );
}

#[test]
fn a_removed_block_leaves_no_text_in_an_event_without_its_number() {
    let unnumbered = json!({"type": "response.output_text.delta", "delta": "Voila: "});
    let answer =
        json!({"type": "response.output_text.delta", "output_index": 1, "delta": "{'a': 1}"});
    let outcome = judge(
        OpenAiResponses,
        &[unnumbered, answer, json!({"type": "response.completed"})],
    );
    assert_eq!(
        reader::stream(OpenAiResponses, &outcome.bytes)
            .unwrap()
            .texts(),
        ["{\"a\": 1}"]
    );
}

#[test]
fn a_response_that_contradicts_itself_is_not_released() {
    let stream = Reply::text("[1, 2]").stream(OpenAiResponses);
    let with_repeat = |repeat| {
        run(
            OpenAiResponses,
            &Policy::default(),
            [stream.replace("\"text\":\"[1, 2]\"", repeat)],
        )
        .reason()
    };
    assert_eq!(with_repeat("\"text\":\"[1, 3]\""), Some(Reason::Framing));
    assert_eq!(with_repeat("\"text\":\"[1,2]\""), None);
    let call = Reply::calls(&["{\"a\": 1111111}"])
        .stream(OpenAiResponses)
        .replace("1111111", "2");
    assert_eq!(
        run(OpenAiResponses, &Policy::default(), [call]).reason(),
        Some(Reason::Framing)
    );

    let delta = |index: u64, text: &str| json!({"type": "content_block_delta", "index": index, "delta": {"type": "text_delta", "text": text}});
    let interleaved = [
        delta(0, "[1"),
        delta(1, ", 2"),
        delta(0, "]"),
        json!({"type": "message_stop"}),
    ];
    assert_eq!(
        judge(Anthropic, &interleaved).reason(),
        Some(Reason::Framing)
    );
    let reversed = [
        delta(1, "[1"),
        delta(0, "2]"),
        json!({"type": "message_stop"}),
    ];
    assert_eq!(judge(Anthropic, &reversed).reason(), Some(Reason::Framing));
}

#[test]
fn usage_has_one_form() {
    for (dialect, body) in [
        (
            OpenAiChat,
            json!({"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 3, "total_tokens": 16, "prompt_tokens_details": {"cached_tokens": 2}, "completion_tokens_details": {"reasoning_tokens": 4}}}),
        ),
        (
            OpenAiResponses,
            json!({"output": [], "usage": {"input_tokens": 9, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 2}, "output_tokens_details": {"reasoning_tokens": 4}}}),
        ),
        (
            Anthropic,
            json!({"type": "message", "usage": {"input_tokens": 6, "cache_read_input_tokens": 2, "cache_creation_input_tokens": 1, "output_tokens": 7, "output_tokens_details": {"thinking_tokens": 4}}}),
        ),
        (
            Gemini,
            json!({"usageMetadata": {"promptTokenCount": 9, "cachedContentTokenCount": 2, "candidatesTokenCount": 3, "thoughtsTokenCount": 4}}),
        ),
    ] {
        let usage = run_body(dialect, &Policy::default(), body.to_string())
            .report
            .usage
            .unwrap();
        assert_eq!(
            [
                usage.input_tokens,
                usage.output_tokens,
                usage.cached_tokens,
                usage.reasoning_tokens
            ],
            [9, 7, 2, 4]
        );
    }
}

#[test]
fn endings_that_are_not_recognised_fail_closed() {
    for reason in ["cancelled", "repetition", "server_timeout", "a_new_word"] {
        for draft in ["12", "Perhaps {\"a\": 1}, or"] {
            let choice = json!({"delta": {"content": draft}, "finish_reason": reason});
            assert_eq!(chat([choice]).reason(), Some(Reason::CutOff), "{reason}");
            let message = json!({"type": "message", "content": [{"type": "text", "text": draft}], "stop_reason": reason});
            assert_eq!(
                run_body(Anthropic, &Policy::default(), message.to_string()).reason(),
                Some(Reason::CutOff)
            );
        }
    }
    let stopped = json!({"choices": [{"delta": {"content": "[1]"}, "finish_reason": "stop"}], "x_groq": {"error": "over capacity"}});
    assert_eq!(
        judge(OpenAiChat, &[stopped]).reason(),
        Some(Reason::ErrorEvent)
    );
    let cancelled = json!({"status": "cancelled", "output": []});
    assert_eq!(
        run_body(OpenAiResponses, &Policy::default(), cancelled.to_string()).reason(),
        Some(Reason::CutOff)
    );

    // A stop marker may have taken the place of the closers, and Gemini's unspecified reason is no ending.
    for marker in [json!({"matched_stop": "}"}), json!({"stop_reason": 92})] {
        let mut choice = json!({"delta": {"content": "{\"a\": true"}, "finish_reason": "stop"});
        choice
            .as_object_mut()
            .unwrap()
            .extend(marker.as_object().unwrap().clone());
        assert_eq!(chat([choice]).reason(), Some(Reason::CutOff));
    }
    let part = |text, reason| json!({"candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": reason}]});
    assert_eq!(
        judge(
            Gemini,
            &[part("[1", "FINISH_REASON_UNSPECIFIED"), part("]", "STOP")]
        )
        .reason(),
        None
    );
    assert_eq!(
        judge(Gemini, &[part("[1]", "")]).reason(),
        Some(Reason::Dropped)
    );
}

#[test]
fn text_before_a_hosted_shell_or_another_model_is_a_draft() {
    let message =
        |text: &str| json!({"type": "message", "content": [{"type": "output_text", "text": text}]});
    let shell = json!({"type": "shell_call", "environment": {"type": "container_reference"}});
    for tool in [shell, json!({"type": "program"})] {
        let response = json!({"status": "completed", "output": [message("{\"draft\": 1}"), tool, message("I failed.")]});
        assert_eq!(
            run_body(OpenAiResponses, &Policy::default(), response.to_string()).reason(),
            Some(Reason::NoJson)
        );
    }
    let text = |text: &str| json!({"type": "text", "text": text});
    let content = [
        text("{\"a\": "),
        json!({"type": "fallback"}),
        text("{\"b\": 2}"),
    ];
    let response = json!({"type": "message", "content": content, "stop_reason": "end_turn"});
    let outcome = run_body(Anthropic, &Policy::default(), response.to_string());
    assert_eq!(
        reader::body(Anthropic, &outcome.bytes).unwrap().texts(),
        ["{\"b\": 2}"]
    );
}

#[test]
fn a_prefill_is_judged_with_its_continuation() {
    let messages =
        json!([{"role": "user", "content": "Go."}, {"role": "assistant", "content": "{\"a\":"}]);
    let chat = json!({"messages": messages, "continue_final_message": true, "response_format": {"type": "json_object"}});
    let anthropic =
        json!({"messages": messages, "output_config": {"format": {"type": "json_schema"}}});
    for (dialect, request) in [(OpenAiChat, chat), (Anthropic, anthropic)] {
        let policy = Policy::default()
            .for_request(dialect, request.to_string().as_bytes())
            .unwrap()
            .unwrap();
        let judge = |text| run(dialect, &policy, [Reply::text(text).stream(dialect)]);
        assert_eq!(judge(" {\"b\": 1}}").report.verdict, Verdict::Clean);
        let healed = judge(" {'b': 1,}} Done!");
        assert_eq!(
            reader::stream(dialect, &healed.bytes).unwrap().texts(),
            [" {\"b\": 1}}"]
        );
        assert!(judge("Sure: {\"a\": 1}").reason().is_some());
    }
}

#[test]
fn content_that_is_an_object_becomes_the_string_that_clients_expect() {
    let body = json!({"choices": [{"message": {"content": {"a": 1}}, "finish_reason": "stop"}]});
    let outcome = run_body(OpenAiChat, &Policy::default(), body.to_string());
    assert_eq!(
        reader::body(OpenAiChat, &outcome.bytes).unwrap().texts(),
        ["{\"a\":1}"]
    );
}

#[test]
fn an_error_event_is_blamed_by_its_code() {
    for (error, reason) in [
        (
            json!({"type": "invalid_request_error", "code": "tool_use_failed"}),
            Reason::GenerationFailed,
        ),
        (
            json!({"type": "invalid_request_error", "code": "context_length_exceeded"}),
            Reason::BadRequest,
        ),
        (
            json!({"type": "invalid_request_error", "code": "invalid_api_key"}),
            Reason::ErrorEvent,
        ),
    ] {
        let rejection = judge(OpenAiChat, &[json!({"error": error})])
            .rejection
            .unwrap();
        assert_eq!(
            (rejection.reason(), &**rejection.provider_error().unwrap()),
            (reason, error.to_string().as_bytes())
        );
    }
}

#[test]
fn a_rejected_response_is_kept_on_request_and_a_notice_has_no_answer() {
    let policy = Policy::default().keep_rejected();
    for dialect in DIALECTS {
        let stream = Reply::text("No JSON here.").stream(dialect);
        let rejection = run(dialect, &policy, [&stream]).rejection.unwrap();
        assert_eq!(
            (&**rejection.response().unwrap(), rejection.notice()),
            (stream.as_bytes(), None)
        );

        let reply = Reply::text("{\"secret\": 1").ending(End::Filter);
        for outcome in [
            run(dialect, &policy, [reply.stream(dialect)]),
            run_body(dialect, &policy, reply.body(dialect)),
        ] {
            let rejection = outcome.rejection.unwrap();
            let notice = str::from_utf8(rejection.notice().unwrap()).unwrap();
            assert!(
                notice.contains(outcome.report.finish_reason.as_deref().unwrap())
                    && !notice.contains("sec"),
                "{notice}"
            );
        }
    }
}
