/* The views as tools of the Model Context Protocol. They are made from the table of views and from
 * each view's route in schema/openapi.json, so a new view needs nothing here. */
#pragma once

#include <jansson.h>

#include "view/view.h"

/* Where answers come from. */
struct mcp_source {
    /* Takes a selection that is not finished. `quality` is as in struct view_result. */
    int (*fetch)(void *data, const char *view, struct selection *selection, GBytes **answer,
                 char quality[VIEW_QUALITY_SIZE], struct error *error);
    void *data;
    size_t max_answer_bytes;
};

/* An array of the protocol's `Tool`. */
json_t *mcp_tools_new(bool is_fleet);

/* Returns a `CallToolResult`, also for a call that fails. `arguments` may be NULL. */
json_t *mcp_tool_call(const json_t *tool, json_t *arguments, const struct mcp_source *source);
