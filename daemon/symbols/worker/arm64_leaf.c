/* Scans a function's instructions for signs of a frame. A function may change x29 or x30 only after
 * it has saved them, for which it must first move SP. So it is enough to look for calls and for the
 * instructions that write SP. */
#include "symbols/worker/arm64_leaf.h"

#include <glib.h>
#include <string.h>

#define RET 0xd65f03c0U

static const struct {
    uint32_t mask;
    uint32_t bits;
} framing[] = {
    {0xfc000000, 0x94000000}, /* bl */
    {0xfeff0000, 0xd63f0000}, /* blr, with or without authentication */
    {0xbf80001f, 0x9100001f}, /* add or sub sp, Xn, #N */
    {0xbfe0001f, 0x8b20001f}, /* add or sub sp, Xn, Xm */
    {0x3a8003e0, 0x288003e0}, /* stp or ldp at sp, with write-back */
    {0x3b2007e0, 0x380007e0}, /* str or ldr at sp, with write-back */
};

bool arm64_is_leaf(const uint8_t *code, size_t size_bytes)
{
    bool returns = false;

    for (size_t at = 0; at + sizeof(uint32_t) <= size_bytes; at += sizeof(uint32_t)) {
        uint32_t instruction;

        memcpy(&instruction, code + at, sizeof(instruction));
        for (size_t i = 0; i < G_N_ELEMENTS(framing); i++)
            if ((instruction & framing[i].mask) == framing[i].bits)
                return false;
        returns |= instruction == RET;
    }
    return returns;
}
