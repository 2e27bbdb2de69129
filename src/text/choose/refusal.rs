//! A rejection whose offset still counts from the start of the prefill.

use crate::mismatch::Mismatch;
use crate::rejection::{Fault, Rejection};

pub(in crate::text) enum Refusal {
    Fault(Fault),
    Mismatch(Box<Mismatch>, usize),
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl Refusal {
    #[cold]
    pub fn into_rejection(self, text: &[u8], prefill: usize) -> Rejection {
        let rejection = match self {
            Self::Fault(fault) => Rejection::from(Fault {
                offset: fault.offset.saturating_sub(prefill),
                ..fault
            }),
            Self::Mismatch(mismatch, offset) => {
                Rejection::of_mismatch(*mismatch, offset.saturating_sub(prefill))
            }
        };
        rejection.with_raw(&text[prefill..])
    }
}
