//! The messages that wait for an agent, as its session's events add them up.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Cause, Change, Delivery, Message, Queued};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MessageQueue {
    pub last_id: u64,
    pub waiting: Vec<Queued>,
    /// The message that may have been typed, and so is never typed again.
    pub sending: Option<Queued>,
    pub uncertain: usize,
    /// The id of the last message that became uncertain, in any launch.
    #[serde(default)]
    pub last_uncertain: u64,
    /// Who sent each pending message, since its typing is their doing.
    pub senders: BTreeMap<u64, Cause>,
}

impl MessageQueue {
    pub fn apply(&mut self, change: &Change, cause: &Cause) {
        match change {
            Change::MessageQueued { message } => {
                self.last_id = self.last_id.max(message.id);
                self.senders.insert(message.id, cause.clone());
                self.waiting
                    .insert(if message.is_prompt { 0 } else { self.waiting.len() }, *message);
            }
            Change::MessageMoved { message_id, delivery } => {
                let place = self.waiting.iter().position(|message| message.id == *message_id);
                let moved = place.map(|place| self.waiting.remove(place)).or(self.sending.take());
                match delivery {
                    Delivery::Queued => drop(self.waiting.splice(..0, moved)),
                    Delivery::Sending => self.sending = moved,
                    Delivery::Uncertain => {
                        (self.uncertain, self.last_uncertain) = (self.uncertain + 1, *message_id)
                    }
                    Delivery::Delivered | Delivery::Confirmed => {}
                }
                if !matches!(delivery, Delivery::Queued | Delivery::Sending) {
                    self.senders.remove(message_id);
                }
            }
            Change::AgentLaunching { .. } => self.uncertain = 0,
            Change::SessionTerminated { .. } => {
                *self = Self { last_id: self.last_id, ..Self::default() }
            }
            _ => {}
        }
    }

    pub fn pending(&self) -> usize {
        self.waiting.len() + usize::from(self.sending.is_some())
    }

    /// The entry that the next message gets.
    pub fn entry(&self, message: &Message) -> Queued {
        Queued {
            id: self.last_id + 1,
            is_prompt: false,
            when_idle: message.when_idle,
            is_raw: message.raw,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::{fixture::*, record::Record};

    fn queued(id: u64) -> Change {
        Change::MessageQueued { message: Queued { id, is_prompt: id == 3, ..Queued::default() } }
    }

    fn moved(message_id: u64, delivery: Delivery) -> Change {
        Change::MessageMoved { message_id, delivery }
    }

    fn waiting(record: &Record) -> Vec<u64> {
        record.messages.waiting.iter().map(|message| message.id).collect()
    }

    #[test]
    fn the_first_prompt_goes_before_messages_sent_while_starting() {
        assert_eq!(waiting(&after(spawned(), [queued(1), queued(2), queued(3)])), [3, 1, 2]);
    }

    #[test]
    fn only_a_message_that_was_certainly_not_typed_returns_to_the_queue() {
        let sending = after(running(), [queued(1), queued(2), moved(1, Delivery::Sending)]);
        assert_eq!(waiting(&after(sending.clone(), [moved(1, Delivery::Queued)])), [1, 2]);
        let lost = after(sending, [moved(1, Delivery::Uncertain)]);
        assert_eq!(
            (waiting(&lost), lost.messages.uncertain, lost.messages.sending),
            (vec![2], 1, None)
        );
    }
}
