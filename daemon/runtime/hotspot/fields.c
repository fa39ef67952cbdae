/* Finds each field that we read in VMStructs, under any name that a JDK from 8 on has given it. */
#include "runtime/hotspot/fields.h"

#include <stddef.h>

struct field_names {
    size_t offset;
    bool is_required;
    const char *names[4];
};

#define REQUIRED(member, ...)                                                                      \
    {                                                                                              \
        offsetof(struct jvm_fields, member), true,                                                 \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define OPTIONAL(member, ...)                                                                      \
    {                                                                                              \
        offsetof(struct jvm_fields, member), false,                                                \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

static const struct field_names table[] = {
    OPTIONAL(code_heaps, "CodeCache::_heaps"),
    OPTIONAL(code_heap, "CodeCache::_heap"),
    REQUIRED(list_length, "GrowableArrayBase::_len", "GenericGrowableArray::_len"),
    OPTIONAL(list_capacity, "GrowableArrayBase::_capacity"),
    REQUIRED(list_data, "GrowableArray<int>::_data"),
    REQUIRED(heap_memory, "CodeHeap::_memory"),
    REQUIRED(heap_segment_map, "CodeHeap::_segmap"),
    REQUIRED(heap_segment_shift, "CodeHeap::_log2_segment_size"),
    REQUIRED(space_start, "VirtualSpace::_low_boundary"),
    REQUIRED(space_end, "VirtualSpace::_high_boundary"),
    REQUIRED(space_committed, "VirtualSpace::_high"),
    REQUIRED(block_bytes, "HeapBlock"),
    REQUIRED(block_segments, "HeapBlock::Header::_length"),
    REQUIRED(block_used, "HeapBlock::Header::_used"),
    REQUIRED(interpreter, "AbstractInterpreter::_code"),
    REQUIRED(queue_buffer, "StubQueue::_stub_buffer"),
    REQUIRED(queue_bytes, "StubQueue::_buffer_limit"),
    REQUIRED(call_stub_return, "StubRoutines::_call_stub_return_address"),

    REQUIRED(blob_name, "CodeBlob::_name"),
    REQUIRED(blob_header_bytes, "CodeBlob::_header_size"),
    REQUIRED(blob_frame_words, "CodeBlob::_frame_size"),
    REQUIRED(blob_frame_complete, "CodeBlob::_frame_complete_offset"),
    REQUIRED(blob_code, "CodeBlob::_code_begin", "CodeBlob::_code_offset"),
    OPTIONAL(blob_code_end, "CodeBlob::_code_end"),
    REQUIRED(blob_data_offset, "CodeBlob::_data_offset"),
    OPTIONAL(blob_mutable_data, "CodeBlob::_mutable_data"),
    OPTIONAL(blob_relocation_bytes, "CodeBlob::_relocation_size"),
    REQUIRED(nmethod_bytes, "nmethod"),
    REQUIRED(nmethod_method, "nmethod::_method", "CompiledMethod::_method"),
    REQUIRED(nmethod_compile_id, "nmethod::_compile_id"),
    REQUIRED(nmethod_level, "nmethod::_comp_level"),
    REQUIRED(nmethod_deopt, "CompiledMethod::_deopt_handler_begin", "nmethod::_deoptimize_offset",
             "nmethod::_deopt_handler_offset", "nmethod::_deopt_handler_entry_offset"),
    OPTIONAL(nmethod_deopt_handle, "CompiledMethod::_deopt_mh_handler_begin",
             "nmethod::_deoptimize_mh_offset", "nmethod::_deopt_mh_handler_offset"),
    REQUIRED(nmethod_original_pc, "nmethod::_orig_pc_offset"),
    OPTIONAL(nmethod_metadata_offset, "nmethod::_metadata_offset"),
    REQUIRED(nmethod_sites_offset, "nmethod::_scopes_pcs_offset"),
    REQUIRED(nmethod_scopes, "CompiledMethod::_scopes_data_begin", "nmethod::_scopes_data_offset"),
    OPTIONAL(nmethod_dependencies_offset, "nmethod::_dependencies_offset"),
    OPTIONAL(nmethod_immutable_data, "nmethod::_immutable_data"),
    OPTIONAL(nmethod_immutable_bytes, "nmethod::_immutable_data_size"),
    REQUIRED(site_bytes, "PcDesc"),
    REQUIRED(site_pc_offset, "PcDesc::_pc_offset"),
    REQUIRED(site_scope_offset, "PcDesc::_scope_decode_offset"),

    REQUIRED(method_const_method, "Method::_constMethod"),
    REQUIRED(const_method_bytes, "ConstMethod"),
    REQUIRED(const_method_pool, "ConstMethod::_constants"),
    REQUIRED(const_method_words, "ConstMethod::_constMethod_size"),
    REQUIRED(const_method_flags, "ConstMethod::_flags", "ConstMethod::_flags._flags"),
    REQUIRED(const_method_code_bytes, "ConstMethod::_code_size"),
    REQUIRED(const_method_name_index, "ConstMethod::_name_index"),
    REQUIRED(const_method_signature_index, "ConstMethod::_signature_index"),
    REQUIRED(pool_bytes, "ConstantPool"),
    REQUIRED(pool_holder, "ConstantPool::_pool_holder"),
    OPTIONAL(pool_source_index, "ConstantPool::_source_file_name_index"),
    REQUIRED(klass_name, "Klass::_name"),
    OPTIONAL(klass_source_index, "InstanceKlass::_source_file_name_index"),
    OPTIONAL(klass_layout, "Klass::_layout_helper"),
    OPTIONAL(klass_pool, "InstanceKlass::_constants"),
    OPTIONAL(klass_fields, "InstanceKlass::_fields"),
    OPTIONAL(klass_field_stream, "InstanceKlass::_fieldinfo_stream"),
    REQUIRED(symbol_length, "Symbol::_length"),
    REQUIRED(symbol_body, "Symbol::_body"),
    OPTIONAL(symbol_hash, "Symbol::_identity_hash"),
    OPTIONAL(symbol_hash_and_count, "Symbol::_hash_and_refcount"),

    OPTIONAL(oop_base, "CompressedOops::_base", "CompressedOops::_narrow_oop._base",
             "Universe::_narrow_oop._base"),
    OPTIONAL(oop_shift, "CompressedOops::_shift", "CompressedOops::_narrow_oop._shift",
             "Universe::_narrow_oop._shift"),
    OPTIONAL(klass_base, "CompressedKlassPointers::_base",
             "CompressedKlassPointers::_narrow_klass._base", "Universe::_narrow_klass._base"),
    OPTIONAL(klass_shift, "CompressedKlassPointers::_shift",
             "CompressedKlassPointers::_narrow_klass._shift", "Universe::_narrow_klass._shift"),
    OPTIONAL(string_klass, "vmClasses::_klasses[static_cast<int>(vmClassID::String_klass_knum)]",
             "SystemDictionary::_well_known_klasses[SystemDictionary::String_klass_knum]"),
    OPTIONAL(thread_klass, "vmClasses::_klasses[static_cast<int>(vmClassID::Thread_klass_knum)]",
             "SystemDictionary::_well_known_klasses[SystemDictionary::Thread_klass_knum]"),
    OPTIONAL(z_load_shift, "ZGlobalsForVMStructs::_ZPointerLoadShift"),
    OPTIONAL(java_heap, "Universe::_collectedHeap"),
    OPTIONAL(java_heap_collections, "CollectedHeap::_total_collections"),

    REQUIRED(thread_count, "Threads::_number_of_threads"),
    OPTIONAL(first_thread, "Threads::_thread_list"),
    OPTIONAL(thread_next, "JavaThread::_next"),
    OPTIONAL(thread_list, "ThreadsSMRSupport::_java_thread_list"),
    OPTIONAL(thread_list_length, "ThreadsList::_length"),
    OPTIONAL(thread_list_threads, "ThreadsList::_threads"),
    OPTIONAL(thread_object, "JavaThread::_threadObj"),
    OPTIONAL(thread_os_thread, "JavaThread::_osthread", "Thread::_osthread"),
    OPTIONAL(os_thread_id, "OSThread::_thread_id"),
    OPTIONAL(thread_allocated_bytes, "Thread::_allocated_bytes"),
    OPTIONAL(thread_buffer, "Thread::_tlab"),
    OPTIONAL(buffer_start, "ThreadLocalAllocBuffer::_start"),
    OPTIONAL(buffer_top, "ThreadLocalAllocBuffer::_top"),
    OPTIONAL(buffer_end, "ThreadLocalAllocBuffer::_end"),

    OPTIONAL(thread_pending_monitor, "JavaThread::_current_pending_monitor",
             "Thread::_current_pending_monitor"),
    OPTIONAL(thread_owner_id, "JavaThread::_monitor_owner_id"),
    OPTIONAL(thread_stack_base, "JavaThread::_stack_base", "Thread::_stack_base"),
    OPTIONAL(thread_stack_bytes, "JavaThread::_stack_size", "Thread::_stack_size"),
    OPTIONAL(thread_lock_stack, "JavaThread::_lock_stack"),
    OPTIONAL(lock_stack_top, "LockStack::_top"),
    OPTIONAL(lock_stack_base, "LockStack::_base[0]"),
    OPTIONAL(monitor_object, "ObjectMonitor::_object"),
    OPTIONAL(monitor_owner, "ObjectMonitor::_owner"),
    OPTIONAL(klass_super, "Klass::_super"),

    REQUIRED(release, "Abstract_VM_Version::_s_vm_release"),
    OPTIONAL(perf_data_start, "PerfMemory::_start"),
    OPTIONAL(perf_data_top, "PerfMemory::_top"),
    REQUIRED(flags, "JVMFlag::flags", "Flag::flags"),
    REQUIRED(flag_count, "JVMFlag::numFlags", "Flag::numFlags"),
    REQUIRED(flag_bytes, "JVMFlag", "Flag"),
    REQUIRED(flag_name, "JVMFlag::_name", "Flag::_name"),
    REQUIRED(flag_address, "JVMFlag::_addr", "Flag::_addr"),
};

G_STATIC_ASSERT(G_N_ELEMENTS(table) == sizeof(struct jvm_fields) / sizeof(uint64_t));

int jvm_fields_find(const struct vm_structs *structs, struct jvm_fields *out, struct error *error)
{
    for (const struct field_names *field = table; field < table + G_N_ELEMENTS(table); field++) {
        uint64_t value = JVM_ABSENT;

        for (size_t i = 0; i < G_N_ELEMENTS(field->names) && field->names[i]; i++) {
            if (value == JVM_ABSENT)
                value = vm_structs_find(structs, field->names[i]);
        }
        if (value == JVM_ABSENT && field->is_required)
            return error_set(error, -ENOTSUP, "this JVM's VMStructs lack %s", field->names[0]);
        G_STRUCT_MEMBER(uint64_t, out, field->offset) = value;
    }
    return 0;
}
