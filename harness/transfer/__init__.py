"""History in and out: importing files and exports, and exporting."""
