#![no_main]

use jsonheal_kit::{Dice, properties};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    properties::live_release_sends_a_prefix(&mut Dice::Bytes(bytes));
});
