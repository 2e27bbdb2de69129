//! How each family of models writes a call. Adding a family takes one entry here.
//!
//! A pattern is tokens with spaces between them, and white space may stand between any two. A token is literal text,
//! `?text` that may be left out, or a slot: `$name` of the tool, `$key` and `$type` of an argument, or `$any` word.

pub(super) struct Family {
    /// Its first token is the family's marker.
    pub start: &'static str,
    pub body: Body,
    pub end: &'static str,
}

pub(super) enum Body {
    /// An object with a name and arguments, or a list of such objects.
    CallObjects,
    /// The arguments, as a JSON object.
    Arguments,
    /// One element for each argument, with its raw value.
    Elements(Element),
}

pub(super) struct Element {
    pub start: &'static str,
    pub end: &'static str,
    /// Whether the template puts a line break on each side of the value.
    pub pads_value: bool,
}

const fn family(start: &'static str, body: Body, end: &'static str) -> Family {
    Family { start, body, end }
}

const fn elements(start: &'static str, end: &'static str) -> Body {
    Body::Elements(Element {
        start,
        end,
        pads_value: false,
    })
}

const QWEN_PARAMETERS: Body = Body::Elements(Element {
    start: "<parameter= $key >",
    end: "</parameter>",
    pads_value: true,
});
const DSML_INVOKE: &str = "<｜DSML｜ invoke name=\" $name \" >";
const DSML_INVOKE_END: &str = "</｜DSML｜ invoke>";

/// The first entry whose start and body both match is taken.
pub(super) const FAMILIES: &[Family] = &[
    // Hermes, and Qwen 2.5 and 3
    family("<tool_call>", Body::CallObjects, "</tool_call>"),
    // Qwen3-Coder
    family("<function= $name >", QWEN_PARAMETERS, "</function>"),
    // GLM
    family(
        "<tool_call> $name",
        elements("<arg_key> $key </arg_key> <arg_value>", "</arg_value>"),
        "</tool_call>",
    ),
    // Llama
    family("<|python_tag|>", Body::CallObjects, ""),
    family("<function= $name >", Body::Arguments, "</function>"),
    // Mistral
    family("[TOOL_CALLS]", Body::CallObjects, ""),
    family(
        "[TOOL_CALLS] $name [CALL_ID] $any [ARGS]",
        Body::Arguments,
        "",
    ),
    family("[TOOL_CALLS] $name ?[ARGS]", Body::Arguments, ""),
    // DeepSeek V3, V3.1, and V3.2 and later
    family(
        "<｜tool▁call▁begin｜> function <｜tool▁sep｜> $name ```json",
        Body::Arguments,
        "``` <｜tool▁call▁end｜>",
    ),
    family(
        "<｜tool▁call▁begin｜> $name <｜tool▁sep｜>",
        Body::Arguments,
        "<｜tool▁call▁end｜>",
    ),
    family(DSML_INVOKE, Body::Arguments, DSML_INVOKE_END),
    family(
        DSML_INVOKE,
        elements(
            "<｜DSML｜ parameter name=\" $key \" string=\" $type \" >",
            "</｜DSML｜ parameter>",
        ),
        DSML_INVOKE_END,
    ),
    // Kimi K2 and K3
    family(
        "<|tool_call_begin|> $name : $any <|tool_call_argument_begin|>",
        Body::Arguments,
        "<|tool_call_end|>",
    ),
    family(
        "<|open|> call tool=\" $name \" index=\" $any \" <|sep|>",
        elements(
            "<|open|> argument key=\" $key \" type=\" $type \" <|sep|>",
            "<|close|> argument <|sep|>",
        ),
        "<|close|> call <|sep|>",
    ),
    // gpt-oss, with the tool in either place, and with its special tokens stripped
    family(
        "<|channel|> commentary to= $name ?<|constrain|> ?json <|message|>",
        Body::Arguments,
        "?<|call|>",
    ),
    family(
        "<|start|> assistant to= $name <|channel|> commentary ?<|constrain|> ?json <|message|>",
        Body::Arguments,
        "?<|call|>",
    ),
    family(STRIPPED_CHANNEL_CALL, Body::Arguments, ""),
    // MiniMax, and others who write `invoke`
    family(
        "<invoke name=\" $name \" >",
        elements("<parameter name=\" $key \" >", "</parameter>"),
        "</invoke>",
    ),
    // Gemma 4
    family("<|tool_call> call: $name", Body::Arguments, "<tool_call|>"),
];

/// It is plain words, so it counts only where it ends gpt-oss's reasoning.
pub(super) const STRIPPED_CHANNEL_CALL: &str = "assistantcommentary to= $name ?json";

/// What stands before a run of calls, or around one.
pub(super) const SECTION_STARTS: &[&str] = &[
    "<tool_call>",
    "<tool_calls>",
    "<function_calls>",
    "<minimax:tool_call>",
    "<｜tool▁calls▁begin｜>",
    "<｜DSML｜ tool_calls>",
    "<｜DSML｜ function_calls>",
    "<|tool_calls_section_begin|>",
    "<|open|> tools <|sep|>",
    "<|start|> assistant",
];

pub(super) const SECTION_ENDS: &[&str] = &[
    "</tool_call>",
    "</tool_calls>",
    "</function_calls>",
    "</minimax:tool_call>",
    "<｜tool▁calls▁end｜>",
    "</｜DSML｜ tool_calls>",
    "</｜DSML｜ function_calls>",
    "<|tool_calls_section_end|>",
    "<|close|> tools <|sep|>",
    "<|close|> message <|sep|>",
    "<|python_end|>",
];

/// Gemma writes this in place of each quote.
pub(super) const QUOTE_TOKEN: &str = "<|\"|>";
