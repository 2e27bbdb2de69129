//! The fuzzers' properties, run briefly from seeds. Set `JSONHEAL_ROUNDS` to multiply their rounds.

use std::panic::{AssertUnwindSafe, catch_unwind};

use jsonheal_kit::properties::Live;
use jsonheal_kit::{Dice, damage, properties};

fn for_seeds(rounds: u64, mut property: impl FnMut(&mut Dice)) {
    let factor = std::env::var("JSONHEAL_ROUNDS").map_or(1, |factor| factor.parse().unwrap());
    let mut fails =
        |&seed: &u64| catch_unwind(AssertUnwindSafe(|| property(&mut Dice::seeded(seed)))).is_err();
    let failed: Vec<_> = (0..rounds * factor).filter(&mut fails).take(5).collect();
    assert!(failed.is_empty(), "seeds {failed:?} failed");
}

#[test]
fn damage_heals_to_the_value_or_is_rejected() {
    let (mut healed, mut all) = (0, 0);
    for_seeds(20_000, |dice| {
        healed += usize::from(properties::damage_heals_to_the_value(dice));
        all += 1;
    });
    assert!(healed * 10 > all * 8, "only {healed} of {all} healed");
}

#[test]
fn unescaped_strings_heal_to_the_value_or_are_rejected() {
    let (mut healed, mut all) = (0, 0);
    for_seeds(20_000, |dice| {
        healed += usize::from(properties::unescaped_strings_heal_to_the_value(dice));
        all += 1;
    });
    // Most of these have two readings. This only keeps the property from holding by refusing them all.
    assert!(healed * 10 > all, "only {healed} of {all} healed");
}

#[test]
fn no_prefix_is_released() {
    for_seeds(500, properties::no_prefix_is_released);
}

#[test]
fn any_text_is_judged_soundly() {
    for_seeds(10_000, properties::any_text_is_judged_soundly);
}

#[test]
fn one_value_is_committed_rightly() {
    let (mut flowed, mut waited, mut lost) = (0, 0, 0);
    for_seeds(
        20_000,
        |dice| match properties::one_value_is_committed_rightly(dice) {
            Live::Flowed => flowed += 1,
            Live::Waited => waited += 1,
            Live::Lost => lost += 1,
            _ => {}
        },
    );
    println!("{flowed} flowed, {waited} waited, {lost} were lost");
    assert!(flowed > 3 * waited && (lost > 0 || !cfg!(feature = "schema")));
}

#[test]
fn any_text_is_read_live() {
    for_seeds(10_000, |dice| {
        properties::any_text_is_read_live(&damage::noise(dice), dice)
    });
}

#[test]
fn responses_get_the_text_verdict() {
    for &dialect in jsonheal::Dialect::ALL {
        for_seeds(300, |dice| {
            properties::responses_get_the_text_verdict(dialect, dice)
        });
    }
}

#[test]
fn damaged_responses_are_safe() {
    for &dialect in jsonheal::Dialect::ALL {
        for_seeds(300, |dice| {
            properties::damaged_responses_are_safe(dialect, dice)
        });
    }
}

#[test]
fn any_bytes_are_framed_alike() {
    for_seeds(1500, properties::any_bytes_are_framed_alike);
}

#[test]
fn requests_give_a_policy_or_an_error() {
    for_seeds(1500, properties::requests_give_a_policy_or_an_error);
}

#[test]
fn mended_calls_are_the_calls_meant() {
    let (mut released, mut all) = (0, 0);
    for_seeds(1000, |dice| {
        released += usize::from(properties::mended_calls_are_the_calls_meant(dice));
        all += 1;
    });
    assert!(
        released * 10 > all * 7,
        "only {released} of {all} were released"
    );
}

#[cfg(feature = "schema")]
#[test]
fn calls_in_text_are_lifted_only_whole() {
    for_seeds(1000, properties::calls_in_text_are_lifted_only_whole);
}

#[test]
fn live_release_sends_a_prefix() {
    let (mut failed, mut all) = (0, 0);
    for_seeds(1500, |dice| {
        failed += usize::from(
            properties::live_release_sends_a_prefix(dice) == properties::Agreement::OnlyHeld,
        );
        all += 1;
    });
    assert!(
        failed * 10 < all,
        "{failed} of {all} were released only when held"
    );
}
