"""Building a request under the budget. Pure: no I/O and no clock."""
