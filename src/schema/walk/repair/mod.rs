//! The evidence that each repair needs.

pub(super) mod enum_case;
pub(super) mod strings;
pub(super) mod wrappers;
