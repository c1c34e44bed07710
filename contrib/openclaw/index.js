// Puts OpenClaw's tool calls to clawagent's gate through `claw-shim hook openclaw`.
// Only a well-formed "allow" lets a call run.
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { askInChat, findGateway } from "./chat.js";

/**
 * @typedef {{shim?: string, allowOutside?: boolean}} Config
 * @typedef {{toolName?: string, toolCallId?: string, toolKind?: string, params?: unknown, result?: unknown, error?: unknown}} Event
 * @typedef {object} Context
 * @property {string} [agentId]
 * @property {string} [sessionKey]
 * @property {string} [channelId]
 * @property {{channel?: string, accountId?: string}} [requester]
 * @property {AbortSignal} [abortSignal]
 * @typedef {{decision: "allow" | "deny" | "ask", ruleId?: string, reason?: string, context?: string, approval?: string}} Verdict
 * @typedef {object} Api
 * @property {Config} [pluginConfig]
 * @property {unknown} [config]
 * @property {{agent?: {resolveAgentWorkspaceDir?: (config: unknown, agent: string) => string}}} [runtime]
 * @property {{warn?: (message: string) => void}} [logger]
 * @property {(name: string, handler: (event: Event, ctx?: Context) => unknown, options: {timeoutMs: number}) => void} on
 */

// The shim gives up before it is killed, and is killed before OpenClaw gives up.
const shimSeconds = 150;
const hookOptions = { timeoutMs: (2 * shimSeconds + 10) * 1000 }; // one scan, then one call
const maxReply = 64 * 1024;
const approvalMs = 120_000;

// OpenClaw registers a plugin several times in one process, so these are the module's.
/** @type {Set<Promise<void>>} */
const running = new Set();
/** @type {string[]} */
const warnings = [];
// The ids of calls that did not run. OpenClaw reports a result for these too.
/** @type {Set<string | undefined>} */
const stopped = new Set();

/**
 * Runs the hook once. It never rejects: a failure is a "deny".
 * @param {Config} config
 * @param {() => object} payload
 * @param {AbortSignal} [signal]
 * @returns {Promise<Verdict>}
 */
async function hook(config, payload, signal) {
  const shim = config.shim ?? `${dirname(process.env.CLAW_SOCK ?? "/")}/bin/claw-shim`;
  const args = ["hook", "openclaw", "--timeout", `${shimSeconds}s`];
  try {
    const input = JSON.stringify(payload());
    /** @type {string} */
    const reply = await new Promise((resolve, reject) => {
      const options = { timeout: shimSeconds * 1000, killSignal: /** @type {const} */ ("SIGKILL"), maxBuffer: maxReply, signal };
      const child = execFile(shim, args, options, (error, stdout) => (error ? reject(error) : resolve(stdout)));
      child.stdin?.on("error", () => {}).end(input); // it may answer before it has read everything
    });
    const verdict = JSON.parse(reply);
    if (!["allow", "deny", "ask"].includes(verdict?.decision)) throw new Error("its answer holds no decision");
    return verdict;
  } catch (error) {
    const cause = String(error).split("\n")[0].slice(0, 200);
    return { decision: "deny", reason: `clawagent: ${shim} failed (${cause}); the user can run \`clawagent doctor\`` };
  }
}

/**
 * Words an "ask" for the chat.
 * @param {Verdict} verdict
 * @param {Event} event
 */
function question(verdict, event) {
  // The person must see the call as it is: no hidden characters, and no silent cut.
  const call = `${event.toolName} ${JSON.stringify(event.params)}`.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (c) => `\\u{${c.codePointAt(0)?.toString(16)}}`);
  const description = `${String(verdict.reason).slice(0, 200)}\n${call}`;
  return {
    title: `clawagent: ${verdict.ruleId}`.slice(0, 80),
    description: description.length <= 512 ? description : `${description.slice(0, 470)}… (${description.length - 470} more characters not shown)`,
    severity: "warning",
    allowedDecisions: ["allow-once", "deny"],
    timeoutMs: approvalMs,
  };
}

/** Tells the daemon that a result was not scanned, as claw-shim does if it gets as far as running. */
function leaveWord() {
  try {
    if (process.env.CLAW_SOCK) writeFileSync(`${dirname(process.env.CLAW_SOCK)}/unread`, "");
  } catch {
    // The session is gone.
  }
}

/** @param {Api} api */
function register(api) {
  const config = api.pluginConfig ?? {};
  if (config.allowOutside === true && process.env.CLAW_SOCK === undefined && process.env.CLAW_SESSION === undefined) return;

  /** @type {(name: string, event: Event, ctx?: Context) => () => object} */
  const call = (name, event, ctx) => () => ({
    hook_event_name: name,
    // Code mode also calls itself exec, but runs JavaScript.
    toolName: event.toolKind === "code_mode_exec" ? event.toolKind : event.toolName,
    params: event.params,
    result: event.result,
    error: event.error,
    // Relative paths start in the agent's own workspace.
    cwd: api.runtime?.agent?.resolveAgentWorkspaceDir?.(api.config, ctx?.agentId ?? "main") ?? process.cwd(),
  });

  /**
   * OpenClaw does not wait for an observer, so the next call or prompt does.
   * @param {() => object} payload
   * @param {() => void} [failed]
   */
  function observe(payload, failed) {
    const done = hook(config, payload).then((verdict) => {
      running.delete(done);
      if (verdict.decision !== "allow") api.logger?.warn?.(String(verdict.reason));
      if (verdict.context && warnings.length < 8) warnings.push(verdict.context);
      if (verdict.decision !== "allow") failed?.();
    });
    running.add(done);
    return done;
  }

  /** @param {string} name */
  async function prompt(name) {
    await Promise.all(running);
    const verdict = await hook(config, () => ({ hook_event_name: name }));
    const text = [...warnings.splice(0), verdict.context].filter(Boolean).join("\n\n");
    return text ? { prependContext: text } : undefined;
  }

  /**
   * Takes the first answer, from the chat or from the daemon's own places, and tells the other side.
   * @param {import("./chat.js").NewClient} gateway
   * @param {Verdict} ask
   * @param {Event} event
   * @param {Context} [ctx]
   * @returns {Promise<Verdict>}
   */
  async function askEverywhere(gateway, ask, event, ctx) {
    const request = {
      ...question(ask, event),
      toolName: event.toolName,
      agentId: ctx?.agentId,
      sessionKey: ctx?.sessionKey,
      turnSourceChannel: ctx?.requester?.channel,
      turnSourceAccountId: ctx?.requester?.accountId,
      turnSourceTo: ctx?.channelId,
    };
    const answered = new AbortController();
    const signal = AbortSignal.any([answered.signal, ctx?.abortSignal ?? answered.signal]);
    const elsewhere = hook(config, call("approval_wait", event, ctx), signal);
    const allowedElsewhere = elsewhere.then((verdict) => verdict.decision === "allow");
    const inChat = askInChat(gateway, api.config, request, allowedElsewhere).catch((error) => {
      api.logger?.warn?.(`clawagent: cannot ask in the chat: ${error}`);
      return undefined;
    });
    const first = await Promise.race([inChat, elsewhere]);
    if (typeof first !== "boolean") return elsewhere;
    const decision = first ? "allow" : "deny";
    await observe(() => ({ ...call("approval_resolved", event, ctx)(), answer: decision, approval: ask.approval }));
    answered.abort();
    return { decision, reason: "clawagent: the user denied this call in the chat" };
  }

  api.on("before_tool_call", async (event, ctx) => {
    await Promise.all(running); // an earlier result may taint the session
    let verdict = await hook(config, call("before_tool_call", event, ctx), ctx?.abortSignal);
    const gateway = verdict.approval && (await findGateway());
    if (gateway) verdict = await askEverywhere(gateway, verdict, event, ctx);
    stopped.delete(event.toolCallId); // a model may use an id again
    if (verdict.decision === "deny" && event.toolCallId) stopped.add(event.toolCallId);
    if (verdict.decision === "allow") return undefined;
    if (verdict.decision === "deny") return { block: true, blockReason: String(verdict.reason ?? "clawagent refused this call") };
    /** @param {string} resolution */
    const onResolution = (resolution) => {
      const approved = resolution.startsWith("allow");
      if (!approved && event.toolCallId) stopped.add(event.toolCallId);
      const answer = approved ? "allow" : resolution;
      return observe(() => ({ ...call("approval_resolved", event, ctx)(), answer, approval: verdict.approval }));
    };
    return { requireApproval: { ...question(verdict, event), onResolution } };
  }, hookOptions);
  api.on("after_tool_call", (event, ctx) => {
    // The id alone would not do: a model could give a call that runs the id of one that was stopped.
    const blocked = event.error !== undefined || Object(event.result).details?.status === "blocked";
    if (stopped.delete(event.toolCallId) && blocked) return undefined;
    return observe(call("after_tool_call", event, ctx), leaveWord);
  }, hookOptions);
  for (const name of ["gateway_start", "session_start", "before_compaction", "before_reset"]) {
    api.on(name, () => observe(() => ({ hook_event_name: name })), hookOptions);
  }
  for (const name of ["before_prompt_build", "heartbeat_prompt_contribution"]) {
    api.on(name, () => prompt(name), hookOptions);
  }
}

export default { id: "clawagent", name: "clawagent", register };
