/* Counts the memory that grows with what a query reads, and stops the query at its budget. */
#include "store/read/reader_state.h"

void store_reader_set_budget(struct store_reader *reader, size_t bytes)
{
    reader->budget_bytes = bytes;
}

size_t reader_budget_left(const struct store_reader *reader)
{
    if (!reader->budget_bytes)
        return SIZE_MAX;
    return reader->budget_bytes - MIN(reader->charged_bytes, reader->budget_bytes);
}

void reader_refuse_over_budget(struct store_reader *reader)
{
    g_autofree char *size = g_format_size_full(reader->budget_bytes, G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *message = g_strdup_printf(
        "the query needs more than %s of memory; select a shorter range, fewer "
        "processes or a lower limit, or use `pilotlight query --db FILE --max-memory SIZE`",
        size);

    sql_fail(&reader->sql, -EFBIG, message);
}

void store_reader_charge(struct store_reader *reader, size_t bytes)
{
    if (bytes > reader_budget_left(reader))
        reader_refuse_over_budget(reader);
    reader->charged_bytes += bytes;
}
