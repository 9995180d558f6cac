"""How a worker times its work, and answers the harness."""

import json
import time


class Stopwatch:
    def __init__(self) -> None:
        self._seconds = -time.perf_counter()
        self._cpu_seconds = -time.process_time()

    def stop(self) -> None:
        self._seconds += time.perf_counter()
        self._cpu_seconds += time.process_time()

    def report(self, answer: object) -> None:
        print(json.dumps([self._seconds, self._cpu_seconds, answer]))
