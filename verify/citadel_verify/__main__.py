# SPDX-License-Identifier: Apache-2.0
"""Lets "python -m citadel_verify" run the command."""

import sys

from .cli import main

sys.exit(main())
