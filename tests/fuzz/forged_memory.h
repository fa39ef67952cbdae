/* Makes a fuzzer's input the memory of a profiled process, and runs a runtime's walker over it.
 * Each three bytes become a word: a pointer into that memory, or a number. So chains of pointers
 * lead somewhere. The reads go through this process's own /proc/PID/mem. */
#pragma once

#include <glib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/common/reader.h"
#include "unwind/host_walk.h"

#define FORGED_START UINT64_C(0x200000000000)

enum {
    FORGED_BYTES = 8192,
    FORGED_MAX_FRAMES = 32
};

static inline uint64_t forged_word(size_t index)
{
    return FORGED_START + sizeof(uint64_t) * index;
}

static inline const struct process_memory *forge_memory(const uint8_t *data, size_t size)
{
    static struct process_memory *memory;
    uint64_t *words = (uint64_t *)FORGED_START;

    if (!memory && (process_memory_open(getpid(), &memory) ||
                    mmap(words, FORGED_BYTES, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != words))
        abort();
    memset(words, 0, FORGED_BYTES);
    for (size_t i = 0; i < MIN(size / 3, FORGED_BYTES / sizeof(*words)); i++, data += 3) {
        uint64_t number = data[1] | data[2] << 8;
        const uint64_t choices[] = {
            forged_word(data[1]),
            number << (data[0] >> 2),
            number * UINT64_C(0x0001000100010001) >> (data[0] >> 2),
            i ? words[i - 1] ^ number << (data[0] >> 2) : 0,
        };

        words[i] = choices[data[0] % 4];
    }
    return memory;
}

static inline void forged_check_frame(struct frame_sink *sink, const struct frame *frame)
{
    g_assert(g_utf8_validate(frame->name, -1, NULL) && g_utf8_validate(frame->file, -1, NULL));
}

/* Walks with `layout` as the runtime's data, and names the first frames. */
static inline void forged_walk(const struct runtime *runtime, struct reader *reader,
                               const void *layout)
{
    static struct walk walk;
    struct walk_source source = {.memory = reader->memory};
    struct frame_sink sink = {forged_check_frame};

    source.runtime_data[runtime->id] = layout;
    walk.source = &source;
    walk.registers.thread_pointer = FORGED_START;
    walk.word_count = 0;
    walk.frame_count = WALK_MAX_FRAMES - FORGED_MAX_FRAMES;
    host_walk_interpreters(&walk, 1U << runtime->id);
    walk.source = NULL;
    for (size_t at = 0; at < walk.word_count; at += sizeof(struct walk_frame) / sizeof(uint64_t)) {
        struct walk_frame raw;

        memcpy(&raw, &walk.words[at], sizeof(raw));
        runtime->name_frame(reader, &raw, &sink);
    }
    reader_forget(reader);
}
