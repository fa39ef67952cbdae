/* Counts the distinct objects of an hour, and interns them. */
#include "store/write/object_interner.h"

#include <xxhash.h>

#include "base/clock.h"

void object_interner_clear(struct object_interner *interner)
{
    g_clear_pointer(&interner->known, g_hash_table_unref);
    g_clear_pointer(&interner->counts, g_hash_table_unref);
}

static bool admit(struct object_interner *interner, const char *text, uint64_t process)
{
    void *hash = (void *)XXH3_64bits(text, strlen(text));

    if (g_hash_table_contains(interner->known, hash))
        return true;
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(interner->counts, (void *)process));

    if (count >= STORE_OBJECTS_PER_PROCESS ||
        g_hash_table_size(interner->known) >= STORE_OBJECTS_PER_HOUR)
        return false;
    g_hash_table_insert(interner->counts, (void *)process, GUINT_TO_POINTER(count + 1));
    return g_hash_table_add(interner->known, hash);
}

uint64_t object_interner_add(struct object_interner *interner, struct dictionary *dictionary,
                             const struct wait_object *object, uint64_t process, int64_t now_ns,
                             bool *capped)
{
    if (!object)
        return 0;
    if (!interner->known || interner->hour != now_ns / NS_PER_HOUR) {
        object_interner_clear(interner);
        *interner = (struct object_interner){g_hash_table_new(NULL, NULL),
                                             g_hash_table_new(NULL, NULL), now_ns / NS_PER_HOUR};
    }
    g_autofree char *text = wait_object_write(object);

    if (admit(interner, text, process))
        return dictionary_name(dictionary, text);
    g_autofree char *other =
        wait_object_write(&(struct wait_object){object->type, OBJECT_OTHER, object->detail});

    *capped = true;
    return dictionary_name(dictionary, other);
}
