"""Runs a study. In the order of a run:

drawing     draws the samples
checks      refuses what cannot work
reuse       finds what the folder's earlier runs still hold good
plan        names each record by a key, and makes work units of those that are still to do
driver      runs the stages, and stores what comes back
worker      holds a model
units       perturb a sample and ask about it
scheduler   serves the units' calls in batches
scoring     scores the stored replies; without labels, against clean_replies
"""
