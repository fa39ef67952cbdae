/* Reads what daemons have pushed to the tables of schema/clickhouse/, as if it were one store.
 *
 * ClickHouse adds the rows up, over hosts and over time. So a process here is all those with one
 * service, name and role, and has no PID, start or exit; and a thread is all those of one name. A
 * batch that the range cuts counts in proportion. */
#pragma once

#include "store/read/reader.h"

/* The length of a roll-up. */
#define FLEET_PERIOD_SECONDS 300

/* A connection, for one thread. */
struct fleet_link {
    /* Runs one statement. An answer of more than `max_bytes` is a failure. */
    int (*ask)(struct fleet_link *link, const char *sql, size_t max_bytes, GBytes **answer,
               struct error *error);
    void (*close)(struct fleet_link *link);
};

struct fleet_source {
    int (*connect)(const struct fleet_source *source, struct fleet_link **link,
                   struct error *error);
    const char *host_url; /* of a host's own daemon, with {host} for its name; or NULL */
};

/* Refuses, with -EINVAL, a selection by something that is not pushed. */
int fleet_check(const struct selection *selection, struct error *error);

/* Processes are also kept apart by what the selection groups or splits by. It must outlive the
 * reader, and may be NULL for a reader that is only asked for its info. */
int fleet_reader_open(const struct fleet_source *source, const struct selection *selection,
                      struct store_reader **reader, struct error *error);

/* The scheduler's totals of a service, or of one of its instances. */
struct fleet_load {
    double lived_ns; /* summed over instances */
    double on_cpu_ns;
    double runnable_ns;
    double quota_ns;
};

enum {
    FLEET_EXAMPLES = 3
};

struct fleet_service {
    const char *name;
    uint64_t host_count;
    uint64_t pod_count;
    const char *hosts[FLEET_EXAMPLES + 1]; /* the busiest; these two end with NULL */
    const char *pods[FLEET_EXAMPLES + 1];
    struct fleet_load load;
};

/* These two take a reader from fleet_reader_open(), which owns the strings. This one appends a
 * struct fleet_service for each, busiest first. */
int fleet_read_services(struct store_reader *reader, const struct selection *selection,
                        GArray *services, struct error *error);

/* The selected processes of one pod, or of one host outside pods. */
struct fleet_instance {
    const char *host;
    const char *pod; /* NAMESPACE/POD, or empty */
    struct fleet_load load;
};

/* A function in which an instance spends far more of its time than most do. */
struct fleet_excess {
    const char *host;
    const char *pod;
    const char *reason; /* for which it stalls there; empty if it runs there */
    const char *function;
    double share; /* of its CPU time, and for a stall of that and its stalls */
    double usual; /* the median share */
};

struct fleet_peers {
    uint64_t count;
    bool are_alike;      /* false unless the selection names processes; then they are whole hosts */
    double usual_cores;  /* medians */
    double usual_queued; /* of the time that threads wanted a CPU */
    GArray *instances;   /* struct fleet_instance: the `limit` that differ most */
    GArray *excesses;    /* struct fleet_excess, largest first */
};

/* Fills the caller's arrays. Under `by=host`, the pods of a host are one instance. */
int fleet_read_peers(struct store_reader *reader, const struct selection *selection, uint32_t limit,
                     struct fleet_peers *peers, struct error *error);

struct fleet_upkeep {
    int64_t now_ns;
    int64_t detail_ns;    /* how long batches' own rows are kept */
    int64_t retention_ns; /* the same for roll-ups */

    unsigned rolled_periods; /* these two are results */
    unsigned dropped_partitions;
};

/* Rolls up the periods that have new batches, and drops the days that have expired, in the tables
 * of one server. */
int fleet_roll_up(const struct fleet_source *source, struct fleet_upkeep *upkeep,
                  struct error *error);
