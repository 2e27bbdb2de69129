//! Patterns, with bounds on their memory and their work.
//!
//! A schema does not say whether JavaScript or Python will read its patterns, so a string matches if it does in either.

mod alphabet;
mod syntax;

use std::borrow::Cow;
use std::sync::Mutex;

use fancy_regex::{CompileError, RegexBuilder};
use regex_automata::Input;
use regex_automata::hybrid::dfa::{self, DFA};
use regex_automata::nfa::thompson::pikevm::PikeVM;
use regex_automata::nfa::thompson::{self, WhichCaptures};

use self::alphabet::Alphabet;
use self::syntax::{Reading, Translation, translate};
use super::work::Work;

const MAX_SOURCE_BYTES: usize = 16 << 10;
const MAX_AUTOMATON_BYTES: usize = 2 << 20;
/// Most matches need few backtracks, and are charged for no more.
const FEW_BACKTRACKS: usize = 500;
const MAX_BACKTRACKS: usize = 100_000;
/// The least room for the states of one lazy automaton.
const CACHE_BYTES: usize = 16 << 10;
const CACHE_BYTES_PER_STATE: usize = 128;
/// A class such as `\p{L}` takes this much while it is read, and far more time if its case is folded. Counting that as
/// memory bounds the time that a schema takes to compile.
const CLASS_BYTES: usize = 4 << 10;
const FOLDED_CLASS_BYTES: usize = 64 << 10;

pub(crate) struct Pattern {
    pub source: Box<str>,
    /// With all that its caches may grow to.
    pub memory: usize,
    ascii: Matcher,
    /// The other reading, if it differs and is not too large.
    unicode: Option<Matcher>,
}

pub(crate) enum PatternError {
    Invalid,
    TooLarge,
}

enum Matcher {
    Regular(Box<Regular>),
    Backtracking(Box<Backtracking>),
}

struct Regular {
    /// What the automata read, if not UTF-8.
    alphabet: Option<Alphabet>,
    dfa: DFA,
    /// For the strings on which the lazy automaton gives up.
    fallback: PikeVM,
    /// One cache is kept. A thread that finds it taken makes its own.
    cache: Mutex<Option<dfa::Cache>>,
}

struct Backtracking {
    brief: fancy_regex::Regex,
    patient: fancy_regex::Regex,
    /// Whether it passes over the string a fixed number of times between backtracks.
    is_linear: bool,
}

impl Pattern {
    pub fn new(source: &str) -> Result<Self, PatternError> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(PatternError::TooLarge);
        }
        let ascii = translate(source, Reading::Ascii);
        let unicode = translate(source, Reading::Unicode);
        let class_bytes = if ascii.ignores_case {
            FOLDED_CLASS_BYTES
        } else {
            CLASS_BYTES
        };
        let reading = ascii.classes * class_bytes;
        if reading > 2 * MAX_AUTOMATON_BYTES {
            return Err(PatternError::TooLarge);
        }
        let (matcher, memory) = Matcher::new(&ascii)?;
        let mut pattern = Self {
            source: source.into(),
            memory: size_of::<Self>() + memory + reading + source.len(),
            ascii: matcher,
            unicode: None,
        };
        if unicode.regex != ascii.regex {
            match Matcher::new(&unicode) {
                Ok((matcher, memory)) => {
                    pattern.unicode = Some(matcher);
                    pattern.memory += memory;
                }
                // Nothing is kept, but the time that it took must count towards the schema's limit.
                Err(_) => pattern.memory += MAX_AUTOMATON_BYTES / 2,
            }
        }
        Ok(pattern)
    }

    pub fn matches(&self, text: &[u8], work: &mut Work) -> bool {
        if self.ascii.matches(text, work) {
            return true;
        }
        let unicode = self.unicode.as_ref();
        unicode.is_some_and(|unicode| !text.is_ascii() && unicode.matches(text, work))
    }
}

impl Matcher {
    /// A matcher, and its memory.
    fn new(translation: &Translation) -> Result<(Self, usize), PatternError> {
        if translation.irregular_parts == 0 {
            let (regular, memory) = Regular::new(&translation.regex)?;
            return Ok((Self::Regular(regular.into()), memory));
        }
        let (backtracking, memory) = Backtracking::new(translation)?;
        Ok((Self::Backtracking(backtracking.into()), memory))
    }

    fn matches(&self, text: &[u8], work: &mut Work) -> bool {
        if !work.afford(2 + text.len() / 4) {
            return false;
        }
        match self {
            Self::Regular(regular) => regular.matches(text, work),
            Self::Backtracking(backtracking) => backtracking.matches(text, work),
        }
    }
}

impl Regular {
    fn new(regex: &str) -> Result<(Self, usize), PatternError> {
        let pattern = regex_syntax::parse(regex).map_err(|_| PatternError::Invalid)?;
        let (alphabet, pattern) = match Alphabet::of(&pattern) {
            Some((alphabet, pattern)) => (Some(alphabet), pattern),
            None => (None, pattern),
        };
        // The limit is on the builder, which takes some times the memory of its result.
        let config = thompson::Config::new()
            .utf8(alphabet.is_none())
            .which_captures(WhichCaptures::Implicit)
            .nfa_size_limit(Some(2 * MAX_AUTOMATON_BYTES));
        let nfa = thompson::Compiler::new()
            .configure(config)
            .build_from_hir(&pattern);
        let nfa = nfa.map_err(|error| match error.size_limit() {
            Some(_) => PatternError::TooLarge,
            None => PatternError::Invalid,
        })?;
        let cache_bytes =
            CACHE_BYTES + (CACHE_BYTES_PER_STATE * nfa.states().len()).min(MAX_AUTOMATON_BYTES / 2);
        // The cache counts the lengths of its vectors, which may be half their capacities.
        let automata = nfa.memory_usage() + 2 * cache_bytes;
        let memory = size_of::<Self>() + automata + alphabet.as_ref().map_or(0, Alphabet::memory);
        let config = dfa::Config::new()
            .cache_capacity(cache_bytes)
            .skip_cache_capacity_check(true)
            .unicode_word_boundary(true)
            .minimum_cache_clear_count(Some(1))
            .minimum_bytes_per_state(Some(nfa.states().len().max(10)));
        let dfa = DFA::builder().configure(config).build_from_nfa(nfa.clone());
        let regular = Self {
            alphabet,
            dfa: dfa.map_err(|_| PatternError::TooLarge)?,
            fallback: PikeVM::new_from_nfa(nfa).map_err(|_| PatternError::Invalid)?,
            cache: Mutex::default(),
        };
        Ok((regular, memory))
    }

    fn matches(&self, text: &[u8], work: &mut Work) -> bool {
        let text = &*match &self.alphabet {
            Some(alphabet) => alphabet.translate(text),
            None => Cow::Borrowed(text),
        };
        let input = Input::new(text).earliest(true);
        let found = match self.cache.try_lock() {
            Ok(mut kept) => {
                let cache = kept.get_or_insert_with(|| self.dfa.create_cache());
                self.dfa.try_search_fwd(cache, &input)
            }
            Err(_) => self
                .dfa
                .try_search_fwd(&mut self.dfa.create_cache(), &input),
        };
        if let Ok(found) = found {
            return found.is_some();
        }
        // An anchored pattern has few of its states alive at once, and another may have them all.
        let nfa = self.fallback.get_nfa();
        let share = if nfa.is_always_start_anchored() {
            64
        } else {
            4
        };
        work.afford((text.len() + 1).saturating_mul(1 + nfa.states().len() / share))
            && (self.fallback).is_match(&mut self.fallback.create_cache(), input)
    }
}

impl Backtracking {
    fn new(translation: &Translation) -> Result<(Self, usize), PatternError> {
        // The engine does not tell its memory. It has an automaton, with a cache, for each stretch between irregular
        // parts, so the least limit on their size with which it builds is an upper bound.
        let stretches = 2 * translation.irregular_parts + 1;
        let build = |automaton_bytes, backtracks| {
            RegexBuilder::new(&translation.regex)
                .backtrack_limit(backtracks)
                .delegate_size_limit(automaton_bytes)
                .delegate_dfa_size_limit(CACHE_BYTES)
                .build()
        };
        let mut automaton_bytes = 4 << 10;
        while automaton_bytes * stretches <= 2 * MAX_AUTOMATON_BYTES {
            match build(automaton_bytes, FEW_BACKTRACKS) {
                Ok(brief) => {
                    let patient = build(automaton_bytes, MAX_BACKTRACKS);
                    let backtracking = Self {
                        brief,
                        patient: patient.map_err(|_| PatternError::Invalid)?,
                        is_linear: translation.regex.starts_with('^') && !translation.repeats_group,
                    };
                    return Ok((
                        backtracking,
                        2 * stretches * (automaton_bytes + CACHE_BYTES),
                    ));
                }
                Err(fancy_regex::Error::CompileError(error)) if is_too_large(&error) => {
                    automaton_bytes *= 4;
                }
                Err(_) => return Err(PatternError::Invalid),
            }
        }
        Err(PatternError::TooLarge)
    }

    fn matches(&self, text: &[u8], work: &mut Work) -> bool {
        let text = String::from_utf8_lossy(text);
        let quadratic = text.len().saturating_mul(text.len()) / 64;
        if !work.afford(FEW_BACKTRACKS / 8 + if self.is_linear { 0 } else { quadratic }) {
            return false;
        }
        if let Ok(found) = self.brief.is_match(&*text) {
            return found;
        }
        if work.afford(MAX_BACKTRACKS / 8 + quadratic)
            && let Ok(found) = self.patient.is_match(&*text)
        {
            return found;
        }
        work.use_up();
        false
    }
}

fn is_too_large(error: &CompileError) -> bool {
    match error {
        CompileError::InnerError(error) => error.size_limit().is_some(),
        CompileError::DfaBuildError(..) => true,
        _ => false,
    }
}
