//! Merging commits in memory. Where both sides have changed a file, that is a conflict.

use std::path::Path;

use ao_core::{
    Error, ErrorCode, Result,
    ports::{Candidate, Head, LeftOut, Repo, Site},
};

use super::{Files, State, git::changed};

impl State {
    pub(crate) fn base_tip(&self, repo: &Repo, base: &str) -> Result<String> {
        let tip = self.repos.get(&repo.checkout).and_then(|repo| repo.branches.get(base));
        tip.cloned()
            .ok_or_else(|| Error::new(ErrorCode::MergeRefused, format!("{base} is not a branch")))
    }

    /// The files of both commits together, or those that conflict.
    fn merged_files(&self, onto: &str, head: &str) -> Result<Files, Vec<String>> {
        let shared = &self.history.ancestors(onto) & &self.history.ancestors(head);
        let fork = shared.last().map_or("", String::as_str);
        let [old, new, mut files] = [fork, head, onto].map(|commit| self.history.files(commit));
        let mut conflicts = Vec::new();
        for name in changed(&old, &new) {
            let theirs = files.remove(name);
            if theirs.as_ref() != old.get(name) && theirs.as_ref() != new.get(name) {
                conflicts.push(name.clone());
            }
            files.extend(new.get(name).map(|text| (name.clone(), text.clone())));
        }
        if conflicts.is_empty() { Ok(files) } else { Err(conflicts) }
    }

    fn merge(&mut self, onto: &str, head: &str) -> Result<String, Vec<String>> {
        if self.history.ancestors(onto).contains(head) {
            return Ok(onto.to_owned());
        }
        let files = self.merged_files(onto, head)?;
        Ok(self.history.commit(&[onto, head], files))
    }

    /// Merges the branch into its base, as a person would. It returns whether that worked.
    pub(crate) fn land(&mut self, site: &Site) -> bool {
        let base = self.base_tip(&site.repo, &site.base).ok();
        let merge = base.and_then(|base| self.merge(&base, &self.head(site)).ok());
        let repo = self.repos.get_mut(&site.repo.checkout);
        repo.zip(merge).map(|(repo, merge)| repo.set_branch(&site.base, Some(merge))).is_some()
    }

    pub(crate) fn build_candidate(
        &mut self,
        path: &Path,
        start: &str,
        heads: &[Head],
    ) -> Candidate {
        let mut candidate = Candidate::default();
        candidate.commit = start.to_owned();
        for head in heads {
            let merged =
                self.merge(&candidate.commit, &head.commit).map(|commit| candidate.commit = commit);
            candidate.left_out.push(merged.err().map(LeftOut::Conflict));
        }
        let queue = self.queues.entry(path.to_owned()).or_default();
        queue.files = self.history.files(&candidate.commit);
        candidate.dependencies = queue.files.get("package.json").cloned().unwrap_or_default();
        candidate.setup.clone_from(&queue.setup);
        candidate
    }

    pub(crate) fn conflicts(&self, site: &Site, all: &[Site]) -> Vec<String> {
        let base = self.base_tip(&site.repo, &site.base).map(|tip| (site.base.clone(), tip));
        let others = all.iter().filter(|other| other.base == site.base);
        let tips = base.into_iter().chain(others.map(|it| (it.session.to_string(), self.head(it))));
        tips.filter(|(_, tip)| self.merged_files(tip, &self.head(site)).is_err())
            .map(|(name, _)| name)
            .collect()
    }
}
