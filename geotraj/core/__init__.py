"""What every package needs: errors, checks, progress, kernels, defaults and wording."""
