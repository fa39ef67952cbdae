-- The tables on one ClickHouse server. Run this in a database of your choice.
-- A batch that is sent twice has the same keys both times, so read every table with FINAL.

CREATE TABLE IF NOT EXISTS samples (
    time DateTime,         -- the start of the batch
    duration_ns UInt64,
    period_ns UInt64,      -- the shortest CPU sampling period in it
    host String,
    store String,          -- with `batch`, it tells apart batches that have the same time
    batch UInt64,
    labels Array(String),  -- NAME=VALUE, from --push-label, then the sample's own
    process UInt64,        -- unique within a store
    pid UInt32,
    comm String,
    role String,
    exe String,
    cgroup String,
    unit String,
    container String,
    container_name String,
    pod String,
    namespace String,
    workload String,
    service String,
    thread String,
    -- cpu, offcpu, tasks, alloc or faults; inuse, the level at the end of the batch;
    -- hold, whose thread and stack held a lock; delay, time in the run queue behind a service
    kind String,
    state String,          -- of a wait; the accuracy of alloc; the source of inuse
    reason String,
    purpose String,        -- idle or stalled
    object String,         -- its type, device and name, with tabs between; of a delay, the service
    function String,       -- the innermost of the program's own, or else outside the kernel
    stack UInt64,
    count UInt64,
    amount UInt64,         -- nanoseconds or bytes
    step UInt64,           -- 0 if exact; else the row was resampled, with a variance of step * amount
    version UInt8 DEFAULT 1,  -- of the schema that the daemon knows
    -- It stands for these columns in the key, so that FINAL need not read them.
    origin UInt64 DEFAULT cityHash64(store, batch, process, thread, state, reason, purpose, object,
                                     arrayStringConcat(labels, '\n'))
) ENGINE = ReplacingMergeTree
PARTITION BY toYYYYMMDD(time)
ORDER BY (kind, service, time, host, origin, stack);

-- The scheduler's exact figures for the threads of one name in a process.
CREATE TABLE IF NOT EXISTS counters (
    time DateTime,
    duration_ns UInt64,
    host String,
    store String,
    batch UInt64,
    labels Array(String),
    process UInt64,
    pid UInt32,
    comm String,
    role String,
    exe String,
    cgroup String,
    unit String,
    container String,
    container_name String,
    pod String,
    namespace String,
    workload String,
    service String,
    runtime String,
    note String,
    thread String,
    lived_ns UInt64,       -- the length of its batch
    lives Array(UInt64),   -- in a roll-up instead, for each batch: its time << 32 | its microseconds
    on_cpu_ns UInt64,
    runnable_ns UInt64,
    sleeping_ns UInt64,
    uninterruptible_ns UInt64,
    quota_ns UInt64,
    stolen_ns UInt64,
    switches_preempted UInt64,
    switches_sleeping UInt64,
    switches_uninterruptible UInt64,
    switches_other UInt64,
    migrations UInt64,
    latency_max_ns UInt64,
    latency Array(UInt64), -- run-queue delays: under 1,024 ns, then up to twice as long in each bin
    version UInt8,
    origin UInt64 DEFAULT cityHash64(store, batch, process, thread)
) ENGINE = ReplacingMergeTree
PARTITION BY toYYYYMMDD(time)
ORDER BY (service, time, host, origin);

-- A daemon sends this row after the rest of its batch, even if that is empty.
CREATE TABLE IF NOT EXISTS batches (
    time DateTime,
    from_ns Int64,
    duration_ns UInt64,
    period_ns UInt64,
    host String,
    store String,
    batch UInt64,
    labels Array(String),
    gap String,            -- why nothing was collected just before it; or empty
    loss_names Array(String),  -- as in daemon/store/series/losses.h
    lost Array(UInt64),
    kept Array(UInt64),
    version UInt8
) ENGINE = ReplacingMergeTree
PARTITION BY toYYYYMMDD(time)
ORDER BY (time, host, store, batch);

-- IDs are hashes of the content, and so the same on every host.
CREATE TABLE IF NOT EXISTS stacks (
    id UInt64,
    frames Array(UInt64)   -- outermost first
) ENGINE = ReplacingMergeTree ORDER BY id;

CREATE TABLE IF NOT EXISTS frames (
    id UInt64,
    name String,
    signature String,
    file String,
    module String,
    line UInt32,
    first_line UInt32,
    kind UInt8,            -- these four as in daemon/profile/frame.h
    category UInt8,
    tier UInt8,
    flags UInt8
) ENGINE = ReplacingMergeTree ORDER BY id;

-- `pilotlight roll-up` fills the next three with sums over five minutes. Counters lose their
-- processes' IDs. Samples also lose their hosts, pods, cgroups, containers' IDs and functions.
CREATE TABLE IF NOT EXISTS sample_rollups AS samples;

CREATE TABLE IF NOT EXISTS counter_rollups AS counters;

CREATE TABLE IF NOT EXISTS rollups (
    time DateTime,
    batches UInt64,        -- how many it holds: if more have come since, it is not read
    is_final UInt8         -- its detail has expired
) ENGINE = ReplacingMergeTree
PARTITION BY toYYYYMMDD(time)
ORDER BY time;

-- Daemons of version 1 send only samples. These two work out the rest from those.
-- ClickHouse 18 wants every column of the table.
CREATE MATERIALIZED VIEW IF NOT EXISTS batches_of_version_1 TO batches AS
SELECT time, toInt64(toUInt32(time)) * 1000000000 AS from_ns, duration_ns, period_ns, host, store,
       batch, labels, '' AS gap, emptyArrayString() AS loss_names, emptyArrayUInt64() AS lost,
       emptyArrayUInt64() AS kept, version
FROM samples WHERE version = 1
GROUP BY time, duration_ns, period_ns, host, store, batch, labels, version;

CREATE MATERIALIZED VIEW IF NOT EXISTS counters_of_version_1 TO counters AS
SELECT time, duration_ns, host, store, batch, labels, process, pid, comm, exe, cgroup, unit,
       container, service, thread, version, duration_ns AS lived_ns,
       sumIf(amount, kind = 'cpu') AS on_cpu_ns,
       sumIf(amount, state = 'runnable') AS runnable_ns,
       sumIf(amount, state = 'sleeping') AS sleeping_ns,
       sumIf(amount, state = 'uninterruptible') AS uninterruptible_ns,
       sumIf(amount, reason = 'quota') AS quota_ns,
       '' AS role, '' AS container_name, '' AS pod, '' AS namespace, '' AS workload, '' AS runtime,
       '' AS note, toUInt64(0) AS stolen_ns, toUInt64(0) AS switches_preempted,
       toUInt64(0) AS switches_sleeping, toUInt64(0) AS switches_uninterruptible,
       toUInt64(0) AS switches_other, toUInt64(0) AS migrations, toUInt64(0) AS latency_max_ns,
       emptyArrayUInt64() AS latency, emptyArrayUInt64() AS lives,
       cityHash64(store, batch, process, thread) AS origin
FROM samples WHERE version = 1
GROUP BY time, duration_ns, host, store, batch, labels, process, pid, comm, exe, cgroup, unit,
         container, service, thread, version;
