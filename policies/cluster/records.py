# SPDX-License-Identifier: Apache-2.0
"""Prints made-up records for job.py."""

import random

draw = random.Random(0)
print("patient,diagnosis,days")
for patient in range(2400):
    diagnosis = draw.randrange(24)
    print(f"P-{patient:04},D{diagnosis:02},{1 + draw.randrange(3 + diagnosis)}")
