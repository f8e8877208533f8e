"""What mixlens raises and warns when the input, not the program, is at fault."""


class InputError(ValueError):
    """Input that cannot be used. The message gives the cause, then the remedy."""


class FitWarning(UserWarning):
    """A fit was made, but should not be taken at face value."""
