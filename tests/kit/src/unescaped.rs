//! Realistic strings, written with their quotes, line breaks or backslashes not escaped.

use serde_json::{Value, json};

use crate::Dice;

/// The lines of one string come from one of these.
const KINDS: &[&[&str]] = &[
    &[
        r#"print("hello")"#,
        r#"printf("%d\n", n);"#,
        r#"lines = text.split("\n")"#,
        r"cols = line.split('\t')",
        r"path = path.replace('\\', '/')",
        r"f.write(row + '\n')",
        r"print('It\'s done')",
        r#"s = "say \"hi\"""#,
        r#"d = {"a": 1, "b": [2, 3]}"#,
        r#"names = ["Al", "Bo"]"#,
        r#"print("a", "b")"#,
        r#"if x == "": return"#,
        r#"msg = "Hi " + name + "!""#,
        r#"<a href="/x" class="btn">Go</a>"#,
        "\treturn total",
        "for i in range(3):",
        "u = next(items)",
    ],
    &[
        r"SELECT * FROM t WHERE name LIKE 'tmp\_%'",
        r#"SELECT "id", "name" FROM "users";"#,
        r"UPDATE t SET name = 'O\'Brien'",
        r"WHERE note = E'a\nb'",
        "ORDER BY 1;",
    ],
    &[
        r#"echo -e "a\tb" > out.tsv"#,
        r"echo 'it'\''s'",
        r#"printf "%s\n" "$x""#,
        r"sed 's/\(a\)/\1\n/' file",
        r"find . -name \*.rs -exec wc {} \;",
        r"tr '\n' ' '",
        r#"grep -E "^\s+" log"#,
        r"make \",
        r#"cd "$HOME" && ls"#,
    ],
    &[
        r"^\d{3}-\w+$",
        r"\bcat\b",
        r"\s*\n\s*",
        r#"[^\"]+\d"#,
        r"\(\d+\)\t",
        r"^[a-z\_]+$",
        r"\\\w+",
        r"\.(png|jpg)$",
        r"\/api\/\d+",
    ],
    &[
        r"$\frac{1}{2} \times 4$",
        r"Let \(x \neq 0\) and \(\theta = \pi\).",
        r"\[ \boxed{42} \]",
        r"$\nu = \beta \to \infty$",
        r"\begin{pmatrix} 1 \\ 2 \end{pmatrix}",
        r"\left( a \right) \text{ cm}",
        r"$\nabla f \cdot \tau$",
        r#"Schr\"odinger's $\psi$"#,
        r"$max\_len$ is 50\%",
        "So the answer is 4.",
    ],
    &[
        r"C:\Users\tom\notes.txt",
        r"D:\temp\new",
        r"C:\Program Files\Tool\bin",
        r#"Open "C:\temp" now"#,
        r"C:\Logs\",
    ],
    // Apart from those, since a drive path, `\n` and a relative path spell one longer path.
    &[
        r"src\__init__.py",
        r"..\lib\test\run.bat",
        r"\\server\share\report",
        r"docs\beta\new",
    ],
    &[
        r#"She said "no", then left."#,
        r#""Wait," he said, "not yet.""#,
        r#"He called it "fine"."#,
        r#"Options: "yes", "no""#,
        r#"A 27" monitor"#,
        r#""Why?""#,
        "It's the teachers' room.",
        r#"他说"你好"就走了"#,
    ],
];

/// A value, and its text with one kind of character or several left as they are in every string.
pub fn value(dice: &mut Dice) -> (Value, String) {
    let raw = dice.pick(&["\"", "\n\t", "\\", "\"\n\t", "\"\\", "\n\t\\", "\"\n\t\\"]);
    let (first, second) = (string(dice), string(dice));
    let (a, b) = (written(&first, raw), written(&second, raw));
    match dice.below(5) {
        0 => (json!({"code": first}), format!("{{\"code\": {a}}}")),
        1 => (json!([first]), format!("[{a}]")),
        2 => (
            json!({"text": first, "n": 1}),
            format!("{{\n  \"text\": {a},\n  \"n\": 1\n}}"),
        ),
        3 => (
            json!({"a": first, "b": second}),
            format!("{{\"a\": {a}, \"b\": {b}}}"),
        ),
        _ => (json!([first, second]), format!("[\n  {a},\n  {b}\n]")),
    }
}

fn string(dice: &mut Dice) -> String {
    let kind = dice.pick(KINDS);
    let lines: Vec<_> = (0..=dice.below(3)).map(|_| dice.pick(kind)).collect();
    lines.join("\n")
}

fn written(string: &str, raw: &str) -> String {
    let mut text = String::from('"');
    for character in string.chars() {
        if raw.contains(character) {
            text.push(character);
        } else {
            let quoted = json!(character).to_string();
            text.push_str(&quoted[1..quoted.len() - 1]);
        }
    }
    text + "\""
}
