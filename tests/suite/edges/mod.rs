//! The edge of each rule: replies just inside it and just outside.

mod answers;
#[cfg(feature = "schema")]
mod calls;
#[cfg(feature = "schema")]
mod schemas;
mod tokens;

use jsonheal::{Finish, Policy};

fn assert_outcomes(cases: &str) {
    assert_outcomes_under(&Policy::default(), cases);
}

/// Each line of `cases` is a reply, ` => `, and its value or `refused`.
fn assert_outcomes_under(policy: &Policy, cases: &str) {
    assert_each(cases, |reply| {
        let healed = policy.heal(reply, Finish::Stop);
        healed.map_or("refused".into(), |healed| healed.to_string())
    });
}

/// Each line of `cases` is an input, ` => `, and what `outcome` gives for it. Control characters are written as pictures.
fn assert_each(cases: &str, outcome: impl Fn(&str) -> String) {
    let mut wrong = Vec::new();
    for line in cases.trim().lines().map(str::trim) {
        let mut case = line.to_owned();
        for (picture, control) in [
            ('⏎', "\n"),
            ('⇥', "\t"),
            ('␈', "\x08"),
            ('␌', "\x0c"),
            ('␍', "\r"),
        ] {
            case = case.replace(picture, control);
        }
        let (input, expected) = case.rsplit_once(" => ").unwrap();
        let got = outcome(input);
        if got != expected {
            wrong.push(format!("{line}\n    gave {got}"));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}
