#![no_main]

use jsonheal_kit::{Dice, properties};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut dice = Dice::Bytes(bytes);
    let text = String::from_utf8_lossy(bytes.get(8..).unwrap_or_default());
    match dice.below(12) {
        0 => properties::no_prefix_is_released(&mut dice),
        1 | 2 => drop(properties::damage_heals_to_the_value(&mut dice)),
        3 | 4 => properties::any_text_is_judged_soundly(&mut dice),
        5 | 6 => drop(properties::one_value_is_committed_rightly(&mut dice)),
        7 | 8 => properties::any_text_is_read_live(&text, &mut dice),
        _ => properties::text_is_judged_soundly(&text, &mut dice),
    }
});
