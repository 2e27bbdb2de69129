//! How much may be done to a reply.

/// How much may be done to a reply.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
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
