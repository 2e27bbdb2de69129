//! Random values, and the ways in which models damage them.

use serde_json::{Value, json};
use strum::VariantArray;

use crate::Dice;

const WORDS: &[&str] = &[
    "Paris",
    "a",
    "is",
    "12",
    "x_1",
    "it's",
    "\"quoted\"",
    "'so'",
    "5\"",
    "one, two",
    "key: value",
    "{braces}",
    "[1]",
    "}",
    "]",
    "\n",
    "\t",
    "\\d+",
    "\\.",
    "\\",
    "http://a.b/c",
    "/* no */",
    "# tag",
    "```",
    "</think>",
    "<b>",
    "é",
    "東京",
    "🙂",
    "“curly”",
    "，",
    "...",
    "True",
    "\u{200b}",
    "\u{1}",
];
const KEYS: &[&str] = &[
    "id",
    "name",
    "a",
    "first_name",
    "x-y",
    "two words",
    "名",
    "$ref",
    "it's",
    "k2",
    "",
    "a:b",
];
const NUMBERS: &[&str] = &[
    "0",
    "1",
    "-7",
    "12",
    "500",
    "0.5",
    "-0.25",
    "5.0",
    "1e3",
    "2.5E-3",
    "12345678901234567890",
];

/// An object or an array.
pub fn value(dice: &mut Dice) -> Value {
    container(dice, 0)
}

fn container(dice: &mut Dice, depth: usize) -> Value {
    let (is_array, length) = (dice.one_in(3), dice.below(5));
    let members = (0..length).map(|_| (dice.pick(KEYS), member(dice, depth + 1)));
    if is_array {
        members.map(|(_, value)| value).collect()
    } else {
        members.collect()
    }
}

fn member(dice: &mut Dice, depth: usize) -> Value {
    match dice.below(if depth < 4 { 8 } else { 6 }) {
        0 | 1 => dice.pick(NUMBERS).parse().expect("these are numbers"),
        2 => json!(dice.pick(&[Some(true), Some(false), None])),
        3..6 => json!(
            (0..dice.below(5))
                .map(|_| dice.pick(WORDS))
                .collect::<Vec<_>>()
                .join(" ")
        ),
        _ => container(dice, depth),
    }
}

#[derive(Clone, Copy, PartialEq, VariantArray)]
enum Fault {
    TrailingComma,
    MissingComma,
    Comment,
    OtherQuotes,
    FullWidth,
    BareKey,
    Python,
    RawControl,
    RawBackslash,
    RawQuote,
    Number,
    Invisible,
    DoubledBraces,
    MissingClosers,
}

struct Writer<'a, 'b> {
    dice: &'a mut Dice<'b>,
    faults: Vec<Fault>,
    indent: &'static str,
    out: String,
}

/// `value` as a model might write it, with any mix of faults. Damage that spells another value is left out.
pub fn damaged(value: &Value, dice: &mut Dice) -> String {
    let faults = (0..dice.below(5))
        .map(|_| dice.pick(Fault::VARIANTS))
        .collect();
    let mut writer = Writer {
        indent: dice.pick(&["", " ", "\n  "]),
        dice,
        faults,
        out: String::new(),
    };
    writer.value(value);
    let mut text = writer.out;
    if writer.faults.contains(&Fault::MissingClosers) {
        let closers = text.len() - text.trim_end_matches(['}', ']']).len();
        text.truncate(text.len() - dice.below(closers + 1));
        return dice
            .pick(&["@", "```json\n@\n```", "Here it is:\n@"])
            .replace('@', &text);
    }
    let wrapping = dice.pick(&[
        "@",
        " @\n",
        "```json\n@\n```",
        "According to [1], this is it:\n\n```\n@\n```\nSee [2].",
        "Here is the JSON: @",
        "<think>Perhaps {\"draft\": 1}?</think>\n@",
        "Perhaps {\"draft\": 1}?\n</think>\n@",
        "@<|im_end|>",
        "<json>@</json>",
        "\u{feff}@",
        "@\n@",
        "@#",
    ]);
    wrapping
        .replace('#', if value.is_array() { "]" } else { "}" })
        .replace('@', &text)
}

impl Writer<'_, '_> {
    fn makes(&mut self, fault: Fault) -> bool {
        self.faults.contains(&fault) && !self.dice.one_in(3)
    }

    fn punctuation(&mut self, mark: char) {
        let wide = char::from_u32(mark as u32 + 0xfee0).filter(|_| self.makes(Fault::FullWidth));
        self.out.push(wide.unwrap_or(mark));
    }

    fn gap(&mut self) {
        if self.makes(Fault::Comment) && self.dice.one_in(2) {
            self.out.push_str(
                self.dice
                    .pick(&[" // a note\n", " /* a note */", " # a note\n"]),
            );
        }
        if self.makes(Fault::Invisible) {
            self.out
                .push(self.dice.pick(&['\u{200b}', '\u{a0}', '\u{feff}']));
        }
        self.out.push_str(self.indent);
    }

    fn value(&mut self, value: &Value) {
        match value {
            Value::Array(elements) => self.members(
                "[",
                elements.iter().map(|value| (None, value)).collect(),
                "]",
            ),
            Value::Object(members) => {
                let (open, close) = if self.faults.contains(&Fault::DoubledBraces) {
                    ("{{", "}}")
                } else {
                    ("{", "}")
                };
                self.members(
                    open,
                    members
                        .iter()
                        .map(|(key, value)| (Some(key.as_str()), value))
                        .collect(),
                    close,
                );
            }
            Value::String(text) => self.string(text, false),
            Value::Number(number) if self.makes(Fault::Number) => {
                self.out.push_str(&match &*number.to_string() {
                    "0.5" => ".5".into(),
                    "-0.25" => "-.25".into(),
                    "5.0" => "5.".into(),
                    "1" => "+1".into(),
                    other => other.to_owned(),
                })
            }
            Value::Null if self.makes(Fault::Python) => self.out.push_str("None"),
            Value::Bool(truth) if self.makes(Fault::Python) => {
                self.out.push_str(if *truth { "True" } else { "False" })
            }
            _ => self.out.push_str(&value.to_string()),
        }
    }

    fn members(&mut self, open: &str, members: Vec<(Option<&str>, &Value)>, close: &str) {
        self.out.push_str(open);
        for (nth, &(key, value)) in members.iter().enumerate() {
            if let Some(key) = key {
                let is_word = !key.is_empty()
                    && key
                        .chars()
                        .all(|letter| letter.is_alphanumeric() || letter == '_');
                if is_word && self.makes(Fault::BareKey) {
                    self.out.push_str(key)
                } else {
                    self.string(key, true)
                }
                self.punctuation(':');
                self.out
                    .push_str(if self.indent.is_empty() { "" } else { " " });
            }
            self.value(value);
            if nth + 1 < members.len() {
                // Without the space, `[1,2]` would become `[12]`.
                if self.makes(Fault::MissingComma) {
                    self.out.push(' ')
                } else {
                    self.punctuation(',')
                }
                self.gap();
            } else if self.makes(Fault::TrailingComma) {
                self.punctuation(',');
            }
        }
        self.out.push_str(close);
    }

    fn string(&mut self, text: &str, is_key: bool) {
        let others = [('\'', '\''), ('“', '”'), ('‘', '’'), ('＂', '＂')];
        let quotes = self
            .makes(Fault::OtherQuotes)
            .then(|| self.dice.pick(&others));
        let (open, close) = quotes
            .filter(|&(open, _)| open == '\'' || !text.contains(open))
            .unwrap_or(('"', '"'));
        let raw_quotes = self.makes(Fault::RawQuote) && !is_key;
        let (raw_controls, raw_backslashes) = (
            self.makes(Fault::RawControl),
            self.makes(Fault::RawBackslash),
        );
        self.out.push(open);
        for (at, character) in text.char_indices() {
            match character {
                '"' if raw_quotes || open == '\'' => self.out.push('"'),
                '\'' if open == '\'' && !raw_quotes => self.out.push_str("\\'"),
                '\\' if raw_backslashes && text[at + 1..].starts_with(['d', '.']) => {
                    self.out.push('\\')
                }
                '\n' | '\t' if raw_controls => self.out.push(character),
                _ => {
                    let quoted = json!(character).to_string();
                    self.out.push_str(&quoted[1..quoted.len() - 1]);
                }
            }
        }
        self.out.push(close);
    }
}

/// What a reply's text is made of, for texts that follow no plan.
const PIECES: &[&str] = &[
    " ",
    "{",
    "}",
    "[",
    "]",
    "\"",
    "'",
    ":",
    ",",
    "\n",
    "\r\n",
    "1",
    "0",
    "-",
    ".",
    "e",
    "a",
    "true",
    "null",
    "None",
    "\\",
    "\\n",
    "\\u",
    "d83d",
    "\\ude42",
    "\"a\"",
    "{\"a\":",
    "[1]",
    "```",
    "```json\n",
    "```python\n",
    "~~~",
    "<think>",
    "</think>",
    "<json>",
    "<|end|>",
    "[THINK]",
    "//",
    "/*",
    "*/",
    "# ",
    "...",
    "“",
    "”",
    "，",
    "｛",
    "｝",
    "\u{feff}",
    "\u{0}",
    "é",
    "C:\\",
    "Answer: ",
    "x = ",
    "(",
    ")",
    "{{",
    "}}",
    "and then there is a long stretch of prose, which carries what follows past the distance that rules look at, ",
];

/// A damaged value that is damaged further, at random.
pub fn noise(dice: &mut Dice) -> String {
    let mut text = if dice.one_in(4) {
        String::new()
    } else {
        damaged(&value(dice), dice)
    };
    for _ in 0..dice.pick(&[0, 1, 2, 5, 30]) {
        let boundary = |at| text.floor_char_boundary(at);
        let start = boundary(dice.below(text.len() + 1));
        let end = boundary(start + dice.pick(&[0, 0, 1, 3, 1000]));
        text.replace_range(
            start..end,
            &dice.pick(PIECES).repeat(dice.pick(&[1, 1, 1, 0, 2, 7])),
        );
    }
    text
}
