//! Passing over an object or an array without checking what is in it.

use fearless_simd::{Level, Simd, dispatch};

use super::simd::{STRIPE, Strings, Stripe};

/// The end of the container that opens at `start`, by counting the brackets outside strings.
pub(super) fn container_end(text: &[u8], start: usize) -> Option<usize> {
    dispatch!(Level::new(), simd => count_brackets(simd, text, start))
}

#[inline(always)]
fn count_brackets<S: Simd>(simd: S, text: &[u8], start: usize) -> Option<usize> {
    let (mut strings, mut depth) = (Strings::default(), 0usize);
    for at in (start..text.len()).step_by(STRIPE) {
        let [quote, backslash, bracket] = Stripe::at_start_of(&text[at..]).nesting_classes(simd);
        let outside = !strings.next(quote, backslash).in_string;
        for offset in (bracket & outside).positions() {
            let opens = matches!(text[at + offset], b'{' | b'[');
            depth = depth + 2 * usize::from(opens) - 1;
            if depth == 0 {
                return Some(at + offset + 1);
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::simd::levels;

    #[test]
    fn brackets_in_strings_do_not_count_at_any_offset_or_level() {
        for (level, indent) in levels()
            .into_iter()
            .flat_map(|level| (0..STRIPE + 8).map(move |indent| (level, indent)))
        {
            let value = format!(r#"[{}{{"a\\": "]\"}}\\\"", "b": []}}]"#, " ".repeat(indent));
            let text = format!("x{value}, [1]]");
            let end_in =
                |text: &str| dispatch!(level, simd => count_brackets(simd, text.as_bytes(), 1));
            assert_eq!(end_in(&text), Some(1 + value.len()));
            assert_eq!(end_in(&text[..value.len()]), None);
        }
    }
}
