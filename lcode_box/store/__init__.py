"""What is kept on the host: sessions, the audit, the journal with undo, and the bridge to the box's git."""
