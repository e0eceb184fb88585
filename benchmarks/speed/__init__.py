"""The speed benchmark: ``python -m benchmarks.speed``, on a machine that does nothing else."""
