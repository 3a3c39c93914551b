//! The store through the git program.

use std::path::{Path, PathBuf};

use ao_core::{Error, ErrorCode, Result};

use super::{Id, Kind, Store};
use crate::{
    disk,
    git::command::{Operation, Run},
};

pub(super) struct Program<'a> {
    pub(super) job: &'a Operation,
    pub(super) git_dir: PathBuf,
}

pub(super) fn discover(job: &Operation, path: &Path) -> Result<[PathBuf; 2]> {
    let ask = |what| job.git_from(path, &["rev-parse", "--path-format=absolute", what]).output();
    let found = ask("--git-common-dir")?;
    if !found.status.success() {
        let message = format!("{} is not in a git repo that can be used", path.display());
        return Err(Error::new(ErrorCode::NotARepo, message)
            .hint("go to a git repo, or make one with `git init`")
            .detail(found.stderr.trim_end()));
    }
    let common = disk::path_in(&found.stdout);
    let top = ask("--show-toplevel")?;
    let checkout = if top.status.success() && ask("--git-dir")?.stdout == found.stdout {
        disk::path_in(&top.stdout)
    } else {
        common.parent().filter(|_| common.ends_with(".git")).unwrap_or(common)
    };
    Ok([common, checkout].map(Path::to_owned))
}

impl Program<'_> {
    fn git(&self, args: &[&str]) -> Run<'_> {
        self.job.git(&self.git_dir, args)
    }

    fn lines(&self, args: &[&str]) -> Result<Vec<String>> {
        Ok(self.git(args).text()?.lines().map(str::to_owned).collect())
    }
}

impl Store for Program<'_> {
    fn find(&self, spec: &str) -> Result<Option<(Id, Kind)>> {
        let line = self.git(&["cat-file", "--batch-check"]).input(format!("{spec}\n")).text()?;
        Ok(match line.split(' ').collect::<Vec<_>>()[..] {
            [id, "commit", _] => Some((id.to_owned(), Kind::Commit)),
            [id, "tree", _] => Some((id.to_owned(), Kind::Tree)),
            [id, "blob", _] => Some((id.to_owned(), Kind::Blob)),
            [id, "tag", _] => self.find(&format!("{id}^{{}}"))?,
            _ => None,
        })
    }

    fn refs(&self, folder: &str) -> Result<Vec<String>> {
        self.lines(&["for-each-ref", "--format=%(refname)", &format!("{folder}**")])
    }

    fn target(&self, name: &str) -> Result<Option<Id>> {
        self.git(&["rev-parse", "--quiet", "--verify", name]).answer()
    }

    fn follow(&self, name: &str) -> Result<Option<String>> {
        self.git(&["symbolic-ref", "--quiet", name]).answer()
    }

    fn reflog(&self, name: &str) -> Result<Vec<(Id, String)>> {
        if self.target(name)?.is_none() {
            return Ok(Vec::new());
        }
        let lines =
            self.lines(&["log", "-g", "--no-show-signature", "--format=%H %gs", name, "--"])?;
        let entries = lines.iter().filter_map(|line| line.split_once(' '));
        Ok(entries.map(|(id, why)| (id.to_owned(), why.to_owned())).collect())
    }

    fn merge_base(&self, one: &str, other: &str) -> Result<Option<Id>> {
        self.git(&["merge-base", one, other]).answer()
    }

    fn range(&self, tips: &[&str], hidden: &[&str]) -> Result<Vec<Id>> {
        self.lines(&[&["rev-list", "--topo-order", "--reverse"], tips, &["--not"], hidden].concat())
    }
}
