//! The real agents, against the mock model. `tests/agents/install` installs them.
//!
//! Claude Code and Codex run wherever they are installed. The other three are slow, and run only
//! if `AO_TEST_MORE_AGENTS` is set.

mod own_settings;
mod scenes;
mod stage;
mod transcripts;

use stage::Agent;

/// A module for each agent, with a test for each scene that it plays.
macro_rules! cast {
    ($($module:ident: $agent:ident plays [$($scene:ident),* $(,)?])*) => {$(
        mod $module {$(
            #[test]
            fn $scene() {
                super::stage::play(super::Agent::$agent, super::scenes::$scene);
            }
        )*}
    )*};
}

cast! {
    claude_code: ClaudeCode plays [
        commits_and_keeps_its_conversation_through_kills_and_stops,
        is_restored_before_its_first_prompt,
        is_restored_to_the_conversation_that_followed_a_clear,
        gets_no_message_until_a_person_has_answered_its_dialog,
        is_idle_after_an_interrupt_or_an_api_error,
        takes_commands_as_text_and_messages_in_mid_turn,
        orchestrates_two_workers_through_mcp,
        waits_at_its_trust_dialog_and_says_so,
        says_that_it_is_not_logged_in,
    ]
    codex: Codex plays [
        commits_and_keeps_its_conversation_through_kills_and_stops,
        is_restored_before_its_first_prompt,
        is_restored_to_the_conversation_that_followed_a_clear,
        gets_no_message_until_a_person_has_answered_its_dialog,
        is_idle_after_an_interrupt_or_an_api_error,
        takes_commands_as_text_and_messages_in_mid_turn,
        orchestrates_two_workers_through_mcp,
        waits_at_its_trust_dialog_and_says_so,
        says_that_it_is_not_logged_in,
        can_commit_from_its_sandbox_and_cannot_write_a_git_hook,
    ]
    opencode: Opencode plays [
        commits_and_keeps_its_conversation_through_kills_and_stops,
        is_restored_before_its_first_prompt,
        is_restored_to_the_conversation_that_followed_a_clear,
        gets_no_message_until_a_person_has_answered_its_dialog,
        is_idle_after_an_interrupt_or_an_api_error,
        takes_commands_as_text_and_messages_in_mid_turn,
        orchestrates_two_workers_through_mcp,
    ]
    gemini: Gemini plays [
        commits_and_keeps_its_conversation_through_kills_and_stops,
        is_restored_before_its_first_prompt,
        gets_no_message_until_a_person_has_answered_its_dialog,
        is_idle_after_an_interrupt_or_an_api_error,
        takes_commands_as_text_and_messages_in_mid_turn,
        waits_at_its_trust_dialog_and_says_so,
        says_that_it_is_not_logged_in,
    ]
    aider: Aider plays [
        commits_and_keeps_its_conversation_through_kills_and_stops,
        is_restored_before_its_first_prompt,
        gets_no_message_until_a_person_has_answered_its_dialog,
        is_idle_after_an_interrupt_or_an_api_error,
        takes_commands_as_text_and_messages_in_mid_turn,
    ]
}
