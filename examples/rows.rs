//! Print each row of an answer as soon as the model has finished it.

mod provider;

use futures::StreamExt;
use jsonheal::{Dialect, HealExt, ItemUpdate, Policy};

#[derive(serde::Deserialize)]
struct City {
    name: String,
    people: u32,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = provider::start(&[
        "Here they are:\n```python\n[{'name': 'Oslo', 'people': 717710}, {'name': 'Bergen', 'people': 291940},]\n```",
    ])
    .await?;
    let upstream = reqwest::get(url).await?.bytes_stream();
    let (stream, mut items) = upstream
        .heal(Dialect::OpenAiChat, &Policy::default())
        .with_items();
    let verdict = tokio::spawn(stream.verdict());

    while let Some(update) = items.next().await {
        match update {
            ItemUpdate::Finished(item) => {
                let city: City = item.parse()?;
                println!("{}: {} has {} people", item.path(), city.name, city.people);
            }
            ItemUpdate::Discarded => println!("forget the rows so far"),
        }
    }
    println!("the reply is {}", verdict.await??.report().verdict);
    Ok(())
}
