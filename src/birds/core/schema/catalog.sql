CREATE TABLE classes (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL -- merged classes share one
);

-- Every name that a class answers to, as `name_key` writes it.
CREATE TABLE aliases (
    key TEXT PRIMARY KEY,
    class_id INTEGER NOT NULL REFERENCES classes
);

-- One row for each distinct file in originals/.
CREATE TABLE images (
    hash TEXT PRIMARY KEY,
    extension TEXT NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    copy_group TEXT,  -- shared by the copies of one photograph, as last curated
    split_group TEXT, -- shared by all that a split never divides, as of the last build
    split TEXT        -- the lasting assignment
);

-- Images whose crops show the same picture, though the originals were not found to.
CREATE TABLE crop_ties (
    first TEXT NOT NULL REFERENCES images,
    second TEXT NOT NULL REFERENCES images,
    PRIMARY KEY (first, second)
);

-- One row for each place where an image was met.
CREATE TABLE entries (
    id INTEGER PRIMARY KEY,
    hash TEXT NOT NULL REFERENCES images,
    class_id INTEGER NOT NULL REFERENCES classes,
    source TEXT NOT NULL,
    origin TEXT NOT NULL,
    given_split TEXT NOT NULL,
    tie TEXT NOT NULL,
    page TEXT NOT NULL,
    author TEXT NOT NULL,
    licence TEXT NOT NULL,
    UNIQUE (hash, class_id, source, given_split, tie)
);

CREATE TABLE skipped (
    origin TEXT NOT NULL,
    source TEXT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (origin, source)
);

CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL -- JSON
);
