//! Properties of what a healer gives before its verdict.

use jsonheal::{Finish, Healed, Healer, Item, Level, Policy, Rejection, Schema};
use serde_json::Value;

use super::is_json;
use crate::{Dice, damage, schemas, unescaped};

/// What came of a reply that was read live.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Live {
    /// It is released, and all of that but its end was committed.
    Flowed,
    /// It is released, and much of that waited for the verdict.
    Waited,
    /// It is released, but not as the value that was committed.
    Disagreed,
    /// It is released, though an earlier value was called lost.
    LostInVain,
    /// It was called lost, and is rejected.
    Lost,
    Rejected,
}

/// What is committed only grows and is never JSON, items are the parts of the released value, and none of it changes
/// the verdict. Whether a disagreement is allowed is for the caller to say.
pub fn read_live(text: &str, policy: &Policy, finish: Finish, dice: &mut Dice) -> Live {
    let (mut healer, mut held) = (Healer::new(policy), Healer::new(policy));
    let (mut committed, mut items, mut lost) = (String::new(), Vec::new(), None);
    let most = dice.pick(&[4, 1, 60, 600]);
    for delta in dice.deltas(text, most) {
        healer.push(delta);
        held.push(delta);
        let new = healer.committed().strip_prefix(committed.as_bytes());
        let new = new.unwrap_or_else(|| panic!("{committed:?} is taken back in {text:?}"));
        committed += str::from_utf8(new).expect("whole characters");
        assert!(
            !committed.ends_with(['}', ']']) || !is_json(&committed),
            "{text:?}"
        );
        items.extend(healer.take_items());
        lost = lost
            .or_else(|| healer.mismatch())
            .or_else(|| held.mismatch());
    }
    assert!(
        committed.is_empty() || committed.starts_with(['{', '[']),
        "{text:?}"
    );

    let essence = |outcome: Result<Healed, Rejection>| match outcome {
        Ok(healed) => Ok((healed.report().fixes.clone(), healed.to_string())),
        Err(rejection) => Err(rejection.to_string()),
    };
    let verdict = essence(healer.finish(finish));
    assert_eq!(verdict, essence(held.finish(finish)), "{text:?}");
    if finish != Finish::Unknown {
        assert_eq!(verdict, essence(policy.heal(text, finish)), "{text:?}");
    }
    let Ok((_, json)) = verdict else {
        return if lost.is_some() {
            Live::Lost
        } else {
            Live::Rejected
        };
    };
    if lost.is_some() {
        return Live::LostInVain;
    }
    let Some(rest) = json.strip_prefix(&committed) else {
        return Live::Disagreed;
    };
    check_items(&items, &json, text);
    if rest.len() <= 8 {
        Live::Flowed
    } else {
        Live::Waited
    }
}

fn check_items(items: &[Item], json: &str, text: &str) {
    // A number may be out of serde's range.
    let Ok(value) = json.parse::<Value>() else {
        return;
    };
    for item in items {
        // Of two members with one key, a parser keeps the last.
        let key = item.path().split('/').nth(1).expect("a pointer");
        let has_repeated_key = value.is_object() && json.matches(&format!("\"{key}\"")).count() > 1;
        assert!(json.contains(item.json()), "{item:?} in {text:?}");
        assert!(
            value.pointer(item.path()) == item.parse::<Value>().ok().as_ref() || has_repeated_key,
            "{item:?} in {text:?}"
        );
    }
}

/// A reply with one value, however damaged, never disagrees with what was committed, and is never lost in vain.
pub fn one_value_is_committed_rightly(dice: &mut Dice) -> Live {
    let mut policy = Policy::default().with_level(dice.pick(&[
        Level::Repair,
        Level::Repair,
        Level::Salvage,
        Level::Extract,
    ]));
    let mut text = match dice.below(4) {
        0 => damage::damaged(&damage::value(dice), dice),
        1 => format!("```json\n{}\n```", unescaped::value(dice).1),
        2 => backslashes(dice),
        _ => {
            let source = schemas::schema(dice);
            let value = schemas::attempt(dice, &source);
            // Without the `schema` feature, the value is read without one.
            policy = Schema::new(&source)
                .into_iter()
                .fold(policy, Policy::with_schema);
            match dice.below(3) {
                0 => value.to_string(),
                1 => format!("{value:#}"),
                _ => format!("```python\n{}\n```", value.to_string().replace('"', "'")),
            }
        }
    };
    let mut finish = Finish::Stop;
    if dice.one_in(6) {
        let length = dice.below(text.chars().count());
        text = text.chars().take(length).collect();
        finish = dice.pick(&[Finish::Length, Finish::Stop]);
    }
    let live = read_live(&text, &policy, finish, dice);
    let has_another_value = text.contains("</");
    assert!(
        has_another_value || !matches!(live, Live::Disagreed | Live::LostInVain),
        "{live:?}: {text:?}"
    );
    live
}

/// Strings that mix the backslashes of JSON, LaTeX, paths, regular expressions and Python.
fn backslashes(dice: &mut Dice) -> String {
    const PIECES: &str = r#"\n|\n|\t|\\|\\|\"|\'|\_|\/|\u00e9|\ud83d\ude42|\xe9|\frac|\times|\to|\text|\ne|\nu|\neq|\begin|\treturn|\alpha|\pi|\d|\.|\(|\)|\\(|\\)|\\pi|\\frac|C:|$|$|{|}|(| | | |=|a|n|x|word|2|,|'|""#;
    let pieces = Vec::from_iter(PIECES.split('|').chain(["\n", "\t", "é"]));
    let string = |dice: &mut Dice| {
        let contents = String::from_iter((0..dice.below(8)).map(|_| dice.pick(&pieces)));
        let quote = dice.pick(&['"', '"', '\'']);
        format!("{quote}{contents}{quote}")
    };
    let (first, second) = (string(dice), string(dice));
    // White space lets the tracker come to the value before the text ends.
    let padding = " ".repeat(dice.pick(&[0, 0, 470, 490, 500]));
    format!("{{\"a\":{padding} {first}, \"b\": [{second}]}}")
}

/// Any text at all may be read live. A disagreement needs a second value.
pub fn any_text_is_read_live(text: &str, dice: &mut Dice) {
    let level = dice.pick(&[Level::Repair, Level::Extract, Level::Salvage]);
    let finish = dice.pick(&[Finish::Stop, Finish::Length, Finish::Unstated]);
    let live = read_live(text, &Policy::default().with_level(level), finish, dice);
    let has_another_value = text.contains('<') || text.matches(['{', '[', '｛', '［']).count() > 1;
    assert!(live != Live::Disagreed || has_another_value, "{text:?}");
}
