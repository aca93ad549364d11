"""The experiments of Demirdjian and Urtasun's paper, on our patch voter: `python -m benchmarks.voter`."""
