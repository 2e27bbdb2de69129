//! What a value's place in the text makes of it. The first rule of [`RULES`] that holds gives its role.

use bstr::ByteSlice;

use super::surroundings::Surroundings;
use crate::text::chars::{char_before, is_unspaced_script};
use crate::text::fence::Holds;
use crate::text::found::Role;
use crate::text::label::{
    Field, announces_answer, before_colon, has_comma, introduces_non_answer, is_name,
    last_sentence, subject,
};
use crate::text::vocabulary::{
    APOLOGIES, ATTRIBUTIONS, CITATIONS, HEDGES, HERE, KEYWORDS, LINKS, NEGATIONS, OPERATORS,
    is_one_of, last_word, mentions, starts_with_phrase,
};

type Rule = fn(&Surroundings<'_>) -> bool;

/// A value that none of them recognises is a [`Role::Part`].
const RULES: &[(Rule, Role)] = &[
    (is_outside_the_reply, Role::Part),
    (is_labelled_as_no_answer, Role::Part),
    (fills_a_fence_or_wrapper, Role::Apart),
    (is_a_citation_or_index, Role::Mark),
    (is_in_a_program, Role::Literal),
    (is_numbers_in_a_sentence, Role::Literal),
    (is_enclosed, Role::Part),
    (is_a_list_item, Role::Part),
    (is_a_field, Role::Part),
    (is_unannounced_numbers, Role::Part),
    (is_alone_on_its_lines, Role::Apart),
    (ends_a_line_that_announces_it, Role::Apart),
    (is_asserted_in_a_sentence, Role::InSentence),
];

pub(super) fn role(value: &Surroundings<'_>) -> Role {
    let rule = RULES.iter().find(|(holds, _)| holds(value));
    rule.map_or(Role::Part, |&(_, role)| role)
}

/// In a tool call, or after the end of the model's turn.
fn is_outside_the_reply(value: &Surroundings<'_>) -> bool {
    let names_tool = |at| value.lead[at..].starts_with(b"=functions.");
    value.setting.is_outside_reply || memchr::memchr_iter(b'=', value.lead).any(names_tool)
}

/// `Input:`, `Format:`, or an example that follows an apology.
fn is_labelled_as_no_answer(value: &Surroundings<'_>) -> bool {
    value.label.is_some_and(|label| {
        (is_name(label) && introduces_non_answer(label) && !mentions(label, HERE))
            || (mentions(value.lead, APOLOGIES)
                && (mentions(label, HEDGES) || introduces_non_answer(label)))
    })
}

/// Alone in a fence, in a known tag, or in the reply.
fn fills_a_fence_or_wrapper(value: &Surroundings<'_>) -> bool {
    match value.setting.fence {
        Some(fence) if value.opens_fence => {
            value.is_before_markup()
                || (fence.holds == Holds::Data && fence.labelled && value.after.is_empty())
        }
        Some(_) => false,
        None => value.opens_wrapper && value.is_before_markup(),
    }
}

/// `list[0]`, `- [ ]`, `[1] Smith`, `see [1, 2]`, `as shown in [2]`.
fn is_a_citation_or_index(value: &Surroundings<'_>) -> bool {
    if !value.is_numbers {
        return false;
    }
    let (json, clause) = (value.source(), value.clause());
    let is_one_number = json.iter().any(u8::is_ascii_digit) && !json.contains(&b',');
    let is_attached = value
        .previous_byte()
        .is_some_and(|last| last.is_ascii_alphanumeric() || b"_^)].".contains(&last));
    let is_check_box = json == b"[ ]";
    let is_footnote = value.before.is_empty() && !value.after.is_empty();
    let is_attributed = mentions(clause, ATTRIBUTIONS)
        && value.label.is_none()
        && !is_one_of(last_word(clause), LINKS)
        && !announces_answer(clause);
    let follows_sentence = clause.is_empty() && !value.before.is_empty();
    is_check_box
        || (is_attached && !json.contains(&b',') && !value.before.is_empty())
        || (json[0] == b'[' && is_one_of(subject(clause), CITATIONS))
        || (is_one_number
            && (is_footnote
                || is_attributed
                || follows_sentence
                || value.after.starts_with(b"(http")))
}

fn is_in_a_program(value: &Surroundings<'_>) -> bool {
    value
        .setting
        .fence
        .is_some_and(|fence| fence.holds != Holds::Data)
}

/// Brackets of numbers look like citations, unless the sentence ends with them and is known to announce them.
fn is_numbers_in_a_sentence(value: &Surroundings<'_>) -> bool {
    let is_one_number =
        value.source().iter().any(u8::is_ascii_digit) && !value.source().contains(&b',');
    let is_announced =
        is_one_of(last_word(value.clause()), LINKS) && announces_answer(value.clause());
    let ends_line = value.after.is_empty();
    let is_set_off =
        ends_line && (value.label.is_some() || (value.before.is_empty() && !is_one_number));
    value.is_numbers && !is_set_off && !(is_announced && ends_line && !is_one_number)
}

/// Inside brackets, a call, an unknown tag, or a fence that holds more than the value.
fn is_enclosed(value: &Surroundings<'_>) -> bool {
    let count = |byte| value.before.iter().filter(|&&other| other == byte).count();
    let continues_list =
        matches!(value.lead.last(), Some(b',' | b'[' | b'{')) || value.label.is_some_and(is_name);
    let is_in_tag = value.lead.ends_with(b">") && value.setting.in_unknown_tag;
    value
        .setting
        .fence
        .is_some_and(|fence| !fence.labelled || !value.before.is_empty())
        || (value.setting.in_brackets && (continues_list || value.is_numbers))
        || is_in_tag
        || count(b'(') > count(b')')
        || matches!(value.lead.last(), Some(b'(' | b'='))
        || value.rest.trim_ascii_start().starts_with(b")")
}

fn is_a_list_item(value: &Surroundings<'_>) -> bool {
    matches!(
        value.before,
        [b'-' | b'+'] | [b'0'..=b'9', b'.' | b')'] | [b'0'..=b'9', b'0'..=b'9', b'.' | b')']
    ) || value.before == "•".as_bytes()
        || value.line_before().trim_ascii_start() == b"* "
}

/// One of several `name: value` pairs, unless its label announces the answer and it is not in their midst.
fn is_a_field(value: &Surroundings<'_>) -> bool {
    let Some(label) = value.label else {
        return false;
    };
    // A neighbour whose value is JSON is a rival, and is dealt with as one.
    let is_field = |line: &[u8]| {
        Field::of(line)
            .is_some_and(|field| !matches!(field.value.first(), None | Some(b'{' | b'[')))
    };
    let shares_line = label
        .rsplit_once_str(",")
        .or_else(|| label.rsplit_once_str("，"));
    let is_in_row = shares_line.is_some_and(|(earlier, name)| is_name(name) && is_field(earlier));
    if !is_name(label) && !is_in_row {
        return false;
    }
    let is_nested =
        value.label_line().starts_with(b" ") && before_colon(value.line_above()).is_some();
    let is_item = matches!(
        value.label_line().trim_ascii_start(),
        [b'-' | b'*', b' ', ..]
    );
    let above = is_in_row || is_nested || is_field(value.line_above());
    let below = is_field(value.line_below());
    // A key of YAML starts in lower case.
    if announces_answer(label) && !label[0].is_ascii_lowercase() {
        above && below
    } else {
        above || below || is_item
    }
}

/// Numbers need a label that is known to announce the answer, or a colon that ends all the prose before them.
fn is_unannounced_numbers(value: &Surroundings<'_>) -> bool {
    let clause = value.clause();
    if !value.is_numbers || announces_answer(clause) {
        return false;
    }
    let Some(label) = value.label else {
        return true;
    };
    let is_list = value.source().contains(&b',') || !value.source().iter().any(u8::is_ascii_digit);
    let is_all_prose = value.is_first_sentence()
        && !has_comma(label)
        && (!is_name(label) || value.is_before_markup());
    !(is_list && (is_all_prose || is_one_of(last_word(label), LINKS)))
}

fn is_alone_on_its_lines(value: &Surroundings<'_>) -> bool {
    value.before.is_empty() && value.after.is_empty()
}

/// `Final answer: {…}`.
fn ends_a_line_that_announces_it(value: &Surroundings<'_>) -> bool {
    value.after.is_empty() && value.label.is_some_and(announces_answer)
}

/// Words stand on both sides, not operators, and the sentence offers the value rather than mentions it.
fn is_asserted_in_a_sentence(value: &Surroundings<'_>) -> bool {
    let clause = value.clause();
    let is_withheld = mentions(value.lead, APOLOGIES)
        || mentions(value.after, APOLOGIES)
        || mentions(clause, HEDGES)
        || introduces_non_answer(clause)
        || (value.before.is_empty()
            && starts_with_phrase(value.after.trim_ascii_start(), OPERATORS))
        || (value.label.is_none()
            && (is_one_of(last_word(clause), KEYWORDS) || mentions(clause, NEGATIONS)));
    !is_withheld && is_introduced(value) && words_follow(value.after)
}

fn is_introduced(value: &Surroundings<'_>) -> bool {
    let clause = value.clause();
    let points_at_it = [" -", "—", "->", "→"]
        .iter()
        .any(|mark| clause.ends_with_str(mark))
        && announces_answer(clause);
    if value.label.is_some()
        || points_at_it
        || clause.is_empty()
        || is_one_of(last_word(clause), LINKS)
    {
        return true;
    }
    // With nothing but unknown words to go by, the reply must be one plain clause.
    let last = char_before(clause, clause.len()).unwrap_or_default();
    let follows_word = is_unspaced_script(last)
        || (value
            .previous_byte()
            .is_some_and(|byte| b" *`".contains(&byte))
            && (last.is_alphanumeric() || !last.is_ascii() || last == '-'));
    let tail = value.rest.trim_ascii_end();
    let tail = tail
        .strip_suffix(b".")
        .or_else(|| tail.strip_suffix("。".as_bytes()))
        .unwrap_or(tail);
    let is_plain = |words: &[u8]| {
        !has_comma(words)
            && last_sentence(words).len() == words.trim_ascii_start().len()
            && words.find_byteset(b"0123456789\"=|").is_none()
    };
    // `body { margin: 0 }` is a style sheet.
    let has_bare_key = value.source()[1..]
        .trim_ascii_start()
        .first()
        .is_some_and(u8::is_ascii_alphabetic);
    // In `For {…} the result is five` the sentence goes on to something else.
    let ends_soon = tail.is_empty() || is_name(tail);
    follows_word
        && ends_soon
        && value.is_first_sentence()
        && is_plain(clause)
        && is_plain(tail)
        && !has_bare_key
}

fn words_follow(after: &[u8]) -> bool {
    match after {
        [] | [b'.' | b',' | b'!' | b';', b' ', ..] | [b'!'] | [b' ', b'(', ..] => true,
        [b' ', b'-', b' ', next, ..] => next.is_ascii_alphabetic(),
        _ => after.trim_ascii_start().chars().next().is_some_and(|next| {
            next.is_alphabetic() || (!next.is_ascii() && !"？×→".contains(next))
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::track::surroundings::Setting;

    /// The role of the value between `before` and `after`, outside all markup.
    fn role_of(before: &str, value: &str, after: &str) -> Role {
        let text = format!("{before}{value}{after}");
        let span = before.len()..before.len() + value.len();
        role(&Surroundings::of(text.as_bytes(), span, Setting::default()))
    }

    #[test]
    fn each_rule_gives_its_role() {
        let (object, list) = (r#"{"a": 1}"#, "[1, 2]");
        for (before, value, after, expected) in [
            ("Input: ", object, "", Role::Part),
            ("**", list, "**", Role::Apart),
            ("As shown in ", "[2]", ".", Role::Mark),
            ("Trials ", list, " agree.", Role::Literal),
            ("f(x, ", object, ", y)", Role::Part),
            ("name: Al\naddress: ", object, "", Role::Part),
            ("Nein.\nQuellen: ", list, "", Role::Part),
            ("Voilà.\n", object, "\nSalut", Role::Apart),
            ("I checked twice. Final answer: ", list, "", Role::Apart),
            ("prefix ", object, " suffix", Role::InSentence),
            ("Nein. Das Format wäre ", object, ".", Role::Part),
            ("", object, " * 3", Role::Part),
        ] {
            assert_eq!(
                role_of(before, value, after),
                expected,
                "{before}{value}{after}"
            );
        }
    }
}
