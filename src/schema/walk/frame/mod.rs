//! One open value, and every node that it is being judged by.
//!
//! A node has one state in a frame however many ways lead to it, which is what keeps unions from multiplying.

mod children;
mod close;

use std::collections::BinaryHeap;
use std::ops::Range;

use smallvec::SmallVec;

pub(super) use self::children::judge_scalar;
use super::bits::Bits;
use super::context::Context;
use super::outcome::{Fault, MAX_FAULTS, Outcome, Rule};
use crate::schema::table::Table;
use crate::schema::table::kind::Kind;
use crate::schema::table::node::{ANY, Id, heap};

#[derive(Default)]
pub(super) struct Frame {
    pub kind: Kind,
    pub start: usize,
    /// By falling rank, so each comes before the parts of its logic.
    pub states: Vec<State>,
    /// What the states ask of the member or element that is being read.
    pub wants: Vec<Want>,
    /// How many members or elements have begun.
    pub count: usize,
    /// Where the key of the member that is being read starts.
    pub key_start: usize,
    /// The last member's value or element that was read.
    pub child: Range<usize>,
    /// Where the first child starts that has a repair which the value may not need.
    pub doubt: Option<usize>,

    /// Whether some state has `unevaluatedProperties` or `unevaluatedItems`.
    tracks_evaluated: bool,
    /// The nodes that have yet to get a state, with their rank first and whether they must hold last.
    queue: BinaryHeap<(u32, Id, bool)>,
}

pub(super) struct State {
    pub node: Id,
    /// Whether the whole value fails if this does. Then it goes on after a fault, to find the others.
    must_hold: bool,
    /// What its own rules have found so far; once the frame is closed, its logic too.
    pub outcome: Outcome,
    /// Which required names have been seen.
    seen: Bits,
    /// How many of the keys it names, or the part of its logic that names most.
    named_keys: usize,
    /// How many elements fit `contains`.
    matches: usize,
    /// The children that some keyword applied to.
    evaluated: Bits,
    /// The children that will count against it if no keyword turns out to apply to them.
    unevaluated: Vec<(usize, Outcome)>,
}

/// A state's need for the verdict of `node` on a child.
#[derive(Clone, Copy)]
pub(super) struct Want {
    pub state: usize,
    pub node: Id,
    pub role: Role,
    pub must_hold: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// A member, or the root.
    Member,
    /// A member that means the same when it is absent as when it is null.
    OptionalMember,
    Element,
    Contains,
    Unevaluated,
}

impl Want {
    pub fn new(node: Id, role: Role) -> Self {
        Self {
            state: 0,
            node,
            role,
            must_hold: true,
        }
    }

    /// The nodes that may take a child of this kind in place of the one that is wanted.
    pub fn reshapes<'a>(self, kind: Kind, cx: &Context<'a>) -> impl Iterator<Item = Id> + use<'a> {
        let table = cx.table;
        let applies =
            cx.repairs.allowed && matches!(self.role, Role::Member | Role::OptionalMember);
        let reshapes = table[self.node].reshapes.iter().copied();
        reshapes.filter(move |&reshape| applies && table[reshape].allows(kind))
    }
}

impl State {
    fn new(node: Id, must_hold: bool) -> Self {
        Self {
            node,
            must_hold,
            outcome: Outcome::Fits,
            seen: Bits::default(),
            named_keys: 0,
            matches: 0,
            evaluated: Bits::default(),
            unevaluated: Vec::new(),
        }
    }

    /// Whether more of the value can change what is said of it.
    fn is_alive(&self) -> bool {
        self.outcome.faults().len() < if self.must_hold { MAX_FAULTS } else { 1 }
    }

    /// Takes over what a part of its logic has noted.
    fn inherit(&mut self, part: &Self) {
        self.evaluated.insert_all(&part.evaluated);
        self.named_keys = self.named_keys.max(part.named_keys);
    }

    fn fail(&mut self, rule: Rule, offset: usize, seen_at: usize) {
        let fault = Fault {
            seen_at,
            ..Fault::new(self.node, rule, offset)
        };
        self.outcome.and(fault.into());
    }
}

impl Frame {
    /// The frame around a whole value, whose one state collects the verdict.
    pub fn around(want: Want) -> Self {
        Self {
            states: vec![State::new(ANY, true)],
            wants: vec![want],
            ..Self::default()
        }
    }

    /// Makes this the frame of the value at `start`, with a state for each node that `wants` lead to.
    pub fn open(&mut self, kind: Kind, start: usize, wants: &[Want], cx: &mut Context<'_>) {
        (self.kind, self.start, self.count) = (kind, start, 0);
        (self.tracks_evaluated, self.doubt) = (false, None);
        self.states.clear();
        self.wants.clear();
        for want in wants {
            self.enqueue(want.node, want.must_hold, cx);
            for reshape in want.reshapes(kind, cx) {
                self.enqueue(reshape, false, cx);
            }
        }
        while let Some((_, id, must_hold)) = self.queue.pop() {
            if self.states.last().is_some_and(|state| state.node == id) {
                continue;
            }
            let (node, mut state) = (&cx.table[id], State::new(id, must_hold));
            if !node.allows(kind) {
                state.must_hold = false;
                state.fail(Rule::Type, start, start);
            } else if let Some(logic) = &node.logic {
                for (index, part) in logic.parts().enumerate() {
                    self.enqueue(part, must_hold && index < logic.all_of.len(), cx);
                }
            }
            self.tracks_evaluated |= node
                .array
                .as_ref()
                .is_some_and(|it| it.unevaluated.is_some())
                || node
                    .object
                    .as_ref()
                    .is_some_and(|it| it.unevaluated.is_some());
            self.states.push(state);
        }
    }

    fn enqueue(&mut self, id: Id, must_hold: bool, cx: &mut Context<'_>) {
        let id = cx.table.deciding(id, self.kind);
        self.queue.push((cx.table[id].rank, id, must_hold));
        cx.work.spend(2);
    }

    /// The index of the state that decides for `id`, which a want or some state's logic has.
    pub fn index_of(&self, id: Id, table: &Table) -> usize {
        let rank = table[table.deciding(id, self.kind)].rank;
        (self.states).partition_point(|state| table[state.node].rank > rank)
    }

    fn state_of(&self, id: Id, table: &Table) -> &State {
        &self.states[self.index_of(id, table)]
    }

    /// What this frame, which is closed, gives `want`.
    pub fn verdict(&self, want: Want, cx: &mut Context<'_>) -> Outcome {
        let own = &self.state_of(want.node, cx.table).outcome;
        let mut readings: SmallVec<&Outcome, 4> = SmallVec::from_iter([own]);
        for reshape in want.reshapes(self.kind, cx) {
            readings.push(&self.state_of(reshape, cx.table).outcome);
        }
        cx.work.spend(readings.iter().map(|it| it.weight()).sum());
        if readings[1..].iter().all(|reading| reading.fails()) {
            return own.clone();
        }
        Outcome::any(&readings, want.node, self.start)
    }

    pub fn memory(&self) -> usize {
        let held = self.states.iter().map(|state| {
            let bits = state.seen.memory() + state.evaluated.memory();
            state.outcome.memory() + bits + heap(&state.unevaluated)
        });
        let queue = self.queue.capacity() * size_of::<(u32, Id, bool)>();
        heap(&self.states) + heap(&self.wants) + queue + held.sum::<usize>()
    }
}
