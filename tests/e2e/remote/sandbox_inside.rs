//! What an agent in a sandbox can and cannot do.

use std::{
    io::{Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixListener},
    },
    thread,
};

use ao_tests::{eventually, needs, succeeds};

use super::Scene;
use crate::{agents::text, assert_has, backlog::await_item};

super::play!([sandboxed_as_root, sandboxed]: [
    it_writes_its_own_files_and_reads_what_is_listed,
    a_login_that_either_side_renews_reaches_the_other,
    its_home_follows_the_settings,
    it_sees_no_other_file_process_or_socket,
    toolchains_work_with_no_settings,
    it_uses_git_and_cannot_change_the_users_repo,
    a_gc_of_the_users_repo_does_not_break_its_own,
    it_reaches_only_the_hosts_that_are_allowed,
    its_own_ports_reach_the_user,
    it_gets_only_the_variables_that_are_named,
    ctrl_c_reaches_the_agent_and_a_shell_ends_with_no_kill,
]);

fn it_writes_its_own_files_and_reads_what_is_listed(scene: &mut Scene) {
    for file in [".puppet/login", ".puppet/settings", ".puppet/state", "notes/a", "cache/a"] {
        scene.write(format!("home/{file}"), "users\n");
    }
    let needs = "sandbox.login = ['.puppet/login']\nsandbox.read = ['.puppet/settings']\nsandbox.copy = ['.puppet/state']";
    scene.settings("sandbox.read = ['~/notes']\nsandbox.write = ['~/cache']");
    scene.lab.settings(&(scene.read("home/.config/ao/config.toml") + needs));
    let id = &scene.start(&[]);

    assert_eq!(scene.agent_runs(id, "cd; cat .puppet/* notes/a cache/a"), ["users"; 5].join("\n"));
    let private = format!("{}.private", scene.path("").display());
    scene.agent_runs(
        id,
        &format!(
            "echo its | tee new {private} ~/transcript ~/.puppet/login ~/.puppet/state ~/cache/a"
        ),
    );
    for file in [
        "~/.puppet/settings",
        "~/notes/a",
        "~/notes/b",
        "/usr/bin/new",
        "/new",
        "$(command -v puppet)",
    ] {
        assert_has(
            &scene.agent_tries(id, &format!("echo its > {file}")).unwrap_err(),
            "cannot create",
        );
    }
    scene.agent_tries(id, "mount -o remount,rw,bind $(readlink ~/notes)").unwrap_err();
    scene.agent_tries(id, "test -w /proc/sys/kernel/core_pattern").unwrap_err();

    // A link of its own making shows it nothing, even where the settings name that path.
    scene.agent_runs(id, &format!("ln -s {}/unlisted ~/cache/link", scene.path("home").display()));
    scene.write("home/unlisted/file", "");
    scene.lab.settings(
        &scene.read("home/.config/ao/config.toml").replace("'~/notes'", "'~/cache/link'"),
    );
    scene.exec(id, "ls ~/cache/link/file").exits(2);

    let files = [".puppet/login", "cache/a", ".puppet/state", ".puppet/settings", "transcript"];
    assert_eq!(
        files.map(|it| scene.read(format!("home/{it}"))),
        ["its\n", "its\n", "users\n", "users\n", ""]
    );
    assert_eq!((scene.worktree(id).read("new"), scene.read(private)), ("its\n".into(), "".into()));
}

fn a_login_that_either_side_renews_reaches_the_other(scene: &mut Scene) {
    scene.write("home/.puppet/login", "first\n");
    scene.lab.settings(
        &(scene.read("home/.config/ao/config.toml") + "sandbox.login = ['.puppet/login']"),
    );
    let id = &scene.start(&[]);
    // As Claude Code does it.
    let renew = |token: &str| format!("cd ~/.puppet; echo {token} > draft; mv draft login");

    scene.agent_runs(id, &renew("agents"));
    eventually("the user had it", || scene.read("home/.puppet/login") == "agents\n");
    scene.sh(&renew("users")).ok();
    scene.agent_runs(id, "until grep -q users ~/.puppet/login; do sleep 0.05; done");
    scene.sh("cd ~/.puppet; echo older > other; touch -t 202001010000 other; mv other login").ok();
    scene.agent_runs(id, "until grep -q older ~/.puppet/login; do sleep 0.05; done");

    scene.ao(["kill", id]).ok();
    scene.sh(&format!("({}) && ao restore {id}", renew("later"))).ok();
    assert_eq!(scene.exec(id, "cat ~/.puppet/login").ok(), "later");
    scene.exec(id, &renew("last")).ok();
    assert_eq!(scene.read("home/.puppet/login"), "last\n");

    scene.sh("rm ~/.puppet/login").ok();
    scene.agent_runs(id, &renew("unwanted"));
    scene.finish();
    assert!(!scene.path("home/.puppet/login").exists());
}

fn its_home_follows_the_settings(scene: &mut Scene) {
    scene.write("home/.cargo/config.toml", "users\n");
    scene.settings("sandbox.write = ['~/absent']");
    let spawn = scene.spawning(&[]).exits(0);
    assert_has(&spawn.stderr, "does not have ~/absent");
    for (setting, files) in [("sandbox.read = ['~/.cargo']", "config.toml"), ("", "")] {
        scene.settings(setting);
        assert_eq!(scene.exec(spawn.stdout.trim(), "ls ~/.cargo/").ok(), files);
    }
}

fn it_sees_no_other_file_process_or_socket(scene: &mut Scene) {
    let secret = "made-up-secret";
    for file in [
        "home/.ssh/id",
        "home/.config/gh/hosts.yml",
        "app/untracked",
        "app/.git/credentials",
        "elsewhere/file",
    ] {
        scene.write(file, secret);
    }
    let name = format!("{}-abstract", scene.path("").display());
    let _abstract =
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    scene.spawn(&format!("echo {secret} > file; exec sleep 77777"));
    scene.exec(&scene.start(&[]), &format!("echo {secret} | tee file ~/file /tmp/file")).ok();
    let id = &scene.start(&[]);

    let (lab, own) = (scene.path(""), scene.home().join("worktrees/app").join(id));
    let files = scene.agent_runs(id, &format!("find {} ! -type d", lab.display()));
    let is_allowed = |file: &str| file.starts_with(own.to_str().unwrap()) || file.contains("/bin/");
    assert_eq!(files.lines().find(|file| !is_allowed(file)), None);
    scene
        .agent_tries(id, "grep -rs 'made-up-secre[t]' /tmp /run /root/.ssh /etc/shadow | grep .")
        .unwrap_err();
    scene.agent_tries(id, "test -e /etc/shadow").unwrap_err();

    let processes = scene.agent_runs(id, "cat /proc/[0-9]*/cmdline");
    assert!(
        processes.contains("puppet")
            && !processes.contains("77777")
            && !processes.contains("--detached"),
        "{processes}"
    );
    let sockets = scene
        .agent_runs(id, "find /tmp /run /dev -type s; cat /proc/net/unix | grep -o '@.*' || true");
    let is_its_own = |it: &str| it.starts_with(own.to_str().unwrap()) || it.starts_with("/run/ao/");
    assert!(sockets.lines().all(is_its_own), "{sockets}");
}

fn toolchains_work_with_no_settings(scene: &mut Scene) {
    // Each is laid out as its installer does it: a small program on the PATH, and the real one elsewhere.
    let tools = [
        (".cargo/bin/cargo", "${RUSTUP_HOME:-$HOME/.rustup}/toolchains/stable/bin/cargo"),
        (".nvm/versions/node/v22/bin/npm", "$(dirname $0)/../lib/node_modules/npm/cli"),
        (".pyenv/shims/python", "${PYENV_ROOT:-$HOME/.pyenv}/versions/3.12/bin/python"),
        (".local/bin/uv", "$HOME/.local/share/uv/python/cpython/bin/python"),
    ];
    let mut path = scene.variable("PATH").unwrap().to_owned();
    for (shim, real) in tools {
        let shim = scene.write(format!("home/{shim}"), format!("#!/bin/sh\nexec {real}\n"));
        let install =
            format!("mkdir -p $(dirname {real}); echo 'echo works' > {real}; chmod +x $0 {real}");
        scene.command("sh", ["-c", &install]).args([&shim]).ok();
        path = [shim.parent().unwrap().as_os_str(), &path].join(":".as_ref());
    }
    scene.write("home/.cargo/credentials.toml", "token");
    scene.lab.set("PATH", path);
    let id = &scene.start(&[]);
    assert_eq!(
        scene.agent_runs(id, "cargo; npm; python; uv; mkdir ~/.cargo/registry ~/.npm/cache"),
        ["works"; 4].join("\n")
    );
    scene
        .agent_tries(id, &format!("cat {}/.cargo/credentials.toml", scene.path("home").display()))
        .unwrap_err();
    scene.agent_tries(id, "touch ~/.rustup/new").unwrap_err();
}

fn it_uses_git_and_cannot_change_the_users_repo(scene: &mut Scene) {
    let app = scene.app();
    app.sh("git branch other; git tag v1");
    let id = &scene.start(&[]);
    app.sh("touch later; git add later; git commit -qm Later");
    let state = || {
        app.sh("git show-ref | grep -v /ao/; cat .git/config; ls .git/hooks .git/info; git fsck --no-dangling") + &app.fingerprint()
    };
    let before = state();

    let log = scene.agent_runs(id, "echo a > a; git add a; git commit -qm Mine; git rebase -q main; git gc -q; git log --format='%s %an'");
    assert_eq!(log, "Mine Test\nLater Test\nBegin Test");
    scene.await_commit("Mine");
    scene.agent_runs(id, &format!(
        r#"set +e; git branch -f other; git branch -f main; git tag -f v1; git config user.name Other; git config --global user.name Other
        touch "$(git rev-parse --git-path hooks)/pre-commit" {0}/.git/hooks/pre-commit {0}/new
        rm -rf "$(cat "$(git rev-parse --git-path objects/info/alternates)")" {0}; true"#,
        app.path.display()
    ));
    scene.finish();
    assert_eq!(state(), before);
    assert_eq!(app.git(["config", "user.name"]), "Test");
}

fn a_gc_of_the_users_repo_does_not_break_its_own(scene: &mut Scene) {
    let id = &scene.start(&[]);
    scene.app().sh("echo dropped > dropped; git add dropped; git commit -qm Dropped");
    scene.agent_runs(id, "git branch saw main");
    scene.app().sh(
        "git reset -q --hard HEAD~; git reflog expire --all --expire=now; git gc -q --prune=now",
    );
    assert_eq!(scene.agent_runs(id, "git show saw:dropped"), "dropped");
    scene.finish();
}

/// A web server that answers "served". Gives its port.
fn server() -> u16 {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let _ = client.read(&mut [0; 4096]);
            let _ = client.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 6\r\n\r\nserved");
        }
    });
    port
}

fn it_reaches_only_the_hosts_that_are_allowed(scene: &mut Scene) {
    if !needs("curl", succeeds("command -v curl")) {
        return;
    }
    let [model, allowed, other] = [(); 3].map(|()| server());
    let settings = |network: &str| {
        scene.settings(&format!("sandbox.network = [{network}]"));
        scene.lab.settings(
            &(scene.read("home/.config/ao/config.toml") + "sandbox.host_variables = ['MODEL_URL']"),
        );
    };
    settings(&format!("'localhost:{allowed}'"));
    let id = &scene.spawning(&[]).env("MODEL_URL", format!("http://localhost:{model}/v1")).ok();
    let get = |flags: &str, port| {
        scene
            .agent_tries(id, &format!("curl -sS --fail-with-body {flags} http://localhost:{port}/"))
    };
    // Directly, through the proxy, and through a tunnel as for https.
    let ways = ["", "--noproxy ''", "--noproxy '' --proxytunnel"];
    for way in ways {
        assert_eq!(
            [get(way, model), get(way, allowed)],
            [(); 2].map(|()| Ok("served".to_owned())),
            "{way}"
        );
        get(way, other).unwrap_err();
    }

    let line = format!(r#"sandbox.network = ["localhost:{other}"]"#);
    assert_has(&await_item(scene, id, "network_refused").to_string().replace('\\', ""), &line);
    scene.sh("ao session sleep app-1 && ao restore app-1").ok();
    assert_has(&get(ways[1], other).unwrap_err(), &line);
    let again = format!("curl {} http://localhost:{other}/", ways[1]);
    assert_has(&scene.agent_runs(&scene.start(&[]), &again), &line);
    assert_eq!(scene.events("network_refused").len(), 1);
    settings(&format!("'localhost:{other}'"));
    eventually("the new line held", || get(ways[1], other));
    get(ways[1], allowed).unwrap_err();
}

fn its_own_ports_reach_the_user(scene: &mut Scene) {
    if !needs("python3", succeeds("test -x /usr/bin/python3")) {
        return;
    }
    let serve = "exec /usr/bin/python3 -m http.server --bind 127.0.0.1 $((AO_PORT_BASE + 1))";
    let id = scene.spawning(&["--", "sh", "-c", serve]).ok();
    let url = eventually("its port was listed", || {
        scene.session(&id)["links"][0].as_str().map(str::to_owned)
    });
    let mut browser =
        TcpStream::connect(url.trim_start_matches("http://").trim_end_matches('/')).unwrap();
    browser.write_all(b"GET /README.md HTTP/1.0\r\n\r\n").unwrap();
    assert_has(&std::io::read_to_string(browser).unwrap(), "hello");
}

fn it_gets_only_the_variables_that_are_named(scene: &mut Scene) {
    scene.settings("sandbox.variables = ['NAMED_*']\nenv.SET = 'passed'");
    let spawn = scene.spawning(&["--env", "GIVEN=passed"]).env("NAMED_ONE", "passed");
    let names = [
        "GH_TOKEN",
        "GITHUB_TOKEN",
        "GITEA_TOKEN",
        "SSH_AUTH_SOCK",
        "AWS_SECRET_ACCESS_KEY",
        "OTHER",
    ];
    let id = names.into_iter().fold(spawn, |spawn, name| spawn.env(name, "/withheld")).ok();
    let all = scene.agent_runs(
        &id,
        "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' '\\n'",
    );
    assert!(names.iter().all(|name| !all.contains(name)) && !all.contains("withheld"), "{all}");
    assert_eq!(scene.agent_runs(&id, "echo $NAMED_ONE $SET $GIVEN"), "passed passed passed");
    assert_eq!(scene.exec(&id, "echo $GH_TOKEN").env("GH_TOKEN", "withheld").ok(), "");
}

fn ctrl_c_reaches_the_agent_and_a_shell_ends_with_no_kill(scene: &mut Scene) {
    scene.settings("grace = '10m'");
    let id = &scene.spawning(&["--", "sh"]).ok();
    scene.ao(["send", id, "echo $((6 * 7)); sleep 1000"]).ok();
    scene.await_output(id, "42");
    eventually("it slept", || scene.processes_of(id).iter().any(|it| it.command == "sleep 1000"));
    scene.tmux(&["send-keys", "-t", &format!("={id}:"), "C-c", "echo $((6 * 8))", "Enter"]).ok();
    scene.await_output(id, "48");
    assert_eq!(text(&scene.session(id)["state"]), "running");
    scene.finish();
}
