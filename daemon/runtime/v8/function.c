/* Reads and caches JavaScript functions. A function's name and start come from its ScopeInfo, and
 * lines from one pass over its script's source. If the garbage collector moves either, it is read
 * again. */
#include "runtime/v8/function.h"

#include "profile/classify.h"
#include "runtime/v8/string.h"

enum {
    FUNCTIONS_MAX = 16384,
    SOURCE_MAX_UNITS = 64 << 20,
    LINES_MAX = 2 << 20,
    LIVE_LINES_MAX = 4 * LINES_MAX,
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
    GArray *line_starts; /* of int32_t, from the second line; NULL if the source cannot be read */
};

struct v8_functions {
    const struct v8_heap *heap;
    GHashTable *by_shared;
    GHashTable *scripts;
    size_t line_count;
    size_t live_line_count; /* also of forgotten scripts that optimized code still refers to */
};

struct line_scan {
    GArray *starts;
    int32_t position;
    gunichar2 previous;
};

static size_t count_lines(const struct v8_script *script)
{
    return script->line_starts ? script->line_starts->len : 0;
}

static void script_clear(void *data)
{
    struct v8_script *script = data;

    script->owner->live_line_count -= count_lines(script);
    g_free(script->name);
    g_clear_pointer(&script->line_starts, g_array_unref);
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

/* ECMAScript's line terminators. CR LF is one. */
static void find_line_starts(const gunichar2 *units, size_t count, void *data)
{
    struct line_scan *scan = data;

    for (size_t i = 0; i < count && scan->starts->len < LINES_MAX; scan->previous = units[i++]) {
        gunichar2 unit = units[i];

        scan->position++;
        if (unit == '\r' || unit == 0x2028 || unit == 0x2029 ||
            (unit == '\n' && scan->previous != '\r'))
            g_array_append_val(scan->starts, scan->position);
    }
}

static struct v8_script *read_script(struct v8_functions *functions, uint64_t object)
{
    const struct v8_heap *heap = functions->heap;
    struct v8_script *script = g_rc_box_new0(struct v8_script);
    g_autofree char *name =
        v8_string_read(heap, v8_heap_field(heap, object, heap->layout.script_name));
    struct line_scan scan = {g_array_new(FALSE, FALSE, sizeof(int32_t))};

    script->owner = functions;
    script->id = v8_heap_field(heap, object, V8_SCRIPT_ID);
    /* An ES module is named by its URL. */
    script->name = g_filename_from_uri(name ?: "", NULL, NULL) ?: g_strdup(name ?: "[eval]");
    script->line_offset = v8_small_integer(v8_heap_field(heap, object, SCRIPT_LINE_OFFSET));
    script->line_starts = scan.starts;
    if (functions->live_line_count > LIVE_LINES_MAX ||
        !v8_string_scan(heap, v8_heap_field(heap, object, heap->layout.script_source),
                        SOURCE_MAX_UNITS, find_line_starts, &scan))
        g_clear_pointer(&script->line_starts, g_array_unref);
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
    const GArray *starts = function->script ? function->script->line_starts : NULL;
    guint low = 0;

    if (!starts || position < 0)
        return 0;
    for (guint high = starts->len; low < high;) {
        guint middle = low + (high - low) / 2;

        if (g_array_index(starts, int32_t, middle) <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return MAX((int64_t)low + 1 + function->script->line_offset, 0);
}

static uint64_t scope_slot(const struct v8_heap *heap, uint64_t scope, int64_t index)
{
    return v8_heap_field(heap, scope, SCOPE_FIRST_SLOT + index * (int64_t)sizeof(uint64_t));
}

/* After the locals' names and infos come the function's name and its slot, then the name that the
 * parser inferred, which only real functions have, and before V8 13 the position. */
static char *read_scope(const struct v8_heap *heap, uint64_t scope, int32_t *position)
{
    const struct v8_layout *layout = &heap->layout;
    int64_t locals = v8_small_integer(scope_slot(heap, scope, layout->scope_locals));
    int64_t name =
        layout->scope_first_variable + locals + (locals < SCOPE_INLINE_NAMES_MAX ? locals : 1);
    uint64_t inferred = scope_slot(heap, scope, name + 2);
    bool fixed = layout->scope_first_variable > SCOPE_POSITION_SLOT;

    *position = v8_small_integer(
        scope_slot(heap, scope, fixed ? SCOPE_POSITION_SLOT : name + 2 + v8_is_object(inferred)));
    return v8_string_read(heap, scope_slot(heap, scope, name)) ?: v8_string_read(heap, inferred);
}

static struct v8_function *read_function(struct v8_functions *functions, uint64_t shared,
                                         uint32_t cookie)
{
    const struct v8_heap *heap = functions->heap;
    struct v8_function *function = g_rc_box_new0(struct v8_function);
    uint64_t scope = v8_heap_field(heap, shared, heap->layout.shared_name);
    int32_t position = -1;
    g_autofree char *name = v8_heap_type(heap, scope) == heap->layout.type_scope
                                ? read_scope(heap, scope, &position)
                                : v8_string_read(heap, scope);

    function->cookie = cookie;
    function->script =
        get_script(functions, v8_heap_field(heap, shared, heap->layout.shared_script));

    struct frame frame = {
        .name = name ?: "(anonymous)",
        .file = function->script ? function->script->name : "",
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
        functions->line_count > LINES_MAX) {
        g_hash_table_remove_all(functions->by_shared);
        g_hash_table_remove_all(functions->scripts);
        functions->line_count = 0;
    }
    function = read_function(functions, shared, wanted);
    g_hash_table_insert(functions->by_shared, (void *)shared, function);
    return g_rc_box_acquire(function);
}
