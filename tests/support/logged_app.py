"""The base of a framework's test application."""

from guardrails.audit.reading import decisions


class LoggedApp:
    """Loads guards that share one log. `paid` is for the amounts that a `refund` tool has paid."""

    def __init__(self, load, log):
        self._load, self._log, self.paid = load, log, []

    def load(self, policy):
        return self._load(policy, audit=self._log)

    @property
    def records(self):
        return list(decisions(self._log))

    @property
    def log(self):
        return [f"{each['tool'] or each['hook']} {each['effect']}" for each in self.records]
