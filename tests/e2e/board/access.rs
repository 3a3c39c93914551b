//! Who gets through on the port, and whom their orders are put down to.

use ao_tests::{Value, json};

use super::Port;
use crate::{assert_has, lab};

#[test]
fn without_the_token_or_from_another_site_nothing_is_read_or_changed() {
    let lab = lab();
    let id = lab.spawning(&["--name", "secret-plan"], "exec cat").ok();
    let (port, ticket) = Port::with_ticket(&lab);
    let before = lab.events("");
    let (host, bearer) = (&*port.host(), &*port.bearer());
    let number = port.address.split_once(':').unwrap().1;
    let strangers: [(&[&str], u16); 15] = [
        (&[host], 401),
        (&[host, "Authorization: Bearer "], 401),
        (&[host, &format!("Authorization: Bearer {}", "0".repeat(64))], 401),
        (&[host, &bearer[..bearer.len() - 1]], 401),
        (&[host, &format!("{bearer}0")], 401),
        (&[host, &format!("Authorization: Bearer {ticket}")], 401),
        (&[host, &format!("Cookie: token={}", port.token)], 401),
        (&[host, bearer, "Origin: http://elsewhere.invalid"], 403),
        (&[host, bearer, "Origin: http://127.0.0.1:1"], 403),
        (&[host, bearer, "Origin: null"], 403),
        (&[bearer], 403),
        (&[&format!("Host: elsewhere.invalid:{number}"), bearer], 403),
        (&["Host: 127.0.0.1.invalid", "Origin: http://127.0.0.1.invalid", bearer], 403),
        (&["Host: localhost:1@elsewhere.invalid", bearer], 403),
        (&[host, "Host: elsewhere.invalid", bearer], 403),
    ];
    let handshake = ["Upgrade: websocket", "Connection: Upgrade", "Sec-WebSocket-Version: 13"];
    let routes = port.routes();
    assert!(routes.len() > 30);
    for (path, methods) in routes {
        let path = path.replace("{id}", if path.contains("/sessions/") { &id } else { "app" });
        for method in methods.iter().map(String::as_str).chain(["OPTIONS"]) {
            for (headers, status) in strangers {
                for headers in [headers.to_vec(), [headers, &handshake].concat()] {
                    let reply = port.ask(&format!("{method} {path}"), &headers, "");
                    let got = json!([reply.status, reply.json()["code"]]);
                    assert_eq!(got, json!([status, "UNAUTHORIZED"]), "{method} {path} {headers:?}");
                    assert!(!reply.head.contains("access-control"), "{}", reply.head);
                }
            }
        }
    }
    // Nor does another site get the page, or spend a ticket.
    assert_eq!(port.ask("GET /", &["Host: elsewhere.invalid"], "").status, 403);
    assert_eq!(port.ask("POST /enter", &[host, "Origin: null"], &ticket).status, 403);
    assert_eq!(port.ask("POST /enter", &[host], &ticket).status, 200);
    assert_eq!(lab.events(""), before);

    // A port that ssh forwards has another number.
    let forwarded = ["Host: localhost:8000", "Origin: http://localhost:8000", bearer];
    assert_has(&port.ask("GET /api/v1/sessions", &forwarded, "").body, "secret-plan");
}

#[test]
fn the_cause_is_the_tokens_whatever_the_caller_claims() {
    let lab = lab();
    let id = lab.spawning(&["--kind", "orchestrator"], "exec cat").ok();
    let (api, ticket) = Port::with_ticket(&lab);
    let (kill, claim) =
        (format!("POST /api/v1/sessions/{id}/kill"), r#"{"cause": {"kind": "board"}}"#);
    let posing = [&*api.host(), &api.bearer(), &format!("Origin: http://{}", api.address)];
    assert_eq!(api.ask(&kill, &posing, claim).json()["code"], "ORCHESTRATOR_PROTECTED");
    assert_eq!(lab.events("order_refused")[0]["cause"], json!({ "kind": "api" }));

    let enter = || api.ask("POST /enter", &[&api.host()], &ticket);
    let token = enter().json().as_str().unwrap().to_owned();
    assert_eq!(enter().status, 401, "a ticket works once");
    let board = Port { address: api.address.clone(), token };
    assert_eq!(board.call(&kill, "").json()["session"]["cause"], json!({ "kind": "board" }));

    // No client can trade up to the page's token, or shut the others out.
    for method in ["POST", "DELETE"] {
        assert_eq!(api.call(&format!("{method} /api/v1/board"), "").status, 403);
        assert_eq!(lab.http(method, "/api/v1/board", &json!(null)).0, 403);
    }
}

#[test]
fn an_agent_gets_no_token_whether_the_port_is_on_or_off() {
    let lab = lab();
    let attempts = "ao board --no-open --json; a=$?; ao board --off; b=$?; \
                    env -i AO_HOME=$AO_HOME $(command -v ao) board --no-open; \
                    echo status $a $b $?; env; ao status --json; echo over; exec cat";
    let first = lab.spawn(attempts);
    assert_has(&lab.await_output(&first, "\nover"), "status 3 3 3");
    assert!(lab.status()["url"].is_null());

    let port = Port::open(&lab);
    let second = lab.spawn(attempts);
    let printed = lab.await_output(&second, "\nover");
    assert_has(&printed, "status 3 3 3");
    assert!(!printed.contains(&port.token) && !printed.contains("ticket"), "{printed}");
    let refusals = lab.events("order_refused");
    assert_eq!((refusals.len(), &refusals[5]["cause"]["sessionId"]), (6, &json!(second)));
}

#[test]
fn a_body_over_the_limit_is_refused_and_the_page_may_load_nothing_from_elsewhere() {
    let lab = lab();
    let port = Port::open(&lab);
    let huge = json!({ "prompt": "x".repeat(8 << 20) }).to_string();
    assert_eq!(port.call("POST /api/v1/sessions", &huge).json()["code"], "TOO_LARGE");
    assert_eq!(port.ask("POST /enter", &[&port.host()], &"x".repeat(257)).status, 413);

    let page = port.ask("GET /", &[&port.host()], "");
    assert_has(&page.body, "<title>ao</title>");
    for rule in ["default-src 'none'", "script-src 'self';", "frame-ancestors 'none'", "nosniff"] {
        assert_has(&page.head, rule);
    }
}

#[test]
fn keys_from_the_board_are_a_persons_typing_and_a_paste_is_bracketed() {
    let lab = crate::agents::puppet_lab();
    let id = lab.ao(["spawn", r"run printf '\033[?2004hasked\n'"]).ok();
    lab.await_output(&id, "asked");
    lab.ao(["wait", &id]).ok();
    let mut board = Port::open(&lab);
    board.token = lab.read("data/daemon/board-token").trim().to_owned();
    let order = |verb: &str, body: Value| {
        board.call(&format!("POST /api/v1/sessions/{id}/{verb}"), &body.to_string()).json()
    };
    order("keys", json!({ "keys": "half a thought", "paste": true }));
    let held = order("send", json!({ "message": "CI failed", "whenIdle": true }));
    assert_eq!(held["waitsFor"], "a person to stop typing");
    lab.await_output(&id, "^[[200~half a thought^[[201~");
}
