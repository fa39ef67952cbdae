/* Writes and reads the file of recording.h. */
#include "recording.h"

#include <xxhash.h>
#include <zstd.h>

#include "base/compress.h"
#include "bpf/records/records.h"
#include "process/procfs.h"

#define COMPRESSION_LEVEL 19

static size_t entry_bytes(size_t body_bytes)
{
    return sizeof(struct entry) + (body_bytes + 7) / 8 * 8;
}

static uint64_t hash_definitions(const char *header, uint64_t hash)
{
    g_autoptr(GRegex) filler = g_regex_new("/\\*.*?\\*/|\\s", G_REGEX_DOTALL, 0, NULL);
    /* Every struct, enum and constant but those of settings, which no recording holds. */
    g_autoptr(GRegex) definition =
        g_regex_new("^(struct|enum) (?!settings|cgroup_rule)\\w* ?\\{.*?^\\}|^#define \\w+ [^\\n]*",
                    G_REGEX_DOTALL | G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *text = NULL;

    if (!g_file_get_contents(header, &text, NULL, NULL))
        g_error("cannot read %s; run this from the top of the source tree", header);
    for (g_regex_match(definition, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *found = g_match_info_fetch(match, 0);
        g_autofree char *bare = g_regex_replace_literal(filler, found, -1, 0, "", 0, NULL);

        hash = XXH3_64bits_withSeed(bare, strlen(bare), hash);
    }
    return hash;
}

uint64_t recording_layout(void)
{
    static const char *const headers[] = {
        "bpf/records/records.h",   "bpf/records/stack_record.h",    "bpf/records/wait_record.h",
        "daemon/process/events.h", "tests/unit/replay/recording.h",
    };
    /* Those that they use from headers which change for other reasons. */
    const size_t sizes[] = {sizeof(struct process_key), sizeof(struct walk_registers),
                            sizeof(struct procfs_mapping)};
    uint64_t hash = XXH3_64bits(sizes, sizeof(sizes));

    for (size_t i = 0; i < G_N_ELEMENTS(headers); i++)
        hash = hash_definitions(headers[i], hash);
    return hash;
}

void *recording_add(GByteArray *recording, enum entry_type type, uint64_t time_ns, const void *body,
                    size_t size_bytes)
{
    static const uint8_t padding[8];
    struct entry entry = {type, size_bytes, time_ns};
    size_t body_offset = recording->len + sizeof(entry);

    g_byte_array_append(recording, (const uint8_t *)&entry, sizeof(entry));
    if (size_bytes)
        g_byte_array_append(recording, body, size_bytes);
    g_byte_array_append(recording, padding, entry_bytes(size_bytes) - sizeof(entry) - size_bytes);
    return recording->data + body_offset;
}

int recording_save(const GByteArray *recording, const char *path, struct error *error)
{
    size_t room_bytes = ZSTD_compressBound(recording->len);
    g_autofree char *packed = g_malloc(room_bytes);
    size_t size_bytes =
        ZSTD_compress(packed, room_bytes, recording->data, recording->len, COMPRESSION_LEVEL);

    if (ZSTD_isError(size_bytes) || !g_file_set_contents(path, packed, (gssize)size_bytes, NULL))
        return error_set(error, -EIO, "cannot write %s", path);
    return 0;
}

int recording_load(const char *path, GBytes **recording, struct error *error)
{
    char *contents;
    size_t size_bytes;

    if (!g_file_get_contents(path, &contents, &size_bytes, NULL))
        return error_set(error, -ENOENT, "cannot read %s; " RECORDING_REMEDY, path);

    g_autoptr(GBytes) packed = g_bytes_new_take(contents, size_bytes);
    g_autoptr(GBytes) plain = decompress_bytes(packed);
    const struct entry *first = recording_next(plain, NULL);

    if (!first || ((const struct recorded_settings *)first->body)->layout != recording_layout())
        return error_set(error, -ESTALE,
                         "the records' layout has changed since %s was made; " RECORDING_REMEDY,
                         path);
    *recording = g_steal_pointer(&plain);
    return 0;
}

const struct entry *recording_next(GBytes *recording, const struct entry *entry)
{
    size_t size_bytes;
    const uint8_t *start = g_bytes_get_data(recording, &size_bytes);
    size_t offset = entry ? (const uint8_t *)entry - start + entry_bytes(entry->size_bytes) : 0;

    return offset < size_bytes ? (const struct entry *)(start + offset) : NULL;
}
