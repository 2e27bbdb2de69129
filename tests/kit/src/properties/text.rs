//! Properties of the text core.

use jsonheal::{
    Finish, FixKind, Healed, Healer, Level, Limits, Policy, Reason, Rejection, Verdict,
};
use serde_json::Value;

use super::is_json;
use crate::{Dice, damage, unescaped};

/// A damaged value heals to exactly that value, or is rejected. Returns whether it healed.
pub fn damage_heals_to_the_value(dice: &mut Dice) -> bool {
    let value = damage::value(dice);
    let text = damage::damaged(&value, dice);
    let healed = Policy::default().heal(&text, Finish::Stop);
    if let Some(healed) = healed.as_ref().ok().filter(|_| !is_json(&text)) {
        assert_eq!(healed.parse::<Value>().ok(), Some(value), "{text}");
    }
    healed.is_ok()
}

/// Realistic strings that were not escaped heal to their true value or are rejected, unless they spell valid JSON.
/// Returns whether they healed.
pub fn unescaped_strings_heal_to_the_value(dice: &mut Dice) -> bool {
    let (value, json) = unescaped::value(dice);
    let text = dice
        .pick(&["@", "```json\n@\n```", "Sure! @"])
        .replace('@', &json);
    let healed = Policy::default().heal(&text, Finish::Stop);
    if let Some(healed) = healed.as_ref().ok().filter(|_| !is_json(&json)) {
        assert_eq!(healed.parse::<Value>().ok(), Some(value), "{text}");
    }
    healed.is_ok() && !is_json(&json)
}

/// No proper prefix of an object or an array is released unless the model is known to have ended.
pub fn no_prefix_is_released(dice: &mut Dice) {
    let value = damage::value(dice);
    let text = if dice.one_in(2) {
        format!("{value:#}")
    } else {
        value.to_string()
    };
    let before = dice.pick(&["", "```json\n", "Here is the JSON: ", "<think>[1]</think>"]);
    for (end, _) in text.char_indices() {
        let prefix = format!("{before}{}", &text[..end]);
        for finish in [Finish::Unknown, Finish::Length] {
            assert!(Policy::default().heal(&prefix, finish).is_err(), "{prefix}");
        }
    }
}

pub fn any_text_is_judged_soundly(dice: &mut Dice) {
    text_is_judged_soundly(&damage::noise(dice), dice);
}

/// Clean agrees with `serde_json`, what is released is JSON and stays as it is, and deltas change nothing.
pub fn text_is_judged_soundly(text: &str, dice: &mut Dice) {
    let level = dice.pick(&[Level::Repair, Level::Extract, Level::Salvage]);
    let finish = dice.pick(&[Finish::Unstated, Finish::Stop, Finish::Length]);
    let depth = dice.pick(&[512, 512, 512, 3]);
    let policy = Policy::default()
        .with_level(level)
        .with_limits(Limits::default().depth(depth));
    let outcome = policy.heal(text, finish);

    let is_clean = outcome
        .as_ref()
        .is_ok_and(|healed| healed.report().verdict == Verdict::Clean);
    if is_clean || !may_refuse_json(text, finish, &outcome) {
        assert_eq!(
            is_clean,
            is_json(text) && text == text.trim_ascii(),
            "{text:?}: {outcome:?}"
        );
    }
    match &outcome {
        Ok(healed) => check_released(text, healed, &policy, level),
        Err(rejection) => {
            assert_eq!(rejection.raw(), text);
            assert!(
                rejection
                    .offset()
                    .is_some_and(|at| text.is_char_boundary(at)),
                "{text:?}: {rejection}"
            );
        }
    }

    let (mut healer, previews) = (Healer::new(&policy), dice.one_in(2));
    let most = dice.pick(&[4, 1, 60, 600]);
    for delta in dice.deltas(text, most) {
        healer.push(delta);
        if previews && let Some(preview) = healer.preview() {
            assert!(
                is_json(preview.unverified()),
                "{text:?} is previewed as {preview:?}"
            );
        }
    }
    let essence = |outcome: Result<Healed, Rejection>| match outcome {
        Ok(healed) => Ok((healed.report().fixes.clone(), healed.to_string())),
        Err(rejection) => Err(rejection.to_string()),
    };
    assert_eq!(essence(healer.finish(finish)), essence(outcome), "{text:?}");
}

/// The allowed disagreements with `serde_json`.
fn may_refuse_json(text: &str, finish: Finish, outcome: &Result<Healed, Rejection>) -> bool {
    let is_too_deep = outcome
        .as_ref()
        .is_err_and(|rejection| rejection.reason() == Reason::TooDeep);
    // A scalar that was cut off may have lost digits.
    let is_cut_scalar = finish != Finish::Stop && !text.starts_with(['{', '[']);
    let may_have_half_a_pair =
        text.to_ascii_lowercase().contains("\\ud") && text.parse::<Value>().is_err();
    let may_hide_latex = text.as_bytes().windows(3).any(|bytes| {
        matches!(
            bytes,
            [b'\\', b'b' | b'f' | b'n' | b'r' | b't', b'a'..=b'z']
        )
    });
    is_too_deep || is_cut_scalar || may_hide_latex || may_have_half_a_pair
}

fn check_released(text: &str, healed: &Healed, policy: &Policy, level: Level) {
    let (json, fixes) = (healed.as_str(), &healed.report().fixes);
    assert!(is_json(json), "{text:?} is released as {json:?}");
    let again = policy
        .heal(json, Finish::Unknown)
        .map(|again| again.report().verdict);
    assert_eq!(
        again,
        Ok(Verdict::Clean),
        "{text:?} is released as {json:?}"
    );
    assert_eq!(
        fixes.is_empty(),
        json == text && healed.report().verdict == Verdict::Clean
    );
    assert!(
        fixes.iter().all(|fix| text.is_char_boundary(fix.offset)),
        "{text:?}: {fixes:?}"
    );
    assert!(
        fixes.is_sorted_by_key(|fix| fix.offset),
        "{text:?}: {fixes:?}"
    );
    assert!(
        level != Level::Extract || text.contains(json),
        "{text:?} is extracted as {json:?}"
    );
    assert!(level == Level::Salvage || fixes.iter().all(|fix| fix.kind != FixKind::Salvaged));
}
