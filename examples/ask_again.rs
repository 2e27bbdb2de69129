//! A repair hook that shows the model its mistake and asks once more.

mod provider;

use futures::TryStreamExt;
use jsonheal::{Dialect, Finish, HealExt, Policy, Rejection, RepairStrategy};
use serde_json::{Value, json};

struct AskAgain(String);

impl RepairStrategy for AskAgain {
    async fn repair(&self, raw: &str, error: &Rejection) -> Option<Value> {
        let correction = format!("That was not usable ({error}). Send only the JSON.");
        let messages =
            json!([{"role": "assistant", "content": raw}, {"role": "user", "content": correction}]);
        let request = reqwest::Client::new()
            .post(&self.0)
            .body(json!({"stream": true, "messages": messages}).to_string());
        let events = request.send().await.ok()?.text().await.ok()?;
        let chunks = events
            .lines()
            .filter_map(|line| line.strip_prefix("data: ")?.parse::<Value>().ok());
        let text: String = chunks
            .filter_map(|chunk| Some(chunk["choices"][0]["delta"]["content"].as_str()?.to_owned()))
            .collect();
        // What a hook returns is released as it is, so it heals its own reply.
        Policy::default()
            .heal(&text, Finish::Unknown)
            .ok()?
            .parse()
            .ok()
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = provider::start(&[
        "{\"years\": [2001, 2002, ...]}",
        "{\"years\": [2001, 2002, 2003]}",
    ])
    .await?;
    let policy = Policy::default().with_repair(AskAgain(url.clone()));

    let upstream = reqwest::get(url).await?.bytes_stream();
    let stream = upstream
        .heal(Dialect::OpenAiChat, &policy)
        .verdict()
        .await?;
    println!("from the hook: {}", stream.report().hook.is_some());
    print!(
        "{}",
        String::from_utf8(stream.try_collect::<Vec<_>>().await?.concat())?
    );
    Ok(())
}
