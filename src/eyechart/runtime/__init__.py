"""All that needs torch and is shared: hardware, checkpoints, kernels and tensors."""
