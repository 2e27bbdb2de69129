#![no_main]

use jsonheal_kit::{Dice, properties};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut dice = Dice::Bytes(bytes);
    if dice.one_in(2) {
        properties::mended_calls_are_the_calls_meant(&mut dice);
    } else {
        properties::calls_in_text_are_lifted_only_whole(&mut dice);
    }
});
