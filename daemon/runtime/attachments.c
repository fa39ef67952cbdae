/* Attaches to the runtimes that a process has mapped. One that is still starting is tried again at
 * later samples, at growing intervals. */
#include "runtime/attachments.h"

#include <string.h>

#include "base/clock.h"

#define MIN_RETRY_NS (20 * NS_PER_MS)
#define MAX_RETRY_NS (5 * NS_PER_SECOND)

static void free_attachment(struct attachment *attachment)
{
    if (!attachment)
        return;
    if (attachment->phase == ATTACHMENT_READY)
        attachment->runtime->detach(attachment->state);
    mapped_file_unref(attachment->mapping.file);
    g_free(attachment);
}

void attachments_clear(struct attachments *set)
{
    for (size_t id = 0; id < WALK_RUNTIME_COUNT; id++)
        g_clear_pointer(&set->by_id[id], free_attachment);
    g_clear_pointer(&set->memory, process_memory_close);
}

static int try_attach(struct attachments *set, struct attachment *attachment, pid_t pid,
                      const struct module *module, const GArray *symbols)
{
    int result = set->memory ? 0 : process_memory_open(pid, &set->memory);

    if (result < 0)
        return error_set(&attachment->error, -EACCES, "cannot read the process's memory: %s",
                         g_strerror(-result));

    struct runtime_target target = {
        .pid = pid,
        .memory = set->memory,
        .file = module->file,
        .bias = module->bias,
        .symbols = (const struct elf_symbol *)symbols->data,
        .symbol_count = symbols->len,
    };

    attachment->plan = (struct runtime_plan){0};
    return attachment->runtime->attach(&target, &attachment->plan, &attachment->state,
                                       &attachment->error);
}

/* Returns false while the runtime's file is being read. */
static bool advance(struct attachments *set, struct attachment *attachment, struct modules *modules,
                    const struct image *image, uint64_t now_ns)
{
    if (attachment->phase != ATTACHMENT_STARTING || now_ns < attachment->retry_ns)
        return true;

    struct module *module = modules_get(modules, image, &attachment->mapping);
    int result = -ENOEXEC;

    if (module->state == MODULE_OPENING)
        return false;
    if (module->state == MODULE_READY) {
        const GArray *symbols = module_symbols(module, attachment->runtime->symbols);
        uint64_t awaited = attachment->plan.awaited_address;

        if (!symbols || (awaited && !symbol_file_name(module->file, awaited)))
            return false;
        result = try_attach(set, attachment, image->pid, module, symbols);
    } else {
        error_format(&attachment->error, "cannot read %s", module->mapped->path);
    }
    if (result == -EINPROGRESS)
        return false;
    if (result == -EAGAIN) {
        uint64_t waited_ns = now_ns - attachment->first_try_ns;

        attachment->retry_ns = now_ns + CLAMP(waited_ns / 8, MIN_RETRY_NS, MAX_RETRY_NS);
    } else if (result < 0) {
        attachment->phase = result == -ENOENT ? ATTACHMENT_ABSENT : ATTACHMENT_FAILED;
    } else {
        attachment->phase = ATTACHMENT_READY;
        set->revision++;
    }
    return true;
}

/* V8 maps part of its file a second time, at another address. Its data is only next to the loader's
 * mapping, so the second one would give wrong symbol addresses. */
static bool is_second_mapping(const struct image *image, const struct mapping *mapping)
{
    for (guint i = 0; i < image->mappings->len; i++) {
        const struct mapping *other = &g_array_index(image->mappings, struct mapping, i);

        if (other->file && other->file->inode == mapping->file->inode &&
            other->start - other->file->base < mapping->start - mapping->file->base)
            return true;
    }
    return false;
}

/* Several files may match, as a launcher and its library do. They are tried from the lowest up. */
static bool pick_next_file(struct attachments *set, const struct runtime *runtime,
                           const struct image *image, uint64_t now_ns)
{
    struct attachment **slot = &set->by_id[runtime->id];

    for (guint i = 0; i < image->mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(image->mappings, struct mapping, i);
        const char *slash = mapping->file ? strrchr(mapping->file->path, '/') : NULL;

        if (!slash || (*slot && mapping->start <= (*slot)->mapping.start) ||
            !runtime->matches(slash + 1) || is_second_mapping(image, mapping))
            continue;
        free_attachment(*slot);
        *slot = g_new(struct attachment, 1);
        **slot = (struct attachment){ATTACHMENT_STARTING, runtime, *mapping, 0, now_ns};
        mapped_file_ref(mapping->file);
        return true;
    }
    return false;
}

static bool update_runtime(struct attachments *set, const struct runtime *runtime,
                           struct modules *modules, const struct image *image, uint64_t now_ns)
{
    struct attachment **slot = &set->by_id[runtime->id];

    if (set->image_revision != image->revision && (!*slot || (*slot)->phase == ATTACHMENT_ABSENT)) {
        g_clear_pointer(slot, free_attachment);
        pick_next_file(set, runtime, image, now_ns);
    }
    while (*slot && (*slot)->phase == ATTACHMENT_STARTING) {
        if (!advance(set, *slot, modules, image, now_ns))
            return false;
        if ((*slot)->phase != ATTACHMENT_ABSENT || !pick_next_file(set, runtime, image, now_ns))
            break;
    }
    return true;
}

bool attachments_update(struct attachments *set, struct modules *modules, const struct image *image,
                        unsigned disabled, uint64_t now_ns)
{
    const struct runtime *runtime;
    bool settled = true;

    if (image->ended_ns)
        return true;
    for (size_t i = 0; (runtime = runtime_at(i)); i++) {
        if (!(disabled & 1U << runtime->id))
            settled &= update_runtime(set, runtime, modules, image, now_ns);
    }
    set->image_revision = image->revision;
    return settled;
}

const struct attachment *attachments_get(const struct attachments *set, unsigned id)
{
    const struct attachment *attachment = id < WALK_RUNTIME_COUNT ? set->by_id[id] : NULL;

    return attachment && attachment->phase == ATTACHMENT_READY ? attachment : NULL;
}

const struct attachment *attachments_find(const struct attachments *set, uint64_t address,
                                          uint64_t *end)
{
    *end = UINT64_MAX;
    for (unsigned id = 0; set->revision && id < WALK_RUNTIME_COUNT; id++) {
        const struct attachment *attachment = attachments_get(set, id);

        for (size_t i = 0; attachment && i < attachment->plan.range_count; i++) {
            const struct runtime_range *range = &attachment->plan.ranges[i];

            if (address >= range->start && address < range->end) {
                *end = MIN(*end, range->end);
                return attachment;
            }
            if (address < range->start)
                *end = MIN(*end, range->start);
        }
    }
    return NULL;
}

const struct attachment *attachments_owner(const struct attachments *set,
                                           const struct mapped_file *file)
{
    for (unsigned id = 0; set->revision && id < WALK_RUNTIME_COUNT; id++) {
        const struct attachment *attachment = attachments_get(set, id);

        if (attachment && !file && attachment->plan.owns_anonymous_code)
            return attachment;
        if (attachment && file && attachment->plan.owns_own_file &&
            attachment->mapping.file->inode == file->inode)
            return attachment;
    }
    return NULL;
}

enum walk_runtime attachments_interpreter(const struct attachments *set)
{
    for (unsigned id = 0; id < WALK_RUNTIME_COUNT; id++) {
        const struct attachment *attachment = attachments_get(set, id);

        if (attachment && attachment->runtime->is_interpreter)
            return id;
    }
    return WALK_RUNTIME_NONE;
}

void attachments_report(const struct attachments *set, pid_t pid, json_t *list)
{
    static const char *const phases[] = {
        [ATTACHMENT_STARTING] = "starting",
        [ATTACHMENT_READY] = "attached",
        [ATTACHMENT_FAILED] = "failed",
    };

    for (size_t id = 0; id < WALK_RUNTIME_COUNT; id++) {
        const struct attachment *attachment = set->by_id[id];

        if (!attachment || attachment->phase == ATTACHMENT_ABSENT)
            continue;

        bool ready = attachment->phase == ATTACHMENT_READY;
        g_autofree char *detail =
            g_utf8_make_valid(ready ? attachment->plan.status : attachment->error.message, -1);

        json_array_append_new(list, json_pack("{sissssss}", "pid", pid, "runtime",
                                              attachment->runtime->name, "state",
                                              phases[attachment->phase], "detail", detail));
    }
}
