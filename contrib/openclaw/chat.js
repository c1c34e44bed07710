// Asks in OpenClaw's chat while clawagent's own places are asking too. OpenClaw's requireApproval
// cannot do that: it takes no answer from elsewhere, and blocks the call where there is no chat.

/**
 * @typedef {{id?: string, decision?: string | null}} Reply
 * @typedef {object} Client
 * @property {() => void} start
 * @property {() => void} stop
 * @property {(method: string, params: object, options?: {timeoutMs: number}) => Promise<Reply>} request
 * @typedef {(options: object) => Promise<Client>} NewClient
 */

// A name that the type checker does not look up: OpenClaw provides it only to a plugin that it loads.
const sdk = String("openclaw/plugin-sdk/gateway-runtime");

/** @returns {Promise<NewClient | undefined>} */
export function findGateway() {
  return import(sdk).then(
    (module) => module.createOperatorApprovalsGatewayClient,
    () => undefined,
  );
}

/**
 * Shows a request in the chat until it is answered there, or until elsewhere says how it ended.
 * It returns the chat's answer, or undefined if there was none.
 * @param {NewClient} newClient
 * @param {unknown} config OpenClaw's own
 * @param {{timeoutMs: number}} request
 * @param {Promise<boolean>} elsewhere
 * @returns {Promise<boolean | undefined>}
 */
export async function askInChat(newClient, config, request, elsewhere) {
  /** @type {Client | undefined} */
  let made;
  try {
    /** @type {Client} */
    const client = await new Promise((resolve, reject) => {
      const options = { config, clientDisplayName: "clawagent", onHelloOk: () => made && resolve(made), onConnectError: reject, onClose: reject };
      newClient(options).then((client) => (made = client).start(), reject);
    });
    const { id, decision } = await client.request("plugin.approval.request", { ...request, pluginId: "clawagent", twoPhase: true });
    if (decision === null) return undefined; // no chat can show it
    const waiting = client.request("plugin.approval.waitDecision", { id }, { timeoutMs: request.timeoutMs + 10_000 });
    const first = await Promise.race([waiting, elsewhere]);
    if (typeof first !== "boolean") return first.decision ? first.decision === "allow-once" : undefined;
    await client.request("plugin.approval.resolve", { id, decision: first ? "allow-once" : "deny" });
    return undefined;
  } finally {
    made?.stop();
  }
}
