//! reqwest with a chain: the first model answers in prose, so the client gets the second one's answer, healed.

mod provider;

use futures::TryStreamExt;
use jsonheal::{Candidate, Chain, Dialect, Policy, Upstream};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let small = provider::start(&["The capital of France is Paris."]).await?;
    let large = provider::start(&["```json\n{\"city\": \"Paris\"}\n```"]).await?;

    let (client, policy) = (reqwest::Client::new(), Policy::default());
    let chain = Chain::new([
        Candidate::new("small", small),
        Candidate::new("large", large),
    ]);
    let open = async |url: &String| {
        let response = client.post(url).body(r#"{"stream": true}"#).send().await?;
        Ok(Upstream::new(
            response.status().as_u16(),
            response.bytes_stream(),
        ))
    };
    let mut stream = chain
        .request(Dialect::OpenAiChat, &policy)
        .stream(&open)
        .await?;

    stream
        .trail()
        .iter()
        .for_each(|attempt| println!("{attempt}"));
    while let Some(bytes) = stream.try_next().await? {
        print!("{}", String::from_utf8_lossy(&bytes));
    }
    Ok(())
}
