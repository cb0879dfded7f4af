"""The loop: what to run next, running it, and what came of it."""
