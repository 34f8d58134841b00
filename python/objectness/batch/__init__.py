"""Many files into a folder of Parquet parts, on this machine or on Ray."""

from objectness.batch.job import Progress, run_batch

__all__ = ["Progress", "run_batch"]
