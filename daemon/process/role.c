/* Tables of the titles that PostgreSQL, nginx, gunicorn and PHP-FPM set. */
#include "process/role.h"

#include <glib.h>
#include <string.h>

#define SEPARATOR ": "
#define POSTGRES "postgres: "

static const char *const servers[] = {"postgres", "postmaster", "nginx", "gunicorn", "php-fpm"};

/* A title has a role if it starts with that role's words. */
static const char *const roles[] = {
    "nginx: master process",
    "nginx: worker process",
    "nginx: cache manager process",
    "nginx: cache loader process",
    "gunicorn: master",
    "gunicorn: worker",
    "php-fpm: master process",
    "php-fpm: pool",
    POSTGRES "archiver",
    POSTGRES "autovacuum launcher",
    POSTGRES "autovacuum worker",
    POSTGRES "background writer",
    POSTGRES "checkpointer",
    POSTGRES "io worker",
    POSTGRES "logger",
    POSTGRES "logical replication launcher",
    POSTGRES "logical replication",
    POSTGRES "parallel worker",
    POSTGRES "slotsync worker",
    POSTGRES "startup",
    POSTGRES "stats collector",
    POSTGRES "walreceiver",
    POSTGRES "walsender",
    POSTGRES "walsummarizer",
    POSTGRES "walwriter",
};

bool role_is_possible(const char *process_name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(servers); i++)
        if (g_str_has_prefix(process_name, servers[i]))
            return true;
    return false;
}

static const char *find_role(const char *title)
{
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++)
        if (g_str_has_prefix(title, roles[i]) && strchr(" ", title[strlen(roles[i])]))
            return roles[i];
    return NULL;
}

/* A client is "[local]", or a host with its port in brackets. */
static bool names_client(const char *words)
{
    for (const char *open = words; (open = strchr(open, '(')); open++) {
        size_t digits = strspn(open + 1, "0123456789");

        if (digits && open[digits + 1] == ')')
            return true;
    }
    return strstr(words, " [local]");
}

/* The cluster's name may come first. A backend's title starts with its user, who may well be called
 * `logger`, and an extension names its workers freely. */
static const char *postgres_role(const char *words)
{
    const char *cluster_end = strstr(words, SEPARATOR);
    g_autofree char *without_cluster =
        g_strconcat(POSTGRES, cluster_end ? cluster_end + strlen(SEPARATOR) : words, NULL);
    const char *role = find_role(without_cluster);

    if (names_client(words) && g_strcmp0(role, POSTGRES "walsender") != 0)
        return POSTGRES "client backend";
    return role ?: POSTGRES "background worker";
}

const char *role_of_title(const char *title)
{
    return g_str_has_prefix(title, POSTGRES) ? postgres_role(title + strlen(POSTGRES))
                                             : find_role(title);
}
