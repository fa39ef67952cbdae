/* Formats weights, times and sizes as text. */
#include "format/figures.h"

#include "base/clock.h"
#include "profile/inuse_source.h"
#include "profile/noise.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    SIGNIFICANT_DIGITS = 12,
    MIN_DECIMALS = 3,
    MAX_DECIMALS = 30
};

static bool is_whole(double value)
{
    return value == floor(value) && fabs(value) < 1e18;
}

static void append_exact(GString *text, double value)
{
    if (is_whole(value)) {
        g_string_append_printf(text, "%" PRId64, (int64_t)value);
        return;
    }
    int digits = (int)floor(log10(fabs(value))) + 1;

    g_string_append_printf(text, "%.*f",
                           CLAMP(SIGNIFICANT_DIGITS - digits, MIN_DECIMALS, MAX_DECIMALS), value);
    while (text->str[text->len - 1] == '0')
        g_string_truncate(text, text->len - 1);
    if (text->str[text->len - 1] == '.')
        g_string_truncate(text, text->len - 1);
}

void figure_write(FILE *out, double value)
{
    if (is_whole(value)) {
        fprintf(out, "%" PRId64, (int64_t)value);
        return;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    append_exact(text, value);
    fputs(text->str, out);
}

static char *scaled(double value, double step, const char *const *units)
{
    size_t i = 0;

    for (; fabs(value) >= 999.5 && units[i + 1]; i++)
        value /= step;
    if (fabs(value) >= 99.95)
        return g_strdup_printf("%.0f %s", value, units[i]);
    return g_strdup_printf("%.3g %s", value, units[i]);
}

char *figure_nanoseconds(double ns)
{
    return scaled(ns, 1000, (const char *const[]){"ns", "µs", "ms", "s", NULL});
}

char *figure_span(double ns)
{
    int64_t minutes = llround(ns / NS_PER_MINUTE);

    if (ns < 999.5 * NS_PER_SECOND)
        return figure_nanoseconds(ns);
    return minutes < 60
               ? g_strdup_printf("%" PRId64 " min", minutes)
               : g_strdup_printf("%" PRId64 " h %" PRId64 " min", minutes / 60, minutes % 60);
}

char *figure_time(int64_t time_ns, const char *format)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(time_ns / NS_PER_SECOND);
    return time ? g_date_time_format(time, format) : g_strdup("?");
}

char *figure_bytes(double bytes)
{
    return scaled(bytes, 1024, (const char *const[]){"B", "KiB", "MiB", "GiB", "TiB", NULL});
}

char *figure_weight(const struct profile_info *info, double weight)
{
    if (strcmp(info->unit, UNIT_BYTES) == 0)
        return figure_bytes(weight);
    if (info->ns_per_weight > 0 && strcmp(info->unit, UNIT_SAMPLES) != 0)
        return figure_nanoseconds(weight * info->ns_per_weight);
    GString *text = g_string_new(NULL);
    append_exact(text, weight);
    if (strcmp(info->unit, UNIT_COUNT) != 0)
        g_string_append_printf(text, " %s", info->unit);
    return g_string_free(text, false);
}

char *figure_quality(const struct profile *profile)
{
    struct profile_quality quality = profile_quality(profile);
    const struct {
        const char *name;
        double share;
    } shares[] = {{"of the range not collected or not yet written", profile->info.gap_share},
                  {"lost", quality.lost},
                  {"still being named", profile->info.pending_share},
                  {"thinned", profile->info.thinned_share},
                  {"incomplete", quality.incomplete},
                  {"truncated", quality.truncated},
                  {"unnamed", quality.unnamed},
                  {"folded", quality.folded}};
    GString *text = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(shares); i++) {
        if (shares[i].share <= 0)
            continue;
        g_string_append_printf(text, "%s%s%.1f%% %s", text->len ? ", " : "",
                               shares[i].share < 0.001 ? "under " : "",
                               MAX(100 * shares[i].share, 0.1), shares[i].name);
    }
    if (quality.sampling_error > 0)
        g_string_append_printf(text, "%sresampled, shares within %.1f points",
                               text->len ? ", " : "", ceil(1000 * quality.sampling_error) / 10);
    return g_string_free(text, false);
}

char *figure_summary(const struct profile *profile)
{
    const struct profile_info *info = &profile->info;
    g_autofree char *total = figure_weight(info, profile_total(profile).weight);
    g_autofree char *quality = figure_quality(profile);
    GString *text = g_string_new(NULL);

    g_string_append_printf(text, "Total %s", total);
    if (*info->event)
        g_string_append_printf(text, " (%s)", info->event);
    if (info->to_ns > info->from_ns && info->parts == 0 && !kind_is_level(info->kind)) {
        g_autofree char *duration = figure_nanoseconds((double)(info->to_ns - info->from_ns));
        g_string_append_printf(text, " in %s", duration);
    }
    if (info->inuse_sources) {
        g_autofree char *sources = inuse_sources_summarize(info->inuse_sources);
        g_string_append_printf(text, " from %s", sources);
    }
    if (info->is_diff)
        g_string_append_printf(text, "; scale=%s", profile_scale_name(profile));
    if (*quality)
        g_string_append_printf(text, "; %s", quality);
    return g_string_free(text, false);
}
