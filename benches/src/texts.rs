//! The cases of plain text.

use std::borrow::Cow;
use std::hint::black_box;
use std::rc::Rc;
use std::sync::LazyLock;

use memchr::memchr;
use memchr::memmem::Finder;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::documents::{self, Layout};
use crate::{Case, Contender, Plan, size_name};

pub type Repair = for<'a> fn(&'a str) -> Option<Cow<'a, str>>;

const JSONHEAL: (&str, Repair) = ("jsonheal", |text| {
    Some(jsonheal::heal(text).ok()?.into_json())
});
const JITER: (&str, Repair) = ("jiter", |text| {
    let mut jiter = jiter::Jiter::new(text.as_bytes());
    jiter
        .next_skip()
        .and_then(|()| jiter.finish())
        .ok()
        .map(|()| text.into())
});
pub const PLAIN: (&str, Repair) = ("plain check", plain_check);
pub const REPAIRERS: &[(&str, Repair)] = &[
    ("llm-json-repair", |text| {
        Some(llm_json_repair::repair(text).into())
    }),
    ("jsonrepair-rs", |text| {
        Some(jsonrepair_rs::jsonrepair(text).ok()?.into())
    }),
];

static FENCE: LazyLock<Finder> = LazyLock::new(|| Finder::new("```"));

/// Parse; else the first fence; else from the first bracket to the last.
pub fn plain_check(text: &str) -> Option<Cow<'_, str>> {
    let parses = |text: &&str| serde_json::from_str::<IgnoredAny>(text).is_ok();
    let fence = || {
        let bytes = text.as_bytes();
        let marker = FENCE.find(bytes)?;
        let start = marker + memchr(b'\n', &bytes[marker..])?;
        let end = start + FENCE.find(&bytes[start..])?;
        Some(text[start..end].trim_ascii()).filter(parses)
    };
    let brackets = || {
        text.get(text.find(['{', '['])?..=text.rfind(['}', ']'])?)
            .filter(parses)
    };
    Some(text)
        .filter(parses)
        .or_else(fence)
        .or_else(brackets)
        .map(Cow::Borrowed)
}

pub fn plans() -> Vec<Plan> {
    let kinds: [(_, _, _, &[_], _); 6] = [
        ("valid, minified", Layout::Minified, false, &[JITER], 2.0),
        ("valid, pretty", Layout::Pretty, false, &[JITER], 2.0),
        ("fenced amid prose", Layout::Pretty, true, &[PLAIN], 2.0),
        (
            "trailing commas",
            Layout::TrailingCommas,
            false,
            REPAIRERS,
            4.0,
        ),
        ("Python dict", Layout::Python, false, REPAIRERS, 4.0),
        ("raw newlines", Layout::RawNewlines, false, REPAIRERS, 4.0),
    ];
    let mut plans: Vec<Plan> = Vec::new();
    for (kind, layout, is_fenced, rivals, goal) in kinds {
        for size in [300, 4 << 10, 64 << 10, 1 << 20] {
            let goal = if size == 300 && goal == 2.0 {
                1.5
            } else {
                goal
            };
            let build = move |name| {
                let (values, mut texts): (Vec<_>, Vec<_>) =
                    documents::many(((1 << 20) / size).max(3), size, layout)
                        .into_iter()
                        .unzip();
                texts
                    .iter_mut()
                    .filter(|_| is_fenced)
                    .for_each(|text| *text = documents::fenced(text));
                case(name, goal, &values, texts, rivals)
            };
            plans.push((
                format!("Text, {kind}, {}", size_name(size)),
                Box::new(build),
            ));
        }
    }
    plans
}

/// A rival takes part only where it gets every document right. Documents that no rival gets right are left out.
fn case(
    name: String,
    goal: f64,
    values: &[Value],
    texts: Vec<String>,
    rivals: &[(&'static str, Repair)],
) -> Case {
    let is_right = |repair: Repair, text: &str, value: &Value| {
        repair(text).is_some_and(|json| {
            json.parse::<Value>()
                .is_ok_and(|repaired| repaired == *value)
        })
    };
    let mut documents: Vec<_> = texts.into_iter().zip(values).collect();
    assert!(
        documents
            .iter()
            .all(|(text, value)| is_right(JSONHEAL.1, text, value)),
        "{name}: jsonheal is wrong"
    );
    documents.retain(|(text, value)| rivals.iter().any(|rival| is_right(rival.1, text, value)));
    let right = rivals.iter().filter(|rival| {
        documents
            .iter()
            .all(|(text, value)| is_right(rival.1, text, value))
    });
    let contenders: Vec<_> = [&JSONHEAL].into_iter().chain(right).collect();
    assert!(
        documents.len() * 2 > values.len() && contenders.len() > 1,
        "{name}: no rival is right"
    );

    // Packed together, the texts are in the cache, as a reply that has just arrived is.
    let packed: &'static str =
        String::from_iter(documents.iter().map(|(text, _)| &text[..])).leak();
    let split = |rest: &mut &'static str, (text, _): &(String, _)| {
        let first;
        (first, *rest) = rest.split_at(text.len());
        Some(first)
    };
    let texts = Rc::new(Vec::from_iter(documents.iter().scan(packed, split)));
    let contender = |&(name, repair): &(_, Repair)| {
        Contender::new(name, &texts, move |text| drop(black_box(repair(text))))
    };
    let contenders = contenders.into_iter().map(contender).collect();
    Case {
        name,
        goal,
        bytes: packed.len(),
        contenders,
    }
}
