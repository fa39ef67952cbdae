/* Writes functions and changes as JSON, and has the words of their text. */
#include "format/change_table.h"

#include "profile/frame_text.h"
#include "profile/function_id.h"

#include <math.h>

#define NAME_PARTS (FRAME_TEXT_TIER | FRAME_TEXT_LINE)

double weight_amount(const struct profile *profile, double weight)
{
    double scale = profile->info.amount_per_weight;

    return scale > 0 ? weight * scale : weight;
}

json_t *weight_to_json(const struct profile *profile, double weight)
{
    return json_integer(llround(fmin(weight_amount(profile, weight), 0x1p62)));
}

static double to_four_decimals(double part, double whole)
{
    return whole > 0 ? round(part / whole * 1e4) / 1e4 : 0;
}

json_t *function_to_json(const struct profile *profile, const struct function_row *row)
{
    const struct frame *frame = profile_frame(profile, row->frame);
    g_autofree char *name = frame_text(frame, NAME_PARTS);
    g_autofree char *id =
        g_strdup_printf(FUNCTION_ID_FORMAT, profile_function_id(profile, row->frame));

    return json_pack(
        "{ss ss ss ss ss ss sI so so so sI}", "name", name, "id", id, "language",
        frame_language_name(frame), "category", frame_category_name(frame), "module", frame->module,
        "file", frame->file, "line", (json_int_t)(frame->line ?: frame->first_line), "self",
        weight_to_json(profile, row->self.weight), "total",
        weight_to_json(profile, row->total.weight), "own", weight_to_json(profile, row->own.weight),
        "samples", (json_int_t)llround(row->self.count));
}

static json_t *change_to_json(const struct profile *profile, const struct diff_noise *noise,
                              const struct function_change *row)
{
    const struct {
        const char *name;
        double weight;
    } weights[] = {
        {"base_self", row->function.self.base * noise->scale},
        {"base_total", row->function.total.base * noise->scale},
        {"base_own", row->function.own.base * noise->scale},
        {"cost", row->cost.weight},
        {"base_cost", row->cost.base * noise->scale},
        {"change", row->change},
    };
    json_t *json = function_to_json(profile, &row->function);
    g_autofree char *through = row->through == BLAME_NOBODY
                                   ? NULL
                                   : frame_text(profile_frame(profile, row->through), NAME_PARTS);

    for (size_t i = 0; i < G_N_ELEMENTS(weights); i++)
        json_object_set_new(json, weights[i].name, weight_to_json(profile, weights[i].weight));
    json_object_update_new(json, json_pack("{sf sf sf ss? sb}", "share",
                                           to_four_decimals(row->cost.weight, noise->whole.weight),
                                           "base_share",
                                           to_four_decimals(row->cost.base, noise->whole.base),
                                           "sigmas", to_four_decimals(row->sigmas, 1), "through",
                                           through, "with_load", row->with_load));
    return json;
}

void change_table_add_json(const struct profile *profile, const struct changes *changes,
                           uint32_t limit, json_t *json)
{
    guint shown = MIN(changes->rows->len, limit);
    json_t *rows = json_array();

    for (guint i = 0; i < shown; i++)
        json_array_append_new(rows,
                              change_to_json(profile, &changes->noise, changes_row(changes, i)));
    json_object_update_new(
        json, json_pack("{so ss sf sf so sI sI}", "total",
                        weight_to_json(profile, changes->noise.whole.weight), "scale",
                        profile_scale_name(profile), "base_scale", changes->noise.scale, "load",
                        to_four_decimals(changes->blame.load, 1), "changes", rows, "omitted",
                        (json_int_t)(changes->rows->len - shown), "noise",
                        (json_int_t)(changes->function_count - changes->rows->len)));
}

char *change_table_name(const struct profile *profile, const struct function_change *row)
{
    GString *text = g_string_new(NULL);

    frame_append_text(text, profile_frame(profile, row->function.frame), NAME_PARTS);
    if (row->through != BLAME_NOBODY) {
        g_autofree char *callee = frame_function_name(profile_frame(profile, row->through));
        g_string_append_printf(text, " (in %s)", callee);
    }
    return g_string_free(text, false);
}

char *change_table_scaling(const struct profile *profile, const struct changes *changes)
{
    enum diff_scale scale = profile_scale(profile);
    GString *text = g_string_new(NULL);

    if (scale == SCALE_NONE)
        g_string_append(text, "The baseline is not scaled.");
    else
        g_string_append_printf(text,
                               "The baseline is scaled by %.3g, to the same %s; for a fixed amount "
                               "of work use scale=none.",
                               changes->noise.scale, profile_scale_name(profile));
    if (changes->blame.load != 1)
        g_string_append_printf(text,
                               " Most functions cost %.2f times as much, as when the load differs: "
                               "go by the shares.",
                               changes->blame.load);
    g_string_append(text, " Sampling noise is left out.");
    return g_string_free(text, false);
}
