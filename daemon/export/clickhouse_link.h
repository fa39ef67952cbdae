/* Connects a fleet's reader to ClickHouse over HTTP. */
#pragma once

#include "export/endpoint.h"
#include "store/fleet/fleet.h"

struct clickhouse_source {
    struct fleet_source source;
    struct endpoint_options server; /* its timeout is for all the queries of one answer */
};

/* Checks the URL and the file of headers, whose names must outlive the source. */
int clickhouse_source_init(struct clickhouse_source *clickhouse,
                           const struct endpoint_options *server, struct error *error);
