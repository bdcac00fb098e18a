"""LightrunJavaAgent. The webhook edits the templates; this keeps everything around them true."""
