"""The run file: its sections, their checks, and loading."""
