"""Codex CLI: its rollouts, and the verdicts in its proxy's log."""
