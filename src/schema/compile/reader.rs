//! Each subschema that the root can reach, as a node.

use std::collections::HashMap;
use std::sync::Arc;
use std::{ptr, slice};

use serde_json::Value;

use super::builder::Builder;
use super::keywords::{Keywords, choices, named_type};
use super::references::{References, split};
use crate::schema::error::SchemaError;
use crate::schema::language::Language;
use crate::schema::table::key_order::KeyOrder;
use crate::schema::table::names::Names;
use crate::schema::table::node::{
    ANY, ArrayRules, Bounds, Condition, Id, Logic, NEVER, Node, ObjectRules, StringRules,
};
use crate::schema::table::pattern::Pattern;
use crate::schema::types::Types;

const MAX_DYNAMIC_ANCHORS: usize = 16;
const MAX_PATH_BYTES: usize = 8 << 10;

/// Whether `format` is enforced.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Formats {
    Ignored,
    Checked,
}

/// The outermost dynamic anchor of each name on the way to a subschema. One that is reached under several scopes gets
/// a node for each, so the walk knows nothing of `$dynamicRef`.
type Scope<'a> = Vec<(&'a str, &'a Value)>;

pub(super) struct Reader<'a> {
    root: &'a Value,
    language: Language,
    formats: Formats,
    references: References<'a>,
    builder: Builder,
    ids: HashMap<(*const Value, Vec<*const Value>), Id>,
    /// Generators repeat one long pattern for every date or address.
    patterns: HashMap<&'a str, Arc<Pattern>>,
    /// The subschemas that have an id and no node yet.
    pending: Vec<(Id, &'a Value, Scope<'a>)>,
    /// The scope of the subschema that is being read.
    scope: Scope<'a>,
}

impl<'a> Reader<'a> {
    pub fn new(root: &'a Value, language: Language, formats: Formats) -> Self {
        Self {
            root,
            language,
            formats,
            references: References::new(root),
            builder: Builder::new(),
            ids: HashMap::new(),
            patterns: HashMap::new(),
            pending: Vec::new(),
            scope: Scope::new(),
        }
    }

    /// The nodes, and which is the root.
    pub fn read(mut self) -> Result<(Builder, Id), SchemaError> {
        if !matches!(self.root, Value::Object(_) | Value::Bool(_)) {
            return Err(SchemaError::Invalid("it must be an object".into()));
        }
        let root = self.id(self.root, "")?;
        while let Some((id, schema, scope)) = self.pending.pop() {
            self.scope = scope;
            let path = &*self.builder.table[id].path.clone();
            let node = self.node(Keywords { schema, path })?;
            self.builder.replace(id, node)?;
        }
        Ok((self.builder, root))
    }

    /// The id of a subschema, which is read later.
    fn id(&mut self, schema: &'a Value, path: &str) -> Result<Id, SchemaError> {
        if path.len() > MAX_PATH_BYTES {
            return Err(SchemaError::TooLarge("8 KiB for the path of a subschema"));
        }
        let bare_type = schema.as_str().and_then(named_type);
        match schema {
            Value::Bool(false) => return self.builder.add(Node::new(Types::NONE, path)),
            Value::Bool(true) | Value::Null => return Ok(ANY),
            Value::Array(elements) if elements.is_empty() => return Ok(ANY),
            Value::Object(_) => {}
            _ => {
                let not_a_schema = format!("`{}` must be a schema", path.escape_debug());
                let types = bare_type.ok_or(SchemaError::Invalid(not_a_schema))?;
                return self.builder.add(Node::new(types, path));
            }
        }
        let mut scope = self.scope.clone();
        for &(name, anchor) in self.references.dynamic_anchors(schema) {
            if scope.iter().all(|(outer, _)| *outer != name) {
                scope.push((name, anchor));
            }
            if scope.len() > MAX_DYNAMIC_ANCHORS {
                return Err(SchemaError::TooLarge("16 dynamic anchors"));
            }
        }
        let anchors = scope.iter().map(|(_, anchor)| ptr::from_ref(*anchor));
        let key = (ptr::from_ref(schema), anchors.collect());
        if let Some(&id) = self.ids.get(&key) {
            return Ok(id);
        }
        let id = self.builder.add(Node::new(Types::ALL, path))?;
        self.ids.insert(key, id);
        self.pending.push((id, schema, scope));
        Ok(id)
    }

    fn subschema(
        &mut self,
        at: Keywords<'a, '_>,
        keyword: &str,
    ) -> Result<Option<Id>, SchemaError> {
        let id = |schema| self.id(schema, &format!("{}/{keyword}", at.path));
        at.get(keyword).map(id).transpose()
    }

    fn subschemas(&mut self, at: Keywords<'a, '_>, keyword: &str) -> Result<Vec<Id>, SchemaError> {
        let id = |(index, schema)| self.id(schema, &format!("{}/{keyword}/{index}", at.path));
        at.list(keyword)?.iter().enumerate().map(id).collect()
    }

    fn node(&mut self, at: Keywords<'a, '_>) -> Result<Node, SchemaError> {
        let mut node = Node::new(Types::ALL, at.path);
        let mut logic = Logic {
            all_of: self.references(at)?,
            ..Logic::default()
        };
        if logic.all_of.is_empty() || !self.references.is_legacy(at.schema) {
            node.own_types = at.types()?;
            node.number = at.number_rules()?;
            node.string = self.string_rules(at)?;
            node.array = self.array_rules(at)?;
            node.object = self.object_rules(at)?;
            self.read_choices(at, &mut node, &mut logic)?;
            self.read_logic(at, &mut logic)?;
        }
        if logic.parts().next().is_some() {
            node.logic = Some(logic.into());
        }
        node.has_default = at.get("default").is_some();
        if !at.is_set("nullable") {
            return Ok(node);
        }
        let null = Node::new(Types::NULL, at.path);
        let or_null = Logic {
            any_of: vec![self.builder.add(node)?, self.builder.add(null)?],
            ..Logic::default()
        };
        Ok(Node {
            logic: Some(or_null.into()),
            ..Node::new(Types::ALL, at.path)
        })
    }

    fn references(&mut self, at: Keywords<'a, '_>) -> Result<Vec<Id>, SchemaError> {
        let mut ids = Vec::new();
        for keyword in ["$ref", "$dynamicRef", "$recursiveRef"] {
            let Some(reference) = at.text(keyword)? else {
                continue;
            };
            let (_, fragment) = split(reference);
            let mut target = self.references.resolve(at.schema, reference)?;
            let is_dynamic =
                target["$dynamicAnchor"] == fragment || target["$recursiveAnchor"] == true;
            if keyword != "$ref" && is_dynamic {
                let outermost = self.scope.iter().find(|(name, _)| *name == fragment);
                target = outermost.map_or(target, |(_, anchor)| anchor);
            }
            ids.push(self.id(target, fragment)?);
        }
        Ok(ids)
    }

    fn read_choices(
        &mut self,
        at: Keywords<'a, '_>,
        node: &mut Node,
        logic: &mut Logic,
    ) -> Result<(), SchemaError> {
        let listed = at.get("enum").map(|_| at.list("enum")).transpose()?;
        // A null `const` is a value, unless a type beside it shows that it is a keyword left unset.
        let constant = at.schema.get("const");
        let constant = constant.filter(|it| !it.is_null() || node.own_types.contains(Types::NULL));
        for (keyword, values) in [("enum", listed), ("const", constant.map(slice::from_ref))] {
            let Some(values) = values else {
                continue;
            };
            let (choices, types) = choices(keyword, values);
            if node.choices.is_none() {
                node.own_types = node.own_types & types;
                node.choices = Some(choices);
                continue;
            }
            logic.all_of.push(self.builder.add(Node {
                choices: Some(choices),
                ..Node::new(types, at.path)
            })?);
        }
        Ok(())
    }

    fn read_logic(&mut self, at: Keywords<'a, '_>, logic: &mut Logic) -> Result<(), SchemaError> {
        logic.all_of.extend(self.subschemas(at, "allOf")?);
        logic.any_of = self.subschemas(at, "anyOf")?;
        logic.one_of = self.subschemas(at, "oneOf")?;
        if self.language != Language::JsonSchema && logic.any_of.is_empty() {
            logic.any_of = std::mem::take(&mut logic.one_of);
        }
        logic.not = self.subschema(at, "not")?;
        if let Some(test) = self.subschema(at, "if")? {
            logic.conditions.push(Condition {
                test,
                then: self.subschema(at, "then")?.unwrap_or(ANY),
                otherwise: self.subschema(at, "else")?.unwrap_or(ANY),
            });
        }
        for keyword in ["dependencies", "dependentRequired", "dependentSchemas"] {
            for (key, dependent) in at.map(keyword)?.into_iter().flatten() {
                let path = path_to(at, keyword, key);
                let then = match dependent {
                    Value::Array(_) => self.requiring(at.keys(keyword, dependent)?, &path)?,
                    _ => self.id(dependent, &path)?,
                };
                logic.conditions.push(Condition {
                    test: self.requiring(vec![key.as_bytes()], &path)?,
                    then,
                    otherwise: ANY,
                });
            }
        }
        Ok(())
    }

    /// A node for the objects that have these keys.
    fn requiring(&mut self, keys: Vec<&[u8]>, path: &str) -> Result<Id, SchemaError> {
        let names = Names::new(keys);
        let rules = ObjectRules {
            required: names.len(),
            members: vec![None; names.len()],
            names,
            ..ObjectRules::default()
        };
        self.builder.add(Node {
            object: Some(rules.into()),
            ..Node::new(Types::OBJECT, path)
        })
    }

    fn pattern(
        &mut self,
        at: Keywords<'a, '_>,
        keyword: &str,
        source: &'a str,
    ) -> Result<Arc<Pattern>, SchemaError> {
        if let Some(pattern) = self.patterns.get(source) {
            return Ok(pattern.clone());
        }
        let pattern = Arc::new(at.pattern(keyword, source)?);
        self.builder.count(pattern.memory)?;
        self.patterns.insert(source, pattern.clone());
        Ok(pattern)
    }

    fn string_rules(
        &mut self,
        at: Keywords<'a, '_>,
    ) -> Result<Option<Box<StringRules>>, SchemaError> {
        let mut rules = StringRules {
            length: at.bounds("minLength", "maxLength")?,
            pattern: None,
            format: None,
        };
        if let Some(source) = at.text("pattern")? {
            rules.pattern = Some(self.pattern(at, "pattern", source)?);
        }
        if self.formats == Formats::Checked {
            rules.format = at.format();
        }
        let asks =
            rules.length != Bounds::default() || rules.pattern.is_some() || rules.format.is_some();
        Ok(asks.then(|| rules.into()))
    }

    fn array_rules(
        &mut self,
        at: Keywords<'a, '_>,
    ) -> Result<Option<Box<ArrayRules>>, SchemaError> {
        // Before draft 2020-12, `items` is also the prefix.
        let (prefix, items) = match at.get("items") {
            Some(Value::Array(_)) => ("items", "additionalItems"),
            _ => ("prefixItems", "items"),
        };
        let mut rules = ArrayRules {
            prefix: self.subschemas(at, prefix)?,
            items: self.subschema(at, items)?,
            count: at.bounds("minItems", "maxItems")?,
            unique: at.is_set("uniqueItems"),
            contains: None,
            unevaluated: self.subschema(at, "unevaluatedItems")?,
        };
        if let Some(contained) = self.subschema(at, "contains")? {
            let matches = Bounds {
                min: at.count("minContains")?.unwrap_or(1),
                ..at.bounds("minContains", "maxContains")?
            };
            rules.contains = Some((contained, matches));
        }
        let asks = !rules.prefix.is_empty()
            || rules.items.or(rules.unevaluated).is_some()
            || rules.count != Bounds::default()
            || rules.unique
            || rules.contains.is_some();
        Ok(asks.then(|| rules.into()))
    }

    fn object_rules(
        &mut self,
        at: Keywords<'a, '_>,
    ) -> Result<Option<Box<ObjectRules>>, SchemaError> {
        let properties = Vec::from_iter(at.map("properties")?.into_iter().flatten());
        let mut required = at.keys("required", &at.schema["required"])?;
        let flagged = properties.iter().filter(|(_, it)| it["required"] == true);
        required.extend(flagged.map(|(key, _)| key.as_bytes()));
        let required = Names::new(required);
        let keys = properties.iter().map(|(key, _)| key.as_bytes());
        let names = Names::new(required.iter().chain(keys));

        let mut members = vec![None; names.len()];
        for (key, schema) in properties {
            if let Some(index) = names.find(key.as_bytes()) {
                members[index] = Some(self.id(schema, &path_to(at, "properties", key))?);
            }
        }
        let mut patterns = Vec::new();
        for (source, schema) in at.map("patternProperties")?.into_iter().flatten() {
            let id = self.id(schema, &path_to(at, "patternProperties", source))?;
            patterns.push((self.pattern(at, "patternProperties", source)?, id));
        }
        let additional = match at.get("additionalProperties") {
            Some(Value::Bool(false)) => Some(NEVER),
            _ => self.subschema(at, "additionalProperties")?,
        };
        let rules = ObjectRules {
            order: KeyOrder::new(&names),
            names,
            required: required.len(),
            members,
            patterns,
            additional,
            keys: self.subschema(at, "propertyNames")?,
            count: at.bounds("minProperties", "maxProperties")?,
            unevaluated: self.subschema(at, "unevaluatedProperties")?,
            may_drop_null: false,
        };
        let asks = !rules.names.is_empty()
            || !rules.patterns.is_empty()
            || rules
                .additional
                .or(rules.keys)
                .or(rules.unevaluated)
                .is_some()
            || rules.count != Bounds::default();
        Ok(asks.then(|| rules.into()))
    }
}

fn path_to(at: Keywords<'_, '_>, keyword: &str, key: &str) -> String {
    let mut path = format!("{}/{keyword}/", at.path);
    referencing::write_escaped_str(&mut path, key);
    path
}
