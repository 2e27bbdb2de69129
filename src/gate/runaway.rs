//! A model that loops on white space.

use super::Gate;
use super::hold::Records;
use crate::reason::Reason;
use crate::rejection::Rejection;
use crate::wire::Event;

impl Gate {
    /// Ends a stream that loops on white space as its provider would have at the token limit.
    #[cold]
    pub(super) fn cut_short(&mut self, id: usize, event: &[u8]) {
        let text = &self.reply.texts[id].bytes;
        let json = |event: &[u8]| {
            serde_json::from_slice::<serde_json::Value>(&Event::parse(event, true).data?).ok()
        };
        let last = json(event).filter(serde_json::Value::is_object);
        let (last, answer) = match (&self.reply.choices[..], last) {
            ([choice], _) if self.reply.ending(choice).is_some() => return,
            ([choice], Some(last)) if choice.text == id && self.reply.calls.is_empty() => {
                let span = self
                    .reply
                    .blocks
                    .keys()
                    .next_back()
                    .and_then(|&place| self.reply.span(place));
                (
                    last,
                    crate::json::to_string(&text[span.unwrap_or_default()]),
                )
            }
            _ => {
                let fault = Reason::CutOff.at(
                    text.len(),
                    "the model is looping on white space (`Limits::whitespace_run`)",
                );
                self.ran_away = true;
                return self.fail(Rejection::from(fault).with_raw(text));
            }
        };
        let skeletons = &self.skeletons.all;
        let mut earlier = self
            .hold
            .pages()
            .flat_map(|page| {
                let mut records = Records { page, at: 0 };
                std::iter::from_fn(move || match records.next()? {
                    None => Some(json(&page[records.field()])),
                    Some(id) => Some(None)
                        .inspect(|_| skeletons[id].template.fill(&mut records, &mut Vec::new())),
                })
            })
            .flatten();
        let ending = self
            .dialect
            .format()
            .cut_short(&mut earlier, &last, &answer);
        drop(earlier);
        let blank_line = crate::wire::missing_blank_line(event);
        self.ran_away = true;
        if !blank_line.is_empty() {
            return self.fail(Reason::Dropped.because("the stream ends in the middle of an event"));
        }
        ending
            .split_inclusive("\n\n")
            .for_each(|event| self.read_event(event.as_bytes(), true));
        self.skeletons.retire();
    }
}
