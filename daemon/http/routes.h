/* The routes. Each handler leaves a reply in the exchange. */
#pragma once

#include "http/exchange.h"

#define API_PREFIX "/api/v1/"

struct route {
    const char *method;
    const char *path; /* as schema/openapi.json spells it */
    enum access_level needs;
    void (*answer)(struct exchange *exchange);
};

/* Ends in a NULL path. */
extern const struct route routes[];

/* Checks who is asking, and calls the route's handler. */
void routes_answer(struct exchange *exchange);

/* pages.c */
void route_dashboard(struct exchange *exchange);
void route_script(struct exchange *exchange);
void route_styles(struct exchange *exchange);
void route_openapi(struct exchange *exchange);

/* login.c */
void route_login(struct exchange *exchange);
void route_share(struct exchange *exchange);
void reply_unauthorized(struct exchange *exchange);

/* queries.c */
void route_view(struct exchange *exchange);
void route_pprof(struct exchange *exchange);

/* operation.c */
void route_health(struct exchange *exchange);
void route_status(struct exchange *exchange);
void route_metrics(struct exchange *exchange);
void route_alloc(struct exchange *exchange);
void route_pause(struct exchange *exchange);
void route_resume(struct exchange *exchange);
