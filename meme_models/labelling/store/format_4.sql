-- Format 4 adds the shared queue. `stopped` is derived from the events, as `memes` is. Its `outcome` is
-- 'waiting', or else what a person last chose, or 'known' if an earlier ruling settled it.
CREATE TABLE stopped (
    meme TEXT PRIMARY KEY, outcome TEXT NOT NULL, flagged INTEGER NOT NULL, score REAL NOT NULL,
    since INTEGER NOT NULL, escalator TEXT
);
CREATE INDEX stopped_worst_first ON stopped (escalator IS NULL, flagged DESC, score DESC, since)
    WHERE outcome = 'waiting';
CREATE INDEX stopped_oldest_first ON stopped (since) WHERE outcome = 'waiting';

CREATE TABLE outcomes (outcome TEXT, flagged INTEGER, memes INTEGER NOT NULL, PRIMARY KEY (outcome, flagged));
CREATE TRIGGER outcome_added AFTER INSERT ON stopped BEGIN
    INSERT INTO outcomes VALUES (new.outcome, new.flagged, 1)
    ON CONFLICT (outcome, flagged) DO UPDATE SET memes = memes + 1;
END;
CREATE TRIGGER outcome_removed AFTER DELETE ON stopped BEGIN
    UPDATE outcomes SET memes = memes - 1 WHERE outcome = old.outcome AND flagged = old.flagged;
END;

-- Who has which meme on screen. It outlasts a restart, and never leaves the disk.
CREATE TABLE claims (meme TEXT PRIMARY KEY, holder TEXT NOT NULL, until REAL NOT NULL);
