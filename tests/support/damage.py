"""Damages the files of an index."""


def overwrite(path, data):
    """Puts a new file in the place of `path`. Truncating it would kill a process in which Tantivy has it mapped."""
    new = path.with_name(f".{path.name}.new")
    new.write_bytes(data)
    new.replace(path)


def flip_a_byte(path, divisor=2):
    data = bytearray(path.read_bytes())
    data[len(data) // divisor] ^= 0xFF
    overwrite(path, data)
