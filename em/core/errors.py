"""What mixlens raises and warns when the input, not the program, is at fault."""


class InputError(ValueError):
    """Input that cannot be used. The message gives the cause, then the remedy.

    Examples
    --------
    >>> from mixlens.em import EMMixture, InputError
    >>> try:
    ...     EMMixture(0).fit([[1.0], [2.0]])
    ... except InputError as error:
    ...     print(error)
    n_components is 0. Give a whole number, 1 or more.
    """


class FitWarning(UserWarning):
    """A fit was made, but should not be taken at face value.

    Examples
    --------
    To stop a script at the first doubtful fit:

    >>> import warnings
    >>> from mixlens.em import EMMixture, FitWarning
    >>> with warnings.catch_warnings(action="error", category=FitWarning):
    ...     model = EMMixture(1).fit([[1.0], [2.0], [4.0]])
    """
