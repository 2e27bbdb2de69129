//! Turning the facts of an event or a body into the edits that carry out a plan.
//!
//! Every event is kept. All of a new text goes into its first delta, and the later ones are blanked. Where an answer
//! was spread over several blocks, the one in which the value started is kept and the others go.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use serde_json::Value;

use super::plan::{CallPlan, ChoicePlan, Ending, Plan, Replacement, Scope};
use super::reply::Reply;
use crate::json::{Node, to_string};
use crate::wire::edit::Edits;
use crate::wire::fact::{Fact, Form, Item, Mention, Place};
use crate::wire::field::{Document, Field};
use crate::wire::format::{Addition, Format, MendedCall, OpenChoice, Sent, Shape};

pub(super) struct Rewriter {
    format: &'static dyn Format,
    shape: Shape,
    texts: BTreeMap<usize, NewText>,
    choices: BTreeMap<u64, NewChoice>,
    calls: BTreeMap<usize, CallPlan>,
    /// The items, and the parts of kept items, that go.
    removed: BTreeSet<Place>,
    /// How many of the reply's recorded mentions have been met again, and the last call that was met at each place.
    mentions: usize,
    latest_calls: BTreeMap<Place, usize>,
    met_calls: usize,
    /// What has gone out, while an ending is still to be written.
    sent: Option<Sent>,
}

struct NewText {
    whole: Bytes,
    /// What the next delta takes; `None` once one has.
    unsent: Option<Bytes>,
}

/// How much of a new text went out before the plan was made.
enum Progress {
    Partly(usize),
    Sent,
}

struct NewChoice {
    plan: ChoicePlan,
    /// The block that takes the new text.
    keeper: Option<Place>,
    /// Whether it has a text or calls that have no field yet.
    has_addition: bool,
}

/// Which of the held events this is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// One that was parsed in full when it came.
    Parsed,
    /// One that matched a skeleton, or that skeleton's sample.
    Matched,
}

/// The edits to one document.
#[derive(Default)]
pub(super) struct Rewrite {
    pub edits: Edits,
    /// Whether they depend on its text, so that they do not carry over to its like.
    pub is_particular: bool,
    /// Its last delta, and the new text if that took any.
    delta: Option<(usize, Option<Bytes>)>,
}

impl Rewriter {
    pub fn new(format: &'static dyn Format, shape: Shape, plan: Plan, reply: &mut Reply) -> Self {
        let has_ending = plan
            .choices
            .values()
            .any(|choice| choice.ending == Ending::Added);
        let mut rewriter = Self {
            format,
            shape,
            texts: BTreeMap::new(),
            choices: BTreeMap::new(),
            calls: plan.calls,
            removed: BTreeSet::new(),
            mentions: 0,
            latest_calls: BTreeMap::new(),
            met_calls: 0,
            sent: has_ending.then(Sent::default),
        };
        let mut sent = BTreeMap::new();
        for (index, choice) in plan.choices {
            let Some(id) = reply.choice(index).map(|choice| choice.text) else {
                continue;
            };
            let keeper = match choice.scope {
                Scope::Value { start: offset } | Scope::Prose { end: offset } => {
                    reply.block_at(index, offset)
                }
                Scope::None | Scope::Blank => None,
            };
            let start = keeper
                .and_then(|keeper| reply.span(keeper))
                .map_or(0, |span| span.start);
            if matches!(choice.scope, Scope::Prose { .. }) {
                sent.insert(
                    id,
                    Progress::Partly(reply.texts[id].sent.saturating_sub(start)),
                );
            } else if choice.is_sent {
                sent.insert(id, Progress::Sent);
            }
            let is_empty =
                matches!(plan.texts.get(&id), Some(Replacement::Other(text)) if text.is_empty());
            rewriter.remove_blocks(choice.scope, keeper, is_empty, reply);
            let lacks_field = matches!(choice.scope, Scope::Value { .. }) && keeper.is_none();
            let has_addition = lacks_field || !choice.new_calls.is_empty();
            rewriter.choices.insert(
                index,
                NewChoice {
                    plan: choice,
                    keeper,
                    has_addition,
                },
            );
        }
        for (id, replacement) in plan.texts {
            let whole = match replacement {
                Replacement::Found(answer) => reply.texts[id].take_json(answer),
                Replacement::Other(text) => text.into(),
            };
            let unsent = match sent.get(&id) {
                Some(Progress::Partly(length)) => Some(whole.slice(length..)),
                Some(Progress::Sent) => None,
                None => Some(whole.clone()),
            };
            rewriter.texts.insert(id, NewText { whole, unsent });
        }
        rewriter
    }

    /// Typed SDKs parse each block, so none may be left empty. Only dialects with one choice have numbered blocks.
    fn remove_blocks(
        &mut self,
        scope: Scope,
        keeper: Option<Place>,
        is_empty: bool,
        reply: &Reply,
    ) {
        let sent = &reply.blocks.messages[..reply.blocks.sent_messages];
        let goes = |place: Place| match scope {
            Scope::None | Scope::Blank => false,
            Scope::Value { .. } => Some(place) != keeper,
            Scope::Prose { .. } => {
                Some(place) > keeper
                    || (Some(place) == keeper && is_empty && !sent.contains(&place.item))
            }
        };
        let kept_items: BTreeSet<Item> = reply
            .blocks
            .places()
            .filter(|&place| !goes(place))
            .map(|place| place.item)
            .collect();
        for place in reply
            .blocks
            .places()
            .filter(|&place| goes(place) && place.item != Item::Unnumbered)
        {
            let part = place.part.filter(|_| kept_items.contains(&place.item));
            self.removed.insert(Place { part, ..place });
        }
        let empty_messages = reply
            .blocks
            .messages
            .iter()
            .filter(|item| !kept_items.contains(item));
        self.removed.extend(
            empty_messages
                .map(|&item| Place::of_item(item))
                .filter(|&place| goes(place)),
        );
    }

    /// Whether an event that adds to this text may have to take something that later ones like it do not.
    #[inline]
    pub fn is_pending(&self, text: Option<usize>) -> bool {
        self.sent.is_some()
            || self.choices.values().any(|choice| choice.has_addition)
            || text
                .and_then(|id| self.texts.get(&id))
                .is_some_and(|text| text.unsent.is_some())
    }

    /// Sets what the next delta of a text takes.
    pub fn set_unsent(&mut self, id: usize, unsent: Option<Bytes>) {
        if let Some(text) = self.texts.get_mut(&id) {
            text.unsent = unsent;
        }
    }

    pub fn rewrite(&mut self, root: Node<'_>, origin: Origin, reply: &Reply) -> Rewrite {
        let document = Document::new(root);
        let mut rewrite = Rewrite::default();
        if let Some(sent) = self.sent.as_mut().filter(|sent| sent.first.is_null()) {
            sent.first = value_of(root);
        }
        let format = self.format;
        format.read(document.root(), self.shape, &mut |fact| {
            self.remember(fact, root);
            self.edit(fact, origin, reply, &mut rewrite);
        });
        rewrite
    }

    fn remember(&mut self, fact: Fact<'_>, root: Node<'_>) {
        let Some(sent) = &mut self.sent else { return };
        match fact {
            Fact::Answer {
                form: Form::Delta, ..
            }
            | Fact::Call(_) => sent.last = value_of(root),
            Fact::Summarised(item) => sent.items.push(value_of(item.node())),
            _ => {}
        }
    }

    /// The events that end the choices which the stream has not ended. They are given once.
    pub fn ending(&mut self, reply: &Reply) -> Vec<Value> {
        let mut events = Vec::new();
        let Some(sent) = self.sent.take().filter(|sent| sent.last.is_object()) else {
            return events;
        };
        for choice in &reply.choices {
            if self
                .choices
                .get(&choice.index)
                .is_some_and(|new| new.plan.ending == Ending::Added)
            {
                let answer = self
                    .texts
                    .get(&choice.text)
                    .map(|text| to_string(&text.whole))
                    .unwrap_or_default();
                let number = match reply.current_item(choice) {
                    item @ Item::Numbered(number) => {
                        number.saturating_sub(self.removed_before(Place::of_item(item)))
                    }
                    _ => 0,
                };
                let has_calls = self.has_calls(choice.index, reply);
                events.extend(self.format.ending(
                    &sent,
                    &OpenChoice {
                        index: choice.index,
                        number,
                        answer: &answer,
                        has_calls,
                    },
                ));
            }
        }
        events
    }

    fn changes_ending(&self, choice: u64) -> bool {
        self.choices
            .get(&choice)
            .is_some_and(|new| new.plan.ending != Ending::Kept)
    }

    fn has_calls(&self, choice: u64, reply: &Reply) -> bool {
        reply.calls.of(choice).next().is_some()
            || self
                .choices
                .get(&choice)
                .is_some_and(|new| !new.plan.new_calls.is_empty())
    }

    fn is_removed(&self, place: Place, reply: &Reply) -> bool {
        let place = reply.blocks.resolve(place);
        self.removed.contains(&place)
            || self.removed.contains(&Place {
                part: None,
                ..place
            })
    }

    /// How many items before this one go, or parts if it is a part.
    fn removed_before(&self, place: Place) -> u64 {
        let count = match place.part {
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
        count as u64
    }

    fn edit(&mut self, fact: Fact<'_>, origin: Origin, reply: &Reply, rewrite: &mut Rewrite) {
        let edits = &mut rewrite.edits;
        match fact {
            Fact::About(place) => edits.drop_event |= self.is_removed(place, reply),
            Fact::Listed { place, field } if self.is_removed(place, reply) => edits.remove(field),
            Fact::Number { place, field } if !self.is_removed(place, reply) => {
                let removed = self.removed_before(place);
                if let Some(number) = field.read_u64().filter(|_| removed > 0) {
                    edits.replace(field, number.saturating_sub(removed).to_string());
                }
            }
            Fact::Stale {
                choice,
                field,
                with,
            } if self.choices.contains_key(&choice) => match with {
                Some(with) => edits.replace(field, with),
                None => edits.drop_event = true,
            },
            Fact::FinishMark {
                choice,
                object,
                key,
                normal,
                with_calls,
            } if self.changes_ending(choice) => {
                let json = if self.has_calls(choice, reply) {
                    with_calls
                } else {
                    normal
                };
                edits.set(object, key, json);
                if key == "type" {
                    edits.name = Some(json.trim_matches('"'));
                }
            }
            Fact::Vacancy { choice, field } => self.add(choice, field, reply, edits),
            Fact::Answer { place, field, .. } if self.is_removed(place, reply) => {
                edits.blank(field)
            }
            Fact::Answer { place, field, form } => {
                let (Some(new), Some(choice)) =
                    (self.choices.get(&place.choice), reply.choice(place.choice))
                else {
                    return;
                };
                match new.plan.scope {
                    Scope::None => {}
                    Scope::Prose { .. }
                        if form != Form::Echo && Some(reply.blocks.resolve(place)) < new.keeper => {
                    }
                    // The text is being added at a vacancy.
                    Scope::Value { .. } if new.keeper.is_none() && form == Form::Delta => {
                        edits.blank(field)
                    }
                    _ => self.write(choice.text, field, form, true, rewrite),
                }
            }
            Fact::Call(mention) => self.mend_call(&mention, origin, reply, edits),
            Fact::Arguments { place, field, form } if field.exists() => {
                let call = self
                    .latest_calls
                    .get(&place)
                    .map(|&call| &reply.calls.all[call]);
                if let Some(call) = call.filter(|call| call.has_field) {
                    self.write(call.text, field, form, false, rewrite);
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, index: u64, vacancy: Field<'_>, reply: &Reply, edits: &mut Edits) {
        let number = reply.blocks.next_number;
        let number =
            number.saturating_sub(self.removed_before(Place::of_item(Item::Numbered(number))));
        let (Some(new), Some(choice)) = (self.choices.get_mut(&index), reply.choice(index)) else {
            return;
        };
        if !std::mem::take(&mut new.has_addition) {
            return;
        }
        let lacks_field = matches!(new.plan.scope, Scope::Value { .. }) && new.keeper.is_none();
        let text = self.texts.get_mut(&choice.text).filter(|_| lacks_field);
        let answer = text
            .and_then(|text| text.unsent.take())
            .map(|text| to_string(&text));
        let addition = Addition {
            answer: answer.as_deref(),
            calls: &new.plan.new_calls,
            number,
        };
        self.format.add(vacancy, self.shape, &addition, edits);
    }

    fn mend_call(
        &mut self,
        mention: &Mention<'_>,
        origin: Origin,
        reply: &Reply,
        edits: &mut Edits,
    ) {
        if origin == Origin::Parsed
            && let Some(&id) = reply.calls.mentions.get(self.mentions)
        {
            self.mentions += 1;
            self.latest_calls.insert(mention.place, id.into());
        }
        let Some(&id) = self.latest_calls.get(&mention.place) else {
            return;
        };
        // Calls are numbered in order of appearance.
        let is_first_mention = id == self.met_calls;
        self.met_calls += usize::from(is_first_mention);
        let Some(plan) = self.calls.get(&id) else {
            return;
        };
        let call = &reply.calls.all[id];
        let arguments = self
            .texts
            .get(&call.text)
            .filter(|_| !call.has_field)
            .map(|text| to_string(&text.whole));
        let mended = MendedCall {
            position: call.position,
            id: &plan.id,
            name: &plan.name,
            missing_arguments: arguments.as_deref(),
            is_first_mention,
        };
        self.format.mend_call(mention, &mended, edits);
    }

    /// Makes a field agree with the new form of the text with this id, if there is one.
    fn write(
        &mut self,
        id: usize,
        field: Field<'_>,
        form: Form,
        is_answer: bool,
        rewrite: &mut Rewrite,
    ) {
        let Some(text) = self.texts.get_mut(&id) else {
            return;
        };
        let node = field.node();
        let is_value = node.exists() && !node.is_string();
        let new = match form {
            Form::Value => return rewrite.edits.replace(field, to_string(&text.whole)),
            Form::Placeholder | Form::Notation => return,
            Form::Whole if node.exists() => Some(text.whole.clone()),
            // An answer's first deltas are often empty, and may come before its reasoning.
            Form::Delta if node.has_text() || is_value || !is_answer => {
                let new = text.unsent.take();
                rewrite.delta = Some((node.index(), new.clone()));
                new
            }
            Form::Mirror if node.is_string() => {
                rewrite.delta.as_ref().and_then(|(_, new)| new.clone())
            }
            Form::Echo if node.is_string() => {
                rewrite.is_particular = true;
                match &rewrite.delta {
                    Some((delta, new)) if node.at(*delta).raw() == node.raw() => new.clone(),
                    _ => node.has_text().then(|| text.whole.clone()),
                }
            }
            _ => return,
        };
        match new {
            Some(new) => rewrite.edits.replace_with_text(field, new),
            None if is_value => rewrite.edits.replace(field, "\"\""),
            None => rewrite.edits.blank(field),
        }
    }
}

fn value_of(node: Node<'_>) -> Value {
    serde_json::from_slice(node.raw()).unwrap_or_default()
}
