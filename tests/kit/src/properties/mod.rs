//! What must hold for every input. Each property panics where it does not.

mod calls;
mod gate;
mod live;
mod mutate;
mod release;
mod request;
mod schema;
mod text;

pub use calls::{calls_in_text_are_lifted_only_whole, mended_calls_are_the_calls_meant};
pub use gate::{
    any_bytes_are_framed_alike, damaged_responses_are_safe, responses_get_the_text_verdict,
};
pub use live::{Live, any_text_is_read_live, one_value_is_committed_rightly, read_live};
pub use release::{Agreement, live_agrees_with_holding, live_release_sends_a_prefix};
pub use request::requests_give_a_policy_or_an_error;
pub use schema::schemas_are_judged_rightly;
pub use text::{
    any_text_is_judged_soundly, damage_heals_to_the_value, no_prefix_is_released,
    text_is_judged_soundly, unescaped_strings_heal_to_the_value,
};

/// Whether `serde_json` takes `text` as JSON, at any depth and with numbers of any size.
pub fn is_json(text: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

/// Both properties of one dialect's gate, for its fuzzer.
pub fn gate(dialect: jsonheal::Dialect, bytes: &[u8]) {
    let mut dice = crate::Dice::Bytes(bytes);
    let property = if dice.one_in(2) {
        damaged_responses_are_safe
    } else {
        responses_get_the_text_verdict
    };
    property(dialect, &mut dice);
}
