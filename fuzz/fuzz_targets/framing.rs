#![no_main]

use jsonheal_kit::{Dice, properties};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| properties::any_bytes_are_framed_alike(
    &mut Dice::Bytes(bytes)
));
