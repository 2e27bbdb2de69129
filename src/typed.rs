//! Policies for Rust types.

use schemars::{JsonSchema, schema_for};
use serde::de::DeserializeOwned;

use crate::policy::Policy;
use crate::schema::{Schema, SchemaError};

impl Policy {
    /// The default policy, with the schema of `T`. What it releases, `serde_json` reads into a `T`.
    ///
    /// It compiles the schema, so make it once and clone it.
    ///
    /// ```
    /// use jsonheal::{Finish, Policy};
    ///
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Order {
    ///     quantity: u32,
    /// }
    ///
    /// let policy = Policy::for_type::<Order>()?;
    /// assert!(policy.heal(r#"{"quantity": 2}"#, Finish::Stop).is_ok());
    /// assert!(policy.heal(r#"{"quantity": 99999999999}"#, Finish::Stop).is_err());
    /// # Ok::<(), jsonheal::SchemaError>(())
    /// ```
    pub fn for_type<T: JsonSchema + DeserializeOwned>() -> Result<Self, SchemaError> {
        let schema = Schema::read_as::<T>(schema_for!(T).as_value())?;
        Ok(Self::default().with_schema(schema))
    }
}
