/* Loads and saves a target's position as a JSON array, and chooses its next batch. */
#include "export/position.h"

#include <jansson.h>
#include <stdlib.h>

struct position position_load(const char *path)
{
    json_auto_t *saved = json_load_file(path, 0, NULL);
    const char *id;
    json_int_t values[6];

    if (json_unpack(saved, "[sIIIIII]", &id, &values[0], &values[1], &values[2], &values[3],
                    &values[4], &values[5]) < 0)
        return (struct position){0};
    struct position position = {"",        values[0], values[1], values[2],
                                values[3], values[4], values[5]};

    g_strlcpy(position.store_id, id, sizeof(position.store_id));
    return position;
}

int position_save(const struct position *position, const char *path, struct error *error)
{
    json_auto_t *saved = json_pack("[sIIIIII]", position->store_id, (json_int_t)position->after,
                                   (json_int_t)position->clock_ns, (json_int_t)position->last,
                                   (json_int_t)position->from_ns, (json_int_t)position->to_ns,
                                   (json_int_t)position->posts_done);
    g_autofree char *text = json_dumps(saved, 0);
    g_autoptr(GError) cause = NULL;

    if (!g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, &cause))
        return error_set(error, -EIO, "cannot save the cursor: %s", cause->message);
    return 0;
}

int position_advance(struct position *position, struct store_reader *reader, int64_t interval_ns,
                     int64_t now_ns, int64_t *skipped_ns, struct error *error)
{
    struct store_bucket first;
    int found = store_next_bucket(reader, position->after, &first, error);

    if (found <= 0)
        return found;
    int64_t end_ns = first.from_ns - first.from_ns % interval_ns + interval_ns;
    struct store_bucket last = first;
    struct store_bucket next;

    while (last.to_ns < end_ns && (found = store_next_bucket(reader, last.id, &next, error)) > 0 &&
           next.from_ns == last.to_ns)
        last = next;
    /* The interval's last buckets may still come. If collection was paused they never will, so the
     * wait ends after one more interval. */
    if (found < 0 || (!found && now_ns < end_ns + interval_ns))
        return found;
    if (position->after)
        *skipped_ns += MAX(first.clock_ns - (first.to_ns - first.from_ns) - position->clock_ns, 0);
    position->clock_ns = last.clock_ns;
    position->last = last.id;
    position->from_ns = first.from_ns;
    position->to_ns = last.to_ns;
    position->posts_done = 0;
    return 1;
}
