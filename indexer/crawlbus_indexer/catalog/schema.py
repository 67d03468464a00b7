"""Defines the catalog's tables. A row's key is `models.key_of(url)`."""

MIGRATIONS = [
    """
    CREATE TABLE about (identity TEXT NOT NULL);
    INSERT INTO about VALUES (lower(hex(randomblob(16))));

    -- Every URL that was reported. A row is never deleted, so a late message cannot revive a page.
    CREATE TABLE urls (
        key INTEGER PRIMARY KEY,
        url TEXT NOT NULL,
        version INTEGER NOT NULL DEFAULT -1,  -- of the winning page or gone report
        reason TEXT,                          -- of a gone report; NULL for a page
        detail TEXT NOT NULL DEFAULT '',
        target TEXT,
        via TEXT,
        depth INTEGER,
        checked INTEGER NOT NULL DEFAULT -1,  -- the highest version of any report
        tried_at REAL,
        failure TEXT                          -- set when that report was a failure
    );
    CREATE INDEX urls_by_target ON urls (target) WHERE target IS NOT NULL;

    -- The URLs whose winning report is a page.
    CREATE TABLE pages (
        key INTEGER PRIMARY KEY,
        url TEXT NOT NULL,
        title TEXT NOT NULL,
        body INTEGER NOT NULL,
        stamp INTEGER NOT NULL,               -- changes with anything in the body
        digest INTEGER NOT NULL,              -- equal for pages that read the same
        canonical INTEGER,
        language TEXT NOT NULL,
        content_type TEXT NOT NULL,
        characters INTEGER NOT NULL,
        images INTEGER NOT NULL,
        links INTEGER NOT NULL,
        defers_to INTEGER,                    -- the page that its canonical link leads to, when that is trusted
        contends INTEGER NOT NULL DEFAULT 0,  -- neither removed nor deferring
        shown INTEGER NOT NULL DEFAULT 0,     -- belongs in the index
        indexed INTEGER NOT NULL DEFAULT 0    -- is in the index
    );
    CREATE INDEX pages_by_canonical ON pages (canonical) WHERE canonical != key;
    CREATE INDEX twins ON pages (digest, canonical IS NOT key, length(url), url) WHERE contends;
    CREATE INDEX shown_pages ON pages (digest) WHERE shown;
    CREATE INDEX indexed_pages ON pages (indexed) WHERE indexed;

    -- Apart and in order of arrival, so that the small rows above are cheap to scan and to change.
    CREATE TABLE bodies (id INTEGER PRIMARY KEY, content BLOB NOT NULL, links BLOB NOT NULL);

    CREATE TABLE removed (key INTEGER PRIMARY KEY);

    -- What the index has yet to follow. A page that changes again moves to the end.
    CREATE TABLE dirty (
        turn INTEGER PRIMARY KEY AUTOINCREMENT,
        key INTEGER NOT NULL UNIQUE,
        characters INTEGER NOT NULL,
        withdrawn INTEGER NOT NULL            -- searches leave it out already
    )
    """,
    """
    CREATE INDEX pages_by_url ON pages (url);

    ALTER TABLE pages ADD COLUMN modified INTEGER;
    ALTER TABLE pages ADD COLUMN site TEXT NOT NULL DEFAULT '';
    CREATE INDEX pages_by_site ON pages (site) WHERE site != '';
    CREATE TABLE sites (
        name TEXT PRIMARY KEY,
        title TEXT NOT NULL,
        boost REAL NOT NULL,
        version INTEGER NOT NULL              -- of the newest page that brought them
    );

    ALTER TABLE pages ADD COLUMN audience TEXT NOT NULL DEFAULT '';  -- see readers.py
    DROP INDEX twins;
    CREATE INDEX twins ON pages (digest, audience, canonical IS NOT key, length(url), url) WHERE contends;
    -- The digests that pages of several audiences have. One page of each is shown, and a search chooses among them.
    CREATE TABLE mixed_copies (digest INTEGER PRIMARY KEY);

    CREATE TABLE removed_prefixes (prefix TEXT PRIMARY KEY);
    -- The URLs that were removed one by one. The table `removed` also lists those under a removed prefix.
    CREATE TABLE removed_alone (key INTEGER PRIMARY KEY);
    INSERT INTO removed_alone SELECT key FROM removed;

    -- The pages in folders that are versions of one manual. Those with one root and path are versions of each other.
    CREATE TABLE versions (
        key INTEGER,
        root TEXT,                            -- the URL of the folder that holds the version folders
        name TEXT NOT NULL,
        path TEXT NOT NULL,
        PRIMARY KEY (key, root)
    ) WITHOUT ROWID;
    CREATE INDEX versions_by_path ON versions (root, path);
    -- The roots under which pages have changed since the last decision. The last batch of `dirty` empties it.
    CREATE TABLE unreviewed_roots (root TEXT PRIMARY KEY)
    """,
]
