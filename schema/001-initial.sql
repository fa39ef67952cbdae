-- Format 1 of the store. docs/store.md describes it; the views at the end are for people.
-- Times are Unix nanoseconds. An ID of 0 means none.

CREATE TABLE store (
    id TEXT NOT NULL,
    host TEXT NOT NULL DEFAULT '',
    watermark_ns INT NOT NULL DEFAULT 0,
    last_slice INT NOT NULL DEFAULT 0,      -- IDs of slices are never used twice
    running INT NOT NULL DEFAULT 0,         -- still 1 after a crash
    wal_limit_bytes INT NOT NULL DEFAULT 0, -- readers hold back when the WAL nears it
    garbage_ns INT NOT NULL DEFAULT 0       -- history expired since dictionaries were swept
);
INSERT INTO store (id) VALUES (lower(hex(randomblob(16))));

CREATE TABLE cpus (cpu INTEGER PRIMARY KEY, core INT, package INT, node INT);

CREATE TABLE events (time_ns INT, kind INT, value INT, text TEXT, clock_ns INT);
CREATE INDEX events_by_time ON events (time_ns);

-- Dictionaries. Their indexes are not unique: after a failed look-up a second entry is harmless,
-- and a violated constraint would not be.

CREATE TABLE names (id INTEGER PRIMARY KEY, text TEXT NOT NULL);
CREATE INDEX names_by_text ON names (text);

CREATE TABLE processes (
    id INTEGER PRIMARY KEY, identity INT, pid INT, parent_pid INT,
    started_ns INT, exited_ns INT, oom_killed INT,
    name INT, parent_name INT, exe INT, cgroup INT, unit INT, container INT, runtime INT, note INT
);
CREATE INDEX processes_by_identity ON processes (identity);

CREATE TABLE frames (
    id INTEGER PRIMARY KEY, identity INT,
    kind INT, category INT, tier INT, flags INT, line INT, first_line INT, offset INT,
    name TEXT, signature TEXT, file TEXT, module TEXT, build_id TEXT
);
CREATE INDEX frames_by_identity ON frames (identity);

-- A stack is its parent stack and one more frame. Its ID is above its parent's.
CREATE TABLE stacks (id INTEGER PRIMARY KEY, parent INT, frame INT);
CREATE INDEX stacks_by_parent ON stacks (parent, frame);

-- A stretch of unbroken collection: a bucket (tier 0), a minute (1) or an hour (2).
CREATE TABLE slices (
    id INTEGER PRIMARY KEY,
    tier INT,
    run INT,           -- the same from a start of collection to the next gap
    parent INT,        -- the slice that it is rolled up into; 0 if none; -1 while made or removed
    from_ns INT,
    to_ns INT,
    detail_ns INT,     -- its children still hold [detail_ns, to_ns)
    waits_from_ns INT, -- a wait that spans these two is in `waits` alone;
    waits_to_ns INT,   -- the share of any other is in the slice's rows
    clock_ns INT,      -- time collected up to its end, by which it expires
    period_ns INT,     -- the shortest sampling period
    sealed INT,
    folded INT
);
CREATE INDEX slices_by_parent ON slices (parent, tier);
CREATE INDEX slices_by_tier ON slices (tier);

-- Long waits, one row however many slices they span. `class` is 0 under a minute, 1 under an
-- hour, else 2. An open one has class 2 and the highest to_ns. `role` 0 is off-CPU time with a
-- stack, and 1 is time that belongs to the thread's counters.
CREATE TABLE waits (
    class INT, run INT, to_ns INT, id INT, from_ns INT, role INT,
    process INT, tid INT, name INT, stack INT, state INT, reason INT,
    PRIMARY KEY (class, run, to_ns, id)
) WITHOUT ROWID;

-- Buckets: the columns of the tables below, with each row's time, packed and compressed.
CREATE TABLE packs (slice INT, series INT, data BLOB);
CREATE INDEX packs_by_slice ON packs (slice, series);

-- Minutes and hours. `name` is the thread's.

CREATE TABLE cpu_rows (
    slice INT, process INT, name INT, stack INT, count INT, amount INT,
    PRIMARY KEY (slice, process, name, stack)
) WITHOUT ROWID;

CREATE TABLE offcpu_rows (
    slice INT, process INT, name INT, stack INT, state INT, reason INT, count INT, amount INT,
    PRIMARY KEY (slice, process, name, stack, state, reason)
) WITHOUT ROWID;

CREATE TABLE alloc_rows (
    slice INT, process INT, name INT, stack INT, accuracy INT, count INT, amount INT,
    PRIMARY KEY (slice, process, name, stack, accuracy)
) WITHOUT ROWID;

CREATE TABLE fault_rows (
    slice INT, process INT, name INT, stack INT, count INT, amount INT,
    PRIMARY KEY (slice, process, name, stack)
) WITHOUT ROWID;

-- The four above without their stacks. For allocations, `state` is the accuracy.
CREATE TABLE total_rows (
    slice INT, process INT, name INT, kind INT, state INT, reason INT, count INT, amount INT,
    PRIMARY KEY (slice, process, name, kind, state, reason)
) WITHOUT ROWID;

CREATE TABLE wakeup_rows (
    slice INT, process INT, name INT, stack INT, context INT, reason INT,
    waker_process INT, waker_name INT, waker_stack INT, count INT, waited_ns INT,
    PRIMARY KEY (slice, process, name, stack, context, reason, waker_process, waker_name, waker_stack)
) WITHOUT ROWID;

CREATE TABLE delay_rows (
    slice INT, process INT, name INT, cause INT, contender INT, count INT, delay_ns INT,
    PRIMARY KEY (slice, process, name, cause, contender)
) WITHOUT ROWID;

CREATE TABLE counter_rows (
    slice INT, process INT, tid INT, name INT,
    on_cpu_ns INT, runnable_ns INT, sleeping_ns INT, uninterruptible_ns INT, quota_ns INT,
    switches_preempted INT, switches_sleeping INT, switches_uninterruptible INT,
    switches_other INT, migrations INT, latency_max_ns INT, named_ms INT,
    PRIMARY KEY (slice, process, tid, name)
) WITHOUT ROWID;

CREATE TABLE latency_rows (
    slice INT, process INT, tid INT, name INT, bin INT, count INT,
    PRIMARY KEY (slice, process, tid, name, bin)
) WITHOUT ROWID;

CREATE TABLE tenancy_rows (
    slice INT, process INT, tid INT, name INT, cpu INT, on_cpu_ns INT,
    PRIMARY KEY (slice, process, tid, name, cpu)
) WITHOUT ROWID;

-- `name` is a loss counter's, with `lost`, or a kind's, with the samples that were `kept`.
CREATE TABLE loss_rows (
    slice INT, process INT, name INT, lost INT, kept INT,
    PRIMARY KEY (slice, process, name)
) WITHOUT ROWID;

-- Views.

CREATE VIEW process_list AS
SELECT p.id AS process, pid, parent_pid,
       (SELECT text FROM names WHERE id = p.name) AS name,
       (SELECT text FROM names WHERE id = p.exe) AS exe,
       (SELECT text FROM names WHERE id = p.cgroup) AS cgroup,
       (SELECT text FROM names WHERE id = p.unit) AS unit,
       (SELECT text FROM names WHERE id = p.container) AS container,
       datetime(nullif(started_ns, 0) / 1000000000, 'unixepoch') AS started,
       datetime(nullif(exited_ns, 0) / 1000000000, 'unixepoch') AS exited,
       oom_killed
FROM processes p;

CREATE VIEW stack_list AS
SELECT s.id AS stack, f.name AS function, f.file, f.line, f.module,
       (WITH RECURSIVE up (parent, path) AS (
            SELECT s.parent, f.name
            UNION ALL
            SELECT t.parent, g.name || ';' || up.path
            FROM up JOIN stacks t ON t.id = up.parent JOIN frames g ON g.id = t.frame)
        SELECT path FROM up WHERE parent = 0) AS path
FROM stacks s JOIN frames f ON f.id = s.frame;

CREATE VIEW periods AS
SELECT id AS slice, CASE tier WHEN 1 THEN 'minute' ELSE 'hour' END AS tier,
       datetime(from_ns / 1000000000, 'unixepoch') AS time, from_ns, to_ns, folded
FROM slices WHERE tier > 0 AND parent >= 0;

CREATE VIEW period_waits AS
SELECT s.id AS slice, w.role, w.process, w.tid, w.name, w.stack, w.state, w.reason,
       s.to_ns - s.from_ns AS amount
FROM slices s JOIN waits w ON w.class IN (s.tier, 2) AND w.run = s.run
     AND w.to_ns >= s.waits_to_ns AND w.from_ns <= s.waits_from_ns
WHERE s.tier > 0;

CREATE VIEW samples AS
SELECT t.tier, t.time, t.from_ns, t.to_ns, r.kind, r.process, p.pid, p.name AS process_name,
       (SELECT text FROM names WHERE id = r.name) AS thread, r.stack,
       (SELECT f.name FROM stacks s JOIN frames f ON f.id = s.frame WHERE s.id = r.stack)
           AS function,
       CASE r.state WHEN 1 THEN 'sleeping' WHEN 2 THEN 'uninterruptible' WHEN 3 THEN 'runnable' END
           AS state,
       CASE r.reason WHEN 1 THEN 'lock' WHEN 2 THEN 'disk' WHEN 3 THEN 'network' WHEN 4 THEN 'pipe'
           WHEN 5 THEN 'poll' WHEN 6 THEN 'sleep' WHEN 7 THEN 'page_fault' WHEN 8 THEN 'child'
           WHEN 9 THEN 'preempted' WHEN 10 THEN 'quota' WHEN 11 THEN 'other' END AS reason,
       r.count, r.amount
FROM periods t JOIN (
    SELECT slice, 'cpu' AS kind, process, name, stack, 0 AS state, 0 AS reason, count, amount
        FROM cpu_rows
    UNION ALL SELECT slice, 'offcpu', process, name, stack, state, reason, count, amount
        FROM offcpu_rows
    UNION ALL SELECT slice, 'offcpu', process, name, stack, state, reason, 0, amount
        FROM period_waits WHERE role = 0
    UNION ALL SELECT slice, 'alloc', process, name, stack, 0, 0, count, amount FROM alloc_rows
    UNION ALL SELECT slice, 'faults', process, name, stack, 0, 0, count, amount FROM fault_rows
) r USING (slice) LEFT JOIN process_list p USING (process);

CREATE VIEW threads AS
SELECT t.tier, t.time, t.from_ns, t.to_ns, r.process, p.pid, p.name AS process_name, r.tid,
       (SELECT text FROM names WHERE id = r.name) AS thread,
       on_cpu_ns, runnable_ns, sleeping_ns, uninterruptible_ns, quota_ns, switches_preempted,
       switches_sleeping, switches_uninterruptible, switches_other, migrations, latency_max_ns
FROM periods t JOIN (
    SELECT * FROM counter_rows
    UNION ALL SELECT slice, process, tid, name, 0, (state = 3) * amount, (state < 2) * amount,
                     (state = 2) * amount, (reason = 10) * amount, 0, 0, 0, 0, 0, 0, 0
        FROM period_waits WHERE role = 1
) r USING (slice) LEFT JOIN process_list p USING (process);

CREATE VIEW tenancy AS
SELECT t.tier, t.time, t.from_ns, t.to_ns, r.process, p.pid, p.name AS process_name, r.tid,
       (SELECT text FROM names WHERE id = r.name) AS thread, r.cpu, r.on_cpu_ns
FROM periods t JOIN tenancy_rows r USING (slice) LEFT JOIN process_list p USING (process);

CREATE VIEW losses AS
SELECT t.tier, t.time, t.from_ns, t.to_ns, n.text AS name, r.lost
FROM periods t JOIN loss_rows r USING (slice) JOIN names n ON n.id = r.name
WHERE r.lost > 0;
