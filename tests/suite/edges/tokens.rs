//! How the tokens of a value read.

use super::assert_outcomes;

#[test]
fn closers() {
    assert_outcomes(
        r#"
        {"a": "say "no" to it" => refused
        {"a": "plain" => {"a": "plain"}
        {'a': 1, "b": "x" => {"a": 1, "b": "x"}
        {"a": "x\d" => {"a": "x\\d"}
        {"a": (1, [2, 3] => refused
        ```json⏎{"a": "x"⏎``` "y"} => refused
        ```json⏎{"a": "x"⏎``` y} => refused
        {"a": 1⏎``` => {"a": 1}
        {"a": 1⏎```⏎more => refused
        "#,
    );
}

#[test]
fn comments() {
    assert_outcomes(
        r#"
        {"a": 1 // ...⏎} => refused
        {"a": 1 // rest of them⏎} => refused
        {"a": 1 // "b": 2⏎} => refused
        {"a": "x"// 5" wide⏎} => refused
        {"a": "x"// a "b" c⏎} => {"a": "x"⏎}
        {"a": 7 // 2⏎} => refused
        {"a": 7 //⏎} => {"a": 7 ⏎}
        {'a': 'x'// 5' wide⏎} => refused
        {'a': 'x'// it's wide⏎} => {"a": "x"⏎}
        "#,
    );
}

#[test]
fn quotes() {
    assert_outcomes(
        r#"
        {＂a＂: 1} => {"a": 1}
        ["a "b", "c"] => refused
        ["a" + b] => refused
        ["use "</b>" here"] => ["use \"</b>\" here"]
        ["x <a href="">y</a>"] => ["x <a href=\"\">y</a>"]
        ["a ""b"] => refused
        ["a" "b"] => ["a", "b"]
        ["a " "b"] => refused
        ["a" 5] => refused
        ["a"⏎5] => ["a",⏎5]
        ["say "a", then stop"] => ["say \"a\", then stop"]
        {"a": "x" "b": 1} => {"a": "x", "b": 1}
        {"a": "x"⏎ b: 1} => {"a": "x",⏎ "b": 1}
        {"a": "one, "b": two"} => refused
        {"a": "it reads "b": two"} => {"a": "it reads \"b\": two"}
        ["say "a " now"] => refused
        ["say "a"b now"] => refused
        ["他说"你好"吧"] => ["他说\"你好\"吧"]
        ["他说"好"吧"] => refused
        ["12"x3"] => ["12\"x3"]
        ["12"×3"] => ["12\"×3"]
        ["12": 3"] => refused
        ['the users' names'] => ["the users' names"]
        ['the users'. names'] => refused
        ["„Hallo" sagte er"] => ["„Hallo\" sagte er"]
        ["„Hallo " sagte er"] => refused
        [“a", “b”] => ["a", "b"]
        [“a", b”] => refused
        {"a": "x”,⏎“b”} => refused
        {"a": "say " => refused
        {"a": "x"⏎ and on"} => refused
        ["the users". names"] => refused
        "#,
    );
}

#[test]
fn backslashes() {
    assert_outcomes(
        r#"
        ['it\'s \d'] => refused
        ["\xZ1"] => ["\\xZ1"]
        ["\xaZ"] => ["\\xaZ"]
        ["\u{41}"] => refused
        ["\033[0m"] => refused
        ["it\'s \d"] => refused
        ["l\'eau"] => ["l'eau"]
        ["a\'b"] => refused
        ["\'s"] => refused
        {"a\_": 1} => refused
        {"a\_b_c": 1} => refused
        ["\d", "one\nTwo"] => ["\\d", "one\nTwo"]
        ["\d", "src\temp"] => refused
        ["\d", "a\\n b"] => refused
        ["\d", "a\\b"] => ["\\d", "a\\b"]
        ["\d", "C:\n"] => refused
        ["\d", "C:\\Temp"] => ["\\d", "C:\\Temp"]
        ["C:\dir?\tom"] => refused
        ["1:\dir\tom"] => refused
        ["\begin{cases} a \\ b \end{cases}"] => ["\\begin{cases} a \\\\ b \\end{cases}"]
        ["\begin{cases} a \\[2pt] b \end{cases}"] => ["\\begin{cases} a \\\\[2pt] b \\end{cases}"]
        ["\\x \begin{cases} a \end{cases}"] => refused
        ["\frac{1}{2} a\\b"] => refused
        ['a \'b\' c'] => ["a 'b' c"]
        ["\d", "a\tB"] => ["\\d", "a\tB"]
        ["\d", "x = 'a\nB'"] => refused
        ["\d", "it's\nIt's"] => ["\\d", "it's\nIt's"]
        ["d\'a"] => refused
        ["C:\Users\.git\temp"] => ["C:\\Users\\.git\\temp"]
        "#,
    );
}

#[test]
fn latex() {
    assert_outcomes(
        r#"
        ["\frac{1}{2}⏎a\nB"] => refused
        ["\frac{1}{2} x \ne y\nB"] => refused
        ["\frac{1}{2} x \ne y"] => ["\\frac{1}{2} x \\ne y"]
        ["\frac{1}{2} x \ne =y"] => refused
        ["\frac{1}{2} x\ne y"] => refused
        ["\frac{1}{2} x\neq y"] => ["\\frac{1}{2} x\\neq y"]
        ["x \neq y"] => ["x \\neq y"]
        ["x \ne y"] => ["x \ne y"]
        ["$$x \ne y$$"] => ["$$x \\ne y$$"]
        ["$$\nu + \frac{1}{2}$$"] => refused
        ["\(\nu\)"] => ["\\(\\nu\\)"]
        ["\[x\nu\]"] => refused
        ["\text{a}"] => ["\\text{a}"]
        ["\tan(x)"] => ["\\tan(x)"]
        ["\text(x)"] => ["\text(x)"]
        ["\tan x"] => ["\tan x"]
        ["\frac{1}{2} \nicefrac{1}{2}"] => refused
        ["\frac{1}{2} \nice day"] => ["\\frac{1}{2} \nice day"]
        ["\frac{1}{2} a\nB"] => ["\\frac{1}{2} a\nB"]
        ["\frac{1}{2} a\nice"] => refused
        ["$\fancy{x}\alpha$"] => ["$\\fancy{x}\\alpha$"]
        ["$\fX\alpha$"] => refused
        ["a \alpha b\nC"] => ["a \\alpha b\nC"]
        ["dir\alpha\nC"] => refused
        ["..\alpha\nC"] => refused
        ["a \quux b\nC"] => refused
        ["a \quux{b}\nC"] => ["a \\quux{b}\nC"]
        ["\(x\)\nC"] => ["\\(x\\)\nC"]
        ["\(xy\)\nC"] => refused
        ["\(1\.5\)\nC"] => refused
        ["Schr\"odinger \frac{1}{2}"] => refused
        ["\"a\" \frac{1}{2}"] => ["\"a\" \\frac{1}{2}"]
        ["a\" \frac{1}{2}"] => ["a\" \\frac{1}{2}"]
        ["$\nu$."] => ["$\\nu$."]
        ["$\nu$是"] => ["$\\nu$是"]
        ["$a\nu $b"] => ["$a\nu $b"]
        ["$a\nu $ b"] => ["$a\nu $ b"]
        ["$ a\nu $ b"] => ["$ a\\nu $ b"]
        ["$a\nu=$ b"] => ["$a\nu=$ b"]
        ["say "a" $\\pi$"] => refused
        ["$\\pi$⏎b"] => ["$\\pi$\nb"]
        ["\\vec{v}⏎b"] => ["\\vec{v}\nb"]
        ["\\(\\pi\\)⏎b"] => ["\\(\\pi\\)\nb"]
        ["$\\pi$ '\\n'⏎b"] => refused
        ["$\\x$⏎b"] => refused
        ["\\pi⏎b"] => refused
        ["a ⇥imes b"] => refused
        ["a ⇥ext{b}"] => refused
        ["a ⇥ext b"] => ["a \text b"]
        ["a ␌rac{1}{2}"] => refused
        ["a ␈eta"] => refused
        ["a ␍ight)"] => refused
        ["$\\pi$ \\n⏎b"] => refused
        ["\\(a\nu\\)\frac{1}{2}"] => ["\\(a\\nu\\)\\frac{1}{2}"]
        ["{\"o} \frac{1}{2}"] => refused
        "#,
    );
}
