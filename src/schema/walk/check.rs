//! The rules of one node that look at a whole value.

use std::borrow::Cow;
use std::collections::HashSet;

use super::outcome::Rule;
use crate::json::{Tree, Unescaper, to_string};
use crate::schema::table::canonical;
use crate::schema::table::node::{Node, NumberRules, StringRules};
use crate::schema::table::number::Number;
use crate::schema::table::work::Work;
use crate::schema::types::Types;

fn require(holds: bool, rule: Rule) -> Result<(), Rule> {
    if holds { Ok(()) } else { Err(rule) }
}

/// The text of a valid JSON string.
pub(super) fn unquoted(string: &[u8]) -> Cow<'_, [u8]> {
    let contents = 1..string.len() - 1;
    if memchr::memchr(b'\\', string).is_none() {
        return Cow::Borrowed(&string[contents]);
    }
    let mut text = Vec::new();
    Unescaper::default().decode(string, contents, &mut text);
    Cow::Owned(text)
}

/// Checks valid JSON of a kind that `node` allows.
pub(super) fn value(node: &Node, json: &[u8], work: &mut Work) -> Result<(), Rule> {
    match json[0] {
        b'"' if node.string.is_none() && node.choices.is_none() => Ok(()),
        b'"' => string(node, &unquoted(json), work),
        b'-' | b'0'..=b'9' => number(node, json, work),
        b'[' if node.array.as_ref().is_some_and(|rules| rules.unique) => {
            require(has_unique_elements(json, work), Rule::UniqueItems)?;
            choice(node, json, work)
        }
        _ => choice(node, json, work),
    }
}

/// `enum` or `const`, for anything but a string.
fn choice(node: &Node, json: &[u8], work: &mut Work) -> Result<(), Rule> {
    let Some(choices) = &node.choices else {
        return Ok(());
    };
    let is_listed = work.afford(4 + json.len() / 2)
        && canonical::of_text(json).is_some_and(|value| choices.others.contains(&value));
    require(is_listed, Rule::Choices)
}

#[inline]
pub(super) fn string(node: &Node, text: &[u8], work: &mut Work) -> Result<(), Rule> {
    work.spend(text.len() / 16);
    if let Some(choices) = &node.choices {
        require(choices.strings.find(text).is_some(), Rule::Choices)?;
    }
    match &node.string {
        Some(rules) => string_rules(rules, text, work),
        None => Ok(()),
    }
}

fn string_rules(rules: &StringRules, text: &[u8], work: &mut Work) -> Result<(), Rule> {
    // A character has one to four bytes, which mostly settles it without a count.
    if text.len() > rules.length.max || text.len().div_ceil(4) < rules.length.min {
        let characters = text.iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
        require(characters >= rules.length.min, Rule::MinLength)?;
        require(characters <= rules.length.max, Rule::MaxLength)?;
    }
    if let Some(pattern) = &rules.pattern {
        require(pattern.matches(text, work), Rule::Pattern)?;
    }
    if let Some(format) = &rules.format {
        let is_valid =
            work.afford(text.len()) && format.validator.is_valid(&to_string(text).into());
        require(is_valid, Rule::Format)?;
    }
    Ok(())
}

pub(super) fn number(node: &Node, json: &[u8], work: &mut Work) -> Result<(), Rule> {
    work.spend(json.len() / 4);
    let number = Number::parse(json);
    if !node.types.contains(Types::FRACTION) {
        require(number.is_integer(), Rule::Type)?;
    }
    if let Some(rules) = &node.number {
        number_rules(rules, &number)?;
    }
    choice(node, json, work)
}

fn number_rules(rules: &NumberRules, number: &Number) -> Result<(), Rule> {
    let holds = |bound: &Option<Number>, test: fn(&Number, &Number) -> bool, rule| {
        require(bound.as_ref().is_none_or(|bound| test(number, bound)), rule)
    };
    holds(&rules.minimum, Number::ge, Rule::Minimum)?;
    holds(&rules.maximum, Number::le, Rule::Maximum)?;
    holds(&rules.exclusive_minimum, Number::gt, Rule::ExclusiveMinimum)?;
    holds(&rules.exclusive_maximum, Number::lt, Rule::ExclusiveMaximum)?;
    holds(&rules.multiple_of, Number::is_multiple_of, Rule::MultipleOf)
}

fn has_unique_elements(json: &[u8], work: &mut Work) -> bool {
    let (mut tree, mut seen) = (Tree::default(), HashSet::new());
    work.afford(json.len())
        && tree.parse(json, usize::MAX).is_ok_and(|array| {
            let mut elements = array.elements();
            elements.all(|element| seen.insert(canonical::of_value(element)))
        })
}
