//! The words that rules know. Each list is evidence for a release or a further reason to refuse; layout decides the rest.

use super::chars::starts_with_ignoring_case;

/// A label with one of these announces the answer.
pub(super) const ANSWERS: &Phrases = &Phrases::new(&[
    "answer", "array", "here", "json", "output", "response", "result", "results", "solution",
]);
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
pub(super) const PREPOSITIONS: &Phrases = &Phrases::new(&[
    "in", "into", "for", "from", "of", "on", "to", "using", "with",
]);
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
pub(super) const ATTRIBUTIONS: &Phrases =
    &Phrases::new(&["according", "based", "by", "from", "in", "on", "since"]);
/// A clause with one of these does not assert its value.
pub(super) const HEDGES: &Phrases = &Phrases::new(&[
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
]);
pub(super) const NEGATIONS: &Phrases = &Phrases::new(&["not", "never", "isn't", "don't", "won't"]);
pub(super) const APOLOGIES: &Phrases = &Phrases::new(&[
    "apologies",
    "apologise",
    "apologize",
    "can't",
    "can’t",
    "cannot",
    "sorry",
    "unable",
    "unfortunately",
]);
/// Words after which a value is a part of a program.
pub(super) const KEYWORDS: &[&str] = &["echo", "in", "print", "return", "yield"];
/// Words with which a program goes on after a value.
pub(super) const OPERATORS: &Phrases = &Phrases::new(&["else", "for", "if", "or"]);
/// A sentence that starts with one of these takes back what came before, or says that it is not all.
pub(super) const RETRACTIONS: &Phrases = &Phrases::new(&[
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
]);
/// What a comment says when it stands for members that were left out.
pub(super) const OMISSIONS: &Phrases = &Phrases::new(&[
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
]);
/// A label that speaks of JSON, or that says "here", is about the answer whatever else it names.
pub(super) const JSON: &Phrases = &Phrases::new(&["json"]);
pub(super) const HERE: &Phrases = &Phrases::new(&["here"]);
/// Strings that stand in for data.
pub(super) const STAND_INS: &[&str] = &[
    "string", "str", "number", "integer", "int", "float", "boolean", "bool", "value",
];

/// Up to 64 words and phrases to look for in prose.
pub(super) struct Phrases {
    pub all: &'static [&'static str],
    /// A bit for each phrase that has this initial, and for each whose first word has this length. The two together
    /// rule out nearly every word in one step.
    by_initial: [u64; 32],
    by_length: [u64; 32],
}

impl Phrases {
    pub const fn new(all: &'static [&'static str]) -> Self {
        let (mut by_initial, mut by_length, mut index) = ([0; 32], [0; 32], 0);
        while index < all.len() {
            let phrase = all[index].as_bytes();
            // The low five bits of a letter are the same in either case.
            by_initial[phrase[0] as usize % 32] |= 1 << index;
            by_length[word_length(phrase)] |= 1 << index;
            index += 1;
        }
        Self {
            all,
            by_initial,
            by_length,
        }
    }

    /// Whether `text`, whose first word has this length, starts with one of them.
    #[inline]
    fn start(&self, text: &[u8], length: usize) -> bool {
        let (Some(&initial), Some(of_length)) = (text.first(), self.by_length.get(length)) else {
            return false;
        };
        let mut candidates = self.by_initial[usize::from(initial) % 32] & of_length;
        while candidates != 0 {
            if starts_with_words(text, self.all[candidates.trailing_zeros() as usize]) {
                return true;
            }
            candidates &= candidates - 1;
        }
        false
    }
}

fn starts_with_words(text: &[u8], phrase: &str) -> bool {
    starts_with_ignoring_case(text, phrase)
        && (phrase.ends_with(' ') || !text.get(phrase.len()).is_some_and(u8::is_ascii_alphabetic))
}

/// How many ASCII letters `text` starts with.
const fn word_length(text: &[u8]) -> usize {
    let mut length = 0;
    while length < text.len() && text[length].is_ascii_alphabetic() {
        length += 1;
    }
    length
}

/// Whether `text` has one of `phrases` as whole words, in any letter case.
pub(super) fn mentions(text: &[u8], phrases: &Phrases) -> bool {
    mentions_any(text, [phrases])
}

/// Like [`mentions`], for several lists in one pass.
pub(super) fn mentions_any<const N: usize>(mut text: &[u8], lists: [&Phrases; N]) -> bool {
    while !text.is_empty() {
        let length = word_length(text);
        if length > 0 && lists.iter().any(|phrases| phrases.start(text, length)) {
            return true;
        }
        text = &text[text.len().min(length + 1)..];
    }
    false
}

pub(super) fn starts_with_phrase(text: &[u8], phrases: &Phrases) -> bool {
    phrases.start(text, word_length(text))
}

#[inline]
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
