//! Schemas, with the `jsonschema` crate as the judge.

use jsonheal::{Finish, Level, Policy, Schema};
use serde_json::Value;

use crate::{Dice, schemas};

/// The table agrees with `jsonschema`, a value that fits is never changed, and a repaired one fits and heals to
/// itself. Returns how many values were repaired.
pub fn schemas_are_judged_rightly(dice: &mut Dice) -> usize {
    let source = schemas::schema(dice);
    let judge = jsonschema::validator_for(&source).expect("a valid schema");
    let schema = Schema::new(&source).unwrap_or_else(|error| panic!("{error}: {source}"));
    let repairing = Policy::default().with_schema(schema);
    let strict = repairing.clone().with_level(Level::Extract);
    let heal = |policy: &Policy, text: &str| {
        let healed = policy.heal(text, Finish::Stop);
        healed.ok().map(|healed| healed.to_string())
    };

    let mut repaired = 0;
    for _ in 0..8 {
        let value = schemas::attempt(dice, &source);
        let text = if dice.one_in(3) {
            format!("{value:#}")
        } else {
            value.to_string()
        };
        if heal(&Policy::default(), &text).as_ref() != Some(&text) {
            continue;
        }
        let expected = judge.is_valid(&value).then(|| text.clone());
        if expected.is_some() && schemas::is_wrapped(&value) {
            continue;
        }
        assert_eq!(heal(&strict, &text), expected, "{text} under {source}");
        let released = heal(&repairing, &text);
        if expected.is_some() {
            assert_eq!(released, expected, "under {source}");
        } else if let Some(released) = released {
            let value: Value = released.parse().expect("JSON");
            assert!(
                judge.is_valid(&value),
                "{text} as {released} under {source}"
            );
            assert_eq!(
                heal(&repairing, &released),
                Some(released),
                "under {source}"
            );
            repaired += 1;
        }
    }
    repaired
}
