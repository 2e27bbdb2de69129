//! The promise of live release.

use jsonheal::{Budget, Dialect, Policy, Reason, Release};

use super::gate::{events, reply};
use super::is_json;
use crate::reader::{self, Seen};
use crate::{Dice, Event, Reply, run};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agreement {
    BothRelease,
    BothFail,
    /// What went out was not the answer after all, so live release had to fail.
    OnlyHeld,
}

/// On a random and damaged reply, in any dialect.
pub fn live_release_sends_a_prefix(dice: &mut Dice) -> Agreement {
    let dialect = dice.pick(Dialect::ALL);
    live_agrees_with_holding(&reply(dialect, dice), dialect, &Policy::default(), dice)
}

/// Live release sends all that holding releases, or else fails with its value unclosed, at any chunking.
pub fn live_agrees_with_holding(
    reply: &Reply,
    dialect: Dialect,
    policy: &Policy,
    dice: &mut Dice,
) -> Agreement {
    let mut stream: String = events(reply, dialect, dice)
        .iter()
        .map(Event::to_string)
        .collect();
    if reader::documents(stream.as_bytes()).is_none() {
        // The reader cannot parse a surrogate pair that is split between events.
        stream = reply.stream(dialect);
    }
    let budget = Budget::new(usize::MAX);
    let live_policy = policy
        .clone()
        .with_release(Release::Live)
        .with_budget(budget.clone());
    let (held, live) = (
        run(dialect, policy, [&stream]),
        run(dialect, &live_policy, [&stream]),
    );
    live.assert_same(
        &run(dialect, &live_policy, dice.chunks(stream.as_bytes())),
        stream.as_bytes(),
    );
    assert_eq!(budget.used(), 0);

    let read = |bytes: &[u8]| reader::stream(dialect, bytes).unwrap_or_else(|| panic!("{reply:?}"));
    let (released, sent) = (read(&held.bytes), read(&live.bytes));
    let text = sent.texts().concat();
    let Some(rejection) = &live.rejection else {
        assert_eq!(held.rejection, None, "{reply:?}");
        check_release(reply, &sent, &released, policy);
        return Agreement::BothRelease;
    };
    assert!(
        !is_json(&text) && sent.finish.is_empty() && sent.calls.is_empty(),
        "{reply:?}: {sent:?}"
    );
    if held.rejection.is_some() {
        return Agreement::BothFail;
    }
    // Holding leaves the text beside calls alone. Otherwise it took another value than the one that went out.
    let is_other_value = !released.texts().concat().starts_with(&text)
        || rejection.reason() == Reason::SchemaMismatch;
    assert!(
        !text.is_empty() && (is_other_value || !reply.calls.is_empty()),
        "{reply:?}: {rejection}"
    );
    Agreement::OnlyHeld
}

fn check_release(reply: &Reply, sent: &Seen, released: &Seen, policy: &Policy) {
    assert_eq!(
        (sent.calls(), &sent.reasoning, &sent.finish),
        (released.calls(), &released.reasoning, &released.finish),
        "{reply:?}"
    );
    let (text, held_text) = (sent.texts().concat(), released.texts().concat());
    if text != held_text {
        let healed = policy
            .heal(&held_text, jsonheal::Finish::Stop)
            .map(|healed| healed.to_string());
        assert!(
            !reply.calls.is_empty() && healed.as_ref() == Ok(&text),
            "{reply:?}: {sent:?}"
        );
    }
    // Typed SDKs parse each block, and each repeat.
    assert!(
        !reply.calls.is_empty() || sent.texts().len() == 1 || sent.texts() == released.texts(),
        "{reply:?}: {sent:?}"
    );
    let is_current = |repeat: &String| {
        sent.texts
            .values()
            .chain(sent.calls.values())
            .any(|text| text == repeat)
    };
    assert!(sent.repeats.iter().all(is_current), "{reply:?}: {sent:?}");
}
