"""Keeps schemathesis inside its lab, and leads it to sessions that exist.

The API runs programs and opens repos for a living. So whatever in a request could choose a program,
its environment, a repo or a host is replaced before it is sent. A value of another type than the
field's stays, for the daemon to refuse.
"""

import os
import subprocess
import zlib

import schemathesis

REPOS = os.environ["FENCE_REPOS"].split(":")
SESSIONS = os.environ["FENCE_SESSIONS"].split(":")
# The orders that have yet to succeed. Other requests may have ended or purged all of SESSIONS, so
# until then each gets a session of its own, in the state that it needs.
AWAITED = {f"/api/v1/sessions/{{id}}/{order}": None for order in ("kill", "restore", "send")}


def ao(*words):
    return subprocess.check_output(["ao", *words], cwd=REPOS[0], text=True).strip()


def session_for(route):
    session = ao("spawn")
    if route.endswith("/restore"):
        ao("kill", session, "--yes")
    return session


def pick(choices, seed):
    """The same for the same seed, so that a failure can be repeated."""
    return choices[zlib.crc32(ascii(seed).encode()) % len(choices)]


def fence(fields, seed):
    for name, value in list(fields.items()):
        if name == "command" and isinstance(value, list):
            fields[name] = []
        elif name in ("env", "environment") and isinstance(value, dict):
            fields[name] = {f"FUZZ_{key}": text for key, text in value.items()}
            if name == "environment":
                fields[name]["HOME"] = os.environ["HOME"]
        elif isinstance(value, dict):
            fence(value, seed)
        elif not isinstance(value, str):
            continue
        elif name == "harness":
            fields[name] = "harmless"
        elif name == "path":
            fields[name] = pick(REPOS, seed)
        elif name == "pr":
            fields[name] = value.replace("/", "").replace(":", "")
        elif name in ("project", "projectId"):
            fields[name] = pick([value, "app", "app"], seed)


@schemathesis.hook
def before_call(context, case, kwargs):
    seed = (case.path_parameters, case.query, case.body)
    if isinstance(case.body, dict):
        fence(case.body, seed)
    elif isinstance(case.body, bytes):
        case.body = case.body.replace(b"{", b"[")
    elif isinstance(case.body, str):
        case.body = case.body.replace("{", "[")

    case.query = dict(case.query or {})
    if "path" in case.query:
        case.query["path"] = ""
    fence(case.query, seed)
    if case.path.endswith("/wait"):
        case.query["timeout"] = "1ms"

    if case.path in AWAITED and "id" in (case.path_parameters or {}):
        AWAITED[case.path] = AWAITED[case.path] or session_for(case.path)
        case.path_parameters["id"] = AWAITED[case.path]
    elif "id" in (case.path_parameters or {}):
        known = SESSIONS if "/sessions/" in case.path else ["app", "app", "app"]
        case.path_parameters["id"] = pick([case.path_parameters["id"], *known], seed)


@schemathesis.hook
def after_call(context, case, response):
    if case.path in AWAITED:
        if response.status_code == 200:
            del AWAITED[case.path]
        elif response.status_code in (404, 409):
            AWAITED[case.path] = None
