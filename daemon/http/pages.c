/* The embedded dashboard. */
#include "base/embed.h"
#include "http/openapi.h"
#include "http/routes.h"

EMBED_FILE(dashboard_html, "ui/index.html");
EMBED_FILE(dashboard_script, "ui/app.js");
EMBED_FILE(dashboard_styles, "ui/app.css");

#define PAGE_POLICY                                                                                \
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "                \
    "img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"

void route_dashboard(struct exchange *exchange)
{
    reply_text(exchange, MHD_HTTP_OK, "text/html; charset=utf-8", dashboard_html);
    g_string_replace(exchange->body, "%BASE%", exchange->site->prefix, 0);
    reply_header(exchange, "Content-Security-Policy", PAGE_POLICY);
}

void route_script(struct exchange *exchange)
{
    reply_text(exchange, MHD_HTTP_OK, "text/javascript; charset=utf-8", dashboard_script);
}

void route_styles(struct exchange *exchange)
{
    reply_text(exchange, MHD_HTTP_OK, "text/css; charset=utf-8", dashboard_styles);
}

void route_openapi(struct exchange *exchange)
{
    reply_text(exchange, MHD_HTTP_OK, "application/json", openapi_text());
}
