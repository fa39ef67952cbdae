/* Parses perf maps and jitdumps. The formats are those of Linux's
 * tools/perf/Documentation/jit-interface.txt and jitdump-specification.txt. */
#include "symbols/worker/jit_log.h"

#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "symbols/worker/code_map.h"

enum {
    MAX_RANGES = 256 * 1024,
    MAX_BACKLOG_BYTES = 64 * 1024 * 1024,
    PIECE_BYTES = 64 * 1024,
    TAIL_BYTES = 256,
    DUMP_MAGIC = 0x4a695444,
    DUMP_HEADER_BYTES = 40,
    DUMP_CYCLE_COUNTER_FLAG = 1,
    RECORD_CODE_LOAD = 0,
    RECORD_CODE_MOVE = 1,
    RECORD_PREFIX_BYTES = 16,
    RECORD_LOAD_BYTES = 56, /* up to the name */
    RECORD_MOVE_BYTES = 64,
};

struct jit_log {
    struct code_map *map;
    uint64_t offset;    /* of the first byte not yet used */
    uint64_t tail_hash; /* of the bytes just before `offset`, to detect a rewritten file */
    bool is_dump;
    bool has_times;
    bool inside_line; /* skip to the next newline */
};

struct jit_log *jit_log_new(bool is_dump)
{
    struct jit_log *log = g_new(struct jit_log, 1);

    *log = (struct jit_log){.map = code_map_new(MAX_RANGES), .is_dump = is_dump};
    return log;
}

void jit_log_free(struct jit_log *log)
{
    code_map_free(log->map);
    g_free(log);
}

static struct cursor read_at(int fd, void *buffer, size_t size_bytes, uint64_t offset)
{
    const ssize_t length = pread(fd, buffer, size_bytes, (off_t)offset);

    return cursor_over(buffer, MAX(length, 0));
}

/* Reads a hexadecimal number and the blanks around it. The line ends in a newline. */
static bool read_field(const char **position, uint64_t *value)
{
    const char *start = *position + strspn(*position, " \t");
    char *end;

    if (!g_ascii_isxdigit(*start))
        return false;
    *value = g_ascii_strtoull(start, &end, 16);
    *position = end + strspn(end, " \t");
    return *position > end;
}

/* "7f2b4c001000 1a0 name, to the end of the line" */
static void add_line(struct jit_log *log, const char *line)
{
    const char *name = line;
    uint64_t start, size_bytes;

    if (log->offset == 0 && !strncmp(line, "\xef\xbb\xbf", 3))
        name += 3;
    if (read_field(&name, &start) && read_field(&name, &size_bytes))
        code_map_add(log->map,
                     (struct jit_range){start, start + size_bytes, log->offset + (name - line)});
}

static void follow_text(struct jit_log *log, int fd, uint64_t size_bytes)
{
    char piece[PIECE_BYTES];

    /* Too far behind: skip to the file's end. The skipped lines may override any that were read, so
     * those are dropped. */
    if (size_bytes > log->offset + MAX_BACKLOG_BYTES) {
        code_map_clear(log->map);
        log->offset = size_bytes - MAX_BACKLOG_BYTES;
        log->inside_line = true;
    }
    while (log->offset < size_bytes) {
        const size_t length = read_at(fd, piece, sizeof(piece), log->offset).size;
        const char *line = piece;

        for (const char *end; (end = memchr(line, '\n', piece + length - line)); line = end + 1) {
            if (!log->inside_line)
                add_line(log, line);
            log->inside_line = false;
            log->offset += end + 1 - line;
        }
        if (length < sizeof(piece))
            return;
        if (line == piece) {
            log->offset += length;
            log->inside_line = true;
        }
    }
}

static bool read_dump_header(struct jit_log *log, int fd)
{
    uint8_t bytes[DUMP_HEADER_BYTES];
    struct cursor header = read_at(fd, bytes, sizeof(bytes), 0);
    const uint32_t magic = cursor_u32(&header);

    cursor_u32(&header); /* version */

    const uint32_t header_bytes = cursor_u32(&header);

    cursor_bytes(&header, 20); /* machine, padding, PID, time */
    log->has_times = !(cursor_u64(&header) & DUMP_CYCLE_COUNTER_FLAG);
    if (header.failed || magic != DUMP_MAGIC || header_bytes < DUMP_HEADER_BYTES)
        return false;
    log->offset = header_bytes;
    return true;
}

static void add_record(struct jit_log *log, uint32_t type, struct cursor *record)
{
    cursor_bytes(record, 16); /* PID, thread, mapping */

    const uint64_t from = type == RECORD_CODE_MOVE ? cursor_u64(record) : 0;
    const uint64_t start = cursor_u64(record);
    const uint64_t end = start + cursor_u64(record);
    const struct jit_range *moved = from ? code_map_find(log->map, from) : NULL;

    if (!record->failed && type == RECORD_CODE_LOAD)
        code_map_add(log->map, (struct jit_range){start, end, log->offset + RECORD_LOAD_BYTES});
    else if (!record->failed && moved)
        code_map_add(log->map, (struct jit_range){start, end, moved->name_offset});
}

static void follow_dump(struct jit_log *log, int fd, uint64_t size_bytes, uint64_t until_ns)
{
    /* A time beyond this one must come from another clock, and is ignored. */
    const uint64_t horizon_ns = clock_monotonic_ns() + NS_PER_MINUTE;

    if (log->offset == 0 && !read_dump_header(log, fd))
        return;
    while (log->offset < size_bytes) {
        uint8_t bytes[RECORD_MOVE_BYTES];
        struct cursor record = read_at(fd, bytes, sizeof(bytes), log->offset);
        const uint32_t type = cursor_u32(&record);
        const uint32_t record_bytes = cursor_u32(&record);
        const uint64_t time_ns = cursor_u64(&record);

        if (record.failed || record_bytes < RECORD_PREFIX_BYTES ||
            record_bytes > size_bytes - log->offset ||
            (log->has_times && time_ns > until_ns && time_ns < horizon_ns))
            return;
        record.size = MIN(record.size, record_bytes);
        add_record(log, type, &record);
        log->offset += record_bytes;
    }
}

static uint64_t hash_tail(const struct jit_log *log, int fd)
{
    uint8_t bytes[TAIL_BYTES];
    const size_t length = MIN(log->offset, sizeof(bytes));

    return XXH3_64bits(bytes, read_at(fd, bytes, length, log->offset - length).size);
}

void jit_log_follow(struct jit_log *log, int fd, uint64_t until_ns)
{
    struct stat status;

    if (fstat(fd, &status) < 0)
        return;
    if (log->offset > 0 && hash_tail(log, fd) != log->tail_hash) {
        code_map_clear(log->map);
        log->offset = 0;
        log->inside_line = false;
    }
    if (log->is_dump)
        follow_dump(log, fd, status.st_size, until_ns);
    else
        follow_text(log, fd, status.st_size);
    log->tail_hash = hash_tail(log, fd);
}

void jit_log_name(const struct jit_log *log, int fd, uint64_t address, struct naming *out)
{
    const struct jit_range *range = code_map_find(log->map, address);
    char name[PROTOCOL_MAX_NAME_BYTES + 1];

    if (!range)
        return;
    name[read_at(fd, name, sizeof(name) - 1, range->name_offset).size] = '\0';
    name[strcspn(name, "\r\n")] = '\0';
    if (!name[0])
        return;
    naming_push(out, g_strdup(name));
    out->function_start = range->start;
    out->function_end = range->end;
}
