//! What jsonheal and its rivals make of the corpus. The rivals take no schema, so the cases that have one are left out.

use jsonheal::Policy;
use jsonheal_benches::{PLAIN, REPAIRERS};
use jsonheal_kit::corpus::{Case, cases};

fn main() {
    println!("| Healer | Healed | Wrong or unwarranted values |\n|---|--:|--:|");
    score("jsonheal", |case| {
        Some(
            Policy::default()
                .heal(&case.input, case.finish)
                .ok()?
                .to_string(),
        )
    });
    for (name, repair) in REPAIRERS.iter().chain([&PLAIN]) {
        score(name, |case| Some(repair(&case.input)?.into_owned()));
    }
}

fn score(name: &str, heal: impl Fn(&Case) -> Option<String>) {
    let (mut all, mut healable, mut healed, mut wrong) = (0, 0, 0, 0);
    for case in cases().filter(|case| case.schema.is_none()) {
        // Output that does not parse counts as a refusal.
        let is_right = heal(&case)
            .filter(|json| jsonheal_kit::properties::is_json(json))
            .map(|json| case.allows(&json));
        (all, healable) = (all + 1, healable + usize::from(case.must_heal));
        healed += usize::from(case.must_heal && is_right == Some(true));
        wrong += usize::from(is_right == Some(false));
    }
    println!("| {name} | {healed} of {healable} | {wrong} of {all} |");
}
