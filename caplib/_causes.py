"""Another library's error as one line, for the message that reports it."""

import textwrap

_LONGEST = 400


def cause_of(error: BaseException) -> str:
    """The error and, since libraries wrap the telling one in vaguer ones, the first error that led to it."""
    chain = [error]
    while (earlier := _earlier(chain[-1])) and earlier not in chain:
        chain.append(earlier)
    return ", caused by ".join(dict.fromkeys(map(_line, (chain[0], chain[-1]))))


def _earlier(error: BaseException) -> BaseException | None:
    return error.__cause__ if error.__suppress_context__ else error.__context__


def _line(error: BaseException) -> str:
    return textwrap.shorten(f"{type(error).__name__}: {error}", _LONGEST, placeholder=" ...").rstrip(":")
