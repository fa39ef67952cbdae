/* The parts of a JVM that we read, under our own names. Each is an offset, a static's address or a
 * size, or JVM_ABSENT. Code chooses a layout by which of them exist, never by version. */
#pragma once

#include "runtime/hotspot/structs.h"

struct jvm_fields {
    /* The code cache */
    uint64_t code_heaps, code_heap;
    uint64_t list_length, list_capacity, list_data;
    uint64_t heap_memory, heap_segment_map, heap_segment_shift;
    uint64_t space_start, space_end, space_committed;
    uint64_t block_bytes, block_segments, block_used;
    uint64_t interpreter;
    uint64_t queue_buffer, queue_bytes;
    uint64_t call_stub_return;

    /* Blobs */
    uint64_t blob_name, blob_header_bytes, blob_frame_words, blob_frame_complete, blob_code,
        blob_code_end, blob_data_offset, blob_mutable_data, blob_relocation_bytes;
    uint64_t nmethod_bytes, nmethod_method, nmethod_compile_id, nmethod_level, nmethod_deopt,
        nmethod_deopt_handle, nmethod_original_pc, nmethod_metadata_offset, nmethod_sites_offset,
        nmethod_scopes, nmethod_dependencies_offset, nmethod_immutable_data,
        nmethod_immutable_bytes;
    uint64_t site_bytes, site_pc_offset, site_scope_offset;

    /* Methods and classes */
    uint64_t method_const_method;
    uint64_t const_method_bytes, const_method_pool, const_method_words, const_method_flags,
        const_method_code_bytes, const_method_name_index, const_method_signature_index;
    uint64_t pool_bytes, pool_holder, pool_source_index;
    uint64_t klass_name, klass_source_index, klass_layout, klass_pool, klass_fields,
        klass_field_stream;
    uint64_t symbol_length, symbol_body, symbol_hash, symbol_hash_and_count;

    /* Objects */
    uint64_t oop_base, oop_shift;
    uint64_t klass_base, klass_shift;
    uint64_t string_klass;
    uint64_t thread_klass;
    uint64_t z_load_shift;
    uint64_t java_heap, java_heap_collections;

    /* Threads */
    uint64_t thread_count;
    uint64_t first_thread;
    uint64_t thread_next, thread_list, thread_list_length, thread_list_threads, thread_object,
        thread_os_thread;
    uint64_t os_thread_id;
    uint64_t thread_allocated_bytes, thread_buffer;
    uint64_t buffer_start, buffer_top, buffer_end;

    /* Locks */
    uint64_t thread_pending_monitor, thread_owner_id, thread_stack_base, thread_stack_bytes,
        thread_lock_stack;
    uint64_t lock_stack_top, lock_stack_base;
    uint64_t monitor_object, monitor_owner;
    uint64_t klass_super;

    /* The JVM */
    uint64_t release;
    uint64_t perf_data_start, perf_data_top;
    uint64_t flags;
    uint64_t flag_count, flag_bytes, flag_name, flag_address;
};

/* Fails with the name of the first part that stacks cannot do without. */
int jvm_fields_find(const struct vm_structs *structs, struct jvm_fields *out, struct error *error);
