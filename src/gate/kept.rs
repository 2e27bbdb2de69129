//! What is kept of a rejected response, for a caller who hands it back or saves it.

use bytes::Bytes;

use super::intake::{Flow, Intake};
use super::outflow::Outflow;
use super::plan::{Plan, Replacement, Scope};
use super::replay::replay_all;
use crate::reason::{Blame, Reason};
use crate::rejection::Rejection;

/// Adds the response, which has `length` bytes, and its notice to a rejection, if the policy asks for them.
pub(super) fn attach(rejection: Rejection, intake: &mut Intake, length: usize) -> Rejection {
    let settings = intake.reply.policy.settings();
    let is_at_hand =
        intake.flow != Flow::Discard && !intake.has_passed && length <= settings.limits.held_bytes;
    if !settings.keeps_rejected || !is_at_hand || rejection.reason().blame() == Blame::Ours {
        return rejection;
    }
    let mut response = Vec::with_capacity(length);
    replay_all(&intake.hold, &intake.decoder.skeletons.all, &mut response);
    response.extend_from_slice(&intake.buffer);
    let is_notice = matches!(rejection.reason(), Reason::Refused | Reason::Filtered)
        && intake.reply.calls.all.is_empty();
    let notice = is_notice.then(|| without_answers(intake, length));
    rejection.with_response(Some(response.into()), notice)
}

/// The response with all its answers left empty. It uses up the hold.
fn without_answers(intake: &mut Intake, length: usize) -> Bytes {
    let mut plan = Plan::default();
    for choice in &intake.reply.choices {
        let has_text = !intake.reply.texts[choice.text].generated().is_empty();
        if has_text || choice.has_preamble {
            plan.choice(choice.index).scope = Scope::Blank;
            plan.texts
                .insert(choice.text, Replacement::Other(Vec::new()));
        }
    }
    let mut outflow = Outflow::new(intake, Some(plan), length);
    let pieces: Vec<_> = std::iter::from_fn(|| outflow.next_piece(intake)).collect();
    pieces.concat().into()
}
