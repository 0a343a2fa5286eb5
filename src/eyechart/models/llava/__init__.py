"""Checkpoints in the original LLaVA format, such as LLaVA-1.5 and paper A's VisCoT."""
