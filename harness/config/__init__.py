"""Settings: what they are, where they are read from, and which need approval."""

from harness.config.loading import load
from harness.config.schema import Config

__all__ = ["Config", "load"]
