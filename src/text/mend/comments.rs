//! Invisible characters are dropped. So is a comment that trails a member on its line, where nothing can be missing.

use std::ops::Range;

use bstr::ByteSlice;

use super::quotes::{Quote, is_apostrophe};
use super::{Container, Mender, cut_off};
use crate::fix::FixKind;
use crate::json::skip_space;
use crate::reason::Reason;
use crate::rejection::Fault;
use crate::text::chars::{char_at, char_before, is_blank, punctuation, skip_blank};
use crate::text::gap::{Gap, comment_end};
use crate::text::vocabulary::{OMISSIONS, mentions};

impl Mender {
    #[cold]
    pub(super) fn remove_comments(&mut self, text: &[u8], gap: Gap) -> Result<(), Fault> {
        let mut at = skip_space(text, gap.start);
        while at < gap.end {
            let (kind, end) = match comment_end(text, at) {
                Some(end) => (FixKind::Comment, end),
                None => (
                    FixKind::Invisible,
                    at + char_at(text, at).map_or(1, char::len_utf8),
                ),
            };
            if kind == FixKind::Comment {
                check(text, gap, at..end, self.cursor.container)?;
                self.cursor.container.has_comment = true;
            }
            self.patch.fix(kind, text, at..end, b"");
            at = skip_space(text, end);
        }
        Ok(())
    }
}

fn check(text: &[u8], gap: Gap, comment: Range<usize>, container: Container) -> Result<(), Fault> {
    if gap.end == text.len() {
        return Err(cut_off(comment.start));
    }
    if !trails_a_member(text, gap, &comment, container) || names_omission(&text[comment.clone()]) {
        return Err(Reason::Placeholder.at(
            comment.start,
            "a comment may stand for data that is missing",
        ));
    }
    if may_hold_data(text, text[gap.start - 1], comment.clone()) {
        return Err(Reason::Malformed.at(comment.start, "a comment may have swallowed data"));
    }
    Ok(())
}

/// Whether the layout alone shows that the comment is a remark on the member before it.
fn trails_a_member(text: &[u8], gap: Gap, comment: &Range<usize>, container: Container) -> bool {
    let is_first_in_gap = skip_blank(text, gap.start) == comment.start;
    if !is_first_in_gap || has_line_break(&text[gap.start..comment.start]) {
        return false;
    }
    let next = punctuation(text, gap.end).0;
    match char_before(text, gap.start).unwrap_or_default() {
        '{' | '[' | '(' | ':' | '｛' | '［' | '：' => false,
        // `1, 2, /* … */ 9` is how a list is shortened, so the member must have the line to itself.
        ',' | '，' => {
            let indent = text[..container.member_start].trim_end_with(is_blank).len();
            let starts_line =
                !container.several_members || has_line_break(&text[indent..container.member_start]);
            starts_line && next != container.closer && has_line_break(&text[comment.end..gap.end])
        }
        _ => next != container.closer || container.is_object() || container.has_comment,
    }
}

fn has_line_break(text: &[u8]) -> bool {
    text.find_byteset(b"\r\n").is_some()
}

/// Whether a comment says that something was left out.
pub(in crate::text) fn names_omission(comment: &[u8]) -> bool {
    ["...", "…", ". . .", "省略"]
        .iter()
        .any(|sign| comment.contains_str(sign))
        || mentions(comment, OMISSIONS)
}

/// Whether the comment may be Python's `7 // 2`, or have taken a member or the end of a string with it.
fn may_hold_data(text: &[u8], before: u8, comment: Range<usize>) -> bool {
    let body = text[comment.clone()]
        .trim_with(|character| "/*#".contains(character) || character.is_whitespace());
    let is_operand = before.is_ascii_digit()
        && !body.is_empty()
        && body.iter().all(|byte| b"0123456789., ".contains(byte));
    let is_quote = |&at: &usize| text[at] == before && !is_apostrophe(text, at, 1, Quote::Single);
    let quotes = match before {
        b'"' => body.iter().filter(|&&byte| byte == before).count(),
        b'\'' => comment.filter(is_quote).count(),
        _ => 0,
    };
    is_operand || body.contains_str("\":") || quotes % 2 == 1
}

#[cfg(test)]
mod tests {
    use crate::text::mend::container;

    #[test]
    fn only_layout_lets_a_comment_go() {
        for (text, is_dropped) in [
            ("{\"a\": 1, // x\n\"b\": 2 // x\n}", true),
            ("[\n1, // x\n2 // x\n]", true),
            ("[\n1,\n2 // x\n]", false),
            ("[\n1, // x\n]", false),
            ("[1, 2, // x\n9]", false),
            ("[1, /* x */ 9]", false),
            ("{\n// x\n\"a\": 1}", false),
            ("[ // x\n]", false),
        ] {
            assert_eq!(
                container(text.as_bytes(), 0, 9).is_ok(),
                is_dropped,
                "{text}"
            );
        }
    }
}
