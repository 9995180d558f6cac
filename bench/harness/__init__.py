"""The parts of peers.py.

DuckDB, delta-rs, Spark and boto3 are imported only by the *_worker modules, which run as child processes.
Linux starts a child's peak memory at its parent's, so the harness itself must stay small.
"""
