-- For a cluster that the servers' configuration names `pilotlight`. On every server, run node.sql in
-- the database `pilotlight_shard`, and then this in the database that daemons and queries use.
-- A host always goes to the same shard, where a batch that came twice meets its first copy.

CREATE TABLE IF NOT EXISTS samples AS pilotlight_shard.samples
ENGINE = Distributed(pilotlight, pilotlight_shard, samples, cityHash64(host));

CREATE TABLE IF NOT EXISTS counters AS pilotlight_shard.counters
ENGINE = Distributed(pilotlight, pilotlight_shard, counters, cityHash64(host));

CREATE TABLE IF NOT EXISTS batches AS pilotlight_shard.batches
ENGINE = Distributed(pilotlight, pilotlight_shard, batches, cityHash64(host));

CREATE TABLE IF NOT EXISTS stacks AS pilotlight_shard.stacks
ENGINE = Distributed(pilotlight, pilotlight_shard, stacks, id);

CREATE TABLE IF NOT EXISTS frames AS pilotlight_shard.frames
ENGINE = Distributed(pilotlight, pilotlight_shard, frames, id);

-- Each shard rolls up its own hosts, so the next three are only read.
CREATE TABLE IF NOT EXISTS sample_rollups AS pilotlight_shard.sample_rollups
ENGINE = Distributed(pilotlight, pilotlight_shard, sample_rollups);

CREATE TABLE IF NOT EXISTS counter_rollups AS pilotlight_shard.counter_rollups
ENGINE = Distributed(pilotlight, pilotlight_shard, counter_rollups);

CREATE TABLE IF NOT EXISTS rollups AS pilotlight_shard.rollups
ENGINE = Distributed(pilotlight, pilotlight_shard, rollups);
