-- Console sessions that were signed out of, until they would have expired.
CREATE TABLE blobtend.ended_sessions (
    id         text COLLATE "C" PRIMARY KEY,
    expires_at timestamptz      NOT NULL
);
