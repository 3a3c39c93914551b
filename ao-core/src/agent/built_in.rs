//! Tests of the built-in profiles, on screens that the real agents drew.

use regex_lite::Regex;
use sha2::{Digest, Sha256};

use super::{
    BUILT_IN, Means,
    Means::{Idle, NeedsInput, Working},
    Profile,
    template::Values,
};
use crate::ports::Screen;

fn profile(name: &str) -> Profile {
    toml::from_str(BUILT_IN.iter().find(|(known, _)| *known == name).unwrap().1).unwrap()
}

/// Each case is a title, the end of a screen, and what it means.
#[track_caller]
fn check(name: &str, cases: &[(&str, &str, Option<Means>)]) {
    for (title, text, means) in cases {
        let screen = Screen { title: (*title).into(), text: (*text).into(), ..Screen::default() };
        assert_eq!(profile(name).read_screen(&screen).map(|(means, _)| means), *means, "{text}");
    }
}

#[test]
fn claude_codes_screens_are_read() {
    check(
        "claude-code",
        &[
            (
                "",
                " ❯ No, exit\n   Yes, I trust this repository\n\n enter to confirm · esc to cancel",
                Some(NeedsInput),
            ),
            (
                "",
                "❯ go\n────\n Do you want to proceed?\n ❯ 1. Yes\n   2. No\n\n tab to amend · esc to cancel",
                Some(NeedsInput),
            ),
            ("", "────\n! \n────\n  ! for shell mode", Some(NeedsInput)),
            (
                "",
                "✻ Cogitating…\n\n────\n❯ \n────\n  ⏸ manual mode on · esc to interrupt",
                Some(Working),
            ),
            (
                "",
                "✻ Whirling… (5s)\n  ⎿  Tip: plan\n\n────\n❯ draft\n────\n  ⏸ manual mode on",
                Some(Working),
            ),
            (
                "",
                "∷ Interrupted · What should Claude do instead?\n\n────\n❯ \n────\n  ? for shortcuts",
                Some(Means::Interrupted),
            ),
            (
                "",
                "● It says:\n  ❯ 1. Yes\n  esc to cancel\n✻ Cooked for 1s\n────\n❯ \n────\n  ? for shortcuts",
                Some(Idle),
            ),
            ("", "No conversation found with session ID: x", None),
        ],
    );
}

#[test]
fn codexs_screens_are_read() {
    let input = "\n\n────\n› Ask Codex to do anything\n────\n";
    let loaded =
        |above: &str| format!("{above}{input}  mock · /app\n  ← for agents · ? for shortcuts");
    check(
        "codex",
        &[
            ("", &format!("  Resuming session…{input}  ? for shortcuts"), None),
            (
                "",
                "> 1. Sign in with ChatGPT\n  2. Sign in with Device Code\n\n  Press enter to continue",
                Some(NeedsInput),
            ),
            (
                "",
                "› 1. Trust and continue\n  2. Back\n\n  enter continue · esc back · ^c quit",
                Some(NeedsInput),
            ),
            (
                "",
                "› 1. Yes, proceed (y)\n\n  Press enter to confirm or esc to cancel",
                Some(NeedsInput),
            ),
            ("⠸ app", &loaded("• Some of the answer"), Some(Working)),
            ("", &loaded("• Working (2s • esc to interrupt)"), Some(Working)),
            ("", &loaded("■ Missing environment variable: `KEY`."), Some(Means::Failed)),
            ("", &loaded("• It says: Press enter to confirm"), Some(Idle)),
        ],
    );
}

#[test]
fn the_other_agents_screens_are_read() {
    let input = " >   Type your message or @path/to/file\n workspace\n /app";
    check(
        "gemini",
        &[
            (
                "◇  Ready",
                " │ ● 1. Trust folder (app-1) │\n │   3. Don't trust │\n ╰────╯",
                Some(NeedsInput),
            ),
            (
                "◇  Ready",
                "│ How would you like to authenticate? │\n│ │\n╰────╯\n\n",
                Some(NeedsInput),
            ),
            ("", " ╰────╯\n Gemini CLI is restarting to apply the trust changes...", None),
            ("✦  Working…", input, Some(Working)),
            ("◇  Ready", input, Some(Idle)),
        ],
    );
    check(
        "opencode",
        &[
            ("", "  ┃  Allow once  Reject  ⇆ select  enter confirm\n  ┃", Some(NeedsInput)),
            ("", "  ╹▀▀▀▀\n  ⬝■■⬝  esc interrupt  ctrl+p commands", Some(Working)),
            ("", "  ╹▀▀▀▀\n  /app  ctrl+p commands", Some(Idle)),
        ],
    );
    check(
        "aider",
        &[
            ("", "Create new file? (Y)es/(N)o [Yes]: \n", Some(NeedsInput)),
            ("", "> go\n  ░█  Waiting for mock", Some(Working)),
            ("", "Readonly: instructions.md\nask> ", Some(Idle)),
        ],
    );
}

#[test]
fn codex_trusts_exactly_the_hooks_that_it_is_given() {
    let codex = profile("codex");
    let argv = codex.argv(&codex.command, None, &Values::new()).join("\n");
    let hook = Regex::new(r"hooks\.(\w+)=.*timeout=(\d+), command='(.*)'").unwrap();
    for [event, timeout, command] in hook.captures_iter(&argv).map(|found| found.extract().1) {
        let event = Regex::new(r"\B[A-Z]").unwrap().replace_all(event, "_$0").to_lowercase();
        let hashed = format!(
            r#"{{"event_name":"{event}","hooks":[{{"async":false,"command":{command:?},"timeout":{timeout},"type":"command"}}]}}"#
        );
        let trust =
            format!(r#":{event}:0:0"={{trusted_hash="sha256:{:x}"}}"#, Sha256::digest(hashed));
        assert!(argv.contains(&trust), "the profile needs {trust}");
    }
    assert_eq!(hook.find_iter(&argv).count(), argv.matches("trusted_hash").count());
}

#[test]
fn a_users_arguments_add_to_a_built_in_profile_and_take_nothing_away() {
    for (name, _) in BUILT_IN.iter().filter(|(name, _)| *name != super::SHELL) {
        let extended = Profile {
            args: vec![toml::Value::from("--mine").try_into().unwrap()],
            ..profile(name)
        };
        for words in [&extended.command, &extended.resume] {
            let mut argv = extended.argv(words, None, &Values::new());
            argv.remove(argv.iter().position(|word| word == "--mine").unwrap());
            assert_eq!(argv, profile(name).argv(words, None, &Values::new()));
        }
    }
}

#[test]
fn a_draft_is_told_from_an_agents_own_suggestion() {
    let typed = |name, text: &str| {
        profile(name).read_input(&Screen { text: text.to_owned(), ..Screen::default() })
    };
    let claude = |row: &str| typed("claude-code", &format!("❯ old\n────\n❯\u{a0}{row}\n────\n"));
    assert_eq!(claude("\x1b[7mT\x1b[0m\x1b[2mry \"fix é\"\x1b[0m").unwrap(), "");
    assert_eq!(claude("\x1b[7mh\x1b[0malf\n  a thought").unwrap(), "half\n  a thought");
    assert_eq!(claude("\x1b[38;2;2;2;2mcoloured\x1b[39m").unwrap(), "coloured");
    assert_eq!(typed("claude-code", "❯ old\n────\n  Showing detailed transcript"), None);
    assert_eq!(typed("codex", "────\n\x1b[1m›\x1b[0m \x1b[2mAsk Codex\x1b[0m\n────").unwrap(), "");
    assert_eq!(typed("gemini", "────\n plan\n\n >   Type your message or @path\n").unwrap(), "");
    assert_eq!(typed("gemini", "────\n plan\n\n > a\n   b\n\n workspace").unwrap(), "a\n   b");
}
