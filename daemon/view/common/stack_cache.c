/* Reads each stack once, and tries the selection's patterns once on each frame. */
#include "view/common/stack_cache.h"

#include "profile/filter.h"
#include "profile/frame_text.h"
#include "profile/own_code.h"
#include "profile/unnamed.h"

enum {
    KNOWN = 1 << 8, /* above the match bits of filter_match_frame() */
    ENDS_IN_KERNEL = 1 << 9,
    INCOMPLETE = 1 << 10,
    TRUNCATED = 1 << 11,
    UNNAMED = 1 << 12,
    FOLDED = 1 << 13,
    NOT_KEPT = 1 << 14,
    OWN = 1 << 15, /* these two are of a frame alone */
    NOT_OWN = 1 << 16,
    ENTRY_BYTES = 32, /* of a hash table */
    TEXT_BYTES = 160  /* of a struct stack_text without its frames */
};

struct stack_cache {
    struct store_reader *reader;
    const struct selection *selection;
    GHashTable *frame_match_bits;
    GHashTable *name_match_bits;
    GHashTable *stack_match_bits;
    GHashTable *text_by_frame; /* GRefString, so that stacks share them */
    GHashTable *text_by_stack;
    GHashTable *text_by_hash; /* holds the references */
    GPtrArray *frames;
    double weight;
    struct profile_quality flawed; /* parts of `weight` */
    struct error error;
    int status;
};

struct stack_cache *stack_cache_new(struct store_reader *reader, const struct selection *selection)
{
    struct stack_cache *cache = g_new(struct stack_cache, 1);
    *cache = (struct stack_cache){
        .reader = reader,
        .selection = selection,
        .frame_match_bits = g_hash_table_new(NULL, NULL),
        .name_match_bits = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .stack_match_bits = g_hash_table_new(NULL, NULL),
        .text_by_frame =
            g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ref_string_release),
        .text_by_stack = g_hash_table_new(NULL, NULL),
        .text_by_hash = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, stack_text_unref),
        .frames = g_ptr_array_new(),
    };
    return cache;
}

void stack_cache_free(struct stack_cache *cache)
{
    g_hash_table_unref(cache->frame_match_bits);
    g_hash_table_unref(cache->name_match_bits);
    g_hash_table_unref(cache->stack_match_bits);
    g_hash_table_unref(cache->text_by_frame);
    g_hash_table_unref(cache->text_by_stack);
    g_hash_table_unref(cache->text_by_hash);
    g_ptr_array_unref(cache->frames);
    g_free(cache);
}

static void load_frames(struct stack_cache *cache, uint64_t stack)
{
    g_ptr_array_set_size(cache->frames, 0);
    if (cache->status == 0)
        cache->status = store_stack_frames(cache->reader, stack, cache->frames, &cache->error);
}

/* Returns a new reference to a GRefString. */
static char *text_of(struct stack_cache *cache, struct frame *frame)
{
    const struct selection *selection = cache->selection;
    char *known = g_hash_table_lookup(cache->text_by_frame, frame);
    if (known)
        return g_ref_string_acquire(known);

    struct frame shown = *frame;
    if (!selection->signatures)
        shown.signature = "";
    g_autofree char *text =
        frame_text(&shown, FRAME_TEXT_SUFFIX | (selection->lines ? FRAME_TEXT_LINE : 0));
    known = g_ref_string_new(text);
    g_hash_table_insert(cache->text_by_frame, frame, known);
    store_reader_charge(cache->reader, (size_t)3 * ENTRY_BYTES + strlen(text));
    return g_ref_string_acquire(known);
}

static unsigned mark(struct stack_cache *cache, const struct frame *frame)
{
    int match_bits = cache->status ?: filter_match_frame(cache->selection, frame, &cache->error);
    cache->status = MIN(match_bits, 0);
    return KNOWN | (unsigned)MAX(match_bits, 0);
}

static unsigned match_bits_of_frame(struct stack_cache *cache, struct frame *frame)
{
    unsigned match_bits = GPOINTER_TO_UINT(g_hash_table_lookup(cache->frame_match_bits, frame));
    if (!match_bits) {
        match_bits = mark(cache, frame);
        g_hash_table_insert(cache->frame_match_bits, frame, GUINT_TO_POINTER(match_bits));
    }
    return match_bits;
}

/* A profile's stacks start with frames for the process and thread, which patterns see too. */
static unsigned match_bits_of_name(struct stack_cache *cache, enum frame_kind kind,
                                   const char *name)
{
    unsigned match_bits = GPOINTER_TO_UINT(g_hash_table_lookup(cache->name_match_bits, name));
    if (!match_bits) {
        struct frame frame = {.kind = kind, .name = name};
        frame_finish(&frame);
        match_bits = mark(cache, &frame);
        g_hash_table_insert(cache->name_match_bits, g_strdup(name), GUINT_TO_POINTER(match_bits));
    }
    return match_bits;
}

static unsigned match_bits_of_stack(struct stack_cache *cache, uint64_t stack)
{
    void *key = GSIZE_TO_POINTER(stack);
    unsigned match_bits = GPOINTER_TO_UINT(g_hash_table_lookup(cache->stack_match_bits, key));
    if (match_bits)
        return match_bits;

    match_bits = KNOWN;
    load_frames(cache, stack);
    for (guint i = 0; i < cache->frames->len; i++) {
        struct frame *frame = cache->frames->pdata[i];
        match_bits |=
            match_bits_of_frame(cache, frame) | (frame->kind == FRAME_KERNEL ? ENDS_IN_KERNEL : 0);
        if (frame->kind == FRAME_MARKER)
            match_bits |= (g_str_equal(frame->name, FRAME_NAME_INCOMPLETE) ? INCOMPLETE : 0) |
                          (g_str_equal(frame->name, FRAME_NAME_TRUNCATED) ? TRUNCATED : 0) |
                          (g_str_equal(frame->name, FRAME_NAME_RARE) ? FOLDED : 0) |
                          (g_str_equal(frame->name, FRAME_NAME_NOT_KEPT) ? NOT_KEPT : 0);
    }
    if (unnamed_frame((const struct frame *const *)cache->frames->pdata, cache->frames->len))
        match_bits |= UNNAMED;
    store_reader_charge(cache->reader, ENTRY_BYTES);
    g_hash_table_insert(cache->stack_match_bits, key, GUINT_TO_POINTER(match_bits));
    return match_bits;
}

bool stack_cache_selects(struct stack_cache *cache, const struct stored_thread *thread,
                         uint64_t stack)
{
    const struct selection *selection = cache->selection;
    if (selection->match->len == 0 && selection->drop->len == 0)
        return true;
    unsigned match_bits = match_bits_of_stack(cache, stack);
    match_bits |=
        match_bits_of_name(cache, FRAME_PROCESS, stored_process_name(thread->process, selection));
    if (selection_groups_threads(selection)) {
        g_autofree char *root_name = selection_group_name(selection, thread->name);
        match_bits |= match_bits_of_name(cache, FRAME_THREAD, root_name);
    }
    return filter_selects(selection, match_bits);
}

bool stack_cache_ends_in_kernel(struct stack_cache *cache, uint64_t stack)
{
    return match_bits_of_stack(cache, stack) & ENDS_IN_KERNEL;
}

void stack_cache_weigh(struct stack_cache *cache, uint64_t stack, double weight)
{
    unsigned match_bits = match_bits_of_stack(cache, stack);
    cache->weight += weight;
    cache->flawed.incomplete += match_bits & INCOMPLETE ? weight : 0;
    cache->flawed.truncated += match_bits & TRUNCATED ? weight : 0;
    cache->flawed.unnamed += match_bits & UNNAMED ? weight : 0;
    cache->flawed.folded += match_bits & FOLDED ? weight : 0;
    cache->flawed.sampling_error += match_bits & NOT_KEPT ? weight : 0;
}

void stack_cache_report_quality(const struct stack_cache *cache, struct stack_shares *quality)
{
    double whole = cache->weight > 0 ? cache->weight : 1;
    *quality = (struct stack_shares){true,
                                     cache->weight,
                                     cache->flawed.incomplete / whole,
                                     cache->flawed.truncated / whole,
                                     cache->flawed.unnamed / whole,
                                     cache->flawed.folded / whole,
                                     cache->flawed.sampling_error / whole};
}

static bool is_own(struct stack_cache *cache, struct frame *frame)
{
    unsigned bits = match_bits_of_frame(cache, frame);
    if (!(bits & (OWN | NOT_OWN))) {
        bits |= frame_is_own(frame) ? OWN : NOT_OWN;
        g_hash_table_insert(cache->frame_match_bits, frame, GUINT_TO_POINTER(bits));
    }
    return bits & OWN;
}

/* Of the frames that are loaded. As in profile_owners(), a script owns the native code below it. */
static struct stack_text *make_text(struct stack_cache *cache)
{
    GPtrArray *frames =
        g_ptr_array_new_full(cache->frames->len, (GDestroyNotify)g_ref_string_release);
    guint own_depth = 0;
    bool is_script = false;
    for (guint i = 0; i < cache->frames->len; i++) {
        struct frame *frame = cache->frames->pdata[i];
        if (frame_hiding_bits(frame) & selection_hidden(cache->selection))
            continue;
        g_ptr_array_add(frames, text_of(cache, frame));
        if (is_own(cache, frame) && !(is_script && frame->kind == FRAME_NATIVE)) {
            own_depth = frames->len;
            is_script = frame->kind != FRAME_NATIVE;
        }
    }
    struct stack_text *text = stack_text_new(frames);
    text->own_depth = own_depth;
    return text;
}

struct stack_text *stack_cache_text(struct stack_cache *cache, uint64_t stack)
{
    struct stack_text *known = g_hash_table_lookup(cache->text_by_stack, GSIZE_TO_POINTER(stack));
    if (known)
        return known;

    load_frames(cache, stack);
    struct stack_text *text = make_text(cache);
    known = g_hash_table_lookup(cache->text_by_hash, &text->hash);
    if (known) {
        stack_text_unref(text);
    } else {
        known = text;
        store_reader_charge(cache->reader, TEXT_BYTES + text->frames->len * sizeof(char *) * 3 / 2);
        g_hash_table_insert(cache->text_by_hash, &known->hash, known);
    }
    store_reader_charge(cache->reader, ENTRY_BYTES);
    g_hash_table_insert(cache->text_by_stack, GSIZE_TO_POINTER(stack), known);
    return known;
}

int stack_cache_status(const struct stack_cache *cache, struct error *error)
{
    return cache->status < 0 ? error_set(error, cache->status, "%s", cache->error.message) : 0;
}
