"""Making the shipped models that no `stego` command trains. docs/models.md has the commands."""
