"""Errors that callers may want to tell apart."""


class FormatError(ValueError):
    """A file is not a lipsim recording, or is truncated, corrupt, inconsistent or too new."""


class LooksWrong(ValueError):
    """Values seem to be in another unit or coding. An importer can swap `remedy` for its own option."""

    def __init__(self, subject: str, problem: str, remedy: str) -> None:
        super().__init__(subject, problem, remedy)
        self.subject = subject
        self.problem = problem
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.problem}; {self.remedy}"
