//! The real agents, against the mock model. `tests/agents/install` installs them.
//!
//! Claude Code and Codex run wherever they are installed. The others are slow, and run only
//! if `AO_TEST_MORE_AGENTS` is set.

mod backlog;
mod elsewhere;
mod input_box;
mod own_settings;
mod own_setup;
mod scenes;
mod stage;
mod transcripts;
mod turns;
mod usage;

use backlog::*;
use elsewhere::*;
use input_box::*;
use own_setup::*;
use scenes::*;
use stage::Agent;
use turns::*;
use usage::*;

/// A module for each agent, with a test for each scene that it plays.
macro_rules! cast {
    ($($module:ident: $agent:ident plays [$($scene:ident),* $(,)?])*) => {$(
        mod $module {$(
            #[test]
            fn $scene() {
                super::stage::play(super::Agent::$agent, super::$scene);
            }
        )*}
    )*};
}

cast! {
    claude_code: ClaudeCode plays [
        counts_all_that_the_model_has_served_once,
        rides_out_a_limit_beside_codex_with_no_repeated_prompt,
        sleeps_beside_codex_with_no_process_and_wakes_with_its_conversation,
        hands_over_to_codex_and_takes_over_again,
        is_working_and_is_not_ended_until_its_subagent_is_done,
        is_working_while_a_stop_hook_sends_it_on,
        gets_no_message_while_a_person_has_a_menu_open,
        is_working_while_it_compacts,
        waits_a_limited_time_for_a_background_command,
        loses_no_message_to_its_offer_of_auto_mode,
        lands_eight_tasks_beside_codex_with_one_answer,
        lands_them_across_crashes_and_a_stop,
        lands_them_with_every_agent_sandboxed_and_in_full_mode,
        keeps_its_conversation_in_a_sandbox,
        has_its_dialog_answered_in_the_boards_terminal,
        takes_shift_enter_as_a_new_line_and_copies_to_the_clipboard,
        reads_the_fleet_with_no_permission,
        reads_the_users_ignored_instructions_in_a_subfolder,
        goes_on_with_the_conversation_of_an_adopted_worktree,
        passes_nothing_of_its_tools_environment_to_a_session,
        is_asked_once_whether_it_trusts_the_repo,
        commits_and_keeps_its_conversation_through_kills_and_stops,
        is_restored_before_its_first_prompt,
        is_restored_to_the_conversation_that_followed_a_clear,
        gets_no_message_until_a_person_has_answered_its_dialog,
        has_failed_after_an_api_error_and_not_after_an_interrupt,
        is_working_while_it_retries_a_request,
        keeps_a_persons_draft_and_gets_the_message_once_that_is_gone,
        takes_commands_as_text_and_messages_in_mid_turn,
        orchestrates_two_workers_through_mcp,
        waits_at_its_trust_dialog_and_says_so,
        says_that_it_is_not_logged_in,
    ]
    codex: Codex plays [
        counts_all_that_the_model_has_served_once,
        is_working_and_is_not_ended_until_its_subagent_is_done,
        is_working_while_a_stop_hook_sends_it_on,
        gets_no_message_while_a_person_has_a_menu_open,
        is_working_while_it_compacts,
        commits_and_keeps_its_conversation_through_kills_and_stops,
        is_restored_before_its_first_prompt,
        is_restored_to_the_conversation_that_followed_a_clear,
        gets_no_message_until_a_person_has_answered_its_dialog,
        has_failed_after_an_api_error_and_not_after_an_interrupt,
        is_working_while_it_retries_a_request,
        keeps_a_persons_draft_and_gets_the_message_once_that_is_gone,
        takes_commands_as_text_and_messages_in_mid_turn,
        orchestrates_two_workers_through_mcp,
        waits_at_its_trust_dialog_and_says_so,
        says_that_it_is_not_logged_in,
        reads_the_fleet_with_no_permission,
        reads_the_users_ignored_instructions_in_a_subfolder,
        goes_on_with_the_conversation_of_an_adopted_worktree,
        passes_nothing_of_its_tools_environment_to_a_session,
        is_asked_once_whether_it_trusts_the_repo,
        can_commit_from_its_sandbox_and_cannot_write_a_git_hook,
        keeps_its_conversation_in_a_sandbox,
    ]
    opencode: Opencode plays [
        reports_its_tokens,
        gets_no_message_while_a_person_has_a_menu_open,
        is_working_while_it_compacts,
        commits_and_keeps_its_conversation_through_kills_and_stops,
        is_restored_before_its_first_prompt,
        is_restored_to_the_conversation_that_followed_a_clear,
        gets_no_message_until_a_person_has_answered_its_dialog,
        has_failed_after_an_api_error_and_not_after_an_interrupt,
        is_working_while_it_retries_a_request,
        keeps_a_persons_draft_and_gets_the_message_once_that_is_gone,
        takes_commands_as_text_and_messages_in_mid_turn,
        orchestrates_two_workers_through_mcp,
    ]
    gemini: Gemini plays [
        reports_its_tokens,
        gets_no_message_while_a_person_has_a_menu_open,
        is_restored_to_the_conversation_that_followed_a_clear,
        is_restored_to_an_empty_conversation_straight_after_a_clear,
        commits_and_keeps_its_conversation_through_kills_and_stops,
        is_restored_before_its_first_prompt,
        gets_no_message_until_a_person_has_answered_its_dialog,
        has_failed_after_an_api_error_and_not_after_an_interrupt,
        is_working_while_it_retries_a_request,
        keeps_a_persons_draft_and_gets_the_message_once_that_is_gone,
        takes_commands_as_text_and_messages_in_mid_turn,
        waits_at_its_trust_dialog_and_says_so,
        says_that_it_is_not_logged_in,
    ]
    aider: Aider plays [
        reports_its_tokens,
        is_restored_to_the_conversation_that_followed_a_clear,
        is_restored_to_an_empty_conversation_straight_after_a_clear,
        commits_and_keeps_its_conversation_through_kills_and_stops,
        is_restored_before_its_first_prompt,
        gets_no_message_until_a_person_has_answered_its_dialog,
        has_failed_after_an_api_error_and_not_after_an_interrupt,
        is_working_while_it_retries_a_request,
        keeps_a_persons_draft_and_gets_the_message_once_that_is_gone,
        takes_commands_as_text_and_messages_in_mid_turn,
    ]
    copilot: Copilot plays [
        reports_its_tokens,
        commits_and_keeps_its_conversation_through_kills_and_stops,
        is_restored_before_its_first_prompt,
        is_restored_to_the_conversation_that_followed_a_clear,
        has_failed_after_an_api_error_and_not_after_an_interrupt,
        is_working_while_it_retries_a_request,
        is_working_while_it_compacts,
        keeps_a_persons_draft_and_gets_the_message_once_that_is_gone,
        gets_no_message_while_a_person_has_a_menu_open,
        takes_commands_as_text_and_messages_in_mid_turn,
        gets_no_message_until_a_person_has_answered_its_dialog,
        waits_at_its_trust_dialog_and_says_so,
    ]
    qwen: Qwen plays [
        reports_its_tokens,
        commits_and_keeps_its_conversation_through_kills_and_stops,
        is_restored_before_its_first_prompt,
        is_restored_to_the_conversation_that_followed_a_clear,
        has_failed_after_an_api_error_and_not_after_an_interrupt,
        is_working_while_it_retries_a_request,
        is_working_while_it_compacts,
        keeps_a_persons_draft_and_gets_the_message_once_that_is_gone,
        gets_no_message_while_a_person_has_a_menu_open,
        takes_commands_as_text_and_messages_in_mid_turn,
        gets_no_message_until_a_person_has_answered_its_dialog,
        says_that_it_is_not_logged_in,
    ]
    pi: Pi plays [
        reports_its_tokens,
        commits_and_keeps_its_conversation_through_kills_and_stops,
        is_restored_before_its_first_prompt,
        is_restored_to_the_conversation_that_followed_a_clear,
        has_failed_after_an_api_error_and_not_after_an_interrupt,
        is_working_while_it_retries_a_request,
        is_working_while_it_compacts,
        keeps_a_persons_draft_and_gets_the_message_once_that_is_gone,
        gets_no_message_while_a_person_has_a_menu_open,
        takes_commands_as_text_and_messages_in_mid_turn,
    ]
}
