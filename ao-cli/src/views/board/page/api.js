// Calls to the daemon, and the token that they carry.

/** @import { Problem } from "./types.js" */

import { update } from "./state.js";

// Not a cookie: a browser would send that to every other port of this host.
const TOKEN = "ao-token";
const READ_LIMIT_MS = 15_000;

/** A failure, in the daemon's own words where it gave any. */
export class Failure extends Error {
  /** @param {Problem} problem */
  constructor(problem) {
    super(problem.message);
    this.problem = problem;
  }
}

/**
 * @param {unknown} error
 * @returns {Problem}
 */
export function problemOf(error) {
  if (error instanceof Failure) return error.problem;
  const hint = "An order may still have been taken. The board shows how things stand.";
  return { code: "UNAVAILABLE", message: "the daemon did not answer", hint };
}

/**
 * Exchanges a ticket from `ao board` for the token.
 * @param {string} ticket
 */
export async function redeemTicket(ticket) {
  const reply = await fetch("/enter", { method: "POST", body: ticket });
  if (!reply.ok) throw new Failure(await reply.json());
  localStorage.setItem(TOKEN, await reply.json());
}

export function token() {
  return localStorage.getItem(TOKEN) ?? "";
}

/**
 * @param {string} route
 * @param {RequestInit} init
 */
export async function request(route, init) {
  const headers = {
    authorization: `Bearer ${token()}`,
    "content-type": "application/json",
  };
  const reply = await fetch(`/api/v1${route}`, { ...init, headers });
  if (reply.ok) return reply;
  if (reply.status === 401) update({ connection: "locked" });
  throw new Failure(await reply.json());
}

/**
 * @param {string} route
 * @returns {Promise<any>}
 */
export async function read(route, limitMs = READ_LIMIT_MS) {
  return (await request(route, { signal: AbortSignal.timeout(limitMs) })).json();
}

/**
 * Sends a request that changes something. It has no time limit.
 * @param {string} route
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function post(route, body = {}, method = "POST") {
  return (await request(route, { method, body: JSON.stringify(body) })).json();
}
