/* Reads objects on the Java heap. The garbage collector may move them at any moment. */
#pragma once

#include "runtime/hotspot/jvm.h"

enum {
    JAVA_COMPACT_KLASS_SHIFT = 42 /* in a compact header */
};

/* The offsets of fields in Java objects, or JVM_ABSENT. */
struct java_offsets {
    uint64_t thread_name;
    uint64_t string_value;
    uint64_t string_coder; /* JDK 8 has none */
};

/* Of a field that the class itself declares, or JVM_ABSENT. */
uint64_t java_field_offset(const struct jvm *jvm, uint64_t klass, const char *name);

/* The object that a field of another refers to, or 0. */
uint64_t java_reference(const struct jvm *jvm, uint64_t object, uint64_t offset);

/* The object that a field of one of the JVM's own structures refers to, or 0. */
uint64_t java_held_object(const struct jvm *jvm, uint64_t base, uint64_t offset);

uint64_t java_klass(const struct jvm *jvm, uint64_t object);
uint64_t java_klass_of_header(const struct jvm *jvm, const uint64_t header[2]);

struct java_offsets java_offsets_find(const struct jvm *jvm);

/* The name of a JavaThread's java.lang.Thread as valid UTF-8, for g_free(), or NULL. */
char *java_thread_read_name(const struct jvm *jvm, const struct java_offsets *offsets,
                            uint64_t thread);
