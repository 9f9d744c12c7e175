"""Times calls of the Python API in a process of their own, whose peak memory is then theirs.

Reads {"index": ..., "questions": [...], "subjects": ..., "sql": ...} and prints a Run for each.
"""

import json
import logging
import sys

from measuring import call, peak_mb, usual

import comps

if __name__ == "__main__":
    logging.getLogger("comps").setLevel(logging.ERROR)
    given = json.load(sys.stdin)
    index, asked = comps.Index(given["index"]), given["questions"]
    work = {
        "query": lambda: usual(call(index.query, **one) for one in asked),
        "report": lambda: usual(call(index.report, index.query(**one)) for one in asked[:9]),
    }
    if "subjects" in given:
        work["value"] = lambda: call(index.value, given["subjects"], store=False)
        work["sql"] = lambda: usual(call(index.sql, given["sql"]) for _ in range(5))
    json.dump({name: (time().seconds, peak_mb("self")) for name, time in work.items()}, sys.stdout)
