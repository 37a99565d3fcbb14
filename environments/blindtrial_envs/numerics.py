"""Tells machines' mathematics libraries apart: they differ in the last bit, and so can scores."""

import hashlib
import math
import struct
from functools import cache


@cache
def fingerprint() -> str:
    """Differs between machines whose elementary functions differ, so a replay can say why."""
    points = [0.001 + i * 0.0137 for i in range(2000)]
    functions = math.sin, math.cos, math.exp, math.log, math.atan, math.erfc
    values = [function(x) for function in functions for x in points]
    return hashlib.sha256(struct.pack(f"<{len(values)}d", *values)).hexdigest()[:16]
