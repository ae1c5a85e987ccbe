"""History in and out: one module a format, and the checks that all of them share."""
