"""Claude Code's transcripts and its proxy's verdicts."""
