//! Strict JSON as bytes: what every layer needs, knowing nothing of models or providers.

mod copy;
mod latex;
mod scan;
mod simd;
mod skip;
mod token;
mod tree;

pub(crate) use copy::append;
pub(crate) use latex::{Command, command_at, may_start_command};
pub(crate) use scan::{Scan, Scanner};
pub(crate) use simd::{find_any, find_in_string, find_unplain, skip_indent};
pub(crate) use token::{
    Unescaper, escape_end, escape_into, into_string, is_space, number_end, quoted, scalar_end,
    skip_space, string_end, to_string, unicode_escape_end,
};
pub(crate) use tree::{Kind, Node, Outline, Tree, TreeError};
