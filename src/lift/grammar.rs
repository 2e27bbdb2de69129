//! Reading the calls that stand at a place.

use bstr::ByteSlice;

use super::families::{Body, Element, QUOTE_TOKEN, SECTION_ENDS};
use super::head::{Bare, Head, head_at};
use super::pattern::{find, first_token};
use crate::finish::Finish;
use crate::fix::Fix;
use crate::json::{Kind, Node, Scan, Scanner, Tree, quoted, skip_space, to_string};
use crate::reason::Reason;
use crate::rejection::Rejection;
use crate::text::markup::{Tag, tag_at};
use crate::text::{Rules, judge};

/// The most calls that one text may have.
const MAX_CALLS: usize = 1024;

/// A call as it is written, before it is checked against its tool.
pub(super) struct Written<'a> {
    pub start: usize,
    pub name: String,
    pub arguments: Arguments<'a>,
    /// What it took to read it so far.
    pub fixes: Vec<Fix>,
}

pub(super) enum Arguments<'a> {
    /// What should be a JSON object.
    Json(Vec<u8>),
    Raw(Vec<RawArgument<'a>>),
}

/// A value without quotes or escapes.
pub(super) struct RawArgument<'a> {
    pub key: &'a [u8],
    pub value: &'a [u8],
    /// Whether it is a string, if the markup says.
    pub is_string: Option<bool>,
}

pub(super) struct Reader<'a> {
    text: &'a [u8],
    pub at: usize,
    /// The rules for arguments of which no schema is known.
    rules: Rules<'a>,
    pub calls: Vec<Written<'a>>,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a [u8], at: usize, rules: Rules<'a>) -> Self {
        Self {
            text,
            at,
            rules,
            calls: Vec::new(),
        }
    }

    /// Reads calls, and stops after the white space and closing markup that follow the last.
    pub fn read(&mut self, bare: Option<Bare>) -> Result<(), Rejection> {
        match bare {
            Some(Bare::Objects) => self.call_objects("")?,
            Some(Bare::Python) => self.python_calls()?,
            Some(Bare::Named) => self.named_calls()?,
            None => {
                let head = head_at(self.text, self.at).map_err(|_| self.malformed())?;
                self.call(&head)?;
            }
        }
        loop {
            self.skip_closing_markup();
            let Ok(head) = head_at(self.text, self.at) else {
                return Ok(());
            };
            self.call(&head)?;
        }
    }

    fn malformed(&self) -> Rejection {
        Reason::Malformed
            .at(
                self.at,
                "a tool call that is written as text is not well formed",
            )
            .into()
    }

    fn expect(&mut self, pattern: &str) -> Result<&'a [u8], Rejection> {
        let matched = find(pattern, self.text, self.at).map_err(|_| self.malformed())?;
        self.at = matched.end;
        Ok(matched.name)
    }

    fn accept(&mut self, pattern: &str) -> bool {
        find(pattern, self.text, self.at)
            .map(|matched| self.at = matched.end)
            .is_ok()
    }

    fn skip_closing_markup(&mut self) {
        loop {
            self.at = skip_space(self.text, self.at);
            if let Some((Tag::EndsTurn, end)) = tag_at(self.text, self.at) {
                self.at = end;
            } else if !SECTION_ENDS.iter().any(|end| self.accept(end)) {
                return;
            }
        }
    }

    fn push(
        &mut self,
        start: usize,
        name: &[u8],
        arguments: Arguments<'a>,
        fixes: Vec<Fix>,
    ) -> Result<(), Rejection> {
        if self.calls.len() == MAX_CALLS {
            return Err(Reason::TooLarge
                .at(start, "the text has more than 1,024 tool calls")
                .into());
        }
        self.calls.push(Written {
            start,
            name: to_string(name),
            arguments,
            fixes,
        });
        Ok(())
    }

    fn call(&mut self, head: &Head<'a>) -> Result<(), Rejection> {
        let (start, end) = (self.at, head.family.end);
        self.at = head.body;
        match &head.family.body {
            Body::CallObjects => self.call_objects(end)?,
            Body::Arguments => {
                let json = self.json(end);
                self.push(start, head.name, Arguments::Json(json), Vec::new())?;
            }
            Body::Elements(element) => {
                let arguments = self.elements(element)?;
                self.push(start, head.name, Arguments::Raw(arguments), Vec::new())?;
            }
        }
        self.expect(end).map(drop)
    }

    /// Takes the value that stands next. One that is not JSON as it stands reaches to the pattern `end`.
    fn json(&mut self, end: &str) -> Vec<u8> {
        let start = skip_space(self.text, self.at);
        self.at =
            match Scanner::new(self.text, start).advance(self.text, true, self.rules.max_depth) {
                Scan::Complete(end) => end,
                _ => {
                    let token = first_token(end).trim_start_matches('?');
                    let length = self.text[start..].find(token).filter(|_| !token.is_empty());
                    length.map_or(self.text.len(), |length| start + length)
                }
            };
        let mut json = Vec::new();
        for (piece, nth) in self.text[start..self.at].split_str(QUOTE_TOKEN).zip(0..) {
            if nth % 2 == 1 {
                json.extend_from_slice(quoted(piece).as_bytes());
            } else {
                json.extend_from_slice(piece);
            }
        }
        json
    }

    /// Objects with a name and arguments: in a list, or one after another.
    fn call_objects(&mut self, end: &str) -> Result<(), Rejection> {
        let is_list = self.accept("[");
        loop {
            self.call_object(end)?;
            let Ok(next) = find("?; ?, {", self.text, self.at) else {
                break;
            };
            self.at = next.end - 1;
        }
        self.expect(if is_list { "?, ]" } else { "?;" }).map(drop)
    }

    fn call_object(&mut self, end: &str) -> Result<(), Rejection> {
        let start = skip_space(self.text, self.at);
        self.at = find("{", self.text, start)
            .map_err(|_| self.malformed())?
            .end
            - 1;
        let json = self.json(end);
        let answer = judge(&json, self.rules, Finish::Unknown).map_err(|rejection| {
            Rejection::from(rejection.reason().at(
                start,
                "a tool call that is written as text is not valid JSON",
            ))
        })?;
        let mut tree = Tree::default();
        let object = tree
            .parse(answer.json(&json), usize::MAX)
            .map_err(|_| self.malformed())?;
        let (name, arguments) = name_and_arguments(object).ok_or_else(|| self.malformed())?;
        let arguments = if arguments.exists() {
            arguments.raw()
        } else {
            b"{}"
        };
        self.push(
            start,
            &name.text(),
            Arguments::Json(arguments.into()),
            answer.fixes.clone(),
        )
    }

    fn elements(&mut self, element: &Element) -> Result<Vec<RawArgument<'a>>, Rejection> {
        let mut arguments = Vec::new();
        while let Ok(start) = find(element.start, self.text, self.at) {
            let rest = &self.text[start.end..];
            let mut ends = rest.find_iter(first_token(element.end));
            let length = ends
                .find(|&at| find(element.end, rest, at).is_ok())
                .ok_or_else(|| self.malformed())?;
            let mut value = &rest[..length];
            // The element has lost its end, and has taken in the next one.
            if value
                .find_iter(first_token(element.start))
                .any(|at| find(element.start, value, at).is_ok())
            {
                return Err(self.malformed());
            }
            if element.pads_value {
                value = value.trim_prefix(b"\n");
                value = value.trim_suffix(b"\n");
            }
            let is_string =
                (!start.kind.is_empty()).then_some(matches!(start.kind, b"true" | b"string"));
            arguments.push(RawArgument {
                key: start.name,
                value,
                is_string,
            });
            self.at = start.end + length;
            self.expect(element.end)?;
        }
        Ok(arguments)
    }

    /// `name{…}`, once or more.
    fn named_calls(&mut self) -> Result<(), Rejection> {
        while let Ok(head) = find("$name {", self.text, self.at) {
            let start = self.at;
            self.at = head.end - 1;
            let json = self.json("");
            self.push(start, head.name, Arguments::Json(json), Vec::new())?;
        }
        Ok(())
    }

    /// `[name(key=value, …), …]`. With braces and colons, the arguments are a Python dict with bare keys.
    fn python_calls(&mut self) -> Result<(), Rejection> {
        self.expect("?<|python_tag|> ?<|python_start|> [")?;
        while !self.accept("]") {
            let start = self.at;
            let name = self.expect("$name (")?;
            let (dict, length) =
                keywords_as_dict(&self.text[self.at..]).ok_or_else(|| self.malformed())?;
            self.at += length;
            self.push(start, name, Arguments::Json(dict), Vec::new())?;
            self.expect("?,")?;
        }
        Ok(())
    }
}

/// The name and arguments of a call that is an object, if it has nothing else that could be lost.
pub(super) fn name_and_arguments(object: Node<'_>) -> Option<(Node<'_>, Node<'_>)> {
    let has_only = |object: Node<'_>, keys: &[&str]| {
        object
            .members()
            .all(|(key, _)| keys.iter().any(|known| key.is(known)))
    };
    let function = object.get("function");
    let is_wrapped =
        function.kind() == Kind::Object && has_only(object, &["function", "type", "id", "index"]);
    let call = if is_wrapped { function } else { object };
    let [name, arguments, parameters] = call.pick(["name", "arguments", "parameters"]);
    let is_call = name.has_text()
        && !(arguments.exists() && parameters.exists())
        && has_only(
            call,
            &["name", "arguments", "parameters", "type", "id", "index"],
        );
    is_call.then_some((
        name,
        if parameters.exists() {
            parameters
        } else {
            arguments
        },
    ))
}

/// Python's keyword arguments as a dict, and their length with the closing parenthesis.
fn keywords_as_dict(text: &[u8]) -> Option<(Vec<u8>, usize)> {
    let (mut dict, mut depth) = (vec![b'{'], 0usize);
    let (mut quote, mut after_backslash) = (None, false);
    for (at, &byte) in text.iter().enumerate() {
        dict.push(byte);
        match (byte, quote) {
            _ if after_backslash => after_backslash = false,
            (b'\\', Some(_)) => after_backslash = true,
            (_, Some(open)) if byte == open => quote = None,
            (_, Some(_)) => {}
            (b'"' | b'\'', None) => quote = Some(byte),
            (b'(' | b'[' | b'{', None) => depth += 1,
            (b'=', None) if depth == 0 => dict[at + 1] = b':',
            (b')', None) if depth == 0 => {
                dict[at + 1] = b'}';
                return Some((dict, at + 1));
            }
            (b')' | b']' | b'}', None) => depth = depth.checked_sub(1)?,
            _ => {}
        }
    }
    None
}
