/* A Java method's names and source lines, copied out of the JVM. */
#pragma once

#include "runtime/hotspot/jvm.h"

struct java_method {
    uint32_t fingerprint;
    char *class_name; /* "java/util/HashMap", without a hidden class's address */
    char *name;       /* "put" */
    char *full_name;  /* "java.util.HashMap.put" */
    char *signature;
    char *source_file; /* "HashMap.java", or NULL */
    GArray *lines;     /* of struct line_entry */
    uint32_t first_line;
};

/* The fingerprint of the Method that is now at `address`, or 0. */
uint32_t java_method_fingerprint(const struct jvm *jvm, uint64_t address);

/* Returns NULL unless a Method with this fingerprint is at `address` all through the read. */
struct java_method *java_method_read(const struct jvm *jvm, uint64_t address, uint32_t fingerprint);
void java_method_free(struct java_method *method);

size_t java_method_bytes(const struct java_method *method);

typedef struct java_method JavaMethod;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JavaMethod, java_method_free)
