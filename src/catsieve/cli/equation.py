"""The `equation` command."""

import typer

app = typer.Typer()
