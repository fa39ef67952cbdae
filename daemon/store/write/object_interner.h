/* Gives the objects of waits their IDs, within limits that start anew each hour. Each object can be
 * a row in every minute and hour, and a program may touch any number of files or peers. */
#pragma once

#include "profile/wait_object.h"
#include "store/write/dictionary.h"

enum {
    STORE_OBJECTS_PER_HOUR = 4000,
    STORE_OBJECTS_PER_PROCESS = 200, /* that it was the first to wait on */
};

/* The loss counter of waits whose object became OBJECT_OTHER. */
#define LOSS_OBJECTS_CAPPED "objects_capped"

/* Zeroed, it is ready for use. */
struct object_interner {
    GHashTable *known;  /* hashes of the objects' texts */
    GHashTable *counts; /* of those, by the process that brought them */
    int64_t hour;
};

void object_interner_clear(struct object_interner *interner);

/* Returns the ID of a name, or 0 if `object` is NULL. Past a limit the object keeps only its type
 * and detail, and `*capped` is set. */
uint64_t object_interner_add(struct object_interner *interner, struct dictionary *dictionary,
                             const struct wait_object *object, uint64_t process, int64_t now_ns,
                             bool *capped);
