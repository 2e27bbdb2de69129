//! Policies for Rust types.

use jsonheal::{Finish, Policy, Reason};

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Order {
    quantity: u32,
    state: Option<State>,
}

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
enum State {
    /// With a description, each variant is a branch of its own.
    Open,
    /// It has been paid.
    Done,
}

#[test]
fn what_is_released_is_read_into_the_type() {
    let policy = Policy::for_type::<Order>().unwrap();
    let reply = r#"{"Order": {"quantity": "2", "state": "done"}}"#;
    let healed = policy.heal(reply, Finish::Stop).unwrap();
    let order = Order {
        quantity: 2,
        state: Some(State::Done),
    };
    assert_eq!(
        serde_json::from_str::<Order>(healed.as_str()).unwrap(),
        order
    );

    for reply in [
        r#"{"quantity": 2.0}"#,
        r#"{"quantity": 99999999999}"#,
        r#"{"quantity": "99999999999"}"#,
        r#"{"quantity": 2, "quantity": 3}"#,
    ] {
        let rejection = policy.heal(reply, Finish::Stop).unwrap_err();
        assert_eq!(rejection.reason(), Reason::SchemaMismatch);
        assert_eq!(
            rejection.mismatch().unwrap().value_path,
            "/quantity",
            "{reply}"
        );
        assert!(!rejection.to_string().contains("999"));
    }
}
