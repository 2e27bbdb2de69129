//! The words that rules know. Each list is evidence for a release or a further reason to refuse; layout decides the rest.

use super::chars::starts_with_ignoring_case;

/// A label with one of these announces the answer.
pub(super) const ANSWERS: &[&str] = &[
    "answer", "array", "here", "json", "output", "response", "result", "results", "solution",
];
/// Under a label that ends with one of these, plain text is an answer too.
pub(super) const FINAL_ANSWERS: &[&str] = &["answer", "output", "result"];
/// The verbs that lead from such a label to its value.
pub(super) const LINKS: &[&str] = &["is", "are", "be"];
/// A label that ends with one of these introduces something other than the answer.
pub(super) const NON_ANSWERS: &[&str] = &[
    "before",
    "draft",
    "error",
    "example",
    "format",
    "given",
    "human",
    "input",
    "lambda",
    "like",
    "observation",
    "schema",
    "template",
    "thought",
    "user",
];
/// These make such a word no subject, as in "in the requested format".
pub(super) const PREPOSITIONS: &[&str] = &[
    "in", "into", "for", "from", "of", "on", "to", "using", "with",
];
/// Labels of remarks on the answer.
pub(super) const REMARKS: &[&str] = &["explanation", "note", "notes", "reasoning"];
/// Numbers in brackets straight after one of these are citations.
pub(super) const CITATIONS: &[&str] = &[
    "cf",
    "citation",
    "citations",
    "cite",
    "cited",
    "footnote",
    "footnotes",
    "note",
    "notes",
    "per",
    "ref",
    "reference",
    "references",
    "refs",
    "see",
    "source",
    "sources",
];
/// One number in brackets, in a clause with one of these, is a citation.
pub(super) const ATTRIBUTIONS: &[&str] = &["according", "based", "by", "from", "in", "on", "since"];
/// A clause with one of these does not assert its value.
pub(super) const HEDGES: &[&str] = &[
    "could",
    "e.g",
    "example",
    "i'd",
    "if",
    "instance",
    "like this",
    "maybe",
    "might",
    "perhaps",
    "such as",
    "suppose",
    "template",
    "would",
];
pub(super) const NEGATIONS: &[&str] = &["not", "never", "isn't", "don't", "won't"];
pub(super) const APOLOGIES: &[&str] = &[
    "apologies",
    "apologise",
    "apologize",
    "can't",
    "can’t",
    "cannot",
    "sorry",
    "unable",
    "unfortunately",
];
/// Words after which a value is a part of a program.
pub(super) const KEYWORDS: &[&str] = &["echo", "in", "print", "return", "yield"];
/// Words with which a program goes on after a value.
pub(super) const OPERATORS: &[&str] = &["else", "for", "if", "or"];
/// A sentence that starts with one of these takes back what came before, or says that it is not all.
pub(super) const RETRACTIONS: &[&str] = &[
    "actually",
    "and so on",
    "etc",
    "but wait",
    "continued",
    "correction",
    "disregard",
    "hmm",
    "hold on",
    "i apologize",
    "i made a mistake",
    "i made an error",
    "i was wrong",
    "ignore that",
    "ignore the above",
    "let me correct",
    "let me fix",
    "let me redo",
    "my mistake",
    "no, ",
    "no wait",
    "on second thought",
    "oops",
    "scratch that",
    "sorry",
    "that is incorrect",
    "that is not right",
    "that is wrong",
    "that was wrong",
    "that's incorrect",
    "that's not right",
    "that's wrong",
    "this is incorrect",
    "this is wrong",
    "to be continued",
    "wait",
    "attends",
    "espera",
    "korrektur",
    "warte",
    "不对",
    "更正",
    "等等",
    "訂正",
];
/// What a comment says when it stands for members that were left out.
pub(super) const OMISSIONS: &[&str] = &[
    "additional",
    "and so on",
    "as needed",
    "brevity",
    "continue",
    "continued",
    "continues",
    "etc",
    "further",
    "more",
    "omitted",
    "other fields",
    "others",
    "remaining",
    "rest of",
    "skipped",
    "snip",
    "the rest",
    "truncated",
    "unchanged",
];
/// Strings that stand in for data.
pub(super) const STAND_INS: &[&str] = &[
    "string", "str", "number", "integer", "int", "float", "boolean", "bool", "value",
];

/// Whether `text` has one of `phrases` as whole words, in any letter case.
pub(super) fn mentions(text: &[u8], phrases: &[&str]) -> bool {
    (0..text.len()).any(|at| {
        text[at].is_ascii_alphabetic()
            && (at == 0 || !text[at - 1].is_ascii_alphabetic())
            && starts_with_phrase(&text[at..], phrases)
    })
}

pub(super) fn starts_with_phrase(text: &[u8], phrases: &[&str]) -> bool {
    let first = text.first().map(u8::to_ascii_lowercase);
    phrases.iter().any(|phrase| {
        phrase.bytes().next() == first
            && starts_with_ignoring_case(text, phrase)
            && (phrase.ends_with(' ')
                || !text.get(phrase.len()).is_some_and(u8::is_ascii_alphabetic))
    })
}

pub(super) fn is_one_of(word: &[u8], words: &[&str]) -> bool {
    words
        .iter()
        .any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
}

/// The ASCII letters at the end of `text`.
pub(super) fn last_word(text: &[u8]) -> &[u8] {
    let letters = text
        .iter()
        .rev()
        .take_while(|byte| byte.is_ascii_alphabetic());
    &text[text.len() - letters.count()..]
}
