/* Pairs the functions of two sides, within files that are already paired.
 *
 * A name is enough for most. Those that share one, as anonymous functions do, go by who calls them
 * and what they call, then by how far the functions around them have moved, then by their order. */
#include "profile/align.h"

#include "profile/align_files.h"
#include "profile/function_id.h"
#include "profile/language.h"
#include "profile/stable_name.h"

#include <stdlib.h>
#include <string.h>

/* Of one name in one file, so many functions of each side say how far the file has shifted. */
enum {
    MAX_VOTERS = 16
};

static struct side_function *partner_of(const struct side_function *function)
{
    return (struct side_function *)function->pairable.partner;
}

/* The same for both sides, once files are paired. */
static const struct side_file *shared_file(const struct side_function *function)
{
    const struct pairable *file = &function->file->pairable;

    return (const struct side_file *)(file->is_base && file->partner ? file->partner : file);
}

static uint64_t key_by_name(const void *function, const void *context)
{
    return key_of_number(((const struct side_function *)function)->name,
                         (uintptr_t)shared_file(function));
}

static uint64_t with_module(uint64_t key, const struct side_function *function)
{
    g_autofree char *module = stable_path(path_name(function->frame->module));

    return key_of_text(key, module);
}

static uint64_t key_by_module(const void *function, const void *context)
{
    return with_module(key_by_name(function, NULL), function);
}

static uint64_t key_by_calls(const void *item, const void *context)
{
    const struct side_function *function = item;

    return key_of_number(key_of_number(key_by_name(item, NULL), function->caller),
                         function->callee);
}

static uint64_t key_by_position(const void *item, const void *context)
{
    const struct side_function *function = item;

    return key_of_number(key_by_name(item, NULL),
                         function->pairable.is_base ? function->expected : function->position);
}

/* One side may lack debug information, and a linker knows a function by its name alone. */
static uint64_t key_by_symbol(const void *item, const void *uses_module)
{
    const struct side_function *function = item;
    const struct frame *frame = side_frame(function);

    if (frame->kind != FRAME_NATIVE ||
        (function->file->pairable.partner && function_file_is_unit(frame->file)))
        return 0;
    if (uses_module)
        return with_module(function->name, function);
    return function->file->pairable.partner ? 0 : function->name;
}

static uint64_t key_by_bare_name(const void *function, const void *context)
{
    return ((const struct side_function *)function)->name;
}

/* Folded stacks and other files do not say which binary a function is in. */
static bool one_side_lacks_modules(const GPtrArray *functions)
{
    bool has_modules[2] = {0};

    for (guint i = 0; i < functions->len; i++) {
        const struct side_function *function = functions->pdata[i];
        const struct frame *frame = side_frame(function);
        has_modules[function->pairable.is_base] |= frame->kind == FRAME_NATIVE && *frame->module;
    }
    return has_modules[0] != has_modules[1];
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_places(const void *left, const void *right)
{
    const struct side_function *a = *(struct side_function *const *)left;
    const struct side_function *b = *(struct side_function *const *)right;

    return COMPARE((uintptr_t)a->file, (uintptr_t)b->file) ?: COMPARE(a->position, b->position);
}

/* Into groups of one name in one file. In each, the baseline is last, and the heaviest first. */
static int compare_groups(const void *left, const void *right)
{
    const struct side_function *a = *(struct side_function *const *)left;
    const struct side_function *b = *(struct side_function *const *)right;

    return COMPARE(key_by_name(a, NULL), key_by_name(b, NULL))
               ?: COMPARE(a->pairable.is_base, b->pairable.is_base)
               ?: COMPARE(b->weight, a->weight);
}

typedef void group_visitor(struct side_function **base, size_t base_count,
                           struct side_function **other, size_t other_count);

/* Visits the functions without a partner that share a name and a file. */
static void visit_groups(const GPtrArray *functions, group_visitor *visit)
{
    g_autoptr(GPtrArray) lone = g_ptr_array_new();

    for (guint i = 0; i < functions->len; i++)
        if (!partner_of(functions->pdata[i]))
            g_ptr_array_add(lone, functions->pdata[i]);
    g_ptr_array_sort(lone, compare_groups);

    struct side_function **all = (struct side_function **)lone->pdata;
    for (size_t start = 0, end = 0; start < lone->len; start = end) {
        size_t base_count = 0;
        for (; end < lone->len && key_by_name(all[end], NULL) == key_by_name(all[start], NULL);
             end++)
            base_count += all[end]->pairable.is_base;
        if (base_count > 0 && base_count < end - start)
            visit(all + end - base_count, base_count, all + start, end - start - base_count);
    }
}

static int compare_shifts(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

/* The shift that puts most functions on one of the other side; of equals, the smallest. */
static void vote_on_shift(struct side_function **base, size_t base_count,
                          struct side_function **other, size_t other_count)
{
    int64_t shifts[MAX_VOTERS * MAX_VOTERS];
    size_t count = 0;
    size_t most = 1;

    for (size_t i = 0; i < MIN(base_count, MAX_VOTERS); i++)
        for (size_t j = 0; j < MIN(other_count, MAX_VOTERS); j++)
            shifts[count++] = other[j]->position - base[i]->position;
    qsort(shifts, count, sizeof(*shifts), compare_shifts);

    int64_t *usual = &base[0]->file->usual_shift;
    for (size_t i = 1, equal = 1; i < count; i++) {
        equal = shifts[i] == shifts[i - 1] ? equal + 1 : 1;
        if (equal > most || (equal == most && most > 1 && llabs(shifts[i]) < llabs(*usual))) {
            most = equal;
            *usual = shifts[i];
        }
    }
}

/* Expects each function to have moved as the nearest paired one has, before it or after it.
 * `functions` are in order of place. */
static void expect_positions(const GPtrArray *functions, bool from_after)
{
    const struct side_function *anchor = NULL;

    for (guint i = 0; i < functions->len; i++) {
        struct side_function *function = functions->pdata[from_after ? functions->len - 1 - i : i];
        if (partner_of(function) && side_frame(function)->first_line > 1)
            anchor = function;
        function->expected =
            function->position + (anchor && anchor->file == function->file
                                      ? partner_of(anchor)->position - anchor->position
                                      : function->file->usual_shift);
    }
}

/* Light functions are in one side by chance, so only the heaviest of the larger side count. */
static void pair_in_order(struct side_function **base, size_t base_count,
                          struct side_function **other, size_t other_count)
{
    size_t count = MIN(base_count, other_count);

    qsort(base, count, sizeof(*base), compare_places);
    qsort(other, count, sizeof(*other), compare_places);
    for (size_t i = 0; i < count; i++)
        pair(&base[i]->pairable, &other[i]->pairable);
}

static void pair_functions(GPtrArray *functions)
{
    pair_unique(functions, key_by_module, NULL);
    pair_unique(functions, key_by_name, NULL);
    visit_groups(functions, vote_on_shift);
    pair_unique(functions, key_by_calls, NULL);
    g_ptr_array_sort(functions, compare_places);
    for (int from_after = 0; from_after < 2; from_after++) {
        expect_positions(functions, from_after);
        pair_unique(functions, key_by_position, NULL);
    }
    visit_groups(functions, pair_in_order);
    pair_unique(functions, key_by_symbol, &(bool){true});
    pair_unique(functions, key_by_symbol, NULL);
    if (one_side_lacks_modules(functions))
        pair_unique(functions, key_by_bare_name, NULL);
}

static uint32_t shifted(uint32_t line, const struct frame *from, const struct frame *to)
{
    if (line == 0 || from->first_line == 0 || to->first_line == 0)
        return line;
    return (uint32_t)CLAMP((int64_t)line + to->first_line - from->first_line, 1, INT32_MAX);
}

static struct frame *copy_to_shared_file(const struct frame *original,
                                         const struct side_function *function)
{
    struct frame frame = *original;

    if (function && *frame.file && strcmp(frame.file, function->file->path) == 0)
        frame.file = shared_file(function)->path;
    return frame_copy(&frame);
}

static struct frame *translate(const struct frame *original, const struct side_function *function)
{
    const struct side_function *partner = function ? partner_of(function) : NULL;

    if (!partner || strcmp(original->build_id, function->frame->build_id) != 0)
        return copy_to_shared_file(original, function);

    /* In folded stacks an inlined copy is plain text, beside a called one that is not. */
    g_autofree struct frame *parsed = function_parse(original);
    if (parsed || function->parsed || partner->parsed)
        return frame_copy(function->id == partner->id ? original : partner->frame);

    const struct frame *from = function->frame;
    const struct frame *to = partner->frame;
    struct frame frame = *to;
    bool is_script = to->kind == FRAME_JAVASCRIPT || language_shows_file(to->kind);

    frame.signature = original->signature;
    frame.tier = original->tier;
    frame.flags = original->flags;
    frame.line = shifted(original->line, from, to);
    frame.first_line = is_script ? to->first_line : shifted(original->first_line, from, to);
    if (strcmp(original->file, from->file) != 0) {
        frame.file = original->file;
        frame.line = original->line;
    }
    return frame_copy(&frame);
}

/* Returns the id of the profile's only process frame, or -1. */
static int64_t only_process(const struct profile *profile)
{
    int64_t found = -1;

    for (uint32_t id = 0; id < profile->frames->len; id++) {
        if (profile_frame(profile, id)->kind != FRAME_PROCESS)
            continue;
        if (found >= 0)
            return -1;
        found = id;
    }
    return found;
}

GPtrArray *align_frames(const struct profile *base, const struct profile *other)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(side_file_free);
    g_autoptr(GPtrArray) functions = g_ptr_array_new_with_free_func(side_function_free);
    g_autofree struct side_function **by_frame = side_read(base, true, files, functions);
    GPtrArray *frames = g_ptr_array_new_full(base->frames->len, g_free);
    int64_t process = only_process(base);
    int64_t other_process = only_process(other);

    g_free(side_read(other, false, files, functions));
    align_files(files, functions);
    pair_functions(functions);
    /* Under two roots, `web-1.4` and `web-1.5` would share no box of a flame graph. */
    for (uint32_t id = 0; id < base->frames->len; id++)
        g_ptr_array_add(frames, id == process && other_process >= 0
                                    ? frame_copy(profile_frame(other, other_process))
                                    : translate(profile_frame(base, id), by_frame[id]));
    return frames;
}
