//! Those who follow a response while it is read: its progress, its previews and its items.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures::{Stream, StreamExt};

use super::progress::Progress;
use crate::gate::{Gate, Status};
use crate::healer::Preview;
use crate::item::ItemUpdate;

/// The finished items of an answer, from [`HealStream::with_items`](crate::HealStream::with_items) or
/// [`ChainRequest::with_items`](crate::ChainRequest::with_items).
///
/// It ends with the verdict. The items since the last [`ItemUpdate::Discarded`] are then exactly those of the released
/// answer, and there are none if it failed. It reads nothing itself, so the response must be polled beside it.
#[derive(Debug)]
#[must_use = "a stream does nothing unless it is polled"]
pub struct Items(UnboundedReceiver<ItemUpdate>);

impl Stream for Items {
    type Item = ItemUpdate;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<ItemUpdate>> {
        self.0.poll_next_unpin(cx)
    }
}

pub(crate) type ShowPreview = Arc<dyn Fn(Preview<'_>) + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Onlookers {
    pub progress: Option<Progress>,
    pub previews: Option<ShowPreview>,
    items: Option<UnboundedSender<ItemUpdate>>,
    /// Whether items have been sent that only a release makes good.
    has_open_items: bool,
    /// How much had been generated at the last preview.
    previewed: usize,
}

impl Onlookers {
    pub fn add_items(&mut self) -> Items {
        let (sender, receiver) = unbounded();
        self.items = Some(sender);
        Items(receiver)
    }

    /// Tells each of them what the gate has gained.
    #[inline]
    pub fn update(&mut self, gate: &mut Gate) {
        if let Some(progress) = &self.progress {
            progress.set(gate.bytes_read(), gate.bytes_generated());
        }
        if let Some(show) = &self.previews
            && self.previewed < gate.bytes_generated()
            && let Some(preview) = gate.preview()
        {
            show(preview);
            self.previewed = gate.bytes_generated();
        }
        if let Some(sender) = &self.items {
            for update in gate.take_items() {
                self.has_open_items = update != ItemUpdate::Discarded;
                // Whoever has dropped the items wants no more.
                let _ = sender.unbounded_send(update);
            }
            self.has_open_items &= gate.status() != Status::Released;
        }
    }

    /// Has the gate keep items, if they are wanted.
    pub fn prepare(&self, gate: &mut Gate) {
        if self.items.is_some() {
            gate.keep_items();
        }
    }
}

/// A response that is dropped before its verdict has failed too.
impl Drop for Onlookers {
    fn drop(&mut self) {
        if let Some(sender) = self.items.as_ref().filter(|_| self.has_open_items) {
            let _ = sender.unbounded_send(ItemUpdate::Discarded);
        }
    }
}
