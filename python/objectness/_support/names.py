"""What a source or a zone may be called."""

import unicodedata

from objectness.errors import CONTROL, ObjectnessError

MAX_NAME_LENGTH = 128


def check_name(name: object, of: str = "a source") -> str:
    """The name in its one spelling."""
    if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME_LENGTH and not CONTROL.search(name)):
        raise ObjectnessError(
            f"{of}'s name is 1 to {MAX_NAME_LENGTH} characters, none a control: {name!r:.60}"
        )
    # macOS spells accents in file names differently from keyboards.
    return unicodedata.normalize("NFC", name)
