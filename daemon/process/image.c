/* Keeps an image's mappings: a sorted array of live ones, and a short list of replaced ones. */
#include "process/image.h"

#include <string.h>

enum {
    USUAL_MAPPINGS = 4, /* the program, its loader, the vDSO and libc */
    HUGE_PAGE_BYTES = 2 << 20
};

size_t image_path_length(const char *path)
{
    static const char mark[] = " (deleted)";

    return strlen(path) - (g_str_has_suffix(path, mark) ? strlen(mark) : 0);
}

static bool has_file(const struct procfs_mapping *mapping)
{
    return mapping->inode || strcmp(mapping->path, VDSO_PATH) == 0;
}

static uint64_t base_of(const struct procfs_mapping *mapping)
{
    return mapping->start - (mapping->inode ? mapping->file_offset : 0);
}

static struct mapped_file *mapped_file_new(const struct procfs_mapping *mapping, uint64_t time_ns)
{
    size_t length = image_path_length(mapping->path);
    struct mapped_file *file = g_malloc(sizeof(*file) + length + 1);

    *file =
        (struct mapped_file){1, mapping->device, mapping->inode, time_ns, base_of(mapping), NULL};
    g_strlcpy(file->path, mapping->path, length + 1);
    return file;
}

struct mapped_file *mapped_file_ref(struct mapped_file *file)
{
    if (file)
        file->references++;
    return file;
}

void mapped_file_unref(struct mapped_file *file)
{
    if (file && --file->references == 0)
        g_free(file);
}

static void clear_mapping(void *mapping)
{
    mapped_file_unref(((struct mapping *)mapping)->file);
}

static GArray *mappings_new(guint reserved)
{
    GArray *mappings = g_array_sized_new(FALSE, FALSE, sizeof(struct mapping), reserved);

    g_array_set_clear_func(mappings, clear_mapping);
    return mappings;
}

static struct mapping *mapping_at(const GArray *mappings, guint index)
{
    return &g_array_index(mappings, struct mapping, index);
}

static void insert(GArray *mappings, guint index, struct mapping mapping)
{
    mapped_file_ref(mapping.file);
    g_array_insert_val(mappings, index, mapping);
}

struct image *image_new(pid_t pid, uint64_t begun_ns)
{
    struct image *image = g_new(struct image, 1);

    *image = (struct image){
        .references = 1,
        .pid = pid,
        .begun_ns = begun_ns,
        .mappings = mappings_new(USUAL_MAPPINGS),
        .retired = mappings_new(0),
    };
    return image;
}

struct image *image_ref(struct image *image)
{
    image->references++;
    return image;
}

void image_unref(struct image *image)
{
    while (image && --image->references == 0) {
        struct image *donor = image->donor;

        g_array_unref(image->mappings);
        g_array_unref(image->retired);
        g_free(image->name);
        g_free(image->parent_name);
        g_free(image->exe);
        g_free(image);
        image = donor;
    }
}

/* The index of the first mapping that ends above `address`. */
static guint search(const GArray *mappings, uint64_t address)
{
    guint low = 0;

    for (guint high = mappings->len; low < high;) {
        guint middle = low + (high - low) / 2;

        if (mapping_at(mappings, middle)->end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const struct mapping *first_overlap(const struct image *image, uint64_t start, uint64_t end)
{
    guint index = search(image->mappings, start);

    if (index == image->mappings->len || mapping_at(image->mappings, index)->start >= end)
        return NULL;
    return mapping_at(image->mappings, index);
}

/* Takes the range of `fresh` out of the live mapping at `index`. */
static void cut(struct image *image, guint index, struct mapping *fresh)
{
    struct mapping old = *mapping_at(image->mappings, index);
    struct mapping part = old;

    part.until_ns = fresh->since_ns;
    if (old.file || fresh->file) {
        fresh->replaces = true;
        if (image->retired->len == IMAGE_MAX_RETIRED)
            g_array_remove_index(image->retired, 0);
        insert(image->retired, image->retired->len, part);
    } else {
        /* A JIT that changes the protection of its code has not replaced it. */
        fresh->since_ns = MIN(fresh->since_ns, old.since_ns);
    }
    part = old;
    part.start = fresh->end;
    if (part.start < part.end)
        insert(image->mappings, index + 1, part);
    if (old.start < fresh->start)
        mapping_at(image->mappings, index)->end = fresh->start;
    else
        g_array_remove_index(image->mappings, index);
}

static bool is_known(const struct image *image, const struct procfs_mapping *mapping)
{
    const struct mapping *known = first_overlap(image, mapping->start, mapping->end);

    if (!known || known->start > mapping->start || known->end < mapping->end)
        return false;
    if (!known->file || !has_file(mapping))
        return !known->file && !has_file(mapping);
    return known->file->inode == mapping->inode && known->file->base == base_of(mapping);
}

/* The mapping of a file that this one may be a copy of: programs move their code to huge pages by
 * mapping anonymous memory over it. */
static const struct mapping *find_original(const struct image *image,
                                           const struct procfs_mapping *mapping)
{
    const struct mapping *old =
        procfs_is_anonymous(mapping) ? first_overlap(image, mapping->start, mapping->end) : NULL;

    if (!old || !old->file || !old->file->inode || old->file->inode == mapping->inode)
        return NULL;
    return mapping->start + HUGE_PAGE_BYTES > old->start &&
                   mapping->end < old->end + HUGE_PAGE_BYTES
               ? old
               : NULL;
}

void image_map(struct image *image, const struct procfs_mapping *mapping, uint64_t time_ns)
{
    const struct mapping *original = find_original(image, mapping);

    if (mapping->start >= mapping->end || (!has_file(mapping) && is_known(image, mapping)))
        return;
    /* A program cannot be unloaded, so this is still its code. A library may have made room for a
     * JIT, and only /proc can tell whether the rest of it is still there. */
    if (original && g_strcmp0(original->file->path, image->exe) == 0)
        return;
    if (original && !mapping->inode)
        image->complete = false;

    /* A file that is mapped again counts as new, since it may have been rewritten in between. */
    struct mapping fresh = {
        .start = mapping->start,
        .end = mapping->end,
        .since_ns = time_ns,
        .until_ns = UINT64_MAX,
        .revision = ++image->revision,
        .file = has_file(mapping) ? mapped_file_new(mapping, time_ns) : NULL,
    };

    while (first_overlap(image, fresh.start, fresh.end))
        cut(image, search(image->mappings, fresh.start), &fresh);
    if (image->mappings->len >= IMAGE_MAX_MAPPINGS) {
        /* Most are long unmapped by now. /proc will say which are not. */
        g_array_set_size(image->mappings, 0);
        image->complete = false;
    }
    g_array_insert_val(image->mappings, search(image->mappings, fresh.start), fresh);
}

void image_confirm(struct image *image, const struct procfs_mapping *mapping, uint64_t time_ns)
{
    const struct mapping *old = first_overlap(image, mapping->start, mapping->end);
    const struct mapping *before = old && !old->file && old->since_ns
                                       ? image_find(image, mapping->start, old->since_ns - 1)
                                       : NULL;

    /* What seemed to replace the file was a copy of its code. */
    if (before && before->file && before->file->inode == mapping->inode &&
        before->file->base == base_of(mapping))
        time_ns = old->since_ns;
    if (!is_known(image, mapping))
        image_map(image, mapping, old ? time_ns : 0);
}

void image_inherit(struct image *image, const struct image *source)
{
    image->revision++;
    for (guint i = 0; i < source->mappings->len; i++) {
        struct mapping mapping = *mapping_at(source->mappings, i);

        mapping.revision = image->revision;
        if (mapping.since_ns <= image->begun_ns &&
            !first_overlap(image, mapping.start, mapping.end))
            insert(image->mappings, search(image->mappings, mapping.start), mapping);
    }
    if (!image->name)
        image->name = g_strdup(source->name);
    if (!image->exe)
        image->exe = g_strdup(source->exe);
}

const struct mapping *image_find(const struct image *image, uint64_t address, uint64_t time_ns)
{
    const struct mapping *live = first_overlap(image, address, address + 1);

    if (live && live->since_ns <= time_ns)
        return live;
    for (guint i = 0; i < image->retired->len; i++) {
        const struct mapping *old = mapping_at(image->retired, i);

        if (address >= old->start && address < old->end && time_ns >= old->since_ns &&
            time_ns < old->until_ns)
            return old;
    }
    return NULL;
}

void image_forget_retired(struct image *image, uint64_t before_ns)
{
    guint count = 0;

    while (count < image->retired->len && mapping_at(image->retired, count)->until_ns < before_ns)
        count++;
    if (count)
        g_array_remove_range(image->retired, 0, count);
}
