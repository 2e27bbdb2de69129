//! Which tool call a mention belongs to, and what a client would get wrong about that.

use std::collections::{BTreeMap, BTreeSet};

use super::effect::Effect;
use super::text::Text;
use crate::json::to_string;
use crate::tools::Tools;
use crate::wire::fact::{Grouping, Input, Item, Mention, Place};

#[derive(Default)]
pub(in crate::gate) struct Calls {
    /// In order of appearance.
    pub all: Vec<Call>,
    /// The call of each mention that was parsed, in order. The rewriter meets the same mentions again.
    pub mentions: Vec<u16>,
    /// The call that was last mentioned at each place.
    latest: BTreeMap<Place, usize>,
    name_bytes: usize,
    /// The places that had arguments while they had no call, as those of a server's tools do.
    pub unowned: BTreeSet<Place>,
}

#[derive(Default)]
pub(in crate::gate) struct Call {
    pub choice: u64,
    /// Its position among the calls of its choice.
    pub position: usize,
    /// `None` where the dialect needs no id.
    pub id: Option<String>,
    pub name: String,
    pub namespace: String,
    pub input: Input,
    /// The id of its arguments.
    pub text: usize,
    /// Whether the response has a field for its arguments, and whether it has an empty object until they come.
    pub has_field: bool,
    pub has_placeholder: bool,
    pub is_in_notation: bool,
    pub is_unfinished: bool,
    /// Whether a repeat that should have its arguments is empty.
    pub has_empty_repeat: bool,
    /// What a client that joins deltas by their index would get wrong.
    pub has_bad_index: bool,
    pub has_bad_id: bool,
    pub has_bad_name: bool,
    /// Whether a later mention gives it another name.
    pub is_renamed: bool,
    /// The call that it may only be a resend of.
    pub twin: Option<usize>,
    nesting: Nesting,
}

/// What a mention says of its call.
struct Head<'a> {
    place: Place,
    id: &'a str,
    name: &'a str,
    /// Whether the arguments that come with it open an object.
    opens_object: bool,
}

enum Owner {
    Known(usize),
    New,
    /// A new call that looks just like this one.
    TwinOf(usize),
}

impl Calls {
    pub fn memory(&self) -> usize {
        self.name_bytes
            + self.mentions.capacity() * size_of::<u16>()
            + self.latest.len() * 2 * size_of::<(Place, usize)>()
    }

    /// The calls of one choice, with their ids.
    pub fn of(&self, choice: u64) -> impl DoubleEndedIterator<Item = (usize, &Call)> {
        self.all
            .iter()
            .enumerate()
            .filter(move |(_, call)| call.choice == choice)
    }

    #[inline]
    pub fn find(&self, place: Place) -> Option<usize> {
        match place.item {
            Item::NthCall(nth) if nth < self.all.len() => Some(nth),
            _ => self.latest.get(&place).copied(),
        }
    }

    /// Takes in a mention. Returns whether it is of a new call, whose arguments must then be added to `texts`.
    pub fn mention(
        &mut self,
        mention: &Mention<'_>,
        texts: &[Text],
        tools: &Tools,
        effect: &mut Effect<'_>,
    ) -> bool {
        let id = mention.id.map(|id| to_string(&id.read_text()));
        let name = to_string(&mention.name.read_text());
        let mut head = Head {
            place: mention.place,
            id: id.as_deref().unwrap_or_default(),
            name: &name,
            opens_object: false,
        };
        let owner = match mention.grouping {
            Grouping::Whole => Owner::New,
            Grouping::ByName if !name.is_empty() => Owner::New,
            Grouping::ByName | Grouping::ByPlace => {
                self.find(mention.place).map_or(Owner::New, Owner::Known)
            }
            Grouping::ByIndex(arguments) => {
                // Without an id, it is the arguments that tell a new call from a name that is sent again.
                if head.id.is_empty() && !name.is_empty() {
                    effect.is_unique = true;
                    head.opens_object = arguments.has_members()
                        || arguments.read_text().trim_ascii().starts_with(b"{");
                }
                self.owner(&head, texts, tools)
            }
        };

        let number = if let Owner::Known(number) = owner {
            number
        } else {
            self.all.len()
        };
        let is_new = number == self.all.len();
        let is_joined = matches!(mention.grouping, Grouping::ByIndex(_));
        if is_new {
            self.name_bytes += head.id.len() + name.len();
            self.all.push(Call {
                choice: mention.place.choice,
                position: self.of(mention.place.choice).count(),
                namespace: mention
                    .namespace
                    .map(|field| to_string(&field.read_text()))
                    .unwrap_or_default(),
                input: mention.input,
                text: texts.len(),
                twin: if let Owner::TwinOf(twin) = owner {
                    Some(twin)
                } else {
                    None
                },
                id,
                name,
                ..Call::default()
            });
            effect.is_unique = true;
        } else if self.all[number].mention_again(&head, is_joined) {
            self.name_bytes += head.id.len() + name.len();
            effect.is_unique = true;
        }
        let call = &mut self.all[number];
        call.has_bad_index |=
            is_joined && mention.place.item != Item::Numbered(call.position as u64);
        effect.redirects_text |= self.latest.insert(mention.place, number) != Some(number);
        self.mentions.push(number as u16);
        is_new
    }

    /// The call that a delta belongs to. Its index may be missing, used again or drifting, and so may its id.
    fn owner(&mut self, head: &Head<'_>, texts: &[Text], tools: &Tools) -> Owner {
        let choice = head.place.choice;
        let by_index = match head.place.item {
            Item::Unnumbered => self.of(choice).next_back().map(|(number, _)| number),
            _ => self.find(head.place),
        };
        let has_id = |call: &Call| !head.id.is_empty() && call.id.as_deref() == Some(head.id);
        let by_id = by_index.filter(|&number| has_id(&self.all[number]));
        let by_id = by_id.or_else(|| Some(self.of(choice).rfind(|(_, call)| has_id(call))?.0));
        if head.name.is_empty() {
            return match by_id.or(by_index) {
                Some(number) => Owner::Known(number),
                None => self.only_open_call(choice, texts),
            };
        }

        let lacks_id =
            |&number: &usize| head.id.is_empty() || self.all[number].id.as_deref() == Some("");
        let Some(number) = by_id.or(by_index.filter(lacks_id)) else {
            return Owner::New;
        };
        let call = &mut self.all[number];
        let (arguments, is_at_its_index) = (texts[call.text].generated(), by_index == Some(number));
        if call.name == head.name {
            let starts_anew = head.opens_object || !is_at_its_index;
            return if starts_anew && call.nesting.is_closed(arguments) {
                Owner::TwinOf(number)
            } else {
                Owner::Known(number)
            };
        }
        let continues_name = if tools.offered.is_empty() {
            head.place.item != Item::Unnumbered
        } else {
            tools.offers_name_starting_with(call.name_with(head.name).as_bytes())
                || !tools.offers(head.name)
        };
        if call.name.is_empty() || (is_at_its_index && arguments.is_empty() && continues_name) {
            Owner::Known(number)
        } else {
            Owner::New
        }
    }

    /// A fragment at a new index has one reading only if just one call still lacks arguments.
    fn only_open_call(&mut self, choice: u64, texts: &[Text]) -> Owner {
        let mut owner = Owner::New;
        for (number, call) in self.all.iter_mut().enumerate() {
            if call.choice == choice && !call.nesting.is_closed(texts[call.text].generated()) {
                if matches!(owner, Owner::Known(_)) {
                    return Owner::New;
                }
                owner = Owner::Known(number);
            }
        }
        owner
    }
}

impl Call {
    /// Returns whether its id or its name has changed.
    fn mention_again(&mut self, head: &Head<'_>, is_joined: bool) -> bool {
        self.has_bad_id |= is_joined && !head.id.is_empty();
        self.has_bad_name |= is_joined && !head.name.is_empty();
        let gains_id = self.id.as_deref() == Some("") && !head.id.is_empty();
        if gains_id {
            self.id = Some(head.id.into());
        }
        if head.name.is_empty() || head.name == self.name {
            return gains_id;
        }
        self.is_renamed |= !is_joined && !self.name.is_empty();
        self.name = self.name_with(head.name);
        true
    }

    /// Its name once `piece` has come, which is the next piece or all of it so far.
    fn name_with(&self, piece: &str) -> String {
        if piece.starts_with(&self.name) {
            piece.to_owned()
        } else {
            format!("{}{piece}", self.name)
        }
    }
}

/// Follows the brackets of growing arguments, reading each byte once.
#[derive(Default)]
struct Nesting {
    read: usize,
    depth: usize,
    has_opened: bool,
    in_string: bool,
    after_backslash: bool,
}

impl Nesting {
    fn is_closed(&mut self, arguments: &[u8]) -> bool {
        for &byte in arguments.get(self.read..).unwrap_or_default() {
            match byte {
                _ if self.after_backslash => self.after_backslash = false,
                b'\\' => self.after_backslash = true,
                b'"' => self.in_string = !self.in_string,
                b'{' | b'[' if !self.in_string => {
                    self.depth += 1;
                    self.has_opened = true;
                }
                b'}' | b']' if !self.in_string => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
        self.read = arguments.len();
        self.has_opened && self.depth == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_in_strings_do_not_close_arguments() {
        let arguments = br#"{"a": "}\"}", "b": [{}]}"#;
        let mut nesting = Nesting::default();
        for end in 0..arguments.len() {
            assert!(!nesting.is_closed(&arguments[..end]), "{end}");
        }
        assert!(nesting.is_closed(arguments));
    }

    #[test]
    fn a_name_grows_by_pieces_or_by_resends() {
        let call = Call {
            name: "get_".into(),
            ..Call::default()
        };
        assert_eq!(
            [call.name_with("time"), call.name_with("get_time")],
            ["get_time"; 2]
        );
    }
}
