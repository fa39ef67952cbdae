/* Finds an address's file, line and inlined calls in DWARF. clang writes no .debug_aranges, so
 * units are indexed here. A unit's functions are indexed on first use, since libdw would search
 * them one by one for every address. */
#include "symbols/worker/source_info.h"

#include <dwarf.h>

#include "symbols/worker/debug_sections.h"
#include "symbols/worker/demangle.h"
#include "symbols/worker/ranges.h"
#include "symbols/worker/split_unit.h"

enum {
    MAX_DIE_DEPTH = 64,
    MAX_SPLIT_UNITS = 8192,
};

/* Ranges whose values are places in `dies`. */
struct die_index {
    GArray *ranges;
    GArray *dies;
};

struct source_info {
    Elf *elves[2]; /* the file, and its supplement */
    Dwarf *dwarves[2];
    GPtrArray *buffers;
    struct die_index *units;
    GHashTable *functions; /* a unit's DIE in `units` → struct die_index */
    GHashTable *splits;    /* the same → struct split_unit, or NULL if it was not to be had */
    Dwarf_Die *wanted[PROTOCOL_MAX_SPLIT_FILES]; /* skeletons whose files were last asked for */
    size_t wanted_count;
};

static struct die_index *die_index_new(void)
{
    struct die_index *index = g_new(struct die_index, 1);

    *index = (struct die_index){ranges_new(), g_array_new(FALSE, FALSE, sizeof(Dwarf_Die))};
    return index;
}

static void die_index_free(void *pointer)
{
    struct die_index *index = pointer;

    g_array_unref(index->ranges);
    g_array_unref(index->dies);
    g_free(index);
}

/* Here and below, `split` is the unit that the DIE is in, or NULL if it is in the binary. */
static void die_index_add(struct die_index *index, const struct split_unit *split, Dwarf_Die *die)
{
    const guint before = index->ranges->len;
    Dwarf_Addr base, start, end;

    if (split)
        split_unit_ranges(split, die, index->dies->len, index->ranges);
    /* Linkers move discarded code to address 0 or 1. */
    for (ptrdiff_t next = 0; !split && (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (start > 1 && end > start)
            ranges_add(index->ranges, start, end - start, index->dies->len);
    if (index->ranges->len > before)
        g_array_append_vals(index->dies, die, 1);
}

static Dwarf_Die *die_index_find(const struct die_index *index, uint64_t address)
{
    const struct range *range = ranges_find(index->ranges, address);

    return range ? &g_array_index(index->dies, Dwarf_Die, range->value) : NULL;
}

static struct die_index *index_units(Dwarf *dwarf)
{
    struct die_index *index = die_index_new();
    Dwarf_Die die;
    uint8_t type;

    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, NULL) == 0;)
        if (type == DW_UT_compile || type == DW_UT_skeleton)
            die_index_add(index, NULL, &die);
    ranges_sort(index->ranges);
    return index;
}

static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
           tag == DW_TAG_lexical_block || tag == DW_TAG_class_type ||
           tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_enumeration_type;
}

static struct die_index *index_functions(const struct split_unit *split, Dwarf_Die *unit)
{
    struct die_index *index = die_index_new();
    Dwarf_Die path[MAX_DIE_DEPTH];
    size_t depth = dwarf_child(unit, &path[0]) == 0 ? 1 : 0;

    while (depth > 0) {
        Dwarf_Die *die = &path[depth - 1];
        const int tag = dwarf_tag(die);

        if (tag == DW_TAG_subprogram)
            die_index_add(index, split, die);
        if (depth < MAX_DIE_DEPTH && may_hold_functions(tag) && dwarf_child(die, &path[depth]) == 0)
            depth++;
        else
            while (depth > 0 && dwarf_siblingof(&path[depth - 1], &path[depth - 1]) != 0)
                depth--;
    }
    ranges_sort(index->ranges);
    return index;
}

struct source_info *source_info_open(int fd, int supplement_fd)
{
    static const char *const wanted[] = {"abbrev", "addr",     "info", "line",        "line_str",
                                         "ranges", "rnglists", "str",  "str_offsets", NULL};
    struct source_info *info = g_new0(struct source_info, 1);
    const int fds[] = {fd, supplement_fd};

    info->buffers = g_ptr_array_new_with_free_func(g_free);
    info->functions = g_hash_table_new_full(NULL, NULL, NULL, die_index_free);
    info->splits = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)split_unit_free);
    for (size_t i = 0; i < G_N_ELEMENTS(fds); i++) {
        info->elves[i] = fds[i] >= 0 ? elf_file_open(fds[i]) : NULL;
        if (info->elves[i])
            info->dwarves[i] = debug_sections_open(info->elves[i], wanted, info->buffers);
    }
    if (!info->dwarves[0]) {
        source_info_free(info);
        return NULL;
    }
    if (info->dwarves[1])
        dwarf_setalt(info->dwarves[0], info->dwarves[1]);
    info->units = index_units(info->dwarves[0]);
    return info;
}

void source_info_free(struct source_info *info)
{
    if (!info)
        return;
    g_clear_pointer(&info->units, die_index_free);
    g_hash_table_unref(info->functions);
    g_hash_table_unref(info->splits);
    for (size_t i = 0; i < G_N_ELEMENTS(info->elves); i++) {
        dwarf_end(info->dwarves[i]);
        elf_end(info->elves[i]);
    }
    g_ptr_array_unref(info->buffers);
    g_free(info);
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;

    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) == 0 ? value : 0;
}

static char *function_name(Dwarf_Die *die)
{
    const char *linkage = text_of(die, DW_AT_linkage_name);
    const char *plain = text_of(die, DW_AT_name);

    if (!linkage)
        linkage = text_of(die, DW_AT_MIPS_linkage_name);
    /* In C a linkage name is an assembler alias, such as glibc's __GI_read. */
    if (linkage && (g_str_has_prefix(linkage, "_Z") || g_str_has_prefix(linkage, "_R")))
        return demangle(linkage);
    return g_strdup(plain);
}

static void set_source(struct named_level *level, Dwarf_Die *unit, const char *file, uint64_t line)
{
    const char *directory = text_of(unit, DW_AT_comp_dir);

    if (!file)
        return;
    g_free(level->place);
    level->place = directory && directory[0] == '/' ? g_canonicalize_filename(file, directory)
                                                    : g_strdup(file);
    level->line = (uint32_t)line;
}

static void set_call_site(struct named_level *caller, Dwarf_Die *unit, Dwarf_Die *call)
{
    Dwarf_Files *files;

    if (dwarf_getsrcfiles(unit, &files, NULL) == 0)
        set_source(caller, unit, dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL),
                   number_of(call, DW_AT_call_line));
}

static bool covers(const struct split_unit *split, Dwarf_Die *die, uint64_t address)
{
    if (!split)
        return dwarf_haspc(die, address) == 1;

    g_autoptr(GArray) ranges = ranges_new();

    split_unit_ranges(split, die, 0, ranges);
    ranges_sort(ranges);
    return ranges_find(ranges, address);
}

/* Moves `scope` to its block or inlined call that covers `address`. */
static bool enter_scope(const struct split_unit *split, Dwarf_Die *scope, uint64_t address)
{
    Dwarf_Die child;

    for (int end = dwarf_child(scope, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
        const int tag = dwarf_tag(&child);

        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
             tag == DW_TAG_try_block || tag == DW_TAG_catch_block) &&
            covers(split, &child, address)) {
            *scope = child;
            return true;
        }
    }
    return false;
}

/* Returns false if an inlined function has no name, as when dwz's shared file is missing. */
static bool add_inlined(Dwarf_Die *unit, const struct split_unit *split, Dwarf_Die scope,
                        uint64_t address, struct naming *naming)
{
    naming->levels[0].first_line = number_of(&scope, DW_AT_decl_line);
    while (enter_scope(split, &scope, address)) {
        if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
            continue;

        char *name = function_name(&scope);

        set_call_site(&naming->levels[naming->count - 1], unit, &scope);
        if (!name)
            return false;
        naming_push(naming, name)->first_line = number_of(&scope, DW_AT_decl_line);
    }
    return true;
}

static const struct range *find_function(struct source_info *info, Dwarf_Die *unit,
                                         uint64_t address, Dwarf_Die **die)
{
    struct die_index *index = g_hash_table_lookup(info->functions, unit);

    if (!index) {
        struct split_unit *split = g_hash_table_lookup(info->splits, unit);

        index = index_functions(split, split ? split_unit_die(split) : unit);
        g_hash_table_insert(info->functions, unit, index);
    }
    *die = die_index_find(index, address);
    return ranges_find(index->ranges, address);
}

static bool is_skeleton(Dwarf_Die *unit)
{
    uint8_t type = 0;

    dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
    return type == DW_UT_skeleton;
}

static void add_split_path(Dwarf_Die *skeleton, GByteArray *reply)
{
    const char *directory = text_of(skeleton, DW_AT_comp_dir);
    const char *name = text_of(
        skeleton, dwarf_hasattr(skeleton, DW_AT_dwo_name) ? DW_AT_dwo_name : DW_AT_GNU_dwo_name);
    g_autofree char *path = name && name[0] != '/' && directory
                                ? g_build_filename(directory, name, NULL)
                                : g_strdup(name);

    reply_add_text(reply, path);
}

bool source_info_want_split(struct source_info *info, const struct question *questions,
                            size_t count, GByteArray *reply)
{
    info->wanted_count = 0;
    for (size_t i = 0; i < count && info->wanted_count < G_N_ELEMENTS(info->wanted) &&
                       g_hash_table_size(info->splits) < MAX_SPLIT_UNITS;
         i++) {
        Dwarf_Die *unit = die_index_find(info->units, questions[i].address);
        bool is_new = unit && is_skeleton(unit) && !g_hash_table_contains(info->splits, unit);

        for (size_t j = 0; j < info->wanted_count; j++)
            is_new &= info->wanted[j] != unit;
        if (!is_new)
            continue;
        info->wanted[info->wanted_count++] = unit;
        add_split_path(unit, reply);
    }
    return info->wanted_count > 0;
}

void source_info_add_split(struct source_info *info, const int *fds, size_t count)
{
    while (info->wanted_count > 0) {
        Dwarf_Die *skeleton = info->wanted[--info->wanted_count];
        struct split_unit *split = NULL;

        for (size_t i = 0; !split && i < count; i++)
            split = split_unit_open(fds[i], skeleton);
        g_hash_table_insert(info->splits, skeleton, split);
    }
}

void source_info_name(struct source_info *info, uint64_t address, struct naming *naming)
{
    Dwarf_Die *unit = die_index_find(info->units, address);
    const struct split_unit *split = g_hash_table_lookup(info->splits, unit);
    Dwarf_Die *function = NULL;

    /* A skeleton's lines may belong to inlined functions that it does not name. */
    if (!unit || (!split && is_skeleton(unit)))
        return;

    const struct range *range = find_function(info, unit, address, &function);
    char *name = function && naming->count == 0 ? function_name(function) : NULL;
    int number = 0;

    if (name) {
        naming_push(naming, name);
        naming->function_start = range->start;
        naming->function_end = range_end(range);
    }
    if (naming->count == 0 || (function && !add_inlined(unit, split, *function, address, naming)))
        return;

    Dwarf_Line *line = dwarf_getsrc_die(unit, address);

    if (dwarf_lineno(line, &number) == 0)
        set_source(&naming->levels[naming->count - 1], unit, dwarf_linesrc(line, NULL, NULL),
                   number);
}
