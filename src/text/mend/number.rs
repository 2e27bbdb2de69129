//! `+1`, `.5` and `5.`. Leading zeros are not mended: `04102` is likely a postcode.

use crate::json::number_end;

/// From this many digits on, a whole number with a plus sign is more likely a telephone number.
const TELEPHONE_DIGITS: usize = 8;

pub(super) fn respell(word: &[u8]) -> Option<Vec<u8>> {
    let (sign, unsigned): (&[u8], _) = match word {
        [b'+', rest @ ..]
            if rest.len() >= TELEPHONE_DIGITS && rest.iter().all(u8::is_ascii_digit) =>
        {
            return None;
        }
        [b'+', rest @ ..] => (b"", rest),
        [b'-', rest @ ..] => (b"-", rest),
        _ => (b"", word),
    };
    let whole_digits = unsigned
        .iter()
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    let json = match unsigned.split_at(whole_digits) {
        ([], fraction @ [b'.', ..]) => [sign, b"0", fraction].concat(),
        ([], _) => return None,
        // `5.` stays a float.
        (whole, [b'.', rest @ ..]) if !rest.first().is_some_and(u8::is_ascii_digit) => {
            [sign, whole, b".0", rest].concat()
        }
        _ => [sign, unsigned].concat(),
    };
    (number_end(&json, 0) == Some(json.len())).then_some(json)
}
