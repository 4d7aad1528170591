//! The five promises, as stories that every forge's adapter has to pass with the real daemon.
//!
//! A new forge implements [`TestForge`](crate::world::forge::TestForge), and gets a line in `on_every_forge!`.

mod authorisation;
mod credentials;
mod effects;
mod merging;
mod work;

on_every_forge! {
    work::no_finished_step_runs_again_and_a_colleagues_commit_stays
    work::a_conflict_with_the_target_is_resolved_with_both_changes
    effects::each_effect_is_seen_once_though_its_reply_is_lost
    authorisation::only_the_owners_own_word_starts_work_on_a_strangers_issue
    authorisation::a_text_that_is_rewritten_after_its_approval_is_not_worked_on
    credentials::a_task_holds_no_token_and_reaches_only_its_own_work
    credentials::a_task_cannot_read_its_merge_requests_text_once_somebody_untrusted_has_edited_it
    merging::only_a_members_approval_of_the_green_head_merges
    merging::a_merge_that_turns_its_target_red_is_not_done
}
