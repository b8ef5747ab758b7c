"""What a database driver's error means to the user."""

import re
from collections.abc import Iterable
from urllib.parse import quote, quote_plus

# What drivers say, and what to tell the user instead. The first match wins.
_EXPLANATIONS = {
    r"authentication failed|no password supplied|access denied for user|login failed|role .* does not exist": (
        "the server did not accept the user name and password. Check both in the URL."
    ),
    r"read-only mode: database does not exist": "there is no such file. Check the path in the URL.",
    r"database .* does not exist|unknown database": (
        "the server has no database of that name. Check the name at the end of the URL."
    ),
    r"permission denied|pg_hba\.conf": "permission was denied. Ask its owner to give this user access to its tables.",
    r"disk i/o error": (
        "the disk failed to read or write, as it does when it is full or the file is past a size limit. "
        "Check its free space and try again."
    ),
    r"not a database|malformed": (
        "the file is damaged, or is not a SQLite database. Try a fresh copy, together with its -wal file if it has one."
    ),
    r"unable to open database": "the file cannot be opened. Check that you have access to it and to its folder.",
    r"database is locked|could not set lock": "another program has locked it. Try again when it has finished.",
    r"disk is full|no space left": "the disk is full. Free some space and try again.",
    r"invalid connection option|invalid \w+ value": "an option in the URL is not understood. Check its query.",
    r"connection refused|timeout expired|timed out|resolve host|translate host|unreachable|no route|can't connect": (
        "the server cannot be reached. Check the host and port, and that the server is running."
    ),
    r"terminating connection|closed the connection|connection is (lost|closed)|lost connection|consuming input": (
        "the connection was lost part of the way through. Check the server and run the command again."
    ),
    # Any other message from a connection attempt may quote the URL, and so its password.
    r"connection (failed|is bad)": "the server refused the connection. Check the URL and its SSL options.",
}


def explanation(said: str, secrets: Iterable[str] = ()) -> str:
    """The cause and the next step. An error that is not known is quoted, with the secrets hidden."""
    for pattern, meaning in _EXPLANATIONS.items():
        if re.search(pattern, said, re.IGNORECASE):
            return meaning
    for secret in secrets:
        for spelling in (secret, quote(secret, safe=""), quote_plus(secret)):
            said = said.replace(spelling, "***")
    first_line = said.strip().partition("\n")[0]
    return f'the database said "{first_line}". Check the location, and any table or query set for it.'
