/* Looks in the running kernel's machine code for the deadlock that deadlock.h describes.
 *
 * With CONFIG_HARDENED_USERCOPY, each copy from user memory goes through __check_object_size().
 * Linux 5.19 made that call find_vmap_area(), which takes the lock. The fix, commit d319f344561d,
 * skips the call if the task's `pagefault_disabled` is set. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum usercopy_check {
    USERCOPY_UNREADABLE,
    USERCOPY_ABSENT,  /* built without CONFIG_HARDENED_USERCOPY */
    USERCOPY_NO_CALL, /* as before 5.19, unless find_vmap_area() was inlined */
    USERCOPY_LOCKS,
    USERCOPY_FIXED,
};

struct usercopy_code {
    uint16_t machine; /* EM_X86_64 or EM_AARCH64 */
    uint64_t address;
    const uint8_t *bytes;
    size_t size_bytes;
    uint64_t find_vmap_area;            /* its address, or 0 */
    uint32_t pagefault_disabled_offset; /* in struct task_struct */
};

/* Returns USERCOPY_NO_CALL, USERCOPY_LOCKS or USERCOPY_FIXED for one function. */
enum usercopy_check usercopy_classify(const struct usercopy_code *code);

/* Needs the addresses in /proc/kallsyms and the right to load BPF. Attaches nothing. */
enum usercopy_check usercopy_inspect_kernel(void);
