"""The Messages API, whose shapes are our own."""

from collections.abc import Callable, Iterable

from harness.messages import Json

VERSION = "2023-06-01"  # the one that gateways and local servers also know


class Messages:
    title = "Messages API"

    def url(self, base_url: str) -> str:
        return base_url.rstrip("/").removesuffix("/messages").removesuffix("/v1") + "/v1/messages"

    def headers(self, key: str) -> dict[str, str]:
        """Anthropic takes the key in either header; each gateway takes one of them."""
        credentials = {"x-api-key": key, "authorization": f"Bearer {key}"} if key else {}
        return {"anthropic-version": VERSION, **credentials}

    def body(self, request: Json) -> Json:
        return request

    def adapt(self, body: Json, complaint: str) -> None:
        pass

    def is_foreign(self, data: Json) -> bool:
        return "choices" in data

    def reader(self) -> Callable[[Json | None], Iterable[Json]]:
        return lambda event: [event] if event else []
