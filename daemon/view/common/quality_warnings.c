/* Words the figures of a quality that a reader should know of. */
#include "view/common/quality_warnings.h"

#include <float.h>

#include "base/clock.h"
#include "format/figures.h"
#include "view/common/json.h"

#define NOTABLE_SHARE 0.01

static void warn_of_gaps(const json_t *quality, GPtrArray *warnings)
{
    double behind_ns = json_number_at(quality, "behind_ns");
    double other_ns = json_number_at(quality, "gaps_ns") - behind_ns;
    g_autofree char *behind = figure_nanoseconds(behind_ns);
    g_autofree char *other = figure_nanoseconds(other_ns);
    double missing_hosts = json_number_at(quality, "missing_host_count");
    if (missing_hosts > 0)
        g_ptr_array_add(
            warnings, g_strdup_printf(
                          "hosts that lack some of the range: %.0f; the view `services` names them",
                          missing_hosts));
    if (behind_ns > 0)
        g_ptr_array_add(
            warnings,
            g_strdup_printf("the collector has not yet written the last %s of the range", behind));
    /* A range in whole milliseconds begins and ends just outside what was collected. */
    if (other_ns > 2 * NS_PER_MS)
        g_ptr_array_add(warnings,
                        g_strdup_printf("nothing was collected for %s of the range", other));
}

char **quality_warnings(const char *summary)
{
    static const struct {
        const char *name;
        double least;
    } shares[] = {
        {"lost", DBL_MIN},
        {"pending", DBL_MIN},
        {"thinned", NOTABLE_SHARE},
        {"incomplete", NOTABLE_SHARE},
        {"truncated", NOTABLE_SHARE},
        {"unnamed", NOTABLE_SHARE},
    };
    json_auto_t *quality = json_loads(summary, 0, NULL);
    g_autoptr(GString) warning = g_string_new("");
    for (size_t i = 0; i < G_N_ELEMENTS(shares); i++) {
        double share = json_number_at(quality, shares[i].name);
        if (share >= shares[i].least)
            g_string_append_printf(warning, "%s%.*f%% %s", warning->len ? ", " : "",
                                   share < NOTABLE_SHARE ? 2 : 1, 100 * share, shares[i].name);
    }
    GPtrArray *warnings = g_ptr_array_new();
    warn_of_gaps(quality, warnings);
    if (warning->len)
        g_ptr_array_add(warnings, g_strdup_printf("of the samples, %s", warning->str));
    g_ptr_array_add(warnings, NULL);
    return (char **)g_ptr_array_free(warnings, false);
}
