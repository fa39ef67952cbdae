/* Writes and reads the files that say where a daemon listens. */
#include "service/address.h"

#include <string.h>
#include <unistd.h>

#include "base/log.h"

#define HOST_DIRECTORY "/run/pilotlight"
#define GROUP "daemon"

static char *file_for(const char *db_path)
{
    return db_path ? g_strconcat(db_path, ".address", NULL) : g_strdup(HOST_DIRECTORY "/address");
}

int address_find(const char *db_path, struct address *address, struct error *error)
{
    g_autofree char *path = file_for(db_path);
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autoptr(GError) cause = NULL;

    g_key_file_load_from_file(file, path, G_KEY_FILE_NONE, &cause);
    if (g_error_matches(cause, G_FILE_ERROR, G_FILE_ERROR_ACCES))
        return error_set(error, -EACCES, "cannot read %s; run this as root", path);

    address->url = g_key_file_get_string(file, GROUP, "url", NULL);
    address->token_path = g_key_file_get_string(file, GROUP, "token-file", NULL);
    if (!address->url || !address->token_path)
        return error_set(error, -ENOENT,
                         "no daemon is running %s%s; start one with `pilotlight daemon`",
                         db_path ? "on " : "here", db_path ? db_path : "");
    return 0;
}

static void save(const struct address *address, const char *db_path)
{
    g_autofree char *path = file_for(db_path);
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autoptr(GError) cause = NULL;

    g_key_file_set_string(file, GROUP, "url", address->url);
    g_key_file_set_string(file, GROUP, "token-file", address->token_path);
    if (!g_key_file_save_to_file(file, path, &cause))
        log_warning("`query` and `top` will need --url: %s", cause->message);
}

void address_publish(const struct address *address, const char *db_path, bool host_wide)
{
    save(address, db_path);
    if (host_wide) {
        g_mkdir_with_parents(HOST_DIRECTORY, 0755);
        save(address, NULL);
    }
}

void address_withdraw(const struct address *address, const char *db_path)
{
    const char *const places[] = {db_path, NULL};

    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_auto(Address) found = {0};
        g_autofree char *path = file_for(places[i]);

        /* A daemon that started later may have taken over the host's file. */
        if (!address_find(places[i], &found, NULL) && !strcmp(found.url, address->url))
            unlink(path);
    }
}

void address_clear(struct address *address)
{
    g_clear_pointer(&address->url, g_free);
    g_clear_pointer(&address->token_path, g_free);
}
