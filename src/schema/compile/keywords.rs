//! The keywords of one subschema that refer to no other.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use crate::schema::error::SchemaError;
use crate::schema::table::canonical;
use crate::schema::table::names::Names;
use crate::schema::table::node::{Bounds, Choices, Format, NumberRules};
use crate::schema::table::number::Number;
use crate::schema::table::pattern::{Pattern, PatternError};
use crate::schema::types::Types;

/// A message lists an enum up to about this length.
const SHOWN_BYTES: usize = 200;

#[derive(Clone, Copy)]
pub(super) struct Keywords<'a, 'p> {
    pub schema: &'a Value,
    pub path: &'p str,
}

impl<'a> Keywords<'a, '_> {
    /// Serialisers write null for a keyword that is not set.
    pub fn get(self, keyword: &str) -> Option<&'a Value> {
        self.schema.get(keyword).filter(|value| !value.is_null())
    }

    pub fn is_set(self, keyword: &str) -> bool {
        self.schema[keyword] == true
    }

    pub fn invalid(self, keyword: &str, wanted: &str) -> SchemaError {
        let path = self.path.escape_debug();
        SchemaError::Invalid(format!("`{path}/{keyword}` must be {wanted}"))
    }

    pub fn list(self, keyword: &str) -> Result<&'a [Value], SchemaError> {
        match self.get(keyword) {
            None => Ok(&[]),
            Some(Value::Array(elements)) => Ok(elements),
            Some(_) => Err(self.invalid(keyword, "an array")),
        }
    }

    /// PHP writes an empty object as `[]`.
    pub fn map(self, keyword: &str) -> Result<Option<&'a Map<String, Value>>, SchemaError> {
        match self.get(keyword) {
            None => Ok(None),
            Some(Value::Array(elements)) if elements.is_empty() => Ok(None),
            Some(Value::Object(members)) => Ok(Some(members)),
            Some(_) => Err(self.invalid(keyword, "an object")),
        }
    }

    pub fn text(self, keyword: &str) -> Result<Option<&'a str>, SchemaError> {
        let text = |value: &'a Value| value.as_str().ok_or(self.invalid(keyword, "a string"));
        self.get(keyword).map(text).transpose()
    }

    /// The keys that `list`, the value of `keyword`, names.
    pub fn keys(self, keyword: &str, list: &'a Value) -> Result<Vec<&'a [u8]>, SchemaError> {
        let keys = match list {
            Value::Array(keys) => keys.iter().map(Value::as_str).collect(),
            Value::String(key) => Some(vec![&**key]),
            // Draft 3 sets `required` on the member itself.
            Value::Null | Value::Bool(_) => Some(Vec::new()),
            _ => None,
        };
        let keys = keys.ok_or_else(|| self.invalid(keyword, "an array of strings"))?;
        Ok(keys.into_iter().map(str::as_bytes).collect())
    }

    pub fn types(self) -> Result<Types, SchemaError> {
        let names = match self.get("type") {
            None => return Ok(Types::ALL),
            Some(Value::Array(names)) => &names[..],
            Some(name) => std::slice::from_ref(name),
        };
        let mut types = Types::NONE;
        for name in names {
            let named = match name {
                Value::Null => Some(Types::NULL),
                _ => name.as_str().and_then(named_type),
            };
            types = types | named.ok_or_else(|| self.invalid("type", "the name of a JSON type"))?;
        }
        Ok(types)
    }

    /// Protobuf writes 64-bit integers as strings.
    fn number(self, keyword: &str) -> Result<Option<serde_json::Number>, SchemaError> {
        let number = match self.get(keyword) {
            None => return Ok(None),
            Some(Value::String(text)) => text.parse().ok(),
            Some(value) => value.as_number().cloned(),
        };
        match number {
            Some(number) => Ok(Some(number)),
            None => Err(self.invalid(keyword, "a number")),
        }
    }

    fn decimal(self, keyword: &str) -> Result<Option<Number>, SchemaError> {
        let number = self.number(keyword)?;
        Ok(number.map(|number| Number::parse(number.to_string().as_bytes())))
    }

    pub fn count(self, keyword: &str) -> Result<Option<usize>, SchemaError> {
        let Some(number) = self.number(keyword)? else {
            return Ok(None);
        };
        match number.as_f64() {
            Some(count) if count >= 0.0 && count.fract() == 0.0 => Ok(Some(count as usize)),
            _ => Err(self.invalid(keyword, "a whole number")),
        }
    }

    pub fn bounds(self, min: &str, max: &str) -> Result<Bounds, SchemaError> {
        Ok(Bounds {
            min: self.count(min)?.unwrap_or(0),
            max: self.count(max)?.unwrap_or(usize::MAX),
        })
    }

    pub fn number_rules(self) -> Result<Option<Box<NumberRules>>, SchemaError> {
        // In draft 4 and OpenAPI 3.0 the exclusive keyword is a flag on the other.
        let pair = |inclusive, exclusive| match self.get(exclusive) {
            Some(Value::Bool(true)) => Ok((None, self.decimal(inclusive)?)),
            Some(Value::Bool(false)) => Ok((self.decimal(inclusive)?, None)),
            _ => Ok((self.decimal(inclusive)?, self.decimal(exclusive)?)),
        };
        let (minimum, exclusive_minimum) = pair("minimum", "exclusiveMinimum")?;
        let (maximum, exclusive_maximum) = pair("maximum", "exclusiveMaximum")?;
        let multiple_of = self.decimal("multipleOf")?;
        if multiple_of.is_some_and(|divisor| !divisor.is_positive()) {
            return Err(self.invalid("multipleOf", "above zero"));
        }
        let rules = NumberRules {
            minimum,
            maximum,
            exclusive_minimum,
            exclusive_maximum,
            multiple_of,
        };
        Ok((rules != NumberRules::default()).then(|| rules.into()))
    }

    pub fn pattern(self, keyword: &str, source: &str) -> Result<Pattern, SchemaError> {
        Pattern::new(source).map_err(|error| match error {
            PatternError::Invalid => self.invalid(keyword, "a regular expression"),
            PatternError::TooLarge => {
                SchemaError::TooLarge("16 KiB of text, and about 2 MiB compiled, for a pattern")
            }
        })
    }

    pub fn format(self) -> Option<Format> {
        let name = self.schema["format"].as_str()?;
        let options = jsonschema::options().should_validate_formats(true);
        Some(Format {
            name: name.into(),
            validator: options.build(&json!({"format": name})).ok()?,
        })
    }
}

/// Gemini writes types in upper case, and Python programs by their own names.
pub(super) fn named_type(name: &str) -> Option<Types> {
    Some(match &*name.to_ascii_lowercase() {
        "null" | "none" => Types::NULL,
        "boolean" | "bool" => Types::BOOLEAN,
        "integer" | "int" => Types::INTEGER,
        "number" | "float" | "double" => Types::NUMBER,
        "string" | "str" => Types::STRING,
        "array" | "list" | "tuple" => Types::ARRAY,
        "object" | "dict" => Types::OBJECT,
        "any" => Types::ALL,
        _ => return None,
    })
}

/// The choices of an `enum` or a `const`, and their types.
pub(super) fn choices(keyword: &'static str, values: &[Value]) -> (Box<Choices>, Types) {
    let (mut others, mut shown, mut types) = (HashSet::new(), String::new(), Types::NONE);
    for value in values {
        let text = value.to_string();
        types = types
            | match value {
                Value::Null => Types::NULL,
                Value::Bool(_) => Types::BOOLEAN,
                Value::Number(_) if Number::parse(text.as_bytes()).is_integer() => Types::INTEGER,
                Value::Number(_) => Types::FRACTION,
                Value::String(_) => Types::STRING,
                Value::Array(_) => Types::ARRAY,
                Value::Object(_) => Types::OBJECT,
            };
        if !value.is_string() {
            others.extend(canonical::of_text(text.as_bytes()));
        }
        if !shown.ends_with('…') {
            let has_room = shown.len() + text.len() <= SHOWN_BYTES;
            shown += if shown.is_empty() { "" } else { ", " };
            shown += if has_room { &text } else { "…" };
        }
    }
    let choices = Choices {
        strings: Names::new(values.iter().filter_map(Value::as_str).map(str::as_bytes)),
        others,
        keyword,
        shown,
    };
    (choices.into(), types)
}
