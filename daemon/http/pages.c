/* The embedded dashboard, and how a browser logs in to it. */
#include <string.h>

#include "base/embed.h"
#include "http/routes.h"

EMBED_FILE(dashboard_html, "ui/index.html");
EMBED_FILE(dashboard_script, "ui/app.js");
EMBED_FILE(dashboard_styles, "ui/app.css");
EMBED_FILE(openapi_json, "schema/openapi.json");

#define PAGE_POLICY                                                                                \
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "                \
    "img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"

enum {
    COOKIE_SECONDS = 30 * 24 * 60 * 60
};

/* A browser does not send a SameSite=Strict cookie with a link from another site, such as a chat.
 * The page's "Continue" link is same-site, so it does. */
static const char login_page[] =
    "<!doctype html><html lang=\"en\"><meta charset=\"utf-8\"><title>pilotlight</title>"
    "<meta name=\"color-scheme\" content=\"light dark\"><h1>Log in to pilotlight</h1>"
    "<p>Logged in already, and came by a link from another site? <a href=\"\">Continue</a>.</p>"
    "<p>Otherwise run <code>sudo pilotlight url</code> on the host and open the link that it "
    "prints, or paste a token:</p><form action=\"%BASE%/login\">"
    "<input name=\"token\" type=\"password\" aria-label=\"Token\" autofocus required> "
    "<button>Log in</button></form></html>\n";

static void reply_page(struct exchange *exchange, unsigned status, const char *page)
{
    reply_text(exchange, status, "text/html; charset=utf-8", page);
    g_string_replace(exchange->body, "%BASE%", exchange->site->prefix, 0);
    reply_header(exchange, "Content-Security-Policy", PAGE_POLICY);
}

void route_dashboard(struct exchange *exchange)
{
    reply_page(exchange, MHD_HTTP_OK, dashboard_html);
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
    reply_text(exchange, MHD_HTTP_OK, "application/json", openapi_json);
}

void reply_unauthorized(struct exchange *exchange)
{
    const char *accept = exchange_header(exchange, MHD_HTTP_HEADER_ACCEPT);
    reply_header(exchange, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer realm=\"pilotlight\"");
    if (accept && g_str_has_prefix(accept, "text/html"))
        reply_page(exchange, MHD_HTTP_UNAUTHORIZED, login_page);
    else
        reply_refusal(exchange, MHD_HTTP_UNAUTHORIZED,
                      "the token is missing or wrong; send `Authorization: Bearer TOKEN`, or open "
                      "the link that `pilotlight url` prints");
}

/* Only the dashboard's own pages, so that a login link cannot lead to another site. */
static bool is_dashboard_link(const char *link)
{
    return link && g_regex_match_simple("^/(pid/[0-9]+)?([?#][!-~]*)?\\z", link, G_REGEX_RAW, 0);
}

static void set_cookie(struct exchange *exchange, const char *token)
{
    const struct site *site = exchange->site;
    bool secure = site->tls || !g_strcmp0(exchange_header(exchange, "X-Forwarded-Proto"), "https");
    g_autofree char *name = access_cookie_name(exchange_header(exchange, MHD_HTTP_HEADER_HOST));
    g_autofree char *value = access_cookie_value(token);
    g_autofree char *cookie = g_strdup_printf(
        "%s=%s; Path=%s; Max-Age=%d; HttpOnly; SameSite=Strict%s", name, value,
        *site->prefix ? site->prefix : "/", COOKIE_SECONDS, secure ? "; Secure" : "");
    reply_header(exchange, MHD_HTTP_HEADER_SET_COOKIE, cookie);
}

void route_login(struct exchange *exchange)
{
    const char *token = exchange_parameter(exchange, "token");
    const char *next = exchange_parameter(exchange, "next");
    if (access_of_token(&exchange->site->policy, token ? token : "") == ACCESS_NONE) {
        reply_unauthorized(exchange);
        return;
    }

    if (!exchange->site->policy.no_auth)
        set_cookie(exchange, token);
    g_autofree char *location =
        g_strconcat(exchange->site->prefix, is_dashboard_link(next) ? next : "/", NULL);
    reply_header(exchange, MHD_HTTP_HEADER_LOCATION, location);
    reply_text(exchange, MHD_HTTP_SEE_OTHER, "text/plain", "");
}
