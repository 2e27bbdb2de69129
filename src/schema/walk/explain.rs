//! Faults in words: one line for a log, and a list for the model.

use std::fmt::Write;

use super::outcome::{Fault, MAX_FAULTS, Rule};
use super::path::{self, Step};
use crate::json::{quoted, scalar_end};
use crate::mismatch::Mismatch;
use crate::schema::table::Table;
use crate::schema::table::kind::Kind;
use crate::schema::table::node::{Bounds, Node};
use crate::schema::table::number::Number;

/// Quotations from the schema or the value are cut after this many characters.
const QUOTED_CHARACTERS: usize = 100;
/// A summary has the last steps of a longer path.
const SUMMARY_STEPS: usize = 16;

/// A mismatch of the value as a whole. `summary` has no text of the model's.
pub(super) fn whole(summary: &str) -> Mismatch {
    Mismatch {
        schema_path: String::new(),
        value_path: String::new(),
        message: summary.into(),
        offset: 0,
        summary: summary.into(),
    }
}

/// The mismatch of the first of `faults`, whose message has them all.
pub(super) fn mismatch(table: &Table, json: &[u8], faults: &[Fault]) -> Mismatch {
    let mut mismatch = whole("");
    for (index, fault) in faults.iter().enumerate() {
        let (steps, at) = (path::to(json, fault.offset), &json[fault.offset..]);
        let (node, kind) = (&table[fault.node], Kind::of(at[0]));
        let (node, keyword, complaint) = match fault.rule {
            Rule::Type => wrong_type(table, node, kind),
            rule => {
                let (keyword, complaint) = complaint(table, node, rule);
                (node, keyword, complaint)
            }
        };
        let pointer = path::pointer(&steps);
        if index == 0 {
            mismatch.summary = format!("{} {complaint}", subject(&safe_path(table, &steps)));
            mismatch.schema_path = match keyword {
                "" => node.path.to_string(),
                _ => format!("{}/{keyword}", node.path),
            };
            mismatch.value_path = pointer.clone();
            mismatch.offset = fault.offset;
        } else {
            mismatch.message.push('\n');
        }
        let shown = cut(pointer.trim_prefix('/'));
        let _ = write!(mismatch.message, "{} {complaint}", subject(&shown));
        let is_key = matches!(fault.rule, Rule::AdditionalProperties | Rule::PropertyNames);
        if let Some(end) = scalar_end(at, 0).filter(|_| !is_key && kind != Kind::Null) {
            let found = cut(&String::from_utf8_lossy(&at[..end]));
            let _ = write!(mismatch.message, " (found {found})");
        }
    }
    if faults.len() == MAX_FAULTS {
        mismatch.message += "\nThere may be more faults.";
    }
    mismatch
}

fn subject(path: &str) -> String {
    match path {
        "" => "the value".into(),
        _ => format!("`{path}`"),
    }
}

/// One line of at most [`QUOTED_CHARACTERS`].
fn cut(text: &str) -> String {
    let mut characters = text
        .chars()
        .map(|it| if it.is_control() { ' ' } else { it });
    let mut line = String::from_iter(characters.by_ref().take(QUOTED_CHARACTERS));
    line.extend(characters.next().map(|_| '…'));
    line
}

/// The path with `*` for each key that the schema does not name, since the model wrote that.
fn safe_path(table: &Table, steps: &[Step<'_>]) -> String {
    let is_named = |key: &[u8]| {
        let mut objects = table.nodes.iter().filter_map(|node| node.object.as_ref());
        objects.any(|rules| rules.names.find(key).is_some())
    };
    let skipped = steps.len().saturating_sub(SUMMARY_STEPS);
    let shown = steps[skipped..].iter().map(|step| match step {
        Step::Key(key) if is_named(key) => cut(&String::from_utf8_lossy(key)),
        Step::Key(_) => "*".into(),
        Step::Index(index) => index.to_string(),
    });
    let start = if skipped > 0 { "…/" } else { "" };
    format!("{start}{}", Vec::from_iter(shown).join("/"))
}

/// The node and the keyword that exclude `kind`, and the complaint.
fn wrong_type<'a>(
    table: &'a Table,
    mut node: &'a Node,
    kind: Kind,
) -> (&'a Node, &'static str, String) {
    while let Some(logic) = &node.logic
        && let Some(&part) = (logic.all_of.iter()).find(|&&part| table[part].types == node.types)
    {
        node = &table[part];
    }
    let found = match kind {
        Kind::Number if node.allows(kind) => "a fraction".into(),
        _ => kind.types().to_string(),
    };
    if Kind::ALL.iter().all(|&kind| !node.allows(kind)) {
        return (node, "", "is not allowed".into());
    }
    let (keyword, wanted) = match (&node.choices, &node.logic) {
        (Some(_), _) => complaint(table, node, Rule::Choices),
        (_, Some(_)) if node.own_types != node.types => {
            (union_keyword(node), format!("must be {}", node.types))
        }
        _ => ("type", format!("must be {}", node.types)),
    };
    (node, keyword, format!("{wanted}, not {found}"))
}

fn union_keyword(node: &Node) -> &'static str {
    match &node.logic {
        Some(logic) if !logic.any_of.is_empty() => "anyOf",
        Some(logic) if !logic.one_of.is_empty() => "oneOf",
        _ => "allOf",
    }
}

/// The keyword of a rule, and what is wrong with a value that breaks it, in the schema's words alone.
fn complaint(table: &Table, node: &Node, rule: Rule) -> (&'static str, String) {
    let number = node.number.as_deref();
    let bound = |relation: &str, bound: Option<Number>| {
        format!("must be {relation} {}", bound.unwrap_or_default())
    };
    let at_least =
        |bounds: Bounds, things: &str| format!("must have at least {} {things}", bounds.min);
    let at_most =
        |bounds: Bounds, things: &str| format!("must have at most {} {things}", bounds.max);
    let (string, array, object) = (&node.string, &node.array, &node.object);
    let length = string.as_ref().map(|it| it.length).unwrap_or_default();
    let elements = array.as_ref().map(|it| it.count).unwrap_or_default();
    let members = object.as_ref().map(|it| it.count).unwrap_or_default();
    match rule {
        Rule::Type => ("type", format!("must be {}", node.types)),
        Rule::Choices => match node.choices.as_deref() {
            Some(it) if it.keyword == "const" => (it.keyword, format!("must be {}", it.shown)),
            it => (
                "enum",
                format!("must be one of {}", it.map_or("", |it| &it.shown)),
            ),
        },
        Rule::Minimum => (
            "minimum",
            bound("at least", number.and_then(|it| it.minimum)),
        ),
        Rule::Maximum => (
            "maximum",
            bound("at most", number.and_then(|it| it.maximum)),
        ),
        Rule::ExclusiveMinimum => {
            let minimum = number.and_then(|it| it.exclusive_minimum);
            ("exclusiveMinimum", bound("above", minimum))
        }
        Rule::ExclusiveMaximum => {
            let maximum = number.and_then(|it| it.exclusive_maximum);
            ("exclusiveMaximum", bound("below", maximum))
        }
        Rule::MultipleOf => {
            let divisor = number.and_then(|it| it.multiple_of);
            ("multipleOf", bound("a multiple of", divisor))
        }
        Rule::MinLength => ("minLength", at_least(length, "characters")),
        Rule::MaxLength => ("maxLength", at_most(length, "characters")),
        Rule::Pattern => {
            let pattern = string.as_ref().and_then(|it| it.pattern.as_ref());
            let source = cut(pattern.map_or("", |it| &it.source));
            ("pattern", format!("must match the pattern {source}"))
        }
        Rule::Format => {
            let format = string.as_ref().and_then(|it| it.format.as_ref());
            let name = cut(format.map_or("", |it| &it.name));
            ("format", format!("must have the format {name}"))
        }
        Rule::MinItems => ("minItems", at_least(elements, "elements")),
        Rule::MaxItems => ("maxItems", at_most(elements, "elements")),
        Rule::UniqueItems => ("uniqueItems", "must have no element twice".into()),
        Rule::Contains => {
            let complaint = "has too few or too many of the elements that it must contain";
            ("contains", complaint.into())
        }
        Rule::Required(name) => {
            let name = object.as_ref().map(|it| it.names.get(name as usize));
            let name = cut(&quoted(name.unwrap_or_default()));
            ("required", format!("lacks the required member {name}"))
        }
        Rule::AdditionalProperties => (
            "additionalProperties",
            "is not a member that the schema allows".into(),
        ),
        Rule::PropertyNames => (
            "propertyNames",
            "has a name that the schema does not allow".into(),
        ),
        Rule::MinProperties => ("minProperties", at_least(members, "members")),
        Rule::MaxProperties => ("maxProperties", at_most(members, "members")),
        Rule::Not => ("not", "is a value that the schema excludes".into()),
        Rule::NoBranch => (union_keyword(node), no_branch(table, node)),
        Rule::SeveralBranches => ("oneOf", "fits more than one of the alternatives".into()),
        Rule::Ambiguous => (
            "",
            "does not fit, and could be repaired in more than one way".into(),
        ),
    }
}

/// A union of constants is an enum with a description for each member.
fn no_branch(table: &Table, node: &Node) -> String {
    let branches = node.logic.iter().flat_map(|logic| logic.unions().flatten());
    let shown = branches.map(|&branch| Some(&*table[branch].choices.as_ref()?.shown));
    match shown.collect::<Option<Vec<_>>>() {
        Some(shown) if !shown.is_empty() => format!("must be one of {}", cut(&shown.join(", "))),
        _ => "fits none of the alternatives".into(),
    }
}

/// The mismatch of a value that fits the schema of a Rust type, but that serde does not read into it.
pub(super) fn unreadable(table: &Table, json: &[u8], error: &serde_json::Error) -> Mismatch {
    // serde has read to the end of the key or the value that it refuses.
    let lines = json.split_inclusive(|&byte| byte == b'\n');
    let line_start: usize = lines
        .take(error.line().saturating_sub(1))
        .map(<[u8]>::len)
        .sum();
    let offset = (line_start + error.column())
        .min(json.len())
        .saturating_sub(1);
    let steps = path::to(json, offset);
    let subject = subject(&safe_path(table, &steps));
    let summary = format!("{subject} cannot be read into its Rust type");
    Mismatch {
        schema_path: String::new(),
        value_path: path::pointer(&steps),
        message: format!("{summary}: {}", cut(&error.to_string())),
        offset,
        summary,
    }
}
