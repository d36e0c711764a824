"""The language of notes: reading a note, matching its wordings and judging its causes."""
