/* Any bytes, as an MCP client's lines and as the answers to its calls. Only JSON may come out. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "mcp/protocol.h"

static int echo(void *input, const char *view, struct selection *selection, GBytes **answer,
                char quality[VIEW_QUALITY_SIZE], struct error *error)
{
    *answer = g_bytes_ref(input);
    g_strlcpy(quality, "{\"lost\":0.5}", VIEW_QUALITY_SIZE);
    return selection_finish(selection, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    static json_t *tools;
    g_autoptr(GBytes) input = g_bytes_new_static(data, size_bytes);
    g_autoptr(FILE) in = fmemopen((void *)data, size_bytes, "r");
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);

    tools = tools ?: mcp_tools_new(false);
    if (in)
        mcp_serve(in, out, tools, &(struct mcp_source){echo, input, 300});
    fclose(out);
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && rest;) {
        json_auto_t *response = json_loads(line, 0, NULL);

        assert(json_is_array(response) ||
               !json_object_get(response, "result") != !json_object_get(response, "error"));
    }
    free(text);
    return 0;
}
