//! The runtime against real tmux. Each test has its own data folder, and so its own server.
#![allow(clippy::unwrap_used)]

mod attaching;
mod child_programs;
mod faults;
mod fixture;
mod jobs;
mod launching;
mod leaks;
mod messages;

use std::{process::ExitCode, time::Duration};

use ao_runtime_tmux::Subreaper;
use fixture::Fixture;
use libtest_mimic::{Arguments, Trial};

fn main() -> ExitCode {
    let subreaper = ao_runtime_tmux::subreaper();
    if let Some(code) = child_programs::run(&subreaper) {
        return code;
    }
    let areas = [
        attaching::trials,
        faults::trials,
        jobs::trials,
        launching::trials,
        leaks::trials,
        messages::trials,
    ];
    let trials = areas.iter().flat_map(|trials| trials(&subreaper)).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// Lists a module's tests. Those under `either` run both with the subreaper and without.
#[macro_export]
macro_rules! trials {
    (
        either: [$($either:ident),* $(,)?],
        subreaper: [$($(#[$system:meta])* $only:ident),* $(,)?] $(,)?
    ) => {
        pub(crate) fn trials(subreaper: &ao_runtime_tmux::Subreaper) -> Vec<libtest_mimic::Trial> {
            let area = module_path!().trim_start_matches("tmux::");
            vec![
                $($crate::trial(area, stringify!($either), None, $either),)*
                $($crate::trial(area, stringify!($either), Some(subreaper), $either),)*
                $($(#[$system])* $crate::trial(area, stringify!($only), Some(subreaper), $only),)*
            ]
        }
    };
}

fn trial(
    area: &str,
    name: &str,
    subreaper: Option<&Subreaper>,
    test: impl AsyncFnOnce(&mut Fixture) + Send + 'static,
) -> Trial {
    let name =
        format!("{area}::{name}{}", if subreaper.is_none() { "::with_shell_wrapper" } else { "" });
    let subreaper = subreaper.cloned();
    Trial::test(name, move || {
        let mut fixture = Fixture::new(subreaper);
        fixture::block_on(async {
            tokio::time::timeout(Duration::from_secs(180), test(&mut fixture)).await
        })
        .map_err(|_| "the test hung".into())
    })
}
