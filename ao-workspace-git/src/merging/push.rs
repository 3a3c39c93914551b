//! Pushing a session's branch, for a pull request.

use std::time::Duration;

use ao_core::{Error, ErrorCode, Result, ports::Pushed};

use crate::{git::*, ownership::Folder};

/// It covers the user's `pre-push` hook too.
const TIME_LIMIT: Duration = Duration::from_secs(600);

pub(crate) fn push(folder: &Folder<'_>, to: &BranchName) -> Result<Pushed> {
    let Folder { session, repo, .. } = folder;
    let (repo, branch, base) = (repo.require()?, &session.branch, &session.site.base);
    let refused = |message, hint: &str| Error::new(ErrorCode::MergeRefused, message).hint(hint);
    let Some(base_remote) = remotes::names(repo, Some(base))?.first().copied() else {
        return Err(refused(
            "the repo has no remote to push to".to_owned(),
            "`git remote add` gives it one",
        ));
    };
    let chosen = [
        repo.setting(&format!("branch.{branch}.pushremote"))?,
        repo.setting("remote.pushdefault")?,
    ];
    let remote = chosen.into_iter().flatten().next().unwrap_or(base_remote);
    if **to == **base && remote == base_remote {
        return Err(refused(
            format!("{branch} would be pushed over its own base"),
            "use a session with a branch of its own",
        ));
    }
    let bases = session.base_tips()?;
    let hidden: Vec<_> = bases
        .iter()
        .map(|(_, tip)| tip)
        .chain([&session.base_commit].into_iter().filter(|_| bases.is_empty()))
        .collect();
    let commits =
        repo.tip(branch)?.map_or(Ok(Vec::new()), |tip| repo.refs.range(&[&tip], &hidden))?;
    if commits.is_empty() {
        return Err(refused(
            format!("{branch} has no commits that {base} lacks"),
            "commit the session's work first",
        ));
    }

    // A `pre-push` hook expects the files that are being pushed.
    let git = match session.entry()?.filter(|_| folder.path.is_dir()) {
        Some(entry) => folder.git(&entry, &[]),
        None => repo.operation.git_from(&repo.checkout, &[]).env("GIT_DIR", &repo.common_dir),
    };
    // These let a rebased branch through, and stop at a commit that the branch has never had.
    let git = git.args([
        "push",
        "--quiet",
        "--set-upstream",
        "--force-with-lease",
        "--force-if-includes",
        "--",
    ]);
    let git = git.args([remote, &format!("{}:{}", branch.to_ref(), to.to_ref())]).without_prompts();
    let id = &session.site.session;
    let hint = match session.site.is_remote() {
        true => format!(
            "if others have pushed to {to}, run `ao kill {id}`, pull that into {branch}, and go on with `ao spawn --branch {branch}`"
        ),
        false => {
            format!("run `ao exec {id} -- git push` to see more; if others have pushed, pull first")
        }
    };
    git.time_limit(TIME_LIMIT).run().map_err(|error| error.hint(hint))?;

    let url = |remote| repo.git(&["ls-remote", "--get-url", "--", remote]).text();
    let log = repo.git(&[
        "log",
        "--no-walk=unsorted",
        "--no-merges",
        "--no-show-signature",
        "-z",
        "--format=%B",
        "--stdin",
    ]);
    let log =
        log.input(commits.iter().flat_map(|commit| [commit, "\n"]).collect::<String>()).bytes()?;
    let mut pushed = Pushed::default();
    (pushed.url, pushed.base_url) = (url(remote)?, url(base_remote)?);
    pushed.messages = records(&log).map(|message| text(message).trim().to_owned()).collect();
    Ok(pushed)
}
