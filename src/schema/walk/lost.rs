//! Whether a value that is still open can no longer fit.
//!
//! A fault is never taken back, so a state is lost once it has one, or once what it needs of an open child or of its
//! logic is lost. `not` and `if` are left to the end.

use super::context::Context;
use super::frame::{Frame, Role, State, Want};
use super::outcome::{Fault, Outcome, Rule};
use super::reading::{Next, Reading};
use super::repair::strings;
use crate::schema::table::kind::Kind;
use crate::schema::types::Types;

/// The bytes of an open string that are looked at.
const STRING_START: usize = 64;
/// The most bytes that one character takes in a string.
const ESCAPED_CHARACTER: usize = 12;

/// The faults by which the whole value is lost, if it is. Unless the reading `has_moved`, only an open string can
/// have brought one.
pub(super) fn faults(reading: &Reading, has_moved: bool, cx: &Context<'_>) -> Option<Vec<Fault>> {
    // Mostly nothing has failed but a reshape, which the value did not need.
    let counts = |state: &State| state.outcome.fails() && cx.table[state.node].reshape.is_none();
    let has_fault = |frame: &Frame| frame.states.iter().any(counts);
    let open_wants = &reading.frames.last()?.wants;
    if !(has_moved && reading.frames.iter().any(has_fault))
        && (open_wants.iter()).all(|&want| open_string(reading, want, cx).is_none())
    {
        return None;
    }
    let mut inner: Option<(&Frame, Vec<Outcome>)> = None;
    for frame in reading.frames.iter().rev() {
        let of_child = |want| match &inner {
            Some((child, outcomes)) => open_container(child, outcomes, want, cx),
            None => open_string(reading, want, cx).map(Outcome::from),
        };
        inner = Some((frame, so_far(frame, of_child, cx)));
    }
    let (_, outcomes) = inner?;
    outcomes[0].fails().then(|| outcomes[0].faults().to_vec())
}

/// For each state, the faults that it cannot escape.
fn so_far(
    frame: &Frame,
    of_child: impl Fn(Want) -> Option<Outcome>,
    cx: &Context<'_>,
) -> Vec<Outcome> {
    let own = frame.states.iter().map(|state| match &state.outcome {
        Outcome::Repaired(_) => Outcome::Fits,
        outcome => outcome.clone(),
    });
    let mut outcomes = Vec::from_iter(own);
    for &want in &frame.wants {
        if !matches!(want.role, Role::Contains | Role::Unevaluated) {
            outcomes[want.state].and(of_child(want).unwrap_or_default());
        }
    }
    for (index, state) in frame.states.iter().enumerate().rev() {
        let logic = cx.table[state.node].logic.as_ref();
        let Some(logic) = logic.filter(|_| !outcomes[index].fails()) else {
            continue;
        };
        let part = |&id| &outcomes[frame.index_of(id, cx.table)];
        let mut outcome = Outcome::Fits;
        for id in &logic.all_of {
            outcome.and(part(id).clone());
        }
        for union in logic.unions() {
            let branches = Vec::from_iter(union.iter().map(part));
            outcome.and(Outcome::any(&branches, state.node, frame.start));
        }
        outcomes[index] = outcome;
    }
    outcomes
}

fn open_container(
    child: &Frame,
    outcomes: &[Outcome],
    want: Want,
    cx: &Context<'_>,
) -> Option<Outcome> {
    let of = |id| &outcomes[child.index_of(id, cx.table)];
    let mut reshapes = want.reshapes(child.kind, cx);
    let is_beyond_repair = reshapes.all(|reshape| of(reshape).fails());
    is_beyond_repair.then(|| of(want.node).clone())
}

/// A string can run long, so it is judged by its start and its length.
pub(super) fn open_string(reading: &Reading, want: Want, cx: &Context<'_>) -> Option<Fault> {
    let start = reading.at;
    if reading.next != Next::Value || cx.text.get(start) != Some(&b'"') {
        return None;
    }
    let contents = cx.text.get(start + 1..reading.scanned)?;
    let id = cx.table.deciding(want.node, Kind::String);
    let node = &cx.table[id];
    let rule = if !node.types.contains(Types::STRING) {
        let start = &contents[..contents.len().min(STRING_START)];
        if cx.repairs.allowed && strings::may_hold_value(start, node.types) {
            return None;
        }
        Rule::Type
    } else if contents.len() / ESCAPED_CHARACTER <= node.longest_string {
        return None;
    } else if node.choices.is_some() {
        Rule::Choices
    } else if (node.string.as_ref()).is_some_and(|it| it.length.max == node.longest_string) {
        Rule::MaxLength
    } else {
        Rule::NoBranch
    };
    Some(Fault::new(id, rule, start))
}
