//! The verdict of each state, once its value has ended.

use std::mem::take;

use smallvec::SmallVec;

use super::{Frame, State};
use crate::fix::FixKind;
use crate::schema::table::kind::Kind;
use crate::schema::table::node::{Evidence, Id, Logic, Node, Reshape};
use crate::schema::walk::check;
use crate::schema::walk::context::Context;
use crate::schema::walk::edit::Edit;
use crate::schema::walk::outcome::{Outcome, Rule};

impl Frame {
    /// Settles every state on the value `json`, each after the parts of its logic.
    pub fn close(&mut self, json: &[u8], cx: &mut Context<'_>) {
        let end = self.start + json.len();
        for index in (0..self.states.len()).rev() {
            if !self.states[index].is_alive() {
                continue;
            }
            let id = self.states[index].node;
            let node = &cx.table[id];
            let mut state = std::mem::replace(&mut self.states[index], State::new(id, false));
            self.check_counts(&mut state, node, end, cx);
            if let Err(rule) = check::value(node, json, cx.work) {
                state.fail(rule, self.start, end);
            }
            if let Some(logic) = &node.logic {
                self.apply_logic(&mut state, logic, end, cx);
            }
            self.apply_unevaluated(&mut state, node, cx);
            let keys_needed = match node.evidence {
                None => 0,
                Some(Evidence::SomeKey) => 1,
                Some(Evidence::EveryKey) => self.count.max(1),
            };
            if self.kind == Kind::Object && state.named_keys < keys_needed {
                state.fail(Rule::MinProperties, self.start, end);
            }
            if let Some(reshape) = &node.reshape
                && !state.outcome.fails()
            {
                state.outcome.and(self.reshaped(reshape, end));
            }
            self.states[index] = state;
        }
    }

    fn check_counts(&self, state: &mut State, node: &Node, end: usize, cx: &mut Context<'_>) {
        if let (Kind::Object, Some(rules)) = (self.kind, &node.object) {
            for name in 0..rules.required {
                if !state.is_alive() {
                    break;
                }
                cx.work.spend(1);
                if !state.seen.contains(name) {
                    state.fail(Rule::Required(name as u32), self.start, end);
                }
            }
            if self.count < rules.count.min {
                state.fail(Rule::MinProperties, self.start, end);
            }
        }
        if let (Kind::Array, Some(rules)) = (self.kind, &node.array) {
            if self.count < rules.count.min {
                state.fail(Rule::MinItems, self.start, end);
            }
            if (rules.contains).is_some_and(|(_, bounds)| !bounds.contains(state.matches)) {
                state.fail(Rule::Contains, self.start, end);
            }
        }
    }

    fn apply_logic(&self, state: &mut State, logic: &Logic, end: usize, cx: &mut Context<'_>) {
        let table = cx.table;
        let part = |id| self.state_of(id, table);
        for &id in &logic.all_of {
            self.include(state, part(id), cx);
        }
        self.apply_union(state, &logic.any_of, cx);
        self.apply_union(state, &logic.one_of, cx);
        let fitting = logic.one_of.iter().filter(|&&id| part(id).outcome.fits());
        if fitting.count() > 1 {
            state.fail(Rule::SeveralBranches, self.start, end);
        }
        if logic.not.is_some_and(|id| part(id).outcome.fits()) {
            state.fail(Rule::Not, self.start, end);
        }
        for condition in &logic.conditions {
            if part(condition.test).outcome.fits() {
                self.include(state, part(condition.test), cx);
                self.include(state, part(condition.then), cx);
            } else {
                self.include(state, part(condition.otherwise), cx);
            }
        }
    }

    /// Makes `state` need `part` too.
    fn include(&self, state: &mut State, part: &State, cx: &mut Context<'_>) {
        cx.work
            .spend(part.outcome.weight() + part.evaluated.memory() / 64);
        state.outcome.and(part.outcome.clone());
        state.inherit(part);
    }

    fn apply_union(&self, state: &mut State, union: &[Id], cx: &mut Context<'_>) {
        if union.is_empty() {
            return;
        }
        let branches = union.iter().map(|&id| self.state_of(id, cx.table));
        let branches: SmallVec<&State, 8> = branches.collect();
        let outcomes: SmallVec<&Outcome, 8> = branches.iter().map(|it| &it.outcome).collect();
        let outcome = Outcome::any(&outcomes, state.node, self.start);
        for branch in branches {
            cx.work
                .spend(branch.outcome.weight() + branch.evaluated.memory() / 64);
            if branch.outcome == outcome {
                state.inherit(branch);
            }
        }
        state.outcome.and(outcome);
    }

    fn apply_unevaluated(&self, state: &mut State, node: &Node, cx: &mut Context<'_>) {
        let unevaluated = match self.kind {
            Kind::Object => node.object.as_ref().and_then(|rules| rules.unevaluated),
            Kind::Array => node.array.as_ref().and_then(|rules| rules.unevaluated),
            _ => None,
        };
        if unevaluated.is_none() {
            return;
        }
        for (child, outcome) in take(&mut state.unevaluated) {
            if !state.evaluated.contains(child) {
                state.outcome.and(outcome);
            }
        }
        cx.work.spend(self.count);
        for child in 0..self.count {
            state.evaluated.insert(child);
        }
    }

    fn reshaped(&self, reshape: &Reshape, end: usize) -> Outcome {
        let closing = match reshape {
            Reshape::Unlist | Reshape::Unwrap => Edit::new(self.child.end..end, ""),
            Reshape::Enlist => Edit::new(end..end, "]"),
            Reshape::Enclose(_) => Edit::new(end..end, "}"),
        };
        Outcome::Repaired(vec![self.opening_edit(reshape, self.child.start), closing])
    }

    /// The first of the two edits of a reshape. `child_start` is that of the only child, where one is taken out.
    pub fn opening_edit(&self, reshape: &Reshape, child_start: usize) -> Edit {
        let (before, around) = (self.start..self.start, self.start..child_start);
        match reshape {
            Reshape::Unlist => Edit::new(around, "").named(FixKind::ListShape),
            Reshape::Unwrap => Edit::new(around, "").named(FixKind::Wrapper),
            Reshape::Enlist => Edit::new(before, "[").named(FixKind::ListShape),
            Reshape::Enclose(key) => {
                Edit::new(before, format!("{{{key}: ")).named(FixKind::ListShape)
            }
        }
    }
}
