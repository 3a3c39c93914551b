//! Where a session's branch stands, and its retirement.

use ao_core::{
    Result,
    ports::{Branch, BranchFate, Comparison, Site},
};

use crate::{
    git::refs::{self as store, Id},
    git::repository::{Project, branch_ref, session_ref},
    git::worktree_entry as entry,
    merging::detect::BaseTip,
};

/// The leaf of the ref that holds a deleted branch's tip.
const RETIRED: &str = "tip";

/// Whether a branch was merged, with all that the answer depends on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct MergeCheck {
    tip: Id,
    bases: Vec<BaseTip>,
    merged_into: Option<BaseTip>,
}

fn is_id(text: &str) -> bool {
    (4..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Project<'_> {
    /// Where the branch is, else where it was when it was deleted, else where it began.
    pub(crate) fn last_tip(&self, site: &Site) -> Result<Option<Id>> {
        for name in [branch_ref(&site.branch), session_ref(&site.session, RETIRED)] {
            if let Some(tip) = self.store.target(&name)? {
                return Ok(Some(tip));
            }
        }
        self.store.commit(&site.base_commit)
    }

    /// `verdict` is the last one for this site, and is brought up to date.
    pub(crate) fn branch(&self, site: &Site, verdict: &mut Option<MergeCheck>) -> Result<Branch> {
        let own = entry::find(site)?.map(|entry| store::open(self.job, &entry));
        let mut branch = Branch::default();
        branch.names = self.names(site, own.as_deref())?;
        branch.tip = self.tip(&site.branch)?;
        let head = own.map(|own| own.target("HEAD")).transpose()?.flatten();
        let Some(tip) = branch.tip.clone() else { return Ok(branch) };

        let bases = self.base_tips(site)?;
        let last = verdict.take().filter(|last| last.tip == tip);
        let merged_into = match &last {
            Some(last) if last.bases == bases => last.merged_into.clone(),
            _ => {
                let unmerged = last.iter().filter(|last| last.merged_into.is_none());
                let searched: Vec<_> =
                    unmerged.flat_map(|it| &it.bases).map(|it| it.1.as_str()).collect();
                self.merged_into(site, &tip, &bases, &searched)?.cloned()
            }
        };
        if let Some((name, base)) = &merged_into {
            let head = head.as_ref().unwrap_or(&tip);
            if self.store.contains(&tip, head)? || self.store.contains(base, head)? {
                branch.merged_into = Some(name.clone());
            }
        }
        *verdict = Some(MergeCheck { tip, bases, merged_into });
        Ok(branch)
    }

    fn names(&self, site: &Site, own: Option<&dyn store::Store>) -> Result<Vec<String>> {
        let mut refs = self.store.refs(&branch_ref(&format!("ao/{}/", site.session)))?;
        if let Some(own) = own {
            refs.extend(own.follow("HEAD")?);
            for (_, why) in own.reflog("HEAD")? {
                let switch =
                    why.strip_prefix("checkout: moving from ").and_then(|it| it.split_once(" to "));
                refs.extend(switch.map(|(_, to)| branch_ref(to)));
            }
        }
        refs.sort();
        refs.dedup();
        let mut names = vec![site.branch.clone()];
        for name in refs.iter().filter_map(|name| name.strip_prefix("refs/heads/")) {
            if crate::making::plan::is_branch_name(name) && self.tip(name)?.is_some() {
                names.push(name.to_owned());
            }
        }
        let default = self.at_remote_default()?;
        let is_base = |name: &String| *name == site.base || Some(name) == default.as_ref();
        names.retain(|name| !is_base(name));
        for name in names.clone() {
            let upstream = self.setting(&format!("branch.{name}.merge"))?;
            names.extend(upstream.and_then(|it| it.strip_prefix("refs/heads/")).map(str::to_owned));
        }
        let mut seen = std::collections::HashSet::new();
        names.retain(|name| !is_base(name) && seen.insert(name.clone()));
        Ok(names)
    }

    pub(crate) fn compare(&self, site: &Site, commit: &str) -> Result<Comparison> {
        let mut comparison = Comparison::default();
        let commit = if is_id(commit) { self.store.commit(commit)? } else { None };
        let Some(commit) = commit else { return Ok(comparison) };
        let head = entry::find(site)?.map(|entry| store::open(self.job, &entry).target("HEAD"));
        let tips = [self.last_tip(site)?, head.transpose()?.flatten()];
        let tips: Vec<_> = tips.iter().flatten().map(String::as_str).collect();
        let bases = self.base_tips(site)?;
        let mut hidden: Vec<_> = bases.iter().map(|(_, tip)| tip.as_str()).collect();
        if bases.is_empty() {
            hidden.push(&site.base_commit);
        }
        let unmerged = self.store.range(&tips, &hidden)?;
        hidden.push(&commit);
        comparison.later = Some(self.store.range(&tips, &hidden)?.len());

        // A commit that was amended or rebased away since it was pushed is in the logs alone.
        let visited = self.history(site)?.iter().any(|(id, _)| *id == commit);
        comparison.is_ours = !self.store.contains(&site.base_commit, &commit)?
            && (unmerged.contains(&commit)
                || self.authored(site, &commit)?.contains(&commit)
                || visited && self.ends_with_own_merge(site, &commit)?);
        Ok(comparison)
    }

    /// Whether `commit` is a merge on top of the session's commits, as "update branch" makes.
    fn ends_with_own_merge(&self, site: &Site, commit: &str) -> Result<bool> {
        let Some(parent) = self.store.commit(&format!("{commit}^"))? else { return Ok(false) };
        Ok(self.store.commit(&format!("{commit}^2"))?.is_some()
            && self.authored(site, &parent)?.contains(&parent))
    }

    pub(crate) fn retire_branch(
        &self,
        site: &Site,
        merged_head: Option<&str>,
    ) -> Result<BranchFate> {
        let Some(tip) = self.tip(&site.branch)? else { return Ok(BranchFate::AlreadyGone) };
        if !site.owns_branch {
            return Ok(BranchFate::Kept("ao did not make it".into()));
        }
        let bases = self.base_tips(site)?;
        let mut hidden: Vec<_> = bases.iter().map(|(_, tip)| tip.clone()).collect();
        for known in merged_head.into_iter().filter(|head| is_id(head)).chain([&*site.base_commit])
        {
            hidden.extend(self.store.commit(known)?);
        }
        let hidden: Vec<_> = hidden.iter().map(String::as_str).collect();
        let unmerged = self.store.range(&[&tip], &hidden)?.len();
        if unmerged > 0 && self.merged_into(site, &tip, &bases, &[])?.is_none() {
            let plural = if unmerged == 1 { "" } else { "s" };
            return Ok(BranchFate::Kept(format!("it has {unmerged} unmerged commit{plural}")));
        }
        if tip != site.base_commit || self.containing(&bases, &tip)?.is_none() {
            self.set_ref(&session_ref(&site.session, RETIRED), Some(&tip))?;
        }

        let _lock = self.lock()?;
        if let Some((_, folder)) = self.holder(&site.branch, None)? {
            return Ok(BranchFate::Kept(format!("it is checked out in {}", folder.display())));
        }
        self.update_ref(&branch_ref(&site.branch), Some(&tip), None, "ao")?;
        let section = format!("branch.{}", site.branch);
        let is_its = |key: &str| key.rsplit_once('.').is_some_and(|(start, _)| start == section);
        if self.config()?.iter().any(|(key, _)| is_its(key))
            && let Err(error) = self.configure(&["--remove-section", &section])
        {
            tracing::warn!(%error, section, "a deleted branch's settings stay in the repo's config");
        }
        Ok(BranchFate::Deleted)
    }
}
