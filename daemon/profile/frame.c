/* Hashes and copies frames. */
#include "profile/frame.h"

#include <glib.h>
#include <string.h>
#include <xxhash.h>

enum {
    STRING_COUNT = 5
};

struct frame_strings {
    const char **fields[STRING_COUNT];
};

static struct frame_strings strings_of(struct frame *frame)
{
    return (struct frame_strings){
        {&frame->name, &frame->signature, &frame->file, &frame->module, &frame->build_id}};
}

void frame_finish(struct frame *frame)
{
    const uint64_t numbers[] = {frame->offset,   frame->line, frame->first_line, frame->kind,
                                frame->category, frame->tier, frame->flags};
    struct frame_strings strings = strings_of(frame);

    frame->identity = XXH3_64bits(numbers, sizeof(numbers));
    for (size_t i = 0; i < STRING_COUNT; i++) {
        const char *text = *strings.fields[i] ? *strings.fields[i] : "";

        *strings.fields[i] = text;
        frame->identity = XXH3_64bits_withSeed(text, strlen(text) + 1, frame->identity);
    }
}

struct frame *frame_copy(const struct frame *frame)
{
    struct frame source = *frame;
    struct frame_strings from = strings_of(&source);
    char *valid[STRING_COUNT];
    size_t size_bytes = sizeof(source);

    for (size_t i = 0; i < STRING_COUNT; i++) {
        valid[i] = g_utf8_make_valid(*from.fields[i] ? *from.fields[i] : "", -1);
        size_bytes += strlen(valid[i]) + 1;
    }

    struct frame *copy = g_malloc(size_bytes);
    struct frame_strings to = strings_of(copy);
    char *next = (char *)(copy + 1);

    *copy = source;
    for (size_t i = 0; i < STRING_COUNT; i++) {
        *to.fields[i] = next;
        next = g_stpcpy(next, valid[i]) + 1;
        g_free(valid[i]);
    }
    frame_finish(copy);
    return copy;
}
