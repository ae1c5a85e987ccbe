"""Imports point one way, and the manual keeps up with the settings and commands."""

import ast
from dataclasses import fields, is_dataclass
from pathlib import Path

from harness.cli.arguments import parser
from harness.config import Config

ROOT = Path(__file__).parent.parent
LAYERS = [
    {"store"},
    {"context", "recall", "memory", "providers", "transcripts"},
    {"runner"},
    {"proxy", "inspection"},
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
