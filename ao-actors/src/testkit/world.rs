//! The path that every call to a fake port takes: through its traps, to the shared state.

use std::fmt;

use ao_core::{Error, Result, SessionId};
use tokio::sync::watch;

use super::{
    state::State,
    trap::{Action, Call, Moment, Spy, Trap},
};

#[derive(Clone, Default)]
pub(super) struct World(watch::Sender<State>);

impl World {
    pub(super) fn read<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(&self.0.borrow())
    }

    pub(super) fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut answer = None;
        self.0.send_modify(|state| answer = Some(change(state)));
        answer.expect("the change was made")
    }

    pub(super) async fn until<T>(&self, answer: impl Fn(&State) -> Option<T>) -> T {
        let mut changes = self.0.subscribe();
        loop {
            if let Some(answer) = self.read(&answer) {
                return answer;
            }
            changes.changed().await.expect("this is the sender");
        }
    }

    /// A call whose effect is had at once, between its traps.
    pub(super) async fn call<T>(
        &self,
        call: Call,
        session: Option<&SessionId>,
        effect: impl FnOnce(&mut State) -> Result<T>,
    ) -> Result<T> {
        self.run_traps(Moment::Before, call, session).await?;
        let answer = self.change(effect);
        self.run_traps(Moment::After, call, session).await.and(answer)
    }

    /// A call that waits for its answer. It has no way to fail, so a failure only delays it.
    pub(super) async fn watch<T>(
        &self,
        call: Call,
        session: Option<&SessionId>,
        answer: impl Fn(&State) -> Option<T>,
    ) -> T {
        let _ = self.run_traps(Moment::Before, call, session).await;
        let answer = self.until(answer).await;
        let _ = self.run_traps(Moment::After, call, session).await;
        answer
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// A [`Trap`] that is set. Dropping it takes the trap away, and lets go of the calls that hang in it.
#[derive(Debug)]
#[must_use = "the trap is taken away when this is dropped"]
pub struct Armed {
    world: World,
    number: u64,
}

impl Armed {
    pub(super) fn new(world: World, trap: Trap) -> Self {
        let number = world.change(|state| {
            state.last_trap += 1;
            state.traps.insert(state.last_trap, (trap, 0));
            state.last_trap
        });
        Self { world, number }
    }

    /// How many calls it has caught.
    pub fn count(&self) -> usize {
        self.world.read(|state| state.traps[&self.number].1)
    }

    /// Waits until it has caught this many calls.
    pub async fn caught(&self, calls: usize) {
        self.world.until(|state| (state.traps[&self.number].1 >= calls).then_some(())).await;
    }
}

impl Drop for Armed {
    fn drop(&mut self) {
        // A spy may own anything, so it is dropped outside the world's lock.
        drop(self.world.change(|state| state.traps.remove(&self.number)));
    }
}

impl World {
    /// Runs the traps that are set for this moment of the call, oldest first.
    pub(super) async fn run_traps(
        &self,
        moment: Moment,
        call: Call,
        session: Option<&SessionId>,
    ) -> Result<()> {
        // A real port awaits, which is where other work gets in and where its future is dropped.
        tokio::task::yield_now().await;
        let mut number = 0;
        while let Some((next, action)) = self.next_trap(number + 1, moment, call, session) {
            number = next;
            let message = format!("a trap caught the call {call:?}");
            match action {
                Action::Fail => return Err(Error::new(call.code(), message).hint("drop the trap")),
                Action::Hang => {
                    self.until(|state| (!state.traps.contains_key(&number)).then_some(())).await;
                }
                Action::Panic => std::panic::resume_unwind(Box::new(message)),
                Action::Spy(Spy(spy)) => session.into_iter().for_each(&*spy),
            }
        }
        Ok(())
    }

    fn next_trap(
        &self,
        from: u64,
        moment: Moment,
        call: Call,
        session: Option<&SessionId>,
    ) -> Option<(u64, Action)> {
        self.change(|state| {
            let (number, (trap, count)) =
                state.traps.range_mut(from..).find(|(_, (trap, count))| {
                    (trap.call, trap.moment) == (call, moment)
                        && trap.session.as_ref().is_none_or(|only| Some(only) == session)
                        && !(trap.is_once && *count > 0)
                })?;
            *count += 1;
            Some((*number, trap.action.clone()))
        })
    }
}
