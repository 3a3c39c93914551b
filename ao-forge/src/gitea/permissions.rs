//! Finds out whether a user can push to a repo.

use ao_core::{Result, ports::ForgeRepo};
use reqwest::StatusCode;
use serde_json::Value;

use super::{replies::User, rest::Rest};
use crate::remote_url::is_segment;

/// `None` if Gitea will not tell this token.
pub(super) async fn can_push(rest: &Rest, repo: &ForgeRepo, user: &User) -> Result<Option<bool>> {
    if user.id <= 0 || !is_segment(&user.login) {
        return Ok(Some(false));
    }
    let repo = format!("repos/{}", repo.name);
    let reply = rest.fetch(&format!("{repo}/collaborators/{}/permission", user.login)).await?;
    match reply.status {
        StatusCode::NOT_FOUND => Ok(Some(false)),
        StatusCode::FORBIDDEN => by_assignees(rest, &repo, user).await,
        _ => Ok(Some(is_write(&rest.connection.json::<Value>(&reply)?["permission"]))),
    }
}

/// Only a repo's admins may ask for a permission, but any reader may list its possible assignees.
/// Those are the users who can push, plus the members of any team that can read pull requests.
async fn by_assignees(rest: &Rest, repo: &str, user: &User) -> Result<Option<bool>> {
    let assignees: Vec<User> = rest.get(&format!("{repo}/assignees")).await?;
    if !assignees.iter().any(|assignee| assignee.id == user.id) {
        return Ok(Some(false));
    }
    let reply = rest.fetch(&format!("{repo}/teams")).await?;
    // This is the status for a repo that belongs to a user, and so has no teams.
    let all_teams_push = reply.status == StatusCode::METHOD_NOT_ALLOWED
        || rest.connection.json(&reply).is_ok_and(|teams: Vec<Value>| {
            teams.iter().all(|team| is_write(&team["units_map"]["repo.code"]))
        });
    Ok(all_teams_push.then_some(true))
}

fn is_write(permission: &Value) -> bool {
    matches!(permission.as_str(), Some("write" | "admin" | "owner"))
}
