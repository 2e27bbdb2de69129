//! Answer text in, verdict out.
//!
//! `track` walks the text once and records each value with the role that its place gives it. A value that the scanner
//! does not accept goes through `mend`. At the end, `choose` picks the answer or refuses. Before that, `live`
//! tells what is certain of the answer, and `preview` what it looks like.

mod answer;
mod buffer;
mod chars;
mod choose;
mod fence;
mod found;
mod gap;
mod label;
mod literal;
mod live;
pub(crate) mod markup;
mod mend;
mod preview;
mod rules;
mod track;
mod vocabulary;

pub(crate) use answer::Answer;
pub(crate) use buffer::TextBuffer;
pub(crate) use choose::is_in_request;
pub(crate) use live::items_of;
pub(crate) use rules::{Rules, Subject};
pub(crate) use track::judge;
