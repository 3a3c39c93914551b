//! A remote session's own repo has what a local worktree has, and loses nothing that its agent puts there.

use ao_tests::eventually;

use super::Scene;
use crate::assert_has;

super::play!([sandboxed, on_hosts, in_pods]: [
    it_has_the_tags_of_its_history_as_they_are_at_its_start,
    its_own_branches_tags_and_notes_come_home_and_back,
    one_whose_name_has_been_taken_comes_back_under_another,
    a_commit_on_the_base_is_kept_and_the_base_moves_on,
    a_submodule_file_that_git_would_refuse_is_saved_like_any_other,
    a_branch_may_be_in_a_folder_that_has_an_earlier_bases_name,
    a_shallow_clone_that_is_deepened_is_deeper_there_too,
]);

mod private {
    use super::{Scene, assert_has};

    crate::remote::play!([sandboxed, in_pods]: [what_is_beside_its_worktree_outlasts_a_kill]);

    fn what_is_beside_its_worktree_outlasts_a_kill(scene: &mut Scene) {
        let id = &scene.start(&[]);
        let work = "git worktree add -q ../second -b second; echo wip > ../second/wip; echo note > ../notes
            git worktree add -q --detach ../third; git -C ../third commit -q --allow-empty -m Detached
            mkdir ../fixed ~/fixed; touch ../fixed/a ~/fixed/a; chmod 555 ../fixed ~/fixed";
        scene.agent_runs(id, work);
        scene.sh("ao kill app-1 && ao restore app-1").ok();
        assert_eq!(scene.exec(id, "cat ../second/wip ../notes").ok(), "wip\nnote");
        assert_eq!(scene.exec(id, "stat -c %a ../fixed ~/fixed").ok(), "555\n555");
        assert_has(&scene.exec(id, "git log --branches --format=%s").ok(), "Detached");
        scene.finish();
    }
}

fn it_has_the_tags_of_its_history_as_they_are_at_its_start(scene: &mut Scene) {
    let app = scene.app();
    app.sh("git tag -a v1 -m One; git tag light; git tag elsewhere $(git commit-tree -m Other HEAD^{tree})");
    let id = &scene.start(&[]);
    assert_eq!(scene.exec(id, "git describe; git tag").ok(), "v1\nlight\nv1");

    app.sh("git tag -d v1; git commit -q --allow-empty -m Later; git tag -a v1/final -m Final; git tag -f light");
    let later = &scene.start(&[]);
    let tags = scene.exec(later, "git describe; git tag --points-at; git tag | wc -l");
    assert_eq!(tags.ok(), "v1/final\nlight\nv1/final\n2");

    app.sh("git tag -d $(git tag)");
    let last = &scene.start(&[]);
    assert_eq!(scene.exec(last, "git tag").ok(), "");
    scene.finish();
    assert_eq!(app.git(["for-each-ref", "refs/ao/*/side/**"]), "");
}

fn its_own_branches_tags_and_notes_come_home_and_back(scene: &mut Scene) {
    let id = &scene.start(&[]);
    scene.agent_runs(id, "git commit -q --allow-empty -m Tried; git branch backup; git tag -a keep -m Kept; git notes add -m Noted; git reset -q --hard HEAD~");
    scene.sh("ao kill app-1 && ao restore app-1").ok();
    let shown = scene
        .exec(id, "git log -1 --format=%s backup; git cat-file -t keep; git notes show backup");
    assert_eq!(shown.ok(), "Tried\ntag\nNoted");
    let app = scene.app();
    assert_eq!(app.git(["log", "-1", "--format=%s", "refs/ao/app-1/side/heads/backup"]), "Tried");
    assert_eq!(app.git(["cat-file", "-t", "refs/ao/app-1/side/tags/keep"]), "tag");
    assert_eq!(app.git(["tag"]), "");
    scene.finish();
}

fn one_whose_name_has_been_taken_comes_back_under_another(scene: &mut Scene) {
    scene.app().git(["tag", "v1"]);
    let id = &scene.start(&[]);
    let work = "git commit -q --allow-empty -m Tried; git tag -f v1 >/dev/null; git tag v2/rc; git rev-parse HEAD";
    let commit = scene.agent_runs(id, work);
    scene.sh("ao kill app-1").ok();
    if scene.far.is_shared() {
        // There they are still in the repo.
        scene.exec(&scene.start(&[]), "git tag -f v1; git tag -d v2/rc").ok();
    }
    scene.sh("git tag v2 && ao restore app-1").ok();
    let spare = format!("v1-{0}\nv2-rc-{0}", &commit[..7]);
    assert_eq!(scene.exec(id, "git tag --points-at").ok(), spare);
    scene.finish();
}

fn a_commit_on_the_base_is_kept_and_the_base_moves_on(scene: &mut Scene) {
    let [strayed, other] = &[(); 2].map(|()| scene.start(&[]));
    scene.agent_runs(strayed, "git checkout -q main");
    scene.app().sh("git commit -q --allow-empty -m Later");
    for id in [other, strayed] {
        assert_eq!(scene.agent_runs(id, "git log -1 --format=%s main"), "Later");
    }

    let commit = "git checkout -q main; git commit -q --allow-empty -m Strayed; git checkout -q -";
    scene.agent_runs(strayed, commit);
    let subjects = "git log -1 --format=%s main; git log --branches --format=%s | grep Strayed";
    eventually("the base was put back", || scene.exec(strayed, subjects).ok() == "Later\nStrayed");
    scene.finish();
    assert_has(&scene.app().git(["log", "--glob=refs/ao/app-1/side/*", "--format=%s"]), "Strayed");
}

fn a_submodule_file_that_git_would_refuse_is_saved_like_any_other(scene: &mut Scene) {
    let id = &scene.start(&[]);
    let file = "[submodule \"../x\"]\n\tpath = -x\n\turl = -y";
    scene.exec(id, "mkdir fixture; cat > fixture/.gitmodules").stdin(file).ok();
    scene.sh("ao kill app-1 && ao restore app-1").ok();
    assert_eq!(scene.exec(id, "cat fixture/.gitmodules").ok(), file);
    scene.finish();
}

fn a_branch_may_be_in_a_folder_that_has_an_earlier_bases_name(scene: &mut Scene) {
    let app = scene.app();
    app.sh("git branch release; git branch fix");
    for base in ["release", "fix"] {
        scene.start(&["--base", base]);
    }
    scene.finish();
    app.sh("git branch -m release release/1; git branch -D fix");
    let id = &scene.start(&["--base", "release/1", "--branch", "fix/login"]);
    assert_eq!(
        scene.exec(id, "git branch --show-current; git rebase -q release/1").ok(),
        "fix/login"
    );
    scene.finish();
}

fn a_shallow_clone_that_is_deepened_is_deeper_there_too(scene: &mut Scene) {
    scene.app().sh("for n in 1 2 3; do git commit -q --allow-empty -m $n; done; git clone -q --depth 1 file://$PWD ../cut");
    let clone = scene.repo_at("cut");
    for fetch in ["--depth=1", "--deepen=1", "--unshallow"] {
        clone.git(["fetch", "-q", fetch]);
        let id = &scene.spawning(&[]).dir("cut").ok();
        let count = clone.git(["rev-list", "--count", "HEAD"]);
        assert_eq!(scene.exec(id, "git rev-list --count HEAD").ok(), count, "after {fetch}");
    }
}
