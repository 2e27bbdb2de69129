//! An axum handler that asks the model again, keeps a slow stream alive, and relays the provider's errors.

mod provider;

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{self, StatusCode};
use axum::response::IntoResponse;
use jsonheal::{Call, Candidate, Chain, Dialect, Policy, Request, RequestError, Upstream};

const DIALECT: Dialect = Dialect::OpenAiChat;

async fn chat(
    State((chain, client)): State<(Arc<Chain<String>>, reqwest::Client)>,
    body: Bytes,
) -> Result<impl IntoResponse, (StatusCode, Bytes)> {
    let bad_request = |error: RequestError| {
        (
            StatusCode::BAD_REQUEST,
            DIALECT.error_body(400, &error.to_string()),
        )
    };
    let request = Request::parse(DIALECT, "", body)
        .map_err(bad_request)?
        .expecting_json();
    let policy = request
        .policy(&Policy::default())
        .map_err(bad_request)?
        .unwrap_or_default();

    let open = move |call: Call<String>| {
        let sending = client
            .post(call.target())
            .body(call.request().body().clone())
            .send();
        async { Ok::<_, reqwest::Error>(Upstream::from(http::Response::from(sending.await?))) }
    };
    Ok(chain
        .request(DIALECT, &policy)
        .into_owned(request)
        .respond(open)
        .await)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let upstream = provider::start(&["It is Paris.", "{city: 'Paris'}"]).await?;
    let chain = Chain::new([Candidate::new("small", upstream)]).with_reasks(1);
    let app = axum::Router::new()
        .fallback(chat)
        .with_state((Arc::new(chain), reqwest::Client::new()));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, app).into_future());

    let request = reqwest::Client::new()
        .post(url)
        .body(r#"{"stream": true, "messages": []}"#);
    let response = request.send().await?;
    println!("{}", response.headers()["x-jsonheal-trail"].to_str()?);
    print!("{}", response.text().await?);
    Ok(())
}
