"""A list as people's editors save it."""


def as_saved(*lines):
    """With a byte-order mark, Windows line ends, blank lines, stray spaces and no last line end."""
    return ("\ufeff" + "\r\n\r\n".join(f"  {line}\t" for line in lines)).encode()
