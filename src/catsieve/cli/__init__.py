"""The commands. Each is a thin call of a documented function, imported late so that `--help` is quick."""
