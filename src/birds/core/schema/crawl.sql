-- What the project collects by searching, and how many distinct photos of each it wants.
CREATE TABLE subjects (
    class_id INTEGER PRIMARY KEY REFERENCES classes,
    subject TEXT NOT NULL, -- JSON: its names, and its taxon at each source that has one
    target INTEGER NOT NULL
);

-- How far each source has been read for each class.
CREATE TABLE searches (
    class_id INTEGER NOT NULL REFERENCES classes,
    source TEXT NOT NULL,
    scope TEXT NOT NULL, -- a digest of everything that the results depend on
    cursor TEXT,         -- JSON; NULL once the results have ended
    PRIMARY KEY (class_id, source)
);

-- Photos that a source or a list offered, in the order offered.
CREATE TABLE candidates (
    id INTEGER PRIMARY KEY,
    class_id INTEGER NOT NULL REFERENCES classes,
    source TEXT NOT NULL,
    key TEXT NOT NULL,      -- the same for one photo wherever it is offered
    url TEXT NOT NULL,
    tie TEXT NOT NULL,
    page TEXT NOT NULL,
    author TEXT NOT NULL,
    licence TEXT NOT NULL,
    unwanted TEXT NOT NULL, -- why it is passed over; empty if it is not
    taken INTEGER NOT NULL, -- 1 once it is chosen for download
    UNIQUE (key, class_id, tie)
);
CREATE INDEX candidates_by_search ON candidates (class_id, source);

-- How each download ended: with an image, or with a reason.
CREATE TABLE downloads (
    key TEXT PRIMARY KEY,
    hash TEXT REFERENCES images,
    reason TEXT NOT NULL
) WITHOUT ROWID;

-- Use of services that publish an hourly or daily allowance.
CREATE TABLE traffic (
    meter TEXT NOT NULL,
    minute INTEGER NOT NULL, -- since 1970
    amount INTEGER NOT NULL,
    PRIMARY KEY (meter, minute)
);
