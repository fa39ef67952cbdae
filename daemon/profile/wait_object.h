/* What a wait was on: a socket, a file, a pipe, a lock or a child process. The store keeps it as
 * one text: the type, the detail and the name, with a tab after each of the first two. */
#pragma once

#include <stdbool.h>

enum object_type {
    OBJECT_SOCKET,
    OBJECT_FILE,
    OBJECT_PIPE,
    OBJECT_LOCK,
    OBJECT_PROCESS,
    OBJECT_TYPES,
};

/* The name of the objects that are past the store's limit. */
#define OBJECT_OTHER "[other]"
/* The detail of a socket that a server listens on, or has accepted. */
#define OBJECT_ACCEPTED "accepted"

struct wait_object {
    enum object_type type;
    const char *name;   /* users' text */
    const char *detail; /* the device of a file or a file lock, OBJECT_ACCEPTED, or empty */
};

extern const char *const object_type_names[OBJECT_TYPES];

/* For g_free(). */
char *wait_object_write(const struct wait_object *object);

/* Returns one allocation for g_free(), or NULL if the text is no object. */
struct wait_object *wait_object_read(const char *text);

/* Returns one allocation for g_free(), or NULL for NULL. */
struct wait_object *wait_object_copy(const struct wait_object *object);

/* The device of a file or a file lock, or NULL. */
const char *wait_object_device(const struct wait_object *object);

/* Whether the name means something only within one program, as that of a mutex does. */
bool wait_object_is_private(const struct wait_object *object);

/* The name of a wait's group under `group=object`. `object` may be NULL. */
static inline const char *wait_object_group_name(const struct wait_object *object)
{
    return object ? object->name : "[no object]";
}
