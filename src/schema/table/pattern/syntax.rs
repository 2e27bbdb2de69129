//! A pattern of JavaScript or Python, in the syntax of Rust's engines.

use std::fmt::Write;

/// What `\w`, `\d` and `\b` take in.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    /// ASCII alone, as in JavaScript.
    Ascii,
    /// Every script, as in Python.
    Unicode,
}

#[derive(Default)]
pub(super) struct Translation {
    pub regex: String,
    /// How many look-arounds, atomic groups and back references it has. They need backtracking.
    pub irregular_parts: usize,
    /// Whether a group is repeated.
    pub repeats_group: bool,
    /// How many classes it has, in brackets or as escapes.
    pub classes: usize,
    pub ignores_case: bool,
}

const IRREGULAR_GROUPS: [&str; 6] = ["?=", "?!", "?<=", "?<!", "?>", "?P="];

pub(super) fn translate(pattern: &str, reading: Reading) -> Translation {
    let mut translator = Translator {
        rest: pattern,
        reading,
        out: Translation::default(),
    };
    translator.run();
    if translator.out.irregular_parts > 0 {
        // The backtracking engine has no ASCII word boundary.
        let regex = translator.out.regex.replace(r"(?-u:\b)", r"\b");
        translator.out.regex = regex.replace(r"(?-u:\B)", r"\B");
    }
    translator.out
}

struct Translator<'a> {
    rest: &'a str,
    reading: Reading,
    out: Translation,
}

impl Translator<'_> {
    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let found = self.rest.starts_with(prefix);
        if found {
            self.rest = &self.rest[prefix.len()..];
        }
        found
    }

    fn emit(&mut self, text: &str) {
        self.out.regex.push_str(text);
    }

    fn emit_literal(&mut self, code: impl Into<u32>) {
        let _ = write!(self.out.regex, r"\x{{{:x}}}", code.into());
    }

    /// Copies up to and with the next `}`, if there is one within a name's length.
    fn copy_braces(&mut self) {
        let close = self.rest.bytes().take(64).position(|byte| byte == b'}');
        if let Some(close) = close.filter(|_| self.rest.starts_with('{')) {
            self.out.regex.push_str(&self.rest[..=close]);
            self.rest = &self.rest[close + 1..];
        }
    }

    fn run(&mut self) {
        while let Some(character) = self.next() {
            match character {
                '\\' => self.escape(false),
                '[' => self.class(),
                '{' => self.counted_repeat(),
                '}' | ']' => self.emit_literal(character),
                _ => self.out.regex.push(character),
            }
            let follows = |text: &&str| self.rest.starts_with(text);
            if character == '(' && IRREGULAR_GROUPS.iter().any(follows) {
                self.out.irregular_parts += 1;
            }
            if character == '('
                && let Some(group) = self.rest.strip_prefix('?')
            {
                let mut flags = group.chars().take_while(char::is_ascii_alphabetic);
                self.out.ignores_case |= flags.any(|flag| flag == 'i');
            }
            self.out.repeats_group |= character == ')' && ["*", "+", "{"].iter().any(follows);
        }
    }

    /// A brace that starts no count is a literal.
    fn counted_repeat(&mut self) {
        let after = self
            .rest
            .trim_start_matches(|it: char| it.is_ascii_digit() || it == ',');
        let count = &self.rest[..self.rest.len() - after.len()];
        if count.is_empty() || !after.starts_with('}') {
            return self.emit_literal('{');
        }
        let least = if count.starts_with(',') { "0" } else { "" };
        let _ = write!(self.out.regex, "{{{least}{count}}}");
        self.rest = &after[1..];
    }

    fn class(&mut self) {
        self.out.classes += 1;
        if self.eat("^]") {
            return self.emit(r"[\s\S]");
        }
        let opener = if self.eat("^") { "[^" } else { "[" };
        self.emit(opener);
        if self.eat("]") {
            self.emit_literal(']');
        }
        // A hyphen makes a range only between two single characters.
        let (mut may_start_range, mut in_range) = (false, false);
        while let Some(character) = self.next() {
            let is_set = character == '\\' && starts_set(self.rest);
            let has_range_end = !self.rest.starts_with(']')
                && !self.rest.strip_prefix('\\').is_some_and(starts_set);
            match character {
                ']' => return self.emit("]"),
                '-' if may_start_range && has_range_end => {
                    self.emit("-");
                    (may_start_range, in_range) = (false, true);
                    continue;
                }
                '\\' => self.escape(true),
                _ => self.emit_literal(character),
            }
            (may_start_range, in_range) = (!is_set && !in_range, false);
        }
    }

    fn escape(&mut self, in_class: bool) {
        self.out.classes += usize::from(starts_set(self.rest));
        let Some(letter) = self.next() else {
            return self.emit("\\");
        };
        let is_ascii = self.reading == Reading::Ascii;
        match letter {
            'd' if is_ascii => self.emit("[0-9]"),
            'D' if is_ascii => self.emit("[^0-9]"),
            'w' if is_ascii => self.emit("[0-9A-Za-z_]"),
            'W' if is_ascii => self.emit("[^0-9A-Za-z_]"),
            'b' if in_class => self.emit_literal('\x08'),
            'b' if is_ascii => self.emit(r"(?-u:\b)"),
            'B' if is_ascii => self.emit(r"(?-u:\B)"),
            'Z' => self.emit(r"\z"),
            '0' => self.emit_literal('\0'),
            'c' => {
                let control = self.next().map_or(0, |letter| u32::from(letter) % 32);
                self.emit_literal(control);
            }
            'u' if !self.rest.starts_with('{') => self.code_units(),
            _ if letter.is_ascii_alphanumeric() => {
                self.out.irregular_parts += usize::from(matches!(letter, '1'..='9' | 'k'));
                self.out.regex.extend(['\\', letter]);
                if matches!(letter, 'p' | 'P' | 'u' | 'x') {
                    self.copy_braces();
                }
            }
            _ => self.emit_literal(letter),
        }
    }

    /// The four digits after `\u`, with those of a second escape if the two are a surrogate pair.
    fn code_units(&mut self) {
        let unit = |text: &str| u32::from_str_radix(text.get(..4)?, 16).ok();
        let Some(first) = unit(self.rest) else {
            return self.emit("u");
        };
        self.rest = &self.rest[4..];
        match (first, self.rest.strip_prefix(r"\u").and_then(unit)) {
            (0xd800..0xdc00, Some(low @ 0xdc00..0xe000)) => {
                self.rest = &self.rest[6..];
                self.emit_literal(0x10000 + ((first - 0xd800) << 10) + (low - 0xdc00));
            }
            // Half a pair is no character. As the end of a range it stands for those that need a pair.
            (0xd800..0xdc00, _) => self.emit_literal(0x10000 + ((first - 0xd800) << 10)),
            (0xdc00..0xe000, _) => self.emit_literal(char::MAX),
            _ => self.emit_literal(first),
        }
    }
}

/// Whether the text after a backslash names a set of characters.
fn starts_set(text: &str) -> bool {
    text.starts_with(['d', 'D', 'w', 'W', 's', 'S', 'p', 'P'])
}
