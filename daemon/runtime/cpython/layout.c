/* Up to 3.12 the layout is that of a release build, which is fixed for a minor version. From 3.13
 * the process publishes it. */
#include "runtime/cpython/layout.h"

#include <string.h>

#include "runtime/common/peek.h"
#include "runtime/cpython/debug_offsets.h"

enum {
    OLDEST_MINOR = 8,
    FIRST_SELF_DESCRIBING_MINOR = 13,
};

static unsigned find_minor(const struct runtime_target *target)
{
    /* Py_Version is new in 3.11. Each of these functions is new in its version. */
    static const struct {
        const char *symbol;
        unsigned minor;
    } first_symbols[] = {{"Py_NewRef", 10}, {"PyCMethod_New", 9}, {"PyCode_NewWithPosOnlyArgs", 8}};
    uint64_t version = runtime_symbol(target, "Py_Version");

    if (version)
        return peek_bytes(target->memory, version + 2, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(first_symbols); i++) {
        if (runtime_symbol(target, first_symbols[i].symbol))
            return first_symbols[i].minor;
    }
    return 0;
}

static bool find_layout(const struct runtime_target *target, uint64_t runtime, unsigned minor,
                        struct cpython_layout *layout)
{
    uint64_t words[CPYTHON_DEBUG_WORDS];
    size_t row = 0;

    if (minor >= FIRST_SELF_DESCRIBING_MINOR)
        return process_memory_read(target->memory, runtime, words, sizeof(words)) == 0 &&
               cpython_debug_offsets_parse(words, layout);
    while (cpython_releases[row].minor < minor)
        row++;
    *layout = cpython_releases[row];
    return true;
}

int cpython_layout_detect(const struct runtime_target *target, struct cpython_layout *layout,
                          struct error *error)
{
    uint64_t runtime = runtime_symbol(target, "_PyRuntime");
    uint64_t code_type = runtime_symbol(target, "PyCode_Type");
    unsigned minor = find_minor(target);

    if (minor < OLDEST_MINOR)
        return error_set(error, -ENOTSUP,
                         "this CPython is older than 3.%d, so only its native frames show",
                         OLDEST_MINOR);
    /* The size of a code object differs in a build whose objects have a longer header. */
    if (!find_layout(target, runtime, minor, layout) ||
        peek_word(target->memory, code_type + layout->object_header + CPYTHON_TYPE_BASIC_SIZE) !=
            layout->code_bytes)
        return error_set(error, -ENOTSUP,
                         "this build of CPython 3.%u has an unknown layout, so only its native "
                         "frames show",
                         minor);
    layout->minor = minor;
    layout->interpreters += runtime;
    return 0;
}

bool cpython_layout_agrees(const struct cpython_layout *layout,
                           const struct cpython_layout *release)
{
    size_t start = offsetof(struct cpython_layout, entry_rule);
    size_t end = offsetof(struct cpython_layout, wide_data) + sizeof(layout->wide_data);

    return !memcmp((const char *)layout + start, (const char *)release + start, end - start);
}
