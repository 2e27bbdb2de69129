//! The LaTeX commands that begin like an escape of JSON, so that `\frac` parses as a form feed and `rac`.

/// How sure it is that a backslash and a word are a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Command {
    /// No text has the control character followed by the rest of this word.
    Certain,
    /// It may as well be a line break or a tab before a word, as `\nu` and `\text` may.
    Possible,
}

const CERTAIN: &str = "backslash bar because begin beta bibitem big bigcap bigcup bigg biggl \
    biggr bigl bigodot bigoplus bigotimes bigr bigstar bigvee bigwedge binom blacksquare bmod \
    boldsymbol bot bowtie boxed breve bullet fbox flat footnote forall frac frown nabla \
    newcommand newline newpage noindent nolimits nonumber notin renewcommand rho right \
    rightarrow rightharpoonup rightleftharpoons tanh textbf textcolor textit textrm textsc \
    textsf textstyle texttt therefore theta tilde times triangle triangleq";

const POSSIBLE: &str = "bf bm bold bra ncong ne neg neq nexists ngeq ngtr ni nleq nless nmid \
    node norm not nparallel nrightarrow nsim nsubseteq nu rangle rbrace rbrack rceil ref rfloor \
    rm rvert tag tan tau tbinom text tfrac to top tt";

/// No command is longer.
pub(super) const LONGEST_COMMAND: usize = 20;

/// The command that `text`, which follows a backslash, starts with.
#[inline]
pub(crate) fn command_at(text: &[u8]) -> Option<Command> {
    if let Some(&[first, second, third]) = text.first_chunk()
        && STARTS[letter(first)][letter(second)] >> third_letter(third) & 1 == 0
    {
        return None;
    }
    look_up(text)
}

/// Whether `text`, which follows a backslash and may go on, can still turn out to start with a command.
pub(crate) fn may_start_command(text: &[u8]) -> bool {
    match *text {
        [] | [_] => true,
        [_, second, ..] if !second.is_ascii_lowercase() => false,
        [first, second] => STARTS[letter(first)][letter(second)] != 0,
        [first, second, third, ..] => {
            STARTS[letter(first)][letter(second)] >> third_letter(third) & 1 == 1
        }
    }
}

#[cold]
fn look_up(text: &[u8]) -> Option<Command> {
    let letters = text.iter().take(LONGEST_COMMAND);
    let word = &text[..letters
        .take_while(|byte| byte.is_ascii_alphabetic())
        .count()];
    let lists = |list: &str| {
        let list = list.as_bytes();
        memchr::memmem::find_iter(list, word).any(|at| {
            (at == 0 || list[at - 1] == b' ')
                && list.get(at + word.len()).is_none_or(|&next| next == b' ')
        })
    };
    if word.len() < 2 || !word[1].is_ascii_lowercase() {
        None
    } else if lists(CERTAIN) {
        Some(Command::Certain)
    } else {
        lists(POSSIBLE).then_some(Command::Possible)
    }
}

/// A letter's place in the alphabet, from 1. Other bytes share these places, which only costs a look-up.
const fn letter(byte: u8) -> usize {
    byte as usize % 32
}

/// The same, with 0 for the space, digit or punctuation after a command of two letters.
const fn third_letter(byte: u8) -> usize {
    if byte.is_ascii_lowercase() {
        letter(byte)
    } else {
        0
    }
}

/// For the first two letters of each command, a bit for its third. This rules out most words at once.
static STARTS: [[u32; 32]; 32] = {
    let mut table = [[0; 32]; 32];
    let lists = [CERTAIN.as_bytes(), POSSIBLE.as_bytes()];
    let mut nth = 0;
    while nth < lists.len() {
        let (list, mut at) = (lists[nth], 0);
        while at < list.len() {
            if at == 0 || list[at - 1] == b' ' {
                let third = if at + 2 < list.len() {
                    list[at + 2]
                } else {
                    b' '
                };
                table[letter(list[at])][letter(list[at + 1])] |= 1 << third_letter(third);
            }
            at += 1;
        }
        nth += 1;
    }
    table
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_command_is_found_and_no_longer_word() {
        for (list, command) in [(CERTAIN, Command::Certain), (POSSIBLE, Command::Possible)] {
            for word in list.split(' ') {
                assert!(word.len() < LONGEST_COMMAND);
                assert_eq!(command_at(word.as_bytes()), Some(command), "{word}");
                assert_eq!(command_at(format!("{word}{{x").as_bytes()), Some(command));
                assert_eq!(command_at(format!("{word}zz").as_bytes()), None, "{word}");
            }
        }
    }
}
