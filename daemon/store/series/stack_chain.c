/* Reads and writes a chain's frames. All but the first are a JSON array, which SQL can read. */
#include "store/series/stack_chain.h"

#include <inttypes.h>

void stack_chain_read(sqlite3_stmt *statement, struct stack_chain *chain)
{
    const char *text = sql_text(statement, 3);
    size_t count = 1;

    chain->last = sqlite3_column_int64(statement, 0);
    chain->parent = sqlite3_column_int64(statement, 1);
    chain->frames[0] = sqlite3_column_int64(statement, 2);
    while ((*text == '[' || *text == ',') && count < STACK_CHAIN_MAX_NODES) {
        uint64_t frame = 0;

        for (text++; g_ascii_isdigit(*text); text++)
            frame = frame * 10 + (*text - '0');
        chain->frames[count++] = frame;
    }
    chain->first = chain->last - (count - 1);
    if (chain->first > chain->last || chain->parent >= chain->first)
        *chain = (struct stack_chain){chain->last, chain->last};
}

char *stack_chain_callees(const struct stack_chain *chain)
{
    if (chain->first == chain->last)
        return NULL;
    GString *text = g_string_new(NULL);

    for (uint64_t node = chain->first + 1; node <= chain->last; node++)
        g_string_append_printf(text, "%c%" PRIu64, text->len ? ',' : '[',
                               stack_chain_frame(chain, node));
    return g_string_free(g_string_append_c(text, ']'), FALSE);
}
