/* Draws a flame graph in the terminal, as an image or as text. */
#include "run/preview.h"

#include "format/drawing.h"
#include "format/escape.h"
#include "format/format.h"
#include "format/layout.h"
#include "profile/filter.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    DEFAULT_COLUMNS = 100,
    MIN_BOX_COLUMNS = 3,
    KITTY_CHUNK_BYTES = 4096
};

static void send_to_kitty(FILE *out, const char *base64)
{
    size_t length = strlen(base64);

    for (size_t at = 0; at < length; at += KITTY_CHUNK_BYTES)
        fprintf(out, "\033_G%sm=%d;%.*s\033\\", at == 0 ? "a=T,f=100,q=2," : "",
                at + KITTY_CHUNK_BYTES < length, KITTY_CHUNK_BYTES, base64 + at);
}

static void send_to_iterm(FILE *out, const char *base64)
{
    fprintf(out, "\033]1337;File=inline=1:%s\a", base64);
}

/* sudo and ssh keep TERM, and ssh keeps LC_TERMINAL. */
static const struct {
    const char *variable;
    const char *value;
    void (*send)(FILE *out, const char *base64);
} image_terminals[] = {
    {"TERM", "xterm-kitty", send_to_kitty},       {"TERM", "xterm-ghostty", send_to_kitty},
    {"TERM", "wezterm", send_to_iterm},           {"TERM_PROGRAM", "WezTerm", send_to_iterm},
    {"TERM_PROGRAM", "iTerm.app", send_to_iterm}, {"LC_TERMINAL", "iTerm2", send_to_iterm},
};

static int write_image(const struct profile *profile, const struct selection *selection,
                       void (*send)(FILE *, const char *), FILE *out, struct error *error)
{
    g_autoptr(GBytes) png = NULL;
    int result = format_to_bytes(format_find("png", NULL), profile, selection, &png, error);

    if (result < 0)
        return result;
    g_autofree char *base64 = g_base64_encode(g_bytes_get_data(png, NULL), g_bytes_get_size(png));

    send(out, base64);
    putc('\n', out);
    return 0;
}

/* The nearest of the 6×6×6 colours that every terminal has. */
static unsigned terminal_colour(uint32_t colour)
{
    unsigned index = 0;

    for (int shift = 16; shift >= 0; shift -= 8)
        index = 6 * index + (unsigned)CLAMP(((int)(colour >> shift & 0xff) - 35) / 40, 0, 5);
    return 16 + index;
}

/* Appends a box to its row, whose text so far reaches `*used` columns. */
static void append_box(GString *row, long *used, const struct box *box, double columns_per_weight)
{
    long start = lround(box->start * columns_per_weight);
    long width = lround((box->start + box->weight) * columns_per_weight) - MAX(start, *used);
    g_autofree char *fitted = text_fitted(box->text, width - 1);
    /* In ASCII, a character is sure to take one column. */
    g_autofree char *ascii = g_str_to_ascii(fitted, "C");
    g_autofree char *label = escape_terminal(ascii);
    bool has_colour = !getenv("NO_COLOR");

    if (width <= 0)
        return;
    g_string_append_printf(row, "%*s", (int)MAX(start - *used, 0), "");
    if (has_colour)
        g_string_append_printf(row, "\033[38;5;16;48;5;%um", terminal_colour(box->colour));
    g_string_append_printf(row, "|%-*.*s%s", (int)width - 1, (int)width - 1, label,
                           has_colour ? "\033[m" : "");
    *used = MAX(start, *used) + width;
}

static void write_text(const struct profile *profile, enum colouring colours, FILE *out)
{
    struct winsize window = {0};
    long columns = ioctl(fileno(out), TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col
                                                                                 : DEFAULT_COLUMNS;
    double total = profile_total(profile).weight;
    g_autoptr(Layout) layout =
        layout_new(profile, colours, total * MIN_BOX_COLUMNS / (double)columns);
    g_autofree GString **rows = g_new0(GString *, layout->depth + 1);
    g_autofree long *used = g_new0(long, layout->depth + 1);

    for (uint32_t depth = 0; depth <= layout->depth; depth++)
        rows[depth] = g_string_new(NULL);
    for (guint i = 0; i < layout->boxes->len; i++) {
        const struct box *box = &g_array_index(layout->boxes, struct box, i);
        append_box(rows[box->depth], &used[box->depth], box, (double)columns / (total ?: 1));
    }
    for (uint32_t depth = layout->depth + 1; depth-- > 0;) {
        fprintf(out, "%s\n", rows[depth]->str);
        g_string_free(rows[depth], true);
    }
}

int preview_write(const struct profile *profile, const struct selection *selection, FILE *out,
                  struct error *error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(image_terminals) && isatty(fileno(out)); i++)
        if (g_strcmp0(getenv(image_terminals[i].variable), image_terminals[i].value) == 0)
            return write_image(profile, selection, image_terminals[i].send, out, error);

    g_autoptr(Profile) filtered = profile_filter(profile, selection, 0, error);
    if (!filtered)
        return -EINVAL;
    write_text(filtered, selection->colors, out);
    return 0;
}
