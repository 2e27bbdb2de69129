//! How much of a value that is still open no repair can change any more.
//!
//! An edit is final as soon as a state that must hold asks for it. One that only a branch of a union asks for leaves its
//! frame in doubt from there on, and a reshape that may still fit does so from the frame's start. The frame's verdict
//! then brings the edits that count. Only the root, for which all else would wait, is reshaped as soon as nothing
//! else can fit.

use super::context::Context;
use super::edit::{Edit, Editor};
use super::frame::{Role, State, Want};
use super::lost;
use super::reading::{Next, ROOT, Reading};
use crate::json::skip_space;
use crate::schema::table::Table;
use crate::schema::table::kind::Kind;
use crate::schema::table::node::Reshape;
use crate::schema::types::Types;

/// Makes the first edit of the root's reshape final, once it has only that one left to fit by.
pub(super) fn reshape_root(reading: &mut Reading, cx: &Context<'_>) {
    let Some(root) = reading.frames.get(ROOT).filter(|_| !reading.is_reshaped) else {
        return;
    };
    if !root.states[root.index_of(cx.table.root, cx.table)]
        .outcome
        .fails()
    {
        return;
    }
    let reshapes = Vec::from_iter(reshapes_left(reading, ROOT, cx));
    let ([reshape], Some(child)) = (&reshapes[..], reading.frames.get(ROOT + 1)) else {
        return;
    };
    reading.edits = vec![root.opening_edit(reshape, child.start)];
    reading.is_reshaped = true;
}

/// Writes out what has become certain, up to `first_fault` at most. Returns whether that is the whole value.
pub(super) fn commit(
    reading: &mut Reading,
    first_fault: Option<usize>,
    editor: &mut Editor,
    cx: &Context<'_>,
    out: &mut Vec<u8>,
) -> bool {
    let json = cx.text;
    let mut end = certain_end(reading, cx).min(first_fault.unwrap_or(usize::MAX));
    let is_whole = reading.next == Next::Nothing && end == reading.at;
    if !reading.edits.is_empty() {
        let mut made = 0;
        for edit in &reading.edits {
            let is_due = is_whole || last_byte_needed(edit, json) < end;
            if !is_due || editor.make(edit, json, out).is_none() {
                end = end.min(before_comma(json, edit.span.start));
                break;
            }
            made += 1;
        }
        reading.edits.drain(..made);
    }
    editor.copy(json, end, out);
    is_whole && reading.edits.is_empty()
}

/// A member that is dropped may take the comma after it along, and the white space after that.
fn last_byte_needed(edit: &Edit, json: &[u8]) -> usize {
    if !edit.drops_member() {
        return edit.span.start.max(edit.span.end.saturating_sub(1));
    }
    match skip_space(json, edit.span.end) {
        comma if json.get(comma) == Some(&b',') => skip_space(json, comma + 1),
        closer => closer,
    }
}

/// The offset before which no further edit can come.
fn certain_end(reading: &Reading, cx: &Context<'_>) -> usize {
    let mut end = open_token_limit(reading, cx);
    for (depth, frame) in reading.frames.iter().enumerate() {
        if depth == ROOT && reading.is_reshaped {
            end = end.min(reshaped_root_limit(reading, cx));
        } else if reshapes_left(reading, depth, cx).next().is_some() {
            return end.min(frame.start);
        }
        if let Some(doubt) = frame.doubt {
            end = end.min(before_comma(cx.text, doubt));
        }
    }
    end
}

/// What is taken out of a root is the answer, so its closer waits for the root's.
fn reshaped_root_limit(reading: &Reading, cx: &Context<'_>) -> usize {
    let root = &reading.frames[ROOT];
    match reshapes_left(reading, ROOT, cx).next() {
        None => 0,
        Some(Reshape::Unlist | Reshape::Unwrap) if reading.frames.len() == ROOT + 1 => {
            root.child.end - 1
        }
        Some(_) => usize::MAX,
    }
}

/// The reshapes that a frame may still fit by. One is ruled out as soon as the open child is of a kind it cannot take.
fn reshapes_left<'a>(
    reading: &'a Reading,
    depth: usize,
    cx: &'a Context<'_>,
) -> impl Iterator<Item = &'a Reshape> {
    let frame = &reading.frames[depth];
    let is_hopeless = move |want: Want| match reading.frames.get(depth + 1) {
        Some(child) => {
            !cx.table[want.node].allows(child.kind)
                && want.reshapes(child.kind, cx).next().is_none()
        }
        None => lost::open_string(reading, want, cx).is_some(),
    };
    let states = frame.states.iter().enumerate();
    states.filter_map(move |(index, state)| {
        let reshape = cx.table[state.node].reshape.as_ref()?;
        let mut wants = frame.wants.iter().filter(|want| want.state == index);
        (!state.outcome.fails() && !wants.any(|&want| is_hopeless(want))).then_some(reshape)
    })
}

/// How far the member that is being read is safe from the repairs of scalars.
fn open_token_limit(reading: &Reading, cx: &Context<'_>) -> usize {
    let (json, table, at) = (cx.text, cx.table, reading.at);
    let frame = &reading.frames[reading.frames.len() - 1];
    let may_be_null = || reading.next == Next::Colon || matches!(json.get(at), None | Some(b'n'));
    let drops_null =
        |want: &Want| want.role == Role::OptionalMember && table[want.node].may_drop_null();
    let has_droppable_member = |state: &State| {
        let rules = table[state.node].object.as_ref();
        !state.outcome.fails() && rules.is_some_and(|rules| rules.may_drop_null)
    };
    match reading.next {
        Next::Invalid => 0,
        Next::Nothing => at,
        _ if !cx.repairs.allowed => json.len(),
        Next::ChildOrCloser | Next::Child
            if frame.kind == Kind::Object && frame.states.iter().any(has_droppable_member) =>
        {
            before_comma(json, at)
        }
        Next::Colon | Next::Value if may_be_null() && frame.wants.iter().any(drops_null) => {
            before_comma(json, frame.key_start)
        }
        Next::Value
            if json.get(at) == Some(&b'"')
                && frame
                    .wants
                    .iter()
                    .any(|&want| may_repair_string(want, table)) =>
        {
            at
        }
        _ => json.len(),
    }
}

/// Only a string where none is allowed, or one that may name a member of an enum, is ever changed.
fn may_repair_string(want: Want, table: &Table) -> bool {
    let node = &table[table.deciding(want.node, Kind::String)];
    !table[want.node].free_types.contains(Types::STRING)
        && (!node.allows(Kind::String) || node.choices.is_some() || node.logic.is_some())
}

/// The offset of the comma before the member at `start`, or `start` if there is none.
fn before_comma(json: &[u8], start: usize) -> usize {
    let before = json[..start].trim_ascii_end().strip_suffix(b",");
    before.map_or(start, <[u8]>::len)
}
