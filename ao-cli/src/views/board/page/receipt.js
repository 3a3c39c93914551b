// What has become of the messages to the open session, as its journal tells.

/** @import { JournalEvent, Session } from "./types.js" */

import { byId, el } from "./dom.js";
import { counted } from "./labels.js";
import { loader } from "./loader.js";
import { state } from "./state.js";

const EVENTS = 300;

/** @type {Record<string, string>} */
const DELIVERIES = {
  queued: "Queued",
  sending: "Typed, and not yet confirmed",
  delivered: "Typed into the agent",
  confirmed: "The agent has it",
  uncertain: "It may not have arrived, and is not sent again",
};

/** The last message that this page has sent to each session. @type {Map<string, {messageId: number, waitsFor: string | null}>} */
export const lastSent = new Map();

/** @param {{events: JournalEvent[]}} reply */
function content({ events }) {
  /** @type {Map<number, string>} */
  const deliveries = new Map();
  let dropped = 0;
  for (const { type, message, messageId, delivery } of events) {
    if (type === "message_queued" && message && !message.isPrompt) deliveries.set(message.id, "queued");
    if (type === "message_moved" && messageId && delivery && deliveries.has(messageId)) deliveries.set(messageId, delivery);
    if (type !== "session_terminated") continue;
    const pending = [...deliveries].filter(([, delivery]) => delivery === "queued" || delivery === "sending");
    for (const [id] of pending) deliveries.set(id, "dropped");
    dropped = pending.length;
  }
  const own = lastSent.get(state.open?.id ?? "");
  const delivery = own && deliveries.get(own.messageId);
  if (dropped > 0 && (state.open?.isTerminated || delivery === "dropped")) {
    return [el("span", "bad", `${counted(dropped, "message")} had yet to arrive when the session ended, and will not be sent.`)];
  }
  const wait = delivery === "queued" && own?.waitsFor ? `: it waits for ${own.waitsFor}` : "";
  return [delivery && el("span", delivery === "uncertain" ? "bad" : "", `${DELIVERIES[delivery] ?? ""}${wait}`)];
}

const show = loader(byId("p", "receipt"), content, { isQuiet: true });

/** @param {Session} session */
export function drawReceipt({ id, isTerminated }) {
  show(`/log?session=${id}&last=${EVENTS}`, [state.journalVersion, isTerminated, lastSent.get(id)?.messageId]);
}
