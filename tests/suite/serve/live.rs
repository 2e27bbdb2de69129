//! Live release, by the setting and by the header.

use jsonheal::Dialect;
use jsonheal_kit::{End, Reply, reader};

use super::{JSON_MODE, Sidecar, header, request};
use crate::mock::{CHAT, Script, Step};

const ANSWER: &str =
    "```python\n{'a': [True, None], 'b': 'and a good deal of text after that'}\n```";

#[tokio::test]
async fn the_start_of_the_answer_comes_while_the_upstream_is_silent() {
    for &dialect in Dialect::ALL {
        let reply = Reply::text(ANSWER);
        let script = Script::streams(dialect, &reply);
        let (most, in_text) = (script.steps.len(), |step: &usize| {
            let sent = String::from_iter(
                reply.events(dialect)[..*step]
                    .iter()
                    .map(ToString::to_string),
            );
            reader::stream(dialect, sent.as_bytes())
                .unwrap()
                .texts()
                .concat()
                .contains("good")
        });
        let stall = (1..most).find(in_text).unwrap();
        let server = script.after(stall, Step::Stall).serve().await;
        let sidecar = Sidecar::start("release = 'live'", &[(&server, "")]);
        let (path, body) = request(dialect, true);
        let mut response = sidecar.post(path, &body).send().await.unwrap();
        assert_eq!(header(&response, "x-jsonheal-verdict"), "streaming");

        let mut received = Vec::new();
        let has_start = |seen: reader::Seen| {
            seen.texts()
                .concat()
                .starts_with(r#"{"a": [true, null], "b": "and"#)
        };
        while !reader::stream(dialect, &received).is_some_and(has_start) {
            received.extend(response.chunk().await.unwrap().unwrap());
        }
    }
}

#[tokio::test]
async fn a_cut_off_ends_in_an_error_event_unless_the_header_asks_to_hold() {
    let cut_off = Reply::text(&ANSWER[..50]).ending(End::Length);
    let server = Script::streams(CHAT, &cut_off)
        .after(8, Step::Wait(std::time::Duration::from_millis(50)))
        .serve()
        .await;
    let sidecar = Sidecar::start("release = 'live'", &[(&server, "")]);
    let post = || sidecar.post("/v1/chat/completions", JSON_MODE);

    let stream = post().send().await.unwrap().bytes().await.unwrap();
    let last = reader::documents(&stream).unwrap().pop().unwrap();
    assert_eq!(last["error"]["code"], "cut-off");
    assert_eq!(server.heard().len(), 1);

    for (wish, status) in [("hold", 502), ("soon", 400)] {
        let response = post().header("x-jsonheal-release", wish).send().await;
        assert_eq!(response.unwrap().status(), status);
    }
}
