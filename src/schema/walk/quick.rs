//! The shortcut for a value that is all there and fits as it is, which nearly every value is and does.
//!
//! It descends with one node at a time and keeps no state. It says yes or nothing: faults, repairs, rare keywords and
//! unions that cost much are for the walker. It checks the grammar too, so it can take text that no one has scanned.

use std::sync::LazyLock;

use super::check;
use super::digits::Digits;
use crate::json::{find_in_string, number_end, scalar_end, skip_indent, skip_space};
use crate::schema::table::Table;
use crate::schema::table::kind::Kind;
use crate::schema::table::node::{ANY, ArrayRules, Id, Logic, Node, ObjectRules};
use crate::schema::table::work::Work;
use crate::schema::types::Types;

/// How deep it recurses, in containers and in logic.
const MAX_DEPTH: usize = 128;

static ANY_OBJECT: LazyLock<ObjectRules> = LazyLock::new(ObjectRules::default);

/// Where a value that fits ends, or else how far the text was read.
pub(super) type Read = Result<usize, usize>;

struct Quick<'a> {
    table: &'a Table,
    text: &'a [u8],
    work: &'a mut Work,
    /// Whether it met something that it cannot judge. Until then, what it refuses does not fit.
    gave_up: bool,
    /// The bytes that it has read more than once, for the parts of some logic.
    reread: usize,
    start: usize,
}

/// Reads the value at `at`, which may nest `max_depth` deep.
pub(super) fn read(
    table: &Table,
    id: Id,
    text: &[u8],
    at: usize,
    max_depth: usize,
    work: &mut Work,
) -> Read {
    let mut quick = Quick {
        table,
        text,
        work,
        gave_up: false,
        reread: 0,
        start: at,
    };
    let read = quick.value(id, at, max_depth.min(MAX_DEPTH));
    quick.work.spend(quick.reread / 16);
    match read {
        Ok(end) if quick.gave_up || quick.work.is_used_up() => Err(end),
        read => read,
    }
}

impl Quick<'_> {
    #[cold]
    fn give_up(&mut self, at: usize) -> Read {
        self.gave_up = true;
        Err(at)
    }

    /// The next byte that is not white space, or 0 at the end. Mostly there is none, one space, or an indent.
    #[inline(always)]
    fn peek(&self, at: &mut usize) -> u8 {
        let mut byte = self.text.get(*at).copied().unwrap_or(0);
        if byte > b' ' {
            return byte;
        }
        if byte == b' ' {
            *at += 1;
            byte = self.text.get(*at).copied().unwrap_or(0);
        }
        if byte == b'\n' {
            *at = skip_indent(self.text, *at + 1);
            byte = self.text.get(*at).copied().unwrap_or(0);
        }
        if byte <= b' ' {
            *at = skip_space(self.text, *at);
            byte = self.text.get(*at).copied().unwrap_or(0);
        }
        byte
    }

    /// The end of the string at `at`, and whether it has an escape.
    #[inline(always)]
    fn string_end(&self, at: usize) -> Result<(usize, bool), usize> {
        let stop = find_in_string(self.text, at + 1, b'"');
        if self.text.get(stop) == Some(&b'"') {
            return Ok((stop + 1, false));
        }
        Ok((scalar_end(self.text, at).ok_or(self.text.len())?, true))
    }

    /// The end of a number with few digits and no exponent, and its digits if it has no fraction.
    #[inline(always)]
    fn short_number(&self, at: usize) -> Option<(usize, Option<Digits>)> {
        let whole = Digits::at(self.text, at)?;
        let mut end = at + whole.count;
        let has_fraction = self.text[end] == b'.';
        if has_fraction {
            end += 1 + Digits::at(self.text, end + 1)?.count;
        }
        let digits = if has_fraction { None } else { Some(whole) };
        (!matches!(self.text[end], b'e' | b'E')).then_some((end, digits))
    }

    /// Scalars that their node asks nothing of are read in place, in the loops over members and elements.
    #[inline(always)]
    fn value(&mut self, id: Id, mut at: usize, depth: usize) -> Read {
        let node = &self.table[id];
        let (types, end) = match self.peek(&mut at) {
            b'"' => {
                let (end, escaped) = self.string_end(at)?;
                if node.free_types.contains(Types::STRING) {
                    return Ok(end);
                }
                let node = &self.table[node.deciding[Kind::String as usize]];
                if escaped || node.logic.is_some() || !node.allows(Kind::String) {
                    return self.scalar(id, at, end, depth);
                }
                let checked = check::string(node, &self.text[at + 1..end - 1], self.work);
                return checked.map(|()| end).or(Err(end));
            }
            b'{' => return self.container(node.deciding[Kind::Object as usize], at, depth),
            b'[' => return self.container(node.deciding[Kind::Array as usize], at, depth),
            b'n' if self.text[at..].starts_with(b"null") => (Types::NULL, at + 4),
            first @ (b't' | b'f') => {
                // Which of the two it is cannot be predicted, so nothing branches on it.
                let is_false = usize::from(first == b'f');
                let end = at + 4 + is_false;
                if self.text.get(end - 4..end) != Some([b"true", b"alse"][is_false]) {
                    return Err(at);
                }
                (Types::BOOLEAN, end)
            }
            b'1'..=b'9' => match self.short_number(at) {
                Some((end, Some(whole)))
                    if node.free_types.contains(Types::INTEGER)
                        || node.free_integers.contains(&whole.value()) =>
                {
                    return Ok(end);
                }
                Some((end, _)) => (Types::NUMBER, end),
                None => (Types::NUMBER, number_end(self.text, at).ok_or(at)?),
            },
            _ => (Types::NUMBER, number_end(self.text, at).ok_or(at)?),
        };
        if node.free_types.contains(types) {
            return Ok(end);
        }
        self.scalar(id, at, end, depth)
    }

    fn scalar(&mut self, id: Id, at: usize, end: usize, depth: usize) -> Read {
        let kind = Kind::of(self.text[at]);
        let node = &self.table[self.table.deciding(id, kind)];
        if !node.allows(kind) || check::value(node, &self.text[at..end], self.work).is_err() {
            return Err(end);
        }
        match &node.logic {
            Some(logic) => self.logic(logic, at, Some(end), depth),
            None => Ok(end),
        }
    }

    fn container(&mut self, id: Id, at: usize, depth: usize) -> Read {
        let (node, kind) = (&self.table[id], Kind::of(self.text[at]));
        if !node.allows(kind) {
            return Err(at);
        }
        if depth == 0 || node.evidence.is_some() {
            return self.give_up(at);
        }
        if let Some(logic) = &node.logic
            && !node.has_rules_for(kind)
        {
            return self.logic(logic, at, None, depth);
        }
        let end = match kind {
            Kind::Object => self.object(
                node.object.as_deref().unwrap_or_else(|| &ANY_OBJECT),
                at,
                depth - 1,
            )?,
            _ => self.array(node.array.as_deref(), at, depth - 1)?,
        };
        if has_whole_rules(node) && check::value(node, &self.text[at..end], self.work).is_err() {
            return Err(end);
        }
        match &node.logic {
            Some(logic) => self.logic(logic, at, Some(end), depth),
            None => Ok(end),
        }
    }

    fn object(&mut self, rules: &ObjectRules, mut at: usize, depth: usize) -> Read {
        if !is_common(rules) {
            return self.give_up(at);
        }
        let (mut seen, mut count, mut guess) = (0u64, 0, rules.order.first());
        at += 1;
        while self.peek(&mut at) != b'}' || count > 0 {
            let name = if let Some((name, key)) = rules.order.confirm(guess, &self.text[at..]) {
                (at, guess) = (at + key.length, &key.next);
                Some(name)
            } else {
                let name;
                (name, at) = self.key(rules, at)?;
                guess = name.map_or(guess, |name| rules.order.learn(guess, name));
                name
            };
            if let Some(name @ ..64) = name {
                seen |= 1 << name;
            }
            let member = name.and_then(|name| rules.members[name]);
            at = self.value(member.or(rules.additional).unwrap_or(ANY), at, depth)?;
            count += 1;
            match self.peek(&mut at) {
                b',' => at += 1,
                b'}' => break,
                _ => return Err(at),
            }
        }
        if (seen.trailing_ones() as usize) < rules.required || !rules.count.contains(count) {
            return Err(at);
        }
        Ok(at + 1)
    }

    /// The place of the key at `at` among the names, and the end of its colon.
    fn key(&self, rules: &ObjectRules, at: usize) -> Result<(Option<usize>, usize), usize> {
        if self.text.get(at) != Some(&b'"') {
            return Err(at);
        }
        let (mut end, escaped) = self.string_end(at)?;
        let name = if escaped {
            rules.names.find(&check::unquoted(&self.text[at..end]))
        } else {
            rules.names.find(&self.text[at + 1..end - 1])
        };
        if self.peek(&mut end) != b':' {
            return Err(end);
        }
        Ok((name, end + 1))
    }

    fn array(&mut self, rules: Option<&ArrayRules>, mut at: usize, depth: usize) -> Read {
        if rules.is_some_and(|rules| rules.contains.is_some() || rules.unevaluated.is_some()) {
            return self.give_up(at);
        }
        let mut count = 0;
        at += 1;
        if self.peek(&mut at) != b']' {
            loop {
                let element = rules.and_then(|rules| rules.node_for(count));
                at = self.value(element.unwrap_or(ANY), at, depth)?;
                count += 1;
                match self.peek(&mut at) {
                    b',' => at += 1,
                    b']' => break,
                    _ => return Err(at),
                }
            }
        }
        if rules.is_none_or(|rules| rules.count.contains(count)) {
            Ok(at + 1)
        } else {
            Err(at)
        }
    }

    /// `end` is known if the value has been read once already.
    fn logic(&mut self, logic: &Logic, at: usize, mut end: Option<usize>, depth: usize) -> Read {
        if depth == 0 || logic.not.is_some() || !logic.conditions.is_empty() {
            return self.give_up(at);
        }
        let mut furthest = end;
        let mut read = |quick: &mut Self, part| {
            let read = quick.part(part, at, &mut furthest, depth - 1);
            end = end.or(read.ok());
            read.is_ok()
        };
        let fits = logic.all_of.iter().all(|&part| read(self, part))
            && (logic.any_of.is_empty() || logic.any_of.iter().any(|&part| read(self, part)))
            && (logic.one_of.is_empty()
                || logic
                    .one_of
                    .iter()
                    .filter(|&&part| read(self, part))
                    .count()
                    == 1);
        end.filter(|_| fits).ok_or(furthest.unwrap_or(at))
    }

    /// Reads the value at `at` by one part of some logic, whose other parts have read as far as `furthest`.
    fn part(&mut self, id: Id, at: usize, furthest: &mut Option<usize>, depth: usize) -> Read {
        if self.gave_up || self.reread > 4096 + 32 * (furthest.unwrap_or(at) - self.start) {
            return self.give_up(at);
        }
        let read = self.value(id, at, depth);
        let (Ok(reached) | Err(reached)) = read;
        let known = furthest.unwrap_or(at);
        self.reread += 8 + reached.min(known) - at;
        *furthest = Some(reached.max(known));
        read
    }
}

fn has_whole_rules(node: &Node) -> bool {
    node.choices.is_some() || node.array.as_ref().is_some_and(|rules| rules.unique)
}

fn is_common(rules: &ObjectRules) -> bool {
    rules.required <= 64
        && rules.patterns.is_empty()
        && rules.keys.is_none()
        && rules.unevaluated.is_none()
}
