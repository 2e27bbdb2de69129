//! One place that a chain may ask.

use std::fmt;
use std::sync::Arc;

use crate::limits::Deadlines;
use crate::wire::dialects::Dialect;

/// One upstream, model and credential that a [`Chain`](crate::Chain) may try.
#[derive(Clone)]
#[must_use]
pub struct Candidate<T> {
    pub(super) name: Arc<str>,
    pub(super) target: T,
    pub(super) model: Option<String>,
    pub(super) dialect: Option<Dialect>,
    pub(super) deadlines: Option<Deadlines>,
    pub(super) has_own_credential: bool,
    pub(super) secret: Option<Arc<str>>,
}

impl<T> Candidate<T> {
    /// `name` stands for the candidate in trails, logs and errors; `target` is handed to the function that opens it.
    pub fn new(name: &str, target: T) -> Self {
        Self {
            name: name.into(),
            target,
            model: None,
            dialect: None,
            deadlines: None,
            has_own_credential: false,
            secret: None,
        }
    }

    /// Declares which model it is. After a model's fault, the others of that model are skipped for the request.
    pub fn with_model(mut self, model: &str) -> Self {
        self.model = Some(model.into());
        self
    }

    /// Declares the dialect that it answers in, in place of the request's.
    /// [`HealStream::dialect`](crate::HealStream::dialect) says which one was released.
    pub fn with_dialect(mut self, dialect: Dialect) -> Self {
        self.dialect = Some(dialect);
        self
    }

    /// Gives it deadlines in place of the policy's.
    pub fn with_deadlines(mut self, deadlines: Deadlines) -> Self {
        self.deadlines = Some(deadlines);
        self
    }

    /// Declares that it never uses a request's [credential](crate::ChainRequest::with_credential). It then cools down
    /// for all requests at once, and its errors about a key are not for clients.
    pub fn with_own_credential(mut self) -> Self {
        self.has_own_credential = true;
        self
    }

    /// Like [`with_own_credential`](Self::with_own_credential), and no error that quotes `key` is for clients either.
    pub fn with_own_key(mut self, key: &str) -> Self {
        self.secret = Some(key.into());
        self.with_own_credential()
    }

    pub(super) fn is_same_model_as(&self, other: &Self) -> bool {
        self.model.is_some() && self.model == other.model
    }
}

// A target usually holds a key, so it is never shown.
impl<T> fmt::Debug for Candidate<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Candidate")
            .field("name", &self.name)
            .field("model", &self.model)
            .finish_non_exhaustive()
    }
}
