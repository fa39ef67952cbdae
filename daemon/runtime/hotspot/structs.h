/* HotSpot's description of its own types, VMStructs, which it exports for debuggers. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "runtime/common/runtime.h"

#define JVM_ABSENT UINT64_MAX

struct vm_structs;

/* Returns -ENOENT if the file exports no VMStructs, and -EAGAIN while it is still being loaded. */
int vm_structs_read(const struct runtime_target *target, struct vm_structs **out,
                    struct error *error);
void vm_structs_free(struct vm_structs *structs);

/* For "Type::field", the field's offset, or its address if it is static. For "Type", the size. */
uint64_t vm_structs_find(const struct vm_structs *structs, const char *name);

typedef struct vm_structs VmStructs;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VmStructs, vm_structs_free)
