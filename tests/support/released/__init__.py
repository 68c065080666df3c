"""What each release promised, as fixtures. README.md says how they are made."""

from pathlib import Path

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))
