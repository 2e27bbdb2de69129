//! How a response must change to be released. The judge makes the plan, and the rewriter carries it out.

use std::collections::BTreeMap;

use super::reply::Text;
use crate::fix::{Fix, FixKind};
use crate::report::HookResult;
use crate::text::Answer;
use crate::wire::format::NewCall;

/// An empty plan releases the response as it came.
#[derive(Default)]
pub(super) struct Plan {
    pub fixes: Vec<Fix>,
    pub hook: Option<HookResult>,
    /// By the id of the text.
    pub texts: BTreeMap<usize, Replacement>,
    /// By the index of the choice. Whatever describes the old text of these is cleared.
    pub choices: BTreeMap<u64, ChoicePlan>,
    /// The calls whose mentions must be mended, by their ids.
    pub calls: BTreeMap<usize, CallPlan>,
}

pub(super) enum Replacement {
    /// The value that was found in the text.
    Found(Answer),
    Other(Vec<u8>),
}

#[derive(Default)]
pub(super) struct ChoicePlan {
    pub scope: Scope,
    pub new_calls: Vec<NewCall>,
    pub ending: Ending,
    /// Whether its new text goes out by live release, so that no held delta takes it.
    pub is_sent: bool,
}

/// Which blocks of a choice the replacement of its text stands for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Scope {
    /// Its text is not replaced.
    #[default]
    None,
    /// All. It goes into the block that has this offset, and the others are removed.
    Value { start: usize },
    /// The block that has this offset, where calls begin. Earlier ones stay as they are, and later ones are removed.
    Prose { end: usize },
    /// All are left empty, and none is removed.
    Blank,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Ending {
    #[default]
    Kept,
    /// Its finish reason becomes the normal one.
    Normalised,
    /// The stream has none for it, so a normal one is written.
    Added,
}

pub(super) struct CallPlan {
    pub id: String,
    pub name: String,
}

/// What a fix is about.
#[derive(Clone, Copy)]
pub(super) struct Site {
    /// The position of the choice, and of the call within that.
    pub choice: usize,
    pub call: Option<usize>,
}

impl Plan {
    pub fn choice(&mut self, index: u64) -> &mut ChoicePlan {
        self.choices.entry(index).or_default()
    }

    /// What is released for the text with this id.
    pub fn released<'a>(&'a self, id: usize, text: &'a Text) -> &'a [u8] {
        match self.texts.get(&id) {
            Some(Replacement::Found(found)) => text.json(found),
            Some(Replacement::Other(other)) => other,
            None => text.generated(),
        }
    }

    pub fn note(&mut self, site: Site, kind: FixKind, offset: usize) {
        self.note_all(site, [Fix::new(kind, offset)]);
    }

    pub fn note_all(&mut self, site: Site, fixes: impl IntoIterator<Item = Fix>) {
        let (choice, call) = (site.choice as u16, site.call.map(|call| call as u16));
        self.fixes.extend(fixes.into_iter().map(|fix| Fix {
            choice,
            call,
            ..fix
        }));
    }
}
