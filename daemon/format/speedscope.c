/* Writes speedscope's own format: one sampled profile, in time order where times are known. */
#include "format/escape.h"
#include "format/figures.h"
#include "format/writers.h"
#include "profile/frame_text.h"

static const char *unit_of(const struct profile *profile)
{
    static const char *const known[] = {UNIT_NANOSECONDS, UNIT_MICROSECONDS, "milliseconds",
                                        "seconds",        UNIT_BYTES,        NULL};

    return g_strv_contains(known, profile->info.unit) ? profile->info.unit : "none";
}

static void write_frames(const struct profile *profile, FILE *out)
{
    for (uint32_t id = 0; id < profile->frames->len; id++) {
        const struct frame *frame = profile_frame(profile, id);
        g_autofree char *text = frame_text(frame, FRAME_TEXT_ALL);
        fputs(id ? ",\n{\"name\":" : "\n{\"name\":", out);
        escape_json(out, text);
        if (*frame->file) {
            fputs(",\"file\":", out);
            escape_json(out, frame->file);
        }
        if (frame->first_line)
            fprintf(out, ",\"line\":%u", frame->first_line);
        putc('}', out);
    }
}

static void write_samples(const struct profile *profile, FILE *out)
{
    g_autoptr(GArray) samples = format_samples(profile);
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(uint32_t));

    fputs("\"samples\":[", out);
    for (guint i = 0; i < samples->len; i++) {
        profile_path(profile, g_array_index(samples, struct timed_sample, i).stack, path);
        fputs(i ? ",\n[" : "\n[", out);
        for (guint depth = 0; depth < path->len; depth++)
            fprintf(out, "%s%u", depth ? "," : "", g_array_index(path, uint32_t, depth));
        putc(']', out);
    }
    fputs("],\n\"weights\":[", out);
    for (guint i = 0; i < samples->len; i++) {
        if (i > 0)
            putc(',', out);
        figure_write(out, g_array_index(samples, struct timed_sample, i).weight);
    }
    putc(']', out);
}

int write_speedscope(const struct profile *profile, const struct selection *selection, FILE *out,
                     struct error *error)
{
    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
          "\"exporter\":\"pilotlight " PILOTLIGHT_VERSION "\",\"shared\":{\"frames\":[",
          out);
    write_frames(profile, out);
    fputs("]},\n\"profiles\":[{\"type\":\"sampled\",\"name\":", out);
    escape_json(out, format_title(profile, selection));
    fprintf(out, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":", unit_of(profile));
    figure_write(out, profile_total(profile).weight);
    putc(',', out);
    write_samples(profile, out);
    fputs("}]}\n", out);
    return 0;
}
