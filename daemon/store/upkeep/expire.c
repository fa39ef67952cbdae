/* Removes old slices, children before their parents, so that detail goes before totals do.
 *
 * Age is measured in collected time, not by the wall clock: a clock that leaps ahead expires
 * nothing. A slice is hidden in one small transaction, and its rows are then deleted in steps. */
#include "base/clock.h"
#include "store/upkeep/maintenance.h"

/* However short the disk is of space, this much of the newest history keeps its detail. */
#define KEPT_DETAIL_NS NS_PER_HOUR
/* On a host whose detail is bulky, that shrinks as far as KEPT_DETAIL_NS before these hours do. */
#define KEPT_HOURS_NS (30 * NS_PER_DAY)

enum {
    DELETE_STEP_ROWS = 2048,
};

/* When space is short, the tiers reach back in these proportions: 12 hours, 15 hours, 30 days. */
static const double tier_reach[SLICE_TIERS] = {1, 1.25, 60};

static bool load_oldest(struct sql *sql, enum slice_tier tier, struct slice *slice)
{
    return slice_load(
        sql, slice,
        "SELECT * FROM slices WHERE tier = ? AND sealed AND +parent >= 0 ORDER BY id LIMIT 1",
        SQL_VALUES(tier));
}

static int64_t clock_now(const struct store_writer *writer)
{
    const struct buckets *buckets = &writer->buckets;

    return buckets->clock_ns + (buckets->run ? buckets->open_from_ns - buckets->run_from_ns : 0);
}

/* Takes the slice out of use. If it has descendants, only the oldest of those goes, so that detail
 * expires first. */
static void hide(struct store_writer *writer, struct slice slice)
{
    struct sql *sql = &writer->file.sql;

    while (slice_load(sql, &slice,
                      "SELECT * FROM slices WHERE parent = ? AND tier < ? ORDER BY id LIMIT 1",
                      SQL_VALUES(slice.id, slice.tier)))
        continue;
    store_file_begin(&writer->file);
    sql_run(sql, "UPDATE slices SET parent = ? WHERE id = ?", SQL_VALUES(SLICE_HIDDEN, slice.id));
    sql_run(sql, "UPDATE slices SET detail_ns = ? WHERE id = ?",
            SQL_VALUES(slice.to_ns, slice.parent));
    sql_run(sql, "UPDATE store SET garbage_ns = garbage_ns + ?",
            SQL_VALUES((slice.to_ns - slice.from_ns) / tier_reach[slice.tier] + 1));
    store_file_commit(&writer->file);
}

/* Deletes whole processes' rows, so a step can be longer than DELETE_STEP_ROWS by one process. */
static int delete_rows(struct sql *sql, const char *table, int64_t slice)
{
    g_autofree char *statement = g_strdup_printf(
        "DELETE FROM %s WHERE slice = ?1 AND process <= ifnull((SELECT process FROM %s "
        "WHERE slice = ?1 ORDER BY process LIMIT 1 OFFSET ?2), ?3)",
        table, table);

    sql_run(sql, statement, SQL_VALUES(slice, DELETE_STEP_ROWS, INT64_MAX));
    return sql->failure ? 0 : sqlite3_changes(sql->db);
}

bool expire_hidden(struct store_writer *writer)
{
    struct sql *sql = &writer->file.sql;
    struct slice slice;
    int deleted = 0;

    if (!slice_load(
            sql, &slice, "SELECT * FROM slices WHERE parent = ? AND id != ? LIMIT 1",
            SQL_VALUES(SLICE_HIDDEN, writer->rollup ? rollup_slice(writer->rollup)->id : 0)))
        return false;
    store_file_begin(&writer->file);
    sql_run(sql, "DELETE FROM packs WHERE slice = ?", SQL_VALUES(slice.id));
    for (int id = 0; slice.tier && id < SERIES_COUNT && deleted <= DELETE_STEP_ROWS; id++) {
        deleted += delete_rows(sql, series_table[id].table, slice.id);
        if (series_table[id].format_1_table)
            deleted += delete_rows(sql, series_table[id].format_1_table, slice.id);
    }
    if (deleted <= DELETE_STEP_ROWS)
        sql_run(sql, "DELETE FROM slices WHERE id = ?", SQL_VALUES(slice.id));
    store_file_commit(&writer->file);
    writer->has_expired = true;
    return true;
}

bool expire_by_age(struct store_writer *writer)
{
    struct slice slice;

    for (int tier = SLICE_BUCKET; writer->options.retention_ns && tier < SLICE_TIERS; tier++) {
        if (load_oldest(&writer->file.sql, tier, &slice) &&
            clock_now(writer) - slice.clock_ns >= writer->options.retention_ns) {
            hide(writer, slice);
            return true;
        }
    }
    return false;
}

/* Picks the slice that is oldest for its tier. It skips slices below the tier `lowest_root` that
 * are not rolled up yet. */
static bool choose_victim(struct store_writer *writer, int lowest_root, struct slice *victim)
{
    int64_t highest = -1;
    struct slice slice;

    for (int tier = SLICE_BUCKET; tier < SLICE_TIERS; tier++) {
        if (!load_oldest(&writer->file.sql, tier, &slice) ||
            (slice.parent == SLICE_ROOT && tier < lowest_root))
            continue;
        int64_t age_ns = clock_now(writer) - slice.clock_ns;
        int64_t score = age_ns / (tier == SLICE_HOUR && age_ns < KEPT_HOURS_NS
                                      ? (double)KEPT_HOURS_NS / KEPT_DETAIL_NS
                                      : tier_reach[tier]);

        if (score > highest) {
            highest = score;
            *victim = slice;
        }
    }
    return highest >= 0;
}

bool expire_by_size(struct store_writer *writer)
{
    struct slice victim;

    if (!store_file_is_crowded(&writer->file) || !choose_victim(writer, SLICE_BUCKET, &victim))
        return false;
    /* Its totals go to the next tier first. If there is no room for that, older history goes in
     * its place, so that no hole opens in the middle. */
    if (victim.parent == SLICE_ROOT && victim.tier != SLICE_HOUR) {
        /* A roll-up that lacks room expires old hours, and no collection can run beside it. */
        if (store_file_is_cramped(&writer->file) && gc_begin_early(writer))
            return true;
        if (!store_file_is_full(&writer->file) && rollup_begin(writer, victim.tier + 1, true))
            return true;
        choose_victim(writer, victim.tier + 1, &victim);
    }
    hide(writer, victim);
    return true;
}

bool expire_for_disk(struct store_writer *writer)
{
    struct slice victim;
    struct slice slice;
    int64_t highest = -1;

    if (!store_file_exceeds_disk(&writer->file))
        return false;
    for (int tier = SLICE_BUCKET; tier < SLICE_HOUR; tier++) {
        /* Only a slice with a parent has its totals elsewhere. */
        if (!load_oldest(&writer->file.sql, tier, &slice) || slice.parent == SLICE_ROOT)
            continue;
        int64_t age_ns = clock_now(writer) - slice.clock_ns;
        int64_t score = age_ns / tier_reach[tier];

        if (age_ns >= KEPT_DETAIL_NS && score > highest) {
            highest = score;
            victim = slice;
        }
    }
    if (highest >= 0)
        hide(writer, victim);
    return highest >= 0;
}

/* Makes room during a roll-up, which must not take the room that new samples need. If nothing else
 * can go, the roll-up is abandoned and its oldest child expires.
 */
bool expire_beside_rollup(struct store_writer *writer)
{
    struct slice victim;

    if (!store_file_is_cramped(&writer->file))
        return false;
    if (expire_hidden(writer))
        return true;
    /* A minute that is in no hour yet goes last, since it would leave a hole. */
    if (choose_victim(writer, SLICE_HOUR, &victim) ||
        choose_victim(writer, rollup_slice(writer->rollup)->tier, &victim)) {
        /* What has expired so far may have left enough garbage to spare the hour. */
        if (victim.tier == SLICE_HOUR && gc_could_make_room(writer))
            g_clear_pointer(&writer->rollup, rollup_free);
        else
            hide(writer, victim);
        return true;
    }
    if (load_oldest(&writer->file.sql, rollup_slice(writer->rollup)->tier - 1, &victim))
        hide(writer, victim);
    g_clear_pointer(&writer->rollup, rollup_free);
    return true;
}

/* A wait of one class is needed by slices of that tier and the finer ones, so it goes when the
 * oldest of those begins after it. */
bool expire_waits_and_events(struct store_writer *writer)
{
    struct sql *sql = &writer->file.sql;
    struct slice oldest = {.run = writer->buckets.run ? writer->buckets.run : INT64_MAX,
                           .from_ns = writer->status.watermark_ns,
                           .clock_ns = clock_now(writer)};
    struct slice slice;
    int64_t changes = sqlite3_total_changes64(sql->db);

    if (!writer->has_expired)
        return false;
    store_file_begin(&writer->file);
    for (int tier = SLICE_BUCKET; tier < SLICE_TIERS; tier++) {
        if (load_oldest(sql, tier, &slice) &&
            (slice.run < oldest.run || (slice.run == oldest.run && slice.from_ns < oldest.from_ns)))
            oldest = slice;
        sql_run(sql,
                "DELETE FROM waits WHERE (class, run, to_ns, id) IN (SELECT class, run, to_ns, id "
                "FROM waits WHERE class = ? AND (run, to_ns) <= (?, ?) LIMIT ?)",
                SQL_VALUES(tier, oldest.run, oldest.from_ns, DELETE_STEP_ROWS));
    }
    sql_run(sql,
            "DELETE FROM events WHERE rowid IN (SELECT rowid FROM events ORDER BY rowid LIMIT ?) "
            "AND clock_ns < ?",
            SQL_VALUES(DELETE_STEP_ROWS / 8,
                       oldest.clock_ns - (oldest.id ? oldest.to_ns - oldest.from_ns : 0)));
    store_file_commit(&writer->file);
    writer->has_expired = sqlite3_total_changes64(sql->db) != changes;
    return true;
}
