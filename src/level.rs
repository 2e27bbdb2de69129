//! How much may be done to a reply.

use std::str::FromStr;

/// How much may be done to a reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Level {
    /// Strip what is around the value, and change no byte of it.
    Extract,
    /// Also mend syntax where there is one reading, inventing and dropping no data.
    #[default]
    Repair,
    /// Also close a cut-off answer at its last whole member. **This loses data**, and reports
    /// [`FixKind::Salvaged`](crate::FixKind::Salvaged).
    Salvage,
}

impl Level {
    /// Every level, from the one that does least.
    pub const ALL: &[Self] = &[Self::Extract, Self::Repair, Self::Salvage];
}

/// Reads a level's name, in any letter case.
impl FromStr for Level {
    type Err = ParseLevelError;

    fn from_str(name: &str) -> Result<Self, ParseLevelError> {
        let is_named = |level: &Self| name.eq_ignore_ascii_case(level.into());
        Self::ALL
            .iter()
            .copied()
            .find(is_named)
            .ok_or(ParseLevelError)
    }
}

/// The text is not the name of a [`Level`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a level is `extract`, `repair` or `salvage`")]
#[non_exhaustive]
pub struct ParseLevelError;
