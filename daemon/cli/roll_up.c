/* `pilotlight roll-up`: makes a ClickHouse server's roll-ups, and expires its old days. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/commands.h"
#include "export/clickhouse_link.h"

struct roll_up_settings {
    struct endpoint_options server;
    struct fleet_upkeep upkeep;
};

#define FIELD(name) offsetof(struct roll_up_settings, name)

static const struct option_spec roll_up_options[] = {
    {"clickhouse", "URL", "The server; in a cluster, one shard's own database", OPTION_TEXT,
     FIELD(server.url)},
    {"clickhouse-headers", "FILE", "HTTP headers for ClickHouse, such as credentials", OPTION_TEXT,
     FIELD(server.headers_file)},
    {"clickhouse-timeout", "DURATION", "How long it may all take", OPTION_DURATION,
     FIELD(server.timeout_ns), "1h", .min = NS_PER_SECOND},
    {"ca-file", "FILE", "Trust this PEM certificate for HTTPS", OPTION_TEXT, FIELD(server.ca_file)},
    {"keep-detail", "DURATION", "How long each host's own samples are kept", OPTION_DURATION,
     FIELD(upkeep.detail_ns), "3d", .min = NS_PER_HOUR},
    {"retention", "DURATION", "How long roll-ups are kept", OPTION_DURATION,
     FIELD(upkeep.retention_ns), "30d", .min = NS_PER_HOUR},
    {0},
};

static int run_roll_up(void *data, struct arguments *arguments)
{
    struct roll_up_settings *settings = data;
    struct clickhouse_source clickhouse;
    struct error error;
    if (!settings->server.url) {
        log_error("name the server with --clickhouse URL");
        return EXIT_USAGE;
    }

    settings->upkeep.now_ns = clock_unix_ns();
    int result = clickhouse_source_init(&clickhouse, &settings->server, &error)
                     ?: fleet_roll_up(&clickhouse.source, &settings->upkeep, &error);
    if (result < 0)
        log_error("%s", error.message);
    else
        log_info("periods rolled up: %u; partitions dropped: %u", settings->upkeep.rolled_periods,
                 settings->upkeep.dropped_partitions);
    return result == -EINVAL ? EXIT_USAGE : result < 0;
}

const struct command roll_up_command = {
    .name = "roll-up",
    .summary = "Roll up and expire what daemons have pushed to ClickHouse",
    .syntax.groups = (const struct option_group[]){{NULL, roll_up_options}, {0}},
    .settings_size = sizeof(struct roll_up_settings),
    .run = run_roll_up,
};
