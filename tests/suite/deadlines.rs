//! Deadlines, draining and keep-alives, on paused time.

use std::time::Duration;

use futures::TryStreamExt;
use jsonheal::{
    Candidate, Chain, Deadlines, Dialect, HealExt, KeepAlive, Policy, Reason, Upstream,
};
use jsonheal_kit::{DIALECTS, End, Reply, reader};
use tokio::time::Instant;

use crate::mock::{CHAT, Script, Step};

const SECOND: Duration = Duration::from_secs(1);

fn slowly(script: Script) -> Script {
    Script::new(
        200,
        script
            .steps
            .into_iter()
            .flat_map(|step| [Step::Wait(SECOND), step]),
    )
}

fn then_pings(mut script: Script, events: usize) -> Script {
    script.steps.truncate(events);
    script
        .steps
        .extend((0..100).flat_map(|_| [Step::Wait(SECOND), Step::Send(": ping\n\n".into())]));
    script
}

/// Why it failed, and after how many seconds.
async fn judge(script: &Script, deadlines: Deadlines) -> (Option<Reason>, u64) {
    let start = Instant::now();
    let outcome = script
        .body()
        .heal(CHAT, &Policy::default().with_deadlines(deadlines))
        .verdict()
        .await;
    assert_eq!(script.still_open(), 0);
    (
        outcome.err().map(|failover| failover.reason()),
        start.elapsed().as_secs(),
    )
}

#[tokio::test(start_paused = true)]
async fn each_deadline_fires_on_time_and_pings_are_no_progress() {
    let deadlines = Deadlines::default()
        .first_token(5 * SECOND)
        .idle(4 * SECOND)
        .total(20 * SECOND);
    let long = Script::says(&format!("[{}1]", "1, ".repeat(50)));
    assert_eq!(
        judge(&then_pings(long.clone(), 1), deadlines).await,
        (Some(Reason::FirstTokenTimeout), 5)
    );
    assert_eq!(
        judge(&then_pings(long.clone(), 3), deadlines).await,
        (Some(Reason::IdleTimeout), 4)
    );
    assert_eq!(
        judge(&slowly(long), deadlines).await,
        (Some(Reason::TotalTimeout), 20)
    );

    let thinking = Reply {
        reasoning: "Let me think about it for a while.".into(),
        ..Reply::text("[1]")
    };
    assert_eq!(
        judge(&slowly(Script::streams(CHAT, &thinking)), deadlines)
            .await
            .0,
        None
    );
    // A provider that stays open after its terminator costs a second.
    assert_eq!(
        judge(
            &Script::says("[1]").after(usize::MAX, Step::Stall),
            deadlines
        )
        .await,
        (None, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn a_silent_body_is_bounded_and_blank_lines_are_no_start() {
    let policy =
        Policy::default().with_deadlines(Deadlines::default().first_token(SECOND).idle(SECOND));
    let body = Reply::text("[1]").body(CHAT);
    let late = Script::new(
        200,
        [
            Step::Send("\n".into()),
            Step::Wait(9 * SECOND),
            Step::Send(body.into()),
        ],
    );
    let failover = late
        .body()
        .heal_body(CHAT, &policy)
        .verdict()
        .await
        .unwrap_err();
    assert_eq!(failover.reason(), Reason::FirstTokenTimeout);
    let stalled = Script::sends("{")
        .after(1, Step::Stall)
        .body()
        .heal_body(CHAT, &policy);
    assert_eq!(
        stalled.verdict().await.unwrap_err().reason(),
        Reason::IdleTimeout
    );
}

#[tokio::test(start_paused = true)]
async fn a_certain_verdict_drops_the_upstream_unless_it_is_drained_for_its_usage() {
    let filtered = Script::streams(CHAT, &Reply::text("[1]").ending(End::Filter));
    let usage_event = filtered.steps.len() - 2;
    for (wait, drain, has_usage, seconds) in [
        (2, None, false, 0),
        (2, Some(5), true, 2),
        (9, Some(5), false, 5),
    ] {
        let deadlines = drain
            .into_iter()
            .fold(Deadlines::default(), |deadlines, drain| {
                deadlines.drain(drain * SECOND)
            });
        let (start, upstream) = (
            Instant::now(),
            filtered
                .clone()
                .after(usage_event, Step::Wait(wait * SECOND))
                .body(),
        );
        let failover = upstream
            .heal(CHAT, &Policy::default().with_deadlines(deadlines))
            .verdict()
            .await
            .unwrap_err();
        assert_eq!(
            (failover.reason(), failover.report().usage.is_some()),
            (Reason::Filtered, has_usage)
        );
        assert_eq!(start.elapsed().as_secs(), seconds);
    }
}

#[tokio::test(start_paused = true)]
async fn opening_counts_towards_the_first_token() {
    let hasty =
        Candidate::new("slow", 60).with_deadlines(Deadlines::default().first_token(2 * SECOND));
    let (chain, policy, start) = (
        Chain::new([hasty, Candidate::new("patient", 30)]),
        Policy::default(),
        Instant::now(),
    );
    let open = |&wait: &u32| async move {
        tokio::time::sleep(wait * SECOND).await;
        Ok(Upstream::new(200, Script::says("[1]").body()))
    };
    let stream = chain.request(CHAT, &policy).stream(open).await.unwrap();
    assert_eq!(
        Vec::from_iter(
            stream
                .trail()
                .iter()
                .map(|attempt| attempt.elapsed.as_secs())
        ),
        [2, 30]
    );
    assert_eq!(start.elapsed().as_secs(), 32);
}

#[tokio::test(start_paused = true)]
async fn failover_goes_on_behind_keep_alives() {
    for (dialect, last) in DIALECTS
        .into_iter()
        .flat_map(|dialect| [(dialect, "So: {'a': 1}"), (dialect, "No.")])
    {
        let candidate = |text| {
            Candidate::new(
                "any",
                Script::streams(dialect, &Reply::text(text)).after(1, Step::Wait(13 * SECOND)),
            )
        };
        let (chain, policy) = (Chain::new(["No.", last].map(candidate)), Policy::default());
        let verdict = chain
            .request(dialect, &policy)
            .stream(|script| async { Ok(Upstream::new(200, script.body())) });
        let body = KeepAlive::new(dialect, verdict, 10 * SECOND).with_grace(3 * SECOND);
        let sent = String::from_utf8(body.try_collect::<Vec<_>>().await.unwrap().concat()).unwrap();

        assert_eq!(
            sent.matches(": keep-alive\n\n").count(),
            if dialect == Dialect::Gemini { 0 } else { 3 }
        );
        if last == "No." {
            let [error] = &reader::documents(sent.as_bytes()).unwrap()[..] else {
                panic!("{sent}")
            };
            assert!(
                error["error"]["message"]
                    .as_str()
                    .unwrap()
                    .contains("any: no-json")
            );
            assert_eq!(
                sent.contains("event: error\n"),
                matches!(dialect, Dialect::Anthropic | Dialect::OpenAiResponses)
            );
        } else {
            assert_eq!(
                reader::stream(dialect, sent.as_bytes()).unwrap().texts(),
                ["{\"a\": 1}"]
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_finished_reply_is_released_though_its_socket_stays_open() {
    let open = Script::says("[1]").after(usize::MAX, Step::Stall);
    assert_eq!(judge(&open, Deadlines::default()).await, (None, 0));
    // Without its terminator, it gets a while to bring its usage.
    let mut unterminated = Script::says("[1]");
    unterminated.steps.pop();
    let unterminated = unterminated.after(usize::MAX, Step::Stall);
    assert_eq!(
        judge(&unterminated, Deadlines::default().idle(60 * SECOND)).await,
        (None, 5)
    );
}

#[tokio::test(start_paused = true)]
async fn idle_alone_bounds_a_silent_start_and_a_stalled_hook() {
    let idle = Deadlines::default().idle(4 * SECOND);
    assert_eq!(
        judge(&Script::new(200, [Step::Stall]), idle).await,
        (Some(Reason::IdleTimeout), 4)
    );

    let policy = Policy::default().with_deadlines(idle);
    let policy = policy.with_repair(|_, _| std::future::pending::<Option<serde_json::Value>>());
    let start = Instant::now();
    let failover = Script::says("No.")
        .body()
        .heal(CHAT, &policy)
        .verdict()
        .await
        .unwrap_err();
    assert_eq!(
        (failover.reason(), start.elapsed().as_secs()),
        (Reason::NoJson, 4)
    );
}
