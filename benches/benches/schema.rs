//! Valid replies under a schema as pydantic writes it, beside a validator and a typed parser; and a costly refusal.

use std::borrow::Cow;
use std::hint::black_box;
use std::time::{Duration, Instant};

use fastrand::Rng;
use jsonheal::{Finish, Policy, Schema};
use jsonheal_benches::{median, size_name, time};
use jsonheal_kit::schemas::{bad_expression, expression};
use jsonschema::json::JsonText;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const TIME_PER_ROW: Duration = Duration::from_millis(1200);
/// Enough distinct replies that the branch predictor cannot learn them.
const BYTES_PER_ROUND: usize = 512 << 10;
const WORDS: [&str; 12] = [
    "blue", "steel", "hinge", "for", "the", "cabinet", "large", "Málaga", "spare", "a", "delivery",
    "kit",
];

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Order<'a> {
    id: u64,
    status: Status,
    #[serde(borrow)]
    customer: Customer<'a>,
    #[serde(borrow)]
    lines: Vec<Line<'a>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Open,
    Shipped,
    BackOrdered,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Customer<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow)]
    company: Option<Text<'a>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Line<'a> {
    #[serde(borrow)]
    description: Cow<'a, str>,
    quantity: u32,
    unit_price: f64,
    status: Status,
    taxable: bool,
    #[serde(borrow)]
    note: Option<Text<'a>>,
}

/// serde borrows a `Cow` only where it is a field itself.
#[derive(Serialize, Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

fn schema() -> Value {
    let model = |title: &str, properties: Value| {
        let required = Vec::from_iter(properties.as_object().expect("an object").keys());
        json!({
            "title": title, "type": "object", "additionalProperties": false,
            "properties": properties, "required": required,
        })
    };
    let optional = json!({"anyOf": [{"type": "string"}, {"type": "null"}]});
    let status = json!({"$ref": "#/$defs/Status"});
    let mut order = model(
        "Order",
        json!({
            "id": {"type": "integer"}, "status": status, "customer": {"$ref": "#/$defs/Customer"},
            "lines": {"type": "array", "items": {"$ref": "#/$defs/Line"}},
        }),
    );
    order["$defs"] = json!({
        "Status": {"type": "string", "enum": ["open", "shipped", "back_ordered"]},
        "Customer": model("Customer", json!({"name": {"type": "string"}, "company": optional})),
        "Line": model("Line", json!({
            "description": {"type": "string"}, "quantity": {"type": "integer", "minimum": 1},
            "unit_price": {"type": "number"}, "status": status, "taxable": {"type": "boolean"},
            "note": optional,
        })),
    });
    order
}

fn words(rng: &mut Rng, most: usize) -> Cow<'static, str> {
    let words = (0..rng.usize(2..=most)).map(|_| WORDS[rng.usize(..WORDS.len())]);
    Vec::from_iter(words).join(" ").into()
}

fn status(rng: &mut Rng) -> Status {
    [Status::Open, Status::Shipped, Status::BackOrdered][rng.usize(..3)]
}

fn line(rng: &mut Rng) -> Line<'static> {
    let note = match rng.usize(..10) {
        0 => Some(format!("{}\n\"{}\"", words(rng, 8), words(rng, 3)).into()),
        1..5 => Some(words(rng, 12)),
        _ => None,
    };
    Line {
        description: words(rng, 6),
        quantity: rng.u32(1..200),
        unit_price: f64::from(rng.u32(1..50_000)) / 100.0,
        status: status(rng),
        taxable: rng.bool(),
        note: note.map(Text),
    }
}

/// A reply of about `size` bytes.
fn reply(rng: &mut Rng, size: usize, write: fn(&Order) -> String) -> String {
    let mut order = Order {
        id: rng.u64(..1_000_000),
        status: status(rng),
        customer: Customer {
            name: words(rng, 2),
            company: rng.bool().then(|| Text(words(rng, 3))),
        },
        lines: vec![line(rng)],
    };
    loop {
        let text = write(&order);
        if text.len() + 70 >= size {
            return text;
        }
        let missing = (size - text.len()).div_ceil(300);
        order.lines.extend((0..missing).map(|_| line(rng)));
    }
}

/// Each contender's median speed in MB/s. They take turns, so that noise falls on all alike.
fn race<const N: usize>(replies: &[String], contenders: [&dyn Fn(&str) -> bool; N]) -> [f64; N] {
    let (start, mut rounds) = (Instant::now(), Vec::new());
    while rounds.len() < 11 || start.elapsed() < TIME_PER_ROW {
        rounds.push(contenders.map(|accepts| {
            time(|| assert!(replies.iter().all(|reply| accepts(black_box(reply)))))
        }));
    }
    let bytes: usize = replies.iter().map(String::len).sum();
    std::array::from_fn(|nth| {
        bytes as f64 / median(rounds.iter().map(|round| round[nth])).as_secs_f64() / 1e6
    })
}

fn main() {
    let policy = Policy::default().with_schema(Schema::new(&schema()).expect("a schema"));
    let validator = jsonschema::options_for::<JsonText>().build(&schema());
    let validator = validator.expect("a schema");
    let ours = |reply: &str| black_box(policy.heal(reply, Finish::Stop)).is_ok();
    let validated = |reply: &str| {
        JsonText::parse(reply.as_bytes()).is_ok_and(|document| validator.is_valid(document.root()))
    };
    let parsed = |reply: &str| black_box(sonic_rs::from_str::<Order>(reply)).is_ok();

    println!("| Reply | jsonheal, MB/s | Beside `jsonschema` | Beside typed `sonic-rs` |");
    println!("|---|--:|--:|--:|");
    let compact: fn(&Order) -> String = |order| serde_json::to_string(order).expect("JSON");
    let indented: fn(&Order) -> String = |order| serde_json::to_string_pretty(order).expect("JSON");
    for (layout, write) in [("compact", compact), ("indented", indented)] {
        for size in [300, 4 << 10, 64 << 10] {
            let rng = &mut Rng::with_seed(1);
            let replies = (0..BYTES_PER_ROUND / size).map(|_| reply(rng, size, write));
            let [ours, validated, parsed] =
                race(&Vec::from_iter(replies), [&ours, &validated, &parsed]);
            let (size, first, second) = (size_name(size), ours / validated, ours / parsed);
            println!("| {size}, {layout} | {ours:.0} | {first:.2}× | {second:.2}× |");
        }
    }

    rlimit::Resource::AS
        .set(1 << 30, 1 << 30)
        .expect("a cap on memory");
    let reply = bad_expression(40);
    let refuse = || {
        let policy = Policy::default().with_schema(Schema::new(&expression()).expect("a schema"));
        assert!(policy.heal(&reply, Finish::Stop).is_err());
    };
    let taken = median((0..11).map(|_| time(refuse)));
    println!(
        "\nA recursive union 40 deep is compiled and refused in {taken:.0?}, under a cap of 1 GB."
    );
}
