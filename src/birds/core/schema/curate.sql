-- Of several copies, the one to keep has the greatest quality.
CREATE TABLE qualities (
    hash TEXT PRIMARY KEY REFERENCES images,
    quality REAL NOT NULL
) WITHOUT ROWID;

-- How like the rest of its class a photograph is, by the model. 1 is usual.
CREATE TABLE likenesses (
    hash TEXT PRIMARY KEY REFERENCES images,
    likeness REAL NOT NULL
) WITHOUT ROWID;

-- Doubts about a photograph, stored on its best copy.
CREATE TABLE flags (
    hash TEXT NOT NULL REFERENCES images,
    issue TEXT NOT NULL,
    score REAL NOT NULL,
    reason TEXT NOT NULL,
    suggestion INTEGER REFERENCES classes,
    PRIMARY KEY (hash, issue)
);

-- One row for each thing that a person did. Undo deletes the last.
CREATE TABLE actions (id INTEGER PRIMARY KEY);

-- The newest decision about any copy of a photograph holds for them all.
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY,
    action INTEGER NOT NULL REFERENCES actions ON DELETE CASCADE,
    hash TEXT NOT NULL REFERENCES images,
    class_id INTEGER REFERENCES classes -- what it is kept as; NULL if it is rejected
);

-- Files that were taken for copies, and are not the same photograph.
CREATE TABLE separations (
    action INTEGER NOT NULL REFERENCES actions ON DELETE CASCADE,
    first TEXT NOT NULL REFERENCES images,
    second TEXT NOT NULL REFERENCES images
);

CREATE TABLE dropped_classes (class_id INTEGER PRIMARY KEY REFERENCES classes);
