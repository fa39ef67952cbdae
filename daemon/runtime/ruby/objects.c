/* Every object's type is checked before it is read, since the collector may have reused its slot.
 */
#include "runtime/ruby/objects.h"

#include <string.h>

#include "runtime/common/peek.h"

enum {
    TYPE_MASK = 0x1f,
    TYPE_CLASS = 2,
    TYPE_MODULE = 3,
    TYPE_STRING = 5,
    TYPE_ARRAY = 7,
    FLAG_USER0 = 1 << 12,
    FLAG_USER1 = 1 << 13, /* a string is not embedded; an array is */
    OBJECT_CLASS = 8,
    OBJECT_BODY = 16,
    CLASS_MAX_BYTES = 200,
    VM_MAX_BYTES = 1024,
    MAX_VARIABLES = 256,
    LAST_OPERATOR_ID = 0xff, /* others are a serial number above four bits, and start higher */
    IDS_PER_ARRAY = 512,
};

struct ruby_object {
    uint64_t flags;
    uint64_t class;
    uint64_t words[3];
};

/* Of an st_table, and of a shape in 3.2. */
struct ruby_table {
    uint64_t unused[4];
    uint64_t first;
    uint64_t bound;
    uint64_t entries; /* a hash, a key and a value each */
};

struct ruby_shape {
    uint64_t edges;
    uint64_t id;
    uint32_t variable_count;
    uint32_t unused[2];
    uint32_t parent;
};

struct ruby_variable {
    uint64_t id;
    uint64_t value;
};

/* Returns its type, or 0. */
static unsigned read_object(const struct ruby_reader *ruby, uint64_t address,
                            struct ruby_object *out)
{
    if (!address || address % 8 ||
        process_memory_read(ruby->reader.memory, address, out, sizeof(*out)))
        *out = (struct ruby_object){0};
    return out->flags & TYPE_MASK;
}

char *ruby_string(const struct ruby_reader *ruby, uint64_t string)
{
    struct ruby_object object;

    if (read_object(ruby, string, &object) != TYPE_STRING)
        return NULL;
    if (object.flags & FLAG_USER1)
        return reader_text(&ruby->reader, NULL, object.words[1], object.words[0]);
    if (ruby->version == 31)
        return reader_text(&ruby->reader, NULL, string + OBJECT_BODY, object.flags >> 14 & 31);
    return reader_text(&ruby->reader, NULL, string + OBJECT_BODY + 8, object.words[0]);
}

/* Returns 0 if there is no such element. */
static uint64_t element(const struct ruby_reader *ruby, uint64_t array, uint64_t index)
{
    struct ruby_object object;

    if (read_object(ruby, array, &object) != TYPE_ARRAY)
        return 0;

    bool is_embedded = object.flags & FLAG_USER1;
    uint64_t count =
        is_embedded ? object.flags >> 15 & (ruby->version == 31 ? 3 : 127) : object.words[0];
    uint64_t first = is_embedded ? array + OBJECT_BODY : object.words[2];

    return index < count ? peek_word(ruby->reader.memory, first + 8 * index) : 0;
}

char *ruby_path(const struct ruby_reader *ruby, uint64_t path)
{
    return ruby_string(ruby, element(ruby, path, 1))
               ?: ruby_string(ruby, element(ruby, path, 0) ?: path);
}

char *ruby_id_name(const struct ruby_reader *ruby, uint64_t id)
{
    uint64_t serial = id > LAST_OPERATOR_ID ? id >> 4 : id;
    uint64_t arrays = peek_word(ruby->reader.memory, ruby->names);

    return ruby_string(ruby, element(ruby, element(ruby, arrays, serial / IDS_PER_ARRAY),
                                     serial % IDS_PER_ARRAY * 2));
}

static void list_table(const struct ruby_reader *ruby, const struct ruby_object *class, GArray *out)
{
    const struct process_memory *memory = ruby->reader.memory;
    struct ruby_table table;
    uint64_t entries[MAX_VARIABLES][3];

    if (process_memory_read(memory, peek_word(memory, class->words[1] + 8), &table, sizeof(table)))
        return;
    table.bound = MIN(table.bound, MAX_VARIABLES);
    if (process_memory_read(memory, table.entries, entries, table.bound * sizeof(*entries)))
        return;
    for (uint64_t i = table.first; i < table.bound; i++) {
        if (entries[i][0] != UINT64_MAX)
            g_array_append_val(out, ((struct ruby_variable){entries[i][1], entries[i][2]}));
    }
}

static void list_shape(const struct ruby_reader *ruby, const struct ruby_object *class, GArray *out)
{
    const struct process_memory *memory = ruby->reader.memory;
    struct ruby_shape shape = {.parent = class->flags >> 32};

    while (out->len < MAX_VARIABLES &&
           !process_memory_read(memory, ruby->shapes + shape.parent * sizeof(shape), &shape,
                                sizeof(shape)) &&
           shape.variable_count) {
        uint64_t value = peek_word(memory, class->words[2] + 8ULL * (shape.variable_count - 1));

        g_array_append_val(out, ((struct ruby_variable){shape.id, value}));
    }
}

/* A class's instance variables, up to 3.2. */
static GArray *list_variables(const struct ruby_reader *ruby, uint64_t class)
{
    GArray *variables = g_array_new(FALSE, FALSE, sizeof(struct ruby_variable));
    struct ruby_object object;

    if (read_object(ruby, class, &object))
        (ruby->version == 31 ? list_table : list_shape)(ruby, &object, variables);
    return variables;
}

/* `field` is `class_path` or `class_attached`. */
static uint64_t class_field(const struct ruby_reader *ruby, uint64_t class, uint64_t field)
{
    if (ruby->version >= 33)
        return peek_word(ruby->reader.memory, class + field);

    g_autoptr(GArray) variables = list_variables(ruby, class);

    for (guint i = 0; i < variables->len; i++) {
        if (g_array_index(variables, struct ruby_variable, i).id == field)
            return g_array_index(variables, struct ruby_variable, i).value;
    }
    return 0;
}

char *ruby_method_prefix(const struct ruby_reader *ruby, uint64_t owner)
{
    struct ruby_object object;
    unsigned type = read_object(ruby, owner, &object);
    bool is_singleton =
        type == TYPE_CLASS && object.flags & (ruby->version >= 34 ? FLAG_USER1 : FLAG_USER0);

    if (is_singleton) {
        owner = class_field(ruby, owner, ruby->class_attached);
        type = read_object(ruby, owner, &object);
    }
    if (type != TYPE_CLASS && type != TYPE_MODULE)
        return NULL;

    g_autofree char *path = ruby_string(ruby, class_field(ruby, owner, ruby->class_path));

    /* An anonymous class's path has its address. */
    return path && *path != '#' ? g_strconcat(path, is_singleton ? "." : "#", NULL) : NULL;
}

static bool is_object_path(const struct ruby_reader *ruby, uint64_t value, uint64_t object_class)
{
    g_autofree char *text = ruby_string(ruby, value);

    return g_strcmp0(text, "Object") == 0;
}

static bool is_object_class(const struct ruby_reader *ruby, uint64_t value, uint64_t object_class)
{
    return value == object_class;
}

/* Returns the first field of `class` whose value fits, or 0. */
static uint64_t find_field(const struct ruby_reader *ruby, uint64_t class, uint64_t object_class,
                           bool (*fits)(const struct ruby_reader *, uint64_t, uint64_t))
{
    if (ruby->version >= 33) {
        for (uint64_t at = OBJECT_BODY; at < CLASS_MAX_BYTES; at += 8) {
            if (fits(ruby, class_field(ruby, class, at), object_class))
                return at;
        }
        return 0;
    }

    g_autoptr(GArray) variables = list_variables(ruby, class);

    for (guint i = 0; i < variables->len; i++) {
        const struct ruby_variable *variable = &g_array_index(variables, struct ruby_variable, i);

        if (fits(ruby, variable->value, object_class))
            return variable->id;
    }
    return 0;
}

bool ruby_learn_classes(struct ruby_reader *ruby, uint64_t vm, uint64_t object_class)
{
    const struct process_memory *memory = ruby->reader.memory;

    ruby->class_path = find_field(ruby, object_class, object_class, is_object_path);
    /* The VM points at the array of shapes, and next at the root shape, which is its first. */
    for (uint64_t at = 0; ruby->version == 32 && !ruby->class_path && at < VM_MAX_BYTES; at += 8) {
        ruby->shapes = peek_word(memory, vm + at);
        if (ruby->shapes && ruby->shapes == peek_word(memory, vm + at + 8))
            ruby->class_path = find_field(ruby, object_class, object_class, is_object_path);
    }
    ruby->class_attached = find_field(ruby, peek_word(memory, object_class + OBJECT_CLASS),
                                      object_class, is_object_class);
    return ruby->class_path && ruby->class_attached;
}
