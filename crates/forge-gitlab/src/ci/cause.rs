//! What a job's `failure_reason` points to.

use pinard_forge::Cause;

pub(super) fn of(failure_reason: &str) -> Cause {
    match failure_reason {
        "runner_system_failure"
        | "stuck_or_timeout_failure"
        | "scheduler_failure"
        | "api_failure"
        | "data_integrity_failure"
        | "unknown_failure"
        | "stale_schedule"
        | "stuck_pending_with_matching_runners"
        | "no_updates_running"
        | "no_updates_canceling"
        | "runner_interrupted"
        | "runner_external_dependency_failure"
        | "job_router_failure"
        | "reached_downstream_pipeline_trigger_rate_limit" => Cause::Infrastructure,
        "runner_unsupported" | "no_matching_runner" | "stuck_pending_no_matching_runners" => Cause::NoRunner,
        "runner_configuration_error"
        | "insufficient_bridge_permissions"
        | "downstream_bridge_project_not_found"
        | "downstream_pipeline_creation_failed"
        | "upstream_bridge_project_not_found"
        | "insufficient_upstream_permissions"
        | "protected_environment_failure"
        | "secrets_provider_not_found"
        | "secrets_manager_access_denied"
        | "secrets_manager_source_not_accessible"
        | "id_token_target_audience_not_allowed"
        | "unmet_prerequisites" => Cause::Settings,
        "ci_quota_exceeded"
        | "user_blocked"
        | "builds_disabled"
        | "project_deleted"
        | "archived_failure"
        | "ip_restriction_failure"
        | "id_token_burned_project_path"
        | "deployment_rejected"
        | "forward_deployment_failure"
        | "failed_outdated_deployment_job" => Cause::Account,
        _ => Cause::Code,
    }
}
