//! Failover: over real sockets on loopback, and on paused time where it is about time.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::{FutureExt, StreamExt, TryStreamExt};
use jsonheal::{
    Attempt, Budget, Candidate, Chain, ChainRequest, Deadlines, Expect, Failover, Policy, Reason,
    Upstream, Verdict,
};
use jsonheal_kit::Reply;

use crate::mock::{CHAT, Script, Server, Step, answer, client};

fn chain_of<T>(targets: impl IntoIterator<Item = T>) -> (Chain<T>, Arc<Mutex<Vec<Attempt>>>) {
    let candidates = targets
        .into_iter()
        .zip(["a", "b", "c", "d"])
        .map(|(target, name)| Candidate::new(name, target));
    let heard = Arc::<Mutex<Vec<_>>>::default();
    let told = heard.clone();
    (
        Chain::new(candidates)
            .with_observer(move |attempt| told.lock().unwrap().push(attempt.clone())),
        heard,
    )
}

fn names(trail: &[Attempt]) -> String {
    trail.iter().map(|attempt| &*attempt.candidate).collect()
}

async fn over_sockets(
    chain: &Chain<Server>,
    policy: &Policy,
) -> Result<(String, String), Failover<reqwest::Error>> {
    let open = |server: &Server| {
        client().post(&server.url).send().map(|response| {
            let response = response?;
            let retry_after = response
                .headers()
                .get("retry-after")
                .map_or("", |value| value.to_str().unwrap())
                .to_owned();
            Ok(
                Upstream::new(response.status().as_u16(), response.bytes_stream())
                    .with_retry_after(&retry_after),
            )
        })
    };
    let stream = chain.request(CHAT, policy).stream(open).await?;
    Ok((names(stream.trail()), answer(stream).await))
}

/// The names of the candidates that are tried.
async fn tried(request: ChainRequest<'_, Script>) -> String {
    let open = |script: &Script| {
        let upstream = Upstream::new(script.status, script.body());
        let retry_after = script
            .headers
            .iter()
            .find(|header| header.0 == "retry-after");
        std::future::ready(Ok(
            upstream.with_retry_after(retry_after.map_or("", |header| &header.1))
        ))
    };
    request.stream(open).await.map_or_else(
        |failover| names(failover.trail()),
        |stream| names(stream.trail()),
    )
}

#[tokio::test]
async fn the_client_gets_the_next_answer_and_only_a_providers_fault_cools() {
    let long = || Script::says("[1, 2, 3, 4, 5, 6, 7, 8]");
    for (first, reason, next_time) in [
        (Script::says("I cannot."), Reason::NoJson, "ab"),
        (Script::new(400, []), Reason::BadRequest, "ab"),
        (long().after(3, Step::Reset), Reason::Transport, "b"),
        (long().after(3, Step::Stall), Reason::IdleTimeout, "b"),
        (Script::new(429, []), Reason::HttpStatus, "b"),
    ] {
        let idle = if reason == Reason::IdleTimeout {
            0.2
        } else {
            60.0
        };
        let policy = Policy::default()
            .with_deadlines(Deadlines::default().idle(Duration::from_secs_f64(idle)));
        let servers = [
            first.clone().serve().await,
            Script::sends(Reply::text("So: {a: 1}").stream(CHAT))
                .serve()
                .await,
            long().serve().await,
        ];
        let (chain, heard) = chain_of(servers.clone());
        assert_eq!(
            over_sockets(&chain, &policy).await.unwrap(),
            ("ab".into(), "{\"a\": 1}".into())
        );
        assert_eq!(over_sockets(&chain, &policy).await.unwrap().0, next_time);
        assert_eq!(
            heard.lock().unwrap()[0].report.verdict,
            Verdict::Failover(reason)
        );
        assert!(servers[2].heard().is_empty());
        first.until_open(0).await;
    }
}

#[tokio::test]
async fn when_all_fail_the_trail_has_each_reason_and_usage() {
    let limited = Script::new(429, []).header("retry-after", "7");
    let (chain, _) = chain_of([
        Script::says("No.").serve().await,
        limited.serve().await,
        Script::new(400, []).serve().await,
    ]);
    let failover = over_sockets(&chain, &Policy::default()).await.unwrap_err();
    assert_eq!(
        (failover.retry_after(), failover.bad_request()),
        (Some(Duration::from_secs(7)), None)
    );
    assert_eq!(failover.trail()[0].report.usage.unwrap().output_tokens, 20);
    assert!(
        ["a: no-json", "b: http-status", "c: bad-request"]
            .iter()
            .all(|part| failover.to_string().contains(part))
    );

    assert!(
        over_sockets(&Chain::new([]), &Policy::default())
            .await
            .unwrap_err()
            .to_string()
            .contains("no candidates")
    );

    let refusal =
        |status, body: &'static str| Script::new(status, [Step::Send(body.into())]).serve();
    let (chain, _) = chain_of([refusal(422, "first").await, refusal(400, "second").await]);
    let failover = over_sockets(&chain, &Policy::default()).await.unwrap_err();
    assert_eq!(
        (failover.bad_request(), failover.should_retry()),
        (Some((422, &"first".into())), false)
    );
}

#[tokio::test]
async fn a_client_that_goes_away_closes_the_socket_and_penalises_no_one() {
    let stalled = Script::says("[1]").after(1, Step::Stall);
    let (chain, heard) = chain_of([
        stalled.clone().serve().await,
        Script::says("[2]").serve().await,
    ]);
    let policy = Policy::default();
    for _ in 0..2 {
        tokio::select! {
            _ = over_sockets(&chain, &policy) => panic!("it does not stall"),
            () = stalled.until_open(1) => {}
        }
        stalled.until_open(0).await;
    }
    assert_eq!(
        Vec::from_iter(heard.lock().unwrap().iter().map(Attempt::to_string)),
        ["a: cancelled"; 2]
    );
}

#[tokio::test(start_paused = true)]
async fn cancelling_at_any_await_point_leaves_nothing_behind() {
    let (tick, budget) = (Duration::from_secs(2), Budget::new(1 << 20));
    let halting = |script: Script| {
        Script::new(
            script.status,
            script
                .steps
                .into_iter()
                .flat_map(|step| [Step::Wait(tick), step]),
        )
    };
    let scripts = [
        Script::says("No."),
        Script::new(400, [Step::Send("bad".into())]),
        Script::says("So: {a: 1}"),
    ]
    .map(halting);
    let policy = Policy::default()
        .with_budget(budget.clone())
        .with_repair(move |_, _| tokio::time::sleep(tick).map(|()| None));
    let (chain, heard) = chain_of(scripts.clone());
    for ticks in 0.. {
        let mut opened = 0;
        let open = |script: &Script| {
            let script = script.clone();
            opened += 1;
            tokio::time::sleep(tick).map(move |()| Ok(Upstream::new(script.status, script.body())))
        };
        let outcome = tokio::time::timeout(
            ticks * tick + tick / 2,
            chain.request(CHAT, &policy).stream(open),
        )
        .await;
        let finished = outcome.map(|stream| drop(stream.unwrap())).is_ok();

        let heard = std::mem::take(&mut *heard.lock().unwrap());
        assert_eq!(
            (names(&heard), heard.last().unwrap().cancelled),
            ("abc"[..opened].into(), !finished)
        );
        assert_eq!(
            budget.used() + scripts.iter().map(Script::still_open).sum::<usize>(),
            0
        );
        if finished {
            return assert!(ticks > 12 && scripts[2].opened() > 1);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_cooldown_lasts_as_long_as_was_asked() {
    let policy = Policy::default();
    for (retry_after, seconds) in [
        ("", 30),
        ("120", 120),
        ("1e300", 30),
        ("999999", 3600),
        ("Fri, 01 Jan 2100 00:00:00 GMT", 3600),
    ] {
        let (chain, _) = chain_of([
            Script::new(503, []).header("retry-after", retry_after),
            Script::says("[1]"),
        ]);
        for (wait, expected) in [(0, "ab"), (seconds - 1, "b"), (2, "ab")] {
            tokio::time::sleep(Duration::from_secs(wait)).await;
            assert_eq!(
                tried(chain.request(CHAT, &policy)).await,
                expected,
                "{retry_after}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_cooling_candidate_is_the_last_resort_and_cools_for_one_credential_and_model() {
    let ((chain, _), policy) = (
        chain_of([Script::new(401, []), Script::says("No.")]),
        Policy::default(),
    );
    let request = |key, model| {
        tried(
            chain
                .request(CHAT, &policy)
                .with_credential(key)
                .with_model(model),
        )
    };
    assert_eq!(
        [request("k", "m").await, request("k", "m").await],
        ["ab", "ba"]
    );
    assert_eq!(
        [request("other", "m").await, request("k", "other").await],
        ["ab", "ab"]
    );

    let own = Candidate::new("a", Script::new(500, []))
        .with_own_credential()
        .with_model("own");
    let chain = Chain::new([own, Candidate::new("b", Script::says("[1]"))]);
    let request = |key, model| {
        tried(
            chain
                .request(CHAT, &policy)
                .with_credential(key)
                .with_model(model),
        )
    };
    assert_eq!(
        [request("k", "m").await, request("other", "other").await],
        ["ab", "b"]
    );
}

#[tokio::test]
async fn only_a_models_fault_skips_the_same_model() {
    for (first, expected) in [(Script::says("No."), "ac"), (Script::new(500, []), "ab")] {
        let good = |name, model| Candidate::new(name, Script::says("[1]")).with_model(model);
        let chain = Chain::new([
            Candidate::new("a", first).with_model("small"),
            good("b", "small"),
            good("c", "large"),
        ]);
        assert_eq!(
            tried(chain.request(CHAT, &Policy::default())).await,
            expected
        );
    }
}

#[tokio::test]
async fn bodies_fail_over_too() {
    let (chain, _) =
        chain_of(["No.", "[1,]"].map(|text| Script::sends(Reply::text(text).body(CHAT))));
    let policy = Policy::default();
    let body = chain
        .request(CHAT, &policy)
        .body(|script| async { Ok(Upstream::new(200, script.body())) })
        .await
        .unwrap();
    assert_eq!(
        body.try_collect::<Vec<_>>().await.unwrap().concat(),
        Reply::text("[1]").body(CHAT).as_bytes()
    );
}

#[tokio::test(start_paused = true)]
async fn the_observer_hears_of_an_unheld_stream_once_at_its_end() {
    let reply = Reply {
        calls: vec!["{a: 1}".into()],
        ..Reply::text("Let me look.")
    };
    let (chain, heard) = chain_of([
        Script::new(500, []),
        Script::streams(CHAT, &reply).after(2, Step::Wait(Duration::from_secs(1))),
    ]);
    let policy = Policy::default().with_expect(Expect::Anything);
    let start = || {
        chain
            .request(CHAT, &policy)
            .stream(|script| async { Ok(Upstream::new(script.status, script.body())) })
    };
    let mut stream = start().await.unwrap();
    assert_eq!(
        (names(stream.trail()), stream.trail()[1].report.verdict),
        ("ab".into(), Verdict::Pending)
    );
    while stream.next().await.is_some() {}
    assert_eq!(stream.trail(), *heard.lock().unwrap());
    drop(start().await);
    assert_eq!(
        Vec::from_iter(heard.lock().unwrap().iter().skip(1).map(Attempt::to_string)),
        ["b: healed", "b: cancelled"]
    );
}
