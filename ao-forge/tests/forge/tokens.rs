//! Where tokens come from, and where they may go.

use std::{fs, process::Command};

use ao_core::{ErrorCode, ports::Forge};
use ao_forge::{
    ForgeKind, Forges, Host,
    testkit::{FakeGitHub, Fault},
};

use crate::{branches, forges, forges_for, watched_github};

/// The token that a `locate` sends, if it sends anything.
async fn token_sent(forges: &Forges, github: &FakeGitHub) -> Option<String> {
    let _ = forges.locate(&format!("{}/team/none", github.url())).await;
    github.take_requests().pop().map(|request| request.token.unwrap())
}

#[tokio::test]
async fn each_sort_of_host_reads_its_own_variables_in_order() {
    let github = FakeGitHub::start();
    let cloud = Host::new("github.com", ForgeKind::GitHub).url(github.url());
    let gitea = Host::new("gitea", ForgeKind::Gitea).url(github.url());
    let all = [
        "GH_TOKEN",
        "GITHUB_TOKEN",
        "GH_ENTERPRISE_TOKEN",
        "GITHUB_ENTERPRISE_TOKEN",
        "GITEA_TOKEN",
        "FORGEJO_TOKEN",
        "MINE",
    ];
    for (host, order) in [
        (cloud, &all[..2]),
        (github.host(), &all[2..4]),
        (gitea, &all[4..6]),
        (github.host().token_env("MINE"), &all[6..]),
    ] {
        for emptied in 0..=order.len() {
            let vars =
                all.map(|name| (name, if order[..emptied].contains(&name) { "" } else { name }));
            let sent = token_sent(&forges(&vars).host(host.clone()), &github).await;
            assert_eq!(sent.as_deref(), order.get(emptied).copied(), "{host:?}");
        }
    }
}

#[tokio::test]
async fn a_variable_that_could_mean_either_of_two_hosts_goes_only_to_gh_host() {
    let (one, two) = (FakeGitHub::start(), FakeGitHub::start());
    let both = |vars| forges(vars).host(one.host()).host(two.host());
    let address = one.address();
    let vars = [("GH_ENTERPRISE_TOKEN", "secret"), ("GH_HOST", &address)];
    assert_eq!(token_sent(&both(&vars[..1]), &one).await, None);
    assert_eq!(token_sent(&both(&vars), &two).await, None);
    assert_eq!(token_sent(&both(&vars), &one).await.as_deref(), Some("secret"));
}

#[tokio::test]
async fn gh_is_asked_once_and_again_when_its_token_has_expired() {
    let github = FakeGitHub::start();
    let url = github.repo("team/app").url();
    let folder = tempfile::tempdir().unwrap();
    let script =
        "#!/bin/sh\necho \"$*\" >>\"$HOME/calls\"\nread -r token <\"$HOME/token\"\necho $token\n";
    // Written by a child: a file that this process had open could be "busy" when it is run.
    let write = ["-c", "printf %s \"$0\" >gh && chmod +x gh", script];
    assert!(Command::new("sh").args(write).current_dir(&folder).status().unwrap().success());
    let home = folder.path().to_str().unwrap();
    let forges = forges(&[("PATH", home), ("HOME", home)]).host(github.host());
    let calls = || fs::read_to_string(folder.path().join("calls")).unwrap();

    fs::write(folder.path().join("token"), github.token()).unwrap();
    let repo = forges.locate(&url).await.unwrap().unwrap().repo;
    let observe = async || forges.observe(&repo, &branches(&["fix"])).await;
    observe().await.unwrap();
    assert_eq!(calls(), format!("auth token --hostname {}\n", github.address()));

    fs::write(folder.path().join("token"), github.expire_token()).unwrap();
    assert!(observe().await.unwrap_err().hint.unwrap().contains("gh auth login"));
    observe().await.unwrap();
    assert_eq!(calls().lines().count(), 2);
}

#[tokio::test]
async fn a_host_that_only_a_remote_names_gets_no_request() {
    let (known, stranger) = (FakeGitHub::start(), FakeGitHub::start());
    let forges = forges_for(&known);
    let error =
        forges.locate(&format!("http://me:secret@{}/a/b", stranger.address())).await.unwrap_err();
    assert_eq!(error.message, format!("{} is not a known forge", stranger.address()));
    let shown = format!("{error:?} {forges:?}");
    assert!(!shown.contains("secret") && !shown.contains(&known.token()), "{shown}");
    assert!(stranger.take_requests().is_empty());
    assert_eq!(forges.locate("../a/b.git").await, Ok(None));
}

#[tokio::test]
async fn a_token_follows_no_redirect_to_another_origin() {
    let (github, repo, watcher) = watched_github().await;
    repo.open_pull("fix", "a").check("test", Some("FAILURE"), Some("it broke"));
    assert_eq!(watcher.pull("fix").await.1[0].text, "it broke");
    let download = github.take_requests().pop().unwrap();
    assert_eq!((download.path.starts_with("/store/"), download.token), (true, None));

    let other = FakeGitHub::start();
    github.fail(Fault::Redirect(format!("{}/api/graphql", other.url())));
    watcher.observe(&branches(&["fix"])).await.unwrap_err();
    let gitea = Host::new("gitea", ForgeKind::Gitea).url(github.url());
    let by_get = forges(&[("GITEA_TOKEN", "secret")]).host(gitea).locate("gitea:a/b").await;
    assert!(by_get.unwrap_err().message.contains("307"));
    assert!(other.take_requests().is_empty());
}

#[tokio::test]
async fn ssh_remotes_and_aliases_name_the_same_repo_and_loopback_meets_no_proxy() {
    let (github, proxy) = (FakeGitHub::start(), FakeGitHub::start());
    let url = github.repo("team/app").url();
    let (token, proxy_url) = (github.token(), proxy.url());
    let vars =
        [("GH_ENTERPRISE_TOKEN", &*token), ("HTTPS_PROXY", &proxy_url), ("HTTP_PROXY", &proxy_url)];
    let forges = forges(&vars).host(Host::new("Work", ForgeKind::GitHub).url(github.url()));
    let located = forges.locate(&url).await.unwrap();
    for url in ["git@work:team/app.git", "ssh://git@127.0.0.1:2222/Team/App"] {
        assert_eq!(forges.locate(url).await.unwrap(), located);
    }
    assert!(proxy.take_requests().is_empty());
}

/// No token is given, so nothing could be sent even if the check were gone.
#[tokio::test]
async fn an_unsafe_web_root_is_refused_without_being_quoted() {
    for url in ["http://git.invalid", "https://me:secret@git.invalid", "secret"] {
        let forges = forges(&[]).host(Host::new("git.invalid", ForgeKind::Gitea).url(url));
        let error = forges.locate("git@git.invalid:a/b").await.unwrap_err();
        assert_eq!(error.code, ErrorCode::InvalidSettings);
        assert!(!format!("{error:?} {forges:?}").contains("secret"));
    }
}
