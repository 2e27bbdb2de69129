//! A string that names an enum member in another letter case, where case carries no meaning.

use crate::schema::table::Table;
use crate::schema::table::node::Id;
use crate::schema::table::work::Work;

/// Units that take the prefixes milli and mega, in lower case.
const UNITS: &[&str] = &[
    "a", "ah", "b", "bar", "bps", "bq", "c", "ev", "f", "g", "gy", "h", "hz", "j", "l", "m", "mol",
    "n", "ohm", "pa", "s", "sv", "t", "v", "va", "w", "wh", "ω",
];

/// Words of two letters, which are capitalised as words are.
const SHORT_WORDS: &[&str] = &["go", "in", "no", "ok", "on", "or", "up"];

/// The one member of the enums of `id` that `text` can mean.
pub(crate) fn member<'a>(
    text: &[u8],
    id: Id,
    table: &'a Table,
    work: &mut Work,
) -> Option<&'a str> {
    let text = str::from_utf8(text).ok()?;
    if text.len() > table[id].longest_string.saturating_mul(4) || !is_words(text) {
        return None;
    }
    let described = table.descriptions(id);
    let choices = described.iter().filter_map(|node| node.choices.as_ref());
    let members = choices.flat_map(|choices| choices.strings.iter());
    let members = Vec::from_iter(members.filter_map(|member| str::from_utf8(member).ok()));
    work.spend(4 * described.len() + members.len() + text.len() / 4);

    let mut matching = members
        .iter()
        .filter(|member| lower(member).eq(lower(text)));
    let member = *matching.next()?;
    if matching.any(|other| *other != member) || !is_same_word(text, member, &members) {
        return None;
    }
    // Where the schema has this very spelling in another enum, it tells the two apart.
    work.spend(table.nodes.len() / 8);
    let mut enums = table.nodes.iter().filter_map(|node| node.choices.as_ref());
    let is_listed = enums.any(|choices| choices.strings.find(text.as_bytes()).is_some());
    (!is_listed).then_some(member)
}

fn lower(text: &str) -> impl Iterator<Item = char> {
    text.chars().flat_map(char::to_lowercase)
}

/// Not a flag, a path, a format or a formula, in which case is syntax.
fn is_words(text: &str) -> bool {
    text.starts_with(char::is_alphanumeric)
        && (text.chars()).all(|it| it.is_alphanumeric() || matches!(it, ' ' | '_' | '-'))
}

/// Whether two spellings that differ only in case are one word, and not two symbols.
fn is_same_word(text: &str, member: &str, members: &[&str]) -> bool {
    if is_other_unit(text, member) || is_date_format(member) {
        return false;
    }
    match letters(member) {
        // The letters of a multiple choice, and not `m` for minutes beside `M` for months.
        1 => {
            ["a", "b", "c"].map(|letter| members.iter().any(|it| it.eq_ignore_ascii_case(letter)))
                == [true; 3]
        }
        // `EN` for `en`, but not `Co` for `CO`, nor `Nm` for `nm`.
        2 => {
            (is_one_case(text) && is_one_case(member))
                || SHORT_WORDS.contains(&&*member.to_lowercase())
        }
        3 => is_word(text) && is_word(member) && !member.eq_ignore_ascii_case("cal"),
        _ => true,
    }
}

fn letters(text: &str) -> usize {
    text.chars().filter(|it| it.is_alphabetic()).count()
}

fn is_one_case(text: &str) -> bool {
    !text.contains(char::is_uppercase) || !text.contains(char::is_lowercase)
}

/// In one case, or capitalised.
fn is_word(text: &str) -> bool {
    is_one_case(text) || !text.chars().skip(1).any(char::is_uppercase)
}

/// Milli against mega, or bits against bytes.
fn is_other_unit(text: &str, member: &str) -> bool {
    let differs_at = |index| text.chars().nth(index) != member.chars().nth(index);
    let symbol = member.to_lowercase();
    let first_word = symbol.split([' ', '_', '-']).next().unwrap_or_default();
    let is_milli = (first_word.strip_prefix('m')).is_some_and(|unit| UNITS.contains(&unit));
    let after_prefix = first_word.strip_prefix(['k', 'm', 'g', 't', 'p']);
    (is_milli && differs_at(0))
        || (matches!(after_prefix, Some("b" | "bps")) && differs_at(1))
        || (matches!(after_prefix, Some("ib")) && differs_at(2))
}

/// `MM` is the month and `mm` the minute.
fn is_date_format(member: &str) -> bool {
    let is_field = |it: char| "ymdhs _-".contains(it.to_ascii_lowercase());
    member.chars().all(is_field) && member.to_ascii_lowercase().contains("mm")
}
