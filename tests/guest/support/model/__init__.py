# SPDX-License-Identifier: Apache-2.0
"""The model-based test: rules.py says what should happen, and episode.py makes it happen."""
