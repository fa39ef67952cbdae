/* Finds a process's runtimes by the symbols that its files define, and attaches to them. One that
 * is still starting is tried again at later samples, at growing intervals. */
#include "runtime/attachments.h"

#include <string.h>

#include "base/clock.h"

#define MAX_OFFERS 16
#define MIN_RETRY_NS (20 * NS_PER_MS)
#define START_UP_NS (5 * NS_PER_SECOND)
#define MAX_RETRY_NS (5 * NS_PER_SECOND)

/* A file that has a marker of a runtime. */
struct runtime_offer {
    const struct runtime *runtime;
    struct mapping mapping;
    bool is_taken;
};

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
    g_clear_pointer(&set->offers, g_array_unref);
    g_clear_pointer(&set->memory, process_memory_close);
}

static int try_attach(struct attachments *set, struct attachment *attachment,
                      const struct image *image, const struct module *module, const GArray *symbols)
{
    const struct runtime *runtime = attachment->runtime;
    int result = image->ended_ns ? -ESRCH
                 : set->memory   ? 0
                                 : process_memory_open(image->pid, &set->memory);
    struct runtime_target target = {
        .pid = image->pid,
        .memory = result ? NULL : set->memory,
        .file = module->file,
        .path = module->mapped->path,
        .bias = module->bias,
        .symbols = (const struct elf_symbol *)symbols->data,
        .symbol_count = symbols->len,
    };
    bool has_ended = result == -ESRCH || result == -ENOENT;
    uint8_t byte;

    attachment->plan = (struct runtime_plan){0};
    if (result == 0) {
        result =
            runtime->attach(&target, &attachment->plan, &attachment->state, &attachment->error);
        if (result < 0 && process_memory_is_locked(set->memory))
            return -EAGAIN;
        has_ended = result && process_memory_read(set->memory, module->start, &byte, 1) == -ESRCH;
    } else {
        result = error_set(&attachment->error, -EACCES, "cannot read the process's memory: %s",
                           g_strerror(-result));
    }
    if (!has_ended || !runtime->is_guessed)
        return result;
    target.memory = NULL;
    attachment->plan = (struct runtime_plan){0};
    return runtime->attach(&target, &attachment->plan, &attachment->state, &attachment->error);
}

/* Returns false while the runtime's file is being read. */
static bool advance(struct attachments *set, struct attachment *attachment, struct modules *modules,
                    const struct image *image, uint64_t now_ns)
{
    if (attachment->phase != ATTACHMENT_STARTING || now_ns < attachment->retry_ns)
        return true;

    attachment->first_try_ns = attachment->first_try_ns ?: now_ns;

    struct module *module = modules_get(modules, image, &attachment->mapping);
    int result = -ENOEXEC;

    if (module->state == MODULE_OPENING)
        return false;
    if (module->state == MODULE_READY) {
        const GArray *symbols = module_symbols(module, attachment->runtime->symbols);
        uint64_t awaited = attachment->plan.awaited_address;

        if (!symbols || (awaited && !symbol_file_name(module->file, awaited)))
            return false;
        result = try_attach(set, attachment, image, module, symbols);
    } else {
        error_format(&attachment->error, "cannot read %s", module->mapped->path);
    }
    if (result == -EINPROGRESS)
        return false;
    if (result == -EAGAIN) {
        uint64_t waited_ns = now_ns - attachment->first_try_ns;

        attachment->retry_ns = now_ns + CLAMP(waited_ns / 8, MIN_RETRY_NS, MAX_RETRY_NS);
    } else if (result < 0) {
        attachment->phase =
            result == -ENOENT && !attachment->has_failed ? ATTACHMENT_ABSENT : ATTACHMENT_FAILED;
    } else {
        attachment->phase = ATTACHMENT_READY;
        set->revision++;
    }
    return true;
}

/* V8 maps part of its file a second time, at another address. Its data is only next to the loader's
 * mapping, so the second one would give wrong symbol addresses. */
static const struct mapping *find_loader_mapping(const struct image *image,
                                                 const struct mapping *mapping)
{
    for (guint i = 0; i < image->mappings->len; i++) {
        const struct mapping *other = &g_array_index(image->mappings, struct mapping, i);

        if (other->file && other->file->inode == mapping->file->inode &&
            other->file->device == mapping->file->device &&
            other->start - other->file->base < mapping->start - mapping->file->base)
            mapping = other;
    }
    return mapping;
}

static bool defines_marker(const GArray *symbols, const char *const *markers)
{
    for (guint i = 0; markers && i < symbols->len; i++) {
        if (g_strv_contains(markers, g_array_index(symbols, struct elf_symbol, i).name))
            return true;
    }
    return false;
}

static void clear_offer(void *offer)
{
    mapped_file_unref(((struct runtime_offer *)offer)->mapping.file);
}

/* Several files may have a marker, as a launcher and its library do. They are tried in turn, until
 * one of them is attached to. Returns whether there was another to try. */
static bool take_next_offer(struct attachments *set, const struct runtime *runtime)
{
    struct attachment **slot = &set->by_id[runtime->id];

    if (*slot && ((*slot)->phase == ATTACHMENT_STARTING || (*slot)->phase == ATTACHMENT_READY))
        return false;
    for (guint i = 0; i < set->offers->len; i++) {
        struct runtime_offer *offer = &g_array_index(set->offers, struct runtime_offer, i);

        if (offer->runtime != runtime || offer->is_taken)
            continue;

        struct attachment *next = g_new(struct attachment, 1);

        *next = (struct attachment){ATTACHMENT_STARTING, runtime, offer->mapping};
        next->has_failed = *slot && (*slot)->phase == ATTACHMENT_FAILED;
        if (next->has_failed)
            next->error = (*slot)->error;
        mapped_file_ref(offer->mapping.file);
        offer->is_taken = true;
        free_attachment(*slot);
        *slot = next;
        set->found_count++;
        return true;
    }
    return false;
}

static void offer(struct attachments *set, const struct runtime *runtime, const struct image *image,
                  const struct mapping *mapping)
{
    if (!set->offers) {
        set->offers = g_array_new(FALSE, FALSE, sizeof(struct runtime_offer));
        g_array_set_clear_func(set->offers, clear_offer);
    }
    for (guint i = 0; i < set->offers->len; i++) {
        const struct runtime_offer *made = &g_array_index(set->offers, struct runtime_offer, i);

        if (made->runtime == runtime && made->mapping.file->inode == mapping->file->inode &&
            made->mapping.file->device == mapping->file->device)
            return;
    }
    if (attachments_get(set, runtime->id) || set->offers->len == MAX_OFFERS)
        return;

    struct runtime_offer made = {runtime, *find_loader_mapping(image, mapping)};

    mapped_file_ref(made.mapping.file);
    g_array_append_val(set->offers, made);
    take_next_offer(set, runtime);
}

bool attachments_examine(struct attachments *set, const struct image *image,
                         const struct mapping *mapping, struct module *module)
{
    uint32_t found_count = set->found_count;
    const struct runtime *runtime;

    const GArray *symbols = module_symbols(module, runtime_markers());

    for (size_t i = 0; symbols && symbols->len && (runtime = runtime_at(i)); i++) {
        if (!(set->disabled & 1U << runtime->id) && (!image->ended_ns || runtime->is_guessed) &&
            defines_marker(symbols, runtime->markers) &&
            !defines_marker(symbols, runtime->foreign_markers))
            offer(set, runtime, image, mapping);
    }
    return symbols && set->found_count == found_count;
}

/* Whether the process has generated code outside the ranges of its runtimes. */
static bool has_unclaimed_code(const struct attachments *set, const struct image *image)
{
    uint64_t end;

    for (guint i = 0; i < image->mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(image->mappings, struct mapping, i);

        if (!mapping->file && !attachments_find(set, RANGE_JIT, mapping->start, &end))
            return true;
    }
    return false;
}

/* A file is normally examined when a stack reaches it. A stack in generated code reaches no file
 * until its runtime is known, so then they all are. Returns false while any is being read. */
static bool examine_all(struct attachments *set, struct modules *modules, const struct image *image)
{
    bool is_done = true;

    for (guint i = 0; i < image->mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(image->mappings, struct mapping, i);
        struct module *module = mapping->file ? modules_get(modules, image, mapping) : NULL;
        uint32_t found_count = set->found_count;

        if (module && module->state == MODULE_OPENING)
            is_done = false;
        else if (module && module->state == MODULE_READY)
            is_done &=
                attachments_examine(set, image, mapping, module) || set->found_count != found_count;
    }
    return is_done;
}

static void refresh(struct attachments *set)
{
    for (unsigned id = 0; id < WALK_RUNTIME_COUNT; id++) {
        struct attachment *attachment = set->by_id[id];

        if (attachments_get(set, id) && attachment->runtime->refresh)
            set->revision += attachment->runtime->refresh(attachment->state, &attachment->plan);
    }
}

static bool advance_offers(struct attachments *set, const struct runtime *runtime,
                           struct modules *modules, const struct image *image, uint64_t now_ns)
{
    do {
        if (!advance(set, set->by_id[runtime->id], modules, image, now_ns))
            return false;
    } while (take_next_offer(set, runtime));
    return true;
}

bool attachments_update(struct attachments *set, struct modules *modules, const struct image *image,
                        uint64_t now_ns)
{
    bool settled = true;

    if (!image->ended_ns && set->image_revision != image->revision) {
        refresh(set);
        settled = !has_unclaimed_code(set, image) || examine_all(set, modules, image);
        if (settled)
            set->image_revision = image->revision;
    }
    for (unsigned id = 0; id < WALK_RUNTIME_COUNT; id++) {
        if (set->by_id[id] && (!image->ended_ns || set->by_id[id]->runtime->is_guessed))
            settled &= advance_offers(set, set->by_id[id]->runtime, modules, image, now_ns);
    }
    return settled;
}

bool attachments_are_awaited(const struct attachments *set, const struct mapped_file *file)
{
    for (unsigned id = 0; set->found_count && id < WALK_RUNTIME_COUNT; id++) {
        const struct attachment *attachment = set->by_id[id];

        if (attachment && attachment->phase == ATTACHMENT_STARTING && !attachment->retry_ns &&
            attachment->mapping.file->inode == file->inode)
            return true;
    }
    return false;
}

bool attachments_are_starting(const struct attachments *set)
{
    for (unsigned id = 0; set->found_count && id < WALK_RUNTIME_COUNT; id++) {
        const struct attachment *attachment = set->by_id[id];

        if (attachment && attachment->phase == ATTACHMENT_STARTING &&
            attachment->retry_ns < attachment->first_try_ns + START_UP_NS)
            return true;
    }
    return false;
}

bool attachments_have_jit(const struct attachments *set)
{
    uint64_t end;

    return attachments_owner(set, NULL) || attachments_find(set, RANGE_JIT, 0, &end) ||
           end != UINT64_MAX;
}

const struct attachment *attachments_get(const struct attachments *set, unsigned id)
{
    const struct attachment *attachment = id < WALK_RUNTIME_COUNT ? set->by_id[id] : NULL;

    return attachment && attachment->phase == ATTACHMENT_READY ? attachment : NULL;
}

const struct attachment *attachments_find(const struct attachments *set,
                                          enum runtime_range_role role, uint64_t address,
                                          uint64_t *end)
{
    *end = UINT64_MAX;
    for (unsigned id = 0; set->revision && id < WALK_RUNTIME_COUNT; id++) {
        const struct attachment *attachment = attachments_get(set, id);

        for (size_t i = 0; attachment && i < attachment->plan.range_count; i++) {
            const struct runtime_range *range = &attachment->plan.ranges[i];

            if (range->role != role)
                continue;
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

unsigned attachments_interpreters(const struct attachments *set)
{
    unsigned interpreters = 0;

    for (unsigned id = 0; set->revision && id < WALK_RUNTIME_COUNT; id++) {
        const struct attachment *attachment = attachments_get(set, id);

        for (size_t i = 0; attachment && i < attachment->plan.range_count; i++)
            interpreters |= (attachment->plan.ranges[i].role == RANGE_EVALUATOR) << id;
    }
    return interpreters;
}

size_t attachments_cache_bytes(const struct attachments *set)
{
    size_t bytes = 0;

    for (unsigned id = 0; set->revision && id < WALK_RUNTIME_COUNT; id++) {
        const struct attachment *attachment = attachments_get(set, id);

        if (attachment && attachment->runtime->cache_bytes)
            bytes += attachment->runtime->cache_bytes(attachment->state);
    }
    return bytes;
}

void attachments_forget(struct attachments *set)
{
    for (unsigned id = 0; id < WALK_RUNTIME_COUNT; id++) {
        const struct attachment *attachment = attachments_get(set, id);

        if (attachment && attachment->runtime->forget)
            attachment->runtime->forget(attachment->state);
    }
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
