//! Live release. Its promise is a property; here is when the bytes go out.

use std::convert::Infallible;
use std::time::Instant;

use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use jsonheal::{
    Budget, Candidate, Chain, Dialect, End, Gate, HealExt, ItemUpdate, Items, Policy, Preview,
    Reason, Release, Status, Upstream,
};
use jsonheal_kit::properties::{Agreement, is_json, live_agrees_with_holding};
use jsonheal_kit::{Dice, Event, Reply, corpus, reader, run};
use serde_json::{Value, json};

fn live() -> Policy {
    Policy::default().with_release(Release::Live)
}

fn rows(count: usize) -> String {
    let row = |id| json!({"id": id, "name": "Ada \"the first\"", "tags": [1.5, true, null]});
    json!({"rows": Vec::from_iter((0..count).map(row))}).to_string()
}

/// After each event, the text that the model has written and the text that the client has.
fn follow(dialect: Dialect, policy: &Policy, reply: &Reply) -> Vec<(String, String)> {
    let text = |stream: &[u8]| reader::stream(dialect, stream).unwrap().texts().concat();
    let (mut gate, mut read, mut sent) = (Gate::stream(dialect, policy), Vec::new(), Vec::new());
    let mut steps = Vec::new();
    for event in reply.events(dialect) {
        let event = event.to_string();
        assert_eq!(gate.push(event.as_bytes(), Instant::now()), Status::Reading);
        read.extend_from_slice(event.as_bytes());
        sent.extend(std::iter::from_fn(|| gate.take_output()).flatten());
        steps.push((text(&read), text(&sent)));
    }
    steps
}

#[test]
fn the_corpus_is_sent_as_it_would_be_released() {
    let mut dice = Dice::seeded(0);
    let mut only_held = Vec::new();
    for case in corpus::cases().filter(|case| cfg!(feature = "schema") || case.schema.is_none()) {
        let dialect = dice.pick(Dialect::ALL);
        let agreement = live_agrees_with_holding(&case.reply(), dialect, &case.policy(), &mut dice);
        if agreement == Agreement::OnlyHeld {
            only_held.push(case.input);
        }
    }
    assert!(only_held.is_empty(), "{only_held:#?}");
}

#[test]
fn a_byte_of_valid_or_fenced_json_waits_for_one_more_delta_at_most() {
    let json = rows(5);
    for &dialect in Dialect::ALL {
        for opening in ["", "Here you are:\n```json\n"] {
            let closing = if opening.is_empty() { "" } else { "\n```" };
            let reply = Reply::text(&format!("{opening}{json}{closing}"));
            let mut steps = follow(dialect, &live(), &reply);
            steps.dedup_by(|later, earlier| later.0 == earlier.0);
            for pair in steps.windows(2) {
                let written = pair[0].0.len().saturating_sub(opening.len());
                // A quote may be part of its string, and a comma may trail, until the next member shows.
                let due = json[..written.min(json.len())].trim_end_matches(['}', ']', '"', ',']);
                assert!(pair[1].1.starts_with(due), "{dialect}: {pair:?}");
                assert!(!is_json(&pair[1].1), "{dialect}: {pair:?}");
            }
        }
    }
}

#[test]
fn text_is_mended_on_its_way() {
    let reply =
        Reply::text("<think>{maybe}</think>```python\n{'a': True, 'b': [None, 'x'], 'c': 1}\n```");
    for &dialect in Dialect::ALL {
        let (_, sent) = follow(dialect, &live(), &reply).pop().unwrap();
        assert!(
            sent.starts_with(r#"{"a": true, "b": [null, "x"], "c""#),
            "{dialect}: {sent}"
        );
    }
}

#[test]
fn reasoning_flows_before_the_answer_begins() {
    let reply = Reply {
        reasoning: "Let me think about it.".into(),
        ..Reply::text("[1]")
    };
    for &dialect in Dialect::ALL {
        let mut gate = Gate::stream(dialect, &live());
        let (mut read, mut sent) = (Vec::new(), Vec::new());
        for event in reply.events(dialect) {
            let event = event.to_string();
            let _ = gate.push(event.as_bytes(), Instant::now());
            read.extend_from_slice(event.as_bytes());
            sent.extend(std::iter::from_fn(|| gate.take_output()).flatten());
            let reasoning = |stream| reader::stream(dialect, stream).unwrap().reasoning;
            assert_eq!(reasoning(&sent), reasoning(&read), "{dialect}");
        }
    }
}

#[test]
fn a_cut_off_leaves_the_value_unclosed() {
    let json = rows(3);
    for &dialect in Dialect::ALL {
        let cut = Reply::text(&json[..json.len() - 9]).ending(jsonheal_kit::End::Length);
        let outcome = run(dialect, &live(), [cut.stream(dialect)]);
        let sent = reader::stream(dialect, &outcome.bytes).unwrap();
        assert_eq!(outcome.rejection.unwrap().reason(), Reason::CutOff);
        assert!(sent.finish.is_empty() && json.starts_with(&sent.texts().concat()));
        assert!(sent.texts().concat().len() > json.len() / 2);

        // The connection ends after all of the text.
        let events = Reply::text(&json).events(dialect);
        let read = |events: &[Event]| String::from_iter(events.iter().map(Event::to_string));
        let has_text = |&end: &usize| {
            reader::stream(dialect, read(&events[..end]).as_bytes())
                .unwrap()
                .texts()
                == [&json]
        };
        let end = (1..events.len()).find(has_text).unwrap_or(events.len() - 1);
        let outcome = run(dialect, &live(), [read(&events[..end])]);
        assert_eq!(outcome.rejection.unwrap().reason(), Reason::Dropped);
        assert!(!is_json(
            &reader::stream(dialect, &outcome.bytes)
                .unwrap()
                .texts()
                .concat()
        ));
    }
}

#[test]
fn nothing_goes_out_of_a_reply_with_no_value() {
    for &dialect in Dialect::ALL {
        let outcome = run(
            dialect,
            &live(),
            [Reply::text("I cannot [or will not] say.").stream(dialect)],
        );
        assert!(
            outcome.reason().is_some() && outcome.bytes.is_empty(),
            "{dialect}"
        );
    }
}

#[test]
fn an_answer_after_a_server_tool_is_not_joined_to_what_went_out_before() {
    let block = |index: usize, block: Value, text: &str| {
        let delta = json!({"type": "text_delta", "text": text});
        [
            Some(json!({"type": "content_block_start", "index": index, "content_block": block})),
            (!text.is_empty())
                .then(|| json!({"type": "content_block_delta", "index": index, "delta": delta})),
            Some(json!({"type": "content_block_stop", "index": index})),
        ]
    };
    let text = json!({"type": "text", "text": ""});
    let events = [
        block(0, text.clone(), r#"{"a": 1}"#),
        block(
            1,
            json!({"type": "server_tool_use", "id": "s", "name": "search", "input": {}}),
            "",
        ),
        block(2, text, r#"{"":{"":2}}"#),
        [
            Some(json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}})),
            Some(json!({"type": "message_stop"})),
            None,
        ],
    ];
    let events = events
        .iter()
        .flatten()
        .flatten()
        .map(|event| format!("data: {event}\n\n"));
    let outcome = run(Dialect::Anthropic, &live(), events);
    let sent = reader::stream(Dialect::Anthropic, &outcome.bytes).unwrap();
    assert_eq!(sent.texts().concat(), r#"{"a": 1"#);
    assert_eq!(outcome.rejection.unwrap().reason(), Reason::Ambiguous);
}

#[test]
fn calls_are_held_whole() {
    for &dialect in Dialect::ALL {
        let mut gate = Gate::stream(dialect, &live());
        let stream = Reply::calls(&[&rows(3)]).stream(dialect);
        let _ = gate.push(stream.as_bytes(), Instant::now());
        assert_eq!(gate.take_output(), None, "{dialect}");
        assert_eq!(gate.end(End::Closed), Status::Released);
        assert_eq!(
            Vec::from_iter(std::iter::from_fn(|| gate.take_output()).flatten()),
            stream.as_bytes()
        );
    }
}

#[test]
fn events_that_have_gone_out_take_no_memory() {
    // The same answer, in four times as many events.
    let json = rows(200);
    let used = |delta_length: usize| {
        let budget = Budget::new(usize::MAX);
        let mut gate = Gate::stream(Dialect::OpenAiChat, &live().with_budget(budget.clone()));
        for (number, delta) in json.as_bytes().chunks(delta_length).enumerate() {
            // No two events are alike, so holding would keep each as it is.
            let delta = json!({"content": str::from_utf8(delta).unwrap()});
            let event = json!({"choices": [{"delta": delta}], format!("x{number}"): 0});
            let _ = gate.push(format!("data: {event}\n\n").as_bytes(), Instant::now());
            while gate.take_output().is_some() {}
        }
        gate.report().bytes_held
    };
    let (few, many) = (used(8), used(2));
    assert!(many < few + few / 4, "{few} and {many}");
}

/// The stream of a reply that waits before each event, so that each is read in a poll of its own.
fn paced(reply: &Reply) -> impl Stream<Item = Result<Bytes, Infallible>> + use<> {
    stream::iter(reply.events(Dialect::OpenAiChat)).then(async |event| {
        tokio::task::yield_now().await;
        Ok(event.to_string().into())
    })
}

/// The path and JSON of each item, with `!` for a discard.
async fn listed(items: Items) -> String {
    let line = |update| match update {
        ItemUpdate::Finished(item) => format!("{}={} ", item.path(), item.json()),
        ItemUpdate::Discarded => "! ".into(),
    };
    items.map(line).collect().await
}

#[tokio::test]
async fn the_items_that_stand_are_those_of_the_released_answer() {
    for (text, expected) in [
        (
            "```\n{'a': [True, 'x'], 'b': 2}\n```",
            r#"/a/0=true /a/1="x" /a=[true, "x"] /b=2 "#,
        ),
        ("[1, 2]", "/0=1 /1=2 "),
        (r#"{"a": 1, "b": true"#, "/a=1 /b=true "),
        (r#"{"a": 1, "b": "cut"#, "/a=1 ! "),
        (
            "{\"a\": 1, \"b\": 2}\nNo.</think>{\"a\": 3}",
            "/a=1 /b=2 ! /a=3 ",
        ),
        ("No value.", ""),
    ] {
        let stream = paced(&Reply::text(text)).heal(Dialect::OpenAiChat, &Policy::default());
        let (stream, items) = stream.with_items();
        let (_stream, items) = tokio::join!(stream.verdict(), listed(items));
        assert_eq!(items, expected, "{text}");
    }
}

#[tokio::test]
async fn a_chain_gives_previews_and_items_of_each_attempt() {
    let chain = Chain::new([
        Candidate::new("small", Reply::text("{'city': 'Rome', 'people': ...}")),
        Candidate::new(
            "large",
            Reply::text("Sure: {'city': 'Oslo', 'capital': True}"),
        ),
    ]);
    let (sender, previews) = std::sync::mpsc::channel();
    let show = move |preview: Preview| sender.send(preview.unverified().to_owned()).unwrap();
    let policy = Policy::default();
    let (request, items) = chain
        .request(Dialect::OpenAiChat, &policy)
        .with_previews(show)
        .with_items();
    let open = async |reply| Ok(Upstream::new(200, paced(reply)));
    let (stream, items) = tokio::join!(request.stream(open), listed(items));

    assert_eq!(stream.unwrap().candidate(), Some("large"));
    assert_eq!(items, r#"/city="Rome" ! /city="Oslo" /capital=true "#);
    let previews = Vec::from_iter(previews);
    assert!(
        previews.len() > 8 && previews.iter().all(|preview| is_json(preview)),
        "{previews:?}"
    );
    assert_eq!(
        previews.last().unwrap(),
        r#"{"city": "Oslo", "capital": true}"#
    );
}

#[tokio::test]
async fn a_live_chain_fails_over_until_its_first_byte() {
    let answer = Reply::text("{'city': 'Oslo'}");
    for (first, winner) in [
        ("I cannot say.", "large"),
        ("{'city': 'Rome', 'people': ...}", "small"),
    ] {
        let chain = Chain::new([
            Candidate::new("small", Reply::text(first)),
            Candidate::new("large", answer.clone()),
        ]);
        let open = async |reply| Ok(Upstream::new(200, paced(reply)));
        let stream = chain
            .request(Dialect::OpenAiChat, &live())
            .stream(open)
            .await
            .unwrap();
        assert_eq!(stream.candidate(), Some(winner));
        let pieces: Vec<_> = stream.collect().await;
        assert_eq!(pieces.iter().all(Result::is_ok), winner == "large");
    }
}

#[cfg(feature = "schema")]
#[tokio::test]
async fn a_chain_drops_a_stream_soon_after_a_member_of_a_wrong_type() {
    let schema = json!({"type": "object", "properties": {"id": {"type": "integer"}}});
    let policy = Policy::default().with_schema(jsonheal::Schema::new(&schema).unwrap());
    let hopeless = Reply::text(&format!(r#"{{"id": "none", "data": {}}}"#, rows(500)));
    let chain = Chain::new([
        Candidate::new("small", hopeless),
        Candidate::new("large", Reply::text(r#"{"id": 1}"#)),
    ]);
    let progress = jsonheal::Progress::default();
    let (sender, generated) = std::sync::mpsc::channel();
    let request = chain
        .request(Dialect::OpenAiChat, &policy)
        .with_progress(&progress);
    let request = request.with_observer(move |_| sender.send(progress.bytes_generated()).unwrap());
    let stream = request
        .stream(async |reply| Ok(Upstream::new(200, paced(reply))))
        .await
        .unwrap();

    assert_eq!(
        stream.trail()[0].report.verdict,
        jsonheal::Verdict::Failover(Reason::SchemaMismatch)
    );
    assert!(generated.recv().unwrap() < 1024);
}
