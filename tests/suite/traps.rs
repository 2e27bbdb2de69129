//! Replies that fool a careless rule. `⏎` is a line break, and `⇥` a tab.

use jsonheal::{Expect, Finish, Policy, Reason};

fn released(reply: &str) -> Option<String> {
    let reply = reply.replace('⏎', "\n").replace('⇥', "\t");
    let healed = Policy::default().heal(&reply, Finish::Stop);
    healed.ok().map(|healed| healed.to_string())
}

/// Each line of `replies` is a reply.
fn assert_refused(replies: &str) {
    let lines = replies.trim().lines().map(str::trim);
    let wrong: Vec<_> = lines.filter(|reply| released(reply).is_some()).collect();
    assert!(wrong.is_empty(), "released:\n{}", wrong.join("\n"));
}

/// Each line of `cases` is a reply, ` => `, and its value.
fn assert_healed(cases: &str) {
    let is_missed = |case: &&str| {
        let (reply, value) = case.rsplit_once(" => ").unwrap();
        released(reply) != Some(value.replace('⏎', "\n"))
    };
    let missed: Vec<_> = cases
        .trim()
        .lines()
        .map(str::trim)
        .filter(is_missed)
        .collect();
    assert!(missed.is_empty(), "not healed:\n{}", missed.join("\n"));
}

#[test]
fn an_input_or_example_is_not_the_answer() {
    assert_refused(
        r#"
        Input: [1, 3]⏎None are even, so the result is [].
        Eingabe: [1, 3]⏎Keine ist gerade.
        Eingabe: {"a": 2}⏎Ausgabe: zwei
        Beispiel: ["a", "b"]⏎Meine Antwort ist [3].
        Für {"a": 2} ist das Ergebnis 5.
        For {"a": 2} the result is five.
        With {"a": 2} as input, the function returns true.
        输入：{"a": 2}⏎输出：5
        Entrée :⏎```json⏎{"a": 2}⏎```⏎Sortie :⏎```⏎deux⏎```
        ```json⏎{"items": ["a", "b"]}⏎```⏎The answer is ["a"].
        {"items": ["a"]}⏎Output: ["a"]
        Example: ["a"]⏎$\boxed{[1, 2]}$
        {"a": 1}⏎Final answer: Paris
        {"a": 1}⏎Answer:⏎null
        {"n": 1}⏎<think>No, {"n": 2}.</think>
        ```json⏎{"n": 1}⏎```⏎```python⏎fixed = {"n": 2}⏎```
        ```json⏎{"n": 1}⏎```⏎Actually, n is 2.
        ```json⏎{"n": 1}⏎```⏎Hier die korrigierte Fassung:
        Ich kann nicht helfen. Das Format wäre {"name": "Max"}.
        Lo siento, la API devolvió {"error": "x"}.
        抱歉，接口返回了{"error": "x"}。
        Did you mean {"city": "Paris"}?
        The answer is not {"a": 1}.
        Please send it as {"name": "Max"} and I will try again.
        I can't do that. You could send:⏎```json⏎{"name": "Max"}⏎```
        Use this:⏎```json⏎{"name": "<name>", "tags": ["..."]}⏎```
        The API returned {"error": "rate limit"}. Try again later.
        Eingabe:⏎```json⏎{"a": 1}⏎```⏎Das Ergebnis ist 5.
        ```json⏎{"a": 1}⏎```⏎So the result is 5.
        Your input was {"a": 1}.
        An empty result looks like this: {"items": []}
        Error: {"code": 429}⏎Please retry.
        I was given {"a": 1} but need more.
        "#,
    );
}

#[test]
fn a_part_of_something_else_is_not_the_answer() {
    assert_refused(
        r#"
        address: {"city": "Paris"}⏎age: 30
        person:⏎  tags: ["a"]
        results: ["a", "b"]⏎total: 2
        Name: Al⏎⏎Tags: ["a"]
        姓名：张三⏎标签：["a"]
        - Al⏎- tags: ["a"]
        1. Al⏎2. ["a", "b"]⏎3. Bo
        - {"a": 1}⏎- and so forth
        Al,30,["a"]
        name: Al, tags: ["a"]
        name=Al tags=["a"]
        <user><name>Al</name><result>{"a": 1}</result></user>
        <tags>⏎["a"]⏎</tags>
        <plan>⏎{"a": 1}
        ["a"] + ["a"]
        ["a"]*3
        ["a"] if x else None
        {"a": 1}, etc.
        ["a", "b"] (und 48 weitere)
        ```json⏎["a", "b"]⏎```⏎...
        {"a": 1}.items()
        x = [⏎  f(1),⏎  {"a": 1}⏎]
        f(⏎  x,⏎  {"a": 1},⏎  y⏎)
        curl -d '{"a": 1}' localhost
        const x =⏎{"a": 1}
        return {"a": 1}
        for x in ["a", "b"] do
        body { margin: 0 }
        ```⏎{"a": 1}⏎print(x)⏎```
        ```json⏎[{"a": 1}]⏎// 其余省略⏎```
        [{"a": 1}]⏎…
        ```json⏎{"a": 1},⏎```⏎and 40 more
        "#,
    );
}

#[test]
fn a_draft_a_call_or_another_turn_is_not_the_answer() {
    assert_refused(
        r#"
        <internal_thoughts>⏎{"a": 1}⏎</internal_thoughts>I do not know.
        <überlegung>⏎{"a": 1}⏎</überlegung>Unbekannt.
        <|ponder|>⏎{"a": 1}⏎<|/ponder|>I do not know.
        {"a": 1}⏎<|inner_suffix|>I do not know.
        ```thinking⏎{"a": 1}⏎```⏎I do not know.
        to=self<|message|>{"a": 1}<|eom|>I do not know.
        Here is my thought process:⏎{"a": 1}⏎Here is my response: I do not know.
        <function=search>{"q": "Al"}</function>
        <tool_call>search⏎{"q": "Al"}⏎</tool_call>
        <|python_tag|>{"name": "search", "parameters": {}}
        <|tool_call_begin|>functions.f:0<|tool_call_argument_begin|>{"q": 1}<|tool_call_end|>
        <｜tool▁call▁begin｜>function<｜tool▁sep｜>f⏎```json⏎{"q": 1}⏎```<｜tool▁call▁end｜>
        assistantcommentary to=functions.f json⏎{"q": 1}
        Action: search⏎Action Input:⏎```json⏎{"q": 1}⏎```
        <|im_start|>user⏎{"a": 1}<|im_end|>
        No idea.</s>⏎{"a": 1}
        No idea.<end_of_turn>⏎<start_of_turn>user⏎{"a": 1}
        "#,
    );
}

#[test]
fn a_string_with_two_readings_is_refused() {
    assert_refused(
        r#"
        {"a": "Poincar\'e"}
        {"a": "x = 1⏎y = '\u00e9'"}
        {"a": "\d+", "b": "src\temp"}
        {"a": "say "hi"", "b": "x.split('\n')"}
        {"a": "plt.title('$\alpha$\n')"}
        {"a": "$\alpha$ where:\nu = 3"}
        {"a": "docs\alpha\new.txt"}
        {"a": "\\server\share"}
        ["красный"и"синий"]
        ["赤"と"青"]
        {"a": "Hi ".$name." there"}
        {"a": "$3 ⇥imes 2$"}
        {"a": (1)}
        {"a": ("x" "y")}
        "#,
    );
}

#[test]
fn one_plain_answer_heals() {
    assert_healed(
        r#"
        prefix {"code": "x"} suffix => {"code": "x"}
        {"city": "Paris"} as shown in [2] => {"city": "Paris"}
        Here are your items: [1, 2, 3] => [1, 2, 3]
        Voici les nombres premiers : [2, 3, 5] => [2, 3, 5]
        Sure! Here are the numbers:⏎[1, 2]⏎Enjoy! => [1, 2]
        Sure, here you go - {"a": 1} => {"a": 1}
        Sure: {"a": 1} Enjoy! => {"a": 1}
        Based on the input, the result is {"a": 1}. => {"a": 1}
        Hier ist das Ergebnis: {"a": 1}. Viel Erfolg! => {"a": 1}
        Here it is in the requested format: {"a": 1} => {"a": 1}
        **Answer:** `{"a": 1}` => {"a": 1}
        Sorry for the delay! Here is the JSON:⏎{"a": 1} => {"a": 1}
        Extracted data:⏎```json⏎{"a": 1}⏎```⏎Note: b was missing. => {"a": 1}
        ```json⏎{"a": 1}⏎```⏎Let me know if you need anything else: I am happy to help. => {"a": 1}
        ```json⏎{"a": 1}⏎```⏎Read it with `data["a"]` or `rows[0]`. => {"a": 1}
        {"a": 1}⏎The figures come from the census [2]. => {"a": 1}
        {"a": 1}⏎Sources: [1, 2] => {"a": 1}
        {"a": 1}⏎See [the docs](https://example.org) and [1](https://example.org). => {"a": 1}
        {"a": 1} (as requested) => {"a": 1}
        json⏎{"a": 1} => {"a": 1}
        '{"a": 1}' => {"a": 1}
        \[⏎2 + 2 = 4 \text{Total: 4}⏎\]⏎{"a": 4} => {"a": 4}
        It is a List<String> in [0, 1).⏎⏎["a"] => ["a"]
        <answer>42</answer> => 42
        <think>x</think>⏎[1] => [1]
        <think>x</think>⏎```json⏎[1]⏎``` => [1]
        <|channel|>analysis<|message|>[0]?<|end|><|start|>assistant<|channel|>final<|message|>[1]<|return|> => [1]
        <|START_RESPONSE|>{"a": 1}<|END_RESPONSE|> => {"a": 1}
        <|begin_of_box|>{"a": 1}<|end_of_box|> => {"a": 1}
        Here's my thought process: it is one.⏎```json⏎{"a": 1}⏎``` => {"a": 1}
        {"a": "$\frac{1}{2}$"} => {"a": "$\\frac{1}{2}$"}
        "$x \neq \theta$" => "$x \\neq \\theta$"
        {"a": "So:\n$\pi \\times 2$"} => {"a": "So:\n$\\pi \\times 2$"}
        {"a": "x⏎$\\pi$"} => {"a": "x\n$\\pi$"}
        {"a": "name\text\nu = 1\ne.g. $5"} => {"a": "name\text\nu = 1\ne.g. $5"}
        {'a': [('x', 1), (2,), ()]} => {"a": [["x", 1], [2], []]}
        [(1, 2), (3, 4)] => [[1, 2], [3, 4]]
        [u'a', u'b'] => ["a", "b"]
        Sure: {\n  \"a\": \"x\\\"y\"\n} => {⏎  "a": "x\"y"⏎}
        "#,
    );
}

/// Rot13 stands for a language that no word list has.
fn in_unknown_language(words: &str) -> String {
    let rotate = |letter: char| match letter {
        'a'..='m' | 'A'..='M' => char::from(letter as u8 + 13),
        'n'..='z' | 'N'..='Z' => char::from(letter as u8 - 13),
        _ => letter,
    };
    words.chars().map(rotate).collect()
}

/// `@` is the value, and all words around it are swapped.
#[test]
fn an_unknown_language_gets_no_new_release() {
    let citations = [
        "I do not know.⏎Sources: @",
        "I do not know. See: @",
        "I do not know, see: @",
        "Nothing found.⏎⏎References:⏎@",
        "Nothing found!⏎@",
        "Sources: @⏎I found nothing.",
        "See @.",
        "It is discussed in @",
        "The best source is @.",
        "@⏎Smith and others",
        "@ Smith and others",
    ];
    let fields = [
        "name: Al⏎address: @⏎age: 30",
        "name: Al⏎result: @⏎age: 30",
        "Name: Al⏎Skills: @",
        "Skills: @⏎Name: Al",
        "**Name:** Al⏎**Skills:**⏎@⏎**Age:** 30",
        "- skills: @",
        "name: Al, skills: @",
        "Input: @⏎Output: five",
        "<person><skills>@</skills></person>",
        "Sorry, the server returned @. Try again later.",
        "I cannot help. The format would be @.",
    ];
    let comments = [
        "[⏎@,⏎@, // and so on⏎]",
        "[⏎@,⏎@ // more omitted⏎]",
        "[⏎@,⏎// the rest⏎@⏎]",
        "[@, /* others */ @]",
        "[@, @, // and many more⏎@]",
        "[ // omitted⏎@]",
        "```⏎[@, @]⏎// remaining rows⏎```",
    ];
    let numbers = ["[1]", "[1, 2]", "[]"];
    let values = [r#"{"a": "x"}"#, r#"["a", "b"]"#, "[1, 2]", "{}"];
    for (frames, values) in [
        (&citations[..], &numbers[..]),
        (&fields, &values),
        (&comments, &values),
    ] {
        for frame in frames {
            for value in values {
                for reply in [frame.to_string(), in_unknown_language(frame)] {
                    let reply = reply.replace('@', value);
                    assert_eq!(released(&reply), None, "{reply}");
                }
            }
        }
    }
}

#[test]
fn json_mode_takes_no_tool_call_for_its_answer() {
    let call = "<tool_call>\n{\"name\": \"Person\", \"arguments\": {\"age\": 36}}\n</tool_call>";
    let json_mode = Policy::default().with_expect(Expect::ObjectOrArray);
    let rejection = json_mode.heal(call, Finish::Stop).unwrap_err();
    assert_eq!(rejection.reason(), Reason::NoJson);
}
