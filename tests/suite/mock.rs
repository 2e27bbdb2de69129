//! Providers that follow a script: as plain streams, and as servers on loopback.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, Response};
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStream, TryStreamExt};
use jsonheal::{Dialect, HealStream};
use jsonheal_kit::{Reply, reader};
use tokio::sync::watch;

pub const CHAT: Dialect = Dialect::OpenAiChat;

#[derive(Clone)]
pub enum Step {
    Send(Bytes),
    Wait(Duration),
    Reset,
    Stall,
}

#[derive(Clone)]
pub struct Script {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub steps: Vec<Step>,
    /// How many of its bodies have been opened, and how many of those are not dropped yet.
    counts: watch::Sender<(usize, usize)>,
}

pub type Chunks = BoxStream<'static, io::Result<Bytes>>;

impl Script {
    pub fn new(status: u16, steps: impl IntoIterator<Item = Step>) -> Self {
        Self {
            status,
            headers: Vec::new(),
            steps: steps.into_iter().collect(),
            counts: watch::Sender::default(),
        }
    }

    pub fn sends(bytes: impl Into<Bytes>) -> Self {
        Self::new(200, [Step::Send(bytes.into())])
    }

    pub fn fails(status: u16, body: &'static str) -> Self {
        Self::new(status, [Step::Send(body.into())])
    }

    pub fn streams(dialect: Dialect, reply: &Reply) -> Self {
        let events = reply
            .events(dialect)
            .into_iter()
            .map(|event| Step::Send(event.to_string().into()));
        Self::new(200, events).header("content-type", "text/event-stream")
    }

    pub fn says(text: &str) -> Self {
        Self::streams(CHAT, &Reply::text(text))
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn after(mut self, steps: usize, step: Step) -> Self {
        self.steps.insert(steps.min(self.steps.len()), step);
        self
    }

    pub fn opened(&self) -> usize {
        self.counts.borrow().0
    }

    pub fn still_open(&self) -> usize {
        self.counts.borrow().1
    }

    /// Waits until this many bodies are open.
    pub async fn until_open(&self, count: usize) {
        let mut counts = self.counts.subscribe();
        let wait = tokio::time::timeout(
            Duration::from_secs(60),
            counts.wait_for(|counts| counts.1 == count),
        );
        assert!(wait.await.is_ok(), "the open bodies never came to {count}");
    }

    pub fn body(&self) -> Chunks {
        struct Open(watch::Sender<(usize, usize)>);
        impl Drop for Open {
            fn drop(&mut self) {
                self.0.send_modify(|counts| counts.1 -= 1);
            }
        }
        self.counts
            .send_modify(|counts| *counts = (counts.0 + 1, counts.1 + 1));
        let open = Open(self.counts.clone());
        let act = move |step| {
            let _ = &open;
            async move {
                match step {
                    Step::Send(bytes) => return Some(Ok(bytes)),
                    Step::Wait(time) => tokio::time::sleep(time).await,
                    Step::Stall => std::future::pending().await,
                    Step::Reset => {
                        // This lets a server flush what came before.
                        tokio::task::yield_now().await;
                        return Some(Err(io::Error::new(
                            io::ErrorKind::ConnectionReset,
                            "at ?key=SECRET",
                        )));
                    }
                }
                None
            }
        };
        stream::iter(self.steps.clone()).filter_map(act).boxed()
    }

    pub fn response(&self) -> Response<Body> {
        let head = Response::builder().status(self.status);
        let head = self
            .headers
            .iter()
            .fold(head, |head, (name, value)| head.header(*name, value));
        head.body(Body::from_stream(self.body())).unwrap()
    }

    pub async fn serve(self) -> Server {
        Server::in_turn([self]).await
    }
}

/// A request's URI, headers and body.
pub type Heard = (String, HeaderMap, String);

#[derive(Clone)]
pub struct Server {
    pub url: String,
    heard: Arc<Mutex<Vec<Heard>>>,
}

impl Server {
    /// Answers each request by the next script, and by the last one from then on.
    pub async fn in_turn<const N: usize>(scripts: [Script; N]) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self {
            url: format!("http://{}/v1", listener.local_addr().unwrap()),
            heard: Arc::default(),
        };
        let heard = server.heard.clone();
        let answer = move |request: Request| async move {
            let (head, body) = request.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            let mut heard = heard.lock().unwrap();
            heard.push((
                head.uri.to_string(),
                head.headers,
                String::from_utf8(body.into()).unwrap(),
            ));
            scripts[heard.len().min(N) - 1].response()
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        server
    }

    pub fn heard(&self) -> Vec<Heard> {
        self.heard.lock().unwrap().clone()
    }
}

pub fn client() -> reqwest::Client {
    reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .unwrap()
}

/// The text that a client reads in a released OpenAI Chat stream.
pub async fn answer<S: TryStream<Ok = Bytes>>(stream: HealStream<S>) -> String {
    reader::stream(
        CHAT,
        &stream.try_collect::<Vec<_>>().await.unwrap().concat(),
    )
    .unwrap()
    .texts()
    .concat()
}
