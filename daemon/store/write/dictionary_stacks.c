/* Interns stacks. The cache maps the hash of each prefix of a stack to its node, so only the frames
 * past the longest cached prefix are looked for in the store, and the rest become one new chain. */
#include "store/series/stack_chain.h"
#include "store/write/dictionary.h"

/* A cached value is a node's ID above this bit, which says that the node ends a row. */
#define ENDS_ROW 1

/* How far a stack has been followed from its root. */
struct stack_descent {
    struct dictionary *dictionary;
    const struct store_stack *stack;
    uint64_t *hashes; /* of each prefix */
    size_t depth;
    uint64_t node;
    bool ends_row;
};

/* Identities are well mixed already, so one multiplication is enough. */
static uint64_t extend_hash(uint64_t prefix, uint64_t identity)
{
    uint64_t hash = (prefix ^ (prefix >> 29)) * UINT64_C(0x9e3779b97f4a7c15) + identity;

    return hash ^ (hash >> 32);
}

static uint64_t cached_at(const struct stack_descent *walk, size_t depth)
{
    return (uintptr_t)g_hash_table_lookup(walk->dictionary->caches[TABLE_STACKS],
                                          (void *)walk->hashes[depth - 1]);
}

static struct stack_descent walk_cache(struct dictionary *dictionary,
                                       const struct store_stack *stack)
{
    struct stack_descent walk = {
        dictionary, stack, (void *)g_array_set_size(dictionary->prefixes, stack->depth)->data};
    uint64_t value = 0;

    for (size_t i = 0; i < stack->depth; i++)
        walk.hashes[i] = extend_hash(i ? walk.hashes[i - 1] : 1, stack->frames[i]->identity);
    for (walk.depth = stack->depth; walk.depth > 0; walk.depth--) {
        value = cached_at(&walk, walk.depth);
        if (value)
            break;
    }
    walk.node = value >> 1;
    walk.ends_row = !walk.depth || (value & ENDS_ROW);
    return walk;
}

static void move_to(struct stack_descent *walk, size_t depth, uint64_t node, bool ends_row)
{
    walk->depth = depth;
    walk->node = node;
    walk->ends_row = ends_row;
    g_hash_table_insert(walk->dictionary->caches[TABLE_STACKS], (void *)walk->hashes[depth - 1],
                        (void *)(node << 1 | ends_row));
    gc_bitmap_set(walk->dictionary->bitmap, TABLE_STACKS, node);
}

static bool load_chain(struct sql *sql, struct stack_chain *chain, const char *select,
                       const int64_t *values, size_t count)
{
    sqlite3_stmt *row = sql_query(sql, select, values, count);
    bool found = sql_next(sql, row);

    if (found)
        stack_chain_read(row, chain);
    sqlite3_reset(row);
    return found;
}

static bool continues_with(const struct stack_chain *chain, uint64_t node, uint64_t frame)
{
    return stack_chain_has(chain, node + 1) && stack_chain_parent(chain, node + 1) == node &&
           stack_chain_frame(chain, node + 1) == frame;
}

/* A node's child is either the next in its chain, or the first of another. Returns 0 if there is
 * none, and else leaves the child's row in `chain`. */
static uint64_t find_child(struct sql *sql, struct stack_chain *chain, uint64_t node,
                           uint64_t frame)
{
    if (!stack_chain_has(chain, node + 1))
        load_chain(sql, chain,
                   "SELECT " STACK_CHAIN_COLUMNS " FROM stacks WHERE id > ? ORDER BY id LIMIT 1",
                   SQL_VALUES(node));
    if (continues_with(chain, node, frame))
        return node + 1;
    return load_chain(sql, chain,
                      "SELECT " STACK_CHAIN_COLUMNS " FROM stacks WHERE parent = ? AND frame = ?",
                      SQL_VALUES(node, frame))
               ? chain->first
               : 0;
}

static void walk_store(struct stack_descent *walk)
{
    struct dictionary *dictionary = walk->dictionary;
    struct stack_chain chain = {0};

    /* A child's ID is above its parent's, so all the children of a recent node are cached. */
    while (walk->depth < walk->stack->depth && walk->node < dictionary->last_uncached_stack) {
        uint64_t frame = dictionary_known_frame(dictionary, walk->stack->frames[walk->depth]);
        uint64_t child = frame ? find_child(dictionary->sql, &chain, walk->node, frame) : 0;

        if (!child)
            return;
        move_to(walk, walk->depth + 1, child, child == chain.last);
    }
}

/* Writes the row for the last `count` nodes of the walk. */
static void write_chain(struct stack_descent *walk, uint64_t parent, size_t count)
{
    struct dictionary *dictionary = walk->dictionary;
    struct stack_chain chain = {walk->node - count + 1, walk->node, parent};

    for (size_t i = 0; i < count; i++)
        chain.frames[i] =
            dictionary_frame(dictionary, walk->stack->frames[walk->depth - count + i]);
    g_autofree char *callees = stack_chain_callees(&chain);

    write_queue_add(dictionary->write_queue, "REPLACE INTO stacks VALUES (?, ?, ?, nullif(?, ''))",
                    SQL_VALUES(chain.last, parent, chain.frames[0]),
                    (const char *[]){callees ? callees : "", NULL});
    dictionary->added_bytes += STACK_BYTES + (callees ? strlen(callees) : 0);
    move_to(walk, walk->depth, walk->node, true);
}

static void add_chain(struct stack_descent *walk)
{
    size_t count = MIN(walk->stack->depth - walk->depth, STACK_CHAIN_MAX_NODES);
    uint64_t parent = walk->node;

    for (size_t i = 0; i < count; i++)
        move_to(walk, walk->depth + 1, ++walk->dictionary->last_ids[TABLE_STACKS], false);
    write_chain(walk, parent, count);
}

/* Gives a node in the middle of a chain a row of its own. That row is from then on where the nodes
 * before it are looked for, so it must reach back at least as far as the chain does. */
static void end_row_here(struct stack_descent *walk)
{
    uint64_t parent;
    size_t count = 0;

    do {
        count++;
        parent = count < walk->depth ? cached_at(walk, walk->depth - count) >> 1 : 0;
    } while (parent && parent == walk->node - count && count < STACK_CHAIN_MAX_NODES);
    write_chain(walk, parent, count);
}

static uint64_t intern(struct dictionary *dictionary, const struct store_stack *stack, bool may_add)
{
    struct stack_descent walk = walk_cache(dictionary, stack);

    if (walk.depth < stack->depth)
        walk_store(&walk);
    if (walk.depth < stack->depth && !may_add)
        return 0;
    while (walk.depth < stack->depth)
        add_chain(&walk);
    if (!walk.ends_row)
        end_row_here(&walk);
    return walk.node;
}

uint64_t dictionary_stack(struct dictionary *dictionary, const struct store_stack *stack)
{
    return intern(dictionary, stack, true);
}

uint64_t dictionary_known_stack(struct dictionary *dictionary, const struct store_stack *stack)
{
    return intern(dictionary, stack, false);
}

uint64_t dictionary_marker(struct dictionary *dictionary, const char *name)
{
    struct frame frame = {.name = name, .kind = FRAME_MARKER};

    frame_finish(&frame);
    return dictionary_stack(dictionary, &(struct store_stack){&(const struct frame *){&frame}, 1});
}
