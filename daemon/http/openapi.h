/* The API's description, which is served, and from which `mcp` makes its tools. */
#pragma once

const char *openapi_text(void);
