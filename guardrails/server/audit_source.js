// The console's data: the same three queries as the report's, answered by the service.
const source = (() => {
  const running = {};

  async function fetched(view, query) {
    for (;;) {
      const response = await fetch(`/v1/audit/${view}?${new URLSearchParams(query)}`);
      if (response.status === 401) location.assign("/");
      const result = await response.json();
      if (!response.ok) throw new Error(result.error);
      const isReading = "reading" in result;
      notice("status", isReading && `Reading the log: ${Math.floor(100 * result.reading)}%`);
      if (!isReading) return result;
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
