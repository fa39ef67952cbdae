-- Format 2 of the store, as changes to format 1. No statement here reads or copies rows, so a
-- full store migrates as quickly as an empty one, and needs no more room.

DROP VIEW samples;
DROP VIEW stack_list;
DROP VIEW threads;

ALTER TABLE counter_rows ADD COLUMN stolen_ns INT DEFAULT 0;

ALTER TABLE slices ADD COLUMN resampled INT DEFAULT 0;   -- it or a child dropped light samples
ALTER TABLE slices ADD COLUMN stack_rows INT DEFAULT -1; -- a minute's rows with stacks; -1 if unknown
ALTER TABLE slices ADD COLUMN shares_runs INT DEFAULT 0; -- it or a child merged short processes
ALTER TABLE slices ADD COLUMN new_processes INT DEFAULT 0;

-- Not 0 in a process that stands for so many short runs in one minute or hour.
ALTER TABLE processes ADD COLUMN runs INT DEFAULT 0;

-- A name: what the process does in its server, such as "postgres: walwriter".
ALTER TABLE processes ADD COLUMN role INT DEFAULT 0;

-- Names from Kubernetes, Docker or Podman. `container` is the ID.
ALTER TABLE processes ADD COLUMN pod INT DEFAULT 0;
ALTER TABLE processes ADD COLUMN namespace INT DEFAULT 0;
ALTER TABLE processes ADD COLUMN container_name INT DEFAULT 0;
ALTER TABLE processes ADD COLUMN workload INT DEFAULT 0;

-- Under a scope, the time that each CPU spent on any thread. `process` and `name` are 0.
CREATE TABLE cpu_busy_rows (
    slice INT, process INT, name INT, cpu INT, busy_ns INT,
    PRIMARY KEY (slice, process, name, cpu)
) WITHOUT ROWID;

-- Labels are a JSON object in `names`. Those that are new for each request, such as trace IDs, are
-- kept apart from the rest, and minutes and hours do without them.
ALTER TABLE waits ADD COLUMN labels INT DEFAULT 0;
ALTER TABLE waits ADD COLUMN request_labels INT DEFAULT 0;

-- An object is a text in `names`: its type, detail and name, separated by tabs. A purpose is 1 for
-- an idle wait, 2 for a stalled one, and 0 if that is not known.
ALTER TABLE waits ADD COLUMN object INT DEFAULT 0;
ALTER TABLE waits ADD COLUMN purpose INT DEFAULT 0;
ALTER TABLE waits ADD COLUMN is_older INT DEFAULT 0;    -- it began before the thread was watched
ALTER TABLE waits ADD COLUMN since_ns INT DEFAULT 0;    -- its start, which may precede `from_ns`
ALTER TABLE waits ADD COLUMN lock INT DEFAULT 0;        -- tells the locks of one name apart
ALTER TABLE waits ADD COLUMN holder INT DEFAULT 0;      -- the thread that has it; a process is negative
ALTER TABLE waits ADD COLUMN holder_name INT DEFAULT 0;

-- A row of `stacks` is a chain of nodes with consecutive IDs, of which `id` is the last. The first
-- has `parent` and `frame`, and the frames of the others are the JSON array `callees`. A node is in
-- the first row whose ID is not below its own. The stack of a sample always ends a row.
ALTER TABLE stacks ADD COLUMN callees TEXT;

-- Samples in minutes and hours. A primary key cannot change in place, so the rows of format 1
-- stay in their tables, under new names, until they expire.

ALTER TABLE cpu_rows RENAME TO cpu_rows_1;
ALTER TABLE offcpu_rows RENAME TO offcpu_rows_1;
ALTER TABLE alloc_rows RENAME TO alloc_rows_1;
ALTER TABLE fault_rows RENAME TO fault_rows_1;
ALTER TABLE total_rows RENAME TO total_rows_1;
ALTER TABLE wakeup_rows RENAME TO wakeup_rows_1;

-- The steps are 0 in an exact row. In a resampled one they are the count and the amount that one
-- draw stood for, so that amount * amount_step bounds the row's variance.

CREATE TABLE cpu_rows (
    slice INT, process INT, name INT, stack INT, count INT, amount INT,
    count_step INT, amount_step INT, labels INT,
    PRIMARY KEY (slice, process, name, stack, labels)
) WITHOUT ROWID;

CREATE TABLE offcpu_rows (
    slice INT, process INT, name INT, stack INT, state INT, reason INT, count INT, amount INT,
    count_step INT, amount_step INT, labels INT, object INT, purpose INT,
    PRIMARY KEY (slice, process, name, stack, state, reason, labels, object, purpose)
) WITHOUT ROWID;

CREATE TABLE alloc_rows (
    slice INT, process INT, name INT, stack INT, accuracy INT, count INT, amount INT,
    count_step INT, amount_step INT, labels INT,
    PRIMARY KEY (slice, process, name, stack, accuracy, labels)
) WITHOUT ROWID;

CREATE TABLE fault_rows (
    slice INT, process INT, name INT, stack INT, count INT, amount INT,
    count_step INT, amount_step INT, labels INT,
    PRIMARY KEY (slice, process, name, stack, labels)
) WITHOUT ROWID;

CREATE TABLE task_rows (
    slice INT, process INT, name INT, stack INT, state INT, reason INT, count INT, amount INT,
    count_step INT, amount_step INT, labels INT,
    PRIMARY KEY (slice, process, name, stack, state, reason, labels)
) WITHOUT ROWID;

-- The five above without their stacks. For allocations, `state` is the accuracy.
CREATE TABLE total_rows (
    slice INT, process INT, name INT, kind INT, state INT, reason INT, count INT, amount INT,
    purpose INT,
    PRIMARY KEY (slice, process, name, kind, state, reason, purpose)
) WITHOUT ROWID;

CREATE TABLE wakeup_rows (
    slice INT, process INT, name INT, stack INT, context INT, reason INT, waker_process INT,
    waker_name INT, waker_stack INT, count INT, waited_ns INT, object INT, purpose INT,
    PRIMARY KEY (slice, process, name, stack, context, reason, waker_process, waker_name,
                 waker_stack, object, purpose)
) WITHOUT ROWID;

-- The waker is a lock's holder, and `waited_ns` is how long it held the lock while others waited.
CREATE TABLE hold_rows (
    slice INT, process INT, name INT, stack INT, context INT, reason INT, waker_process INT,
    waker_name INT, waker_stack INT, count INT, waited_ns INT, object INT, purpose INT,
    PRIMARY KEY (slice, process, name, stack, context, reason, waker_process, waker_name,
                 waker_stack, object, purpose)
) WITHOUT ROWID;

-- A level: each process's last reading, taken at `read_ns`, that held at the end of the slice.
CREATE TABLE inuse_rows (
    slice INT, process INT, name INT, stack INT, source INT, read_ns INT, count INT, amount INT,
    count_step INT, amount_step INT, labels INT,
    PRIMARY KEY (slice, process, name, stack, source, read_ns, labels)
) WITHOUT ROWID;

-- The peak of each figure in the slice.
CREATE TABLE memory_rows (
    slice INT, process INT, anonymous_bytes INT, file_bytes INT, shared_bytes INT, swap_bytes INT,
    limit_bytes INT, others_bytes INT, heap_bytes INT, heap_limit_bytes INT,
    PRIMARY KEY (slice, process)
) WITHOUT ROWID;

-- For how long the process's allocations were probed.
CREATE TABLE probed_rows (
    slice INT, process INT, probed_ns INT, PRIMARY KEY (slice, process)
) WITHOUT ROWID;

-- Views.

DROP VIEW process_list;
CREATE VIEW process_list AS
SELECT p.id AS process, pid, parent_pid,
       (SELECT text FROM names WHERE id = p.name) AS name,
       (SELECT text FROM names WHERE id = p.exe) AS exe,
       (SELECT text FROM names WHERE id = p.cgroup) AS cgroup,
       (SELECT text FROM names WHERE id = p.unit) AS unit,
       (SELECT text FROM names WHERE id = p.container) AS container,
       datetime(nullif(started_ns, 0) / 1000000000, 'unixepoch') AS started,
       datetime(nullif(exited_ns, 0) / 1000000000, 'unixepoch') AS exited,
       oom_killed, max(runs, 1) AS runs,
       (SELECT text FROM names WHERE id = p.role) AS role,
       (SELECT text FROM names WHERE id = p.pod) AS pod,
       (SELECT text FROM names WHERE id = p.namespace) AS namespace,
       (SELECT text FROM names WHERE id = p.container_name) AS container_name,
       (SELECT text FROM names WHERE id = p.workload) AS workload
FROM processes p;

CREATE VIEW stack_list AS
SELECT s.id AS stack, f.name AS function, f.file, f.line, f.module,
       (WITH RECURSIVE up (node, path) AS (
            SELECT s.id, ''
            UNION ALL
            SELECT iif(t.id - node < ifnull(json_array_length(t.callees), 0), node - 1, t.parent),
                   ';' || g.name || path
            FROM up JOIN stacks t ON t.id = (SELECT min(id) FROM stacks WHERE id >= node)
            JOIN frames g ON g.id =
                ifnull(json_extract(t.callees, '$[#-' || (t.id - node + 1) || ']'), t.frame)
            WHERE node > 0)
        SELECT substr(path, 2) FROM up WHERE node = 0) AS path
FROM stacks s JOIN frames f ON f.id = ifnull(json_extract(s.callees, '$[#-1]'), s.frame);

CREATE VIEW samples AS
SELECT t.tier, t.time, t.from_ns, t.to_ns, r.kind, r.process, p.pid, p.name AS process_name,
       (SELECT text FROM names WHERE id = r.name) AS thread, r.stack,
       (SELECT f.name FROM stacks s JOIN frames f ON f.id =
            ifnull(json_extract(s.callees, '$[#-1]'), s.frame)
        WHERE s.id = r.stack) AS function,
       CASE r.state WHEN 1 THEN 'sleeping' WHEN 2 THEN 'uninterruptible' WHEN 3 THEN 'runnable' END
           AS state,
       CASE r.reason WHEN 1 THEN 'lock' WHEN 2 THEN 'disk' WHEN 3 THEN 'network' WHEN 4 THEN 'pipe'
           WHEN 5 THEN 'poll' WHEN 6 THEN 'sleep' WHEN 7 THEN 'page_fault' WHEN 8 THEN 'child'
           WHEN 9 THEN 'preempted' WHEN 10 THEN 'quota' WHEN 11 THEN 'other' WHEN 12 THEN 'gil'
           WHEN 13 THEN 'gc' WHEN 14 THEN 'channel' END AS reason,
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
    UNION ALL SELECT slice, 'tasks', process, name, stack, state, reason, count, amount
        FROM task_rows
    UNION ALL SELECT slice, 'cpu', process, name, stack, 0, 0, count, amount FROM cpu_rows_1
    UNION ALL SELECT slice, 'offcpu', process, name, stack, state, reason, count, amount
        FROM offcpu_rows_1
    UNION ALL SELECT slice, 'alloc', process, name, stack, 0, 0, count, amount FROM alloc_rows_1
    UNION ALL SELECT slice, 'faults', process, name, stack, 0, 0, count, amount FROM fault_rows_1
) r USING (slice) LEFT JOIN process_list p USING (process);

CREATE VIEW threads AS
SELECT t.tier, t.time, t.from_ns, t.to_ns, r.process, p.pid, p.name AS process_name, r.tid,
       (SELECT text FROM names WHERE id = r.name) AS thread,
       on_cpu_ns, runnable_ns, sleeping_ns, uninterruptible_ns, quota_ns, switches_preempted,
       switches_sleeping, switches_uninterruptible, switches_other, migrations, latency_max_ns,
       stolen_ns
FROM periods t JOIN (
    SELECT * FROM counter_rows
    UNION ALL SELECT slice, process, tid, name, 0, (state = 3) * amount, (state < 2) * amount,
                     (state = 2) * amount, (reason = 10) * amount, 0, 0, 0, 0, 0, 0, 0, 0
        FROM period_waits WHERE role = 1
) r USING (slice) LEFT JOIN process_list p USING (process);

-- The part of `samples` that was resampled, and a bound on the variance of its amounts.
CREATE VIEW resampling AS
SELECT t.tier, t.time, t.from_ns, t.to_ns, r.kind, r.process, sum(r.amount) AS amount,
       total(1.0 * r.amount * r.amount_step) AS variance
FROM periods t JOIN (
    SELECT slice, 'cpu' AS kind, process, amount, amount_step FROM cpu_rows
    UNION ALL SELECT slice, 'offcpu', process, amount, amount_step FROM offcpu_rows
    UNION ALL SELECT slice, 'alloc', process, amount, amount_step FROM alloc_rows
    UNION ALL SELECT slice, 'faults', process, amount, amount_step FROM fault_rows
    UNION ALL SELECT slice, 'tasks', process, amount, amount_step FROM task_rows
) r USING (slice) WHERE r.amount_step > 0 GROUP BY t.slice, r.kind, r.process;

-- The part of `samples` that has labels. Read one with `labels ->> 'route'`.
CREATE VIEW labelled_samples AS
SELECT t.tier, t.time, t.from_ns, t.to_ns, r.kind, r.process, p.pid, p.name AS process_name,
       (SELECT text FROM names WHERE id = r.name) AS thread, r.stack,
       (SELECT text FROM names WHERE id = r.labels) AS labels, r.count, r.amount
FROM periods t JOIN (
    SELECT slice, 'cpu' AS kind, process, name, stack, labels, count, amount FROM cpu_rows
    UNION ALL SELECT slice, 'offcpu', process, name, stack, labels, count, amount FROM offcpu_rows
    UNION ALL SELECT s.id, 'offcpu', w.process, w.name, w.stack, w.labels, 0, s.to_ns - s.from_ns
        FROM slices s JOIN waits w ON w.class IN (s.tier, 2) AND w.run = s.run
             AND w.to_ns >= s.waits_to_ns AND w.from_ns <= s.waits_from_ns
        WHERE s.tier > 0 AND w.role = 0
    UNION ALL SELECT slice, 'alloc', process, name, stack, labels, count, amount FROM alloc_rows
    UNION ALL SELECT slice, 'faults', process, name, stack, labels, count, amount FROM fault_rows
    UNION ALL SELECT slice, 'tasks', process, name, stack, labels, count, amount FROM task_rows
) r USING (slice) LEFT JOIN process_list p USING (process) WHERE r.labels > 0;

-- The part of `samples` that is waits on a known object. `detail` is a file's device.
CREATE VIEW object_waits AS
SELECT tier, time, from_ns, to_ns, process, pid, process_name, thread, stack, type,
       substr(rest, instr(rest, char(9)) + 1) AS object,
       substr(rest, 1, instr(rest, char(9)) - 1) AS detail, idle, count, amount
FROM (SELECT t.tier, t.time, t.from_ns, t.to_ns, r.process, p.pid, p.name AS process_name,
             (SELECT text FROM names WHERE id = r.name) AS thread, r.stack,
             substr(n.text, 1, instr(n.text, char(9)) - 1) AS type,
             substr(n.text, instr(n.text, char(9)) + 1) AS rest,
             r.purpose = 1 AS idle, r.count, r.amount
      FROM periods t JOIN (
          SELECT slice, process, name, stack, object, purpose, count, amount FROM offcpu_rows
          UNION ALL SELECT s.id, w.process, w.name, w.stack, w.object, w.purpose, 0,
                           s.to_ns - s.from_ns
              FROM slices s JOIN waits w ON w.class IN (s.tier, 2) AND w.run = s.run
                   AND w.to_ns >= s.waits_to_ns AND w.from_ns <= s.waits_from_ns
              WHERE s.tier > 0 AND w.role = 0
      ) r USING (slice) JOIN names n ON n.id = r.object LEFT JOIN process_list p USING (process)
      WHERE r.object > 0);

-- Kinds that do not add up over time: their values at the end of each period.
CREATE VIEW levels AS
SELECT t.tier, t.time, t.from_ns, t.to_ns, 'inuse' AS kind, r.process, p.pid,
       p.name AS process_name, r.stack, (SELECT text FROM names WHERE id = r.labels) AS labels,
       r.count, r.amount,
       CASE r.source WHEN 1 THEN 'pages' WHEN 2 THEN 'blocks' WHEN 3 THEN 'live' WHEN 4 THEN 'go'
           WHEN 5 THEN 'histogram' END AS source
FROM periods t JOIN inuse_rows r USING (slice) LEFT JOIN process_list p USING (process);

-- Each process's peak size in each period.
CREATE VIEW memory AS
SELECT t.tier, t.time, t.from_ns, t.to_ns, r.process, p.pid, p.name AS process_name,
       anonymous_bytes, file_bytes, shared_bytes, swap_bytes, nullif(limit_bytes, 0) AS limit_bytes,
       nullif(heap_bytes, 0) AS heap_bytes, nullif(heap_limit_bytes, 0) AS heap_limit_bytes
FROM periods t JOIN memory_rows r USING (slice) LEFT JOIN process_list p USING (process);
