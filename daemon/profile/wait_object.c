/* Writes and reads the text of a wait's object. */
#include "profile/wait_object.h"

#include <glib.h>
#include <string.h>

const char *const object_type_names[OBJECT_TYPES] = {
    [OBJECT_SOCKET] = "socket", [OBJECT_FILE] = "file",       [OBJECT_PIPE] = "pipe",
    [OBJECT_LOCK] = "lock",     [OBJECT_PROCESS] = "process",
};

char *wait_object_write(const struct wait_object *object)
{
    g_autofree char *detail = g_strdelimit(g_strdup(object->detail), "\t", ' ');

    return g_strjoin("\t", object_type_names[object->type], detail, object->name, NULL);
}

struct wait_object *wait_object_read(const char *text)
{
    size_t bytes = strlen(text) + 1;
    g_autofree struct wait_object *object = g_malloc(sizeof(*object) + bytes);
    char *rest = memcpy(object + 1, text, bytes);
    const char *type = strsep(&rest, "\t");

    object->detail = strsep(&rest, "\t");
    object->name = rest;
    for (object->type = 0; rest && object->type < OBJECT_TYPES; object->type++)
        if (g_str_equal(type, object_type_names[object->type]))
            return g_steal_pointer(&object);
    return NULL;
}

const char *wait_object_device(const struct wait_object *object)
{
    return object->type != OBJECT_SOCKET && *object->detail ? object->detail : NULL;
}

bool wait_object_is_private(const struct wait_object *object)
{
    return (object->type == OBJECT_LOCK || object->type == OBJECT_PIPE) && !*object->detail;
}

struct wait_object *wait_object_copy(const struct wait_object *object)
{
    g_autofree char *text = object ? wait_object_write(object) : NULL;

    return text ? wait_object_read(text) : NULL;
}
