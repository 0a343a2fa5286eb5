"""Prismatic VLMs, the models of paper B, without the prismatic package."""
