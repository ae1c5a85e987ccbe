"""Imports point one way, and the manual keeps up with the settings and commands."""

import ast
import re
from dataclasses import fields, is_dataclass
from pathlib import Path

from harness.cli.arguments import parser
from harness.config import Config

ROOT = Path(__file__).parent.parent
LAYERS = [
    {"store"},
    {"context", "recall", "memory", "providers", "transcripts"},
    {"runner"},
    {"proxy", "inspection", "transfer", "upkeep"},
    {"api", "async_api", "evaluation", "demo"},
    {"cli", "server", "mcp", "__init__", "__main__"},
]


def height(name):
    return next((number for number, layer in enumerate(LAYERS, 1) if name in layer), 0)


def test_no_module_imports_from_a_layer_above_its_own():
    upward = []
    for file in (ROOT / "harness").rglob("*.py"):
        own = file.relative_to(ROOT / "harness").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("harness"):
                names = node.module.split(".")[1:2] or [alias.name for alias in node.names]
                upward += [(file.name, name) for name in names if height(name) > height(own)]
    assert not upward


def test_the_architecture_page_names_every_package_and_nothing_that_is_not_there():
    named = set(re.findall(r"`([\w/]+(?:/|\.py))`", (ROOT / "docs/architecture.md").read_text("utf-8")))
    assert {f"{init.parent.name}/" for init in (ROOT / "harness").glob("*/__init__.py")} <= named
    assert [
        name for name in named if not any(ROOT.glob(f"harness/**/{name}")) and not (ROOT / name).exists()
    ] == []


def test_every_setting_and_command_is_in_the_manual():
    def keys(table):
        for field in fields(table):
            yield from keys(field.type) if is_dataclass(field.type) else [field.name]

    manual = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    assert [key for key in keys(Config) if f"{key}`" not in manual and key != "source"] == []
    commands = parser()._subparsers._group_actions[0].choices
    assert [
        name for name in commands if f"`{name}" not in (ROOT / "docs/commands.md").read_text("utf-8")
    ] == []
