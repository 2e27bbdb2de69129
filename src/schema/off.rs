//! What stands in for the engine without the `schema` feature, when no table can exist.

use super::fit::{Fit, Prospect, Repairs};
use super::types::Types;
use crate::mismatch::Mismatch;

pub(super) enum Table {}

impl Table {
    pub fn source(&self) -> &str {
        match *self {}
    }

    pub fn member_types(&self, _: &[u8]) -> Types {
        match *self {}
    }
}

pub(super) struct Walker;

impl Walker {
    pub fn lagging() -> Self {
        Self
    }

    pub fn live() -> Self {
        Self
    }

    pub fn advance(&mut self, table: &Table, _: &[u8], _: bool, _: Repairs<'_>) -> Prospect {
        match *table {}
    }

    pub fn commit(&mut self, table: &Table, _: &[u8], _: Repairs<'_>, _: &mut Vec<u8>) {
        match *table {}
    }

    pub fn has_committed_all(&self) -> bool {
        false
    }

    pub fn is_attempt(&self, table: &Table, _: &[u8], _: Repairs<'_>) -> bool {
        match *table {}
    }

    pub fn mismatch(&self, table: &Table, _: &[u8], _: Repairs<'_>) -> Option<Mismatch> {
        match *table {}
    }

    pub fn finish(self, table: &Table, _: &[u8], _: Repairs<'_>) -> Fit {
        match *table {}
    }

    pub fn memory(&self) -> usize {
        0
    }
}

pub(super) mod cache {
    use std::sync::Arc;

    use super::Table;
    use crate::schema::error::SchemaError;
    use crate::schema::language::Language;

    pub fn table(_: &[u8], _: Language) -> Result<Arc<Table>, SchemaError> {
        Err(SchemaError::FeatureOff)
    }
}

pub(super) mod compile {
    use serde_json::Value;

    use super::Table;
    use crate::schema::error::SchemaError;
    use crate::schema::language::Language;

    pub enum Formats {
        Ignored,
        Checked,
    }

    pub fn table(_: &Value, _: Language, _: Formats) -> Result<Table, SchemaError> {
        Err(SchemaError::FeatureOff)
    }
}

pub(super) mod walk {
    use super::{Fit, Repairs, Table};

    pub fn fit(table: &Table, _: &[u8], _: Repairs<'_>) -> Fit {
        match *table {}
    }

    pub fn plainly_fits(table: &Table, _: &[u8], _: Repairs<'_>) -> bool {
        match *table {}
    }
}
