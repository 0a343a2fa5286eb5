"""The workings of `auto`: `search` runs its `phases`, and an `examiner` judges each image."""
