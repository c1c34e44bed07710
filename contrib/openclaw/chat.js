// Asks in OpenClaw's chat while clawagent's own places are asking too. OpenClaw's requireApproval
// cannot do that: it takes no answer from elsewhere, and blocks the call where there is no chat.

/**
 * @typedef {{id?: string, decision?: string | null}} Reply
 * @typedef {(method: string, options: {timeoutMs: number}, params: object, more?: object) => Promise<Reply | undefined>} Gateway
 * @typedef {{answer: Promise<boolean>, close: (allowed: boolean) => void}} Question
 */

// A name that the type checker does not look up: OpenClaw provides it only to a plugin that it loads.
const sdk = String("openclaw/plugin-sdk/agent-harness-runtime");

/** @returns {Promise<Gateway | undefined>} */
export function findGateway() {
  return import(sdk).then(
    (module) => module.callGatewayTool,
    () => undefined,
  );
}

/**
 * Shows a request in the chat. Its answer never comes if there is no chat, or if nobody answers there.
 * @param {Gateway} gateway
 * @param {{timeoutMs: number}} request
 * @returns {Question}
 */
export function askInChat(gateway, request) {
  const options = { timeoutMs: request.timeoutMs + 10_000 };
  const shown = gateway("plugin.approval.request", options, { ...request, twoPhase: true }, { expectFinal: false });
  const decided = shown.then((reply) => {
    const waits = reply?.id !== undefined && reply.decision === undefined;
    return waits ? gateway("plugin.approval.waitDecision", options, { id: reply.id }) : reply;
  });
  return {
    answer: new Promise((resolve) => {
      decided.then((reply) => reply?.decision && resolve(reply.decision === "allow-once")).catch(() => {});
    }),
    close(allowed) {
      const decision = allowed ? "allow-once" : "deny";
      shown.then((reply) => gateway("plugin.approval.resolve", options, { id: reply?.id, decision })).catch(() => {});
    },
  };
}
