-- Copies the samples of version 1 into the tables of node.sql. docs/fleet.md has the steps before
-- this. If it is interrupted, run it again: rows that come twice count once.

-- Version 0 keeps them from the materialized views, which would see a batch in several pieces.
INSERT INTO samples (time, duration_ns, period_ns, host, store, batch, labels, process, pid, comm,
                     exe, cgroup, unit, container, service, thread, kind, state, reason, stack,
                     count, amount, version)
SELECT time, duration_ns, period_ns, host, store, batch, labels, process, pid, comm, exe, cgroup,
       unit, container, service, thread, kind, state, reason, stack, count, amount, 0
FROM samples_1;

INSERT INTO counters (time, duration_ns, host, store, batch, labels, process, pid, comm, exe,
                      cgroup, unit, container, service, thread, lived_ns, on_cpu_ns, runnable_ns,
                      sleeping_ns, uninterruptible_ns, quota_ns, version)
SELECT time, duration_ns, host, store, batch, labels, process, pid, comm, exe, cgroup, unit,
       container, service, thread, duration_ns AS lived_ns, sumIf(amount, kind = 'cpu'),
       sumIf(amount, state = 'runnable'), sumIf(amount, state = 'sleeping'),
       sumIf(amount, state = 'uninterruptible'), sumIf(amount, reason = 'quota'), 1
FROM samples_1 FINAL
GROUP BY time, duration_ns, host, store, batch, labels, process, pid, comm, exe, cgroup, unit,
         container, service, thread
SETTINGS max_bytes_before_external_group_by = 1000000000;

INSERT INTO batches (time, from_ns, duration_ns, period_ns, host, store, batch, labels, version)
SELECT time, toInt64(toUInt32(time)) * 1000000000, duration_ns, period_ns, host, store, batch,
       labels, 1
FROM samples_1
GROUP BY time, duration_ns, period_ns, host, store, batch, labels
SETTINGS max_bytes_before_external_group_by = 1000000000;

DROP TABLE samples_1;
