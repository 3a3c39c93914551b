//! Landing a branch on its local base.
//!
//! The new commits are built away from every checkout, so a conflict leaves nothing to undo. The
//! base is then fast-forwarded to them.

use ao_core::{
    Error, ErrorCode, Result,
    ports::{MergeMethod, Site},
};

use crate::{
    git::command::{Run, text},
    git::path::records,
    git::refs::Id,
    git::repository::{Project, branch_ref},
};

fn refused(message: String, hint: impl Into<String>) -> Error {
    Error::new(ErrorCode::MergeRefused, message).hint(hint)
}

/// The tree that `git` gets by merging two commits, or else the files that conflict.
pub(crate) fn merge_tree(
    git: Run<'_>,
    ours: &str,
    theirs: &str,
) -> Result<Result<Id, Vec<String>>> {
    let merge = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs];
    let output = git.args(merge).output()?;
    let mut records = records(&output.stdout).map(text);
    match (output.status.code(), records.next()) {
        (Some(0), Some(tree)) => Ok(Ok(tree)),
        (Some(1), Some(_)) => Ok(Err(records.collect())),
        _ => Err(output.failure("git merge-tree")),
    }
}

impl Project<'_> {
    pub(crate) fn merge(&self, site: &Site, method: MergeMethod) -> Result<Id> {
        let Site { branch, base, .. } = site;
        let _turn = self.lock_file("merge")?;
        let bases = self.base_tips(site)?;
        let Some(local @ (_, old)) = bases.first().filter(|(name, _)| name == base) else {
            let message =
                format!("the base {base} is not a local branch that {branch} can land on");
            return Err(refused(message, format!("merge it by hand: `git merge {branch}`")));
        };
        let tip = self.tip(branch)?;
        if let Some(tip) = &tip
            && self.merged_into(site, tip, std::slice::from_ref(local), &[])?.is_some()
        {
            return Ok(old.clone());
        }
        let commits = tip.iter().map(|tip| self.store.range(&[tip], &[old])).next().transpose()?;
        let commits = commits.unwrap_or_default();
        let Some(tip) = commits.last() else {
            let message = format!("{branch} has no commits that {base} lacks");
            return Err(refused(message, "commit the session's work first"));
        };
        let fork = self.store.merge_base(old, tip)?.ok_or_else(|| {
            refused(format!("{branch} and {base} share no history"), "merge it by hand")
        })?;
        let new = match method {
            MergeMethod::Squash => {
                let message = self.squash_message(branch, &commits)?;
                self.commit(&self.merged_tree(site, old, tip)?, &[old], message)?.text()?
            }
            _ if fork == *old => tip.clone(),
            MergeMethod::Rebase => self.replay(site, old, &commits)?,
            _ => {
                let tree = self.merged_tree(site, old, tip)?;
                self.commit(&tree, &[old, tip], format!("Merge branch '{branch}'\n"))?.text()?
            }
        };
        self.advance(site, old, &new)?;
        Ok(new)
    }

    fn merged_tree(&self, site: &Site, ours: &str, theirs: &str) -> Result<Id> {
        let Site { branch, base, .. } = site;
        merge_tree(self.git(&[]), ours, theirs)?.map_err(|conflicts| {
            let hint = format!("have the session merge or rebase onto {base}, then try again");
            refused(format!("{branch} conflicts with {base}"), hint).detail(conflicts.join("\n"))
        })
    }

    /// The command that makes a commit as the user.
    fn commit(&self, tree: &str, parents: &[&str], message: String) -> Result<Run<'_>> {
        let signed = self.flag("commit.gpgsign")? == Some(true);
        let git = self.job.git(&self.repo.common_dir, &["commit-tree", tree]);
        let git = git.args(parents.iter().flat_map(|parent| ["-p", parent]));
        Ok(git.args(signed.then_some("-S")).input(message))
    }

    fn describe(&self, commits: &[Id], format: &str) -> Result<String> {
        let format = format!("--format={format}");
        let log =
            ["log", "--no-walk=unsorted", "--no-show-signature", "--date=raw", "--stdin", &format];
        self.job.git(&self.repo.common_dir, &log).input(commits.join("\n") + "\n").text()
    }

    fn squash_message(&self, branch: &str, commits: &[Id]) -> Result<String> {
        Ok(match commits {
            [_] => self.describe(commits, "%B")? + "\n",
            _ => format!("Squash branch '{branch}'\n\n{}\n", self.describe(commits, "* %s")?),
        })
    }

    /// Like `git rebase`, it leaves out merges and the commits that the base has made needless.
    fn replay(&self, site: &Site, onto: &str, commits: &[Id]) -> Result<Id> {
        let mut head = onto.to_owned();
        for commit in commits {
            let about = self.describe(std::slice::from_ref(commit), "%P%n%an%n%ae%n%ad%n%B")?;
            let mut lines = about.splitn(5, '\n');
            let [parent, name, email, date, message] = [(); 5].map(|()| lines.next().unwrap_or(""));
            if parent.contains(' ') {
                continue;
            }
            // Before 2.40 git cannot be told the merge base. This temporary commit makes it `parent`.
            let ours =
                self.git(&["commit-tree", &format!("{head}^{{tree}}"), "-p", parent]).text()?;
            let tree = self.merged_tree(site, &ours, commit)?;
            if Some(&tree) != self.store.tree(&head)?.as_ref() {
                let git = self.commit(&tree, &[&head], format!("{message}\n"))?;
                let git = git.env("GIT_AUTHOR_NAME", name).env("GIT_AUTHOR_EMAIL", email);
                head = git.env("GIT_AUTHOR_DATE", date).text()?;
            }
        }
        Ok(head)
    }

    fn advance(&self, site: &Site, old: &str, new: &str) -> Result<()> {
        let (base, why) = (&site.base, format!("merge {}", site.branch));
        let Some((git_dir, folder)) = self.holder(base, None)? else {
            let _lock = self.lock()?;
            return self.update_ref(&branch_ref(base), Some(old), Some(new), &why);
        };
        let in_the_way = |what| {
            let message = format!("{what} in {} is in the way", folder.display());
            Error::new(ErrorCode::UncommittedWork, message)
                .hint("commit, stash or finish it, then try again")
        };
        if crate::git::refs::open(self.job, &git_dir).follow("HEAD")? != Some(branch_ref(base)) {
            return Err(in_the_way("a rebase"));
        }
        let merge = [
            "merge",
            "--ff-only",
            "--no-squash",
            "--no-autostash",
            "--no-overwrite-ignore",
            "--quiet",
            new,
        ];
        let git = self.job.git_on(&git_dir, &folder, &merge).env("GIT_REFLOG_ACTION", why);
        let output = git.output()?;
        match self.tip(base)? {
            _ if output.status.success() => Ok(()),
            Some(tip) if tip == old => {
                Err(in_the_way("uncommitted work").detail(output.stderr.trim_end()))
            }
            _ => Err(output.failure("git merge")),
        }
    }
}
