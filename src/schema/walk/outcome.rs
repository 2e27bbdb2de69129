//! The verdict of one node on one value.

use smallvec::SmallVec;

use super::edit::Edit;
use crate::schema::table::node::{Id, heap};

/// A mismatch lists at most this many faults.
pub(super) const MAX_FAULTS: usize = 10;

#[derive(Clone, Default, PartialEq)]
pub(super) enum Outcome {
    #[default]
    Fits,
    /// It fits once these edits are made.
    Repaired(Vec<Edit>),
    /// There is at least one fault.
    Fails(SmallVec<Fault, 1>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Fault {
    pub node: Id,
    pub rule: Rule,
    /// Where the value or the key starts.
    pub offset: usize,
    /// How far the text had been read when the fault showed.
    pub seen_at: usize,
}

/// What a node asks, and a value breaks.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rule {
    Type,
    Choices,
    Minimum,
    Maximum,
    ExclusiveMinimum,
    ExclusiveMaximum,
    MultipleOf,
    MinLength,
    MaxLength,
    Pattern,
    Format,
    MinItems,
    MaxItems,
    UniqueItems,
    Contains,
    /// The name at this index is missing.
    Required(u32),
    AdditionalProperties,
    PropertyNames,
    MinProperties,
    MaxProperties,
    Not,
    /// No branch of a union fits.
    NoBranch,
    /// Several branches of a `oneOf` fit.
    SeveralBranches,
    /// Different repairs would each make it fit.
    Ambiguous,
}

impl Fault {
    /// A fault that shows where its value starts.
    pub fn new(node: Id, rule: Rule, offset: usize) -> Self {
        Self {
            node,
            rule,
            offset,
            seen_at: offset,
        }
    }
}

impl From<Fault> for Outcome {
    fn from(fault: Fault) -> Self {
        Self::Fails(SmallVec::from([fault]))
    }
}

impl Outcome {
    pub fn fits(&self) -> bool {
        matches!(self, Self::Fits)
    }

    pub fn fails(&self) -> bool {
        matches!(self, Self::Fails(_))
    }

    pub fn faults(&self) -> &[Fault] {
        match self {
            Self::Fails(faults) => faults,
            _ => &[],
        }
    }

    /// Whether all that is wrong is that there are several ways to repair it.
    fn is_ambiguous(&self) -> bool {
        self.fails() && self.faults().iter().all(|it| it.rule == Rule::Ambiguous)
    }

    /// The steps that it takes to copy.
    pub fn weight(&self) -> usize {
        match self {
            Self::Repaired(edits) => 1 + edits.len(),
            _ => 1,
        }
    }

    pub fn memory(&self) -> usize {
        match self {
            Self::Fits => 0,
            Self::Repaired(edits) => heap(edits),
            Self::Fails(faults) => faults.capacity() * size_of::<Fault>(),
        }
    }

    /// Makes this the outcome of needing both.
    pub fn and(&mut self, other: Self) {
        match (&mut *self, other) {
            (_, Self::Fits) | (Self::Fails(_), Self::Repaired(_)) => {}
            (Self::Repaired(edits), Self::Repaired(more)) => edits.extend(more),
            (Self::Fails(faults), Self::Fails(more)) => {
                for fault in more {
                    let is_repeat = |known: &Fault| {
                        (known.offset, known.rule) == (fault.offset, fault.rule)
                            && (known.node == fault.node || fault.rule == Rule::Type)
                    };
                    if faults.len() < MAX_FAULTS && !faults.iter().any(is_repeat) {
                        faults.push(fault);
                    }
                }
            }
            (_, other) => *self = other,
        }
    }

    /// The outcome of needing any of `branches`, for the value at `offset`. A repair counts only if it is the only one.
    pub fn any(branches: &[&Self], node: Id, offset: usize) -> Self {
        if branches.iter().any(|branch| branch.fits()) {
            return Self::Fits;
        }
        let mut hopeful = branches
            .iter()
            .filter(|it| !it.fails() || it.is_ambiguous());
        match hopeful.next() {
            Some(&first) if hopeful.all(|&other| other == first) => first.clone(),
            Some(_) => Fault::new(node, Rule::Ambiguous, offset).into(),
            None => Self::nearest(branches, node, offset),
        }
    }

    /// Of branches that all fail, the one that the model most likely meant: not one of another type, nor one whose
    /// discriminator differs, and of the rest the one that held out longest.
    fn nearest(branches: &[&Self], node: Id, offset: usize) -> Self {
        let nearness = |branch: &Self| {
            let fault = branch.faults()[0];
            let is_other_type = fault.rule == Rule::Type && fault.offset == offset;
            (!is_other_type, fault.rule != Rule::Choices, fault.seen_at)
        };
        let Some(&best) = branches.iter().rev().max_by_key(|branch| nearness(branch)) else {
            return Fault::new(node, Rule::NoBranch, offset).into();
        };
        // Where several list their own choices for one value, none of the lists is the whole truth.
        let fault = best.faults()[0];
        let mut equals = branches.iter().filter(|it| nearness(it) == nearness(best));
        if fault.rule == Rule::Choices && equals.any(|it| it.faults()[0].node != fault.node) {
            return Fault::new(node, Rule::NoBranch, fault.offset).into();
        }
        best.clone()
    }
}
