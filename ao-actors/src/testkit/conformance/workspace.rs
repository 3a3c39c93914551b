//! The rules of a workspace.

use std::{any::Any, fs, path::PathBuf, time::Duration};

use ao_core::{
    Environment, ErrorCode, Permit, ProjectId, Result,
    ports::{
        BranchFate, BranchRequest, Head, KeptKind, LeftOut, Presence, QueueSite, Removal, Repo,
        Saved, Site, Workspace, Worktree,
    },
};
use futures_util::FutureExt;

use super::{code, rules};

/// What [`workspace`] needs. The defaults suit worktrees that are folders on disk.
pub trait WorkspaceFixture {
    /// A new value at each call, all over one data folder.
    fn workspace(&self) -> impl Workspace;

    /// That data folder. Worktrees and kept files go under it.
    fn home(&self) -> PathBuf;

    /// A repo with a commit on `main`, and no `ao/` branch. It ignores `.env` and `node_modules`.
    fn repo(&self) -> PathBuf;

    /// The variables for the programs that the workspace runs.
    fn environment(&self) -> Environment {
        Environment::default()
    }

    /// Commits all that the worktree holds and does not ignore. Returns the commit.
    fn commit(&self, site: &Site) -> String;

    /// Adds a commit to a branch that no worktree has, making it from `main` if it is missing.
    fn move_branch(&self, branch: &str);

    /// Writes a file in the worktree, with the folders that lead to it.
    fn write(&self, site: &Site, name: &str, text: &str) {
        let path = site.path.join(name);
        let folders = path.parent().map_or(Ok(()), fs::create_dir_all);
        folders.and_then(|()| fs::write(&path, text)).expect("to write in the worktree");
    }

    /// The text of a file in the worktree, if it is there.
    fn read(&self, site: &Site, name: &str) -> Option<String> {
        fs::read_to_string(site.path.join(name)).ok()
    }

    /// Deletes the worktree's folder behind the workspace's back.
    fn delete(&self, site: &Site) {
        fs::remove_dir_all(&site.path).expect("to delete the worktree");
    }

    /// Makes saving this worktree hang until the returned value is dropped. Without it, the rule
    /// about hung calls is not checked.
    fn block_saving(&self, _site: &Site) -> Option<Box<dyn Any>> {
        None
    }
}

/// Checks a [`Workspace`]. It adds branches to the fixture's repo, and commits to `main`.
///
/// # Panics
///
/// At the first rule that is broken.
pub async fn workspace(fixture: &impl WorkspaceFixture) {
    let workspace = &fixture.workspace();
    let repo = workspace.open(&fixture.repo()).await.expect("the fixture's repo to open");
    let harness = Harness { fixture, workspace, repo };
    rules!(
        &harness,
        async {},
        [
            a_repo_is_the_same_from_each_of_its_worktrees,
            an_id_is_claimed_once,
            a_plan_checks_its_base_and_knows_an_existing_branch,
            making_twice_keeps_the_work,
            saved_work_comes_back_whole,
            every_step_of_a_teardown_can_be_repeated,
            a_later_save_has_the_later_work,
            discarded_work_is_written_again,
            a_removal_that_is_dropped_at_any_moment_can_be_called_off,
            a_hung_save_holds_up_nothing_else_and_can_be_dropped,
            a_worktree_that_has_gone_is_no_failure,
            only_a_branch_with_nothing_to_lose_is_deleted,
            a_moved_branch_is_never_overwritten,
            expiry_takes_only_ignored_files,
            a_purged_snapshot_is_gone_and_its_id_stays_claimed,
            a_merge_is_seen_and_a_fresh_branch_is_not_merged,
            a_head_that_conflicts_is_left_out,
            a_base_moves_only_from_where_it_was,
            work_is_measured_and_shown_from_any_of_its_commits,
            only_a_worktree_with_no_work_follows_its_base,
            the_queue_remembers_its_setup_until_it_is_removed,
        ]
    );
}

struct Harness<'a, F> {
    fixture: &'a F,
    workspace: &'a dyn Workspace,
    repo: Repo,
}

impl<F: WorkspaceFixture> Harness<'_, F> {
    fn request(&self, branch: Option<&str>, base: Option<&str>) -> BranchRequest {
        let mut request = BranchRequest::default();
        (request.branch, request.base) = (branch.map(Into::into), base.map(Into::into));
        request.env = self.fixture.environment();
        request
    }

    async fn named(&self, branch: Option<&str>) -> Result<Worktree> {
        let origin = self.workspace.plan(&self.repo, &self.request(branch, None)).await?;
        let id = self.workspace.claim(&self.repo, &project(), 1).await?;
        let [path, keep] = [format!("worktrees/suite/{id}"), format!("sessions/{id}/kept")]
            .map(|path| self.fixture.home().join(path));
        let branch = branch.map_or_else(|| format!("ao/{id}/work"), str::to_owned);
        let site = Site::new(id, self.repo.clone(), path, branch, &origin);
        Ok(Worktree::new(site, keep, self.fixture.environment()))
    }

    /// A new worktree with these files, each of which holds its own name.
    async fn with(&self, files: &[&str]) -> Result<Worktree> {
        let worktree = self.named(None).await?;
        self.workspace.make(&worktree, None).await?;
        files
            .iter()
            .for_each(|name| self.fixture.write(&worktree.site, name, &format!("{name}\n")));
        Ok(worktree)
    }

    fn has(&self, worktree: &Worktree, name: &str) -> bool {
        self.fixture.read(&worktree.site, name) == Some(format!("{name}\n"))
    }

    fn queue(&self) -> QueueSite {
        let mut queue = QueueSite::default();
        (queue.path, queue.base) =
            (self.fixture.home().join("landing/suite/suite-0"), "main".to_owned());
        (queue.env, queue.time_limit) = (self.fixture.environment(), Duration::from_secs(60));
        queue
    }

    /// Merges the branch into `main`, and returns the new commit.
    async fn land(&self, worktree: &Worktree) -> Result<String> {
        let (workspace, repo, queue) = (self.workspace, &self.repo, &self.queue());
        let heads = [head(workspace.branch(&worktree.site).await?.tip.unwrap_or_default())];
        let tip = workspace.find_base(repo, queue).await?;
        let candidate = workspace.build_candidate(repo, queue, &tip.start, &heads).await?;
        assert!(workspace.move_base(repo, queue, &tip.local, &candidate.commit).await?);
        Ok(candidate.commit)
    }

    async fn save(&self, worktree: &Worktree, generation: u32) -> Result<Saved> {
        self.workspace.save(worktree, generation, &["node_modules".to_owned()]).await
    }

    async fn remove(&self, it: &Worktree, saved: Option<&Saved>) -> Result<(Removal, BranchFate)> {
        let permit = Permit::for_testing(it.site.session.clone());
        let removal = self.workspace.remove(&permit, it, saved).await?;
        Ok((removal, self.workspace.retire_branch(&permit, it, None).await?))
    }

    async fn tear_down(&self, worktree: &Worktree) -> Result<(Saved, BranchFate)> {
        let saved = self.save(worktree, 1).await?;
        let (_, branch) = self.remove(worktree, Some(&saved)).await?;
        Ok((saved, branch))
    }
}

fn project() -> ProjectId {
    ProjectId::for_folder("suite")
}

async fn a_repo_is_the_same_from_each_of_its_worktrees(
    harness: &Harness<'_, impl WorkspaceFixture>,
) -> Result<()> {
    assert_ne!(harness.workspace.check().await?, "");
    assert_eq!(harness.workspace.open(&harness.with(&[]).await?.site.path).await?, harness.repo);
    assert_eq!(code(harness.workspace.open("/".as_ref()).await), Some(ErrorCode::NotARepo));
    Ok(())
}

async fn an_id_is_claimed_once(harness: &Harness<'_, impl WorkspaceFixture>) -> Result<()> {
    let (other, project) = (harness.fixture.workspace(), project());
    harness.fixture.move_branch("ao/suite-501/taken");
    let (one, two) = tokio::try_join!(
        harness.workspace.claim(&harness.repo, &project, 500),
        other.claim(&harness.repo, &project, 500)
    )?;
    assert_eq!((one.number().min(two.number()), one.number().max(two.number())), (500, 502));
    Ok(())
}

async fn a_plan_checks_its_base_and_knows_an_existing_branch(
    harness: &Harness<'_, impl WorkspaceFixture>,
) -> Result<()> {
    let plan = async |branch, base| {
        harness.workspace.plan(&harness.repo, &harness.request(branch, base)).await
    };
    harness.fixture.move_branch("old");
    assert_eq!(plan(None, None).await?.base, "main");
    assert_ne!(plan(None, Some("old")).await?.commit, plan(None, None).await?.commit);
    assert_eq!(code(plan(None, Some("no-such-base")).await), Some(ErrorCode::InvalidRef));
    assert!(plan(Some("old"), None).await?.branch_exists);
    assert!(!plan(Some("new"), None).await?.branch_exists);
    assert!(!plan(Some("new"), None).await?.branch_exists, "the first plan made the branch");
    Ok(())
}

async fn making_twice_keeps_the_work(harness: &Harness<'_, impl WorkspaceFixture>) -> Result<()> {
    let (workspace, worktree) = (harness.workspace, harness.named(None).await?);
    assert_eq!(workspace.inspect(&worktree.site).await, Presence::Missing);
    workspace.make(&worktree, None).await?;
    assert_eq!(workspace.inspect(&worktree.site).await, Presence::Present);
    assert!(!workspace.is_dirty(&worktree).await?);
    harness.fixture.write(&worktree.site, "new", "new\n");
    harness.fixture.workspace().make(&worktree, None).await?;
    assert!(harness.has(&worktree, "new") && workspace.is_dirty(&worktree).await?);
    Ok(())
}

async fn saved_work_comes_back_whole(harness: &Harness<'_, impl WorkspaceFixture>) -> Result<()> {
    let worktree = harness.with(&["committed"]).await?;
    let tip = harness.fixture.commit(&worktree.site);
    for generation in 1..=2 {
        let loose = format!("src/loose-{generation}");
        for name in [&loose, ".env", "node_modules/cache"] {
            harness.fixture.write(&worktree.site, name, &format!("{name}\n"));
        }
        let saved = harness.save(&worktree, generation).await?;
        assert_eq!(saved.reference, format!("refs/ao/{}/{generation}", worktree.site.session));
        assert_eq!((saved.tip.as_ref(), saved.changed_files), (Some(&tip), generation as usize));
        assert!(
            matches!(&saved.kept[..], [it] if it.path == ".env" && it.kind == KeptKind::Ignored)
        );
        assert!(harness.has(&worktree, ".env"), "saving changed the worktree");

        let live = harness.workspace.diff(&worktree, None).await?;
        harness.remove(&worktree, Some(&saved)).await?;
        for diff in [live, harness.workspace.diff(&worktree, Some(&saved)).await?] {
            assert!(diff.contains("\n+committed\n") && diff.contains("\n+src/loose-1\n"), "{diff}");
            assert!(!diff.contains(".env"), "{diff}");
        }
        harness.fixture.workspace().make(&worktree, Some(&saved)).await?;
        let found = ["committed", "src/loose-1", &loose, ".env", "node_modules/cache"];
        assert_eq!(found.map(|name| harness.has(&worktree, name)), [true, true, true, true, false]);
    }
    Ok(())
}

async fn every_step_of_a_teardown_can_be_repeated(
    harness: &Harness<'_, impl WorkspaceFixture>,
) -> Result<()> {
    let worktree = harness.with(&["loose", ".env"]).await?;
    harness.save(&worktree, 1).await?;
    let saved = harness.save(&worktree, 1).await?;
    let remove = async || harness.remove(&worktree, Some(&saved)).await;
    assert_eq!(remove().await?, (Removal::Removed, BranchFate::Deleted));
    assert_eq!(remove().await?, (Removal::AlreadyGone, BranchFate::AlreadyGone));
    assert_eq!(harness.workspace.inspect(&worktree.site).await, Presence::Missing);
    harness.workspace.empty_trash().await?;

    // A restore that is killed before it is recorded is torn down with the same snapshot.
    harness.workspace.make(&worktree, Some(&saved)).await?;
    remove().await?;
    for _ in 0..2 {
        harness.workspace.make(&worktree, Some(&saved)).await?;
        assert!(harness.has(&worktree, "loose") && harness.has(&worktree, ".env"));
    }
    Ok(())
}

async fn a_later_save_has_the_later_work(
    harness: &Harness<'_, impl WorkspaceFixture>,
) -> Result<()> {
    let worktree = harness.with(&["early"]).await?;
    let first = harness.save(&worktree, 1).await?;
    ["late", ".env"]
        .iter()
        .for_each(|it| harness.fixture.write(&worktree.site, it, &format!("{it}\n")));
    harness.save(&worktree, 2).await?;
    let last = harness.save(&worktree, 3).await?;
    harness.remove(&worktree, Some(&last)).await?;
    assert!(harness.workspace.diff(&worktree, Some(&first)).await?.contains("\n+early\n"));
    harness.workspace.make(&worktree, Some(&last)).await?;
    assert_eq!(["early", "late", ".env"].map(|name| harness.has(&worktree, name)), [true; 3]);
    assert_eq!(harness.workspace.leftovers().await.len(), 0);
    Ok(())
}

async fn discarded_work_is_written_again(
    harness: &Harness<'_, impl WorkspaceFixture>,
) -> Result<()> {
    let worktree = harness.with(&["reverted", "edited"]).await?;
    let write = |name, text| harness.fixture.write(&worktree.site, name, text);
    harness.fixture.commit(&worktree.site);
    write("reverted", "work");
    write("edited", "work");
    let saved = harness.save(&worktree, 1).await?;
    write("reverted", "reverted\n");
    write("edited", "later");
    write("added", "later");
    for _ in 0..2 {
        harness.workspace.restore_discarded(&worktree, &saved).await?;
        let texts =
            ["reverted", "edited", "added"].map(|it| harness.fixture.read(&worktree.site, it));
        assert_eq!(texts, ["work", "later", "later"].map(|text| Some(text.to_owned())));
    }
    Ok(())
}

async fn a_removal_that_is_dropped_at_any_moment_can_be_called_off(
    harness: &Harness<'_, impl WorkspaceFixture>,
) -> Result<()> {
    let (workspace, worktree) = (harness.workspace, harness.with(&["loose", ".env"]).await?);
    let permit = Permit::for_testing(worktree.site.session.clone());
    let mut time_limit = Duration::ZERO;
    for generation in 1.. {
        let saved = harness.save(&worktree, generation).await?;
        let remove = workspace.remove(&permit, &worktree, Some(&saved));
        let finished = match generation {
            1 => remove.now_or_never(),
            _ => tokio::time::timeout(time_limit, remove).await.ok(),
        };
        workspace.cancel_removal(&worktree, &saved).await?;
        if workspace.inspect(&worktree.site).await == Presence::Missing {
            workspace.make(&worktree, Some(&saved)).await?;
        }
        assert!(harness.has(&worktree, "loose") && harness.has(&worktree, ".env"));
        if finished.transpose()?.is_some() {
            break;
        }
        time_limit += time_limit / 3 + Duration::from_millis(1);
    }
    Ok(())
}

async fn a_hung_save_holds_up_nothing_else_and_can_be_dropped(
    harness: &Harness<'_, impl WorkspaceFixture>,
) -> Result<()> {
    let (workspace, worktree) = (harness.workspace, harness.with(&["loose"]).await?);
    let Some(block) = harness.fixture.block_saving(&worktree.site) else { return Ok(()) };
    let other_calls = async {
        harness.tear_down(&harness.with(&["loose"]).await?).await?;
        assert_eq!(workspace.inspect(&worktree.site).await, Presence::Present);
        workspace.branch(&worktree.site).await
    };
    tokio::select! {
        biased;
        saved = harness.save(&worktree, 1) => panic!("the save did not hang: {saved:?}"),
        branch = other_calls => branch?,
    };
    workspace.make(&worktree, None).await?;
    drop(block);
    let (saved, _) = harness.tear_down(&worktree).await?;
    workspace.make(&worktree, Some(&saved)).await?;
    assert!(harness.has(&worktree, "loose"));
    Ok(())
}

async fn a_worktree_that_has_gone_is_no_failure(
    harness: &Harness<'_, impl WorkspaceFixture>,
) -> Result<()> {
    let never_made = harness.remove(&harness.named(None).await?, None).await?;
    assert_eq!(never_made, (Removal::AlreadyGone, BranchFate::AlreadyGone));

    let worktree = harness.with(&["committed"]).await?;
    harness.fixture.commit(&worktree.site);
    harness.fixture.delete(&worktree.site);
    assert_eq!(harness.workspace.inspect(&worktree.site).await, Presence::Missing);
    harness.workspace.make(&worktree, None).await?;
    assert!(harness.has(&worktree, "committed"));
    harness.fixture.delete(&worktree.site);
    let (saved, _) = harness.tear_down(&worktree).await?;
    harness.workspace.make(&worktree, Some(&saved)).await?;
    assert!(harness.has(&worktree, "committed"));
    Ok(())
}

async fn only_a_branch_with_nothing_to_lose_is_deleted(
    harness: &Harness<'_, impl WorkspaceFixture>,
) -> Result<()> {
    let unmerged = harness.with(&["unmerged"]).await?;
    let tip = harness.fixture.commit(&unmerged.site);
    assert!(matches!(harness.tear_down(&unmerged).await?.1, BranchFate::Kept(_)));
    let permit = Permit::for_testing(unmerged.site.session.clone());
    let merged_at_a_forge = harness.workspace.retire_branch(&permit, &unmerged, Some(&tip)).await?;
    assert_eq!(merged_at_a_forge, BranchFate::Deleted);

    harness.fixture.move_branch("users-own");
    let borrowed = harness.named(Some("users-own")).await?;
    harness.workspace.make(&borrowed, None).await?;
    assert!(matches!(harness.tear_down(&borrowed).await?.1, BranchFate::Kept(_)));
    Ok(())
}

async fn a_moved_branch_is_never_overwritten(
    harness: &Harness<'_, impl WorkspaceFixture>,
) -> Result<()> {
    let (workspace, worktree) = (harness.workspace, harness.with(&["loose"]).await?);
    let (saved, _) = harness.tear_down(&worktree).await?;
    harness.fixture.move_branch(&worktree.site.branch);
    let moved = workspace.branch(&worktree.site).await?.tip;
    assert_eq!(code(workspace.make(&worktree, Some(&saved)).await), Some(ErrorCode::BranchMoved));
    assert_eq!(workspace.inspect(&worktree.site).await, Presence::Missing);
    assert_eq!(workspace.branch(&worktree.site).await?.tip, moved);
    Ok(())
}

async fn expiry_takes_only_ignored_files(
    harness: &Harness<'_, impl WorkspaceFixture>,
) -> Result<()> {
    let worktree = harness.with(&["loose", ".env"]).await?;
    let (saved, _) = harness.tear_down(&worktree).await?;
    for _ in 0..2 {
        harness.workspace.expire(&worktree, &saved).await?;
    }
    harness.workspace.make(&worktree, Some(&saved)).await?;
    assert_eq!(["loose", ".env"].map(|name| harness.has(&worktree, name)), [true, false]);
    Ok(())
}

async fn a_purged_snapshot_is_gone_and_its_id_stays_claimed(
    harness: &Harness<'_, impl WorkspaceFixture>,
) -> Result<()> {
    let worktree = harness.with(&["loose", ".env"]).await?;
    let (saved, _) = harness.tear_down(&worktree).await?;
    for _ in 0..2 {
        harness.workspace.purge(&worktree).await?;
    }
    let id = &worktree.site.session;
    assert_ne!(harness.workspace.claim(&harness.repo, &project(), id.number()).await?, *id);
    // The commit may linger until it is collected.
    let _ = harness.workspace.make(&worktree, Some(&saved)).await;
    assert!(!harness.has(&worktree, ".env"));
    Ok(())
}

async fn a_merge_is_seen_and_a_fresh_branch_is_not_merged(
    harness: &Harness<'_, impl WorkspaceFixture>,
) -> Result<()> {
    let (workspace, worktree) = (harness.workspace, harness.with(&["landed"]).await?);
    let site = &worktree.site;
    assert_eq!(workspace.branch(site).await?.merged_into, None);
    let first = harness.fixture.commit(site);
    harness.fixture.write(site, "later", "later\n");
    let tip = harness.fixture.commit(site);
    let branch = workspace.branch(site).await?;
    assert_eq!((branch.tip, branch.merged_into), (Some(tip), None));
    assert_eq!(branch.names, [site.branch.as_str()]);
    for (commit, expected) in [
        (&first, (true, Some(1))),
        (&site.base_commit, (false, Some(2))),
        (&"e".repeat(first.len()), (false, None)),
    ] {
        let comparison = workspace.compare(site, commit).await?;
        assert_eq!((comparison.is_ours, comparison.later), expected, "against {commit}");
    }

    let seen = workspace.branches_moved(&harness.repo, 0).await;
    let landed = harness.land(&worktree).await?;
    assert_ne!(workspace.branches_moved(&harness.repo, seen).await, seen);
    assert_eq!(workspace.branch(site).await?.merged_into.as_deref(), Some("main"));
    assert_eq!(harness.tear_down(&worktree).await?.1, BranchFate::Deleted);
    let next = harness.with(&[]).await?;
    assert!(next.site.base_commit == landed && harness.has(&next, "landed"));
    Ok(())
}

async fn a_head_that_conflicts_is_left_out(
    harness: &Harness<'_, impl WorkspaceFixture>,
) -> Result<()> {
    let all = [
        harness.with(&["contested"]).await?,
        harness.with(&[]).await?,
        harness.with(&["other"]).await?,
    ];
    harness.fixture.write(&all[1].site, "contested", "mine\n");
    let heads = all.each_ref().map(|it| head(harness.fixture.commit(&it.site)));
    let sites = all.each_ref().map(|it| it.site.clone());
    let [first, second] = [0, 1].map(|place| sites[place].session.to_string());
    assert_eq!(harness.workspace.conflicts(&sites).await?, [vec![second], vec![first], vec![]]);

    let (workspace, repo, queue) = (harness.workspace, &harness.repo, &harness.queue());
    let tip = workspace.find_base(repo, queue).await?;
    let candidate = workspace.build_candidate(repo, queue, &tip.start, &heads).await?;
    assert_eq!(
        candidate.left_out,
        [None, Some(LeftOut::Conflict(vec!["contested".to_owned()])), None]
    );
    assert_eq!(workspace.find_base(repo, queue).await?, tip, "no branch moves");
    assert!(workspace.move_base(repo, queue, &tip.local, &candidate.commit).await?);
    for (head, has_landed) in heads.iter().zip([true, false, true]) {
        assert_eq!(workspace.base_contains(repo, queue, &head.commit).await?, has_landed);
    }
    assert_eq!(workspace.conflicts(&sites[1..2]).await?, [["main"]]);
    Ok(())
}

async fn a_base_moves_only_from_where_it_was(
    harness: &Harness<'_, impl WorkspaceFixture>,
) -> Result<()> {
    let (workspace, repo, queue) = (harness.workspace, &harness.repo, &harness.queue());
    let (slow, quick) = (harness.with(&["slow"]).await?, harness.with(&["quick"]).await?);
    let (tip, heads) =
        (workspace.find_base(repo, queue).await?, [head(harness.fixture.commit(&slow.site))]);
    let outdated = workspace.build_candidate(repo, queue, &tip.start, &heads).await?.commit;
    harness.fixture.commit(&quick.site);
    let landed = harness.land(&quick).await?;
    assert!(!workspace.move_base(repo, queue, &tip.local, &outdated).await?);
    assert_eq!(workspace.find_base(repo, queue).await?.local, landed);
    Ok(())
}

async fn the_queue_remembers_its_setup_until_it_is_removed(
    harness: &Harness<'_, impl WorkspaceFixture>,
) -> Result<()> {
    let (workspace, repo, queue) = (harness.workspace, &harness.repo, &harness.queue());
    let start = workspace.find_base(repo, queue).await?.start;
    let setup =
        async || workspace.build_candidate(repo, queue, &start, &[]).await.map(|it| it.setup);
    assert_eq!(setup().await?, None);
    workspace.note_setup(repo, queue, Some("first")).await?;
    assert_eq!(setup().await?.as_deref(), Some("first"));
    for _ in 0..2 {
        workspace.remove_queue(repo, queue).await?;
    }
    assert_eq!(setup().await?, None);
    workspace.remove_queue(repo, queue).await
}

async fn work_is_measured_and_shown_from_any_of_its_commits(
    harness: &Harness<'_, impl WorkspaceFixture>,
) -> Result<()> {
    let (workspace, worktree) = (harness.workspace, harness.with(&["early"]).await?);
    assert_eq!(workspace.size(&worktree.site).await?.files, 0);
    let first = harness.fixture.commit(&worktree.site);
    harness.fixture.write(&worktree.site, "late", "one\ntwo\n");
    let since = ao_core::diff::files(&workspace.diff_since(&worktree, None, &first).await?);
    assert_eq!(since.iter().map(|it| (&*it.path, it.added)).collect::<Vec<_>>(), [("late", 2)]);
    harness.fixture.commit(&worktree.site);
    assert_eq!(workspace.size(&worktree.site).await?.to_string(), "2 files, +3 -0");
    Ok(())
}

async fn only_a_worktree_with_no_work_follows_its_base(
    harness: &Harness<'_, impl WorkspaceFixture>,
) -> Result<()> {
    let (clean, dirty, worker) =
        (harness.with(&[]).await?, harness.with(&["draft"]).await?, harness.with(&["news"]).await?);
    harness.fixture.commit(&worker.site);
    let landed = harness.land(&worker).await?;
    assert_eq!(harness.workspace.branch(&clean.site).await?.base_tip.as_ref(), Some(&landed));
    assert_eq!(harness.workspace.follow_base(&clean).await?, Some(landed));
    assert_eq!(harness.workspace.follow_base(&dirty).await?, None);
    assert!(harness.has(&clean, "news") && !harness.has(&dirty, "news"));
    Ok(())
}

fn head(commit: String) -> Head {
    let mut head = Head::default();
    (head.commit, head.branch) = (commit, "work".to_owned());
    head
}
