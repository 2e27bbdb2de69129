//! The reply that the facts of a response add up to: its choices, their texts and their tool calls.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use smallvec::SmallVec;

use super::calls::CallIndex;
use super::text::Text;
use crate::json::Node;
use crate::reason::Reason;
use crate::rejection::Rejection;
use crate::wire::{Ending, Fact, Form, Item, Place};

/// The most choices, blocks and tool calls that one response may have.
const MAX_PARTS: usize = 4096;

#[derive(Default)]
pub(super) struct Reply {
    pub texts: Vec<Text>,
    /// In order of index.
    pub choices: SmallVec<[Choice; 1]>,
    pub calls: Vec<Call>,
    call_index: CallIndex,
    /// The length of all the calls' ids and names.
    name_bytes: usize,
    /// The messages, in order of appearance.
    pub messages: Vec<Item>,
    commentary: BTreeSet<Item>,
    server_tools: BTreeSet<Item>,
    /// Every place that answer text was told at.
    pub blocks: BTreeMap<Place, Block>,
    pub terminated: bool,
    /// Whether answers are let through unread, as they are when any text will do.
    pub ignores_answers: bool,
}

#[derive(Default)]
pub(super) struct Choice {
    pub index: u64,
    /// The id of its answer.
    pub text: usize,
    /// The block that the answer is growing in.
    current: Option<Place>,
    /// Whether its text comes in deltas, or only whole.
    form: Option<Form>,
    /// How often the answer has started again, each time leaving a preamble behind.
    restarts: usize,
    after_server_tool: bool,
    pub has_preamble: bool,
    pub has_vacancy: bool,
    pub refused: bool,
    ending: Option<(Ending, usize)>,
    pub reason: Option<Box<str>>,
    /// Set by the judge: whether anything of it is healed, and whether it is released in spite of a cut-off.
    pub healed: bool,
    pub uncut: bool,
}

pub(super) struct Block {
    /// Where its text starts in the answer, and where it ends once another block has begun.
    start: usize,
    end: Option<usize>,
    restarts: usize,
}

#[derive(Default)]
pub(super) struct Call {
    pub choice: u64,
    pub text: usize,
    pub name: String,
    pub takes_json: bool,
    /// Whether the response has a node for its arguments.
    pub has_node: bool,
    pub in_pairs: bool,
    pub unfinished: bool,
}

/// What one event came to.
#[derive(Default)]
pub(super) struct Heard<'a> {
    /// The nodes with new generated text, and the id of the text that each was added to.
    pub news: SmallVec<[(Node<'a>, Option<usize>); 2]>,
    /// Whether hearing it again with other text would do more than add that text.
    pub is_unique: bool,
    /// Whether it changed where later text goes.
    pub reshaped: bool,
    pub usage: Option<Node<'a>>,
    pub failure: Option<Rejection>,
}

impl Reply {
    #[inline(always)]
    pub fn hear<'a>(&mut self, fact: Fact<'a>, heard: &mut Heard<'a>) {
        match fact {
            Fact::About(_) | Fact::Listed { .. } | Fact::Stale { .. } | Fact::CutMark { .. } => {}
            Fact::Number { node, .. } => drop(node.raw()),
            Fact::Answer {
                form: Form::Mirror | Form::Echo,
                ..
            }
            | Fact::Arguments {
                form: Form::Mirror, ..
            } => {}
            Fact::Usage(node) => heard.usage = Some(node),
            Fact::Progress(node) => heard.note(node, None),
            _ if self.parts() > MAX_PARTS => {
                heard.fail(
                    Reason::TooLarge
                        .because("the response has over 4,096 choices, blocks and tool calls"),
                );
            }
            Fact::Vacancy { choice, .. } => self.choice(choice).has_vacancy = true,
            Fact::Answer { place, node, form } => self.answer(place, node, form, heard),
            Fact::Arguments { place, node, form } => self.arguments(place, node, form, heard),
            Fact::Call {
                place,
                id,
                name,
                holder,
            } => {
                let (call, is_new) = self.call_index.mention(place, id, name);
                if is_new {
                    self.choice(place.choice);
                    self.calls.push(Call {
                        choice: place.choice,
                        text: self.texts.len(),
                        ..Call::default()
                    });
                    self.texts.push(Text::default());
                    self.name_bytes += id.map_or(0, |id| id.span().len());
                    (heard.is_unique, heard.reshaped) = (true, true);
                }
                self.calls[call].takes_json |= holder.is_some();
                if self.calls[call].name.is_empty() {
                    self.calls[call].name = crate::json::to_string(&name.text());
                    self.name_bytes += self.calls[call].name.len();
                }
            }
            _ => {
                heard.is_unique = true;
                self.hear_rare(fact, heard);
            }
        }
    }

    fn hear_rare<'a>(&mut self, fact: Fact<'a>, heard: &mut Heard<'a>) {
        match fact {
            Fact::Message { place, commentary } => {
                let item = self.item(place.item);
                if !self.messages.contains(&item) {
                    self.messages.push(item);
                }
                // The phase may be told only when the message is done.
                let is_current = self
                    .choice(place.choice)
                    .current
                    .is_some_and(|current| current.item == item);
                if commentary && self.commentary.insert(item) && is_current {
                    self.restart(place.choice);
                    heard.reshaped = true;
                }
            }
            Fact::ServerTool { place }
                if self.server_tools.insert(place.item) || place.item == Item::Unnumbered =>
            {
                self.choice(place.choice).after_server_tool = true;
                heard.reshaped = true;
            }
            Fact::ArgumentPairs {
                place,
                pairs,
                continues,
            } => {
                let Some(call) = self
                    .call_index
                    .find(place)
                    .map(|call| &mut self.calls[call])
                else {
                    return;
                };
                call.unfinished = continues;
                if pairs.exists() {
                    call.in_pairs = true;
                    self.texts[call.text].bytes.extend_from_slice(pairs.raw());
                    heard.news.push((pairs, Some(call.text)));
                }
            }
            Fact::Refusal { choice } => self.choice(choice).refused = true,
            Fact::Finish {
                choice,
                ending,
                reason,
            } => self.finish(choice, ending, reason, heard),
            Fact::Error(error) => heard.failure = Some(error_event(Some(error))),
            Fact::End => (self.terminated, heard.reshaped) = (true, true),
            _ => {}
        }
    }

    fn parts(&self) -> usize {
        self.texts.len() + self.blocks.len().max(self.messages.len()) + self.server_tools.len()
    }

    /// An estimate of the memory of all but the texts' bytes.
    pub fn overhead(&self) -> usize {
        self.texts.capacity() * size_of::<Text>() + self.parts() * 256 + self.name_bytes
    }

    #[inline]
    pub fn choice(&mut self, index: u64) -> &mut Choice {
        let position = self.position(index).unwrap_or_else(|position| {
            self.choices.insert(
                position,
                Choice {
                    index,
                    text: self.texts.len(),
                    ..Choice::default()
                },
            );
            self.texts.reserve_exact(usize::from(self.texts.is_empty()));
            self.texts.push(Text::default());
            position
        });
        &mut self.choices[position]
    }

    #[inline]
    pub fn position(&self, index: u64) -> Result<usize, usize> {
        self.choices
            .binary_search_by_key(&index, |choice| choice.index)
    }

    /// The item as the stream knew it.
    #[inline]
    pub fn item(&self, item: Item) -> Item {
        if let Item::NthMessage(nth) = item {
            self.messages.get(nth).copied().unwrap_or(item)
        } else {
            item
        }
    }

    #[inline]
    fn answer<'a>(&mut self, place: Place, node: Node<'a>, form: Form, heard: &mut Heard<'a>) {
        let place = Place {
            item: self.item(place.item),
            ..place
        };
        heard.is_unique |= form != Form::Delta;
        let is_aside = self.ignores_answers || self.commentary.contains(&place.item);
        let choice = self.choice(place.choice);
        let (id, continues) = (
            choice.text,
            choice.current == Some(place) && !choice.after_server_tool,
        );
        if !node.has_text() || is_aside {
            choice.has_preamble |= node.has_text();
            heard.note(node, None);
            if place.part.is_some() && !continues {
                self.blocks.entry(place).or_insert(Block {
                    start: 0,
                    end: Some(0),
                    restarts: 0,
                });
            }
            return;
        }
        if form == Form::Whole
            && self
                .blocks
                .get(&place)
                .is_some_and(|block| block.end != Some(block.start))
        {
            if let Some(span) = self.span(place) {
                self.texts[id].compare(span, node);
            }
            return;
        }
        // A client that joins the deltas would miss a part that came only in a repeat.
        if self
            .choice(place.choice)
            .form
            .replace(form)
            .is_some_and(|earlier| earlier != form)
        {
            heard.fail(Reason::Framing.because("a part of the answer has no deltas"));
        }
        if !continues {
            self.begin_block(place, heard);
        }
        self.add(id, node, heard);
    }

    fn begin_block(&mut self, place: Place, heard: &mut Heard<'_>) {
        heard.reshaped = true;
        self.leave_preamble(place.choice);
        // The SDKs join text by block and not by arrival, so they would see another answer.
        if self.choice(place.choice).current > Some(place) {
            heard.fail(Reason::Framing.because("the text blocks of one answer are out of order"));
        }
        let choice = self.choice(place.choice);
        let (id, restarts, previous) =
            (choice.text, choice.restarts, choice.current.replace(place));
        let start = self.texts[id].bytes.len();
        if let Some(previous) = previous.and_then(|previous| self.blocks.get_mut(&previous)) {
            previous.end = Some(start);
        }
        self.blocks.insert(
            place,
            Block {
                start,
                end: None,
                restarts,
            },
        );
    }

    /// Makes the answer so far a preamble, if a server tool has run since.
    pub fn leave_preamble(&mut self, index: u64) {
        if std::mem::take(&mut self.choice(index).after_server_tool) {
            self.restart(index);
        }
    }

    /// Makes all the answer so far a preamble.
    fn restart(&mut self, index: u64) {
        let choice = self.choice(index);
        if choice.current.take().is_some() {
            (choice.restarts, choice.has_preamble) = (choice.restarts + 1, true);
            let id = choice.text;
            self.texts[id].restart();
        }
    }

    /// Where a block's text is in its answer, unless it is a preamble.
    pub fn span(&self, place: Place) -> Option<Range<usize>> {
        let (block, choice) = (
            self.blocks.get(&place)?,
            &self.choices[self.position(place.choice).ok()?],
        );
        (block.restarts == choice.restarts)
            .then(|| block.start..block.end.unwrap_or(self.texts[choice.text].bytes.len()))
    }

    #[inline]
    fn arguments<'a>(&mut self, place: Place, node: Node<'a>, form: Form, heard: &mut Heard<'a>) {
        let Some(call) = self
            .call_index
            .find(place)
            .map(|call| &mut self.calls[call])
        else {
            return heard.note(node, None);
        };
        call.has_node |= node.is_string() || form == Form::Value;
        heard.is_unique |= form != Form::Delta;
        let (id, text) = (call.text, &mut self.texts[call.text]);
        match form {
            Form::Value => {
                text.bytes.extend_from_slice(node.raw());
                heard.news.push((node, Some(id)));
            }
            _ if !node.has_text() => {}
            Form::Whole if !text.bytes.is_empty() => text.compare(0..text.bytes.len(), node),
            _ => self.add(id, node, heard),
        }
    }

    #[inline]
    fn add<'a>(&mut self, id: usize, node: Node<'a>, heard: &mut Heard<'a>) {
        if self.terminated {
            heard.fail(Reason::Framing.because("text follows the end of the stream"));
        }
        self.texts[id].append_node(node);
        heard.news.push((node, Some(id)));
    }

    fn finish(&mut self, index: u64, ending: Ending, reason: Node<'_>, heard: &mut Heard<'_>) {
        let id = self.choice(index).text;
        let (length, passes) = (
            self.texts[id].bytes.len(),
            self.ignores_answers && self.calls.is_empty(),
        );
        let choice = self.choice(index);
        // A later, milder reason does not undo a cut-off.
        if choice
            .ending
            .is_none_or(|(earlier, _)| !matches!(earlier, Ending::Cut | Ending::Filtered))
        {
            (choice.ending, choice.reason) = (Some((ending, length)), token(reason));
        }
        let named = |what: &str| {
            format!(
                "{what} ({})",
                choice.reason.as_deref().unwrap_or("no reason given")
            )
        };
        match ending {
            Ending::Filtered if !passes => heard
                .fail(Reason::Filtered.because(named("the provider's filter stopped the reply"))),
            Ending::ModelFailed => heard
                .fail(Reason::GenerationFailed.because(named("the model's output was unusable"))),
            Ending::ProviderFailed => {
                heard.fail(Reason::ErrorEvent.because(named("the provider gave up on the reply")))
            }
            _ => {}
        }
    }

    /// How a choice ended. A normal ending that more text followed was not the end.
    pub fn ending(&self, choice: &Choice) -> Option<Ending> {
        let (ending, length) = choice.ending?;
        (ending == Ending::Cut || length == self.texts[choice.text].bytes.len()).then_some(ending)
    }
}

impl<'a> Heard<'a> {
    #[inline]
    fn note(&mut self, node: Node<'a>, text: Option<usize>) {
        if node.has_text() {
            self.news.push((node, text));
        }
    }

    fn fail(&mut self, rejection: Rejection) {
        self.failure.get_or_insert(rejection);
    }
}

/// The provider's message may quote the prompt or a key, so only its code is kept.
pub(super) fn error_event(error: Option<Node<'_>>) -> Rejection {
    let code = error.and_then(|error| {
        error
            .pick(["status", "code", "type"])
            .into_iter()
            .find_map(token)
    });
    Reason::ErrorEvent.because(format!(
        "the provider reported an error ({})",
        code.as_deref().unwrap_or("no code given")
    ))
}

/// A short identifier or number, which is safe to put in a log or a header.
fn token(node: Node<'_>) -> Option<Box<str>> {
    let token = if node.as_u64().is_some() {
        node.raw().into()
    } else {
        node.text()
    };
    let is_safe = (1..=40).contains(&token.len())
        && token
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    is_safe.then(|| crate::json::to_string(&token).into())
}
