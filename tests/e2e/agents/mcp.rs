//! `ao mcp`, spoken to as a client would. The real agents use it in `real`.

use std::{
    io::{BufRead, BufReader, Read, Write},
    process::{Child, ChildStdout, Stdio},
};

use ao_tests::{Call, Value, json};

use super::{await_idle, heard, puppet_lab, text};
use crate::assert_has;

struct Connection {
    server: Child,
    replies: BufReader<ChildStdout>,
}

impl Connection {
    fn open(command: &Call) -> Self {
        let mut server =
            command.to_command().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut connection =
            Self { replies: BufReader::new(server.stdout.take().unwrap()), server };
        let client = json!({"name": "test", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        assert_eq!(connection.ask("initialize", hello)["result"]["serverInfo"]["name"], "ao");
        connection.say(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        connection
    }

    fn say(&mut self, message: &Value) {
        writeln!(self.server.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.say(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        self.replies.by_ref().lines().next().unwrap().unwrap().parse().unwrap()
    }

    /// The tool's text, as `Err` if it is marked as a failure.
    fn call(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        let reply = self.ask("tools/call", json!({"name": tool, "arguments": arguments}));
        let words = text(&reply["result"]["content"][0]["text"]).to_owned();
        if reply["result"]["isError"] == false { Ok(words) } else { Err(words) }
    }
}

#[test]
fn a_client_can_take_a_worker_through_its_life() {
    let lab = puppet_lab();
    let mut mcp = Connection::open(&lab.ao(["mcp"]));
    let mut call = |tool, arguments| mcp.call(tool, arguments).unwrap();
    let it = || json!({"session": "fix"});

    assert_has(&call("list_agents", json!({})), r#"{"isDefault":true,"name":"puppet"}"#);
    let task = "run echo mended | tee README.md";
    assert_has(&call("spawn_worker", json!({"prompt": task, "name": "fix"})), r#""id":"app-1""#);
    assert_has(&call("wait_for_session", it()), r#""status":"idle""#);
    assert_has(&call("read_output", it()), "mended");
    assert_has(&call("read_diff", it()), "+mended");
    call("send_message", json!({"session": "fix", "message": "thanks"}));
    await_idle(&lab, "app-1");
    assert_eq!(heard(&lab, "app-1"), [task, "thanks"]);

    call("kill_session", json!({"session": "fix", "reason": "it is done"}));
    assert_eq!(call("list_sessions", json!({})), "[]");
    assert_has(&call("get_session", it()), "it is done");
    assert_has(&call("restore_session", it()), "resumed");
    lab.worktree("fix").commit("Mend it");
    assert_has(&call("merge_session", it()), r#""target":"main""#);
    assert_eq!(lab.app().read("README.md"), "mended\n");

    drop(mcp.server.stdin.take());
    assert!(mcp.server.wait().unwrap().success());
}

#[test]
fn a_refusal_or_bad_input_is_a_result_that_the_model_can_read() {
    let lab = puppet_lab();
    let id = lab.ao(["spawn"]).ok();
    let mut mcp = Connection::open(&lab.ao(["mcp"]));
    mcp.call("pin_session", json!({"session": id})).unwrap();
    for (tool, arguments, code) in [
        ("kill_session", json!({"session": id, "reason": "why not"}), "SESSION_PINNED"),
        ("kill_session", json!({"session": id, "reason": "", "force": true}), "INVALID_INPUT"),
        ("spawn_worker", json!({"prompt": "hi", "permission": "full"}), "INVALID_INPUT"),
        ("read_output", json!({"session": "nobody"}), "SESSION_NOT_FOUND"),
    ] {
        assert_has(&mcp.call(tool, arguments).unwrap_err(), code);
    }
    assert!(mcp.ask("tools/call", json!({"name": "purge"}))["error"].is_object());
    assert_eq!(lab.session(&id)["state"], "running");
}

#[test]
fn every_tool_is_described_and_is_in_the_manual() {
    let lab = puppet_lab();
    let listing = Connection::open(&lab.ao(["mcp"])).ask("tools/list", json!({}));
    let tools = listing["result"]["tools"].as_array().unwrap();
    assert_eq!(tools.len(), 17);
    for tool in tools {
        assert!(
            !text(&tool["description"]).is_empty() && tool["inputSchema"]["properties"].is_object(),
            "{tool}"
        );
        assert_has(include_str!("../../../docs/agents.md"), &format!("`{}`", text(&tool["name"])));
    }
}
