/* Lists the functions and files of one side of a diff. */
#include "profile/align_side.h"

#include "profile/function_id.h"
#include "profile/stable_name.h"

#include <string.h>

/* A lighter callee, such as an interrupt, may be there by chance. */
#define MAIN_CALLEE_SHARE 0.25

void side_file_free(void *data)
{
    struct side_file *file = data;

    g_free(file->path);
    g_free(file->stable_path);
    g_free(file);
}

void side_function_free(void *function)
{
    g_free(((struct side_function *)function)->parsed);
    g_free(function);
}

static char *place_of(const struct frame *frame)
{
    if (frame->kind == FRAME_JAVA) {
        const char *method = strrchr(frame->name, '.') ?: frame->name;
        return g_strndup(frame->name,
                         MIN((size_t)(method - frame->name), strcspn(frame->name, "$")));
    }
    if (frame->kind == FRAME_KERNEL)
        return g_strdup("");
    return g_strdup(*frame->file ? frame->file : frame->module);
}

static struct side_file *file_of(const struct side_function *function, GHashTable *by_path,
                                 GPtrArray *files)
{
    g_autofree char *path = place_of(side_frame(function));
    struct side_file *file = g_hash_table_lookup(by_path, path);

    if (file)
        return file;
    file = g_new0(struct side_file, 1);
    file->pairable.is_base = function->pairable.is_base;
    file->stable_path = stable_path(path);
    file->path = g_steal_pointer(&path);
    g_hash_table_insert(by_path, file->path, file);
    g_ptr_array_add(files, file);
    return file;
}

static void describe(struct side_function *function)
{
    function->parsed = function_parse(function->frame);

    const struct frame *frame = side_frame(function);
    uint32_t number = 0;
    g_autofree char *name = stable_function_name(frame->name, &number);
    bool is_plain = frame->kind == FRAME_JIT || frame->kind == FRAME_JAVA;

    function->name = key_of_text(is_plain ? FRAME_NATIVE : frame->kind, name);
    if (*frame->build_id)
        function->name = key_of_text(frame->offset, frame->build_id);
    function->position = (int64_t)(frame->first_line ?: number) << 24;
    if (frame->kind == FRAME_JAVASCRIPT)
        function->position += (int64_t)(frame->offset & 0xffffff);
}

/* The C file before a header, and the first of overloads. */
static bool describes_better(const struct frame *frame, const struct frame *other)
{
    if (function_file_is_unit(frame->file) != function_file_is_unit(other->file))
        return function_file_is_unit(frame->file);
    return frame->first_line > 0 &&
           (other->first_line == 0 || frame->first_line < other->first_line);
}

struct call {
    struct side_function *caller;
    struct side_function *callee;
    double weight;
};

static int compare_calls(gconstpointer left, gconstpointer right)
{
    const struct call *a = *(struct call *const *)left;
    const struct call *b = *(struct call *const *)right;

    return (a->weight > b->weight) - (a->weight < b->weight);
}

static void read_calls(const struct profile *profile, struct side_function **by_frame)
{
    g_autofree struct measure *totals = profile_totals(profile);
    g_autoptr(GHashTable) by_ends = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) calls = g_ptr_array_new_with_free_func(g_free);

    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        const struct stack *stack = profile_stack(profile, id);
        struct side_function *callee = by_frame[stack->frame];
        struct side_function *caller =
            stack->parent ? by_frame[profile_stack(profile, stack->parent)->frame] : NULL;
        if (callee)
            callee->weight += totals[id].weight;
        if (!caller || !callee)
            continue;
        gpointer key = GSIZE_TO_POINTER(key_of_number(caller->id, callee->id));
        struct call *call = g_hash_table_lookup(by_ends, key);
        if (!call) {
            call = g_memdup2(&(struct call){caller, callee}, sizeof(*call));
            g_hash_table_insert(by_ends, key, call);
            g_ptr_array_add(calls, call);
        }
        call->weight += totals[id].weight;
    }
    /* The heaviest comes last, and stays. */
    g_ptr_array_sort(calls, compare_calls);
    for (guint i = 0; i < calls->len; i++) {
        const struct call *call = calls->pdata[i];
        call->callee->caller = call->caller->name;
        if (call->weight >= MAIN_CALLEE_SHARE * call->caller->weight)
            call->caller->callee = call->callee->name;
    }
}

struct side_function **side_read(const struct profile *profile, bool is_base, GPtrArray *files,
                                 GPtrArray *functions)
{
    struct side_function **by_frame = g_new0(struct side_function *, profile->frames->len + 1);
    g_autofree uint64_t *ids = function_ids_new(profile->frames);
    g_autoptr(GHashTable) by_id = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_path = g_hash_table_new(g_str_hash, g_str_equal);
    guint first = functions->len;

    for (uint32_t id = 0; id < profile->frames->len; id++) {
        const struct frame *frame = profile_frame(profile, id);
        if (ids[id] == 0 || (frame->flags & FRAME_UNNAMED && !*frame->build_id))
            continue;
        struct side_function *function = g_hash_table_lookup(by_id, GSIZE_TO_POINTER(ids[id]));
        if (!function) {
            function = g_new(struct side_function, 1);
            *function = (struct side_function){{.is_base = is_base}, ids[id], frame};
            g_hash_table_insert(by_id, GSIZE_TO_POINTER(ids[id]), function);
            g_ptr_array_add(functions, function);
        }
        if (describes_better(frame, function->frame))
            function->frame = frame;
        by_frame[id] = function;
    }
    for (guint i = first; i < functions->len; i++) {
        struct side_function *function = functions->pdata[i];
        describe(function);
        function->file = file_of(function, by_path, files);
        function->file->function_count++;
    }
    read_calls(profile, by_frame);
    return by_frame;
}
