//! What the supervisor needs from the outside world: somewhere to run agents, somewhere for them
//! to work, and a forge to watch.
//!
//! The supervisor may die between any two calls, or in the middle of one, and another then makes
//! the same call again. So every method that changes something can be repeated, and takes "already
//! done" as success. The supervisor may also drop a call's future at any await.
//!
//! Structs here may gain fields. Build them with `new` or `Default`, then set what you know.
//! Enums may gain variants: answer one that you do not know with an error. A method that a later
//! release adds will have a default.
//!
//! An error's code matters only where a method names one.

mod forge;
mod landing;
mod machine;
mod runtime;
mod standby;
mod terminal;
mod workspace;

/// The attribute that an `impl` of a port needs.
pub use async_trait::async_trait;
pub use forge::*;
pub use landing::*;
pub use machine::*;
pub use runtime::*;
pub use standby::{SetupFiles, StandbyPlace};
pub use terminal::*;
pub use workspace::*;
