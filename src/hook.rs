//! The user's own last chance at a reply.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value;

use crate::policy::Policy;
use crate::reason::Reason;
use crate::rejection::Rejection;
use crate::report::HookResult;
use crate::schema::Fit;
use crate::text::Rules;

/// A last chance at a reply that could not be healed, attached with [`Policy::with_repair`].
///
/// It is called at most once per request, and only for a reply that was read to its end: never for a refusal, a
/// filter, a limit or a provider's fault. What it returns is released as it is. A panic counts as `None`.
///
/// A closure that takes a `String` and a [`Rejection`] is a strategy:
///
/// ```
/// use jsonheal::{Finish, Policy, Rejection};
///
/// let policy = Policy::default().with_repair(|raw: String, _: Rejection| async move {
///     Some(serde_json::json!({ "text": raw }))
/// });
/// # futures::executor::block_on(async {
/// let healed = policy.heal_async("Paris", Finish::Stop).await?;
/// assert_eq!(healed.as_str(), r#"{"text":"Paris"}"#);
/// # Ok::<(), Rejection>(()) }).unwrap();
/// ```
pub trait RepairStrategy: Send + Sync + 'static {
    /// Gives the answer, or `None` to let `error` stand. `raw` is the exact text of the first answer or tool call that
    /// failed, and is empty if there was none.
    fn repair(&self, raw: &str, error: &Rejection) -> impl Future<Output = Option<Value>> + Send;
}

impl<F, Fut> RepairStrategy for F
where
    F: Fn(String, Rejection) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Option<Value>> + Send,
{
    fn repair(&self, raw: &str, error: &Rejection) -> impl Future<Output = Option<Value>> + Send {
        self(raw.to_owned(), error.clone())
    }
}

/// [`RepairStrategy`] in a form that a policy can store.
pub(crate) trait DynRepair: Send + Sync {
    fn call<'a>(&'a self, error: &'a Rejection) -> BoxFuture<'a, Option<Value>>;
}

impl<T: RepairStrategy> DynRepair for T {
    fn call<'a>(&'a self, error: &'a Rejection) -> BoxFuture<'a, Option<Value>> {
        let repair = async move { self.repair(error.raw(), error).await };
        AssertUnwindSafe(repair)
            .catch_unwind()
            .map(|outcome| outcome.ok().flatten())
            .boxed()
    }
}

impl Policy {
    /// The call of the hook, if there is one and `rejection` is its business.
    pub(crate) fn ask_hook(
        &self,
        rejection: &Rejection,
    ) -> Option<BoxFuture<'static, Option<Value>>> {
        use Reason::*;
        let is_about_text = matches!(
            rejection.reason(),
            Empty
                | NoJson
                | Malformed
                | MissingValue
                | Placeholder
                | NotAValue
                | CutOff
                | Ambiguous
                | SchemaMismatch
        );
        let (hook, rejection) = (
            self.0.repair.clone().filter(|_| is_about_text)?,
            rejection.clone(),
        );
        Some(async move { hook.call(&rejection).await }.boxed())
    }
}

impl HookResult {
    pub(crate) fn of(json: &[u8], rules: Rules<'_>) -> Self {
        let has_shape =
            rules.subject != crate::text::Subject::ObjectOrArray || matches!(json[0], b'{' | b'[');
        Self {
            fits_schema: has_shape
                && rules
                    .schema
                    .is_none_or(|schema| matches!(schema.fit(json, Default::default()), Fit::Fits)),
        }
    }
}
