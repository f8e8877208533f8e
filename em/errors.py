"""What mixlens raises and warns when the input, not the program, is at fault."""


class InputError(ValueError):
    """Input that cannot be used. The message gives the cause, then the remedy."""


class FitWarning(UserWarning):
    """A fit was made, but should not be taken at face value."""


def in_words(items: list[str]) -> str:
    """As a message lists them: a, b and c."""
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
