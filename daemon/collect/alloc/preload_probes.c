/* Attaches to the library's two USDTs in every process that maps the file. */
#include "collect/alloc/preload_probes.h"

#include "collect/kernel/programs.h"

static struct bpf_link *attach(const struct collector_bpf *bpf, const char *path, unsigned slot,
                               struct probe_site site)
{
    site.cookie.target = slot;

    LIBBPF_OPTS(bpf_usdt_opts, options, .usdt_cookie = site.cookie.whole);

    return bpf_program__attach_usdt(bpf->progs.on_alloc_usdt, -1, path, BLOCKS_PROVIDER, site.usdt,
                                    &options);
}

int preload_probes_attach(struct preload_probes *probes, struct prober_shared *shared,
                          unsigned slot, const char *path, struct error *error)
{
    struct collector_bpf *bpf = shared->bpf;

    bpf->bss->alloc_targets[slot] = (struct alloc_target){
        .pid = ALLOC_ANY_PID,
        .window = g_atomic_int_add(&shared->windows, 1) + 1,
        .allowance = PROBER_KEEN_ALLOWANCE,
    };
    probes->free = attach(bpf, path, slot, probe_site_block_freed);
    probes->alloc = probes->free ? attach(bpf, path, slot, probe_site_block_sampled) : NULL;
    if (!probes->alloc)
        return error_set(error, error_from_errno(),
                         "cannot attach probes to %s (%m); that needs a kernel with uprobes", path);
    return 0;
}

void preload_probes_detach(struct preload_probes *probes)
{
    g_clear_pointer(&probes->alloc, bpf_link__destroy);
    g_clear_pointer(&probes->free, bpf_link__destroy);
}
