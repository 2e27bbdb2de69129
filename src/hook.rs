//! The user's own last chance at a reply.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value;

use crate::json::Tree;
use crate::reason::Reason;
use crate::rejection::Rejection;
use crate::report::HookResult;
use crate::schema::{Fit, Repairs, Schema};
use crate::text::{Rules, Subject};

/// A last chance at a reply that could not be healed, attached with
/// [`Policy::with_repair`](crate::Policy::with_repair).
///
/// It is called at most once per request, and only for a reply that was read to its end: never for a refusal, a
/// filter, a limit or a provider's fault. What it returns must fit the schema, and is released as it is if there is none.
/// A panic counts as `None`.
///
/// In a chain, [`Rejection::candidate`] says whose reply it was. [`Policy::with_repair_fn`](crate::Policy::with_repair_fn)
/// takes a closure that returns JSON text, and [`DynRepairStrategy`] is the form for trait objects.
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

/// [`RepairStrategy`] as a trait object, for [`Policy::with_dyn_repair`](crate::Policy::with_dyn_repair). Every
/// `RepairStrategy` is one.
pub trait DynRepairStrategy: Send + Sync {
    /// Gives the answer as JSON text, which keeps its order of members and its digits, or `None` to let `error` stand.
    /// Text that is not JSON counts as `None`.
    fn repair_text<'a>(&'a self, error: &'a Rejection) -> BoxFuture<'a, Option<String>>;
}

impl<T: RepairStrategy> DynRepairStrategy for T {
    fn repair_text<'a>(&'a self, error: &'a Rejection) -> BoxFuture<'a, Option<String>> {
        Box::pin(async move { Some(self.repair(error.raw(), error).await?.to_string()) })
    }
}

/// A closure that returns JSON text.
pub(crate) struct TextFn<F>(F);

impl<F> TextFn<F> {
    pub fn new(repair: F) -> Self {
        Self(repair)
    }
}

impl<F, Fut> DynRepairStrategy for TextFn<F>
where
    F: Fn(String, Rejection) -> Fut + Send + Sync,
    Fut: Future<Output = Option<String>> + Send + 'static,
{
    fn repair_text<'a>(&'a self, error: &'a Rejection) -> BoxFuture<'a, Option<String>> {
        Box::pin(self.0(error.raw().to_owned(), error.clone()))
    }
}

/// Asks the hook for JSON, if there is one and `rejection` is its business. It may take as long as `limit`.
pub(crate) fn ask(
    hook: Option<&Arc<dyn DynRepairStrategy>>,
    rejection: &Rejection,
    candidate: Option<Arc<str>>,
    limit: Option<Duration>,
) -> Option<BoxFuture<'static, Option<String>>> {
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
            | NoToolCall
    );
    let hook = hook.filter(|_| is_about_text)?.clone();
    let mut rejection = rejection.clone();
    rejection.set_candidate(candidate);
    Some(Box::pin(async move {
        let call = AssertUnwindSafe(async { hook.repair_text(&rejection).await }).catch_unwind();
        let outcome = match limit {
            Some(limit) => tokio::time::timeout(limit, call).await.ok()?,
            None => call.await,
        };
        let text = outcome.ok()??;
        let json = text.trim_ascii();
        let is_json = Tree::default().parse(json.as_bytes(), usize::MAX).is_ok();
        is_json.then(|| json.to_owned())
    }))
}

/// What is known of the hook's valid `json`, and what is released of it. It is `None` if it breaks the schema, or does
/// not go on from the `prefill` that a client will put before it.
pub(crate) fn accept<'a>(
    json: &'a str,
    rules: Rules<'_>,
    prefill: &str,
) -> Option<(HookResult, &'a str)> {
    let fits =
        |schema: &Schema| matches!(schema.fit(json.as_bytes(), Repairs::default()), Fit::Fits);
    if !rules.schema.is_none_or(fits) {
        return None;
    }
    let prefill = &prefill[..rules.prefill];
    let begun = prefill
        .find(['{', '['])
        .map_or("", |start| &prefill[start..]);
    let fits_schema = rules.subject != Subject::ObjectOrArray || json.starts_with(['{', '[']);
    Some((HookResult { fits_schema }, json.strip_prefix(begun)?))
}
