-- The tables on one ClickHouse server. Run this in a database of your choice.
-- A batch that is sent twice has the same keys both times, so read `samples` with FINAL.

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
    exe String,
    cgroup String,
    unit String,
    container String,
    service String,
    thread String,
    kind String,           -- cpu, offcpu, tasks, alloc or faults
    state String,
    reason String,
    stack UInt64,
    count UInt64,
    amount UInt64          -- nanoseconds or bytes
) ENGINE = ReplacingMergeTree
PARTITION BY toYYYYMMDD(time)
ORDER BY (kind, time, host, store, batch, process, thread, state, reason, stack);

-- IDs are hashes of the content, and so the same on every host. That of a stack also
-- covers its sample's own labels, which keeps such samples apart in the table above.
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
