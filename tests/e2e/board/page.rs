//! The page, in real Chromium. The scenes are scripts in `tests/board/scenes`.

use std::{env, path::PathBuf};

use ao_tests::{Call, Lab};

use super::{in_repo, installed, see_through};
use crate::agents::puppet_lab;

pub(crate) struct Browser(PathBuf);

impl Browser {
    pub(crate) fn find() -> Option<Self> {
        installed(Some(in_repo("tests/board/node_modules/playwright-core")))?;
        let path = env::var_os("PATH").unwrap_or_default();
        let mut candidates = env::split_paths(&path).map(|folder| folder.join("chromium"));
        installed(candidates.find(|program| program.exists())).map(Self)
    }

    pub(crate) fn scene(&self, lab: &Lab, name: &str) -> Call {
        let temporary = lab.write("tmp/.keep", "");
        lab.command("node", [in_repo(&format!("tests/board/scenes/{name}.js"))])
            .env("CHROMIUM", &self.0)
            .env("AO_SCREENSHOTS", env::var_os("AO_SCREENSHOTS").unwrap_or_default())
            .env("TMPDIR", temporary.parent().unwrap())
    }
}

fn play(scene: &str, settings: &str) {
    let Some(browser) = Browser::find() else { return };
    let lab = puppet_lab();
    lab.settings(&format!("{settings}\n{}", lab.read("home/.config/ao/config.toml")));
    see_through(&browser.scene(&lab, scene));
}

#[test]
fn a_person_takes_a_session_from_spawn_to_restore_across_a_restart() {
    play("life", "endings.branch_merged = 'notify'");
}

#[test]
fn markup_and_escape_codes_show_as_text() {
    play("hostile", "");
}

#[test]
fn troubles_are_called_out_and_a_bulk_order_keeps_to_its_plan() {
    play("alarms", "breaker.limit = 1");
}

#[test]
fn the_terminal_runs_an_editor_and_pastes_copies_and_scrolls() {
    play("terminal", "");
}

#[test]
fn no_stray_key_or_click_gives_an_order() {
    play("accidents", "");
}

#[test]
fn a_review_reaches_the_agent_and_ends_in_a_merge() {
    play("review", "");
}

#[test]
fn a_backlog_and_attempts_are_taken_to_landed() {
    play("backlog", "check = ['if [ -e bad ]; then echo found a bad file; exit 1; fi']");
}

#[test]
fn receipts_teardowns_settings_and_stops_are_shown_as_they_are() {
    play(
        "truth",
        "teardown = ['echo no such container; exit 1']\nendings.branch_merged = 'notify'",
    );
}
