//! The limits on the daemon's memory and descriptors.
