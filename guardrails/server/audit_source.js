// The console's data: the same three queries as the report's, answered by the service.
const source = (() => {
  const running = {};
  let refreshing;

  /** Show the lists again once the whole log can be searched. */
  async function refreshWhenRead() {
    await fetched("overview").finally(() => (refreshing = null));
    $("session-list").find = null;
    await show();
  }

  async function fetched(view, query) {
    for (;;) {
      const response = await fetch(`/v1/audit/${view}?${new URLSearchParams(query)}`);
      if (response.status === 401) location.assign("/");
      const result = await response.json();
      if (!response.ok) throw new Error(result.error);
      const isReading = "reading" in result;
      const share = Math.floor(100 * result.reading);
      notice("status", isReading && `Reading the log: ${share}%. Until that is done, only the latest records are searched.`);
      if (isReading && result.items) refreshing ??= refreshWhenRead();
      if (!isReading || result.items) return result;
      if ($("explorer").hidden) show();
    }
  }

  /** One request at a time for each list. Of those that wait, such as one for each letter typed, only the last is sent. */
  const queued = (view) => (query = {}) => {
    const list = `${view} ${"session" in query}`;
    const send = () => (running[list] === mine ? fetched(view, query) : { total: 0, items: [] });
    const mine = (running[list] = Promise.resolve(running[list]).then(send, send));
    return mine;
  };

  document.querySelector("nav").append(Object.assign(document.createElement("a"), { href: "/", textContent: "Inbox" }));
  return {
    maskingHint:
      "Addresses, phone numbers and secrets are masked in the log. A user, approver or session is found by its whole " +
      "real name; a masked value in arguments cannot be found.",
    overview: queued("overview"),
    rows: queued("rows"),
    sessions: queued("sessions"),
  };
})();
