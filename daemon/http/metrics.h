/* /api/v1/status in Prometheus's text format. */
#pragma once

#include <jansson.h>

/* For g_free(). Labels come from the status's own keys, never from processes, so they are few. */
char *metrics_from_status(const json_t *status);
