//! What a request asks for, as a dialect reads it.

use crate::json::{Kind, Node, Outline, Tree};
use crate::schema::Language;

/// The outline of a request's last message may take this much memory.
const MESSAGE_MEMORY: usize = 1 << 20;

/// A schema in a request.
#[derive(Clone, Copy)]
pub(crate) struct SchemaSource<'a> {
    pub node: Node<'a>,
    pub language: Language,
}

impl<'a> SchemaSource<'a> {
    /// The first of `nodes` that is there, as a JSON Schema.
    pub fn first_of(nodes: impl IntoIterator<Item = Node<'a>>) -> Option<Self> {
        let node = nodes.into_iter().find(|node| node.exists())?;
        Some(Self {
            node,
            language: Language::JsonSchema,
        })
    }
}

/// A tool that the client runs.
pub(crate) struct OfferedTool<'a> {
    pub name: Node<'a>,
    pub namespace: Option<Node<'a>>,
    pub schema: Option<SchemaSource<'a>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ToolChoice {
    /// The model may call a tool.
    #[default]
    Auto,
    /// It must not.
    None,
    /// It must call some tool.
    Required,
    /// It must call the one that is named.
    Named,
}

#[derive(Default)]
pub(crate) struct Asks<'a> {
    pub model: Option<Node<'a>>,
    pub is_stream: bool,
    pub json: bool,
    pub schema: Option<SchemaSource<'a>>,
    pub tools: Vec<OfferedTool<'a>>,
    /// Whether the model may know of tools that are not listed, such as those that it searches for.
    pub has_unlisted_tools: bool,
    pub tool_choice: ToolChoice,
    /// The names that calls are limited to; empty if there is no such limit.
    pub allowed_tools: Vec<Node<'a>>,
    /// Whether the client expects calls in a form that is not written here, so that none may be added.
    pub has_legacy_calls: bool,
    pub stop_sequences: bool,
    /// The words that the model's turn starts with.
    pub prefill: Vec<u8>,
    /// Whether it is sent only to fill a cache.
    pub wants_no_answer: bool,
    /// Whether it goes on from something that only one provider holds.
    pub names_stored: bool,
    /// Whether the provider adds its reply to something stored, so that it must not be sent twice.
    pub changes_stored: bool,
}

/// The text of the last of `messages` if that is the model's own, in the shape that OpenAI and Anthropic share.
pub(super) fn prefill(messages: Node<'_>) -> Vec<u8> {
    const OUTLINE: Outline = Outline {
        members_of: &["content"],
        elements_of: &[],
    };
    let mut tree = Tree::default();
    let last = messages.elements().last();
    let last = last.and_then(|last| tree.parse_outline(last.raw(), OUTLINE, MESSAGE_MEMORY).ok());
    let Some(message) = last.filter(|message| message.get("role").is("assistant")) else {
        return Vec::new();
    };
    match message.get("content") {
        parts if parts.kind() == Kind::Array => {
            let last = parts.elements().last();
            last.map(|part| part.get("text").text().into_owned())
                .unwrap_or_default()
        }
        text => text.text().into_owned(),
    }
}
