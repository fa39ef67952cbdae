/* A block is the numbers of columns and rows, and then each column's name, type and values. An
 * array's values follow the offsets at which each row's end. */
#include "export/native.h"

#include <string.h>

struct native_column {
    const char *name;
    const char *type;
    GString *offsets;
    GString *values;
    uint64_t elements;
};

struct native {
    const char *table;
    GArray *columns;
    guint next;
    size_t rows;
};

static void clear_column(void *column)
{
    g_string_free(((struct native_column *)column)->offsets, TRUE);
    g_string_free(((struct native_column *)column)->values, TRUE);
}

struct native *native_new(const char *table)
{
    struct native *block = g_new(struct native, 1);

    *block = (struct native){table, g_array_new(FALSE, FALSE, sizeof(struct native_column))};
    g_array_set_clear_func(block->columns, clear_column);
    return block;
}

void native_free(struct native *block)
{
    g_array_unref(block->columns);
    g_free(block);
}

static void put_integer(GString *out, uint64_t value, size_t size)
{
    value = GUINT64_TO_LE(value);
    g_string_append_len(out, (const char *)&value, (gssize)size);
}

static void put_length(GString *out, size_t length)
{
    for (; length >= 0x80; length >>= 7)
        g_string_append_c(out, length | 0x80);
    g_string_append_c(out, length);
}

static void put_text(GString *out, const char *text)
{
    put_length(out, strlen(text));
    g_string_append(out, text);
}

static struct native_column *next_column(struct native *block, const char *name, const char *type)
{
    if (!block->rows) {
        struct native_column column = {name, type, g_string_new(NULL), g_string_new(NULL)};

        g_array_append_val(block->columns, column);
    }
    return &g_array_index(block->columns, struct native_column, block->next++);
}

void native_integer(struct native *block, const char *name, enum native_type type, uint64_t value)
{
    static const struct {
        char name[15];
        uint8_t size;
    } types[] = {
        [NATIVE_UINT8] = {"UInt8", 1},       [NATIVE_UINT32] = {"UInt32", 4},
        [NATIVE_UINT64] = {"UInt64", 8},     [NATIVE_INT64] = {"Int64", 8},
        [NATIVE_DATETIME] = {"DateTime", 4},
    };

    put_integer(next_column(block, name, types[type].name)->values, value, types[type].size);
}

void native_text(struct native *block, const char *name, const char *text)
{
    put_text(next_column(block, name, "String")->values, text);
}

static GString *next_array(struct native *block, const char *name, const char *type, size_t count)
{
    struct native_column *column = next_column(block, name, type);

    column->elements += count;
    put_integer(column->offsets, column->elements, sizeof(uint64_t));
    return column->values;
}

void native_integers(struct native *block, const char *name, const uint64_t *values, size_t count)
{
    GString *out = next_array(block, name, "Array(UInt64)", count);

    for (size_t i = 0; i < count; i++)
        put_integer(out, values[i], sizeof(uint64_t));
}

void native_texts(struct native *block, const char *name, const GPtrArray *texts)
{
    GString *out = next_array(block, name, "Array(String)", texts->len);

    for (guint i = 0; i < texts->len; i++)
        put_text(out, texts->pdata[i]);
}

void native_end_row(struct native *block)
{
    g_assert(block->next == block->columns->len);
    block->next = 0;
    block->rows++;
}

GBytes *native_finish(const struct native *block)
{
    const struct native_column *columns = (const void *)block->columns->data;

    if (!block->rows)
        return NULL;
    GString *out = g_string_new(NULL);

    g_string_printf(out, "INSERT INTO %s ", block->table);
    for (guint i = 0; i < block->columns->len; i++)
        g_string_append_printf(out, "%s%s", i ? ", " : "(", columns[i].name);
    g_string_append(out, ") FORMAT Native\n");
    put_length(out, block->columns->len);
    put_length(out, block->rows);
    for (guint i = 0; i < block->columns->len; i++) {
        put_text(out, columns[i].name);
        put_text(out, columns[i].type);
        g_string_append_len(out, columns[i].offsets->str, (gssize)columns[i].offsets->len);
        g_string_append_len(out, columns[i].values->str, (gssize)columns[i].values->len);
    }
    return g_string_free_to_bytes(out);
}
