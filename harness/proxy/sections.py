"""The messages of a request that went through, told by section for its receipt."""

from collections.abc import Sequence

from harness.proxy.protocols import Item
from harness.proxy.transcript import asks
from harness.proxy.windows import cost
from harness.runner.receipts import Contents
from harness.tokens import Meter

_OURS = {
    "<pinned>": "dynamic_system",
    "<notes>": "dynamic_system",
    "<history>": "history_summary",
    "<recalled>": "recalled",
}


def divide(items: Sequence[Item], meter: Meter, tools: int) -> tuple[dict[str, int], Contents]:
    """Tokens by section, and the text of our own blocks. Of the recalled ones, only the newest is quoted."""
    ours: dict[str, list[str]] = {section: [] for section in _OURS.values()}
    for text in (block.get("text", "") for item in items for block in item.said.blocks):
        if section := _OURS.get(text[:12].partition("\n")[0]):
            ours[section].append(text)
    sizes = {section: sum(map(meter.block, texts)) for section, texts in ours.items()}
    sizes["current_user"] = cost(items[-1:], meter) if asks(items[-1].said) else 0
    sizes |= {"recent_turns": max(0, cost(items, meter) - sum(sizes.values())), "tools": tools}
    del ours["recalled"][:-1]
    return sizes, Contents({section: "\n".join(texts) for section, texts in ours.items()})
