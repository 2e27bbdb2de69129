//! Typed deltas: show previews while the reply arrives, and trust only the verdict.

mod provider;

use jsonheal::{Finish, Healer, Policy};
use serde_json::Value;

#[derive(serde::Deserialize)]
struct City {
    name: String,
    sights: Vec<String>,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = provider::start(&["Sure! {'name': 'Paris', 'sights': ['the Louvre', 'the Seine',]}"])
        .await?;
    let events = reqwest::get(url).await?.text().await?;
    // A typed client hands over chunks like these.
    let chunks = events
        .lines()
        .filter_map(|line| line.strip_prefix("data: ")?.parse::<Value>().ok());

    // Until a finish reason comes, the stream counts as dropped.
    let (mut healer, mut finish) = (Healer::new(&Policy::default()), Finish::Dropped);
    for chunk in chunks {
        let choice = &chunk["choices"][0];
        healer.push(choice["delta"]["content"].as_str().unwrap_or_default());
        if let Some(reason) = choice["finish_reason"].as_str() {
            finish = Finish::from_reason(reason);
        }
        if let Some(preview) = healer.preview() {
            println!("so far: {}", preview.unverified());
        }
    }
    let city: City = healer.finish(finish)?.parse()?;
    println!("{} has {} sights", city.name, city.sights.len());
    Ok(())
}
