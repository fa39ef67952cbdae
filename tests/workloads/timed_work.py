"""Does a fixed amount of work some calls deep, and prints the seconds and CPU seconds that it took."""

import json
import time


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def request(number: int) -> int:
    order = {"id": number, "lines": [{"line": line, "price": line / 3} for line in range(200)]}
    return len(json.loads(json.dumps(order))["lines"]) + fibonacci(18)


started, cpu_started = time.monotonic(), time.process_time()
for each in range(1500):
    request(each)
print("worked", time.monotonic() - started, time.process_time() - cpu_started)
