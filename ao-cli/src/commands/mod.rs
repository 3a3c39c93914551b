//! The commands. Each defines its arguments, calls the daemon, and prints the reply.

mod adopt;
mod args;
mod attach_exec;
mod board;
mod bridge;
mod bulk;
mod completion;
mod context;
mod doctor;
mod done;
mod for_each_session;
mod help;
mod host;
mod inbox;
mod kill;
mod landing;
mod list;
mod mcp;
mod pin_rename;
mod project;
mod pulls;
mod restore;
mod review;
mod send_output;
mod settings;
mod sleep_switch;
mod spawn;
mod start_stop;
mod status;
mod top;
mod transcript;
mod usage;
mod value_parsers;
mod wait;
mod why_log;

pub(crate) use args::run;
