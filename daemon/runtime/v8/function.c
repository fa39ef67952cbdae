/* Reads and caches JavaScript functions. A function's name and start come from its ScopeInfo, and
 * lines from one pass over its script's source. If the garbage collector moves either, it is read
 * again. */
#include "runtime/v8/function.h"

#include <string.h>

#include "profile/classify.h"
#include "runtime/v8/lines.h"
#include "runtime/v8/string.h"

enum {
    FUNCTIONS_MAX = 16384,
    SOURCE_MAX_UNITS = 64 << 20,
    LIVE_LINES_MAX = 4 * V8_LINES_MAX,
    MINIFIED_NAME_BYTES = 2,
    FUNCTION_BYTES = 256,
};

/* Values for which V8 exports no constant. They are the same from V8 11 to 14. */
enum {
    SCRIPT_LINE_OFFSET = 24,
    SCOPE_FIRST_SLOT = 8,
    SCOPE_INLINE_NAMES_MAX = 75, /* from this many locals on, their names are in one hash table */
    SCOPE_POSITION_SLOT = 3,     /* if the variables start after it */
};

struct v8_script {
    struct v8_functions *owner;
    uint64_t id;
    char *name;
    int32_t line_offset;
    struct v8_lines *lines; /* NULL if the source cannot be read */
};

struct v8_functions {
    const struct v8_heap *heap;
    GHashTable *by_shared;
    GHashTable *scripts;
    size_t line_count;
    size_t live_line_count; /* also of forgotten scripts that optimized code still refers to */
};

static size_t count_lines(const struct v8_script *script)
{
    return script->lines ? v8_lines_count(script->lines) : 0;
}

static void script_clear(void *data)
{
    struct v8_script *script = data;

    script->owner->live_line_count -= count_lines(script);
    g_free(script->name);
    g_clear_pointer(&script->lines, v8_lines_free);
}

static void script_unref(void *script)
{
    g_rc_box_release_full(script, script_clear);
}

static void function_clear(void *data)
{
    struct v8_function *function = data;

    g_free(function->frame);
    g_clear_pointer(&function->script, script_unref);
}

void v8_function_unref(void *function)
{
    if (function)
        g_rc_box_release_full(function, function_clear);
}

struct v8_functions *v8_functions_new(const struct v8_heap *heap)
{
    struct v8_functions *functions = g_new0(struct v8_functions, 1);

    functions->heap = heap;
    functions->by_shared = g_hash_table_new_full(NULL, NULL, NULL, v8_function_unref);
    functions->scripts = g_hash_table_new_full(NULL, NULL, NULL, script_unref);
    return functions;
}

void v8_functions_free(struct v8_functions *functions)
{
    g_hash_table_unref(functions->by_shared);
    g_hash_table_unref(functions->scripts);
    g_free(functions);
}

size_t v8_functions_bytes(const struct v8_functions *functions)
{
    return (size_t)g_hash_table_size(functions->by_shared) * FUNCTION_BYTES +
           functions->live_line_count * sizeof(uint32_t);
}

static struct v8_script *read_script(struct v8_functions *functions, uint64_t object)
{
    const struct v8_heap *heap = functions->heap;
    struct v8_script *script = g_rc_box_new0(struct v8_script);
    g_autofree char *name =
        v8_string_read(heap, v8_heap_field(heap, object, heap->layout.script_name));

    script->owner = functions;
    script->id = v8_heap_field(heap, object, V8_SCRIPT_ID);
    /* An ES module is named by its URL. */
    script->name = g_filename_from_uri(name ?: "", NULL, NULL) ?: g_strdup(name ?: "[eval]");
    script->line_offset = v8_small_integer(v8_heap_field(heap, object, SCRIPT_LINE_OFFSET));
    script->lines = v8_lines_new();
    if (functions->live_line_count > LIVE_LINES_MAX ||
        !v8_string_scan(heap, v8_heap_field(heap, object, heap->layout.script_source),
                        SOURCE_MAX_UNITS, v8_lines_add, script->lines))
        g_clear_pointer(&script->lines, v8_lines_free);
    functions->line_count += count_lines(script);
    functions->live_line_count += count_lines(script);
    return script;
}

static struct v8_script *get_script(struct v8_functions *functions, uint64_t object)
{
    const struct v8_heap *heap = functions->heap;
    struct v8_script *script = g_hash_table_lookup(functions->scripts, (void *)object);

    if (v8_heap_type(heap, object) != heap->layout.type_script) {
        /* V8 11 puts a DebugInfo in between, with the script as its third field. */
        object = heap->layout.major == 11 ? v8_heap_field(heap, object, 24) : 0;
        if (v8_heap_type(heap, object) != heap->layout.type_script)
            return NULL;
        script = g_hash_table_lookup(functions->scripts, (void *)object);
    }
    if (!script || script->id != v8_heap_field(heap, object, V8_SCRIPT_ID)) {
        script = read_script(functions, object);
        g_hash_table_insert(functions->scripts, (void *)object, script);
    }
    return g_rc_box_acquire(script);
}

uint32_t v8_function_line(const struct v8_function *function, int32_t position)
{
    const struct v8_script *script = function->script;

    if (!script || !script->lines || position < 0)
        return 0;
    return MAX((int64_t)v8_lines_find(script->lines, position).line + script->line_offset, 0);
}

/* A function has a column only where its name and line might also be another's. A script's own
 * code is at position 0. */
static uint32_t find_column(const struct v8_script *script, int32_t position, const char *name)
{
    if (!script || !script->lines || position <= 0)
        return 0;

    struct v8_place place = v8_lines_find(script->lines, position);
    bool is_told_by_name = name && strlen(name) > MINIFIED_NAME_BYTES;

    return place.is_minified || (place.is_shared && !is_told_by_name) ? place.column : 0;
}

static uint64_t scope_slot(const struct v8_heap *heap, uint64_t scope, int64_t index)
{
    return v8_heap_field(heap, scope, SCOPE_FIRST_SLOT + index * (int64_t)sizeof(uint64_t));
}

/* After the locals' names and infos come the function's name and its slot, then the name that the
 * parser inferred, which only real functions have, and before V8 13 the position. */
static char *read_scope(const struct v8_heap *heap, uint64_t scope, int32_t *position,
                        char **inferred_name)
{
    const struct v8_layout *layout = &heap->layout;
    int64_t locals = v8_small_integer(scope_slot(heap, scope, layout->scope_locals));
    int64_t name =
        layout->scope_first_variable + locals + (locals < SCOPE_INLINE_NAMES_MAX ? locals : 1);
    uint64_t inferred = scope_slot(heap, scope, name + 2);
    bool fixed = layout->scope_first_variable > SCOPE_POSITION_SLOT;

    *position = v8_small_integer(
        scope_slot(heap, scope, fixed ? SCOPE_POSITION_SLOT : name + 2 + v8_is_object(inferred)));

    char *own = v8_string_read(heap, scope_slot(heap, scope, name));

    *inferred_name = own ? NULL : v8_string_read(heap, inferred);
    return own;
}

static struct v8_function *read_function(struct v8_functions *functions, uint64_t shared,
                                         uint32_t cookie)
{
    const struct v8_heap *heap = functions->heap;
    struct v8_function *function = g_rc_box_new0(struct v8_function);
    uint64_t scope = v8_heap_field(heap, shared, heap->layout.shared_name);
    int32_t position = -1;
    g_autofree char *inferred = NULL;
    g_autofree char *name = v8_heap_type(heap, scope) == heap->layout.type_scope
                                ? read_scope(heap, scope, &position, &inferred)
                                : v8_string_read(heap, scope);

    function->cookie = cookie;
    function->script =
        get_script(functions, v8_heap_field(heap, shared, heap->layout.shared_script));

    struct frame frame = {
        .name = name ?: inferred ?: "(anonymous)",
        .file = function->script ? function->script->name : "",
        .offset = find_column(function->script, position, name),
        .first_line = v8_function_line(function, position),
        .kind = FRAME_JAVASCRIPT,
    };

    frame.category = classify_frame(&frame);
    function->frame = frame_copy(&frame);
    return function;
}

static uint32_t read_cookie(const struct v8_heap *heap, uint64_t shared)
{
    const struct v8_offsets offsets = v8_heap_offsets(heap);
    uint64_t script = v8_heap_field(heap, shared, offsets.shared_script);

    return v8_cookie(v8_heap_field(heap, script, V8_SCRIPT_ID),
                     v8_heap_field(heap, shared, offsets.shared_literal_id));
}

struct v8_function *v8_functions_get(struct v8_functions *functions, uint64_t shared,
                                     const uint32_t *cookie)
{
    const struct v8_heap *heap = functions->heap;
    struct v8_function *function = g_hash_table_lookup(functions->by_shared, (void *)shared);
    uint32_t wanted = cookie ? *cookie : read_cookie(heap, shared);

    if (function && function->cookie == wanted)
        return g_rc_box_acquire(function);
    if (v8_heap_type(heap, shared) != heap->layout.type_shared ||
        read_cookie(heap, shared) != wanted)
        return NULL;
    if (g_hash_table_size(functions->by_shared) + g_hash_table_size(functions->scripts) >=
            FUNCTIONS_MAX ||
        functions->line_count > V8_LINES_MAX) {
        g_hash_table_remove_all(functions->by_shared);
        g_hash_table_remove_all(functions->scripts);
        functions->line_count = 0;
    }
    function = read_function(functions, shared, wanted);
    g_hash_table_insert(functions->by_shared, (void *)shared, function);
    return g_rc_box_acquire(function);
}
