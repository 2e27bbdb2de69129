//! A stand-in for a model server, on loopback.

use std::sync::{Arc, Mutex};

use serde_json::json;

/// Starts a server that streams each of `replies` in turn, in OpenAI Chat's dialect, and gives its URL.
pub async fn start(replies: &'static [&'static str]) -> std::io::Result<String> {
    let replies = Arc::new(Mutex::new(replies.iter().cycle()));
    let answer = move || {
        let reply: Vec<_> = replies.lock().unwrap().next().unwrap().chars().collect();
        let deltas = reply
            .chunks(8)
            .map(|delta| json!({"delta": {"content": String::from_iter(delta)}}));
        let choices = deltas.chain([json!({"delta": {}, "finish_reason": "stop"})]);
        let events: String = choices
            .map(|choice| format!("data: {}\n\n", json!({"choices": [choice]})))
            .collect();
        std::future::ready(([("content-type", "text/event-stream")], events))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/v1/chat/completions", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    Ok(url)
}
