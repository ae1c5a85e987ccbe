"""Everything harness raises on purpose. Each message is one line that says what to change."""


class HarnessError(Exception):
    """The root of the tree."""


class ConfigError(HarnessError):
    """A setting or prompt file is wrong, or needs the user's approval."""


class InputError(HarnessError, ValueError):
    """A message, transcript, name or query cannot be used. Nothing was stored."""


class NotFoundError(HarnessError, LookupError):
    """The IRI or session names nothing that the caller may read."""


class AccessError(HarnessError):
    """The session belongs to someone else."""


class BudgetError(HarnessError):
    """The part of a request that cannot be cut is larger than the budget."""


class StoreError(HarnessError):
    """The store cannot be opened or written."""


class ClosedError(StoreError):
    def __init__(self) -> None:
        super().__init__("This harness is closed. Open it again.")


class QueryError(InputError):
    """A SPARQL query is malformed, is not read-only, or ran past a limit."""


class EmbedderError(HarnessError):
    """The embedding model cannot be loaded or reached. A turn never fails for it."""


class ProviderError(HarnessError):
    """The model's server failed or refused. `status` is the HTTP status, if there was one."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class UnknownModelError(ProviderError):
    """The server has no such model, or has retired it."""


class PromptTooLongError(ProviderError):
    """The provider counted `tokens` against its `maximum`; either may be unknown."""

    def __init__(self, message: str, tokens: int | None, maximum: int | None) -> None:
        super().__init__(message, 400)
        self.tokens = tokens
        self.maximum = maximum
