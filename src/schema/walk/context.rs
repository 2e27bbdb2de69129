//! What every step of a walk needs at hand.

use crate::schema::fit::Repairs;
use crate::schema::table::Table;
use crate::schema::table::work::Work;

pub(super) struct Context<'a> {
    pub table: &'a Table,
    /// The text so far.
    pub text: &'a [u8],
    pub repairs: Repairs<'a>,
    pub work: &'a mut Work,
}
