//! One subschema.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::key_order::KeyOrder;
use super::kind::Kind;
use super::names::Names;
use super::number::Number;
use super::pattern::Pattern;
use super::work::Work;
use crate::schema::types::Types;

/// The place of a node in its table.
pub(crate) type Id = u32;

/// The schema `true`.
pub(crate) const ANY: Id = 0;
/// The schema `false`.
pub(crate) const NEVER: Id = 1;

pub(crate) struct Node {
    /// The types that its own keywords allow.
    pub own_types: Types,
    pub choices: Option<Box<Choices>>,
    pub number: Option<Box<NumberRules>>,
    pub string: Option<Box<StringRules>>,
    pub array: Option<Box<ArrayRules>>,
    pub object: Option<Box<ObjectRules>>,
    pub logic: Option<Box<Logic>>,
    /// Where it stands in the schema, as a JSON Pointer.
    pub path: Box<str>,

    // The outline, which takes in the nodes of `logic`.
    /// No value of another type fits.
    pub types: Types,
    /// Every value of these types fits.
    pub free_types: Types,
    /// Every integer in this range fits.
    pub free_integers: Range<u32>,
    /// For each kind, the node that has the same verdict with the least logic around it.
    pub deciding: [Id; 6],
    /// Higher than the rank of each node of `logic`, and unique.
    pub rank: u32,
    /// No string of more characters fits.
    pub longest_string: usize,
    /// Whether something other than null takes the place of an absent value.
    pub has_default: bool,

    /// The nodes of the wrong shapes in which a model writes this member, or this root.
    pub reshapes: SmallVec<Id, 4>,
    /// Set on such a node: what puts its value right.
    pub reshape: Option<Reshape>,
    pub evidence: Option<Evidence>,
}

/// Which keys of an object the schema must name. Any object fits where all members are optional, so a reshape needs
/// more than a fit.
#[derive(Clone, Copy)]
pub(crate) enum Evidence {
    SomeKey,
    /// There is at least one.
    EveryKey,
}

/// `enum` or `const`.
pub(crate) struct Choices {
    pub strings: Names,
    /// The other values, in canonical form.
    pub others: HashSet<Vec<u8>>,
    pub keyword: &'static str,
    /// The values as a message lists them.
    pub shown: String,
}

#[derive(Default, PartialEq)]
pub(crate) struct NumberRules {
    pub minimum: Option<Number>,
    pub maximum: Option<Number>,
    pub exclusive_minimum: Option<Number>,
    pub exclusive_maximum: Option<Number>,
    pub multiple_of: Option<Number>,
}

/// The bounds on a length or a count.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Bounds {
    pub min: usize,
    pub max: usize,
}

pub(crate) struct StringRules {
    pub length: Bounds,
    pub pattern: Option<Arc<Pattern>>,
    pub format: Option<Format>,
}

pub(crate) struct Format {
    pub name: String,
    pub validator: jsonschema::Validator,
}

#[derive(Default)]
pub(crate) struct ArrayRules {
    pub prefix: Vec<Id>,
    /// For the elements after the prefix.
    pub items: Option<Id>,
    pub count: Bounds,
    pub unique: bool,
    pub contains: Option<(Id, Bounds)>,
    pub unevaluated: Option<Id>,
}

#[derive(Default)]
pub(crate) struct ObjectRules {
    /// The keys of `required`, then the other keys of `properties`.
    pub names: Names,
    pub order: KeyOrder,
    /// How many of the names are required.
    pub required: usize,
    /// The node that `properties` gives each name.
    pub members: Vec<Option<Id>>,
    pub patterns: Vec<(Arc<Pattern>, Id)>,
    pub additional: Option<Id>,
    /// `propertyNames`.
    pub keys: Option<Id>,
    pub count: Bounds,
    pub unevaluated: Option<Id>,
    /// Whether some optional member would be left out if it were null.
    pub may_drop_null: bool,
}

/// The keywords that apply other nodes to the same value. A `$ref` is one of `all_of`.
#[derive(Default)]
pub(crate) struct Logic {
    pub all_of: Vec<Id>,
    pub any_of: Vec<Id>,
    pub one_of: Vec<Id>,
    pub not: Option<Id>,
    /// `if`, and the dependencies of members.
    pub conditions: Vec<Condition>,
}

pub(crate) struct Condition {
    pub test: Id,
    pub then: Id,
    pub otherwise: Id,
}

pub(crate) enum Reshape {
    /// Take the one element out of its list.
    Unlist,
    /// Put a list around the object.
    Enlist,
    /// Make the list the value of this key, which is quoted.
    Enclose(String),
    /// Take the one member out of its wrapper.
    Unwrap,
}

impl Node {
    pub fn new(own_types: Types, path: &str) -> Self {
        Self {
            own_types,
            choices: None,
            number: None,
            string: None,
            array: None,
            object: None,
            logic: None,
            path: path.into(),
            types: own_types,
            free_types: Types::NONE,
            free_integers: 0..0,
            deciding: [ANY; 6],
            rank: 0,
            longest_string: usize::MAX,
            has_default: false,
            reshapes: SmallVec::new(),
            reshape: None,
            evidence: None,
        }
    }

    /// A node that only applies `part` to values of these types.
    pub fn narrowing(part: Id, types: Types, path: &str) -> Self {
        let logic = Logic {
            all_of: vec![part],
            ..Logic::default()
        };
        Self {
            logic: Some(logic.into()),
            ..Self::new(types, path)
        }
    }

    pub fn allows(&self, kind: Kind) -> bool {
        self.types.intersects(kind.types())
    }

    /// Whether an optional member with this node may be left out if it is null.
    pub fn may_drop_null(&self) -> bool {
        !self.free_types.contains(Types::NULL) && !self.has_default && self.types != Types::NONE
    }

    /// Whether it asks anything of this kind, beside its type and its logic.
    pub fn has_rules_for(&self, kind: Kind) -> bool {
        let for_kind = match kind {
            Kind::Null | Kind::Boolean => false,
            Kind::Number => self.number.is_some(),
            Kind::String => self.string.is_some(),
            Kind::Array => self.array.is_some(),
            Kind::Object => self.object.is_some() || self.evidence.is_some(),
        };
        for_kind || self.choices.is_some() || self.reshape.is_some()
    }

    /// The heap behind it, without its patterns.
    pub fn memory(&self) -> usize {
        let mut bytes = self.path.len();
        if let Some(choices) = &self.choices {
            bytes += size_of::<Choices>() + choices.strings.memory() + choices.shown.capacity();
            bytes += 2 * choices.others.capacity() * size_of::<Vec<u8>>();
            bytes += choices.others.iter().map(Vec::capacity).sum::<usize>();
        }
        if self.number.is_some() {
            bytes += size_of::<NumberRules>();
        }
        if self.string.is_some() {
            bytes += size_of::<StringRules>();
        }
        if let Some(rules) = &self.array {
            bytes += size_of::<ArrayRules>() + heap(&rules.prefix);
        }
        if let Some(rules) = &self.object {
            bytes += size_of::<ObjectRules>() + rules.names.memory() + rules.order.memory();
            bytes += heap(&rules.members) + heap(&rules.patterns);
        }
        if let Some(logic) = &self.logic {
            bytes += size_of::<Logic>() + heap(&logic.conditions);
            bytes += heap(&logic.all_of) + heap(&logic.any_of) + heap(&logic.one_of);
        }
        if let Some(Reshape::Enclose(key)) = &self.reshape {
            bytes += key.capacity();
        }
        bytes
    }
}

/// The memory that a vector has taken.
pub(crate) fn heap<T>(vector: &Vec<T>) -> usize {
    vector.capacity() * size_of::<T>()
}

impl Bounds {
    pub const ONE: Self = Self { min: 1, max: 1 };

    pub fn contains(self, count: usize) -> bool {
        (self.min..=self.max).contains(&count)
    }
}

impl Default for Bounds {
    fn default() -> Self {
        Self {
            min: 0,
            max: usize::MAX,
        }
    }
}

impl ArrayRules {
    pub fn node_for(&self, index: usize) -> Option<Id> {
        self.prefix.get(index).copied().or(self.items)
    }
}

impl ObjectRules {
    /// The nodes that apply to the member `key`, whose place among the names is `name`.
    pub fn nodes_for(&self, key: &[u8], name: Option<usize>, work: &mut Work) -> SmallVec<Id, 4> {
        let mut nodes = SmallVec::from_iter(name.and_then(|name| self.members[name]));
        for (pattern, node) in &self.patterns {
            if pattern.matches(key, work) {
                nodes.push(*node);
            }
        }
        if nodes.is_empty() {
            nodes.extend(self.additional);
        }
        nodes
    }
}

impl Logic {
    /// The nodes that say what the value is.
    pub fn descriptions(&self) -> impl Iterator<Item = Id> {
        let branches = self.any_of.iter().chain(&self.one_of);
        self.all_of.iter().chain(branches).copied()
    }

    /// Every node in it.
    pub fn parts(&self) -> impl Iterator<Item = Id> {
        let conditions = self.conditions.iter();
        let conditions = conditions.flat_map(|it| [it.test, it.then, it.otherwise]);
        self.descriptions().chain(self.not).chain(conditions)
    }

    /// `any_of` and `one_of`, where they are given.
    pub fn unions(&self) -> impl Iterator<Item = &[Id]> {
        let unions = [&self.any_of[..], &self.one_of[..]];
        unions.into_iter().filter(|union| !union.is_empty())
    }

    /// The types that its descriptions leave, given those of each.
    pub fn combine(&self, types_of: impl Fn(Id) -> Types) -> Types {
        let mut types = Types::ALL;
        for &part in &self.all_of {
            types = types & types_of(part);
        }
        for union in self.unions() {
            let branches = union.iter().map(|&branch| types_of(branch));
            types = types & branches.fold(Types::NONE, |all, branch| all | branch);
        }
        types
    }
}
