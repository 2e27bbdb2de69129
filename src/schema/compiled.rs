//! The validator, the outline of what it asks for, and the cache of both.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, LazyLock};

use jsonschema::error::ValidationErrorKind;
use jsonschema::json::JsonText;
use jsonschema::{PatternOptions, ValidationError, Validator};
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde_json::Value;

use super::{Fit, Language, SchemaError, openapi};
use crate::json::{Kind, Node, Tree};
use crate::mismatch::Mismatch;

/// The cache holds at most this much schema text, and each schema counts for at least [`LEAST_WEIGHT`].
const CACHE_BYTES: u64 = 4 << 20;
const LEAST_WEIGHT: u64 = 4 << 10;
/// Only patterns with look-around or back references backtrack; one that needs more steps than this does not match.
const BACKTRACK_STEPS: usize = 100_000;

pub(super) struct Compiled {
    validator: Validator<JsonText>,
    /// The first bytes of the root types that it names.
    root_types: Vec<&'static [u8]>,
    /// The keys that it names for the root.
    keys: BTreeSet<Vec<u8>>,
    /// Its `properties`, by which an echo of the schema is known.
    properties: Option<String>,
}

#[derive(Clone)]
struct BySourceLength;

type Key = (Vec<u8>, Language);

impl Weighter<Key, Arc<Compiled>> for BySourceLength {
    fn weight(&self, key: &Key, _: &Arc<Compiled>) -> u64 {
        LEAST_WEIGHT.max(key.0.len() as u64)
    }
}

impl Compiled {
    pub fn new(schema: &Value) -> Result<Self, SchemaError> {
        let patterns = PatternOptions::fancy_regex().backtrack_limit(BACKTRACK_STEPS);
        let options = jsonschema::options_for::<JsonText>()
            .offline()
            .with_pattern_options(patterns);
        let validator = options.build(schema).map_err(|error| match error.kind() {
            ValidationErrorKind::Referencing(_) => SchemaError::Reference,
            _ => SchemaError::Invalid(format!(
                "at `{}`, {}",
                error.instance_path(),
                error.masked()
            )),
        })?;
        let properties = schema["properties"]
            .as_object()
            .filter(|properties| !properties.is_empty());
        let properties = properties.filter(|properties| !properties.contains_key("properties"));
        let properties = properties.map(|_| schema["properties"].to_string());
        let mut compiled = Self {
            validator,
            root_types: Vec::new(),
            keys: BTreeSet::new(),
            properties,
        };
        compiled.outline(schema);
        Ok(compiled)
    }

    pub fn cached(source: &[u8], language: Language) -> Result<Arc<Self>, SchemaError> {
        static CACHE: LazyLock<Cache<Key, Arc<Compiled>, BySourceLength>> = LazyLock::new(|| {
            Cache::with_weighter(
                (CACHE_BYTES / LEAST_WEIGHT) as usize,
                CACHE_BYTES,
                BySourceLength,
            )
        });
        CACHE.get_or_insert_with(&(source.to_vec(), language), || {
            let mut schema = serde_json::from_slice(source)
                .map_err(|error| SchemaError::Invalid(error.to_string()))?;
            if language == Language::OpenApi {
                openapi::convert(&mut schema);
            }
            Self::new(&schema).map(Arc::new)
        })
    }

    /// Collects the types and keys of every subschema that applies to the root.
    fn outline(&mut self, root: &Value) {
        let (mut pending, mut followed) = (vec![root], HashSet::new());
        while let Some(schema) = pending.pop() {
            let listed = |keyword| schema[keyword].as_array().into_iter().flatten();
            let types = listed("type")
                .chain([&schema["type"]])
                .filter_map(Value::as_str);
            self.root_types.extend(types.map(|name| match name {
                "object" => &b"{"[..],
                "array" => b"[",
                "string" => b"\"",
                _ => b"tfn-0123456789",
            }));
            let named = schema["properties"]
                .as_object()
                .into_iter()
                .flat_map(|properties| properties.keys());
            self.keys.extend(
                named
                    .map(String::as_str)
                    .chain(listed("required").filter_map(Value::as_str))
                    .map(Vec::from),
            );
            pending.extend(["allOf", "anyOf", "oneOf"].into_iter().flat_map(listed));
            let pointer = schema["$ref"]
                .as_str()
                .and_then(|reference| reference.strip_prefix('#'));
            pending.extend(
                pointer
                    .filter(|&pointer| followed.insert(pointer))
                    .and_then(|pointer| root.pointer(pointer)),
            );
        }
    }

    pub fn fit(&self, json: &[u8], _: super::Repairs<'_>) -> Fit {
        let at_value = |detail: &str| Mismatch {
            schema_path: String::new(),
            value_path: String::new(),
            message: detail.into(),
            offset: 0,
            summary: detail.into(),
        };
        let Ok(document) = JsonText::parse(json) else {
            return Fit::Nearly(at_value(
                "the value cannot be checked: it nests over 128 deep, or a number is out of range",
            ));
        };
        let outcome = self.validator.validate(document.root());
        if outcome.is_ok()
            && (self.properties.is_none()
                || memchr::memmem::find(json, b"\"properties\"").is_none())
        {
            return Fit::Fits;
        }
        let mut tree = Tree::default();
        let Ok(value) = tree.parse(json, usize::MAX) else {
            return Fit::Nearly(at_value("the value is too large to check"));
        };
        match outcome {
            _ if self.is_echo(value) => Fit::OtherShape(at_value(
                "the reply repeats the schema instead of fitting it",
            )),
            Ok(()) => Fit::Fits,
            Err(error) if self.is_other_shape(value) => Fit::OtherShape(mismatch(&error)),
            Err(error) => Fit::Nearly(mismatch(&error)),
        }
    }

    fn is_echo(&self, value: Node<'_>) -> bool {
        let mut tree = Tree::default();
        let own = self
            .properties
            .as_ref()
            .and_then(|properties| tree.parse(properties.as_bytes(), usize::MAX).ok());
        own.is_some_and(|own| own.same_value(value.get("properties")))
    }

    fn is_other_shape(&self, value: Node<'_>) -> bool {
        let other_type = !self.root_types.is_empty()
            && !self
                .root_types
                .iter()
                .any(|first| first.contains(&value.raw()[0]));
        let other_keys = value.kind() == Kind::Object
            && !self.keys.is_empty()
            && !value
                .members()
                .any(|(key, _)| self.keys.contains(&*key.text()));
        other_type || other_keys
    }
}

fn mismatch(error: &ValidationError<'_>) -> Mismatch {
    let schema_path = error.schema_path().to_string();
    // Only what the schema itself says goes into the message.
    let reason = match error.kind() {
        ValidationErrorKind::Required { property } => {
            format!("lacks the required member {property}")
        }
        kind => format!("breaks `{}`", kind.keyword().escape_debug()),
    };
    let summary = format!(
        "the value {reason} (schema path `{}`)",
        schema_path.escape_debug()
    );
    Mismatch {
        schema_path,
        value_path: error.instance_path().to_string(),
        message: error.to_string(),
        offset: 0,
        summary,
    }
}
