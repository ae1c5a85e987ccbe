"""Starting values of [memory] for three kinds of assistant. A config's own keys win over them."""

from typing import Any

PRESETS: dict[str, dict[str, Any]] = {
    # Decisions matter for a working day, and a project may rest for months.
    "coding": {
        "l2_blackboard_ttl": 8 * 3600,
        "notes": {"decay_per_hour": 0.02, "archive_after_days": 90, "blackboard_capacity": 40},
    },
    # A case's facts stay in view until it is over, however the talk wanders, and are soon of no use.
    "support": {
        "l2_blackboard_ttl": 4 * 3600,
        "notes": {
            "relevance_weight": 0.3,
            "priority_weight": 0.3,
            "decay_per_hour": 0.1,
            "archive_after_days": 14,
        },
        "review": {"promote_after": 5},
    },
    # People change slowly, and expect to be known after a long absence.
    "personal": {
        "l2_blackboard_ttl": 24 * 3600,
        "notes": {"decay_per_hour": 0.005, "archive_after_days": 365, "archive_below": 0.05},
    },
}
