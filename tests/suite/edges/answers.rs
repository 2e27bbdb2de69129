//! Which value is the answer.

use jsonheal::{Dialect, Finish, Policy};

use super::{assert_each, assert_outcomes, assert_outcomes_under};

#[test]
fn prose_after_the_value() {
    assert_outcomes(
        r#"
        {"a": 1}⏎Note: 5 => {"a": 1}
        {"a": 1}⏎Source: 12 => {"a": 1}
        {"a": 1}⏎- count: 5 => {"a": 1}
        {"a": 1}⏎Count: 5 => refused
        {"a": 1}⏎The limit is 5. => {"a": 1}
        {"a": 1}⏎It took the result 5. => {"a": 1}
        {"a": 1}⏎The result is 5. => refused
        {"a": 5}⏎The result is 5. => {"a": 5}
        {"b": 2, "a" : "x y"}⏎Answer: x y => {"b": 2, "a" : "x y"}
        {"a":5}⏎Answer:⏎5 => {"a":5}
        {"a": 5}⏎Answer:⏎```⏎five⏎``` => refused
        {"a": 1}⏎Answer:⏎six => refused
        {"a": 1}⏎Count:⏎7 => refused
        {"a": 1}⏎Docs: https://example.org => {"a": 1}
        {"a": 1}⏎https://example.org => {"a": 1}
        Use this:⏎{"a": ".."} => {"a": ".."}
        Use this:⏎{"a": "your order"} => {"a": "your order"}
        Use this:⏎{"a": "your name here"} => refused
        ```json⏎{"a": 1}⏎```⏎　Wait, it is 2. => refused
        {"a": 1}⏎　Answer　:　2　 => refused
        {"a": 1}⏎这是结果。不对，应该是二。 => refused
        {"a": 1}⏎好了！（更正：二） => refused
        {"a": 1}⏎これで、完了です。 => {"a": 1}
        "#,
    );
}

#[test]
fn rivals() {
    assert_outcomes(
        r#"
        Look at [3, 4] first.⏎{"a": 1} => {"a": 1}
        The result is [3, 4]⏎{"a": 1} => {"a": 1}
        The result is ["x"]⏎{"a": 1} => refused
        {"a": 1}⏎The result is [3, 4] => refused
        It has {"b": 2} in it.⏎⏎{"a": {"b": 2}} => {"a": {"b": 2}}
        {"b": 2}⏎{"a": {"b": 2}} => refused
        {"a": {"b": 2}}⏎{"b": 2} => refused
        {"a": {"b": 2}}⏎Answer: {"b": 2} => refused
        Eingabe: {"a": {"b": 2}}⏎Es ist {"b": 2} darin. => refused
        It is {"a":1} and so it reads:⏎{"a": 1} => {"a": 1}
        ["\u0061\u0062\u0063\u0064\u0065\u0066"]⏎["abcdef"] => ["\u0061\u0062\u0063\u0064\u0065\u0066"]
        {"a": 1}⏎See [1-3]. => {"a": 1}
        {"a": 1}⏎It lies in [0, 1) always. => {"a": 1}
        {"a": 1}⏎It finished [2024-05-01 12:00] today. => {"a": 1}
        {"a": 1}⏎Try [2, 3] too. => refused
        {"a": 1}⏎```python⏎x = {name}⏎``` => {"a": 1}
        ```python⏎x = {"b": 2}⏎```⏎{"a": 1} => {"a": 1}
        ```python⏎x = {"b": 2}⏎``` => refused
        It has {"b": 2} in it.⏎Then {"a": {"b": 2}} is all. => refused
        "#,
    );
}

#[test]
fn brackets() {
    assert_outcomes(
        r#"
        [+1, +2] => [1, 2]
        [-x] is an option: {"a": 1} => {"a": 1}
        [(1, 2), (3, 4)] => [[1, 2], [3, 4]]
        [('a', 1)] => [["a", 1]]
        [(optional)] is a hint: {"a": 1} => {"a": 1}
        The set {1, 2} is closed.⏎{"a": 1} => {"a": 1}
        {"a": 1}⏎{name => refused
        [red, green]⏎{"a": 1} => refused
        {"a": 1}⏎  [⏎red => refused
        .card { margin: 0 }⏎{"a": 1} => {"a": 1}
        \text{Total: 5}⏎{"a": 1} => {"a": 1}
        x_{i: 5}⏎{"a": 1} => {"a": 1}
          "b": 1,⏎  "items":⏎{"a": 1} => refused
        "b"：1，"items"：{"a": 1} => refused
        Under "items": {"a": 1} => {"a": 1}
         "x",⏎{"a": 1} => refused
        "b": 2 }⏎{"a": 1} => refused
        'b': 2 }⏎{"a": 1} => refused
        x" ]⏎{"a": 1} => refused
        Step 1] is done.⏎{"a": 1} => {"a": 1}
        ```python⏎d["x"]⏎```⏎{"a": 1} => {"a": 1}
        Then:⏎[-1, "a"] => [-1, "a"]
        Then:⏎[(1, "a")] => [[1, "a"]]
        {"a": 1}⏎{-5} => {"a": 1}
        .card {"a": 1} => {"a": 1}
        "b": 1,⏎⇥ "items":⏎{"a": 1} => refused
        "#,
    );
}

#[test]
fn what_follows_the_closer() {
    assert_outcomes(
        r#"
        {"a": 1}, "b": 2} => refused
        {"a": 1}, b: 2 => refused
        {"a": 1}, ... => refused
        {"a": 1}, 5] => refused
        {"a": 1}, as you asked. => {"a": 1}
        {"a": 1}⏎] => refused
        {"a": 1}⏎"b": 2 => refused
        {"a": 1}⏎⏎"a": the count => {"a": 1}
        {"a": 1} // more omitted => refused
        {"a": 1} // one record => {"a": 1}
        ```json⏎{"a": 1}⏎// weitere⏎``` => refused
        ```json⏎{"a": 1} # and so on⏎``` => refused
        {"a": 1}⏎# More notes => {"a": 1}
        ["5" ] wide"] => refused
        ['5' ] wide'] => refused
        ['a'] has the users' names => ["a"]
        ["a"] is the "first" one => ["a"]
        '{"a": 'x'}' => {"a": "x"}
        ```⏎{"a": 1}⏎}⏎``` => {"a": 1}
        {"a": 1}; => {"a": 1}
        {"a": 1}。 => {"a": 1}
        ["a"] then b", "c"] => refused
        {"a": "x"} y"} => refused
        ['a'] then b' ] => refused
        ['a'] then it's done => ["a"]
        "#,
    );
}

#[test]
fn place() {
    assert_outcomes(
        r#"
        (see {"a": 1} above) => refused
        Done (finally): {"a": 1} => {"a": 1}
        Some of them:⏎* {"a": 1} => refused
        person:⏎  address: {"a": 1} => refused
        address: {"a": 1}⏎name: Al => refused
        address:⏎{"a": 1}⏎⏎name: Al => refused
        [Kind of⏎items: {"a": 1} => refused
        Die Liste ist leer und lautet: [] => []
        It is {"a": 1} but I am sorry. => refused
        The result -> {"a": 1} => {"a": 1}
        It is {"a": 1} - as you asked => {"a": 1}
        It is {"a": 1} - 5 => refused
        It is {"a": 1} → 5 => refused
        It is {"a": 1} «sicher» => {"a": 1}
        The numbers are [1, 2] => refused
        Some text⏎[1, 2] => refused
        Use a map, e.g. {"a": 1} => refused
        ```json⏎{"a": 1}⏎That is all. => {"a": 1}
        Adresse: {"a": 1}⏎Name: Al Smith => refused
        address: {"a": 1}⏎city: {"a": 1} => {"a": 1}
        Fine.⏎{"a": 1}; => {"a": 1}
        Fine.⏎{"a": 1}} => {"a": 1}
        Fine.⏎{"a": 1} </json> => {"a": 1}
        Fine.⏎{"a": 1} // one record => {"a": 1}
        It went -> {"a": 1} => refused
        The list follows. [1, 2] => refused
        ```python⏎x = ["b"]⏎```⏎{"a": 1} => {"a": 1}
        ```json⏎Note⏎{"a": 1}⏎``` => {"a": 1}
        <item>{"a": 1}</item> => refused
        "#,
    );
}

#[test]
fn fences_and_tags() {
    assert_outcomes(
        r#"
        ```python⏎s = "```" + x⏎y = {"b": 2}⏎```⏎{"a": 1} => {"a": 1}
        ```python⏎~~~⏎y = {"b": 2}⏎```⏎{"a": 1} => {"a": 1}
        ```python⏎x = 1```⏎{"a": 1} => {"a": 1}
        ```python⏎x = 1⏎  ``` Then:⏎{"a": 1} => {"a": 1}
        It is ~~~ roughly:⏎{"a": 1} => {"a": 1}
        Sure.⏎  ~~~⏎42⏎~~~ => 42
        Sure ~~~⏎42⏎~~~ => refused
        ```python⏎tag = <think>⏎```⏎{"a": 1} => {"a": 1}
        Models write `<think>` first.⏎{"a": 1} => {"a": 1}
        {"a": 1}<|im_end|>Next</think>{"a": 2} => refused
        {"a": oops⏎</think>{"a": 2} => {"a": 2}
        {"a": 1}⏎<think>That was easy.</think> => {"a": 1}
        {"a": 1}<|custom|> => {"a": 1}
        {"a": 1}<|custom|></json> => {"a": 1}
        </think></think></think></think></think></think></think></think>{"a": 1} => {"a": 1}
        </think></think></think></think></think></think></think></think></think>{"a": 1} => refused
        ```json⏎42 => 42
        "It says \"no => refused
        "It says⏎no => refused
        "#,
    );
}

#[test]
fn a_value_in_a_sentence_has_at_most_300_bytes_of_prose() {
    let outcome = |prose: usize| {
        let filler = "x".repeat(prose - r#"It is  and "#.len());
        let reply = format!(r#"<think>Hm.</think>It is {{"a": 1}} and {filler}"#);
        jsonheal::heal(&reply).is_ok()
    };
    assert_eq!((outcome(300), outcome(301)), (true, false));
}

#[test]
fn a_value_from_the_request_counts_only_when_it_stands_apart() {
    let request = br#"{"messages": [{"content": "Check {\"a\": 1}"}], "response_format": {"type": "json_object"}}"#;
    let policy = Policy::default().for_request(Dialect::OpenAiChat, request);
    assert_outcomes_under(
        &policy.unwrap().unwrap(),
        r#"
        It is {"a": 1} indeed. => refused
        Answer: {"a": 1} => refused
        Answer:⏎  {"a": 1} => {"a": 1}
        Fine.⏎{"a": 1} => {"a": 1}
        "#,
    );
}

#[test]
fn prefills() {
    assert_each(
        r#"
        [1|, 2] => , 2]
        [1,|] => refused
        [1|,] => ]
        ['a'|, 2] => refused
        ["a\|d"] => refused
        [|[1] => refused
        [|[1], 'a'] => [1], "a"]
        [|"a" => "a"]
        [|⏎</think>{"a": 1} => refused
        [1] says:⏎|{"a": 1} => {"a": 1}
        {x} is:⏎|{"a": 1} => {"a": 1}
        "#,
        |case| {
            let (prefill, reply) = case.split_once('|').unwrap();
            let healed = Policy::default()
                .with_prefill(prefill)
                .heal(reply, Finish::Stop);
            healed.map_or("refused".into(), |healed| healed.to_string())
        },
    );
}

#[test]
fn without_a_finish_reason_only_a_bare_number_may_lack_its_end() {
    assert_each(
        r#"
        12 => refused
        12⏎ => 12
        true => true
        [12] => [12]
        ```json⏎12 => refused
        "#,
        |reply| {
            let healed = Policy::default().heal(reply, Finish::Unstated);
            healed.map_or("refused".into(), |healed| healed.to_string())
        },
    );
}

#[test]
fn reasons() {
    assert_each(
        r#"
        "It says \"no\" and => cut-off
        "It says⏎no => no-json
        "It" says no => no-json
        ["a" + b] => not-a-value
        ["a b " => cut-off
        {"a": 1}, "b": 2} => ambiguous
        {"a": 1} ... => placeholder
        ```json⏎{oops}⏎``` => missing-value
        ```json⏎[oops]⏎``` => no-json
        "#,
        |reply| jsonheal::heal(reply).unwrap_err().reason().to_string(),
    );
}
