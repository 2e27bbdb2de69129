//! What the states of a frame ask of each member or element, and what they make of the answers.

use std::ops::Range;

use super::{Frame, Role, State, Want};
use crate::schema::fit::Repairs;
use crate::schema::table::kind::Kind;
use crate::schema::table::node::{ANY, Id, NEVER, Reshape};
use crate::schema::walk::check;
use crate::schema::walk::context::Context;
use crate::schema::walk::outcome::{Fault, Outcome, Rule};
use crate::schema::walk::repair::wrappers::is_wrapper;

impl Frame {
    /// Begins the member whose key is at `span`.
    pub fn begin_member(&mut self, span: Range<usize>, cx: &mut Context<'_>) {
        let (table, key) = (cx.table, check::unquoted(&cx.text[span.clone()]));
        let child = self.count;
        (self.count, self.key_start) = (child + 1, span.start);
        cx.work.spend(self.states.len() * (1 + key.len() / 64));
        for (index, state) in self.states.iter_mut().enumerate() {
            let node = &table[state.node];
            let Some(rules) = node.object.as_ref().filter(|_| state.is_alive()) else {
                continue;
            };
            let name = rules.names.find(&key);
            let is_unwrap = matches!(node.reshape, Some(Reshape::Unwrap));
            state.named_keys += usize::from(name.is_some());
            let is_required = name.is_some_and(|name| name < rules.required);
            if let Some(name) = name.filter(|_| is_required) {
                state.seen.insert(name);
            }
            if child == rules.count.max {
                state.fail(Rule::MaxProperties, self.start, span.start);
            }
            if let Some(keys) = rules.keys
                && !judge_scalar(keys, &cx.text[span.clone()], span.start, cx).fits()
            {
                state.fail(Rule::PropertyNames, span.start, span.start);
            }
            let nodes = rules.nodes_for(&key, name, cx.work);
            let is_unknown_wrapper =
                is_unwrap && name.is_none() && !is_wrapper(&key, table, cx.repairs.tool);
            if nodes.contains(&NEVER) || is_unknown_wrapper {
                state.fail(Rule::AdditionalProperties, span.start, span.start);
                continue;
            }
            let role = match name {
                Some(_) if !is_required => Role::OptionalMember,
                _ => Role::Member,
            };
            for &node in &nodes {
                state.want(index, node, role, &mut self.wants);
            }
            if !nodes.is_empty() && self.tracks_evaluated {
                state.evaluated.insert(child);
            } else if let Some(node) = rules.unevaluated {
                state.want(index, node, Role::Unevaluated, &mut self.wants);
            }
        }
    }

    /// Begins the element at `start`.
    pub fn begin_element(&mut self, start: usize, cx: &mut Context<'_>) {
        let child = self.count;
        self.count += 1;
        cx.work.spend(self.states.len());
        for (index, state) in self.states.iter_mut().enumerate() {
            let rules = cx.table[state.node].array.as_ref();
            let Some(rules) = rules.filter(|_| state.is_alive()) else {
                continue;
            };
            if child == rules.count.max {
                state.fail(Rule::MaxItems, self.start, start);
            }
            if let Some((node, _)) = rules.contains {
                state.want(index, node, Role::Contains, &mut self.wants);
            }
            if let Some(node) = rules.node_for(child) {
                state.want(index, node, Role::Element, &mut self.wants);
                if self.tracks_evaluated {
                    state.evaluated.insert(child);
                }
            } else if let Some(node) = rules.unevaluated {
                state.want(index, node, Role::Unevaluated, &mut self.wants);
            }
        }
    }

    /// Takes the verdict that `want` asked for.
    pub fn take(&mut self, want: Want, outcome: Outcome) {
        let state = &mut self.states[want.state];
        match want.role {
            Role::Member | Role::OptionalMember | Role::Element => state.outcome.and(outcome),
            Role::Contains if outcome.fits() => {
                state.matches += 1;
                if self.tracks_evaluated {
                    state.evaluated.insert(self.count - 1);
                }
            }
            Role::Unevaluated if !outcome.fits() => {
                state.unevaluated.push((self.count - 1, outcome));
            }
            Role::Contains | Role::Unevaluated => {}
        }
    }

    /// Ends the child at `span`, once each want has its verdict.
    pub fn end_child(&mut self, span: Range<usize>) {
        self.child = span;
        self.wants.clear();
    }
}

impl State {
    fn want(&self, index: usize, node: Id, role: Role, wants: &mut Vec<Want>) {
        if self.is_alive() && (node != ANY || role == Role::Contains) {
            wants.push(Want {
                state: index,
                node,
                role,
                must_hold: self.must_hold && !matches!(role, Role::Contains | Role::Unevaluated),
            });
        }
    }
}

/// The verdict of `id`, without repairs, on a scalar. Its faults are placed at `offset`.
pub(crate) fn judge_scalar(id: Id, json: &[u8], offset: usize, cx: &mut Context<'_>) -> Outcome {
    let kind = Kind::of(json[0]);
    let id = cx.table.deciding(id, kind);
    let node = &cx.table[id];
    cx.work.spend(1);
    if !node.allows(kind) {
        return Fault::new(id, Rule::Type, offset).into();
    }
    if node.logic.is_none() {
        return match check::value(node, json, cx.work) {
            Ok(()) => Outcome::Fits,
            Err(rule) => Fault::new(id, rule, offset).into(),
        };
    }
    let cx = &mut Context {
        repairs: Repairs::default(),
        work: cx.work,
        ..*cx
    };
    let (mut frame, want) = (Frame::default(), Want::new(id, Role::Element));
    frame.open(kind, offset, &[want], cx);
    frame.close(json, cx);
    frame.verdict(want, cx)
}
