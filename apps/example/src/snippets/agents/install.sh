countersign hook install claude-code    # or codex, or gemini
countersign hook doctor claude-code     # optional: checks that the gate would hold
