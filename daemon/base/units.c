/* Parsers for durations, sizes, times and plain numbers. */
#include "base/units.h"

#include <glib.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "base/clock.h"

#define DIGITS "0123456789"
/* Leaves room to add two quantities in an int64_t. */
#define QUANTITY_MAX 4.6e18

struct unit {
    const char *names; /* with a comma on each side */
    double factor;
};

static const struct unit duration_units[] = {
    {",ns,", 1},
    {",us,µs,", 1e3},
    {",ms,", 1e6},
    {",,s,sec,secs,second,seconds,", 1e9},
    {",m,min,mins,minute,minutes,", 60e9},
    {",h,hr,hrs,hour,hours,", 3600e9},
    {",d,day,days,", 86400e9},
    {",w,week,weeks,", 604800e9},
    {0},
};

static const struct unit size_units[] = {
    {",,b,", 1},
    {",k,ki,kib,", 0x1p10},
    {",m,mi,mib,", 0x1p20},
    {",g,gi,gib,", 0x1p30},
    {",kb,", 1e3},
    {",mb,", 1e6},
    {",gb,", 1e9},
    {",t,ti,tib,", 0x1p40},
    {",tb,", 1e12},
    {0},
};

static const struct unit percent_units[] = {{",,%,", 1}, {0}};

static char *normalized(const char *text)
{
    return g_strstrip(g_ascii_strdown(text, -1));
}

/* Reads one number with its unit, and returns NAN if there is none. */
static double take_term(const char **text, const struct unit *units)
{
    g_autofree char *digits = g_strndup(*text, strspn(*text, DIGITS "."));
    char *end = NULL;
    double number = g_ascii_strtod(digits, &end);

    if (end == digits || *end)
        return NAN;

    const char *name = *text + strlen(digits);
    name += strspn(name, " ");
    int length = strcspn(name, DIGITS " ");
    g_autofree char *key = g_strdup_printf(",%.*s,", length, name);

    *text = name + length + strspn(name + length, " ");
    /* A bare number must stand last, or "1 5m" would be a sum. */
    if ((!length && **text) || memchr(name, ',', length))
        return NAN;
    for (; units->names; units++) {
        if (strstr(units->names, key))
            return number * units->factor;
    }
    return NAN;
}

static double parse_quantity(const char *text, const struct unit *units, int max_terms)
{
    g_autofree char *clean = normalized(text);
    const char *next = clean;
    double total = 0;

    do
        total += take_term(&next, units);
    while (*next && --max_terms);
    return *next || total > QUANTITY_MAX ? NAN : total;
}

int units_parse_duration(const char *text, int64_t *duration_ns, struct error *error)
{
    double total_ns = parse_quantity(text, duration_units, 4);

    if (isnan(total_ns))
        return error_set(error, -EINVAL, "\"%.64s\" is not a duration such as 10s, 15m or 30d",
                         text);
    *duration_ns = llround(total_ns);
    return 0;
}

int units_parse_size(const char *text, uint64_t *size_bytes, struct error *error)
{
    double total_bytes = parse_quantity(text, size_units, 1);

    if (isnan(total_bytes))
        return error_set(error, -EINVAL, "\"%.64s\" is not a size such as 256MiB or 2GiB", text);
    *size_bytes = llround(total_bytes);
    return 0;
}

int units_parse_percent(const char *text, double *percent, struct error *error)
{
    double value = parse_quantity(text, percent_units, 1);

    if (!(value > 0 && value <= 100))
        return error_set(error, -EINVAL, "\"%.64s\" is not a percentage above 0 and up to 100",
                         text);
    *percent = value;
    return 0;
}

int units_parse_integer(const char *text, int64_t min, int64_t max, int64_t *value,
                        struct error *error)
{
    g_autofree char *clean = normalized(text);

    if (!g_ascii_string_to_signed(clean, 10, min, max, value, NULL))
        return error_set(error, -EINVAL, "\"%.64s\" is not a whole number from %ld to %ld", text,
                         min, max);
    return 0;
}

int units_parse_boolean(const char *text, struct error *error)
{
    static const char *const yes[] = {"1", "yes", "true", "on", NULL};
    static const char *const no[] = {"0", "no", "false", "off", NULL};
    g_autofree char *clean = normalized(text);

    if (g_strv_contains(yes, clean))
        return 1;
    if (g_strv_contains(no, clean))
        return 0;
    return error_set(error, -EINVAL, "\"%.64s\" is neither yes nor no", text);
}

/* The seconds and the fraction are parsed separately, since a double cannot hold both to the
 * nanosecond. */
static bool parse_unix_seconds(const char *text, int64_t *unix_ns)
{
    char *fraction = NULL;

    if (!g_regex_match_simple("^\\d{1,10}(\\.\\d+)?$", text, 0, 0))
        return false;

    int64_t seconds = g_ascii_strtoll(text, &fraction, 10);
    if (seconds > QUANTITY_MAX / NS_PER_SECOND)
        return false;
    *unix_ns = seconds * NS_PER_SECOND + llround(g_ascii_strtod(fraction, NULL) * 1e9);
    return true;
}

/* Fills in what people leave out of RFC 3339, and reads it. */
static bool parse_date_time(const char *text, int64_t *unix_ns)
{
    g_autoptr(GRegex) shape = g_regex_new("^(\\d{4})[-/](\\d\\d)[-/](\\d\\d)"
                                          "(?:[t ](\\d\\d?):(\\d\\d)(:\\d\\d(?:[.,]\\d+)?)?"
                                          "(?: ?(z|utc)| ?([-+ ]\\d\\d(?::?\\d\\d)?))?)?$",
                                          0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    const char *parts[] = {"", "", "", "", "0", "00", ":00", "", ""};

    if (!g_regex_match(shape, text, 0, &match))
        return false;

    g_auto(GStrv) found = g_match_info_fetch_all(match);
    for (size_t i = 0; i < G_N_ELEMENTS(parts) && found[i]; i++) {
        if (*found[i])
            parts[i] = found[i];
    }

    g_autofree char *full = g_strdup_printf("%s-%s-%sT%s%s:%s%s%s%s", parts[1], parts[2], parts[3],
                                            parts[4][1] ? "" : "0", parts[4], parts[5], parts[6],
                                            *parts[7] ? "Z" : "", parts[8]);
    g_autoptr(GTimeZone) local = g_time_zone_new_local();
    /* In a URL, the + of an offset arrives as a space. */
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(g_strdelimit(full, " ", '+'), local);

    if (!time || llabs(g_date_time_to_unix(time)) > QUANTITY_MAX / NS_PER_SECOND)
        return false;
    *unix_ns =
        g_date_time_to_unix(time) * NS_PER_SECOND + g_date_time_get_microsecond(time) * NS_PER_US;
    return true;
}

static bool parse_time_of_day(const char *text, int64_t now_ns, int64_t *unix_ns)
{
    g_autoptr(GDateTime) now = g_date_time_new_from_unix_local(now_ns / NS_PER_SECOND);

    /* Start from tomorrow, which it may already be in the zone that the text names. */
    for (int days = 1; days >= -2; days--) {
        g_autoptr(GDateTime) day = g_date_time_add_days(now, days);
        g_autofree char *date = g_date_time_format(day, "%F");
        g_autofree char *full = g_strconcat(date, " ", text, NULL);

        if (parse_date_time(full, unix_ns) && *unix_ns <= now_ns)
            return true;
    }
    return false;
}

int units_parse_time(const char *text, int64_t now_ns, int64_t *unix_ns, struct error *error)
{
    g_autofree char *clean = normalized(text);
    const char *relative = g_str_has_prefix(clean, "now") ? clean + strlen("now") : clean;
    int64_t ago_ns = 0;

    if (!strcmp(clean, "now") ||
        (*relative == '-' && !units_parse_duration(relative + 1, &ago_ns, NULL))) {
        *unix_ns = now_ns - ago_ns;
        return 0;
    }
    if (parse_unix_seconds(clean, unix_ns) || parse_date_time(clean, unix_ns) ||
        parse_time_of_day(clean, now_ns, unix_ns))
        return 0;
    return error_set(error, -EINVAL,
                     "\"%.64s\" is not a time such as 2026-03-01T02:14:00Z, 02:14, Unix seconds, "
                     "now or -15m",
                     text);
}
