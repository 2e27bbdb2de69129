//! Turning the facts of an event or a body into the edits that make it agree with the healed texts.
//!
//! Every event is kept. The whole healed text goes into its first delta and the later ones are blanked. Where an
//! answer was spread over several blocks, the one in which the value started is kept and the others go.

use std::collections::BTreeSet;

use super::calls::CallIndex;
use super::reply::{Choice, Reply};
use crate::json::{Node, Tree, quoted, to_string};
use crate::wire::{Dialect, Edits, Event, Fact, Form, Item, Place};

pub(super) struct Rewriter {
    dialect: Dialect,
    reply: Reply,
    calls: CallIndex,
    /// For each choice, the block that keeps the answer.
    keepers: Vec<Option<Place>>,
    /// The items, and the parts of kept items, that go.
    removed: BTreeSet<Place>,
    /// For each text, whether its healed form has been put into a delta.
    written: Vec<bool>,
    next_number: u64,
    /// Whether the last event's edits depended on its text, so that they do not carry over to its like.
    pub is_particular: bool,
}

impl Rewriter {
    pub fn new(dialect: Dialect, reply: Reply) -> Self {
        let keeper = |choice: &Choice| {
            let start = reply.texts[choice.text].healed.as_ref()?.span.start;
            let of_choice = Place::of_choice(choice.index)..;
            let mut blocks = reply
                .blocks
                .range(of_choice)
                .map(|(place, _)| *place)
                .take_while(|place| place.choice == choice.index);
            blocks.find(|&place| reply.span(place).is_some_and(|span| span.contains(&start)))
        };
        let keepers: Vec<_> = reply.choices.iter().map(keeper).collect();

        // Only dialects with one choice have numbered messages.
        let mut removed = BTreeSet::new();
        if reply
            .choices
            .first()
            .is_some_and(|choice| reply.texts[choice.text].healed.is_some())
        {
            let kept_item = keepers[0].map(|keeper| keeper.item);
            let items = reply
                .messages
                .iter()
                .copied()
                .chain(reply.blocks.keys().map(|place| place.item));
            removed.extend(
                items
                    .filter(|&item| item != Item::Unnumbered && Some(item) != kept_item)
                    .map(Place::of_item),
            );
            let is_surplus = |place: &&Place| {
                place.part.is_some() && Some(place.item) == kept_item && Some(**place) != keepers[0]
            };
            removed.extend(reply.blocks.keys().filter(is_surplus));
        }
        let written = vec![false; reply.texts.len()];
        Self {
            dialect,
            reply,
            calls: CallIndex::default(),
            keepers,
            removed,
            written,
            next_number: 0,
            is_particular: false,
        }
    }

    pub fn text(&self, id: usize) -> &[u8] {
        self.reply.texts[id].healed_json().unwrap_or_default()
    }

    /// The edits to an event whose data is on one line.
    pub fn event(&mut self, event: &Event<'_>, tree: &mut Tree) -> Edits {
        let mut edits = Edits::at(event.data_span.start);
        self.is_particular = false;
        if let Some(root) = event
            .data
            .as_deref()
            .and_then(|data| tree.parse(data, usize::MAX).ok())
        {
            let mut delta = None;
            self.dialect.format().read_event(root, &mut |fact| {
                // An event that is named after its type is renamed with it.
                if let Fact::CutMark { choice, node, with } = fact
                    && !event.name.is_empty()
                    && node.span() == root.get("type").span()
                    && self.choice(choice).is_some_and(|choice| choice.uncut)
                {
                    edits.replace_bytes(event.name.clone(), with.trim_matches('"'));
                }
                self.edit(fact, true, &mut delta, &mut edits);
            });
        }
        edits
    }

    pub fn body(&mut self, root: Node<'_>) -> Edits {
        let (mut edits, mut delta) = (Edits::at(0), None);
        self.dialect.format().read_body(root, &mut |fact| {
            self.edit(fact, false, &mut delta, &mut edits)
        });
        edits
    }

    fn choice(&self, index: u64) -> Option<&Choice> {
        self.reply
            .position(index)
            .ok()
            .map(|position| &self.reply.choices[position])
    }

    /// The id of a choice's answer if that is healed, and the block that keeps it.
    fn healed_answer(&self, index: u64) -> Option<(usize, Option<Place>)> {
        let position = self.reply.position(index).ok()?;
        let id = self.reply.choices[position].text;
        self.reply.texts[id]
            .healed
            .is_some()
            .then_some((id, self.keepers[position]))
    }

    fn is_removed(&self, place: Place) -> bool {
        let place = Place {
            item: self.reply.item(place.item),
            ..place
        };
        self.removed.contains(&place)
            || self.removed.contains(&Place {
                part: None,
                ..place
            })
    }

    /// `delta` is the event's last delta, and whether the healed text went into it.
    fn edit<'a>(
        &mut self,
        fact: Fact<'a>,
        in_stream: bool,
        delta: &mut Option<(Node<'a>, bool)>,
        edits: &mut Edits,
    ) {
        match fact {
            Fact::About(place) => edits.drop_event |= self.is_removed(place),
            Fact::Listed { place, node } if self.is_removed(place) => edits.remove(node),
            Fact::Number { place, node } if !self.is_removed(place) => {
                self.renumber(place, node, edits)
            }
            Fact::Stale { choice, node, with }
                if self.choice(choice).is_some_and(|choice| choice.healed) =>
            {
                match with {
                    Some(with) => edits.replace(node, with),
                    None => edits.drop_event = true,
                }
            }
            Fact::CutMark { choice, node, with }
                if self.choice(choice).is_some_and(|choice| choice.uncut) =>
            {
                edits.replace(node, with);
            }
            Fact::Vacancy { choice, node } => {
                if let Some((id, None)) = self.healed_answer(choice)
                    && !std::mem::replace(&mut self.written[id], true)
                {
                    self.dialect.format().supply(
                        node,
                        in_stream,
                        &to_string(self.text(id)),
                        self.next_number,
                        edits,
                    );
                }
            }
            Fact::Answer { place, node, .. } if self.is_removed(place) => edits.blank(node),
            Fact::Answer { place, node, form } => {
                if let Some((id, _)) = self.healed_answer(place.choice) {
                    self.write(id, node, form, delta, edits);
                }
            }
            Fact::Call {
                place,
                id,
                name,
                holder,
            } => {
                let call = self.reply.calls.get(self.calls.mention(place, id, name).0);
                if let (Some(call), Some(holder)) = (call.filter(|call| !call.has_node), holder)
                    && let Some(json) = self.reply.texts[call.text].healed_json()
                    && (holder.form == Form::Whole
                        || !std::mem::replace(&mut self.written[call.text], true))
                {
                    edits.set(
                        holder.object,
                        holder.key,
                        if holder.form == Form::Value {
                            to_string(json)
                        } else {
                            quoted(json)
                        },
                    );
                }
            }
            Fact::Arguments { place, node, form } => {
                let call = self
                    .calls
                    .find(place)
                    .and_then(|call| self.reply.calls.get(call));
                if let Some(call) = call
                    .filter(|call| call.has_node && self.reply.texts[call.text].healed.is_some())
                {
                    self.write(call.text, node, form, delta, edits);
                }
            }
            _ => {}
        }
    }

    fn write<'a>(
        &mut self,
        id: usize,
        node: Node<'a>,
        form: Form,
        delta: &mut Option<(Node<'a>, bool)>,
        edits: &mut Edits,
    ) {
        let takes_text = match form {
            Form::Value => return edits.replace(node, to_string(self.text(id))),
            _ if !node.is_string() => return,
            Form::Whole => true,
            Form::Delta => {
                let is_first =
                    !self.written[id] && (node.has_text() || self.reply.texts[id].bytes.is_empty());
                self.written[id] |= is_first;
                *delta = Some((node, is_first));
                is_first
            }
            Form::Mirror => delta.is_some_and(|(_, is_first)| is_first),
            Form::Echo => {
                self.is_particular = true;
                match *delta {
                    Some((delta, is_first)) if delta.raw() == node.raw() => is_first,
                    _ => node.has_text(),
                }
            }
        };
        if takes_text {
            edits.replace_with_text(node, id);
        } else {
            edits.blank(node);
        }
    }

    fn renumber(&mut self, place: Place, node: Node<'_>, edits: &mut Edits) {
        let Some(number) = node.as_u64() else { return };
        let gone = match place.part {
            Some(_) => self
                .removed
                .range(
                    Place {
                        part: Some(0),
                        ..place
                    }..place,
                )
                .count(),
            None => self
                .removed
                .range(..place)
                .filter(|removed| removed.part.is_none())
                .count(),
        };
        let number = number.saturating_sub(gone as u64);
        if gone > 0 {
            edits.replace(node, number.to_string());
        }
        if place.part.is_none() {
            self.next_number = self.next_number.max(number.saturating_add(1));
        }
    }
}
