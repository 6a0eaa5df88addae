"""Where the trained hiders that come with the package are."""

from pathlib import Path

SHIPPED_FOLDER = Path(__file__).parent / "models"
