#![no_main]

use jsonheal_kit::{Dice, properties};

libfuzzer_sys::fuzz_target!(
    |bytes: &[u8]| properties::requests_give_a_policy_or_an_error(&mut Dice::Bytes(bytes))
);
