//! Builds the GraphQL mutations.

use ao_core::ports::NewPullRequest;

use super::queries::literal;

pub(super) fn open(new: &NewPullRequest) -> String {
    let (owner, _) = new.head_repo.name.split_once('/').unwrap_or_default();
    let fork = if new.head_repo.is(&new.repo) { String::new() } else { format!("{owner}:") };
    let input = format!(
        "repositoryId: {}, baseRefName: {}, headRepositoryId: {}, headRefName: {}, title: {}, body: {}, draft: {}",
        literal(&new.repo.id),
        literal(&new.base_branch),
        literal(&new.head_repo.id),
        literal(&(fork + &new.head_branch)),
        literal(&new.title),
        literal(&new.body),
        new.is_draft,
    );
    mutation("createPullRequest", &input, "pullRequest { number }")
}

pub(super) fn merge(pull_id: &str, head: &str, method: &str) -> String {
    let input = format!("{}, mergeMethod: {method}", at_head(pull_id, head));
    mutation("mergePullRequest", &input, "pullRequest { state }")
}

/// Where the base has a merge queue, this adds the pull request to that once its rules are met.
pub(super) fn enable_auto_merge(pull_id: &str, head: &str, method: &str) -> String {
    let input = format!("{}, mergeMethod: {method}", at_head(pull_id, head));
    mutation("enablePullRequestAutoMerge", &input, "clientMutationId")
}

pub(super) fn enqueue(pull_id: &str, head: &str) -> String {
    mutation("enqueuePullRequest", &at_head(pull_id, head), "clientMutationId")
}

pub(super) fn disable_auto_merge(pull_id: &str) -> String {
    let input = format!("pullRequestId: {}", literal(pull_id));
    mutation("disablePullRequestAutoMerge", &input, "clientMutationId")
}

pub(super) fn dequeue(pull_id: &str) -> String {
    mutation("dequeuePullRequest", &format!("id: {}", literal(pull_id)), "clientMutationId")
}

fn at_head(pull_id: &str, head: &str) -> String {
    format!("pullRequestId: {}, expectedHeadOid: {}", literal(pull_id), literal(head))
}

fn mutation(name: &str, input: &str, result: &str) -> String {
    format!("mutation Change {{ {name}(input: {{ {input} }}) {{ {result} }} }}")
}
