//! A plain reader of responses, which shares no code with the crate. It sees what a client would see.

use std::collections::BTreeMap;

use jsonheal::Dialect;
use serde_json::Value;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Seen {
    /// The text of each choice, block or message, by its index.
    pub texts: BTreeMap<u64, String>,
    /// The arguments of each call, by its index.
    pub calls: BTreeMap<u64, String>,
    /// The name and the id of each call, by its index.
    pub names: BTreeMap<u64, String>,
    pub ids: BTreeMap<u64, String>,
    pub reasoning: String,
    /// Every whole repeat of a text or of arguments.
    pub repeats: Vec<String>,
    pub finish: String,
}

impl Seen {
    pub fn texts(&self) -> Vec<&str> {
        self.texts.values().map(String::as_str).collect()
    }

    pub fn calls(&self) -> Vec<&str> {
        self.calls.values().map(String::as_str).collect()
    }
}

/// The JSON of each event. `None` if one cannot be parsed, as when a surrogate pair is split between two.
pub fn documents(stream: &[u8]) -> Option<Vec<Value>> {
    let text = str::from_utf8(stream)
        .ok()?
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    if text.trim_start().starts_with('{') {
        return text
            .lines()
            .filter(|line| !line.trim().is_empty())
            .map(|line| line.parse().ok())
            .collect();
    }
    let data = |event: &str| {
        event
            .lines()
            .filter_map(|line| line.strip_prefix("data:"))
            .collect::<Vec<_>>()
            .join("\n")
    };
    text.split("\n\n")
        .map(data)
        .filter(|data| !matches!(data.trim(), "" | "[DONE]"))
        .map(|data| data.parse().ok())
        .collect()
}

pub fn stream(dialect: Dialect, stream: &[u8]) -> Option<Seen> {
    let mut seen = Seen::default();
    for event in documents(stream)? {
        match dialect {
            Dialect::OpenAiChat => seen.chat(&event, "delta"),
            Dialect::OpenAiResponses => seen.responses_event(&event),
            Dialect::Anthropic => seen.anthropic_event(&event),
            Dialect::Ollama => seen.ollama(&event),
            _ => seen.gemini(&event),
        }
    }
    Some(seen)
}

pub fn body(dialect: Dialect, body: &[u8]) -> Option<Seen> {
    let (body, mut seen): (Value, _) = (serde_json::from_slice(body).ok()?, Seen::default());
    match dialect {
        Dialect::OpenAiChat => seen.chat(&body, "message"),
        Dialect::OpenAiResponses => {
            for (item, index) in list(&body["output"]).zip(0..) {
                list(&item["content"]).for_each(|part| add(&mut seen.texts, index, &part["text"]));
                add(&mut seen.calls, index, &item["arguments"]);
                seen.head(index, &item["name"], &item["call_id"]);
                seen.reasoning += text(&item["summary"][0]["text"]);
            }
            seen.finish = text(&body["status"]).into();
        }
        Dialect::Anthropic => {
            for (block, index) in list(&body["content"]).zip(0..) {
                add(&mut seen.texts, index, &block["text"]);
                seen.calls
                    .extend(block.get("input").map(|input| (index, input.to_string())));
                seen.head(index, &block["name"], &block["id"]);
                seen.reasoning += text(&block["thinking"]);
            }
            seen.finish = text(&body["stop_reason"]).into();
        }
        Dialect::Ollama => seen.ollama(&body),
        _ => seen.gemini(&body),
    }
    Some(seen)
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

fn add(texts: &mut BTreeMap<u64, String>, index: u64, piece: &Value) {
    if let Some(piece) = piece.as_str() {
        texts.entry(index).or_default().push_str(piece);
    }
}

impl Seen {
    /// Like the SDKs, it joins whatever comes twice.
    fn head(&mut self, index: u64, name: &Value, id: &Value) {
        add(&mut self.names, index, name);
        add(&mut self.ids, index, id);
    }

    fn whole_call(&mut self, name: &Value, arguments: &Value) {
        let index = self.calls.len() as u64;
        self.calls.insert(index, arguments.to_string());
        add(&mut self.names, index, name);
    }

    fn ollama(&mut self, line: &Value) {
        let (generated, key) = line
            .get("message")
            .filter(|message| message.is_object())
            .map_or((line, "response"), |message| (message, "content"));
        add(&mut self.texts, 0, &generated[key]);
        self.reasoning += text(&generated["thinking"]);
        for call in list(&generated["tool_calls"]) {
            self.whole_call(&call["function"]["name"], &call["function"]["arguments"]);
        }
        self.finish += text(&line["done_reason"]);
    }

    fn chat(&mut self, document: &Value, member: &str) {
        for choice in list(&document["choices"]) {
            let message = &choice[member];
            add(
                &mut self.texts,
                number(&choice["index"]),
                &message["content"],
            );
            for (call, position) in list(&message["tool_calls"]).zip(0..) {
                let index = call["index"].as_u64().unwrap_or(position);
                add(&mut self.calls, index, &call["function"]["arguments"]);
                self.head(index, &call["function"]["name"], &call["id"]);
            }
            self.reasoning += text(&message["reasoning_content"]);
            self.finish += text(&choice["finish_reason"]);
        }
    }

    fn responses_event(&mut self, event: &Value) {
        let index = number(&event["output_index"]);
        let of_item = |item: &Value| {
            let texts = list(&item["content"])
                .map(|part| &part["text"])
                .chain([&item["arguments"]]);
            texts
                .filter_map(Value::as_str)
                .map(String::from)
                .collect::<Vec<_>>()
        };
        match text(&event["type"]).trim_start_matches("response.") {
            "output_item.added" => {
                self.head(index, &event["item"]["name"], &event["item"]["call_id"])
            }
            "content_part.added" => add(&mut self.texts, index, &"".into()),
            "output_text.delta" => add(&mut self.texts, index, &event["delta"]),
            "function_call_arguments.delta" => add(&mut self.calls, index, &event["delta"]),
            "reasoning_summary_text.delta" => self.reasoning += text(&event["delta"]),
            "output_text.done" => self.repeats.push(text(&event["text"]).into()),
            "function_call_arguments.done" => self.repeats.push(text(&event["arguments"]).into()),
            "content_part.done" => self.repeats.push(text(&event["part"]["text"]).into()),
            "output_item.done" => self.repeats.extend(of_item(&event["item"])),
            status @ ("completed" | "incomplete") => {
                self.repeats
                    .extend(list(&event["response"]["output"]).flat_map(of_item));
                self.finish = status.into();
            }
            _ => {}
        }
    }

    fn anthropic_event(&mut self, event: &Value) {
        let (index, delta) = (number(&event["index"]), &event["delta"]);
        match (text(&event["type"]), text(&delta["type"])) {
            ("content_block_start", _) if event["content_block"]["type"] == "text" => {
                add(&mut self.texts, index, &event["content_block"]["text"]);
            }
            ("content_block_start", _) if event["content_block"]["type"] == "tool_use" => self
                .head(
                    index,
                    &event["content_block"]["name"],
                    &event["content_block"]["id"],
                ),
            ("content_block_delta", "text_delta") => add(&mut self.texts, index, &delta["text"]),
            ("content_block_delta", "input_json_delta") => {
                add(&mut self.calls, index, &delta["partial_json"])
            }
            ("content_block_delta", _) => self.reasoning += text(&delta["thinking"]),
            _ => self.finish += text(&delta["stop_reason"]),
        }
    }

    fn gemini(&mut self, document: &Value) {
        for candidate in list(&document["candidates"]) {
            for part in list(&candidate["content"]["parts"]) {
                match part["functionCall"].get("args") {
                    Some(arguments) => self.whole_call(&part["functionCall"]["name"], arguments),
                    None if part["thought"] == true => self.reasoning += text(&part["text"]),
                    None => add(&mut self.texts, number(&candidate["index"]), &part["text"]),
                }
            }
            self.finish += text(&candidate["finishReason"]);
        }
    }
}
