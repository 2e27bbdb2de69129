//! Responses as each provider writes them.

use std::fmt;

use jsonheal::Dialect;
use serde_json::{Value, json};

use crate::Dice;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum End {
    #[default]
    Stop,
    Length,
    Filter,
}

/// What a model said. Every response reports 10 input and 20 output tokens.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub reasoning: String,
    /// The answer, in as many blocks as the dialects that have blocks give it.
    pub blocks: Vec<String>,
    /// The arguments of each call of the tool `lookup`. Where they are sent as an object, they must be JSON.
    pub calls: Vec<String>,
    pub end: End,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub frame: Frame,
    pub data: String,
}

/// What is written around an event's data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Frame {
    Data,
    Named(String),
    Line,
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.frame {
            Frame::Data => write!(f, "data: {}\n\n", self.data),
            Frame::Named(name) => write!(f, "event: {name}\ndata: {}\n\n", self.data),
            Frame::Line => writeln!(f, "{}", self.data),
        }
    }
}

/// Gives the JSON strings in which a text is streamed.
type Split<'a> = &'a mut dyn FnMut(&str) -> Vec<String>;

impl Reply {
    pub fn text(text: &str) -> Self {
        Self {
            blocks: vec![text.into()],
            ..Self::default()
        }
    }

    pub fn calls(calls: &[&str]) -> Self {
        Self {
            calls: calls.iter().map(|&call| call.into()).collect(),
            ..Self::default()
        }
    }

    pub fn ending(self, end: End) -> Self {
        Self { end, ..self }
    }

    /// The stream, in deltas of four characters on average.
    pub fn stream(&self, dialect: Dialect) -> String {
        self.events(dialect).iter().map(Event::to_string).collect()
    }

    pub fn events(&self, dialect: Dialect) -> Vec<Event> {
        let split = |text: &str| {
            Dice::seeded(text.len() as u64)
                .deltas(text, 7)
                .into_iter()
                .map(|delta| json!(delta).to_string())
                .collect()
        };
        self.events_split(dialect, &mut { split })
    }

    pub fn events_split(&self, dialect: Dialect, split: Split) -> Vec<Event> {
        let mut stream = Writer {
            events: Vec::new(),
            rng: fastrand::Rng::with_seed(self.blocks.concat().len() as u64),
        };
        match dialect {
            Dialect::OpenAiChat => stream.chat(self, split),
            Dialect::OpenAiResponses => stream.responses(self, split),
            Dialect::Anthropic => stream.anthropic(self, split),
            Dialect::Ollama => stream.ollama(self, split),
            _ => stream.gemini(self, split),
        }
        stream.events
    }

    pub fn body(&self, dialect: Dialect) -> String {
        let (text, reason) = (self.blocks.concat(), self.finish_reason(dialect));
        let object = |call: &String| {
            call.parse::<Value>()
                .expect("these arguments are sent as an object")
        };
        let calls = self.calls.iter().zip(0..);
        let body = match dialect {
            Dialect::OpenAiChat => {
                let call = |(arguments, n)| json!({"id": format!("call_{n}"), "type": "function", "function": {"name": "lookup", "arguments": arguments}});
                let calls =
                    Some(calls.map(call).collect::<Vec<_>>()).filter(|calls| !calls.is_empty());
                let content = self.blocks.first().map(|_| text);
                let message = json!({"role": "assistant", "content": content, "reasoning_content": self.reasoning, "tool_calls": calls});
                json!({
                    "id": "chatcmpl-1", "object": "chat.completion", "created": 1_760_000_000, "model": "m",
                    "choices": [{"index": 0, "message": message, "finish_reason": reason}],
                    "usage": {"prompt_tokens": 10, "completion_tokens": 20, "total_tokens": 30},
                })
            }
            Dialect::OpenAiResponses => self.response(),
            Dialect::Ollama => {
                let calls: Vec<_> = calls.map(|(call, _)| json!({"function": {"name": "lookup", "arguments": object(call)}})).collect();
                let message = json!({"role": "assistant", "content": text, "thinking": self.reasoning, "tool_calls": calls});
                json!({
                    "model": "m", "created_at": "2026-01-01T00:00:00Z", "message": message,
                    "done": true, "done_reason": reason, "prompt_eval_count": 10, "eval_count": 20,
                })
            }
            Dialect::Anthropic => {
                let thinking =
                    json!({"type": "thinking", "thinking": self.reasoning, "signature": "c2ln"});
                let texts = self
                    .blocks
                    .iter()
                    .map(|text| json!({"type": "text", "text": text}));
                let calls = calls.map(|(call, n)| json!({"type": "tool_use", "id": format!("toolu_{n}"), "name": "lookup", "input": object(call)}));
                let content = Vec::from_iter(self.if_reasoning(thinking).chain(texts).chain(calls));
                json!({
                    "id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": content,
                    "stop_reason": reason, "usage": {"input_tokens": 10, "output_tokens": 20},
                })
            }
            _ => {
                let texts = self.blocks.iter().map(|text| json!({"text": text}));
                let calls = calls.map(
                    |(call, _)| json!({"functionCall": {"name": "lookup", "args": object(call)}}),
                );
                let thought = self.if_reasoning(json!({"text": self.reasoning, "thought": true}));
                let content = json!({"role": "model", "parts": Vec::from_iter(thought.chain(texts).chain(calls))});
                json!({
                    "candidates": [{"content": content, "finishReason": reason, "index": 0}],
                    "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 20, "totalTokenCount": 30},
                })
            }
        };
        body.to_string()
    }

    fn if_reasoning<T>(&self, part: T) -> std::option::IntoIter<T> {
        (!self.reasoning.is_empty()).then_some(part).into_iter()
    }

    fn finish_reason(&self, dialect: Dialect) -> &'static str {
        let [stop, tools, length, filter] = match dialect {
            Dialect::OpenAiChat => ["stop", "tool_calls", "length", "content_filter"],
            Dialect::OpenAiResponses => ["", "", "max_output_tokens", "content_filter"],
            Dialect::Anthropic => ["end_turn", "tool_use", "max_tokens", "refusal"],
            Dialect::Ollama => ["stop", "stop", "length", "content_filter"],
            _ => ["STOP", "STOP", "MAX_TOKENS", "SAFETY"],
        };
        match self.end {
            End::Stop if self.calls.is_empty() => stop,
            End::Stop => tools,
            End::Length => length,
            End::Filter => filter,
        }
    }

    /// The `response` object of OpenAI Responses.
    fn response(&self) -> Value {
        let summary = json!([{"type": "summary_text", "text": self.reasoning}]);
        let reasoning = self.if_reasoning(
            json!({"type": "reasoning", "summary": summary, "encrypted_content": "c2ln"}),
        );
        let part =
            |text| json!({"type": "output_text", "annotations": [], "logprobs": [], "text": text});
        let messages = self
            .blocks
            .iter()
            .map(|text| json!({"type": "message", "role": "assistant", "content": [part(text)]}));
        let calls = self.calls.iter().zip(0..).map(|(call, n)| json!({"type": "function_call", "call_id": format!("call_{n}"), "name": "lookup", "arguments": call}));
        let output = reasoning
            .chain(messages)
            .chain(calls)
            .zip(0..)
            .map(|(mut item, n)| {
                (item["id"], item["status"]) = (
                    json!(format!(
                        "item_68af4b2c9d3081a2b7e45f0c1d6a93e70b52c8f14a9d{n:04}"
                    )),
                    json!("completed"),
                );
                item
            });
        let details = (self.end != End::Stop)
            .then(|| json!({"reason": self.finish_reason(Dialect::OpenAiResponses)}));
        json!({
            "id": "resp_1", "object": "response", "created_at": 1_760_000_000, "model": "m", "error": null,
            "status": if details.is_some() { "incomplete" } else { "completed" }, "incomplete_details": details,
            "output": Vec::from_iter(output), "usage": {"input_tokens": 10, "output_tokens": 20, "total_tokens": 30},
        })
    }
}

struct Writer {
    events: Vec<Event>,
    rng: fastrand::Rng,
}

impl Writer {
    fn data(&mut self, data: String) {
        self.events.push(Event {
            frame: Frame::Data,
            data,
        });
    }

    fn named(&mut self, name: &str, members: &str) {
        self.events.push(Event {
            frame: Frame::Named(name.into()),
            data: format!(r#"{{"type":"{name}"{members}}}"#),
        });
    }

    /// OpenAI pads each delta with random letters.
    fn padding(&mut self) -> String {
        (0..self.rng.usize(1..16))
            .map(|_| self.rng.alphanumeric())
            .collect()
    }

    fn chat(&mut self, reply: &Reply, split: Split) {
        let head = r#"{"id":"chatcmpl-C9xQ2mT7bLk4Vw8RzN1eYp6HsJd3A","object":"chat.completion.chunk","created":1760000000,"model":"gpt-4o-2024-08-06","system_fingerprint":"fp_cbf1785567""#;
        let mut chunk = |delta: String, reason: &str| {
            let choice = format!(
                r#"{{"index":0,"delta":{{{delta}}},"logprobs":null,"finish_reason":{reason}}}"#
            );
            let padding = self.padding();
            self.data(format!(
                r#"{head},"choices":[{choice}],"obfuscation":"{padding}"}}"#
            ));
        };
        chunk(
            r#""role":"assistant","content":"","refusal":null"#.into(),
            "null",
        );
        split(&reply.reasoning)
            .iter()
            .for_each(|delta| chunk(format!(r#""reasoning_content":{delta}"#), "null"));
        split(&reply.blocks.concat())
            .iter()
            .for_each(|delta| chunk(format!(r#""content":{delta}"#), "null"));
        for (call, n) in reply.calls.iter().zip(0..) {
            let function = r#""function":{"name":"lookup","arguments":""}"#;
            chunk(
                format!(
                    r#""tool_calls":[{{"index":{n},"id":"call_{n}","type":"function",{function}}}]"#
                ),
                "null",
            );
            for delta in split(call) {
                chunk(
                    format!(r#""tool_calls":[{{"index":{n},"function":{{"arguments":{delta}}}}}]"#),
                    "null",
                );
            }
        }
        chunk(
            String::new(),
            &json!(reply.finish_reason(Dialect::OpenAiChat)).to_string(),
        );
        self.data(format!(
            r#"{head},"choices":[],"usage":{{"prompt_tokens":10,"completion_tokens":20,"total_tokens":30}}}}"#
        ));
        self.data("[DONE]".into());
    }

    fn responses(&mut self, reply: &Reply, split: Split) {
        let mut event = |name: &str, members: String| {
            let padding = name
                .ends_with(".delta")
                .then(|| format!(r#","obfuscation":"{}""#, self.padding()));
            let members = format!(
                r#","sequence_number":{},{members}{}"#,
                self.events.len(),
                padding.unwrap_or_default()
            );
            self.named(&format!("response.{name}"), &members);
        };
        let (response, mut started) = (reply.response(), Reply::default().response());
        (started["status"], started["usage"]) = (json!("in_progress"), Value::Null);
        event("created", format!(r#""response":{started}"#));
        for (item, n) in response["output"].as_array().into_iter().flatten().zip(0..) {
            let (place, mut empty) = (
                format!(r#""item_id":{},"output_index":{n}"#, item["id"]),
                item.clone(),
            );
            let (key, nothing, name, text) = match item["type"].as_str() {
                Some("message") => (
                    "content",
                    json!([]),
                    "output_text",
                    &item["content"][0]["text"],
                ),
                Some("reasoning") => (
                    "summary",
                    json!([]),
                    "reasoning_summary_text",
                    &item["summary"][0]["text"],
                ),
                _ => (
                    "arguments",
                    json!(""),
                    "function_call_arguments",
                    &item["arguments"],
                ),
            };
            empty[key] = nothing;
            event(
                "output_item.added",
                format!(r#""output_index":{n},"item":{empty}"#),
            );
            let (part, index) = if key == "summary" {
                ("reasoning_summary_part", "summary")
            } else {
                ("content_part", "content")
            };
            let place = if key == "arguments" {
                place
            } else {
                format!(r#"{place},"{index}_index":0"#)
            };
            let mut empty_part = item[key].get(0).cloned();
            if let Some(empty) = &mut empty_part {
                empty["text"] = json!("");
                event(
                    &format!("{part}.added"),
                    format!(r#"{place},"part":{empty}"#),
                );
            }
            let logprobs = if key == "content" {
                r#","logprobs":[]"#
            } else {
                ""
            };
            for delta in split(text.as_str().unwrap_or_default()) {
                event(
                    &format!("{name}.delta"),
                    format!(r#"{place},"delta":{delta}{logprobs}"#),
                );
            }
            let member = if key == "arguments" { key } else { "text" };
            event(
                &format!("{name}.done"),
                format!(r#"{place},"{member}":{text}{logprobs}"#),
            );
            if empty_part.is_some() {
                event(
                    &format!("{part}.done"),
                    format!(r#"{place},"part":{}"#, item[key][0]),
                );
            }
            event(
                "output_item.done",
                format!(r#""output_index":{n},"item":{item}"#),
            );
        }
        event(
            response["status"].as_str().unwrap_or_default(),
            format!(r#""response":{response}"#),
        );
    }

    fn anthropic(&mut self, reply: &Reply, split: Split) {
        let mut event = |name: &str, members: String| {
            let padding = " ".repeat(self.rng.usize(..16));
            self.named(name, &(members + &padding));
        };
        let message = r#"{"id":"msg_1","type":"message","role":"assistant","model":"m","content":[],"stop_reason":null,"usage":{"input_tokens":10,"output_tokens":1}}"#;
        event("message_start", format!(r#","message":{message}"#));
        let thinking = (
            json!({"type": "thinking", "thinking": "", "signature": "c2ln"}),
            "thinking",
            "thinking",
            &reply.reasoning,
        );
        let texts = reply
            .blocks
            .iter()
            .map(|text| (json!({"type": "text", "text": ""}), "text", "text", text));
        let call = |n| json!({"type": "tool_use", "id": format!("toolu_{n}"), "name": "lookup", "input": {}});
        let calls = reply
            .calls
            .iter()
            .zip(0..)
            .map(|(text, n)| (call(n), "input_json", "partial_json", text));
        for ((block, kind, key, text), n) in reply
            .if_reasoning(thinking)
            .chain(texts)
            .chain(calls)
            .zip(0..)
        {
            event(
                "content_block_start",
                format!(r#","index":{n},"content_block":{block}"#),
            );
            for delta in split(text) {
                event(
                    "content_block_delta",
                    format!(r#","index":{n},"delta":{{"type":"{kind}_delta","{key}":{delta}}}"#),
                );
            }
            event("content_block_stop", format!(r#","index":{n}"#));
        }
        let delta =
            json!({"stop_reason": reply.finish_reason(Dialect::Anthropic), "stop_sequence": null});
        event(
            "message_delta",
            format!(r#","delta":{delta},"usage":{{"output_tokens":20}}"#),
        );
        event("message_stop", String::new());
    }

    fn ollama(&mut self, reply: &Reply, split: Split) {
        let mut line = |message: String, ending: &str| {
            let time = format!("2026-01-01T00:00:00.{}Z", self.rng.u32(..1_000_000));
            let data = format!(
                r#"{{"model":"m","created_at":"{time}","message":{{"role":"assistant",{message}}},"done":{ending}}}"#
            );
            self.events.push(Event {
                frame: Frame::Line,
                data,
            });
        };
        for delta in split(&reply.reasoning) {
            line(format!(r#""content":"","thinking":{delta}"#), "false");
        }
        for delta in split(&reply.blocks.concat()) {
            line(format!(r#""content":{delta}"#), "false");
        }
        for call in &reply.calls {
            let function = format!(
                r#"{{"name":"lookup","arguments":{}}}"#,
                call.replace('\n', " ")
            );
            line(
                format!(r#""content":"","tool_calls":[{{"function":{function}}}]"#),
                "false",
            );
        }
        let reason = reply.finish_reason(Dialect::Ollama);
        line(
            r#""content":"""#.into(),
            &format!(r#"true,"done_reason":"{reason}","prompt_eval_count":10,"eval_count":20"#),
        );
    }

    fn gemini(&mut self, reply: &Reply, split: Split) {
        let thoughts = split(&reply.reasoning)
            .into_iter()
            .map(|delta| format!(r#""text": {delta},"thought": true"#));
        let texts = split(&reply.blocks.concat())
            .into_iter()
            .map(|delta| format!(r#""text": {delta}"#));
        let calls = reply.calls.iter().map(|call| {
            format!(
                r#""functionCall": {{"name": "lookup","args": {}}}"#,
                call.replace('\n', " ")
            )
        });
        let parts = thoughts
            .chain(texts)
            .chain(calls)
            .zip(1..)
            .map(|(part, count)| (part, String::new(), count));
        let reason = format!(
            r#""finishReason": "{}","#,
            reply.finish_reason(Dialect::Gemini)
        );
        for (part, reason, count) in parts.chain([(
            r#""text": "","thoughtSignature": "c2ln""#.into(),
            reason,
            20,
        )]) {
            let candidate = format!(
                r#"{{"content": {{"parts": [{{{part}}}],"role": "model"}},{reason}"index": 0}}"#
            );
            let usage = format!(
                r#"{{"promptTokenCount": 10,"candidatesTokenCount": {count},"totalTokenCount": {}}}"#,
                count + 10
            );
            self.data(format!(r#"{{"candidates": [{candidate}],"usageMetadata": {usage},"modelVersion": "gemini-2.5-flash","responseId": "kXq3aJ2dFpWm1dkP8sLh4Ac"}}"#));
        }
    }
}
