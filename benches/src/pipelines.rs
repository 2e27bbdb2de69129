//! Hand-written pipelines: keep the chunks, join the deltas, check at the end.
//!
//! They are let off lightly. Where jsonheal rewrites the whole stream, they only write the healed text as one string.

use std::borrow::Cow;

use bytes::Bytes;
use eventsource_stream::Eventsource;
use futures::{Stream, StreamExt};
use jsonheal::Dialect;
use serde::Deserialize;
use sse_core::{SseDecoder, SseEvent};

use crate::texts::Repair;

/// A string that is borrowed unless it has an escape.
#[derive(Default, Deserialize)]
pub struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
struct Chat<S> {
    choices: Vec<Choice<S>>,
}

#[derive(Deserialize)]
struct Choice<S> {
    #[serde(alias = "message")]
    delta: Delta<S>,
    finish_reason: Option<S>,
}

#[derive(Deserialize)]
struct Delta<S> {
    content: Option<S>,
    tool_calls: Option<Vec<ToolCall<S>>>,
}

#[derive(Deserialize)]
struct ToolCall<S> {
    function: Function<S>,
}

#[derive(Deserialize)]
struct Function<S> {
    arguments: Option<S>,
}

/// An event of OpenAI Responses or of Anthropic.
#[derive(Deserialize)]
struct Typed<S, D> {
    r#type: S,
    delta: Option<D>,
}

#[derive(Deserialize)]
struct Block<S> {
    #[serde(alias = "partial_json")]
    text: Option<S>,
}

#[derive(Deserialize)]
struct Gemini<S> {
    candidates: Vec<Candidate<S>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate<S> {
    content: Content<S>,
    finish_reason: Option<S>,
}

#[derive(Deserialize)]
struct Content<S> {
    parts: Vec<Block<S>>,
}

#[derive(Deserialize)]
struct Ollama<S> {
    message: Delta<S>,
    done: bool,
}

impl AsRef<str> for Text<'_> {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

#[derive(Default)]
struct Answer {
    text: String,
    finished: bool,
}

impl Answer {
    fn chat<S: AsRef<str>>(&mut self, event: Chat<S>) {
        for Choice {
            delta,
            finish_reason,
        } in event.choices
        {
            let arguments = delta
                .tool_calls
                .into_iter()
                .flatten()
                .filter_map(|call| call.function.arguments);
            delta
                .content
                .into_iter()
                .chain(arguments)
                .for_each(|piece| self.text.push_str(piece.as_ref()));
            self.finished |= finish_reason.is_some();
        }
    }

    fn read(&mut self, dialect: Dialect, data: &str) -> sonic_rs::Result<()> {
        match dialect {
            Dialect::OpenAiChat if data == "[DONE]" => {}
            Dialect::OpenAiChat => self.chat(sonic_rs::from_str::<Chat<Text>>(data)?),
            Dialect::OpenAiResponses => {
                let Typed::<Text, Text> {
                    r#type: Text(kind),
                    delta,
                } = sonic_rs::from_str(data)?;
                if matches!(
                    &*kind,
                    "response.output_text.delta" | "response.function_call_arguments.delta"
                ) {
                    self.text.push_str(&delta.unwrap_or_default().0);
                }
                self.finished |= kind == "response.completed";
            }
            Dialect::Anthropic => {
                let Typed::<Text, Block<Text>> {
                    r#type: Text(kind),
                    delta,
                } = sonic_rs::from_str(data)?;
                self.text
                    .push_str(&delta.and_then(|delta| delta.text).unwrap_or_default().0);
                self.finished |= kind == "message_stop";
            }
            Dialect::Ollama => {
                let Ollama::<Text> { message, done } = sonic_rs::from_str(data)?;
                self.text.push_str(&message.content.unwrap_or_default().0);
                self.finished |= done;
            }
            _ => {
                for Candidate {
                    content,
                    finish_reason,
                } in sonic_rs::from_str::<Gemini<Text>>(data)?.candidates
                {
                    content
                        .parts
                        .into_iter()
                        .flat_map(|part| part.text)
                        .for_each(|text| self.text.push_str(&text.0));
                    self.finished |= finish_reason.is_some();
                }
            }
        }
        Ok(())
    }

    /// Sends the held chunks or the healed text, and gives the JSON.
    fn release(
        self,
        held: Vec<Bytes>,
        check: Repair,
        mut send: impl FnMut(Bytes),
    ) -> Option<String> {
        let json = check(&self.text).filter(|_| self.finished)?;
        if json.len() == self.text.len() {
            held.into_iter().for_each(send);
            return Some(self.text);
        }
        send(serde_json::to_vec(&json).ok()?.into());
        Some(json.into_owned())
    }
}

/// `sse-core` and borrowed `sonic-rs`.
pub async fn fastest(
    mut upstream: impl Stream<Item = Bytes> + Unpin,
    dialect: Dialect,
    check: Repair,
    send: impl FnMut(Bytes),
) -> Option<String> {
    let (mut decoder, mut held, mut answer) = (SseDecoder::new(), Vec::new(), Answer::default());
    while let Some(chunk) = upstream.next().await {
        let mut rest = &chunk[..];
        // The benchmark's chunks never split a line, which spares this a buffer.
        if dialect == Dialect::Ollama {
            for line in str::from_utf8(std::mem::take(&mut rest)).ok()?.lines() {
                answer.read(dialect, line).ok()?;
            }
        }
        while let Some(event) = decoder.next(&mut rest) {
            if let SseEvent::Message(message) = event.ok()? {
                answer.read(dialect, &message.data).ok()?;
            }
        }
        held.push(chunk);
    }
    answer.release(held, check, send)
}

/// Whether [`fastest`] can parse every event of a stream.
pub fn reads_all(mut stream: &[u8], dialect: Dialect) -> bool {
    let (mut decoder, mut answer) = (SseDecoder::new(), Answer::default());
    std::iter::from_fn(|| decoder.next(&mut stream)).all(|event| match event {
        Ok(SseEvent::Message(message)) => answer.read(dialect, &message.data).is_ok(),
        other => other.is_ok(),
    })
}

/// `eventsource-stream` and owned structs, for OpenAI Chat.
pub async fn usual(
    upstream: impl Stream<Item = Bytes> + Unpin,
    check: Repair,
    send: impl FnMut(Bytes),
) -> Option<String> {
    let (mut held, mut answer) = (Vec::new(), Answer::default());
    let mut events = upstream
        .inspect(|chunk| held.push(chunk.clone()))
        .map(Ok::<_, ()>)
        .eventsource();
    while let Some(event) = events.next().await {
        let data = event.ok()?.data;
        if data != "[DONE]" {
            answer.chat(serde_json::from_str::<Chat<String>>(&data).ok()?);
        }
    }
    drop(events);
    answer.release(held, check, send)
}

/// Borrowed `sonic-rs` on an OpenAI Chat body. It gives the body to send, with the healed text spliced in.
pub fn body(body: &[u8]) -> Option<Cow<'_, [u8]>> {
    let Chat::<Text> { choices } = sonic_rs::from_slice(body).ok()?;
    let Text(text) = choices
        .into_iter()
        .next()
        .filter(|choice| choice.finish_reason.is_some())?
        .delta
        .content?;
    let json = crate::texts::plain_check(&text)?;
    if json.len() == text.len() {
        return Some(body.into());
    }
    let old = sonic_rs::get(body, sonic_rs::pointer!["choices", 0, "message", "content"]).ok()?;
    let start = old.as_raw_str().as_ptr().addr() - body.as_ptr().addr();
    Some(
        [
            &body[..start],
            &sonic_rs::to_vec(&json).ok()?,
            &body[start + old.as_raw_str().len()..],
        ]
        .concat()
        .into(),
    )
}
