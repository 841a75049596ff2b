"""What commit 650bd9c released, and every later release must keep.

Add to these tests and samples when a release adds to the public surface. Never edit or remove.
"""

from pathlib import Path

STORED = Path(__file__).with_name("stored")
