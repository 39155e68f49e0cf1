// Guards a tool through `guardrails serve`. It fails closed: without a clear "go on", the tool does not run.
//
//   const refund = guarded({ url, token, session: "s1", context: { user: { id: "eve" } } }, "refund", pay);
//   const shownToModel = await refund({ order: "A17", amount: 50 });

export interface Service {
  url: string;
  token: string;
  session?: string;
  context?: object;
  /** How long to wait for a person's answer. Without it, a call that needs one is refused. */
  waitMs?: number;
}

interface Decision {
  id?: string;
  effect: string;
  response: unknown;
  args?: unknown;
  result?: unknown;
}

async function post(service: Service, path: string, event: object = {}): Promise<Decision> {
  try {
    const response = await fetch(`${service.url}/v1/${path}`, {
      method: "POST",
      headers: { authorization: `Bearer ${service.token}`, "content-type": "application/json" },
      body: JSON.stringify({ ...event, session: service.session, context: service.context }),
      signal: AbortSignal.timeout(15_000),
      redirect: "error",
    });
    const decision = await response.json();
    if (response.ok && "response" in decision) return decision;
    console.error(`the guard answered ${response.status}: ${decision.error}`);
  } catch (error) {
    console.error(`the guard could not be asked: ${error}`);
  }
  return { effect: "deny", response: { status: "refused", reason: "the call could not be checked" } };
}

export function guarded<Args>(service: Service, tool: string, run: (args: Args) => unknown) {
  return async (sent: Args): Promise<unknown> => {
    const call_id = crypto.randomUUID(); // links the call's records in the log
    const deadline = Date.now() + (service.waitMs ?? 0);
    let decision = await post(service, "before_tool", { tool, args: sent, call_id });
    while (decision.effect === "ask" && Date.now() < deadline) {
      await new Promise((resolve) => setTimeout(resolve, 1000));
      decision = await post(service, `questions/${decision.id}/resume`);
    }
    if (decision.effect === "ask") await post(service, `questions/${decision.id}/cancel`);
    if (decision.response !== null) return decision.response;

    const args = decision.args as Args; // a rule may have rewritten them
    let result: unknown;
    try {
      result = (await run(args)) ?? null;
    } catch (error) {
      const failed = await post(service, "on_tool_error", { tool, args, error: `${error}`, call_id });
      if (failed.response === null) throw error;
      return failed.response;
    }
    const judged = await post(service, "after_tool", { tool, args, result, call_id });
    return judged.response ?? judged.result;
  };
}
