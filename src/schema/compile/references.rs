//! What a `$ref` points at. Only the document itself and the drafts' own metaschemas are known.

use std::collections::HashMap;
use std::ptr;

use percent_encoding::percent_decode_str;
use referencing::{meta, uri};
use serde_json::Value;

use crate::schema::error::SchemaError;

/// Keywords whose values map names to schemas.
const MAPS: [&str; 6] = [
    "properties",
    "patternProperties",
    "$defs",
    "definitions",
    "dependentSchemas",
    "dependencies",
];
/// Keywords whose values are data, in which `$id` means nothing.
const DATA: [&str; 5] = ["const", "enum", "default", "examples", "example"];
const MAX_URI_BYTES: usize = 2 << 10;

/// A schema with a URI of its own: the root, or one with an `$id`.
struct Resource<'a> {
    uri: String,
    schema: &'a Value,
    /// Whether its draft is 7 or older, where a `$ref` hides its siblings.
    is_legacy: bool,
    anchors: HashMap<&'a str, &'a Value>,
    dynamic_anchors: Vec<(&'a str, &'a Value)>,
}

#[derive(Default)]
pub(super) struct References<'a> {
    resources: Vec<Resource<'a>>,
    by_uri: HashMap<String, usize>,
    /// The resource that each subschema is in.
    owners: HashMap<*const Value, usize>,
}

impl<'a> References<'a> {
    pub fn new(root: &'a Value) -> Self {
        let mut references = Self::default();
        references.add_document(root);
        references
    }

    fn add_document(&mut self, root: &'a Value) {
        let document = self.add_resource("json-schema:///".into(), root, false);
        let mut pending = vec![(root, document)];
        while let Some((value, outer)) = pending.pop() {
            if let Value::Array(elements) = value {
                pending.extend(elements.iter().map(|element| (element, outer)));
            }
            let Value::Object(keywords) = value else {
                continue;
            };
            let owner = self.add_schema(value, outer);
            for (keyword, value) in keywords {
                match value {
                    Value::Object(schemas) if MAPS.contains(&&**keyword) => {
                        pending.extend(schemas.values().map(|schema| (schema, owner)));
                    }
                    _ if DATA.contains(&&**keyword) => {}
                    _ => pending.push((value, owner)),
                }
            }
        }
    }

    fn add_resource(&mut self, uri: String, schema: &'a Value, in_legacy: bool) -> usize {
        let is_legacy = match schema["$schema"].as_str() {
            Some(draft) => draft.contains("/draft-0"),
            None => in_legacy,
        };
        let index = self.resources.len();
        self.by_uri.entry(uri.clone()).or_insert(index);
        self.resources.push(Resource {
            uri,
            schema,
            is_legacy,
            anchors: HashMap::new(),
            dynamic_anchors: Vec::new(),
        });
        index
    }

    /// Notes the names of `schema`, and gives the resource that it is in.
    fn add_schema(&mut self, schema: &'a Value, outer: usize) -> usize {
        let is_legacy = self.resources[outer].is_legacy;
        let id = schema["$id"].as_str();
        let id = id.or(schema["id"].as_str().filter(|_| is_legacy));
        let id = id.filter(|_| !(is_legacy && schema["$ref"].is_string()));
        let (address, fragment) = split(id.unwrap_or_default());
        let mut owner = outer;
        if !address.is_empty()
            && let Some(uri) = self.join(outer, address)
        {
            owner = self.add_resource(uri, schema, is_legacy);
        }
        self.owners.insert(schema, owner);

        let resource = &mut self.resources[owner];
        let dynamic = schema["$dynamicAnchor"].as_str();
        for name in [Some(fragment), schema["$anchor"].as_str(), dynamic] {
            resource.anchors.extend(name.map(|name| (name, schema)));
        }
        // Draft 2019-09 has one dynamic anchor, without a name.
        let dynamic = dynamic.or((schema["$recursiveAnchor"] == true).then_some(""));
        resource
            .dynamic_anchors
            .extend(dynamic.map(|name| (name, schema)));
        owner
    }

    fn join(&self, base: usize, address: &str) -> Option<String> {
        let base = uri::from_str(&self.resources[base].uri).ok()?;
        let joined = uri::resolve_against(&base.borrow(), address).ok()?;
        Some(joined.into_string()).filter(|uri| uri.len() <= MAX_URI_BYTES)
    }

    fn owner(&self, schema: &Value) -> usize {
        let owner = self.owners.get(&ptr::from_ref(schema));
        owner.copied().unwrap_or_default()
    }

    pub fn is_legacy(&self, schema: &Value) -> bool {
        self.resources[self.owner(schema)].is_legacy
    }

    /// The dynamic anchors of the resource that `schema` is in.
    pub fn dynamic_anchors(&self, schema: &Value) -> &[(&'a str, &'a Value)] {
        &self.resources[self.owner(schema)].dynamic_anchors
    }

    /// What `reference` means where `schema` stands.
    pub fn resolve(&mut self, schema: &Value, reference: &str) -> Result<&'a Value, SchemaError> {
        let (address, fragment) = split(reference);
        let mut resource = self.owner(schema);
        if !address.is_empty() {
            let uri = self.join(resource, address).ok_or(SchemaError::Reference)?;
            if !self.by_uri.contains_key(&uri) {
                self.add_document(metaschema(&uri).ok_or(SchemaError::Reference)?);
            }
            resource = *self.by_uri.get(&uri).ok_or(SchemaError::Reference)?;
        }
        // Generators write names such as `Page[User]` or `100%` into a pointer without encoding them.
        let decoded = percent_decode_str(fragment).decode_utf8_lossy();
        let resource = &self.resources[resource];
        let find = |fragment: &str| {
            let pointed = resource.schema.pointer(fragment);
            pointed.or_else(|| resource.anchors.get(fragment).copied())
        };
        let target = find(&decoded).or_else(|| find(fragment));
        target.ok_or(SchemaError::Reference)
    }
}

/// The parts of a reference before and after its `#`.
pub(super) fn split(reference: &str) -> (&str, &str) {
    reference.split_once('#').unwrap_or((reference, ""))
}

fn metaschema(uri: &str) -> Option<&'static Value> {
    Some(match uri.split_once("://json-schema.org/")?.1 {
        "draft-04/schema" => &meta::DRAFT4,
        "draft-06/schema" => &meta::DRAFT6,
        "draft-07/schema" => &meta::DRAFT7,
        "draft/2019-09/schema" => &meta::DRAFT201909,
        "draft/2019-09/meta/applicator" => &meta::DRAFT201909_APPLICATOR,
        "draft/2019-09/meta/content" => &meta::DRAFT201909_CONTENT,
        "draft/2019-09/meta/core" => &meta::DRAFT201909_CORE,
        "draft/2019-09/meta/format" => &meta::DRAFT201909_FORMAT,
        "draft/2019-09/meta/meta-data" => &meta::DRAFT201909_META_DATA,
        "draft/2019-09/meta/validation" => &meta::DRAFT201909_VALIDATION,
        "draft/2020-12/schema" => &meta::DRAFT202012,
        "draft/2020-12/meta/applicator" => &meta::DRAFT202012_APPLICATOR,
        "draft/2020-12/meta/content" => &meta::DRAFT202012_CONTENT,
        "draft/2020-12/meta/core" => &meta::DRAFT202012_CORE,
        "draft/2020-12/meta/format-annotation" => &meta::DRAFT202012_FORMAT_ANNOTATION,
        "draft/2020-12/meta/meta-data" => &meta::DRAFT202012_META_DATA,
        "draft/2020-12/meta/unevaluated" => &meta::DRAFT202012_UNEVALUATED,
        "draft/2020-12/meta/validation" => &meta::DRAFT202012_VALIDATION,
        _ => return None,
    })
}
