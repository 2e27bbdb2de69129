//! An axum handler that holds back its status until the verdict.

mod provider;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use jsonheal::{Dialect, HealExt, Policy};

const DIALECT: Dialect = Dialect::OpenAiChat;

async fn chat(
    State(url): State<String>,
    request: Bytes,
) -> Result<impl IntoResponse, (StatusCode, Bytes)> {
    let bad_gateway = |message: &str| (StatusCode::BAD_GATEWAY, DIALECT.error_body(502, message));
    let response = reqwest::Client::new().post(url).body(request).send().await;
    let response = response
        .and_then(reqwest::Response::error_for_status)
        .map_err(|_| bad_gateway("no provider"))?;

    let verdict = response
        .bytes_stream()
        .heal(DIALECT, &Policy::default())
        .verdict()
        .await;
    let stream = verdict.map_err(|failover| bad_gateway(&failover.to_string()))?;
    Ok((
        [("content-type", "text/event-stream")],
        Body::from_stream(stream),
    ))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let upstream = provider::start(&["{city: 'Paris'}", "{\"city\": \"Par"]).await?;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(
        axum::serve(
            listener,
            axum::Router::new().fallback(chat).with_state(upstream),
        )
        .into_future(),
    );

    for _ in 0..2 {
        let response = reqwest::Client::new().post(&url).send().await?;
        println!("{}\n{}", response.status(), response.text().await?);
    }
    Ok(())
}
