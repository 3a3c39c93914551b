//! The far end of a link: `ao bridge`.

mod calls;
mod server;
mod state;
mod visit;

pub use server::Bridge;
pub use visit::Visit;
