/* Holds the binary's one copy of schema/openapi.json. */
#include "http/openapi.h"

#include "base/embed.h"

EMBED_FILE(openapi_json, "schema/openapi.json");

const char *openapi_text(void)
{
    return openapi_json;
}
