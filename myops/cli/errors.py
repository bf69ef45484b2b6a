"""What a command raises to end with a message and status 2."""


class UsageError(Exception):
    pass
