//! One of the replies that a response holds side by side. Nearly always there is just one.

use crate::finish::Finish;
use crate::lift::Markers;
use crate::reason::Reason;
use crate::rejection::Rejection;
use crate::wire::fact::{Form, Place};

#[derive(Default)]
pub(in crate::gate) struct Choice {
    pub index: u64,
    /// The ids of its answer and of its reasoning.
    pub text: usize,
    pub reasoning: Option<usize>,
    /// The block that the answer is growing in.
    pub block: Option<Place>,
    /// Whether its text comes in deltas, or only whole.
    pub form: Option<Form>,
    /// How often the answer has started again, each time leaving a preamble behind.
    pub restarts: usize,
    pub is_after_server_tool: bool,
    pub has_preamble: bool,
    /// Whether a message has begun and nothing has been generated since.
    pub awaits_text: bool,
    pub has_vacancy: bool,
    /// Whether live release has begun to send its answer.
    pub has_sent_answer: bool,
    pub is_refused: bool,
    /// Whether the dialect has a finish reason for a turn with calls, and whether this choice has it.
    pub can_claim_calls: bool,
    pub claims_calls: bool,
    /// The provider's word for the ending.
    pub reason: Option<Box<str>>,
    /// The search for calls in text that flows on unheld.
    pub markers: Markers,
    ending: Option<Ending>,
}

#[derive(Clone, Copy)]
struct Ending {
    finish: Finish,
    /// The length of the answer when it came.
    length: usize,
}

impl Choice {
    pub fn new(index: u64, text: usize) -> Self {
        Self {
            index,
            text,
            ..Self::default()
        }
    }

    pub fn restart(&mut self) {
        self.block = None;
        self.restarts += 1;
        self.has_preamble = true;
        self.markers = Markers::default();
    }

    /// Notes a finish reason. A later, milder one does not undo a cut-off or a filter.
    pub fn end(&mut self, finish: Finish, length: usize, reason: Option<Box<str>>) {
        if !self.ending.is_some_and(|earlier| is_final(earlier.finish)) {
            self.ending = Some(Ending { finish, length });
            self.reason = reason;
        }
    }

    pub fn has_ending(&self) -> bool {
        self.ending.is_some()
    }

    /// How it ended, now that its answer has `length` bytes. A normal ending that more text followed was not the end.
    pub fn finish(&self, length: usize) -> Option<Finish> {
        let ending = self.ending?;
        (is_final(ending.finish) || ending.length == length).then_some(ending.finish)
    }

    /// The rejection for an ending that no text can make up for.
    pub fn failure(&self, finish: Finish) -> Option<Rejection> {
        let (reason, what) = match finish {
            Finish::Filtered => (Reason::Filtered, "the provider's filter stopped the reply"),
            Finish::Failed => (Reason::GenerationFailed, "the model's output was unusable"),
            Finish::Error | Finish::Dropped => {
                (Reason::ErrorEvent, "the provider gave up on the reply")
            }
            _ => return None,
        };
        Some(reason.because(format!(
            "{what} ({})",
            self.reason.as_deref().unwrap_or("no reason given")
        )))
    }
}

fn is_final(finish: Finish) -> bool {
    matches!(finish, Finish::Length | Finish::Filtered)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_after_a_normal_ending_undoes_it() {
        let mut choice = Choice::new(0, 0);
        choice.end(Finish::Stop, 5, None);
        assert_eq!(
            (choice.finish(5), choice.finish(6)),
            (Some(Finish::Stop), None)
        );
    }

    #[test]
    fn nothing_undoes_a_cut_off() {
        let mut choice = Choice::new(0, 0);
        choice.end(Finish::Length, 5, None);
        choice.end(Finish::Stop, 6, None);
        assert_eq!(choice.finish(7), Some(Finish::Length));
    }
}
