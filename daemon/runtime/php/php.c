/* Attaches to PHP: finds its version, its running frame, and the code that it generates. */
#include "runtime/php/php.h"

#include <string.h>

#include "bpf/walk/label_source.h"
#include "process/procfs.h"
#include "runtime/common/machine_code.h"
#include "runtime/common/peek.h"
#include "runtime/php/names.h"
#include "runtime/php/waits.h"

#define LOOP "execute_ex"
#define LOOP_COLD "execute_ex.cold"
#define BUNDLED_REGEX "php_pcre2_jit_match"

enum {
    VM_KIND_HYBRID = 4,
    MAX_PROLOGUE_INSTRUCTIONS = 128,
    MAX_GETTER_INSTRUCTIONS = 16,
    REGEX_MAX_FRAME_WORDS = 512,
};

static const char *const markers[] = {"get_zend_version", NULL};

static const char *const symbols[] = {
    LOOP,           LOOP_COLD,     BUNDLED_REGEX,       "executor_globals", "get_zend_version",
    "sapi_globals", "sapi_module", "zend_is_executing", "zend_vm_kind",     NULL,
};

static const struct php_release {
    const char *engine; /* how its banner begins */
    const char *name;
    uint16_t function_source;
} releases[] = {
    {"Zend Engine v3.4.", "7.4", 136}, {"Zend Engine v4.0.", "8.0", 144},
    {"Zend Engine v4.1.", "8.1", 144}, {"Zend Engine v4.2.", "8.2", 152},
    {"Zend Engine v4.3.", "8.3", 144}, {"Zend Engine v4.4.", "8.4", 168},
    {"Zend Engine v4.5.", "8.5", 168},
};

/* What a function that only returns a variable or a constant would return now. */
static uint64_t returned_value(const struct runtime_target *target, const char *name)
{
    struct machine_code code = machine_code_at(target->memory, runtime_symbol(target, name));
    struct instruction instruction;

    for (int i = 0; i < MAX_GETTER_INSTRUCTIONS && machine_code_next(&code, &instruction); i++) {
        if (instruction.kind == INSTRUCTION_RETURN)
            return code.registers[0];
    }
    return 0;
}

static int find_release(const struct runtime_target *target, const struct php_release **out,
                        struct error *error)
{
    uint64_t address = returned_value(target, "get_zend_version");
    char banner[24] = {0};

    if (process_memory_read(target->memory, address, banner, sizeof(banner) - 1))
        return error_set(error, -EAGAIN, "PHP has not set its version yet");
    for (size_t i = 0; i < G_N_ELEMENTS(releases); i++) {
        *out = &releases[i];
        if (g_str_has_prefix(banner, releases[i].engine))
            return 0;
    }
    banner[strcspn(banner, ",")] = '\0';
    return error_set(error, -ENOTSUP, "this PHP has %s, and only PHP 7.4 to 8.5 can be read",
                     banner);
}

/* The field moves between releases. zend_is_executing() does nothing but test it. */
static uint64_t find_current_frame(const struct runtime_target *target)
{
    struct runtime_range globals = runtime_symbol_range(target, "executor_globals", 0);
    struct machine_code code =
        machine_code_at(target->memory, runtime_symbol(target, "zend_is_executing"));
    struct instruction instruction;

    for (int i = 0; i < MAX_GETTER_INSTRUCTIONS && machine_code_next(&code, &instruction); i++) {
        if (instruction.operand_bytes == sizeof(uint64_t) && instruction.operand > globals.start &&
            instruction.operand < globals.end)
            return instruction.operand;
    }
    return 0;
}

/* Only the hybrid VM, which gcc builds, jumps to its handlers and to the JIT's code. */
static uint64_t find_dispatch(const struct runtime_target *target)
{
    struct machine_code code = machine_code_at(target->memory, runtime_symbol(target, LOOP));
    struct instruction instruction;

    if (returned_value(target, "zend_vm_kind") != VM_KIND_HYBRID)
        return 0;
    for (int i = 0; i < MAX_PROLOGUE_INSTRUCTIONS && machine_code_next(&code, &instruction); i++) {
        if (instruction.kind == INSTRUCTION_JUMP && instruction.is_indirect)
            return instruction.address;
    }
    return 0;
}

static void note_mapping(const struct procfs_mapping *mapping, void *data)
{
    struct php_layout *layout = data;

    if (g_str_has_prefix(mapping->path, "/dev/zero") ||
        g_str_has_prefix(mapping->path, "/anon_hugepage")) {
        layout->jit_start = mapping->start;
        layout->jit_bytes = mapping->end - mapping->start;
    } else if (!layout->regex_caller.start && strstr(mapping->path, "/libpcre2-8.")) {
        layout->regex_caller.start = mapping->start;
        layout->regex_caller.size_bytes = mapping->end - mapping->start;
    }
}

static bool refresh(void *state, struct runtime_plan *plan)
{
    struct php_reader *php = state;

    if (!php->layout.jit_bytes && process_memory_is_free(php->reader.memory))
        procfs_code_mappings(php->pid, note_mapping, &php->layout);

    bool has_changed = memcmp(plan->data, &php->layout, sizeof(php->layout)) != 0;

    memcpy(plan->data, &php->layout, sizeof(php->layout));
    return has_changed;
}

static int attach(const struct runtime_target *target, struct runtime_plan *plan, void **state,
                  struct error *error)
{
    const struct php_release *release = NULL;
    int result = runtime_require_x86("PHP", error) ?: find_release(target, &release, error);

    if (result)
        return result;
    if (!runtime_symbol(target, "executor_globals"))
        return error_set(error, -ENOTSUP, "a thread-safe (ZTS) build of PHP cannot be read");

    struct runtime_range regex = runtime_symbol_range(target, BUNDLED_REGEX, 0);
    struct php_reader php = {
        .reader = {target->memory, FRAME_PHP},
        .layout = {.current_frame = find_current_frame(target),
                   .dispatch = find_dispatch(target),
                   .regex_caller = {regex.start, regex.end - regex.start, REGEX_MAX_FRAME_WORDS},
                   .function_source = release->function_source},
        .pid = target->pid,
        .server_module = runtime_symbol(target, "sapi_module"),
        .server_globals = runtime_symbol(target, "sapi_globals"),
    };

    runtime_add_range(plan, runtime_symbol_range(target, LOOP, RANGE_EVALUATOR));
    if (!php.layout.current_frame || !plan->range_count)
        return error_set(error, -ENOTSUP, "cannot find the executor in this build of PHP %s",
                         release->name);
    runtime_add_range(plan, runtime_symbol_range(target, LOOP_COLD, RANGE_EVALUATOR));
    plan->owns_anonymous_code = true;
    g_snprintf(plan->status, sizeof(plan->status), "PHP %s", release->name);
    *state = g_memdup2(&php, sizeof(php));
    refresh(*state, plan);
    return 0;
}

/* The module begins with its name, and the globals with the server's context. */
static void locate_labels(const void *state, struct label_source *source)
{
    const struct php_reader *php = state;
    g_autofree char *name = reader_text(
        &php->reader, NULL, peek_word(php->reader.memory, php->server_module), strlen("fpm-fcgi"));

    if (name && g_str_has_suffix(name, "-fcgi"))
        source->php_request = php->server_globals;
}

const struct runtime php_runtime = {
    .name = "php",
    .id = WALK_RUNTIME_PHP,
    .language = FRAME_PHP,
    .markers = markers,
    .symbols = symbols,
    .attach = attach,
    .name_frame = php_name_frame,
    .refresh = refresh,
    .cache_bytes = reader_cache_bytes,
    .forget = reader_forget,
    .categorize = reader_hide_native,
    .locate_labels = locate_labels,
    .detach = reader_detach,
    .waits = &php_waits,
};
