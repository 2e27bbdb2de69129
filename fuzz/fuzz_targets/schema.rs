#![no_main]

use jsonheal_kit::{Dice, properties};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    properties::schemas_are_judged_rightly(&mut Dice::Bytes(bytes));
});
