"""Implements the engine on Whoosh.

The files are ordinary Whoosh 2.7.4 segments. Whoosh's own writer and matchers make several Python calls for each
posting, so these modules write and read a term's postings as one block instead.
"""

import warnings

with warnings.catch_warnings():
    # Python warns of Whoosh's old syntax when it first compiles it.
    warnings.simplefilter("ignore", SyntaxWarning)
    warnings.simplefilter("ignore", DeprecationWarning)
    from crawlbus_indexer.engines.whoosh.reader import WhooshReader as open_reader
    from crawlbus_indexer.engines.whoosh.reader import check_files
    from crawlbus_indexer.engines.whoosh.writer import WhooshWriter as open_writer
    from crawlbus_indexer.engines.whoosh.writer import create

__all__ = ["check_files", "create", "open_reader", "open_writer"]
