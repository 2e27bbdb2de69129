//! Raw values have no type of their own, so they take it from their tool's schema.

use std::collections::BTreeSet;

use super::grammar::RawArgument;
use crate::json::{Kind, Tree, quoted};
use crate::reason::Reason;
use crate::rejection::Rejection;
use crate::schema::{Schema, Types};

/// The arguments of the call at `start`, as a JSON object.
pub(super) fn object(
    arguments: &[RawArgument<'_>],
    schema: Option<&Schema>,
    start: usize,
) -> Result<Vec<u8>, Rejection> {
    let (mut json, mut keys) = (vec![b'{'], BTreeSet::new());
    for argument in arguments {
        // A value that holds the markup of an element would look like this.
        if !keys.insert(argument.key) {
            return Err(Reason::Ambiguous
                .at(start, "a tool call has one argument twice")
                .into());
        }
        let allowed = schema.map_or(Types::ALL, |schema| schema.member_types(argument.key));
        let Some(value) = value(argument, allowed) else {
            return Err(Reason::Ambiguous
                .at(
                    start,
                    "a raw argument may be a string or another kind of value",
                )
                .into());
        };
        if keys.len() > 1 {
            json.push(b',');
        }
        json.extend_from_slice(quoted(argument.key).as_bytes());
        json.push(b':');
        json.extend_from_slice(&value);
    }
    json.push(b'}');
    Ok(json)
}

/// `None` if it has two readings. One that has none becomes a string, which the schema then rejects.
fn value(argument: &RawArgument<'_>, allowed: Types) -> Option<Vec<u8>> {
    let string = || Some(quoted(argument.value).into_bytes());
    // Templates write values as Python prints them.
    let json = match argument.value.trim_ascii() {
        b"True" => b"true",
        b"False" => &b"false"[..],
        b"None" => b"null",
        other => other,
    };
    let mut tree = Tree::default();
    let types = match tree.parse(json, usize::MAX).map(|node| node.kind()) {
        Ok(Kind::Null) => Types::NULL,
        Ok(Kind::True | Kind::False) => Types::BOOLEAN,
        Ok(Kind::Number) => Types::NUMBER,
        Ok(Kind::Array) => Types::ARRAY,
        Ok(Kind::Object) => Types::OBJECT,
        Ok(Kind::String) if argument.is_string == Some(false) => Types::STRING,
        _ => return string(),
    };
    match argument.is_string {
        Some(false) => Some(json.into()),
        None if allowed.intersects(types) => {
            (!allowed.intersects(Types::STRING)).then(|| json.into())
        }
        _ => string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_schema_decides_and_two_readings_refuse() {
        for (raw, allowed, expected) in [
            ("3", Types::INTEGER, Some("3")),
            ("3", Types::STRING, Some("\"3\"")),
            ("3", Types::STRING | Types::NULL, Some("\"3\"")),
            ("3", Types::ALL, None),
            ("007", Types::ALL, Some("\"007\"")),
            ("True", Types::BOOLEAN, Some("true")),
            ("null", Types::STRING | Types::NULL, None),
            (" a\\n ", Types::STRING, Some("\" a\\\\n \"")),
        ] {
            let argument = RawArgument {
                key: b"k",
                value: raw.as_bytes(),
                is_string: None,
            };
            assert_eq!(
                value(&argument, allowed).as_deref(),
                expected.map(str::as_bytes),
                "{raw}"
            );
        }
    }
}
