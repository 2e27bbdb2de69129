//! What one event or body did to the reply.

use smallvec::SmallVec;

use crate::rejection::Rejection;
use crate::wire::field::Field;

#[derive(Default)]
pub(in crate::gate) struct Effect<'a> {
    pub generated: SmallVec<Generated<'a>, 2>,
    /// Whether the same event with other text would do more than add that text.
    pub is_unique: bool,
    /// Whether it changed where the text of later events goes.
    pub redirects_text: bool,
    pub usage: Option<Field<'a>>,
    pub failure: Option<Rejection>,
}

/// A field with new generated text.
#[derive(Clone, Copy)]
pub(in crate::gate) struct Generated<'a> {
    pub field: Field<'a>,
    /// The id of the text that it was added to, if it is kept.
    pub text: Option<usize>,
}

impl<'a> Effect<'a> {
    #[inline]
    pub fn add(&mut self, field: Field<'a>, text: Option<usize>) {
        if field.has_text() {
            self.generated.push(Generated { field, text });
        }
    }

    /// The first failure counts.
    pub fn fail(&mut self, rejection: Rejection) {
        self.failure.get_or_insert(rejection);
    }
}
