/* Names kernel addresses. The collector opens kallsyms, since the opener's privileges decide what
 * it shows, and a symbol worker parses it. That takes tens of milliseconds, so it is read again
 * only when a sample lies outside the core kernel and the modules or BPF programs have changed. */
#include "symbols/kernel.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "symbols/namer.h"

#define CORE_MODULE "vmlinux"
#define BPF_MODULE "bpf"
#define CHECK_INTERVAL_NS NS_PER_SECOND
/* On some hosts BPF programs come and go all day, so the interval doubles while they do. */
#define MIN_RELOAD_INTERVAL_NS (10 * NS_PER_SECOND)
#define MAX_RELOAD_INTERVAL_NS (160 * NS_PER_SECOND)

/* Hashes of what is loaded. */
struct loaded_code {
    uint64_t modules;
    uint64_t programs;
};

struct kernel_names {
    struct namer namer;
    int kallsyms_fd;                       /* while a request is out */
    const struct bpf_object *own_programs; /* or NULL */
    struct loaded_code read;               /* when kallsyms was last read */
    struct loaded_code loaded;             /* at the last check */
    int64_t next_check_ns;                 /* 0 before the first lookup */
    int64_t read_ns;
    int64_t reload_interval_ns;
    struct frame unnamed_frame;
    struct frame_chain *unnamed;
};

static struct kernel_names *kernel_of(struct namer *namer)
{
    return (struct kernel_names *)namer;
}

static void submit(struct namer *namer)
{
    workers_submit(namer->symbolizer->workers, &namer->job, 0);
}

static bool prepare(struct namer *namer, struct worker_request *request)
{
    struct kernel_names *kernel = kernel_of(namer);

    fd_close(&kernel->kallsyms_fd);
    kernel->kallsyms_fd = open(namer->symbolizer->kallsyms_path, O_RDONLY | O_CLOEXEC);
    request->header = (struct request_header){.type = REQUEST_NAME_KERNEL, .key = namer->serial};
    request_add_fd(request, kernel->kallsyms_fd);
    return kernel->kallsyms_fd >= 0;
}

static bool review(struct namer *namer, const struct worker_reply *reply)
{
    uint64_t *was_hidden = &namer->symbolizer->counters[COUNT_KERNEL_HIDDEN];
    const bool hidden = (reply->flags & REPLY_HIDDEN) || reply->status == -ECANCELED;

    if (hidden && !*was_hidden)
        log_warning("/proc/kallsyms shows no addresses, so kernel frames will have no names; it "
                    "needs CAP_SYSLOG, and the sysctl kernel.kptr_restrict below 2");
    *was_hidden = hidden;
    fd_close(&kernel_of(namer)->kallsyms_fd);
    return false;
}

/* It has no address, which would tell every user of the store where the kernel lies in memory. */
static const struct frame unnamed_frame = {
    .name = "[kernel]", .module = "", .kind = FRAME_KERNEL, .flags = FRAME_UNNAMED};

static void finish(struct namer *namer, struct name_answer *answer)
{
    struct frame *frame = &answer->frames[0];

    if (answer->count == 0)
        *frame = unnamed_frame;
    else
        *frame = (struct frame){.name = frame->name,
                                .module = frame->file[0] ? frame->file : CORE_MODULE};
    frame->kind = FRAME_KERNEL;
    answer->count = 1;
}

static void idle(struct namer *namer)
{
}

static const struct namer_type namer_type = {submit, prepare, review, finish, idle};

struct kernel_names *kernel_names_new(struct symbolizer *symbolizer)
{
    struct kernel_names *kernel = g_new0(struct kernel_names, 1);

    namer_init(&kernel->namer, &namer_type, symbolizer);
    kernel->kallsyms_fd = -1;
    kernel->unnamed_frame = unnamed_frame;
    frame_finish(&kernel->unnamed_frame);
    kernel->unnamed = g_malloc0(sizeof(*kernel->unnamed) + sizeof(const struct frame *));
    kernel->unnamed->frames[kernel->unnamed->count++] = &kernel->unnamed_frame;
    return kernel;
}

void kernel_names_free(struct kernel_names *kernel)
{
    if (kernel)
        g_free(kernel->unnamed);
    g_free(kernel);
}

/* Hashes the loaded modules and BPF programs. In a module's line, "xfs 2011136 1 - Live
 * 0xffffffffc0a00000", the middle fields change with use, so only the name and the address
 * count. */
static struct loaded_code fingerprint_loaded_code(void)
{
    g_autoptr(FILE) modules = fopen("/proc/modules", "re");
    char line[1024];
    struct loaded_code code = {0};

    while (modules && fgets(line, sizeof(line), modules)) {
        const char *address = strstr(line, " 0x") ?: "";

        code.modules = XXH3_64bits_withSeed(line, strcspn(line, " "), code.modules);
        code.modules = XXH3_64bits_withSeed(address, strlen(address), code.modules);
    }
    for (__u32 id = 0; bpf_prog_get_next_id(id, &id) == 0;)
        code.programs = XXH3_64bits_withSeed(&id, sizeof(id), code.programs);
    return code;
}

static bool is_reload_due(struct kernel_names *kernel)
{
    const int64_t now_ns = clock_monotonic_ns();
    const bool is_first = kernel->next_check_ns == 0;

    if (now_ns < kernel->next_check_ns)
        return false;
    kernel->next_check_ns = now_ns + CHECK_INTERVAL_NS;
    kernel->loaded = fingerprint_loaded_code();
    if (is_first)
        kernel->read = kernel->loaded;
    if (kernel->loaded.modules == kernel->read.modules) {
        if (now_ns < kernel->read_ns + kernel->reload_interval_ns)
            return false;
        if (kernel->loaded.programs == kernel->read.programs) {
            kernel->reload_interval_ns = 0;
            return false;
        }
    }
    kernel->read = kernel->loaded;
    kernel->read_ns = now_ns;
    kernel->reload_interval_ns =
        CLAMP(2 * kernel->reload_interval_ns, MIN_RELOAD_INTERVAL_NS, MAX_RELOAD_INTERVAL_NS);
    return true;
}

void symbolizer_own_programs(struct symbolizer *symbolizer, const struct bpf_object *object)
{
    symbolizer->kernel->own_programs = object;
}

static bool stays_loaded(const struct kernel_names *kernel, const struct frame *frame)
{
    const size_t tag_end = strlen("bpf_prog_0123456789abcdef_");

    return strcmp(frame->module, CORE_MODULE) == 0 ||
           (kernel->own_programs && strlen(frame->name) > tag_end &&
            g_str_has_prefix(frame->name, "bpf_prog_") &&
            btf__find_by_name_kind(bpf_object__btf(kernel->own_programs), frame->name + tag_end,
                                   BTF_KIND_FUNC) > 0);
}

const struct frame_chain *symbolizer_name_kernel(struct symbolizer *symbolizer, uint64_t address)
{
    struct kernel_names *kernel = symbolizer->kernel;
    const struct frame_chain *chain = namer_lookup(&kernel->namer, address, 0, 0);
    const bool may_be_stale = chain && !stays_loaded(kernel, chain->frames[0]) &&
                              !symbolizer->counters[COUNT_KERNEL_HIDDEN];

    if ((may_be_stale || kernel->next_check_ns == 0) && is_reload_due(kernel)) {
        workers_release(symbolizer->workers, kernel->namer.serial);
        kernel->namer.serial = symbolizer_next_serial(symbolizer);
        return namer_lookup(&kernel->namer, address, 0, 0);
    }
    /* Until the next reading, the address may belong to a newer program. */
    if (may_be_stale && kernel->loaded.programs != kernel->read.programs &&
        g_str_equal(chain->frames[0]->module, BPF_MODULE))
        return kernel->unnamed;
    return chain;
}
