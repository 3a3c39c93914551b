//! What goes over a link: many streams in one, frames and folders on a stream, and the calls.

mod calls;
mod frames;
mod mux;
mod parcels;

pub(crate) use calls::*;
pub(crate) use frames::{read_frame, write_frame};
pub(crate) use mux::Mux;
pub use mux::Stream;
pub(crate) use parcels::{Archive, receive_parcel};
