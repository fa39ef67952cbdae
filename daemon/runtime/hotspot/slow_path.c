/* Finds the fast and slow path of each allocation in compiled code. C1 and C2 both allocate by `cmp
 * REGISTER, [r15 + buffer_end]` and an unsigned branch, which may lead to either path. */
#include "runtime/hotspot/slow_path.h"

enum {
    REX_WIDE_R15 = 0x49, /* bit 2 belongs to the register */
    CMP = 0x3b,
    AT_R15_NEAR = 0x47, /* bits 3 to 5 belong to the register */
    AT_R15_FAR = 0x87,
    JB_SHORT = 0x72,
    JB = 0x820f,
    OR_EQUAL = 4, /* with these two bits of the condition, `jb` is also `jbe`, `jae` and `ja` */
    NEGATED = 1,
};

enum {
    MAX_GAP_BYTES = 48,       /* the scheduler may put spills and padding before the branch */
    MAX_FAST_PATH_BYTES = 512 /* up to the probe, with the object's initialization */
};

static bool read_comparison(struct cursor *code, uint32_t buffer_end)
{
    if ((cursor_u8(code) & ~4U) != REX_WIDE_R15 || cursor_u8(code) != CMP)
        return false;

    unsigned operand = cursor_u8(code) & ~0x38U;

    return (operand == AT_R15_NEAR && cursor_u8(code) == buffer_end) ||
           (operand == AT_R15_FAR && cursor_u32(code) == buffer_end);
}

static bool read_branch(struct cursor code, bool may_be_short, struct allocation_paths *paths)
{
    unsigned first = cursor_u8(&code);
    bool is_short = may_be_short && (first & ~(OR_EQUAL | NEGATED)) == JB_SHORT;
    unsigned condition = is_short ? first : cursor_u8(&code);

    if (!is_short && (first | (condition & ~(OR_EQUAL | NEGATED)) << 8) != JB)
        return false;

    uint32_t distance = is_short ? (uint32_t)(int8_t)cursor_u8(&code) : cursor_u32(&code);
    uint32_t next = code.position;

    *paths = condition & NEGATED ? (struct allocation_paths){next, next + distance}
                                 : (struct allocation_paths){next + distance, next};
    return !code.failed;
}

GArray *slow_paths_list(struct cursor code, uint32_t buffer_end)
{
    GArray *list = g_array_new(false, false, sizeof(struct allocation_paths));

    for (; cursor_remaining(&code); cursor_u8(&code)) {
        struct cursor after = code;
        struct allocation_paths paths;

        if (!read_comparison(&after, buffer_end))
            continue;
        /* A one-byte opcode matches by chance too often, so a short branch is accepted only right
         * after the comparison. */
        for (int gap = 0; gap <= MAX_GAP_BYTES; gap++, cursor_u8(&after)) {
            if (read_branch(after, gap == 0, &paths)) {
                g_array_append_val(list, paths);
                break;
            }
        }
    }
    return list;
}

uint64_t slow_paths_find(const GArray *paths, uint64_t offset)
{
    uint64_t nearest = MAX_FAST_PATH_BYTES;
    uint64_t slow = offset;

    for (guint i = 0; i < paths->len; i++) {
        struct allocation_paths one = g_array_index(paths, struct allocation_paths, i);

        if (offset - one.fast < nearest) {
            nearest = offset - one.fast;
            slow = one.slow;
        }
    }
    return slow;
}
