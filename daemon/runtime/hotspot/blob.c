/* Reads blobs' headers and debug information. JDK 23 moved the scopes out of the blob, and JDK 25
 * the metadata. */
#include "runtime/hotspot/blob.h"

#include "runtime/hotspot/slow_path.h"

static uint64_t read_u32(const struct jvm *jvm, uint64_t blob, uint64_t field)
{
    return jvm_read(jvm, blob, field, 4);
}

/* A field that is a pointer in some releases, and an offset from `base` in the others. */
static uint64_t read_address(const struct jvm *jvm, uint64_t blob, uint64_t field, uint64_t base)
{
    if (jvm->layout.has_code_pointers)
        return jvm_pointer(jvm, blob, field);
    return base + read_u32(jvm, blob, field);
}

static struct code_blob read_blob(const struct jvm *jvm, uint64_t address)
{
    const struct jvm_fields *at = &jvm->at;

    return (struct code_blob){
        .address = address,
        .code_start = read_address(jvm, address, at->blob_code, address),
        .code_end = jvm_pointer(jvm, address, at->blob_code_end)
                        ?: address + read_u32(jvm, address, at->blob_data_offset),
        .name = jvm_pointer(jvm, address, at->blob_name),
        .compile_id = read_u32(jvm, address, at->nmethod_compile_id),
        .is_nmethod = jvm_read(jvm, address, at->blob_header_bytes, 2) == at->nmethod_bytes,
    };
}

void code_cache_visit(const struct jvm *jvm, void (*visit)(const struct code_blob *, void *data),
                      void *data)
{
    const struct jvm_fields *at = &jvm->at;

    for (size_t i = 0; i < HOTSPOT_MAX_HEAPS && jvm->heaps[i]; i++) {
        const struct hotspot_heap *heap = &jvm->layout.heaps[i];
        uint64_t committed = jvm_pointer(jvm, jvm->heaps[i], at->heap_memory + at->space_committed);
        uint64_t end = MIN(committed, heap->end);

        for (uint64_t block = heap->start; block < end;) {
            uint64_t bytes = read_u32(jvm, block, at->block_segments) << jvm->layout.segment_shift;

            if (!bytes)
                break;
            if (jvm_read(jvm, block, at->block_used, 1)) {
                struct code_blob blob = read_blob(jvm, block + at->block_bytes);

                if (block < blob.code_start && blob.code_start < blob.code_end &&
                    blob.code_end <= block + bytes)
                    visit(&blob, data);
            }
            block += bytes;
        }
    }
}

static bool begins_used_block(const struct jvm *jvm, uint64_t blob)
{
    uint64_t block = blob - jvm->at.block_bytes;

    for (size_t i = 0; i < HOTSPOT_MAX_HEAPS; i++) {
        const struct hotspot_heap *heap = &jvm->layout.heaps[i];
        uint64_t segment = (block - heap->start) >> jvm->layout.segment_shift;

        /* A freed block that was merged into its neighbour may keep its header. */
        if (heap->start <= block && block < heap->end)
            return !jvm_read(jvm, heap->segment_map, segment, 1) &&
                   jvm_read(jvm, block, jvm->at.block_used, 1);
    }
    return false;
}

bool nmethod_is_alive(const struct jvm *jvm, const struct nmethod *nmethod)
{
    return nmethod->method &&
           jvm_pointer(jvm, nmethod->address, jvm->at.nmethod_method) == nmethod->method &&
           read_u32(jvm, nmethod->address, jvm->at.nmethod_compile_id) == nmethod->compile_id &&
           begins_used_block(jvm, nmethod->address);
}

static uint64_t find_metadata(const struct jvm *jvm, uint64_t blob)
{
    const struct jvm_fields *at = &jvm->at;

    if (at->blob_mutable_data != JVM_ABSENT)
        return jvm_pointer(jvm, blob, at->blob_mutable_data) +
               read_u32(jvm, blob, at->blob_relocation_bytes);
    if (at->nmethod_immutable_data != JVM_ABSENT)
        return blob + read_u32(jvm, blob, at->blob_data_offset) +
               jvm_read(jvm, blob, at->nmethod_metadata_offset, 2);
    return blob + read_u32(jvm, blob, at->nmethod_metadata_offset);
}

static struct scope_table read_scopes(const struct jvm *jvm, uint64_t blob)
{
    const struct jvm_fields *at = &jvm->at;
    bool is_outside = at->nmethod_immutable_data != JVM_ABSENT;
    uint64_t base = is_outside ? jvm_pointer(jvm, blob, at->nmethod_immutable_data) : blob;
    uint64_t sites_start = base + read_u32(jvm, blob, at->nmethod_sites_offset);
    uint64_t scopes_start = read_address(jvm, blob, at->nmethod_scopes, base);
    uint64_t end =
        base + read_u32(jvm, blob,
                        is_outside ? at->nmethod_immutable_bytes : at->nmethod_dependencies_offset);
    /* The two are adjacent, in either order. */
    g_autoptr(GBytes) sites = jvm_copy(jvm, sites_start, is_outside ? scopes_start : end);
    g_autoptr(GBytes) scopes = jvm_copy(jvm, scopes_start, is_outside ? end : sites_start);

    return scope_table_decode(&(struct scope_source){
        .descriptors = stream_over(sites),
        .scopes = stream_over(scopes),
        .descriptor_bytes = at->site_bytes,
        .pc_field = at->site_pc_offset,
        .scope_field = at->site_scope_offset,
        .avoids_zero_bytes = jvm->avoids_zero_bytes,
    });
}

static GArray *read_slow_paths(const struct jvm *jvm, uint64_t address)
{
    if (!jvm->flags.allocation_probes || jvm->flags.debug_non_safepoints)
        return NULL;

    struct code_blob blob = read_blob(jvm, address);
    g_autoptr(GBytes) code = jvm_copy(jvm, blob.code_start, blob.code_end);

    return slow_paths_list(stream_over(code), jvm->at.thread_buffer + jvm->at.buffer_end);
}

bool nmethod_read(const struct jvm *jvm, uint64_t address, uint32_t compile_id, struct nmethod *out)
{
    if (read_u32(jvm, address, jvm->at.nmethod_compile_id) != compile_id)
        return false;
    *out = (struct nmethod){
        .address = address,
        .method = jvm_pointer(jvm, address, jvm->at.nmethod_method),
        .metadata = find_metadata(jvm, address),
        .compile_id = compile_id,
        .level = jvm_read(jvm, address, jvm->at.nmethod_level, 1),
        .table = read_scopes(jvm, address),
        .slow_paths = read_slow_paths(jvm, address),
    };
    if (nmethod_is_alive(jvm, out))
        return true;
    nmethod_clear(out);
    return false;
}

void nmethod_clear(struct nmethod *nmethod)
{
    scope_table_clear(&nmethod->table);
    g_clear_pointer(&nmethod->slow_paths, g_array_unref);
}

uint64_t nmethod_method(const struct jvm *jvm, const struct nmethod *nmethod, uint32_t index)
{
    return index ? jvm_pointer(jvm, nmethod->metadata, (index - 1) * sizeof(uint64_t))
                 : nmethod->method;
}
