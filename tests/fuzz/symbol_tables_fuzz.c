/* The same bytes as .eh_frame, as .debug_frame, as kallsyms, and as a worker's reply. */
#include <elf.h>

#include "base/cleanup.h"
#include "symbols/namer.h"
#include "symbols/worker/fde.h"
#include "symbols/worker/kallsyms.h"

static void read_frames(const uint8_t *data, size_t size, bool eh_frame)
{
    g_autoptr(GArray) ranges = fde_parse(&(struct section_data){data, size, 0x1000}, eh_frame,
                                         size % 2 ? ELFCLASS32 : ELFCLASS64);

    for (guint i = 0; i < ranges->len; i++)
        g_assert(ranges_find(ranges, g_array_index(ranges, struct range, i).start));
}

static void read_kallsyms(const uint8_t *data, size_t size)
{
    g_autoptr(FILE) text = fmemopen((void *)data, size, "r");
    struct kallsyms *table = kallsyms_read(text);
    struct naming naming = {0};

    kallsyms_name(table, size, &naming);
    naming_clear(&naming);
    kallsyms_free(table);
}

static void read_reply(const uint8_t *data, size_t size)
{
    struct name_answer answer;

    for (struct cursor reply = cursor_over(data, size); !reply.failed;) {
        answer_read(&reply, &answer);
        for (size_t i = 0; i < answer.count; i++)
            g_free(frame_copy(&answer.frames[i]));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_frames(data, size, true);
    read_frames(data, size, false);
    read_kallsyms(data, size);
    read_reply(data, size);
    return 0;
}
