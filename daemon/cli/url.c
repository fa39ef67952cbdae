/* `pilotlight url`: the link that logs a browser in to the running daemon. */
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "cli/commands.h"
#include "http/listen.h"
#include "http/token.h"
#include "service/address.h"

struct url_settings {
    const char *db;
    bool read_only;
};

static const struct option_spec url_options[] = {
    {"db", "FILE", "Ask for the daemon that writes this store", OPTION_TEXT,
     offsetof(struct url_settings, db)},
    {"read-only", NULL, "Give a link that cannot arm probes or pause", OPTION_SWITCH,
     offsetof(struct url_settings, read_only)},
    {0},
};

static int print_link(const struct url_settings *settings, struct error *error)
{
    g_auto(Address) address = {0};
    char token[TOKEN_SIZE];
    int result = address_find(settings->db, &address, error);

    if (result)
        return result;

    bool has_token = *address.token_path;
    g_autofree char *path =
        g_strconcat(address.token_path, settings->read_only ? ".read" : "", NULL);

    result = has_token ? token_read(path, token, error) : 0;
    if (result)
        return result;

    g_autofree char *link = http_login_link(address.url, has_token ? token : NULL);
    puts(link);
    return 0;
}

static int run_url(void *settings, struct arguments *arguments)
{
    struct error error;

    if (!print_link(settings, &error))
        return EXIT_SUCCESS;
    log_error("%s", error.message);
    return EXIT_FAILURE;
}

const struct command url_command = {
    .name = "url",
    .summary = "Print the link that logs a browser in",
    .syntax = {.groups = (const struct option_group[]){{NULL, url_options}, {0}}},
    .settings_size = sizeof(struct url_settings),
    .run = run_url,
};
