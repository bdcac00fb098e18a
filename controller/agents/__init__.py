"""The agent kinds. The webhook edits the templates, and this keeps everything around them true."""
